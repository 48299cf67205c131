"""Reading tables of line labels, such as a corrected output of `genremap lines`."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from genremap.core.errors import GenremapError, InputError
from genremap.core.ids import clean_id
from genremap.io.table_reader import read_table
from genremap.lines.line_types import LINE_TYPES, build_type_mask, parse_line_types

type VolumeLabels = dict[tuple[int, int], int]  # (page, line) -> mask of the correct types

_MAX_RANGE_LINES = 100_000


def read_line_labels(paths: Iterable[Path]) -> dict[str, VolumeLabels]:
    """Return the labels by volume id.

    A table has the columns `htid`, `page`, `line` and `type`. With a value in `last_line`, a row
    covers a range of lines. A type such as `prose|other` accepts either. Rows without a type are
    skipped, and a later row overrides an earlier one.
    """
    labels: dict[str, VolumeLabels] = defaultdict(dict)
    for path in paths:
        for row in read_table(path, ("htid", "page", "line", "type")):
            if not row["type"]:
                continue
            try:
                page, first_line = _parse_index(row, "page"), _parse_index(row, "line")
                last_line = _parse_index(row, "last_line") if row.get("last_line") else first_line
                if not 0 <= last_line - first_line < _MAX_RANGE_LINES:
                    raise InputError(
                        f"last_line {last_line} is before line {first_line}, "
                        f"or {_MAX_RANGE_LINES:,} or more after it"
                    )
                names = parse_line_types(row["type"].split("|"))
            except GenremapError as error:
                raise InputError(f"{path}: in a row of {row['htid']}, {error}") from error
            mask = build_type_mask(*map(LINE_TYPES.index, names))
            positions = [(page, line) for line in range(first_line, last_line + 1)]
            labels[clean_id(row["htid"])] |= dict.fromkeys(positions, mask)
    return dict(labels)


def _parse_index(row: dict[str, str], column: str) -> int:
    digits = row[column].removesuffix(".0")
    if not digits.isdecimal() or len(digits) > 9:
        raise InputError(f"{column} {row[column]!r} is not an index counted from 0")
    return int(digits)
