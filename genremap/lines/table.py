"""The table of one volume's lines."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genremap.batch.classification import VolumeInput, load_volume
from genremap.core.errors import InputError
from genremap.core.volume import Volume
from genremap.lines.labelling import label_lines
from genremap.lines.line_types import LINE_TYPES, parse_line_types
from genremap.lines.model import LineModel
from genremap.sources.loader import Content

if TYPE_CHECKING:
    import pandas as pd

LINE_SCHEMA = pa.schema(
    {
        "htid": pa.string(),
        "page": pa.int32(),
        "line": pa.int32(),
        "type": pa.string(),
        "probability": pa.float64(),
        "text": pa.string(),
    }
)


def classify_lines(
    volume: VolumeInput,
    model: str | Path | LineModel | None = None,
    *,
    types: str | Iterable[str] = (),
) -> "pd.DataFrame":
    """Return one row for each non-empty line: htid, page, line, type, probability and text.

    `volume` is a path, a list of page strings, or a volume already read. `line` indexes the page's
    text split at newlines. `types` limits the rows to those line types. `model` is a model from
    `train_line_model`, or its path.
    """
    selected_types = parse_line_types(types)
    frame: pd.DataFrame = build_line_batch(model, selected_types, load_volume(volume)).to_pandas()
    return frame


def build_line_batch(
    model: str | Path | LineModel | None, types: Collection[str], content: Content
) -> pa.RecordBatch:
    """Return the lines of `content` whose type is in `types`, or all lines if `types` is empty."""
    volume = require_lines(content)
    labels = label_lines(volume, model)
    rows = np.flatnonzero(np.isin(LINE_TYPES, list(types or LINE_TYPES))[labels.types])
    pages, line_indices = labels.pages[rows], labels.line_indices[rows]
    page_texts = pa.array(map(volume.get_text, range(len(volume.pages))), pa.string())
    page_lines = pc.split_pattern(page_texts, "\n")
    probabilities = labels.probabilities[rows, labels.types[rows]].astype(np.float64)
    columns = [
        pa.repeat(volume.id.encode(errors="backslashreplace").decode(), len(rows)),
        pages.astype(np.int32),
        line_indices.astype(np.int32),
        pa.array(LINE_TYPES).take(labels.types[rows]),
        probabilities.round(3),
        page_lines.values.take(page_lines.offsets.to_numpy()[pages] + line_indices),
    ]
    return pa.record_batch(columns, schema=LINE_SCHEMA)


def require_lines(content: Content) -> Volume:
    """Return `content` if it is text. Raise InputError if it is word counts."""
    if not isinstance(content, Volume):
        raise InputError(
            f"{content.id} has no lines: Extracted Features and .pg.tsv files hold only word "
            "counts. Use the volume's text"
        )
    return content
