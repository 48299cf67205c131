"""Expected precision and its lower confidence bound, for a collection with its own genre mix.

A library has more nonfiction than any training set, and so more false fiction per true page.
Out-of-fold volumes are therefore reweighted to the collection's mix before they are resampled.
"""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.genres import CORPUS_GENRES
from genremap.metrics.accuracy import get_dominant_genre_indices
from genremap.metrics.precision_recall import (
    GenreWordCounts,
    compute_precision_recall,
    sum_above_thresholds,
)

# Dirichlet prior on the genre mix: 10 pseudo-volumes, 80% of them nonfiction.
_PRIOR_VOLUME_COUNT = 10
_PRIOR_NONFICTION_FRACTION = 0.8
_EM_ITERATIONS = 200
_RESAMPLE_COUNT = 600
# Chosen for 95% coverage in benchmarks/promised_precision.py. It is below 0.05 because the
# threshold is selected from the bound, and because no resample contains an unseen kind of error.
_LOWER_QUANTILE = 0.005
# The variance of the bootstrap multipliers, which would be 1 for a simple random sample. A real
# collection is clustered by author, period and library, and so differs more from the training set.
_DESIGN_EFFECT = 10
_GENRE_COUNT = len(CORPUS_GENRES)


class CollectionCurves(NamedTuple):
    """Each array has one value for each of THRESHOLDS."""

    precision: FloatArray
    precision_lower_bound: FloatArray
    recall: FloatArray


def estimate_collection_curves(
    confidence: FloatArray,
    confusions: FloatArray,
    sample_weights: FloatArray,
    genre_index: int,
    mapped_words: FloatArray,
) -> CollectionCurves:
    """Estimate the curves of one genre for a collection.

    The first three arguments describe the out-of-fold volumes. `mapped_words` is the collection's
    volumes x BROAD_GENRES, as its maps count them.
    """
    confusions = confusions.astype(float)
    weights = _estimate_prior_shift_weights(confusions, sample_weights, mapped_words)
    counts = GenreWordCounts.from_confusions(confusions, genre_index)
    precision, recall = compute_precision_recall(confidence, counts.apply_weights(weights))

    # One pseudo-volume is wholly wrong at every threshold, as in a Clopper-Pearson bound. Without
    # it, a few error-free volumes would give a bound of 100%.
    is_predicted = counts.predicted_positives > 0
    is_other_genre = get_dominant_genre_indices(confusions.sum(axis=2)) != genre_index
    pseudo_weight = np.median(weights[is_other_genre] if is_other_genre.any() else weights)
    pseudo_word_count = np.average(confusions.sum(axis=(1, 2)), weights=weights)
    lower_bound = _resample_lower_bound(
        np.append(confidence[is_predicted], 1),
        np.append(counts.true_positives[is_predicted], 0),
        np.append(counts.predicted_positives[is_predicted], pseudo_word_count),
        np.append(weights[is_predicted], pseudo_weight),
    )
    return CollectionCurves(precision, np.minimum(lower_bound, precision), recall)


def _resample_lower_bound(
    confidence: FloatArray,
    true_positives: FloatArray,
    predicted_positives: FloatArray,
    weights: FloatArray,
) -> FloatArray:
    """Return a low quantile of precision over simulated collections.

    `weights` is the expected number of copies of each volume. The Bayesian bootstrap models the
    uncertainty of the out-of-fold sample, and the Poisson draw that of a finite collection.
    """
    rng = np.random.default_rng(0)
    multipliers = rng.gamma(1 / _DESIGN_EFFECT, _DESIGN_EFFECT, (_RESAMPLE_COUNT, len(weights)))
    copies = rng.poisson(weights * multipliers)
    correct, total = (
        sum_above_thresholds(confidence, copies * counts)
        for counts in (true_positives, predicted_positives)
    )
    # An empty corpus has no precision, so the quantile is over the other resamples.
    precision = np.sort(np.where(total > 0, correct / np.maximum(total, 1e-9), np.inf), axis=0)
    ranks = (_LOWER_QUANTILE * (total > 0).sum(axis=0)).astype(int)
    return np.asarray(np.nan_to_num(precision[ranks, np.arange(len(ranks))], posinf=0))


def _estimate_prior_shift_weights(
    confusions: FloatArray, sample_weights: FloatArray, mapped_words: FloatArray
) -> FloatArray:
    """Return the expected copies of each out-of-fold volume in a collection like the mapped one.

    The collection's true mix of dominant genres, by words, is estimated by expectation-maximization
    from its mapped mix and the out-of-fold confusion between dominant genres.
    """
    true_genres = get_dominant_genre_indices(confusions.sum(axis=2))
    predicted_genres = get_dominant_genre_indices(confusions.sum(axis=1))
    likelihood = np.zeros((_GENRE_COUNT, _GENRE_COUNT))
    word_counts = np.maximum(confusions.sum(axis=(1, 2)), 1)
    np.add.at(likelihood, (true_genres, predicted_genres), sample_weights * word_counts)
    genre_totals = likelihood.sum(axis=1)
    likelihood /= np.maximum(genre_totals, 1e-9)[:, None]

    volume_count = len(mapped_words)
    observed = np.bincount(
        get_dominant_genre_indices(mapped_words), mapped_words.sum(axis=1), _GENRE_COUNT
    )
    observed = observed * volume_count / max(observed.sum(), 1)
    literary_mix = genre_totals[1:] / max(genre_totals[1:].sum(), 1e-9)
    prior = np.r_[_PRIOR_NONFICTION_FRACTION, (1 - _PRIOR_NONFICTION_FRACTION) * literary_mix]
    mix = prior
    for _ in range(_EM_ITERATIONS):
        joint = mix[:, None] * likelihood
        expected = joint / np.maximum(joint.sum(axis=0), 1e-12) @ observed
        mix = (expected + _PRIOR_VOLUME_COUNT * prior) / (expected.sum() + _PRIOR_VOLUME_COUNT)
    weights = sample_weights * mix[true_genres] / genre_totals[true_genres]
    return np.asarray(weights * (volume_count + _PRIOR_VOLUME_COUNT) / weights.sum())
