"""Page counts, as .pg.tsv rows of a page index, a feature name and a count, or as .pg.npz.

A .pg.npz file has the same content in sparse NumPy arrays, which are read many times faster.
"""

import csv
import io
import re
import zipfile

import numpy as np

from genremap.core.counts import (
    CATALOGUE_FLAGS,
    COUNTED_WORDS,
    OTHER_WORDS,
    STRUCTURE,
    STRUCTURE_COLUMN,
    WORD_COLUMN,
    PageCounts,
)
from genremap.core.errors import InputError
from genremap.core.volume import Pagination, Record, compute_fingerprint, normalize_newlines
from genremap.io.limits import check_page_count, check_volume_bytes
from genremap.io.text_decoding import transcode_to_utf8
from genremap.readers.input_format import InputFile, InputFormat

_FEATURE_NAMES = np.array(COUNTED_WORDS + STRUCTURE, object)
_FLAG_PAGE = -1
_IGNORED_COLUMN = -1
_HEADER = re.compile(rb'^[ "]*page\w*\b.*\t.*\t.*\n', re.M | re.I)
_MAX_HEADER_OFFSET = 1000
_EMPTY_CELLS = re.compile(rb"\t(?<!\t\t)\t*+$", re.M)

_BINARY_FORMAT_VERSION = 1


def read_page_counts(file: InputFile, volume_id: str) -> PageCounts:
    """Read a .pg.tsv file. Rows for page -1 are catalogue flags."""
    import pandas as pd

    content = normalize_newlines(transcode_to_utf8(file.read_bytes()))
    # Editors and spreadsheets add a header, and empty rows and columns.
    if header := _HEADER.search(content, 0, _MAX_HEADER_OFFSET):
        content = content[header.end() :]
    if b"\t\n" in content or content.endswith(b"\t"):
        content = _EMPTY_CELLS.sub(b"", content)
    try:
        rows = pd.read_csv(  # type: ignore[call-overload]
            io.BytesIO(content),
            sep="\t",
            header=None,
            dtype={0: "int64", 1: "category", 2: "float32"},
            # Unless every cell is quoted, a quotation mark is part of a word.
            quoting=csv.QUOTE_ALL if content.startswith(b'"') else csv.QUOTE_NONE,
            keep_default_na=False,
            na_values={2: ["NA"]},
            encoding_errors="replace",
        ).set_axis(["page", "name", "count"], axis="columns")
    except (ValueError, OverflowError) as error:
        raise InputError(
            "each row should be a page number, a name and a count, separated by tabs"
        ) from error
    pages, counts = rows["page"].to_numpy(), rows["count"].to_numpy()
    if not (pages > _FLAG_PAGE).any():
        raise InputError("the file has no pages")
    page_count = int(pages.max()) + 1
    check_page_count(page_count)

    codes = rows["name"].cat.codes.to_numpy()
    names = [name.strip(' "') for name in rows["name"].cat.categories]
    columns = np.array([_get_column(name) for name in names])[codes]
    is_counted = (pages > _FLAG_PAGE) & (columns != _IGNORED_COLUMN)
    table = np.zeros((page_count, len(_FEATURE_NAMES)), np.float32)
    np.add.at(
        table.ravel(),
        pages[is_counted] * len(_FEATURE_NAMES) + columns[is_counted],
        counts[is_counted],
    )
    words, structure = (part.copy() for part in np.hsplit(table, [len(COUNTED_WORDS)]))
    if (
        (pages < _FLAG_PAGE).any()
        or (counts < 0).any()
        or (counts > np.floor(counts)).any()
        or np.isinf(table).any()
        or np.isnan(words).any()
    ):
        raise InputError("a page number or a count is negative or not whole")
    flags = CATALOGUE_FLAGS.keys() & {names[code] for code in codes[pages == _FLAG_PAGE]}
    record = Record(genre_tags=frozenset(CATALOGUE_FLAGS[flag][0] for flag in flags))
    return PageCounts(volume_id, words, structure, compute_fingerprint([table.tobytes()]), record)


def _get_column(name: str) -> int:
    if name in STRUCTURE_COLUMN:
        return len(COUNTED_WORDS) + STRUCTURE_COLUMN[name]
    # Any other name that starts with # is OCR noise.
    return (
        _IGNORED_COLUMN if name.startswith("#") else WORD_COLUMN.get(name, WORD_COLUMN[OTHER_WORDS])
    )


def format_page_counts(counts: PageCounts) -> bytes:
    """Return the .pg.tsv text. Zeros are omitted except for #textlines, so every page has a row."""
    table = np.hstack([counts.words, counts.structure])
    is_written = table != 0
    is_written[:, _get_column("#textlines")] = True
    pages, columns = np.nonzero(is_written)
    values = np.nan_to_num(table[is_written], nan=-1).astype(np.int64)
    rows = [f"{_FLAG_PAGE}\t{flag}\t0\n" for flag, is_set in counts.flags.items() if is_set]
    rows += [
        f"{page}\t{name}\t{value if value >= 0 else 'NA'}\n"
        for page, name, value in zip(
            pages.tolist(), _FEATURE_NAMES[columns], values.tolist(), strict=True
        )
    ]
    return "".join(rows).encode()


PAGE_COUNTS_FORMAT = InputFormat("page counts", r"\.pg\.tsv", read_page_counts, is_derived=True)


def encode_binary_counts(counts: PageCounts) -> bytes:
    """Return the `.pg.npz` content for `counts`. The catalogue record is not stored."""
    positions = np.flatnonzero(counts.words > 0)
    pages, columns = np.divmod(positions, len(COUNTED_WORDS))
    values = counts.words.ravel()[positions]
    np.savez(
        stream := io.BytesIO(),
        format=_BINARY_FORMAT_VERSION,
        row_lengths=np.bincount(pages, minlength=len(counts)).astype(np.uint16),
        columns=columns.astype(np.uint16),
        values=values.astype(np.min_scalar_type(int(values.max(initial=0)))),
        structure=counts.structure,
        sequence=np.array(counts.pagination.sequence or [], np.int64),
        fingerprint=counts.fingerprint,
    )
    return stream.getvalue()


def read_binary_counts(file: InputFile, volume_id: str) -> PageCounts:
    """Read a file written by `encode_binary_counts`."""
    try:
        with np.load(io.BytesIO(file.read_bytes()), allow_pickle=False) as arrays:
            check_volume_bytes(sum(member.file_size for member in arrays.zip.infolist()))
            if arrays["format"] != _BINARY_FORMAT_VERSION:
                raise ValueError(f"format={arrays['format']}, expected {_BINARY_FORMAT_VERSION}")
            row_lengths = arrays["row_lengths"]
            check_page_count(page_count := len(row_lengths))
            words = np.zeros((page_count, len(COUNTED_WORDS)), np.float32)
            words[np.repeat(np.arange(page_count), row_lengths), arrays["columns"]] = arrays[
                "values"
            ]
            structure = arrays["structure"].astype(np.float32).reshape(page_count, len(STRUCTURE))
            pagination = Pagination(arrays["sequence"].tolist() or None)
            fingerprint = str(arrays["fingerprint"])
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"invalid .pg.npz file: {error}") from error
    return PageCounts(volume_id, words, structure, fingerprint, pagination=pagination)


BINARY_COUNTS_FORMAT = InputFormat(
    "binary page counts", r"\.pg\.npz", read_binary_counts, is_derived=True
)
