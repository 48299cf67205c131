"""Fit one-vs-rest linear models to soft targets with Adagrad."""

import numpy as np
from scipy.sparse import csr_array

from genremap.core.array_types import FloatArray, IntArray
from genremap.extraction.jit import jit_cached

_EPOCH_COUNT = 6
_LEARNING_RATE = 0.25
_INITIAL_ACCUMULATOR = 0.1


def fit_linear_weights(
    features: csr_array, targets: FloatArray, seed: int, class_weights: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Minimize the squared hinge loss. Return weights (features, categories) and intercepts.

    `targets` holds each row's probability of each category. `class_weights` multiplies the loss of
    each category's positive examples, and is 1 by default.
    """
    if class_weights is None:
        class_weights = np.ones(targets.shape[1], np.float32)
    # The last row holds the intercepts.
    weights = np.zeros((features.shape[1] + 1, targets.shape[1]), np.float32)
    # One Adagrad accumulator per feature, so rare features keep a high learning rate.
    squared_gradient_sums = np.full(len(weights), _INITIAL_ACCUMULATOR, np.float32)
    rng = np.random.default_rng(seed)
    for epoch in range(_EPOCH_COUNT):
        _run_epoch(
            features.data,
            features.indices,
            features.indptr,
            targets,
            class_weights,
            rng.permutation(len(targets)),
            weights,
            squared_gradient_sums,
            _LEARNING_RATE * (1 - epoch / _EPOCH_COUNT),
        )
    return weights[:-1], weights[-1].copy()


@jit_cached
def _run_epoch(
    values: FloatArray,
    feature_indices: IntArray,
    row_offsets: IntArray,
    targets: FloatArray,
    class_weights: FloatArray,
    order: IntArray,
    weights: FloatArray,
    squared_gradient_sums: FloatArray,
    learning_rate: float,
) -> None:
    category_count, intercept_index = targets.shape[1], len(weights) - 1
    for title_index in order:
        start, stop = row_offsets[title_index], row_offsets[title_index + 1]
        # The margin for probability p is 2p - 1, so zero weights predict the uniform distribution.
        margins = weights[intercept_index] + np.float32(2 / category_count - 1)
        for offset in range(start, stop):
            row, value = weights[feature_indices[offset]], values[offset]
            for category in range(category_count):
                margins[category] += value * row[category]
        target = targets[title_index]
        gradient = (1 - target) * np.maximum(1 + margins, 0) - (
            class_weights * target * np.maximum(1 - margins, 0)
        )
        squared_norm = (gradient * gradient).sum()
        # The final iteration updates the intercepts, as a feature whose value is always 1.
        for offset in range(start, stop + 1):
            index = feature_indices[offset] if offset < stop else intercept_index
            value = values[offset] if offset < stop else np.float32(1)
            squared_gradient_sums[index] += squared_norm * value**2
            step_size = np.float32(learning_rate * value / np.sqrt(squared_gradient_sums[index]))
            row = weights[index]
            for category in range(category_count):
                row[category] -= step_size * gradient[category]
