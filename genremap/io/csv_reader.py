"""Reading of user-supplied tables: delimited text, workbooks, Parquet files and DataFrames."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, tee
from typing import IO, TYPE_CHECKING, NamedTuple

from genremap.core.arguments import PathArgument, normalize_path
from genremap.core.errors import InputError, prefix_input_errors
from genremap.io.compression import open_decompressed, read_head
from genremap.io.limits import MAX_MARKUP_BYTES, check_markup_bytes
from genremap.io.spreadsheet_reader import is_binary_table, iter_frame_lines, iter_sheets
from genremap.io.text_decoding import open_text_stream

if TYPE_CHECKING:
    import pandas as pd

type Row = dict[str, str]  # stripped cells by normalized column name
type TableSource = PathArgument | pd.DataFrame
type HeaderPredicate = Callable[[list[str]], bool]  # receives normalized column names

MAX_HEADER_LINE = 50  # the last line number at which a header is recognized
_DELIMITERS = "\t,;|"
_OPEN_CELL = re.compile(r'"(?:[^"]|"")*+')
_QUOTED_CELL = re.compile(_OPEN_CELL.pattern + '" *')


class Header(NamedTuple):
    """The header row of a table."""

    cells: list[str]  # as written
    delimiter: str
    line_number: int  # counted from 1


def read_table(source: TableSource, required: tuple[str, ...]) -> Iterator[Row]:
    """Yield the rows below the first line that has all of the `required` column names."""
    is_header = set(required).issubset
    with prefix_input_errors(get_source_name(source)), open_lines(source, is_header) as lines:
        rows = parse_table_rows(lines, is_header)
        if rows is None:
            raise InputError(
                f"no header in the first {MAX_HEADER_LINE} lines names the columns "
                f"{', '.join(required)}"
            )
        yield from rows


def is_data_frame(value: object) -> bool:
    """Return whether `value` is a DataFrame, without importing pandas."""
    return hasattr(value, "itertuples")


def get_source_name(source: TableSource) -> str:
    """Return the name of `source` for use in messages."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the DataFrame"


@contextmanager
def open_lines(
    source: TableSource, is_header: HeaderPredicate | None = None
) -> Iterator[Iterator[str]]:
    """Yield the decoded lines of a text file, or any other table as lines of CSV.

    From a workbook, the first sheet in which `is_header` finds a header is read, or else the
    first sheet.
    """
    if is_data_frame(source):
        yield iter_frame_lines(source)
        return
    path = normalize_path(source)
    if is_binary_table(head := read_head(path, 8)):
        yield _select_sheet(iter_sheets(path, head), is_header)
        return
    with open_decompressed(path) as stream, open_text_stream(stream) as text:
        yield _iter_lines(text)


def normalize_column_name(cell: str) -> str:
    """Return `cell` in lower case, with underscores in place of spaces and hyphens."""
    return "_".join(cell.strip('" \ufeff').lower().replace("-", " ").split())


def find_header(lines: Iterable[str], is_header: HeaderPredicate) -> Header | None:
    """Consume `lines` up to and including the header, and return it. None if there is none."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE), 1):
        # The line can be any text, so it is truncated to the csv module's cell size limit.
        truncated_line = line[: csv.field_size_limit()]
        # The most frequent delimiter is tried first: a cell can contain any of the others.
        for delimiter in sorted(_DELIMITERS, key=truncated_line.count, reverse=True):
            reader = csv.reader([truncated_line], delimiter=delimiter, skipinitialspace=True)
            cells = next(reader, [])
            if is_header([normalize_column_name(cell) for cell in cells]):
                return Header(cells, delimiter, line_number)
    return None


def parse_table_rows(lines: Iterator[str], is_header: HeaderPredicate) -> Iterator[Row] | None:
    """Return the non-empty rows below the header, or None if there is no header."""
    if (table := parse_table_cells(lines, is_header)) is None:
        return None
    header, cell_rows = table
    indices: dict[str, int] = {}
    for index, cell in enumerate(header):
        indices.setdefault(normalize_column_name(cell), index)  # The first of a name is used.
    rows = ({name: cells[index].strip() for name, index in indices.items()} for cells in cell_rows)
    return (row for row in rows if any(row.values()))


def parse_table_cells(
    lines: Iterator[str], is_header: HeaderPredicate
) -> tuple[list[str], Iterator[list[str]]] | None:
    """Return the header and the rows as written, padded to its width. None if there is none."""
    header = find_header(lines, is_header)
    return None if header is None else (header.cells, _iter_cell_rows(lines, header))


def _iter_lines(text: IO[str]) -> Iterator[str]:
    for index, line in enumerate(iter(partial(text.readline, MAX_MARKUP_BYTES + 1), "")):
        check_markup_bytes(len(line))
        if index == 0 and "\0" in line:
            raise InputError(
                "the file contains null bytes, so it is binary or is UTF-16 without a byte-order "
                "mark: save it as UTF-8"
            )
        yield line.replace("\0", "")


def _select_sheet(
    sheets: Iterator[Iterator[str]], is_header: HeaderPredicate | None
) -> Iterator[str]:
    first_sheet = None
    for sheet in sheets:
        top_lines = list(islice(sheet, MAX_HEADER_LINE))
        if is_header is None or find_header(top_lines, is_header):
            return chain(top_lines, sheet)
        first_sheet = first_sheet or chain(top_lines, sheet)
    return first_sheet or iter(())


def _iter_cell_rows(lines: Iterable[str], header: Header) -> Iterator[list[str]]:
    width, delimiter = len(header.cells), header.delimiter
    lines, parsed_lines = tee(
        _escape_unbalanced_quotes(lines, width) if delimiter == "\t" else lines
    )
    create_reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader, last_line = create_reader(lines), 0
    try:
        for row in reader:
            row_lines = list(islice(parsed_lines, reader.line_num - last_line))
            if len(row_lines) > 1:
                # Strict parsing distinguishes a multi-line cell from an unclosed quotation mark.
                list(create_reader(row_lines, strict=True))
            first_line, last_line = last_line + 1, reader.line_num
            if "".join(row[width:]).strip():
                raise InputError(
                    f"line {header.line_number + first_line} has more cells than the header: "
                    f"put quotation marks around a value that contains {delimiter!r}"
                )
            # A blank line is a row only in a one-column table.
            if row or width == 1:
                yield row[:width] + [""] * (width - len(row))
    except csv.Error as error:
        raise InputError(
            f"line {header.line_number + last_line + 1} opens a quotation that is not closed, or "
            f"has a cell of more than {csv.field_size_limit():,} characters"
        ) from error


def _escape_unbalanced_quotes(lines: Iterable[str], width: int) -> Iterator[str]:
    """Quote cells of unquoted TSV, such as HathiTrust's, that start with a quotation mark."""
    is_in_cell = False  # whether the line continues a multi-line quoted cell
    for line in lines:
        if '"' not in line:
            yield line
            continue
        text = line.rstrip("\r\n")
        # A line with more tabs than the header has tabs inside its quoted cells.
        if is_in_cell or text.rstrip("\t").count("\t") >= width:
            is_in_cell ^= text.count('"') % 2 == 1
            yield line
            continue
        cells = text.split("\t")
        is_in_cell = _OPEN_CELL.fullmatch(cells[-1]) is not None
        for index, cell in enumerate(cells[:-1] if is_in_cell else cells):
            if cell.startswith('"') and not _QUOTED_CELL.fullmatch(cell):
                cells[index] = '"' + cell.replace('"', '""') + '"'
        yield "\t".join(cells) + line[len(text) :]
