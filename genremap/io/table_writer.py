"""Streaming output of a table as CSV, TSV or Parquet, chosen by the file extension."""

import csv
import gzip
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

from genremap.core.errors import OutputError
from genremap.io.atomic_write import open_atomic_path
from genremap.io.csv_writer import escape_formula

type Rows = Iterable[Sequence[object]]
type RowWriter = Callable[[Rows], None]

TABLE_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_ROW_GROUP_SIZE = 1 << 16


def get_table_extension(path: Path) -> str:
    """Return the member of TABLE_EXTENSIONS that `path` has, or raise OutputError."""
    for extension in TABLE_EXTENSIONS:
        if path.name.lower().endswith(extension):
            return extension
    raise OutputError(
        f"cannot write a table to {path}: use the extension {', '.join(TABLE_EXTENSIONS)}"
    )


@contextmanager
def open_table_writer(
    path: Path, columns: Sequence[str], column_types: Mapping[str, type] | None = None
) -> Iterator[RowWriter]:
    """Yield a function that appends rows. `path` is replaced only if the block succeeds.

    `column_types` gives the Parquet type (int, float or bool) of each column that is not text.
    None is a missing value. In CSV and TSV, text that a spreadsheet would evaluate as a formula
    is prefixed with an apostrophe.
    """
    extension = get_table_extension(path)
    with (
        open_atomic_path(path) as partial_path,
        _open_parquet_writer(partial_path, columns, column_types or {})
        if extension == ".parquet"
        else _open_delimited_writer(partial_path, columns, extension) as write_rows,
    ):
        yield write_rows


def write_table(
    path: Path, columns: Sequence[str], rows: Rows, column_types: Mapping[str, type] | None = None
) -> None:
    """Write all `rows` atomically. The other parameters are those of `open_table_writer`."""
    with open_table_writer(path, columns, column_types) as write_rows:
        write_rows(rows)


def read_table_header(path: Path) -> list[str]:
    """Return the column names of a table in the format that `open_table_writer` writes."""
    extension = get_table_extension(path)
    if extension == ".parquet":
        import pyarrow.parquet as pq

        return list(pq.read_schema(path).names)
    open_file = gzip.open if extension.endswith(".gz") else open
    with open_file(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
        return next(csv.reader([file.readline(1 << 20)], delimiter=_get_delimiter(extension)), [])


def _get_delimiter(extension: str) -> str:
    return "\t" if extension.startswith(".tsv") else ","


@contextmanager
def _open_delimited_writer(
    path: Path, columns: Sequence[str], extension: str
) -> Iterator[RowWriter]:
    open_file = gzip.open if extension.endswith(".gz") else open
    with open_file(path, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=_get_delimiter(extension), lineterminator="\n")

        def write_rows(rows: Rows) -> None:
            writer.writerows(
                [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
                for row in rows
            )

        write_rows([columns])
        yield write_rows


@contextmanager
def _open_parquet_writer(
    path: Path, columns: Sequence[str], column_types: Mapping[str, type]
) -> Iterator[RowWriter]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrow_types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema([(name, arrow_types[column_types.get(name, str)]) for name in columns])
    pending_rows: list[Sequence[object]] = []

    def flush_rows() -> None:
        arrays = [
            pa.array(values, field.type)
            for values, field in zip(zip(*pending_rows, strict=True), schema, strict=True)
        ]
        writer.write_batch(pa.record_batch(arrays, schema=schema))
        pending_rows.clear()

    def write_rows(rows: Rows) -> None:
        for batch in batched(rows, _ROW_GROUP_SIZE, strict=False):
            pending_rows.extend(batch)
            if len(pending_rows) >= _ROW_GROUP_SIZE:
                flush_rows()

    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        yield write_rows
        if pending_rows:
            flush_rows()
