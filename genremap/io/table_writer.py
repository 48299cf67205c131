"""Streaming output of a table as CSV, TSV or Parquet, chosen by the file extension.

In CSV and TSV, text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
pyarrow is imported only for Parquet and for record batches.
"""

import csv
import gzip
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from genremap.io.outputs import OutputFormat, open_output

if TYPE_CHECKING:
    import pyarrow as pa

type Rows = Iterable[Sequence[object]]
type RowWriter = Callable[[Rows], None]
type BatchWriter = Callable[[pa.RecordBatch], None]

TABLE = OutputFormat(
    "a table", (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet"), requires_extension=True
)

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]*[.,]?[0-9]*(?:[eE][-+]?[0-9]+)?")
# A superset of the cells that `escape_formula` changes, so that Arrow passes only these to Python.
_POSSIBLE_FORMULA = r"^[\s\pZ\pC]*[-=+@]"
_ROWS_PER_BATCH = 1 << 14
_ROW_GROUP_BYTES = 32 << 20
_MAX_PENDING_BATCHES = 2000  # each batch has a fixed overhead that its buffer size omits


@contextmanager
def open_table_writer(
    path: Path,
    columns: Sequence[str],
    column_types: Mapping[str, type] | None = None,
    output_format: OutputFormat | None = TABLE,
) -> Iterator[RowWriter]:
    """Yield a function that appends rows, in which None is a missing value.

    `column_types` gives the Parquet type (int, float or bool) of each column that is not text.
    `path` and `output_format` are passed to `open_output`.
    """
    if _is_parquet(path):
        schema = _create_schema(columns, column_types or {})
        with open_batch_writer(path, schema, output_format) as write_batch:
            yield lambda rows: _write_rows_as_batches(rows, schema, write_batch)
        return
    open_file = gzip.open if _is_gzip(path) else open
    with (
        open_output(path, output_format) as partial_path,
        open_file(
            partial_path, "wt", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file,
    ):
        writer = csv.writer(file, delimiter=_get_delimiter(path), lineterminator="\n")
        writer.writerow(map(escape_formula, columns))
        yield lambda rows: writer.writerows(_map_text_cells(escape_formula, rows))


@contextmanager
def open_batch_writer(
    path: Path, schema: pa.Schema, output_format: OutputFormat | None = TABLE
) -> Iterator[BatchWriter]:
    """Yield a function that appends a record batch, for tables too large to write row by row."""
    with (
        open_output(path, output_format) as partial_path,
        partial_path.open("wb") as file,
        _open_parquet_writer(file, schema)
        if _is_parquet(path)
        else _open_delimited_writer(file, schema, path) as write_batch,
    ):
        yield write_batch


def write_table(
    path: Path,
    columns: Sequence[str],
    rows: Rows,
    column_types: Mapping[str, type] | None = None,
    output_format: OutputFormat | None = TABLE,
) -> None:
    """Write all `rows`. The other parameters are those of `open_table_writer`."""
    with open_table_writer(path, columns, column_types, output_format) as write_rows:
        write_rows(rows)


def write_csv(path: Path, columns: Sequence[str], rows: Rows) -> None:
    """Write a table with one line for each row, in a new directory that the caller owns."""
    write_table(path, columns, _map_text_cells(join_cell_lines, rows), output_format=None)


def join_cell_lines(cell: str) -> str:
    """Return `cell` as one line, without tabs, null characters or surrounding whitespace."""
    return " ".join(cell.replace("\0", "").replace("\t", " ").splitlines()).strip()


def escape_formula(cell: str) -> str:
    """Return `cell` unchanged, or prefixed with an apostrophe if it would be evaluated."""
    is_formula = cell.lstrip().startswith(_FORMULA_PREFIXES) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added to `cell`."""
    return cell[1:] if cell.startswith("'") and cell.startswith(_FORMULA_PREFIXES, 1) else cell


def _is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(".parquet")


def _is_gzip(path: Path) -> bool:
    return path.name.lower().endswith(".gz")


def _get_delimiter(path: Path) -> str:
    return "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","


def _map_text_cells(function: Callable[[str], str], rows: Rows) -> Rows:
    return ([function(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _create_schema(columns: Sequence[str], column_types: Mapping[str, type]) -> pa.Schema:
    import pyarrow as pa

    arrow_types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    return pa.schema([(name, arrow_types[column_types.get(name, str)]) for name in columns])


def _write_rows_as_batches(rows: Rows, schema: pa.Schema, write_batch: BatchWriter) -> None:
    import pyarrow as pa

    for batch in batched(rows, _ROWS_PER_BATCH, strict=False):
        write_batch(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))


@contextmanager
def _open_parquet_writer(file: object, schema: pa.Schema) -> Iterator[BatchWriter]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches: list[pa.RecordBatch] = []
    pending_bytes = 0

    def flush_batches() -> None:
        nonlocal pending_bytes
        writer.write_table(pa.Table.from_batches(batches, schema))
        batches.clear()
        pending_bytes = 0

    def write_batch(batch: pa.RecordBatch) -> None:
        nonlocal pending_bytes
        batches.append(batch)
        pending_bytes += batch.get_total_buffer_size()
        if pending_bytes > _ROW_GROUP_BYTES or len(batches) >= _MAX_PENDING_BATCHES:
            flush_batches()

    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield write_batch
        flush_batches()


@contextmanager
def _open_delimited_writer(file: object, schema: pa.Schema, path: Path) -> Iterator[BatchWriter]:
    import pyarrow as pa
    import pyarrow.csv

    options = pyarrow.csv.WriteOptions(delimiter=_get_delimiter(path), quoting_header="none")
    with (
        pa.output_stream(file, "gzip" if _is_gzip(path) else None, buffer_size=1 << 20) as stream,
        pyarrow.csv.CSVWriter(stream, schema, write_options=options) as writer,
    ):
        yield lambda batch: writer.write_batch(
            pa.record_batch(list(map(_escape_formulas, batch.columns)), schema=schema)
        )


def _escape_formulas(column: pa.Array) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not pa.types.is_string(column.type):
        return column
    is_candidate = pc.match_substring_regex(column, _POSSIBLE_FORMULA)
    if not is_candidate.true_count:
        return column
    escaped = list(map(escape_formula, column.filter(is_candidate).to_pylist()))
    return pc.replace_with_mask(column, is_candidate, pa.array(escaped, pa.string()))
