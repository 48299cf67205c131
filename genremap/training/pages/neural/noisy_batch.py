"""Running networks on a batch of packed examples, with noise added to its features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import linear

from genremap.pages.neural_scorer import LAYOUT_FEATURES, compute_page_weights
from genremap.training.pages.neural.augmentation import Batch
from genremap.training.pages.neural.network import (
    HIDDEN_SIZE,
    IS_CATALOGUE_FEATURE,
    LAYOUT_FEATURE_COUNT,
    WORD_FEATURE_COUNT,
    Network,
    SingleVolumeContext,
    Standardizer,
)

# Noise is drawn once per example, because books differ systematically: in their authors'
# vocabulary, their OCR errors, and which of their names are on the name lists.
_WORD_DROPOUT = 0.2
_WORD_JITTER = 0.2
_LAYOUT_JITTER = 0.2
_IS_JITTERED = ~IS_CATALOGUE_FEATURE & ~np.isin(
    LAYOUT_FEATURES, ["posInVol", "distanceFromMid", "nearStart", "nearEnd"]
)


class NoisyBatch:
    """A batch with one draw of feature noise, on which several networks can be run."""

    def __init__(self, batch: Batch, standardizer: Standardizer, rng: np.random.Generator) -> None:
        self.batch, self._rng = batch, rng
        example_count = int(batch.example_indices[-1]) + 1
        # dropout * standardize(jitter * words) is a sparse term plus one dense row per example.
        shape = (example_count, WORD_FEATURE_COUNT)
        jitter = np.exp(_WORD_JITTER * rng.standard_normal(shape, np.float32))
        scales = standardizer.scales[:WORD_FEATURE_COUNT] * _sample_dropout_mask(
            rng, _WORD_DROPOUT, *shape
        )
        words = batch.words
        row_offsets = np.repeat(batch.example_indices * WORD_FEATURE_COUNT, np.diff(words.indptr))
        values = words.data * (jitter * scales.numpy()).take(row_offsets + words.indices)
        self._sparse_words = sparse.csr_array((values, words.indices, words.indptr), words.shape)
        self._word_offsets = -standardizer.means[:WORD_FEATURE_COUNT] * scales

        self._layout = standardizer.standardize_layout(torch.from_numpy(batch.layout))
        noise = rng.standard_normal((example_count, LAYOUT_FEATURE_COUNT), np.float32)
        noise = noise[batch.example_indices] * (_IS_JITTERED & ~np.isnan(batch.layout))
        self._layout[:, :LAYOUT_FEATURE_COUNT] += _LAYOUT_JITTER * torch.from_numpy(noise)

    def run_network(self, network: Network, dropout: float = 0) -> tuple[Tensor, Tensor, Tensor]:
        """Return the outputs of `network`, with `dropout` on its hidden units."""
        offsets = linear(self._word_offsets, network.words.weight, network.words.bias)
        embeddings = _SparseLinear.apply(self._sparse_words, network.words.weight)
        example_indices = torch.from_numpy(self.batch.example_indices)
        embeddings = embeddings + offsets.index_select(0, example_indices)
        context = _PackedContext(self.batch, dropout, self._rng)
        outputs: tuple[Tensor, Tensor, Tensor] = network(embeddings, self._layout, context)
        return outputs


class _PackedContext(SingleVolumeContext):
    """How pages see each other in training, when the page axis holds several examples."""

    def __init__(self, batch: Batch, dropout: float, rng: np.random.Generator) -> None:
        self._dropout = dropout
        self._rng, self._example_indices = rng, torch.from_numpy(batch.example_indices)
        membership = batch.example_indices == np.arange(batch.example_indices[-1] + 1)[:, None]
        weights = membership * compute_page_weights(batch.word_counts)
        self._pooling = torch.from_numpy(weights / (weights.sum(axis=1, keepdims=True) + 1e-3))

    def broadcast_volume_mean(self, hidden: Tensor, layer: Callable[[Tensor], Tensor]) -> Tensor:
        return layer(self._pooling @ hidden).index_select(0, self._example_indices)

    def get_neighbours(self, hidden: Tensor, dilation: int) -> tuple[Tensor, Tensor]:
        indices = self._example_indices[:, None]
        # A neighbour in another example is masked. Padding is zero whatever its mask.
        previous, following = super().get_neighbours(hidden, dilation)
        previous_indices, following_indices = super().get_neighbours(indices, dilation)
        return (
            previous * (previous_indices == indices).float(),
            following * (following_indices == indices).float(),
        )

    def apply_dropout(self, hidden: Tensor) -> Tensor:
        if not self._dropout:
            return hidden
        mask = _sample_dropout_mask(self._rng, self._dropout, len(self._pooling), HIDDEN_SIZE)
        return hidden * mask.index_select(0, self._example_indices)


class _SparseLinear(torch.autograd.Function):
    """`features @ weight.T` with SciPy, which is several times faster than PyTorch on a CPU."""

    @staticmethod
    def forward(context: Any, features: sparse.csr_array, weight: Tensor) -> Tensor:
        context.features = features
        return torch.from_numpy(features @ weight.detach().numpy().T)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.features.T @ gradients[0].numpy()).T


def _sample_dropout_mask(rng: np.random.Generator, rate: float, *shape: int) -> Tensor:
    return torch.from_numpy(rng.random(shape, np.float32) > rate) / (1 - rate)
