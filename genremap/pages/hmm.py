"""Smoothing page scores with a hidden Markov model (Underwood 2015, section 4.6)."""

from collections.abc import Iterable
from functools import cached_property

import msgspec
import numpy as np
from hmmlearn.base import BaseHMM

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.genres import GENRES, PROSE_GENRES

_MAX_BLANK_PAGE_WORDS = 5
_BLANK_PAGE_OFFSET = 0.25
_MIN_LIKELIHOOD = 1e-6
_IS_VERSE_SWITCH = np.outer(np.isin(GENRES, PROSE_GENRES), np.isin(GENRES, "poe"))


class _PrecomputedEmissionHMM(BaseHMM):  # type: ignore[misc]
    """An HMM whose observations are already the emission likelihoods of its states."""

    def __init__(self, start: FloatArray, transitions: FloatArray) -> None:
        super().__init__(len(start), implementation="scaling")
        self.startprob_, self.transmat_ = start, transitions
        super()._check()

    def _check(self) -> None:
        """Skip the check before each prediction, since the parameters never change."""

    def _compute_likelihood(self, likelihoods: FloatArray) -> FloatArray:
        return likelihoods

    def _compute_posteriors_scaling(self, forward: FloatArray, backward: FloatArray) -> FloatArray:
        # The inherited method assigns to `ndarray.shape`, which NumPy 2.5 deprecates.
        return _normalize_rows(forward * backward)


class Smoother(msgspec.Struct, frozen=True, dict=True):
    """Start and transition probabilities between GENRES."""

    start: FloatArray
    transitions: FloatArray

    @classmethod
    def fit(
        cls,
        genre_sequences: Iterable[IntArray],
        strength: float = 1.0,
        verse_switch_factor: float = 1.0,
    ) -> Smoother:
        """Estimate the probabilities from each volume's genre indices, with add-one smoothing.

        They are raised to the power `strength` and renormalized, so 0 disables smoothing.
        `verse_switch_factor` multiplies the transitions between prose and poetry.
        """
        start, transitions = np.ones(len(GENRES)), np.ones((len(GENRES), len(GENRES)))
        for genres in genre_sequences:
            start[genres[0]] += 1
            np.add.at(transitions, (genres[:-1], genres[1:]), 1)
        transitions **= strength
        transitions[_IS_VERSE_SWITCH | _IS_VERSE_SWITCH.T] *= verse_switch_factor
        return cls(_normalize_rows(start**strength), _normalize_rows(transitions))

    def smooth_scores(self, scores: FloatArray, page_word_counts: FloatArray) -> FloatArray:
        """Return each page's posterior genre probabilities, given the scores of all pages."""
        # Blank pages often separate sections, so their likelihoods are flattened. Those near
        # either end of the volume are not, because there they are evidence of paratext.
        position = np.arange(len(scores)) / len(scores)
        is_interior = (position >= 1 / 10) & (position < 7 / 8)
        is_separator = is_interior & (page_word_counts <= _MAX_BLANK_PAGE_WORDS)
        likelihoods = scores + _BLANK_PAGE_OFFSET * is_separator[:, None]
        return np.asarray(self._hmm.predict_proba(np.maximum(likelihoods, _MIN_LIKELIHOOD)))

    @cached_property
    def _hmm(self) -> _PrecomputedEmissionHMM:
        return _PrecomputedEmissionHMM(self.start, self.transitions)


def _normalize_rows(weights: FloatArray) -> FloatArray:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
