"""Streaming output of Arrow record batches, for tables too large to write row by row.

The formats and the escaping are those of `table_writer`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from genremap.io.atomic_write import open_atomic_path
from genremap.io.csv_writer import escape_formula
from genremap.io.table_writer import get_table_extension

type BatchWriter = Callable[[pa.RecordBatch], None]

_ROW_GROUP_SIZE = 1 << 17
# A superset of the cells that `escape_formula` changes. Only these are passed to Python.
_POSSIBLE_FORMULA = r"^[\s\pZ\pC]*[-=+@]"


@contextmanager
def open_arrow_writer(path: Path, schema: pa.Schema) -> Iterator[BatchWriter]:
    """Yield a function that appends a batch. `path` is replaced only if the block succeeds."""
    extension = get_table_extension(path)
    with (
        open_atomic_path(path) as partial_path,
        _open_parquet_writer(partial_path, schema)
        if extension == ".parquet"
        else _open_delimited_writer(partial_path, schema, extension) as write_batch,
    ):
        yield write_batch


@contextmanager
def _open_parquet_writer(path: Path, schema: pa.Schema) -> Iterator[BatchWriter]:
    import pyarrow.parquet as pq

    pending: list[pa.RecordBatch] = []
    pending_row_count = 0

    def flush_batches() -> None:
        nonlocal pending_row_count
        if pending:
            writer.write_table(pa.Table.from_batches(pending, schema))
        pending.clear()
        pending_row_count = 0

    def write_batch(batch: pa.RecordBatch) -> None:
        nonlocal pending_row_count
        if batch.num_rows:
            pending.append(batch)
            pending_row_count += batch.num_rows
        if pending_row_count >= _ROW_GROUP_SIZE:
            flush_batches()

    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield write_batch
        flush_batches()


@contextmanager
def _open_delimited_writer(path: Path, schema: pa.Schema, extension: str) -> Iterator[BatchWriter]:
    import pyarrow.csv

    delimiter = "\t" if extension.startswith(".tsv") else ","
    options = pyarrow.csv.WriteOptions(delimiter=delimiter, quoting_header="none")
    compression = "gzip" if extension.endswith(".gz") else None
    with (
        path.open("wb") as file,
        pa.output_stream(file, compression, buffer_size=1 << 20) as stream,
        pyarrow.csv.CSVWriter(stream, schema, write_options=options) as writer,
    ):
        yield lambda batch: writer.write_batch(
            pa.record_batch(list(map(_escape_formulas, batch.columns)), schema=schema)
        )


def _escape_formulas(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column
    is_candidate = pc.match_substring_regex(column, _POSSIBLE_FORMULA)
    if not is_candidate.true_count:
        return column
    escaped = list(map(escape_formula, column.filter(is_candidate).to_pylist()))
    return pc.replace_with_mask(column, is_candidate, pa.array(escaped, pa.string()))
