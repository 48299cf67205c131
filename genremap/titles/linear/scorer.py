"""A linear model over hashed n-grams, with weights quantized to int8."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.io.model_archive import Members, decode_array, encode_array
from genremap.titles.linear.adagrad import fit_linear_weights
from genremap.titles.linear.vectorizer import vectorize_titles

_MAX_LEVEL = 127  # of the symmetric int8 quantization
_MAX_WEIGHTS = 10_000_000
_MAX_FEATURES = 1 << 20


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
