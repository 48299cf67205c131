"""Reading of user-supplied tables: delimited text, workbooks, Parquet files and DataFrames."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from genremap.core.arguments import PathArgument, normalize_path
from genremap.core.errors import InputError, prefix_input_errors
from genremap.io.compression import open_decompressed, read_head
from genremap.io.limits import MAX_MARKUP_BYTES, check_markup_bytes
from genremap.io.spreadsheet_reader import is_binary_table, iter_frame_rows, iter_sheets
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


class Table(NamedTuple):
    """A table whose rows can be iterated once.

    If no header was found, `header` is empty and each line of text is a row of one cell.
    """

    header: list[str]  # as written
    cell_rows: Iterator[list[str]]  # as written, and padded to the width of the header
    delimiter: str = ""  # empty unless the source is delimited text

    @property
    def column_names(self) -> list[str]:
        """The normalized names of the columns."""
        return list(map(normalize_column_name, self.header))

    def iter_rows(self) -> Iterator[Row]:
        """Yield the non-empty rows. Of several columns with one name, the first is used."""
        names = self.column_names
        indices = {name: names.index(name) for name in names}
        for cells in self.cell_rows:
            row = {name: cells[index].strip() for name, index in indices.items()}
            if any(row.values()):
                yield row


def read_table(source: TableSource, required: tuple[str | tuple[str, ...], ...]) -> Iterator[Row]:
    """Yield the rows below the first line that names all of the `required` columns.

    A column that has several accepted names is given as a tuple of them.
    """
    choices = [[column] if isinstance(column, str) else column for column in required]

    def is_header(names: list[str]) -> bool:
        return not any(map(set(names).isdisjoint, choices))

    with prefix_input_errors(get_source_name(source)), open_table(source, is_header) as table:
        if not table.header:
            raise InputError(
                f"no header in the first {MAX_HEADER_LINE} lines names the columns "
                + ", ".join(map(" or ".join, choices))
            )
        yield from table.iter_rows()


@contextmanager
def open_table(source: TableSource, is_header: HeaderPredicate) -> Iterator[Table]:
    """Open `source` and find its header. The message of an InputError does not name `source`.

    From a workbook, the first sheet that has a header is read, or else the first sheet.
    """
    if is_data_frame(source):
        yield parse_table(iter_frame_rows(source), is_header)
    elif is_binary_table(head := read_head(path := normalize_path(source), 8)):
        tables = (parse_table(sheet, is_header) for sheet in iter_sheets(path, head))
        first_table = next(tables, Table([], iter(())))
        yield next((table for table in chain([first_table], tables) if table.header), first_table)
    else:
        with open_lines(path) as lines:
            yield parse_table(lines, is_header)


def parse_table(lines: Iterator[Any], is_header: HeaderPredicate) -> Table:
    """Consume `lines` up to the header. They are all delimited text, or all lists of cells."""
    top_lines = []
    for line in islice(lines, MAX_HEADER_LINE):
        top_lines.append(line)
        for cells, delimiter in _split_line(line) if isinstance(line, str) else [(line, "")]:
            if is_header(list(map(normalize_column_name, cells))):
                if delimiter:
                    lines = _split_rows(lines, len(cells), delimiter, len(top_lines))
                return Table(cells, lines, delimiter)
    rows = ([line] if isinstance(line, str) else line for line in chain(top_lines, lines))
    return Table([], rows)


def is_data_frame(value: object) -> bool:
    """Return whether `value` is a DataFrame, without importing pandas."""
    return hasattr(value, "itertuples")


def get_source_name(source: TableSource) -> str:
    """Return the name of `source` for use in messages."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the DataFrame"


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """Yield the decoded lines of a text file, which may be compressed."""
    with open_decompressed(path) as stream, open_text_stream(stream) as text:
        yield _iter_lines(text)


def normalize_column_name(cell: str) -> str:
    """Return `cell` in lower case, with underscores in place of spaces and hyphens."""
    return "_".join(cell.strip('" \ufeff').lower().replace("-", " ").split())


def _iter_lines(text: IO[str]) -> Iterator[str]:
    for index, line in enumerate(iter(partial(text.readline, MAX_MARKUP_BYTES + 1), "")):
        check_markup_bytes(len(line))
        if index == 0 and "\0" in line:
            raise InputError(
                "the file contains null bytes, so it is binary or is UTF-16 without a byte-order "
                "mark: save it as UTF-8"
            )
        yield line.replace("\0", "")


def _split_line(line: str) -> Iterator[tuple[list[str], str]]:
    """Yield the cells of `line` by each delimiter, with that delimiter."""
    # The line can be any text, so it is truncated to the csv module's cell size limit.
    line = line[: csv.field_size_limit()]
    # The most frequent delimiter is first: a cell can contain any of the others.
    for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
        yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), delimiter


def _split_rows(
    lines: Iterable[str], width: int, delimiter: str, header_line_number: int
) -> Iterator[list[str]]:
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
                    f"line {header_line_number + first_line} has more cells than the header: "
                    f"put quotation marks around a value that contains {delimiter!r}"
                )
            # A blank line is a row only in a one-column table.
            if row or width == 1:
                yield row[:width] + [""] * (width - len(row))
    except csv.Error as error:
        raise InputError(
            f"line {header_line_number + last_line + 1} opens a quotation that is not closed, or "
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
