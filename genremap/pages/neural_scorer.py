"""The `context` page scorer: one or more networks that see the whole volume.

The networks are defined in training/pages/neural/network.py. This module runs their ONNX export.
"""

from functools import cached_property
from typing import Any, ClassVar

import msgspec
import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.counts import COUNTED_WORDS, STRUCTURE_COLUMN, PageCounts
from genremap.io.model_archive import create_onnx_session
from genremap.pages.structural_features import (
    IS_OPEN_CLASS,
    STRUCTURAL_FEATURES,
    PageStatistics,
    compute_structural_features,
)
from genremap.pages.word_kernels import embed_words

LAYOUT_FEATURES = (
    *STRUCTURAL_FEATURES,
    *("periodsNorm", "quotationsNorm", "lineLengthSpread", "textLines"),
    *("metaPoetry", "metaDrama", "nearStart", "nearEnd"),
)
FULL_PAGE_WORDS = 300
_EDGE_DECAY_PAGES = 8  # decay length of nearStart and nearEnd


def compute_word_features(counts: PageCounts) -> FloatArray:
    """Return the square roots of relative word frequencies, which stabilizes their variance."""
    frequencies = counts.words * (1 / np.maximum(counts.page_word_counts, 1))[:, None]
    return np.asarray(np.sqrt(frequencies, out=frequencies))


def compute_layout_features(pages: PageStatistics) -> FloatArray:
    """Return pages x LAYOUT_FEATURES, compressed by log1p(sqrt(x)) to limit outliers."""
    periods, quotations, length_deviation, text_lines = (
        pages.structure[:, STRUCTURE_COLUMN[name]]
        for name in ("#periods", "#quotations", "#stdev", "#textlines")
    )
    word_counts = np.maximum(pages.word_counts, 1)
    measures = np.array(
        [
            *compute_structural_features(pages).T,
            periods / word_counts,
            quotations / word_counts,
            length_deviation / 1000,
            text_lines,
            pages.get_flag("#metaPoetry"),
            pages.get_flag("#metaDrama"),
        ],
        np.float32,
    )
    edge_offsets = [-pages.page_indices, pages.page_indices + 1 - pages.page_counts]
    edge_proximities = np.exp(np.array(edge_offsets, np.float32) / _EDGE_DECAY_PAGES)
    # NumPy vectorizes log on more processors than log1p.
    return np.vstack([np.log(1 + np.sqrt(measures)), edge_proximities], dtype=np.float32).T


def compute_page_weights(word_counts: FloatArray) -> FloatArray:
    """Return each page's weight in the volume mean: 0 if blank, 1 from FULL_PAGE_WORDS words."""
    return np.minimum(word_counts / FULL_PAGE_WORDS, 1)


class OnnxGraph:
    """A serialized ONNX model, which a model file stores as a member of its own."""

    def __init__(self, content: bytes) -> None:
        self.content = content


class WordLayer(msgspec.Struct, frozen=True):
    """The first layers of all the networks, side by side, with standardization folded in."""

    weights: FloatArray  # COUNTED_WORDS x embedding size
    biases: FloatArray


class ContextScorer(
    msgspec.Struct, frozen=True, dict=True, rename={"standard_deviations": "spreads"}
):
    """A PageScorer whose features are `compute_word_features`, then LAYOUT_FEATURES."""

    recipe: ClassVar[str] = "context"
    structural_names: ClassVar[tuple[str, ...]] = LAYOUT_FEATURES

    vocabulary: tuple[str, ...]
    means: FloatArray
    standard_deviations: FloatArray
    networks: OnnxGraph
    # Applied sparsely, outside the graph. In models saved by 0.1.0 it is part of the graph.
    word_layer: WordLayer | None = None

    def __post_init__(self) -> None:
        if self.vocabulary != COUNTED_WORDS:
            raise ValueError("the model's vocabulary differs from features/counted_words.txt")
        # The compiled loop does not check its indices.
        if (layer := self.word_layer) and (
            layer.biases.ndim != 1 or layer.weights.shape != (len(COUNTED_WORDS), len(layer.biases))
        ):
            raise ValueError(f"the word layer has the invalid shape {layer.weights.shape}")

    def score_pages(self, counts: PageCounts) -> FloatArray:
        word_counts = counts.page_word_counts
        if layer := self.word_layer:
            words = embed_words(counts.words, word_counts, layer.weights, layer.biases)
        else:
            words = compute_word_features(counts)
        page_weights = compute_page_weights(word_counts)
        return self._run_graph("in_context", words, _compute_layout(counts), page_weights)

    def compute_features(self, counts: PageCounts) -> FloatArray:
        return np.hstack([compute_word_features(counts), _compute_layout(counts)])

    def compute_isolated_log_odds(self, features: FloatArray) -> FloatArray:
        words: FloatArray
        words, layout = np.hsplit(features.astype(np.float32), [len(self.vocabulary)])
        if self.word_layer:
            words = words @ self.word_layer.weights + self.word_layer.biases
        probabilities = self._run_graph("alone", words, layout, np.ones(len(features), np.float32))
        # Summing the other genres avoids the cancellation in 1 - p.
        complements = probabilities @ (1 - np.eye(probabilities.shape[1]))
        return np.log(probabilities) - np.log(complements)

    def _run_graph(
        self, output_name: str, words: FloatArray, layout: FloatArray, page_weights: FloatArray
    ) -> FloatArray:
        # The input and output names are part of the stored graph.
        inputs = {
            "words": words[None],
            "layout": layout[None],
            "fullness": page_weights[None, :, None],
        }
        return np.asarray(self._session.run([output_name], inputs)[0][0], np.float64)

    @cached_property
    def _session(self) -> Any:
        return create_onnx_session(self.networks.content)


def _compute_layout(counts: PageCounts) -> FloatArray:
    return compute_layout_features(PageStatistics.from_counts(counts, IS_OPEN_CLASS))
