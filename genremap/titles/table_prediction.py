"""Copy a table or a catalogue of any length, adding the predicted genres of its titles."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genremap.catalogue.formats import (
    HATHIFILE_COLUMNS,
    CatalogueFormat,
    RecordEntry,
    detect_catalogue_format,
    iter_json_entries,
    iter_marc_entries,
    split_hathifile_line,
)
from genremap.catalogue.records import get_row_id, parse_row_record
from genremap.core.arguments import normalize_path
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.messages import (
    ProgressCallback,
    format_examples,
    ignore_progress,
    warn_about_input,
)
from genremap.io.outputs import check_output_file
from genremap.io.table_reader import (
    Table,
    normalize_column_name,
    open_lines,
    open_table,
)
from genremap.io.table_writer import TABLE, open_table_writer
from genremap.titles.model import BATCH_SIZE, ModelSpec, load_model
from genremap.titles.prediction import rank_genres

_RECORD_COLUMNS = ("id", "title", "author", "year")


def predict_file(
    table: str | Path,
    output: str | Path,
    model: ModelSpec = None,
    *,
    column: str = "title",
    top: int = 3,
    progress: ProgressCallback = ignore_progress,
) -> int:
    """Copy `table` to `output` with each title's `top` genres added, and return the row count.

    A catalogue in MARC or JSON gives a row for each record.
    """
    output = check_output_file(output, TABLE, table, model)
    model = load_model(model)
    added_columns = list(rank_genres([], model, top).to_columns())
    column_types = dict.fromkeys(added_columns[1::2], float)
    row_count = 0
    column_name = normalize_column_name(column)
    with (
        _open_title_table(normalize_path(table), column_name) as input_table,
        open_table_writer(
            output, _extend_header(input_table.header, added_columns), column_types
        ) as write_rows,
    ):
        title_index = input_table.column_names.index(column_name)
        for batch in batched(input_table.cell_rows, BATCH_SIZE, strict=False):
            ranking = rank_genres([row[title_index] for row in batch], model, top)
            added_cells: NDArray[Any] = np.column_stack(list(ranking.to_columns().values()))
            added_cells[np.isnan(ranking.probabilities[:, 0])] = None
            write_rows(row + cells for row, cells in zip(batch, added_cells.tolist(), strict=True))
            row_count += len(batch)
            progress(row_count, None)
    return row_count


def _extend_header(header: Sequence[str], added_columns: Sequence[str]) -> list[str]:
    """Append `added_columns`, giving the suffix `_original` to each name that collides with one."""
    names, used_names = [], {*map(normalize_column_name, header), *added_columns}
    for name in header:
        if normalize_column_name(name) in added_columns:
            while normalize_column_name(name) in used_names:
                name += "_original"
            used_names.add(normalize_column_name(name))
        names.append(name)
    return [*names, *added_columns]


@contextmanager
def _open_title_table(path: Path, column_name: str) -> Iterator[Table]:
    """Open a table that has the column `column_name`, or any other catalogue as a table."""
    with prefix_input_errors(path), ExitStack() as stack:
        match file_format := detect_catalogue_format(path):
            case "table":
                table = stack.enter_context(open_table(path, {column_name}.issubset))
            case "hathifile":
                lines = filter(str.strip, stack.enter_context(open_lines(path)))
                table = Table(list(HATHIFILE_COLUMNS), map(split_hathifile_line, lines))
            case _:
                table = Table(list(_RECORD_COLUMNS), _iter_record_cells(path, file_format))
        if column_name not in table.column_names:
            raise InputError(
                f"no column is named {column_name}: name the title column with --column"
            )
        yield table


def _iter_record_cells(path: Path, file_format: CatalogueFormat) -> Iterator[list[str]]:
    """Yield the _RECORD_COLUMNS of each record. An invalid record is skipped with a warning."""
    errors: list[str] = []
    has_title = False
    for entry in (
        iter_json_entries(path, errors.append)
        if file_format == "json"
        else iter_marc_entries(path, file_format == "xml", errors.append)
    ):
        if isinstance(entry, RecordEntry):
            ids, record = "; ".join(filter(None, entry.enumerations)), entry.parse_record()
        else:
            ids, record = get_row_id(entry), parse_row_record(entry)
        has_title |= bool(record.title)
        yield [ids, record.title, record.author, str(record.inferred_date or "")]
    if not has_title:
        raise InputError("no record has a title")
    if errors:
        warn_about_input(f"{path}: invalid records were skipped: {format_examples(errors)}")
