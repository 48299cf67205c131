"""Tables of lines: those that genremap builds, and those that users have labelled."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genremap.batch.classification import VolumeInput, VolumeList, load_volume, split_volumes
from genremap.batch.input_selection import InputSelection, Shard
from genremap.batch.runner import (
    FailureCallback,
    ResultWriter,
    RunOptions,
    write_run_table,
)
from genremap.batch.summary import RunSummary
from genremap.catalogue.id_lists import Ids
from genremap.core.arguments import PathArgument, Paths
from genremap.core.errors import GenremapError, InputError
from genremap.core.ids import clean_id
from genremap.core.messages import NoticeCallback, ProgressCallback, ignore_progress
from genremap.core.volume import Volume
from genremap.io.table_reader import read_table
from genremap.io.table_writer import open_batch_writer
from genremap.lines.line_types import LINE_TYPES, build_type_mask, parse_line_types
from genremap.lines.model import LINE_MODELS, LineModel, label_lines
from genremap.sources.loader import Content
from genremap.sources.source import NumberedFiles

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
type VolumeLabels = dict[tuple[int, int], int]  # (page, line) -> mask of the correct types

_MAX_RANGE_LINES = 100_000


def classify_lines(
    volume: VolumeInput | VolumeList,
    model: str | Path | LineModel | None = None,
    *,
    types: str | Iterable[str] = (),
    numbered_files: NumberedFiles | None = None,
) -> "pd.DataFrame":
    """Return one row for each non-empty line: htid, page, line, type, probability and text.

    `volume` and `numbered_files` are as for `classify`; a list of volumes gives one table. `line`
    indexes the page's text split at newlines. `types` limits the rows to those line types. `model`
    is a model from `train_line_model`, or its path.
    """
    selected_types = parse_line_types(types)
    contents = (load_volume(item, numbered_files) for item in split_volumes(volume)[0])
    batches = [_build_line_batch(model, selected_types, content) for content in contents]
    frame: pd.DataFrame = pa.Table.from_batches(batches).to_pandas()
    return frame


def require_lines(content: Content) -> Volume:
    """Return `content` if it is text. Raise InputError if it is word counts."""
    if not isinstance(content, Volume):
        raise InputError(
            f"{content.id} has no lines: Extracted Features and .pg.tsv files hold only word "
            "counts. Use the volume's text"
        )
    return content


def write_lines(
    inputs: Paths,
    output: PathArgument,
    model: PathArgument | LineModel | None = None,
    *,
    types: str | Iterable[str] = (),
    ids: Ids = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
    shard: Shard | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
    on_failure: FailureCallback | None = None,
    on_notice: NoticeCallback | None = None,
) -> RunSummary:
    """Write the rows of `classify_lines` for every volume in `inputs` to a CSV or Parquet file.

    Volumes are streamed in order. If all fail, no table is written. The other parameters are
    those of `classify_all`.
    """
    selected_types = parse_line_types(types)
    selection = InputSelection.from_arguments(inputs, ids, None, shard, numbered_files)
    options = RunOptions(jobs, scheduler, progress, on_failure, on_notice)
    with LINE_MODELS.open_file(model) as model_file:
        # Without a path, a cluster's workers load the shipped model from their own installations.
        task = partial(_build_line_batch, model_file if model else None, selected_types)
        return write_run_table(task, selection, options, output, _open_line_writer)


def read_line_labels(paths: Iterable[Path]) -> dict[str, VolumeLabels]:
    """Return the labels by volume id.

    A table has the columns `htid`, `page`, `line` and `type`. With a value in `last_line`, a row
    covers a range of lines. A type such as `prose|other` accepts either. Rows without a type are
    skipped, and a later row overrides an earlier one.
    """
    labels: dict[str, VolumeLabels] = defaultdict(dict)
    for path in paths:
        for row in read_table(path, ("htid", "page", "line", "type")):
            if not row["type"]:
                continue
            try:
                page, first_line = _parse_index(row, "page"), _parse_index(row, "line")
                last_line = _parse_index(row, "last_line") if row.get("last_line") else first_line
                if not 0 <= last_line - first_line < _MAX_RANGE_LINES:
                    raise InputError(
                        f"last_line {last_line} is before line {first_line}, "
                        f"or {_MAX_RANGE_LINES:,} or more after it"
                    )
                names = parse_line_types(row["type"].split("|"))
            except GenremapError as error:
                raise InputError(f"{path}: in a row of {row['htid']}, {error}") from error
            mask = build_type_mask(*map(LINE_TYPES.index, names))
            positions = [(page, line) for line in range(first_line, last_line + 1)]
            labels[clean_id(row["htid"])] |= dict.fromkeys(positions, mask)
    return dict(labels)


def _build_line_batch(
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


@contextmanager
def _open_line_writer(path: Path) -> Iterator[ResultWriter[pa.RecordBatch]]:
    with open_batch_writer(path, LINE_SCHEMA) as write_batch:
        yield lambda result: write_batch(result.content)


def _parse_index(row: dict[str, str], column: str) -> int:
    digits = row[column].removesuffix(".0")
    if not digits.isdecimal() or len(digits) > 9:
        raise InputError(f"{column} {row[column]!r} is not an index counted from 0")
    return int(digits)
