"""Labelling the lines of one volume."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.volume import Volume
from genremap.lines.features import compute_line_features
from genremap.lines.line_types import LINE_TYPES
from genremap.lines.model import LineModel, load_line_model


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
