"""The line model: its file, and labelling the lines of a volume with it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.errors import ModelError
from genremap.core.volume import Volume
from genremap.io.model_archive import (
    MANIFEST,
    Manifest,
    Members,
    ModelType,
    create_onnx_session,
    encode_manifest,
)
from genremap.lines.features import FEATURE_VERSION, LineFeatures, compute_line_features
from genremap.lines.line_types import LINE_TYPES

LINE_MODELS = ModelType(
    "a line model", "line_types", "train-lines", {"lines": "lines.model"}, "lines"
)

_NETWORK_MEMBER = "network.onnx"
# The network runs on overlapping windows. Batches of them are faster than one long sequence,
# and keep the memory use independent of the volume's length.
_WINDOW_LINES = 448
_MARGIN_LINES = 32
_BATCH_WINDOWS = 6


@dataclass(frozen=True)
class LineModel:
    """An ONNX graph, and the ids of the books that it was trained on."""

    graph: bytes
    trained_on: tuple[str, ...]

    def predict_probabilities(self, lines: LineFeatures) -> FloatArray:
        """Return an array of shape (line, LINE_TYPES)."""
        line_count = len(lines.pages)
        probabilities = np.empty((line_count, len(LINE_TYPES)), np.float32)
        window_lines = min(_WINDOW_LINES + 2 * _MARGIN_LINES, line_count)
        starts = np.arange(0, line_count, _WINDOW_LINES)
        for batch in range(0, len(starts), _BATCH_WINDOWS):
            batch_starts = starts[batch : batch + _BATCH_WINDOWS]
            window_starts = np.clip(batch_starts - _MARGIN_LINES, 0, line_count - window_lines)
            rows = np.arange(window_lines)[:, None] + window_starts
            inputs = {"features": lines.features[rows], "embedding_ids": lines.embedding_ids[rows]}
            (output,) = self._session.run(None, inputs)
            for window, start in enumerate(batch_starts):
                offset = start - window_starts[window]
                center = output[offset : offset + _WINDOW_LINES, window]
                probabilities[start : start + _WINDOW_LINES] = center
        return probabilities

    def save(self, path: str | Path) -> None:
        """Write the model to `path`, which may replace only another line model."""
        fields = {
            "recipe": "lines",
            "feature_version": FEATURE_VERSION,
            "line_types": LINE_TYPES,
            "trained_on": self.trained_on,
        }
        members = {MANIFEST: encode_manifest(fields), _NETWORK_MEMBER: self.graph}
        LINE_MODELS.save_members(path, members)

    @cached_property
    def _session(self) -> Any:
        return create_onnx_session(self.graph)


def load_line_model(model: str | Path | LineModel | None = None) -> LineModel:
    """Load the model file at `model`. The default is the shipped model."""
    return model if isinstance(model, LineModel) else LINE_MODELS.load_model(model, _decode_model)


def _decode_model(path: Path, manifest: Manifest, members: Members) -> LineModel:
    if manifest["feature_version"] != FEATURE_VERSION:
        raise ModelError(
            f"{path} uses line features of version {manifest['feature_version']}, and this "
            f"genremap computes version {FEATURE_VERSION}: upgrade genremap"
        )
    return LineModel(members[_NETWORK_MEMBER], tuple(manifest["trained_on"]))


class LabelledLine(NamedTuple):
    """A line's index into its page's text split at newlines, and its most probable type."""

    line: int
    type: str
    probability: float


@dataclass(frozen=True)
class LineLabels:
    """The non-empty lines of a volume, in order. Each array has one row per line."""

    pages: IntArray
    line_indices: IntArray
    probabilities: FloatArray  # one column for each of LINE_TYPES

    @cached_property
    def types(self) -> IntArray:
        """Each line's most probable type, as an index into LINE_TYPES."""
        return np.asarray(self.probabilities.argmax(axis=1))

    def get_page_rows(self, page: int) -> slice:
        """Return the rows of the lines on `page`."""
        return slice(*np.searchsorted(self.pages, [page, page + 1]).tolist())

    def get_page_lines(self, page: int) -> list[LabelledLine]:
        """Return the non-empty lines of `page`."""
        rows = self.get_page_rows(page)
        names = [LINE_TYPES[line_type] for line_type in self.types[rows]]
        probabilities = self.probabilities[rows].max(axis=1).tolist()
        indices = self.line_indices[rows].tolist()
        return list(map(LabelledLine, indices, names, probabilities, strict=True))


def label_lines(volume: Volume, model: str | Path | LineModel | None = None) -> LineLabels:
    """Label every non-empty line of `volume` with `model`, by default the shipped line model."""
    line_model = load_line_model(model)
    lines = compute_line_features(volume)
    return LineLabels(lines.pages, lines.line_indices, line_model.predict_probabilities(lines))
