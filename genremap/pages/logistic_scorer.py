"""The `paper` page scorer: one-vs-rest logistic regression for each genre."""

from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.counts import COUNTED_WORDS, OTHER_WORDS, WORD_COLUMN, PageCounts
from genremap.pages.prediction import compute_sigmoid
from genremap.pages.structural_features import (
    IS_OPEN_CLASS,
    STRUCTURAL_FEATURES,
    PageStatistics,
    compute_structural_features,
)


def get_open_class_mask(vocabulary: tuple[str, ...]) -> BoolArray:
    """Return the columns in which each token is a distinct type, out-of-vocabulary ones too."""
    return np.asarray(IS_OPEN_CLASS | ~np.isin(COUNTED_WORDS, vocabulary))


class LogisticScorer(
    msgspec.Struct, frozen=True, dict=True, rename={"standard_deviations": "spreads"}
):
    """A PageScorer whose features are relative word frequencies, then STRUCTURAL_FEATURES."""

    recipe: ClassVar[str] = "paper"
    structural_names: ClassVar[tuple[str, ...]] = STRUCTURAL_FEATURES

    vocabulary: tuple[str, ...]
    means: FloatArray
    standard_deviations: FloatArray
    weights: FloatArray  # standardized features x GENRES
    intercepts: FloatArray

    def score_pages(self, counts: PageCounts) -> FloatArray:
        return compute_sigmoid(self.compute_isolated_log_odds(self.compute_features(counts)))

    def compute_features(self, counts: PageCounts) -> FloatArray:
        frequencies = counts.words[:, self._columns]
        out_of_vocabulary_counts = counts.page_word_counts - frequencies.sum(axis=1)
        frequencies[:, self.vocabulary.index(OTHER_WORDS)] += out_of_vocabulary_counts
        frequencies /= np.maximum(counts.page_word_counts, 1)[:, None]
        statistics = PageStatistics.from_counts(counts, self._is_open_class)
        return np.hstack([frequencies, compute_structural_features(statistics)])

    def compute_isolated_log_odds(self, features: FloatArray) -> FloatArray:
        standardized = (features - self.means) / self.standard_deviations
        standardized[np.isnan(standardized)] = 0  # mean imputation
        return np.asarray(standardized @ self.weights + self.intercepts, np.float64)

    @cached_property
    def _columns(self) -> IntArray:
        return np.array([WORD_COLUMN[word] for word in self.vocabulary])

    @cached_property
    def _is_open_class(self) -> BoolArray:
        return get_open_class_mask(self.vocabulary)
