"""Packing examples into a batch, adding noise to its features, and running a network on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import linear

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.counts import (
    COUNTED_WORDS,
    MISSING_FEATURES_BY_SOURCE,
    STRUCTURE,
    STRUCTURE_COLUMN,
)
from genremap.core.genres import GENRES
from genremap.pages.neural_scorer import (
    LAYOUT_FEATURES,
    compute_layout_features,
    compute_page_weights,
)
from genremap.pages.structural_features import IS_OPEN_CLASS, PageStatistics
from genremap.training.pages.neural.augmentation import Example, ExampleType, Slice
from genremap.training.pages.neural.network import (
    HIDDEN_SIZE,
    IS_CATALOGUE_FEATURE,
    LAYOUT_FEATURE_COUNT,
    WORD_FEATURE_COUNT,
    Network,
    NetworkOutput,
    SingleVolumeContext,
    Standardizer,
)

UNKNOWN_CODE = -100
_PARTIAL_LABEL_WEIGHT = 0.6
_STORY_EDGE_WEIGHT = 4.0
_NO_CATALOGUE_PROBABILITY = 0.3
_MISSING_FEATURE_PROBABILITIES = {"ef": 0.2, "ef-basic": 0.05}
_MISSING_COLUMNS = [
    [STRUCTURE_COLUMN[name] for name in MISSING_FEATURES_BY_SOURCE[source]]
    for source in _MISSING_FEATURE_PROBABILITIES
]
# For each of STRUCTURE, the field of Typography that it scales with. The default is text lines.
_WORD_LEVEL_COUNTS = ("commas", "periods", "exclamationpoints", "questionmarks", "quotations")
_SCALE_INDICES = [
    ({"lines": 2, "stdev": 3, "allcapswords": 0} | dict.fromkeys(_WORD_LEVEL_COUNTS, 0)).get(
        name[1:], 1
    )
    for name in STRUCTURE
]
_HEAPS_EXPONENT = 0.8  # distinct words grow with this power of a page's length
_OPEN_CLASS_END = int(np.flatnonzero(IS_OPEN_CLASS)[-1]) + 1
# Noise is drawn once per example, because books differ systematically: in their authors'
# vocabulary, their OCR errors, and which of their names are on the name lists.
_WORD_DROPOUT = 0.2
_WORD_JITTER = 0.2
_LAYOUT_JITTER = 0.2
_IS_JITTERED = ~IS_CATALOGUE_FEATURE & ~np.isin(
    LAYOUT_FEATURES, ["posInVol", "distanceFromMid", "nearStart", "nearEnd"]
)


class Batch(NamedTuple):
    """Examples concatenated along the page axis. All arrays but the last have a row per page."""

    words: sparse.csr_array  # as compute_word_features would return them
    layout: FloatArray
    word_counts: FloatArray
    targets: BoolArray
    weights: FloatArray  # 0 on unlabelled pages
    fine_codes: IntArray  # UNKNOWN_CODE unless the volume is fully labelled
    is_slice_start: BoolArray
    example_indices: IntArray
    example_types: IntArray  # the ExampleType of each example


def assemble_batch(examples: Sequence[Example], rng: np.random.Generator) -> Batch:
    """Compute the features of `examples`, hiding some catalogue flags and structural counts."""
    slices = [page_slice for example in examples for page_slice in example.slices]
    slice_indices = np.repeat(np.arange(len(slices)), [len(s.pages) for s in slices])
    example_indices = np.repeat(np.arange(len(examples)), [len(e.page_indices) for e in examples])
    example_types = np.array([example.type for example in examples])
    is_synthetic = example_types == ExampleType.SYNTHETIC_MISCELLANY

    words = _gather_word_counts(slices)
    row_lengths = np.diff(words.indptr)
    word_counts = np.concatenate([s.volume.counts.page_word_counts[s.pages] for s in slices])
    open_class_counts = words[:, :_OPEN_CLASS_END].toarray()[:, IS_OPEN_CLASS[:_OPEN_CLASS_END]]
    type_counts = row_lengths + np.maximum(open_class_counts - 1, 0).sum(axis=1)
    words.data = np.sqrt(words.data * np.repeat(1 / np.maximum(word_counts, 1), row_lengths))
    scales = np.array([s.scales for s in slices], np.float32)[slice_indices]
    word_counts *= scales[:, 0]

    structure = np.concatenate([s.volume.counts.metadata.structure[s.pages] for s in slices])
    structure *= scales[:, _SCALE_INDICES]
    # What one work of a miscellany lacks, all must lack.
    first_pages = np.flatnonzero(np.diff(example_indices, prepend=-1))
    is_missing = np.logical_or.reduceat(np.isnan(structure), first_pages) & is_synthetic[:, None]
    source_indices = np.searchsorted(
        np.cumsum(list(_MISSING_FEATURE_PROBABILITIES.values())), rng.random(len(examples))
    )
    for source_index, columns in enumerate(_MISSING_COLUMNS):
        is_missing[np.ix_(source_indices == source_index, columns)] = True
    structure[is_missing[example_indices]] = np.nan
    flags = np.array([list(e.slices[0].volume.counts.metadata.flags.values()) for e in examples])
    flags[is_synthetic | (rng.random(len(examples)) < _NO_CATALOGUE_PROBABILITY)] = False
    measures = np.array([(e.page_count, e.mean_word_count, e.mean_text_lines) for e in examples])
    statistics = PageStatistics(
        structure,
        word_counts,
        type_counts * scales[:, 0] ** _HEAPS_EXPONENT,
        flags[example_indices],
        np.concatenate([example.page_indices for example in examples]),
        *measures[example_indices].T,
    )

    targets = np.concatenate([s.volume.targets[s.pages] for s in slices])
    slice_weights = np.array(
        [s.weight * (1 if s.volume.is_fully_labelled else _PARTIAL_LABEL_WEIGHT) for s in slices]
    )
    weights = ~targets.all(axis=1) * slice_weights[slice_indices]
    is_book = (example_types == ExampleType.BOOK)[example_indices]
    weights[is_book & _find_story_edges(targets, slice_indices)] *= _STORY_EDGE_WEIGHT
    fine_codes = [
        np.full(len(pages), UNKNOWN_CODE) if v.fine_codes is None else v.fine_codes[pages]
        for v, pages, *_ in slices
    ]
    return Batch(
        words,
        compute_layout_features(statistics),
        word_counts,
        targets,
        weights.astype(np.float32),
        np.concatenate(fine_codes),
        np.diff(slice_indices, prepend=-1) > 0,
        example_indices,
        example_types,
    )


def _find_story_edges(targets: BoolArray, slice_indices: IntArray) -> BoolArray:
    """Return the pages of fiction beside a page of the same slice that is not fiction."""
    allows_fiction = targets[:, GENRES.index("fic")]
    is_edge = np.diff(allows_fiction) & (np.diff(slice_indices) == 0)
    is_fiction = allows_fiction & (targets.sum(axis=1) == 1)
    return np.asarray(is_fiction & (np.r_[is_edge, False] | np.r_[False, is_edge]))


def _gather_word_counts(slices: Sequence[Slice]) -> sparse.csr_array:
    """Stack the rows of `slices`. SciPy's row indexing would take longer than a training step."""
    values, columns, row_lengths = [], [], []
    for volume, pages, *_ in slices:
        words = volume.counts.words
        stops = words.indptr[pages + 1]
        row_lengths.append(stops - words.indptr[pages])
        positions = np.repeat(stops - row_lengths[-1].cumsum(), row_lengths[-1])
        positions += np.arange(len(positions))
        values.append(words.data.take(positions))
        columns.append(words.indices.take(positions))
    row_offsets = np.concatenate([[0], *row_lengths]).cumsum(dtype=np.int32)
    return sparse.csr_array(
        (np.concatenate(values, dtype=np.float32), np.concatenate(columns), row_offsets),
        shape=(len(row_offsets) - 1, len(COUNTED_WORDS)),
    )


