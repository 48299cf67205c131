"""Transformations of probabilities."""

import numpy as np

from genremap.core.array_types import FloatArray


def compute_sigmoid(log_odds: FloatArray | float) -> FloatArray:
    """Convert log odds to probabilities without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, np.negative(log_odds))))


def scale_temperature(probabilities: FloatArray, inverse_temperature: float) -> FloatArray:
    """Raise each row of `probabilities` to the power `inverse_temperature`, and renormalize."""
    powers = probabilities**inverse_temperature
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
