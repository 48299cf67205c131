"""Reading the page files of a volume, and concatenating them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse, islice, pairwise

from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.volume import Pagination, Record, Volume, normalize_newlines
from genremap.io.compression import iter_chunks, limit_chunks
from genremap.io.limits import check_page_bytes, check_page_count, check_volume_bytes
from genremap.layout.page_cutting import MAX_PAGE_LENGTH
from genremap.layout.text_cutting import split_oversized_pages
from genremap.readers.input_format import FileTree, InputFile, NoPagesError, ensure_utf8
from genremap.readers.plain_text import check_is_text, has_page_breaks
from genremap.sources.mets_matching import get_mets_pages
from genremap.sources.page_selection import PagedVolume
from genremap.sources.page_series import CHAPTER_LABELS, MAX_PAGE_NUMBER, PageSeries
from genremap.sources.registry import COMPRESSION_SUFFIXES, describe_mismatch
from genremap.sources.series_rules import is_library_id

_CHECKED_PAGE_COUNT = 12


def read_paged_volume(tree: FileTree, volume: PagedVolume) -> Volume:
    """Read the pages of `volume` from `tree`, and cut any that are too long to be pages."""
    if volume.error:
        raise InputError(volume.error)
    names = volume.names
    check_page_count(len(names))
    check_volume_bytes(sum(map(tree.get_size, names)))
    mets_pages = get_mets_pages(volume.mets, names) if volume.mets else []
    parts: list[Volume] = []
    for series in volume.series:
        if not mets_pages:
            series.check_unique_pages()
        parts += _read_series(tree, series, volume.id)
    result = _concatenate_volumes(parts, volume.id)

    pagination = result.pagination
    is_one_page_per_file = len(result.pages) == len(names)
    if mets_pages and is_one_page_per_file:
        printed = [page.printed for page in mets_pages]
        sequence = [page.order for page in mets_pages]
        pagination = Pagination(sequence, printed if any(printed) else pagination.printed)
        result = replace(result, file_order=_get_file_order(names))
    elif is_one_page_per_file and pagination.sequence is None:
        pagination = replace(pagination, sequence=_get_file_numbers(volume))
    record = volume.mets.content.record if volume.mets else result.record
    result = replace(result, record=record, pagination=pagination)
    # A page of OCR markup is a scan, however many words it has.
    return split_oversized_pages(result) if volume.series[0].format.is_plain_text else result


def _get_file_order(names: list[str]) -> list[int] | None:
    """Return the indices that sort `names` by their numbers, or None if they are sorted."""
    numbers = [[*map(int, re.findall("[0-9]{1,18}", name))] for name in names]
    order = sorted(range(len(names)), key=numbers.__getitem__)
    return None if order == sorted(order) else order


def _get_file_numbers(volume: PagedVolume) -> list[int] | None:
    """Return the files' numbers as sequence numbers, unless these are simply the positions."""
    # HathiTrust's sequence numbers are consecutive even where its file names have gaps.
    if len(volume.series) > 1 or is_library_id(volume.id):
        return None
    numbers = volume.series[0].numbers
    is_consecutive = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return None if (is_consecutive and numbers[0] <= 1) or numbers[0] > MAX_PAGE_NUMBER else numbers


def _read_series(tree: FileTree, series: PageSeries, volume_id: str) -> list[Volume]:
    if series.format.is_plain_text:
        check_page_bytes(max(map(tree.get_size, series.names)))
        pages = _read_text_pages(tree, series.names, is_library_id(volume_id))
        longest = max(pages, key=len)
        may_hold_pages = len(longest) >= MAX_PAGE_LENGTH or series.label in CHAPTER_LABELS
        if not (may_hold_pages and has_page_breaks(longest) and not is_library_id(volume_id)):
            check_page_bytes(len(longest))
            return [Volume(volume_id, pages)]
    return list(_iter_parts(tree, series, volume_id))


def _iter_contents(tree: FileTree, names: list[str]) -> Iterable[bytes]:
    if not names[0].lower().endswith(COMPRESSION_SUFFIXES):
        return map(tree.read_raw, names)
    return limit_chunks(_decompress_file(tree, name) for name in names)


def _decompress_file(tree: FileTree, name: str) -> bytes:
    with prefix_input_errors(name), tree.get_file(name).open() as stream:
        return b"".join(limit_chunks(iter_chunks(stream)))


def _read_text_pages(tree: FileTree, names: list[str], has_one_encoding: bool) -> list[bytes]:
    """If `has_one_encoding`, a sample of the non-ASCII pages can show that all are UTF-8."""
    pages = list(_iter_contents(tree, names))
    sample = islice(filterfalse(bytes.isascii, pages), _CHECKED_PAGE_COUNT)
    if not has_one_encoding or any(ensure_utf8(page) is not page for page in sample):
        pages = list(map(ensure_utf8, pages))
    pages = list(map(normalize_newlines, pages))
    check_is_text(b"".join(page[:2000] for page in pages[:: len(pages) // _CHECKED_PAGE_COUNT + 1]))
    return pages


def _iter_parts(tree: FileTree, series: PageSeries, volume_id: str) -> Iterator[Volume]:
    """Parse each file of the series as a volume. A file without pages is one blank page."""
    input_format, blank_page, total_size = series.format, Volume(volume_id, [b""]), 0
    for name, content in zip(series.names, _iter_contents(tree, series.names), strict=True):
        if not content or content.isspace():
            yield blank_page
            continue
        with prefix_input_errors(name):
            try:
                part = input_format.read(InputFile.from_bytes(name, content), volume_id)
            except NoPagesError as error:
                if input_format.matches and not input_format.matches(ensure_utf8(content)):
                    raise InputError(describe_mismatch([input_format])) from error
                part = blank_page
        assert isinstance(part, Volume), "a format whose files can be parts has text"
        total_size += sum(map(len, part.pages))
        check_volume_bytes(total_size)
        yield part


def _concatenate_volumes(parts: list[Volume], volume_id: str) -> Volume:
    if len(parts) == 1:
        return parts[0]
    pages: list[bytes] = []
    sequence: list[int] = []
    printed: list[str] = []
    known_genres: dict[int, str] = {}
    for part in parts:
        known_genres |= {len(pages) + index: genre for index, genre in part.known_genres.items()}
        pages += part.pages
        check_page_count(len(pages))
        sequence += part.pagination.sequence or []
        printed += part.pagination.printed or [""] * len(part.pages)
    is_ordered = len(sequence) == len(pages) and all(a < b for a, b in pairwise(sequence))
    pagination = Pagination(
        sequence if is_ordered else None,
        printed if any(printed) else None,
        is_synthetic=any(part.pagination.is_synthetic for part in parts),
    )
    record = next((part.record for part in parts if part.record != Record()), Record())
    source_pages = [page for part in parts for page in part.source_pages or part.pages]
    return Volume(
        volume_id,
        pages,
        record,
        pagination,
        known_genres,
        source_pages=None if source_pages == pages else source_pages,
    )
