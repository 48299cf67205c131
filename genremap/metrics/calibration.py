"""Expected calibration error, for page and title probabilities."""

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray

_BIN_COUNT = 15


def compute_calibration_error(
    probabilities: FloatArray, is_correct: FloatArray | BoolArray
) -> float:
    """Return the mean absolute gap between probability and accuracy, over equal-width bins."""
    bin_indices = np.minimum(probabilities * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    gaps = np.bincount(bin_indices, probabilities - is_correct)
    return float(np.abs(gaps).sum() / len(probabilities))
