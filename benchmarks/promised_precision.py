"""How often the precision that `genremap corpus --precision` promises is achieved.

benchmarks/accuracy.py prints this table. Each fold in turn is a population of unseen books. Its
thresholds come from a calibration on the other folds, and from the maps of one collection that is
drawn from it. The promise is then checked, with no tolerance, on 200 more such collections.
"""

from itertools import product

import numpy as np
import pandas as pd

from genremap.core.genres import CORPUS_GENRES
from genremap.corpus.selection.precision_estimation import PrecisionCurve
from genremap.metrics.accuracy import get_dominant_genre_indices
from genremap.metrics.precision_bound import estimate_collection_curves
from genremap.metrics.precision_recall import GenreWordCounts

REQUESTED_PRECISIONS = (0.85, 0.90, 0.92, 0.94, 0.96, 0.98)
NONFICTION_FRACTIONS = (0.5, 0.8)
COLLECTION_SIZES = (200, 2000)
COLLECTION_COUNT = 200


def sample_collections(population, nonfiction_fraction, size, rng):
    """Return collections x volumes: the number of copies of each volume in each collection."""
    weights = population.sample_weights
    is_nonfiction = get_dominant_genre_indices(population.words.sum(axis=2)) == 0
    probabilities = weights * np.where(
        is_nonfiction,
        nonfiction_fraction / weights[is_nonfiction].sum(),
        (1 - nonfiction_fraction) / weights[~is_nonfiction].sum(),
    )
    return rng.multinomial(size, probabilities / probabilities.sum(), 1 + COLLECTION_COUNT)


def check_promises(training_results, population, rng):
    """Yield one row for each genre mix, collection size, genre and requested precision."""
    for fraction, size in product(NONFICTION_FRACTIONS, COLLECTION_SIZES):
        copies = sample_collections(population, fraction, size, rng)
        mapped_words = np.repeat(population.words.sum(axis=1), copies[0], axis=0)
        for genre_index, genre in enumerate(CORPUS_GENRES):
            curve = PrecisionCurve(
                *estimate_collection_curves(
                    training_results.confidence[:, genre_index],
                    training_results.words,
                    training_results.sample_weights,
                    genre_index,
                    mapped_words,
                )
            )
            counts = GenreWordCounts.from_confusions(population.words, genre_index)
            for requested in REQUESTED_PRECISIONS:
                row = {"nonfiction": fraction, "size": size, "genre": genre, "asked": requested}
                if not (estimate := curve.find_threshold_for_precision(requested)):
                    yield row | {"promised": 0}
                    continue
                kept = copies[1:] * (population.confidence[:, genre_index] >= estimate.threshold)
                correct, total = kept @ counts.true_positives, kept @ counts.predicted_positives
                yield row | {
                    "promised": 1,
                    "achieved": pd.Series(correct >= requested * total)[total > 0].mean(),
                    "recall": correct.sum() / (copies[1:] @ counts.actual_positives).sum(),
                }


def print_promises(folds):
    """`folds` has, for each fold, the other folds' OutOfFoldResults and its own."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(row for fold in folds for row in check_promises(*fold, rng))
    measures = ["promised", "achieved", "recall"]
    for keys in (["nonfiction", "size"], ["nonfiction", "genre"], ["size", "genre", "asked"]):
        print((100 * rows.groupby(keys)[measures].mean()).round(1).to_string(), "\n")
