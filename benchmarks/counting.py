"""Compare genremap's counts with the original extractor's, and the maps that each gives.

python benchmarks/counting.py DATA
"""

import sys
from pathlib import Path

import numpy as np

import genremap
from genremap.core.counts import STRUCTURE, WORD_CLASSES
from genremap.pages.registry import RECIPES
from genremap.sources.loader import find_sources


def load_count_pairs(data):
    return [
        (
            genremap.extract(source.path),
            genremap.extract(data / f"reference-counts/{source.id}.pg.tsv.gz"),
        )
        for source in find_sources([data / "hathi-zips", data / "pairtree"])
    ]


def compute_count_ratios(pairs):
    """Return extracted total / reference total for each word class and structural count."""

    def compute_totals(counts):
        classes, words = np.split(counts.words.sum(axis=0, dtype=float), [len(WORD_CLASSES)])
        return np.r_[classes, words.sum(), counts.structure.sum(axis=0, dtype=float)]

    extracted, reference = (sum(map(compute_totals, side)) for side in zip(*pairs, strict=True))
    return dict(
        zip((*WORD_CLASSES, "counted words", *STRUCTURE), extracted / reference, strict=True)
    )


def compute_agreement(pairs, model):
    """Return the fractions of pages with the same broad genre, and with the same genre of eight."""
    predict = genremap.load_model(model).pages.predict
    predicted = [(predict(extracted), predict(reference)) for extracted, reference in pairs]
    broad = np.concatenate([a.broad_genres == b.broad_genres for a, b in predicted])
    return broad.mean(), np.concatenate([a.genres == b.genres for a, b in predicted]).mean()


if __name__ == "__main__":
    count_pairs = load_count_pairs(Path(sys.argv[1]))
    print(
        f"{len(count_pairs)} volumes, {sum(len(extracted) for extracted, _ in count_pairs):,} pages"
    )
    for name, ratio in compute_count_ratios(count_pairs).items():
        print(f"{name:20}{ratio:.3f}")
    for recipe in RECIPES:
        print(
            "{}: {:.1%} of pages agree on five genres, {:.1%} on eight".format(
                recipe, *compute_agreement(count_pairs, recipe)
            )
        )
