"""Accuracy on books by unseen authors, with no catalogue: the first table of docs/accuracy.md.

    python benchmarks/unseen_books.py CACHE/dev MODEL...

CACHE is the output of scripts/build_training_cache.py. A model that was trained on any of the
books is refused.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import genremap
from genremap.core.genres import BROAD_GENRES, BROAD_OF, GENRES
from genremap.io.table_reader import read_table
from genremap.pages.confidence import compute_confidence_features
from genremap.pages.maps.map_data import find_main_genre
from genremap.training.pages.dataset import load_labelled_volumes

MAIN_GENRES = ("fic", "non", "bio", "poe", "dra")
CENTURIES = ("To 1699", "1700-1799", "1800-1899", "From 1900")
DEFAULT_THRESHOLD = 0.7
MIN_PAGE_WORDS = 50
POETRY = BROAD_GENRES.index("poetry")


def get_main_genre(volume):
    """Return the whole-volume label or, for TEI, the only genre allowed on 60% of the words."""
    if volume.main_genre:
        return volume.main_genre
    word_counts = volume.counts.page_word_counts
    totals = (word_counts * (volume.targets.sum(axis=1) == 1)) @ volume.targets
    genre = GENRES[totals.argmax()]
    return genre if genre in MAIN_GENRES and totals.max() > 0.6 * word_counts.sum() else None


def find_short_verse_pages(volume):
    """Return the pages in runs of one or two that the markup labels as verse."""
    is_verse = (volume.targets.sum(axis=1) == 1) & volume.targets[:, GENRES.index("poe")]
    edges = np.flatnonzero(np.diff(np.r_[0, is_verse, 0]))
    runs = [range(*run) for run in edges.reshape(-1, 2) if run[1] - run[0] <= 2]
    word_counts = volume.counts.page_word_counts
    return [page for run in runs for page in run if word_counts[page] > MIN_PAGE_WORDS]


def sample_excerpt(volume, counts, genre, rng):
    """Return one or two consecutive pages that are labelled `genre`, as a volume of their own."""
    is_eligible = (volume.targets.sum(axis=1) == 1) & volume.targets[:, GENRES.index(genre)]
    is_eligible &= counts.page_word_counts > MIN_PAGE_WORDS
    length = rng.integers(1, 3)
    starts = np.flatnonzero(np.convolve(is_eligible, np.ones(length), "valid") == length)
    if not len(starts):
        return None
    pages = slice(start := rng.choice(starts), start + length)
    return replace(counts, words=counts.words[pages], structure=counts.structure[pages])


def measure_volumes(volumes, model):
    """Yield the measure, the volume and a list of outcomes, for every measure that applies."""
    rng = np.random.default_rng(0)
    for volume in volumes:
        genre, counts = get_main_genre(volume), volume.counts.to_dense()
        prediction = model.pages.predict(counts)
        is_poetry = prediction.broad_genres == POETRY
        if volume.collection == "poem-pages":
            yield "Poem pages found", volume, is_poetry[volume.is_page_labelled]
        elif not volume.main_genre and volume.dominant_genre != "poe":
            yield "Short verse runs found", volume, is_poetry[find_short_verse_pages(volume)]
        if not genre:
            continue
        expected = BROAD_GENRES.index(BROAD_OF[genre])
        yield (
            f"Main genre: {genre}",
            volume,
            [BROAD_OF[find_main_genre([GENRES[i] for i in prediction.genres])] == BROAD_OF[genre]],
        )
        if genre != "non":
            corpus_genre = "fiction" if genre == "bio" else BROAD_OF[genre]
            probability = model.calibration.confidence[corpus_genre].predict_probability(
                compute_confidence_features(prediction)
            )
            has_pages = BROAD_GENRES.index(corpus_genre) in prediction.broad_genres
            is_kept = has_pages and probability >= DEFAULT_THRESHOLD
            yield f"In the {corpus_genre} corpus: {genre}", volume, [is_kept]
        if excerpt := sample_excerpt(volume, counts, genre, rng):
            yield (
                f"Excerpts: {genre}",
                volume,
                model.pages.predict(excerpt).broad_genres == expected,
            )


def get_periods(year):
    """Return the columns that a book counts in. Undated books are mostly of 1800 to 1930."""
    if not year:
        return ["All", "From 1789", "Undated"]
    century = CENTURIES[min(max(year // 100 - 16, 0), 3)]
    return ["All", century, *(["From 1789"] if year >= 1789 else [])]


def build_table(volumes, years, model):
    """Return measures x periods, each cell as a percentage and its number of cases."""
    outcomes = defaultdict(list)
    for measure, volume, values in measure_volumes(volumes, model):
        for period in get_periods(years[volume.id]):
            outcomes[measure, period].extend(values)
    outcomes = {key: values for key, values in outcomes.items() if values}
    rates = pd.Series({key: 100 * np.mean(values) for key, values in outcomes.items()}).unstack()
    sizes = pd.Series({key: f" ({len(values)})" for key, values in outcomes.items()}).unstack()
    for prefix in ("Main genre", "Excerpts"):
        rates.loc[f"{prefix}: mean"] = rates.filter(like=prefix, axis=0).mean(skipna=False)
    return (rates.round(1).astype(str) + sizes.reindex(rates.index).fillna("")).sort_index()


def read_years(directory):
    """Return each book's year, or None, by id."""
    rows = read_table(directory / "labels.tsv", ("htid", "year"))
    return {row["htid"]: int(row["year"]) if row["year"] else None for row in rows}


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    volumes = load_labelled_volumes(directory)
    for model in map(genremap.load_model, sys.argv[2:]):
        unseen = [v for v in volumes if not model.is_trained_on(v.id, v.fingerprint)]
        if len(unseen) < len(volumes):
            sys.exit(f"{model.name} was trained on {len(volumes) - len(unseen)} of the books")
        print(model, build_table(volumes, read_years(directory), model).to_string(), sep="\n")
