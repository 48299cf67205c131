"""Precision and recall curves, and the lower bound that `corpus --precision` uses."""

import numpy as np
import pytest

from genremap.metrics.precision_bound import estimate_collection_curves
from genremap.metrics.precision_recall import (
    THRESHOLDS,
    GenreWordCounts,
    compute_precision_recall,
    smooth_curves,
)

NONFICTION, FICTION = 0, 1


def estimate_fiction_curves(mapped_nonfiction, mapped_fiction, copies=1):
    """Per copy: 100 novels at confidence 0.9, and 100 other books with 5 mistaken at 0.6."""
    words, confidence = np.zeros((200, 5, 5)), np.full(200, np.nan)
    words[:100, FICTION, FICTION] = words[100:105, NONFICTION, FICTION] = 1000
    words[105:, NONFICTION, NONFICTION] = 1000
    confidence[:100], confidence[100:105] = 0.9, 0.6
    mapped_words = 1000 * np.repeat(np.eye(5)[:2], [mapped_nonfiction, mapped_fiction], axis=0)
    return estimate_collection_curves(
        np.tile(confidence, copies),
        np.tile(words, (copies, 1, 1)),
        np.ones(200 * copies),
        FICTION,
        mapped_words,
    )


def test_curves_describe_the_corpus_above_each_threshold():
    confidence = np.array([0.5, 0.9, np.nan])
    counts = GenreWordCounts(np.array([20.0, 90, 0]), np.array([100.0, 100, 0]), np.full(3, 100))
    precision, recall = compute_precision_recall(confidence, counts)
    assert precision.tolist() == [110 / 200] * 51 + [90 / 100] * 49
    assert recall.tolist() == [110 / 300] * 51 + [90 / 300] * 40 + [0] * 9
    smoothed, _ = smooth_curves(confidence, counts)
    assert smoothed[THRESHOLDS < 0.3] == pytest.approx(110 / 200)
    assert 0.6 < smoothed[50] < 0.85


@pytest.mark.parametrize(("nonfiction", "expected"), [(0.5, 0.5 / 0.525), (0.8, 0.2 / 0.24)])
def test_precision_follows_the_true_mix_behind_the_maps(nonfiction, expected):
    mapped_nonfiction = round(95_000 * nonfiction)
    curves = estimate_fiction_curves(mapped_nonfiction, 100_000 - mapped_nonfiction)
    assert curves.precision[60] == pytest.approx(expected, abs=1e-3)
    assert (curves.precision[61], curves.recall[61]) == pytest.approx((1, 1))


def test_a_small_collection_is_assumed_to_come_from_a_library():
    small, large = (estimate_fiction_curves(0, count) for count in (1, 10_000))
    assert small.precision[0] < 0.9 < 0.99 < large.precision[0]


def test_an_error_free_sample_promises_less_than_the_clopper_pearson_bound():
    curves = estimate_fiction_curves(47_500, 52_500)
    assert curves.precision[61] == pytest.approx(1)
    assert 0.75 < curves.precision_lower_bound[61] < 0.025 ** (1 / 100)


def simulate_volumes(rng, volume_count, fiction_fraction, cluster_size):
    """Return confidences and word confusions. The volumes of a cluster are mapped alike."""
    cluster_count = volume_count // cluster_size
    is_fiction = rng.random(cluster_count) < fiction_fraction
    is_mistaken = rng.random(cluster_count) < np.where(is_fiction, 0.05, 0.03)
    confidence = np.where(is_fiction, rng.beta(8, 1, cluster_count), rng.beta(2, 2, cluster_count))
    true_genres, predicted_genres, confidence = (
        np.repeat(values, cluster_size)
        for values in (is_fiction.astype(int), (is_fiction ^ is_mistaken).astype(int), confidence)
    )
    words = np.zeros((volume_count, 5, 5))
    words[range(volume_count), true_genres, predicted_genres] = rng.lognormal(11, 0.7, volume_count)
    return np.where(predicted_genres == FICTION, confidence, np.nan), words


@pytest.mark.parametrize(("collection_size", "fiction_fraction"), [(200, 0.2), (2000, 0.15)])
def test_the_bound_has_95_percent_coverage_in_clustered_collections(
    collection_size, fiction_fraction
):
    rng, is_covered, lower_bounds = np.random.default_rng(0), [], []
    for _ in range(100):
        confidence, words = simulate_volumes(rng, 400, 0.3, cluster_size=4)
        true_confidence, true_words = simulate_volumes(rng, collection_size, fiction_fraction, 4)
        curves = estimate_collection_curves(
            confidence, words, np.ones(400), FICTION, true_words.sum(axis=1)
        )
        true_precision, _ = compute_precision_recall(
            true_confidence, GenreWordCounts.from_confusions(true_words, FICTION)
        )
        # `--precision` chooses the threshold from the bound, so every threshold must be covered.
        is_covered.append((true_precision >= curves.precision_lower_bound).all())
        lower_bounds.append(curves.precision_lower_bound.max())
    assert np.mean(is_covered) >= 0.95
    assert np.median(lower_bounds) > 0.5  # A bound of 0 would also be covered.


def test_the_bound_tightens_with_more_training_volumes_and_a_larger_collection():
    def get_margin(collection_size, copies):
        curves = estimate_fiction_curves(
            collection_size * 19 // 40, collection_size * 21 // 40, copies
        )
        return curves.precision[0] - curves.precision_lower_bound[0]

    assert 0 < 3 * get_margin(40_000, 30) < min(get_margin(40_000, 1), get_margin(80, 30))


def test_the_bound_is_relative_to_the_words_that_are_kept():
    """Two of 400 novels are above 0.9, and so few cannot support a promise."""
    words, confidence = np.zeros((800, 5, 5)), np.r_[0.99, 0.99, [0.5] * 398, [np.nan] * 400]
    words[:400, FICTION, FICTION] = words[400:, NONFICTION, NONFICTION] = 1000
    mapped_words = np.tile(words.sum(axis=1), (100, 1))
    curves = estimate_collection_curves(confidence, words, np.ones(800), FICTION, mapped_words)
    assert curves.precision_lower_bound[90] < 0.3 < 0.9 < curves.precision_lower_bound[50]