class NoisyBatch:
    """A batch with one draw of feature noise."""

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

    def run_network(self, network: Network, dropout: float = 0) -> NetworkOutput:
        """Return the outputs of `network`, with `dropout` on its hidden units."""
        offsets = linear(self._word_offsets, network.words.weight, network.words.bias)
        embeddings = _SparseLinear.apply(self._sparse_words, network.words.weight)
        example_indices = torch.from_numpy(self.batch.example_indices)
        embeddings = embeddings + offsets.index_select(0, example_indices)
        context = _PackedContext(self.batch, dropout, self._rng)
        output: NetworkOutput = network(embeddings, self._layout, context)
        return output


class _PackedContext(SingleVolumeContext):
    """How pages see each other in training, when the page axis holds several examples."""

    def __init__(self, batch: Batch, dropout: float, rng: np.random.Generator) -> None:
        self._dropout = dropout
        self._rng, self._example_indices = rng, torch.from_numpy(batch.example_indices)
        membership = batch.example_indices == np.arange(batch.example_indices[-1] + 1)[:, None]
        weights = membership * compute_page_weights(batch.word_counts)
        self._pooling = torch.from_numpy(weights / (weights.sum(axis=1, keepdims=True) + 1e-3))

    def pool_pages(self, hidden: Tensor) -> Tensor:
        return self._pooling @ hidden

    def broadcast_volumes(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._example_indices)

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
