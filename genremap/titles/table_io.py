"""Stream a table that has a title column, preserving every row and column."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from genremap.catalogue.hathifiles import HATHIFILE_COLUMNS, is_hathifile
from genremap.core.errors import InputError, prefix_input_errors
from genremap.io.compression import read_head
from genremap.io.csv_reader import normalize_column_name, open_lines, parse_table_cells

_TABLE_EXTENSIONS = (
    ".csv",
    ".tsv",
    ".txt",
    ".gz",
    ".bz2",
    ".xz",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
)


class TitleTable(NamedTuple):
    """A table's header, the index of its title column, and an iterator over its rows."""

    header: list[str]
    title_index: int
    rows: Iterator[list[str]]


def has_table_extension(text: str) -> bool:
    """Return whether `text` is the file name of a table, and so not a title."""
    return text.lower().endswith(_TABLE_EXTENSIONS)


@contextmanager
def open_title_table(path: Path, column: str) -> Iterator[TitleTable]:
    """Open a Hathifile, or a table whose header contains `column`."""
    name = normalize_column_name(column)
    is_header = {name}.issubset
    with prefix_input_errors(path), open_lines(path, is_header) as lines:
        table: tuple[list[str], Iterator[list[str]]] | None
        if name in HATHIFILE_COLUMNS and is_hathifile(read_head(path)):
            table = list(HATHIFILE_COLUMNS), _iter_hathifile_cells(lines)
        elif (table := parse_table_cells(lines, is_header)) is None:
            raise InputError(f"no column is named {column}: name the title column with --column")
        header, rows = table
        yield TitleTable(header, list(map(normalize_column_name, header)).index(name), rows)


def _iter_hathifile_cells(lines: Iterator[str]) -> Iterator[list[str]]:
    column_count = len(HATHIFILE_COLUMNS)
    for line in lines:
        if line.strip():
            cells = line.rstrip("\r\n").split("\t", column_count - 1)
            yield cells + [""] * (column_count - len(cells))
