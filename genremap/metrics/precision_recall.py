"""Precision and recall of a corpus of volumes, at each confidence threshold."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray

THRESHOLDS = np.arange(100) / 100
_LOWESS_NEIGHBOUR_COUNT = 30


class GenreWordCounts(NamedTuple):
    """Each volume's word counts for one genre. Leading axes, if any, index resamples."""

    true_positives: FloatArray
    predicted_positives: FloatArray
    actual_positives: FloatArray

    @classmethod
    def from_confusions(cls, confusions: FloatArray, genre_index: int) -> GenreWordCounts:
        """Select one genre from volumes x true genres x predicted genres."""
        return cls(
            confusions[:, genre_index, genre_index],
            confusions[:, :, genre_index].sum(axis=1),
            confusions[:, genre_index].sum(axis=1),
        )

    def apply_weights(self, weights: FloatArray | BoolArray) -> GenreWordCounts:
        """Multiply by volume weights, of shape (volumes,) or (resamples, volumes)."""
        return GenreWordCounts._make(weights * counts for counts in self)


def sum_above_thresholds(confidence: FloatArray, values: FloatArray) -> FloatArray:
    """Sum the last axis of `values` over the volumes that reach each of THRESHOLDS.

    A volume whose `confidence` is NaN reaches none.
    """
    return np.asarray(values @ (confidence[:, None] >= THRESHOLDS).astype(values.dtype))


def compute_precision_recall(
    confidence: FloatArray, counts: GenreWordCounts
) -> tuple[FloatArray, FloatArray]:
    """Return precision and recall at each of THRESHOLDS.

    Above the highest confidence the corpus is empty: recall is 0, and precision keeps its last
    defined value.
    """
    true_positives = sum_above_thresholds(confidence, counts.true_positives)
    predicted_positives = sum_above_thresholds(confidence, counts.predicted_positives)
    last_index = max(int(np.count_nonzero(predicted_positives)) - 1, 0)
    precision = true_positives / np.maximum(predicted_positives, 1e-9)
    precision[last_index:] = precision[last_index]
    return precision, true_positives / max(float(counts.actual_positives.sum()), 1e-9)


def smooth_curves(confidence: FloatArray, counts: GenreWordCounts) -> list[FloatArray]:
    """Return precision and recall at each of THRESHOLDS, smoothed by LOWESS.

    Each value is the intercept of a linear fit to its neighbours, with tricube weights.
    """
    curves = np.column_stack(compute_precision_recall(confidence, counts))
    smoothed = np.empty_like(curves)
    for index, offsets in enumerate(THRESHOLDS - THRESHOLDS[:, None]):
        radius = np.sort(np.abs(offsets))[_LOWESS_NEIGHBOUR_COUNT - 1]
        weights = np.maximum(1 - np.abs(offsets / radius) ** 3, 0) ** 3
        smoothed[index] = np.polyfit(offsets, curves, 1, w=np.sqrt(weights))[1]
    return list(np.clip(smoothed.T, 0, 1).copy())
