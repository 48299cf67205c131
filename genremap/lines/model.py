"""A trained line model: running it with ONNX Runtime, and its file."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.errors import ModelError
from genremap.io.model_archive import MANIFEST, encode_manifest, open_model, write_model
from genremap.io.onnx_session import create_onnx_session
from genremap.lines.features import FEATURE_VERSION, LineFeatures
from genremap.lines.line_types import LINE_TYPES

_RECIPE = "lines"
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
        """Write the model as a zip archive of a JSON manifest and the graph."""
        fields = {
            "recipe": _RECIPE,
            "feature_version": FEATURE_VERSION,
            "line_types": LINE_TYPES,
            "trained_on": self.trained_on,
        }
        write_model(path, {MANIFEST: encode_manifest(fields), _NETWORK_MEMBER: self.graph})

    @cached_property
    def _session(self) -> Any:
        return create_onnx_session(self.graph)


def load_line_model(model: str | Path | LineModel | None = None) -> LineModel:
    """Load the model file at `model`. The default is the shipped model."""
    if isinstance(model, LineModel):
        return model
    path = Path(str(files("genremap.models") / "lines.model") if model is None else model)
    path = path.expanduser().absolute()
    if not path.is_file():
        raise ModelError(f"line model {path} does not exist, or is not a file")
    status = path.stat()
    return _read_model_file(path, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2)
def _read_model_file(path: Path, file_version: tuple[int, int]) -> LineModel:
    with open_model(path) as (manifest, members):
        if manifest.get("recipe") != _RECIPE:
            raise ModelError(f"{path} is not a line model: train one with genremap train-lines")
        if manifest["feature_version"] != FEATURE_VERSION:
            raise ModelError(
                f"{path} uses line features of version {manifest['feature_version']}, and this "
                f"genremap computes version {FEATURE_VERSION}: upgrade genremap"
            )
        return LineModel(members[_NETWORK_MEMBER], tuple(manifest["trained_on"]))
