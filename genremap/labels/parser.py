"""Parsing page labels: on each line of a .map file, a page index from 0 and a genre code.

Partial labels, which only training accepts, extend the format with page ranges (`3-20 fic`),
alternatives (`21 non|bio|fic`), unlabelled pages (`22 ?`) and omitted pages.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from genremap.core.array_types import IntArray
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.genres import FINE_CODES
from genremap.core.ids import clean_id
from genremap.io.compression import read_decompressed
from genremap.io.limits import MAX_PAGES
from genremap.io.text_decoding import decode_text

# Page index -> the indices in FINE_CODES that its label allows; empty if it is unlabelled.
type PartialLabels = dict[int, frozenset[int]]

UNLABELLED = "?"
_LABEL_FILENAME = re.compile(r"([^.].*)\.map(\.gz)?", re.I)
_ROW = re.compile(
    r"\W*?(?P<first>-?\d{1,9})(?:\.0+|\s*(?:[-–]|\.\.)\s*(?P<last>\d{1,9}))?"
    r'[\s,;|"]+(?P<codes>\?|[^\W\d]\w*(?:\s*[|/]\s*[^\W\d]\w*)*)\W*'
)
_PAGE_CELL = re.compile(r'\W*\d{1,5}"?[\t,;|]')


def is_label_file(path: Path) -> bool:
    """Return whether `path` is named like a .map file."""
    return _LABEL_FILENAME.fullmatch(path.name) is not None


def find_label_files(directory: Path) -> dict[str, Path]:
    """Return the .map files under `directory`, or that one file, by volume id."""
    paths_by_id: dict[str, Path] = {}
    for path in sorted(directory.rglob("*")) if directory.is_dir() else [directory]:
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if not is_hidden and (match := _LABEL_FILENAME.fullmatch(path.name)):
            first_path = paths_by_id.setdefault(clean_id(match[1]), path)
            if first_path != path and read_partial_labels(first_path) != read_partial_labels(path):
                raise InputError(f"{first_path} and {path} label the same volume differently")
    return paths_by_id


def read_labels(path: Path) -> IntArray:
    """Return each page's index in FINE_CODES. Every page must have exactly one code."""
    labels = read_partial_labels(path)
    for page in range(max(labels) + 1):
        if (code_count := len(labels.get(page, ()))) != 1:
            problem = "several labels" if code_count else "no label"
            raise InputError(f"{path}: page {page} has {problem} (pages are counted from 0)")
    return np.array([min(labels[page]) for page in range(len(labels))])


def read_partial_labels(path: Path) -> PartialLabels:
    """Read a .map file that may have partial labels."""
    with prefix_input_errors(path):
        return parse_label_rows(decode_text(read_decompressed(path)).splitlines())


def parse_label_rows(rows: Iterable[str]) -> PartialLabels:
    """Parse rows such as `0 title` or `3-20 non|bio`."""
    labels: PartialLabels = {}
    for line_number, row in enumerate(rows, 1):
        if not (match := _ROW.fullmatch(row)):
            # A header, or the volume id that Underwood's tagger writes, may precede the labels.
            if re.search(r"\w", row) if labels else _PAGE_CELL.match(row):
                raise InputError(
                    f"line {line_number} is not a page number and a genre: {row[:60]!r}"
                )
            continue
        first, last = int(match["first"]), int(match["last"] or match["first"])
        if not 0 <= first <= last < MAX_PAGES:
            raise InputError(
                f"line {line_number}: pages must ascend from 0 to at most {MAX_PAGES - 1}: {row!r}"
            )
        codes = re.findall(r"\w+", match["codes"].lower())
        if unknown_codes := [code for code in codes if code not in FINE_CODES]:
            raise InputError(
                f"line {line_number}: {unknown_codes[0]!r} is not one of {', '.join(FINE_CODES)}"
            )
        code_indices = frozenset(map(FINE_CODES.index, codes))
        for page in range(first, last + 1):
            if labels.setdefault(page, code_indices) != code_indices:
                raise InputError(f"line {line_number} gives page {page} a second label")
    if not labels:
        raise InputError("no line has a page number and a genre")
    return labels
