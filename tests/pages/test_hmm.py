"""Smoothing, and turning smoothed probabilities into genres."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import genremap
from genremap.core.genres import GENRES
from genremap.core.volume import Record
from genremap.pages.hmm import Smoother
from genremap.pages.prediction import Prediction


def test_the_smoother_agrees_with_enumerating_every_sequence():
    rng = np.random.default_rng(0)
    start, transitions = rng.dirichlet(np.ones(8)), rng.dirichlet(np.ones(8), 8)
    scores = rng.uniform(0.01, 1, (6, 8))
    # The first of the three blank pages is in the first tenth, so it is not flattened.
    word_counts = np.array([0, 300, 5, 6, 0, 300])
    likelihoods = scores + np.array([0, 0, 0.25, 0, 0.25, 0])[:, None]

    paths = np.array(list(product(range(8), repeat=6)))
    weights = start[paths[:, 0]] * likelihoods[np.arange(6), paths].prod(axis=1)
    weights *= transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    expected = np.array([np.bincount(page, weights) for page in paths.T]) / weights.sum()

    smoothed = Smoother(start, transitions).smooth_scores(scores, word_counts)
    np.testing.assert_allclose(smoothed, expected, rtol=1e-9)


def test_blank_pages_at_the_ends_are_not_flattened():
    scores = np.tile([0.01] * 7 + [0.9], (16, 1))
    smoothed = Smoother.fit([]).smooth_scores(scores, np.zeros(16))
    assert np.flatnonzero(smoothed[:, 7] < 0.5).tolist() == list(range(2, 14))


def test_transitions_are_counted_within_volumes():
    sequences = [np.array([5, 2, 2, 2]), np.array([5, 0])]
    smoother = Smoother.fit(sequences)
    assert smoother.start[5] == pytest.approx(3 / 10)
    assert smoother.transitions[2, 2] == pytest.approx(3 / 10)
    assert smoother.transitions[2, 5] == pytest.approx(1 / 10)
    np.testing.assert_allclose(Smoother.fit(sequences, strength=0).transitions, 1 / 8)
    boosted = Smoother.fit(sequences, strength=0, verse_switch_factor=2).transitions
    assert (boosted[2, 3], boosted[3, 2], boosted[4, 3]) == pytest.approx((2 / 9, 2 / 11, 1 / 8))


def test_non_and_bio_are_summed_and_calibration_changes_no_genre():
    smoothed = np.array([[0.25, 0.35, 0.4, 0, 0, 0, 0, 0]])
    prediction = Prediction(smoothed, smoothed, np.array([100]), Record())
    assert prediction.genres.tolist() == [1]
    nonfiction = 0.36 / (0.36 + 0.16)
    expected = [nonfiction * 25 / 60, nonfiction * 35 / 60, 1 - nonfiction, 0, 0, 0, 0, 0]
    np.testing.assert_allclose(prediction.calibrate_probabilities(2.0), [expected], atol=1e-9)


def test_known_paratext_is_forced_and_is_no_context_for_other_pages(sample_pages):
    model = genremap.load_model().pages
    counts = genremap.extract([sample_pages[8], *sample_pages, sample_pages[8]])
    prediction = model.predict(replace(counts, known_genres={0: "front", 28: "back"}))
    assert [GENRES[genre] for genre in prediction.genres[[0, -1]]] == ["front", "back"]
    expected = model.predict(genremap.extract(sample_pages)).smoothed
    np.testing.assert_allclose(prediction.smoothed[1:-1], expected, atol=1e-3)
