"""Read the table of volumes and their tags."""

import re
import unicodedata
from typing import NamedTuple

from genremap.catalogue.records import get_first_cell, get_row_id, has_id_column, parse_row_record
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.volume import Record
from genremap.io.table_reader import (
    TableSource,
    get_source_name,
    open_table,
)
from genremap.io.table_writer import unescape_formula

ID_COLUMN = "htid"
_TAG_COLUMNS = ("tags", "tag")


class TagRow(NamedTuple):
    """One row of the table. `record` has its author and date, if the table gives them."""

    entry: str  # the id as written
    tags: frozenset[str]
    record: Record


def read_tag_table(source: TableSource) -> list[TagRow]:
    """Return the rows of `source`. Tags that differ in case or spacing take the first spelling."""
    spelling_by_key: dict[str, str] = {}

    def parse_tags(cell: str) -> frozenset[str]:
        names = (" ".join(name.split()) for name in unicodedata.normalize("NFC", cell).split(";"))
        return frozenset(
            spelling_by_key.setdefault(name.casefold(), name) for name in names if name
        )

    with prefix_input_errors(get_source_name(source)), open_table(source, _is_header) as table:
        if not table.header:
            raise InputError(f"no header names the columns {ID_COLUMN} and tags")
        tag_rows = []
        for row in table.iter_rows():
            tags = parse_tags(unescape_formula(get_first_cell(row, _TAG_COLUMNS)))
            if entry := unescape_formula(get_row_id(row)):
                tag_rows.append(TagRow(entry, tags, parse_row_record(row)))
            elif tags:
                raise InputError(f"a row with the tags {'; '.join(sorted(tags))} has no id")
        _check_tag_names(spelling_by_key)
    return tag_rows


def _is_header(names: list[str]) -> bool:
    return has_id_column(names) and not set(names).isdisjoint(_TAG_COLUMNS)


def _check_tag_names(spelling_by_key: dict[str, str]) -> None:
    if not spelling_by_key:
        raise InputError("the tags column is empty")
    if ID_COLUMN in spelling_by_key:
        raise InputError(f"a tag cannot be named {ID_COLUMN}, which is a column of the predictions")
    for key, name in spelling_by_key.items():
        parts = [part.strip() for part in re.split(r"[,|]", key)]
        if len(parts) > 1 and any(part in spelling_by_key for part in parts):
            raise InputError(f"{name!r} contains several tags: separate them with semicolons")
