"""Lists of volume ids: plain lists, tables, worksets, collections and Python iterables."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from genremap.catalogue.formats import (
    detect_catalogue_format,
    has_catalogue_extension,
    iter_json_values,
    iter_volume_rows,
)
from genremap.catalogue.id_matching import IdMatches, get_item_ids, has_file_extension, match_ids
from genremap.catalogue.records import convert_to_row, get_row_id, has_id_column
from genremap.core.arguments import normalize_path
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.ids import clean_id, is_hathi_id, is_record_number
from genremap.io.spreadsheet_reader import format_cell
from genremap.io.table_reader import (
    MAX_HEADER_LINE,
    Table,
    TableSource,
    is_data_frame,
    open_table,
)
from genremap.io.table_writer import unescape_formula

type Ids = TableSource | Iterable[object] | None


class IdList(NamedTuple):
    """The entries of a list of ids, without duplicates and in their original order."""

    ids: dict[str, str]  # the entry as written, by cleaned id
    # Lines of words above a list of HathiTrust ids. Each is a title, unless a volume has that id.
    headings: list[str]

    def match_volumes(self, volume_ids: Collection[str]) -> IdMatches:
        """Match the entries to `volume_ids`. A heading that matches nothing is omitted.

        An entry that is an item of several books matches the first, and each other matches itself.
        """
        matches = match_ids([*self.headings, *self.ids.values()], volume_ids)
        books_by_item = defaultdict(list)
        for volume_id in sorted(volume_ids) if matches.unmatched else ():
            for item_id in get_item_ids(volume_id):
                books_by_item[item_id].append(volume_id)
        for entry, item_id in match_ids(matches.unmatched, books_by_item).matched.items():
            del matches.unmatched[entry]
            first_id, *other_ids = books_by_item[item_id]
            matches.matched.update({entry: first_id} | {book: book for book in other_ids})
        for heading in self.headings:
            matches.unmatched.pop(heading, None)
        return matches


def normalize_ids(ids: Ids, *, allow_file_list: bool = False) -> IdList:
    """Return the entries of an `ids` or `exclude` argument. None gives an empty list.

    `ids` is a file, a DataFrame with an id column, one id, or an iterable of ids, of file names,
    or of objects with an `id` attribute. With `allow_file_list`, an element that is the path of
    an existing file is read as a list of ids.
    """
    if isinstance(ids, IdList):
        return ids
    if is_data_frame(ids):
        with open_table(ids, has_id_column) as table:  # type: ignore[arg-type]
            if not table.header:
                raise InputError(
                    "the DataFrame of ids: no column is named id or htid: pass one column instead"
                )
            return _create_id_list(map(get_row_id, table.iter_rows()))
    if isinstance(ids, str | os.PathLike) and _is_list_path(ids):
        return read_id_list(normalize_path(ids))
    entries: list[str] = []
    headings: list[str] = []
    for value in ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]:
        if allow_file_list and _is_list_element_path(value):
            id_list = read_id_list(normalize_path(value))
            entries += id_list.ids.values()
            headings += id_list.headings
        else:
            entries.append(_format_entry(value))
    return _create_id_list(entries, headings)


def read_id_list(path: Path) -> IdList:
    """Read a plain list, a table with an id column, a collection or a workset."""
    with prefix_input_errors(path):
        id_list = _read_entries(path)
        if not id_list.ids:
            raise InputError("the file lists no volumes")
        return id_list


def _read_entries(path: Path) -> IdList:
    file_format = detect_catalogue_format(path)
    if file_format in ("xml", "marc"):
        name = "XML or HTML" if file_format == "xml" else "MARC"
        raise InputError(f"the file is {name}, not a list of ids: save it as text or CSV")
    if file_format == "json":
        json_rows = chain.from_iterable(map(iter_volume_rows, iter_json_values(path)))
        return _create_id_list(map(get_row_id, json_rows))
    with open_table(path, has_id_column) as table:
        cells = map(get_row_id, table.iter_rows()) if table.header else _iter_plain_entries(table)
        entries = [cell for cell in cells if cell and not cell.startswith("#")]
    if table.header:
        return _create_id_list(entries)
    headings = list(takewhile(_is_possible_heading, entries))
    remaining_entries = entries[len(headings) :]
    # Above any other type of id, a line of words is as likely to be a volume's file name.
    if remaining_entries and all(map(_is_hathitrust_entry, remaining_entries[:MAX_HEADER_LINE])):
        return _create_id_list(remaining_entries, headings)
    return _create_id_list(entries)


def _create_id_list(entries: Iterable[str], headings: Iterable[str] = ()) -> IdList:
    unescaped_entries = (unescape_formula(entry) for entry in entries if entry)
    return IdList({clean_id(entry): entry for entry in unescaped_entries}, list(headings))


def _iter_plain_entries(table: Table) -> Iterator[str]:
    for cells in table.cell_rows:
        # A spreadsheet adds quotation marks, and delimiters for its empty columns.
        cell = next(filter(None, cells), "").strip().partition("\t")[0].strip(",; ")
        yield (cell[1:].partition('"')[0] if cell.startswith('"') else cell).strip()


def _is_hathitrust_entry(entry: str) -> bool:
    return (is_hathi_id(entry) and not has_file_extension(entry)) or is_record_number(entry)


def _is_possible_heading(entry: str) -> bool:
    is_words = " " in entry or not re.search("[0-9]", entry)
    return is_words and not is_hathi_id(entry) and not has_file_extension(entry)


def _is_list_path(value: str | os.PathLike[str]) -> bool:
    """Return whether `value` names a file, which may be missing, rather than one volume."""
    if not isinstance(value, str) or normalize_path(value).is_file():
        return True
    has_directory = "/" in value and "://" not in value and not is_hathi_id(value)
    return has_directory or has_file_extension(value) or has_catalogue_extension(value)


def _is_list_element_path(value: object) -> bool:
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    return normalize_path(value).is_file() or has_catalogue_extension(value)


def _format_entry(value: Any) -> str:
    if isinstance(value, Mapping):
        return get_row_id(convert_to_row(value))
    if isinstance(value, os.PathLike):
        return Path(value).name
    return format_cell(getattr(value, "id", value)).strip()
