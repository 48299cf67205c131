"""Accuracy on magazines, and on the ends of books' bodies: "Mixed volumes" in docs/accuracy.md.

    python benchmarks/mixed_volumes.py DATA CLONES CACHE MODEL...

The directories are those of scripts/convert_labelled_data.py. Only dev splits are scored, with no
catalogue, and each row says how many of its volumes the model was trained on.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import genremap
from genremap.core.genres import BROAD_GENRES, BROAD_OF, CORPUS_GENRES
from genremap.pages.maps.builder import map_volume
from genremap.training.pages.dataset import load_labelled_volumes

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from convert_labelled_data import LINE_ROLES, iter_aligned_books, iter_issues, read_issue

DEFAULT_THRESHOLD = 0.7
FICTION = BROAD_GENRES.index("fiction")


def load_magazines(data):
    """Return each issue's counts, and its pages' words in each of CORPUS_GENRES."""
    issues = [read_issue(items, text) for items, text in iter_issues(data, "dev")]
    return [(issue.counts, issue.word_counts[:, : len(CORPUS_GENRES)]) for issue in issues]


def load_test_sets(data, clones, cache):
    """Return the magazines by set, as `load_magazines` does, and the aligned books."""
    magazines = {
        "Magazines": load_magazines(data),
        "Magazines in real OCR": [
            (v.counts.to_dense(), v.exclusive_genres[:, :4] * v.counts.page_word_counts[:, None])
            for v in load_labelled_volumes(cache / "dev-magazines")
        ],
    }
    return magazines, list(iter_aligned_books(data, clones, "dev"))


def get_broad_genres(volume_map):
    return np.array([BROAD_GENRES.index(BROAD_OF[genre]) for genre in volume_map.genres])


def is_confident(volume_map, target):
    confidence = volume_map.confidence.get(target)
    return bool(confidence and confidence.probability >= DEFAULT_THRESHOLD)


def measure_magazines(issues, model):
    """Return percentages of the words whose label is one of CORPUS_GENRES."""
    maps = [map_volume(counts, model) for counts, _ in issues]
    # issues x true CORPUS_GENRES x predicted BROAD_GENRES
    confusions = np.array(
        [
            word_counts.T @ np.eye(len(BROAD_GENRES))[get_broad_genres(volume_map)]
            for (_, word_counts), volume_map in zip(issues, maps, strict=True)
        ]
    )
    correct_counts = np.trace(confusions[:, :, : len(CORPUS_GENRES)], axis1=1, axis2=2)
    is_wrong = correct_counts < 0.95 * confusions.sum(axis=(1, 2))
    is_kept = np.array([is_confident(volume_map, "fiction") for volume_map in maps])
    is_trusted = np.array([is_confident(volume_map, "overall") for volume_map in maps])
    corpus = confusions[is_kept, :, FICTION].sum(axis=0)
    return {
        "volumes": len(maps),
        "trained on": sum(volume_map.trained_on for volume_map in maps),
        "words correct": 100 * correct_counts.sum() / confusions.sum(),
        "fiction corpus, precision": 100 * corpus[FICTION] / max(corpus.sum(), 1),
        "fiction corpus, recall": 100 * corpus[FICTION] / confusions[:, FICTION].sum(),
        "maps under 95% correct": is_wrong.sum(),
        "of which confident": (is_wrong & is_trusted).sum(),
    }


def measure_bodies(books, model):
    """Return what fiction loses of its body. A body page is one that is mostly the body's prose."""
    rows = []
    for counts, word_counts, row in books:
        if row["genre"] != "fic":
            continue
        volume_map, words = (
            map_volume(counts, model),
            dict(zip(LINE_ROLES, word_counts.T, strict=True)),
        )
        is_fiction = get_broad_genres(volume_map) == FICTION
        is_body = 2 * words["body"] > word_counts.sum(axis=1)
        rows.append(
            {
                "id": row["id"],
                "is_novel": row["is_collection"] == "0",
                "trained_on": volume_map.trained_on,
                "body": words["body"].sum(),
                "kept": words["body"] @ is_fiction,
                "lost_pages": np.flatnonzero(is_body & ~is_fiction).tolist(),
            }
        )
    table = pd.DataFrame(rows)
    table["is_whole"] = table.lost_pages.str.len() == 0
    print(table[~table.is_whole].to_string(max_colwidth=60), file=sys.stderr)
    return {
        (name, measure): value
        for name, part in (("Fiction", table), ("Novels", table[table.is_novel]))
        for measure, value in {
            "volumes": len(part),
            "trained on": part.trained_on.sum(),
            "body words on fiction pages": 100 * part.kept.sum() / part.body.sum(),
            "with no body page lost": part.is_whole.sum(),
        }.items()
    }


def measure_model(magazines, books, model):
    """Return every measure, by test set and name."""
    measures = {
        (name, measure): value
        for name, issues in magazines.items()
        for measure, value in measure_magazines(issues, model).items()
    }
    return pd.Series(measures | measure_bodies(books, model))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "clones", "cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    test_sets = load_test_sets(arguments.data, arguments.clones, arguments.cache)
    columns = {
        name: measure_model(*test_sets, genremap.load_model(name)) for name in arguments.models
    }
    print(pd.DataFrame(columns).round(1).to_string())


if __name__ == "__main__":
    main()
