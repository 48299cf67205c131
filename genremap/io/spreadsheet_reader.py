"""The cells of workbooks, Parquet files and DataFrames as text, for `table_reader`."""

import datetime
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from genremap.core.errors import InputError
from genremap.io.limits import check_volume_bytes
from genremap.io.text_decoding import decode_text

_PARQUET_SIGNATURE = b"PAR1"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or .ods, and .xls


def is_binary_table(head: bytes) -> bool:
    """Return whether a file that starts with `head` is a workbook or a Parquet file."""
    return head.startswith((_PARQUET_SIGNATURE + b"\x15", *_WORKBOOK_SIGNATURES))


def iter_sheets(path: Path, head: bytes) -> Iterator[Iterator[list[str]]]:
    """Yield the rows of each visible sheet of a workbook, or of a Parquet file."""
    if head.startswith(_PARQUET_SIGNATURE):
        yield map(_format_row, _iter_parquet_rows(path))
        return
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_volume_bytes(sum(member.file_size for member in archive.infolist()))
        # From a file object, calamine detects the format by content instead of by extension.
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as workbook,
        ):
            for metadata in workbook.sheets_metadata:
                if metadata.visible == SheetVisibleEnum.Visible:
                    sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                    if sheet.height:
                        yield map(_format_row, sheet.iter_rows())
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"the file is not a readable workbook: {error}") from error


def iter_frame_rows(frame: Any) -> Iterator[list[str]]:
    """Yield the header and rows of a DataFrame. Its index is a column unless it numbers rows."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        import pandas as pd

        index_frame = frame.index.to_frame(index=False).set_axis(
            [name or "id" for name in frame.index.names], axis=1
        )
        frame = pd.concat([frame.reset_index(drop=True), index_frame], axis=1)
    return map(_format_row, chain([frame.columns], frame.itertuples(index=False, name=None)))


def format_cell(value: object) -> str:
    """Return a typed cell as text. Whole numbers have no decimals, and missing values are empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return decode_text(value)
    if isinstance(value, Iterable):
        return "; ".join(map(format_cell, value.values() if isinstance(value, Mapping) else value))
    text = str(value)
    if text in ("None", "nan", "NaT", "<NA>"):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return text.removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else text


def _iter_parquet_rows(path: Path) -> Iterator[Iterable[object]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield file.schema_arrow.names
            for batch in file.iter_batches(batch_size=4096):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the file is not a readable Parquet table: {error}") from error


def _format_row(values: Iterable[object]) -> list[str]:
    return list(map(format_cell, values))
