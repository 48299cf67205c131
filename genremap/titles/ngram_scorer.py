"""A linear model over hashed n-grams, fitted with Adagrad and quantized to int8."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from genremap.core.array_types import FloatArray, IntArray
from genremap.extraction.jit import jit_cached
from genremap.io.model_archive import Members, decode_array, encode_array
from genremap.titles.ngram_vectorizer import vectorize_titles

_MAX_LEVEL = 127  # of the symmetric int8 quantization
_MAX_WEIGHTS = 10_000_000
_MAX_FEATURES = 1 << 20
_EPOCH_COUNT = 6
_LEARNING_RATE = 0.25
_INITIAL_ACCUMULATOR = 0.1


@dataclass(frozen=True)
class NgramScorer:
    """Scores categories as a linear function of a title's hashed n-grams."""

    recipe: ClassVar[str] = "title-ngrams"
    quantized_weights: IntArray  # int8, of shape (features, categories)
    scale: FloatArray  # the weight that a quantized value of 1 represents
    intercepts: FloatArray

    @classmethod
    def fit(
        cls,
        titles: Sequence[str],
        targets: FloatArray,
        seed: int,
        class_weights: FloatArray | None = None,
    ) -> NgramScorer:
        """Fit to `targets`, which holds each title's probability of each category."""
        category_count = targets.shape[1]
        feature_count = min(
            max(_MAX_WEIGHTS // category_count, 1 << 16), 100 * len(titles), _MAX_FEATURES
        )
        features = vectorize_titles(titles, feature_count)
        weights, intercepts = fit_linear_weights(
            features, targets.astype(np.float32), seed, class_weights
        )
        scale = np.float32(max(np.abs(weights).max(), 1e-9) / _MAX_LEVEL)
        return cls(np.rint(weights / scale).astype(np.int8), np.asarray(scale), intercepts)

    @cached_property
    def _weights(self) -> FloatArray:
        return self.quantized_weights * self.scale

    def compute_scores(self, titles: Sequence[str]) -> FloatArray:
        """Return logits of shape (titles, categories)."""
        margins = vectorize_titles(titles, len(self._weights)) @ self._weights + self.intercepts
        # Squared-hinge margins are nearly linear in probability; arcsinh makes them logit-like.
        return np.asarray(np.arcsinh(3 * margins))

    def to_members(self) -> Members:
        """Serialize the weights as model archive members."""
        return {
            "ngram_weights.npy": encode_array(self.quantized_weights),
            "ngram_scale.npy": encode_array(self.scale),
            "ngram_intercepts.npy": encode_array(self.intercepts),
        }

    @classmethod
    def from_members(cls, members: Members, category_count: int) -> NgramScorer:
        """Deserialize the result of `to_members`, or a model that version 0.1.0 saved."""
        if "levels.npy" in members:
            weights, scale = decode_array(members["levels.npy"]), decode_array(members["unit.npy"])
            intercepts = np.zeros(category_count, np.float32)
        else:
            weights, scale, intercepts = (
                decode_array(members[f"ngram_{name}.npy"])
                for name in ("weights", "scale", "intercepts")
            )
        if not weights.shape[1:] == intercepts.shape == (category_count,) or not len(weights):
            raise ValueError(f"weights of shape {weights.shape} do not fit the categories")
        return cls(weights, scale, intercepts)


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
