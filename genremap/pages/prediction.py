"""From page counts to page genres: the one path shared by classification and evaluation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.counts import PageCounts
from genremap.core.genres import BROAD_OF_GENRE, GENRES, TO_BROAD
from genremap.core.volume import Record
from genremap.pages.hmm import Smoother


class PageScorer(Protocol):
    """The part of a model that differs between recipes: a msgspec.Struct, which is stored.

    Prediction needs only `score_pages`. The other members support explanations.
    """

    recipe: ClassVar[str]

    def score_pages(self, counts: PageCounts) -> FloatArray:
        """Return pages x GENRES: the evidence for each genre, from 0 to 1."""

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """The names of the word features, which come first."""

    @property
    def structural_names(self) -> tuple[str, ...]:
        """The names of the remaining features."""

    @property
    def means(self) -> FloatArray:
        """Each feature's mean over the training pages."""

    @property
    def standard_deviations(self) -> FloatArray:
        """Each feature's standard deviation over the training pages."""

    def compute_features(self, counts: PageCounts) -> FloatArray:
        """Return pages x features, with NaN where the source lacks a required count."""

    def compute_isolated_log_odds(self, features: FloatArray) -> FloatArray:
        """Return rows x GENRES, scoring each row of `features` without any volume context."""


@dataclass(frozen=True)
class Prediction:
    """The page scores of one volume."""

    scores: FloatArray  # pages x GENRES, before smoothing
    smoothed: FloatArray
    page_word_counts: FloatArray
    record: Record

    @cached_property
    def broad_genres(self) -> IntArray:
        """Each page's index in BROAD_GENRES."""
        return np.asarray((self.smoothed @ TO_BROAD).argmax(axis=1))

    @cached_property
    def genres(self) -> IntArray:
        """Each page's index in GENRES: the most probable genre within its broad genre."""
        is_within = self.broad_genres[:, None] == BROAD_OF_GENRE
        return np.asarray((self.smoothed * is_within).argmax(axis=1))

    def calibrate_probabilities(self, inverse_temperature: float) -> FloatArray:
        """Return pages x GENRES, temperature-scaled by broad genre. No page changes genre."""
        broad = np.maximum(self.smoothed @ TO_BROAD, 1e-30)
        factors = scale_temperature(broad, inverse_temperature) / broad
        return np.asarray(self.smoothed * factors[:, BROAD_OF_GENRE])


@dataclass(frozen=True)
class PageModel:
    """A page scorer followed by HMM smoothing."""

    scorer: PageScorer
    smoother: Smoother

    def predict(self, counts: PageCounts) -> Prediction:
        """Score and smooth the pages of one volume."""
        if counts.known_genres:
            return self._predict_around_known_pages(counts)
        scores = self.scorer.score_pages(counts)
        smoothed = self.smoother.smooth_scores(scores, counts.page_word_counts)
        return Prediction(scores, smoothed, counts.page_word_counts, counts.record)

    def _predict_around_known_pages(self, counts: PageCounts) -> Prediction:
        """Predict the other pages as a volume of their own, so that boilerplate is no context."""
        scores = np.zeros((len(counts), len(GENRES)))
        scores[list(counts.known_genres), list(map(GENRES.index, counts.known_genres.values()))] = 1
        smoothed, pages = scores.copy(), np.flatnonzero(~scores.any(axis=1))
        if len(pages):
            words, structure = counts.words[pages], counts.structure[pages]
            inner = self.predict(replace(counts, words=words, structure=structure, known_genres={}))
            scores[pages], smoothed[pages] = inner.scores, inner.smoothed
        return Prediction(scores, smoothed, counts.page_word_counts, counts.record)


def compute_sigmoid(log_odds: FloatArray | float) -> FloatArray:
    """Convert log odds to probabilities without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, np.negative(log_odds))))


def scale_temperature(probabilities: FloatArray, inverse_temperature: float) -> FloatArray:
    """Raise each row of `probabilities` to the power `inverse_temperature`, and renormalize."""
    powers = probabilities**inverse_temperature
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
