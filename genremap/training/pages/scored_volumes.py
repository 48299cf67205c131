"""Comparing predictions with full or partial labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.genres import BROAD_OF_GENRE, CORPUS_GENRES, TO_BROAD
from genremap.metrics.accuracy import Accuracy, get_dominant_genre_indices
from genremap.pages.prediction import Prediction
from genremap.training.pages.dataset import LabelledVolume

# The mix of dominant genres, by CORPUS_GENRES, to which partially labelled data is reweighted.
# It is about that of Underwood's labelled volumes.
_REFERENCE_DISTRIBUTION = (0.5, 0.25, 0.125, 0.125)
# Only full labels reveal errors at the edges of a volume, so they get at least this much weight.
_FULL_LABEL_FRACTION = 1 / 3
# Few miscellanies are labelled, and confidence must hold for them too.
_MIN_MISCELLANY_FRACTION = 0.08


class ScoredVolume(NamedTuple):
    """A labelled volume, and a prediction by a model that was not trained on it."""

    volume: LabelledVolume
    prediction: Prediction

    def resolve_labels(self) -> tuple[IntArray, BoolArray]:
        """Return each page's true index in GENRES, and whether its label decides correctness.

        A label that allows several broad genres can only show that a prediction is wrong.
        """
        targets, predicted = self.volume.targets, self.prediction.genres
        pages, broad_targets = np.arange(len(targets)), targets @ TO_BROAD > 0
        is_decided = (broad_targets.sum(axis=1) == 1) | ~broad_targets[
            pages, BROAD_OF_GENRE[predicted]
        ]
        return np.where(targets[pages, predicted], predicted, targets.argmax(axis=1)), is_decided

    def compute_decided_fraction(self) -> float:
        """Return the fraction of words on pages whose label decides correctness."""
        word_counts = self.prediction.page_word_counts
        return float(word_counts @ self.resolve_labels()[1] / max(float(word_counts.sum()), 1))


def compute_accuracy(scored_volumes: Sequence[ScoredVolume]) -> Accuracy:
    """Return the accuracy on the pages whose labels decide it."""

    def select_pages(scored: ScoredVolume) -> tuple[str, IntArray, IntArray, FloatArray]:
        true_genres, is_decided = scored.resolve_labels()
        return (
            scored.volume.id,
            true_genres[is_decided],
            scored.prediction.genres[is_decided],
            scored.prediction.page_word_counts[is_decided],
        )

    return Accuracy.from_predictions(map(select_pages, scored_volumes))


def select_fully_labelled(scored_volumes: Sequence[ScoredVolume]) -> list[ScoredVolume]:
    """Return the volumes that have exactly one code on every page."""
    return [scored for scored in scored_volumes if scored.volume.is_fully_labelled]


def select_mostly_decided(scored_volumes: Sequence[ScoredVolume]) -> list[ScoredVolume]:
    """Return the volumes whose labels decide correctness for at least half of their words."""
    return [
        scored
        for scored in scored_volumes
        if scored.volume.is_fully_labelled or scored.compute_decided_fraction() >= 0.5
    ]


def compute_sample_weights(
    scored_volumes: Sequence[ScoredVolume], word_confusions: FloatArray
) -> FloatArray:
    """Return weights with mean 1 that undo the arbitrary genre mix of partially labelled data."""
    is_full = np.array([scored.volume.is_fully_labelled for scored in scored_volumes])
    weights = np.ones(len(is_full))
    if is_full.all():
        return weights
    dominant_genres = get_dominant_genre_indices(word_confusions.sum(axis=2))
    for genre_index in range(len(CORPUS_GENRES)):
        is_genre = dominant_genres == genre_index
        partial_per_full = (is_genre & ~is_full).sum() / max((is_genre & is_full).sum(), 1)
        odds = _FULL_LABEL_FRACTION / (1 - _FULL_LABEL_FRACTION)
        weights[is_genre & is_full] = max(odds * partial_per_full, 1)
        weights[is_genre] *= _REFERENCE_DISTRIBUTION[genre_index] / max(weights[is_genre].sum(), 1)
    is_miscellany = np.array([scored.volume.is_miscellany for scored in scored_volumes])
    if is_miscellany.any():
        fraction = weights[is_miscellany].sum() / weights.sum()
        weights[is_miscellany] *= max(_MIN_MISCELLANY_FRACTION / fraction, 1)
    return weights / weights.mean()
