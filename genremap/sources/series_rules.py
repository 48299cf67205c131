"""Deciding whether numbered files are the parts of one volume or separate books.

Names and content decide. Size only rules out that a file is one printed page: it never makes files
one volume or several, and where it contradicts the names the series is ambiguous.
"""

import re
from enum import Enum, auto
from statistics import median

from genremap.core.errors import InputError
from genremap.core.ids import is_hathi_id
from genremap.layout.gutenberg import mentions_gutenberg
from genremap.layout.page_cutting import MAX_PAGE_LENGTH
from genremap.layout.text_cutting import MAX_SCANNED_PAGE_BYTES
from genremap.readers.input_format import FileTree, ensure_utf8
from genremap.readers.plain_text import has_page_breaks
from genremap.sources.page_series import CHAPTER_LABELS, MAX_PAGE_NUMBER, PAGE_LABELS, PageSeries
from genremap.sources.registry import split_name

_MIN_DENSE_PAGE_COUNT = 20
_MARKUP_SAMPLE_BYTES = 1 << 20

_SCAN_LABELS = {"", "p", "pp", "pg", "f", "scan", "img", "image", "sheet"}
_WORK_LABELS = {
    *("book", "novel", "story", "tale", "poem", "sonnet", "ode", "play", "essay", "article"),
    *("letter", "sermon", "work", "doc", "document", "vol", "volume", "issue", "etext", "ebook"),
}
_DATED_NAME = re.compile(r"(?:1[5-9]|20)[0-9]{2}[-_][01][0-9][-_][0-3][0-9]\Z")
_HEADER_BYTES = 1000
# A last line that is a page number, or that stops in the middle of a sentence.
_UNFINISHED_END = re.compile(rb"(?:\n *[0-9]{1,3}|\s[a-z]+|[a-z][-,;])\Z")


class SeriesType(Enum):
    """What the files of a series are."""

    PAGES = auto()  # the pages or chapters of one volume
    BOOKS = auto()
    AMBIGUOUS = auto()


def is_library_id(name: str) -> bool:
    """Return whether `name` is a HathiTrust id, and not merely two words with a dot between."""
    return is_hathi_id(name) and any(map(str.isdigit, name))


def classify_series(tree: FileTree, series: PageSeries, container_id: str) -> SeriesType:
    """Classify a series in the directory or archive whose id is `container_id`."""
    if series.label in PAGE_LABELS | CHAPTER_LABELS:
        return SeriesType.PAGES
    if series.format.count_pages:
        heads = _read_samples(tree, series.sample_names[::4], _MARKUP_SAMPLE_BYTES)
        is_multi_page = min(map(series.format.count_pages, heads), default=0) > 1
        is_lone_book = len(series.names) == 1 and not _is_page_run(series)
        return SeriesType.BOOKS if is_multi_page or is_lone_book else SeriesType.PAGES
    if series.format.is_plain_text:
        return _classify_texts(tree, series, container_id)
    is_scan = series.label in _SCAN_LABELS and series.digit_count > 2 and _is_page_run(series)
    return SeriesType.AMBIGUOUS if is_scan and len(series.names) > 1 else SeriesType.BOOKS


def _classify_texts(tree: FileTree, series: PageSeries, container_id: str) -> SeriesType:
    is_scan_name = series.label in _SCAN_LABELS and series.numbers[0] <= MAX_PAGE_NUMBER
    if is_scan_name and is_library_id(container_id):
        return SeriesType.PAGES

    stem = split_name(series.names[0].rpartition("/")[2])[0]
    if is_library_id(stem) and series.numbers[0] > MAX_PAGE_NUMBER:
        return SeriesType.BOOKS
    texts = _read_samples(tree, series.sample_names, MAX_SCANNED_PAGE_BYTES)
    is_gutenberg_name = series.label == "pg" and not _is_page_run(series)
    if is_gutenberg_name or _DATED_NAME.search(stem) or (texts and all(map(_is_book, texts))):
        return SeriesType.BOOKS

    median_size = median(map(len, texts)) if texts else 0
    is_work_name = series.label in _WORK_LABELS or series.numbers[0] > MAX_PAGE_NUMBER
    if len(series.names) == 1:
        is_page = median_size < MAX_PAGE_LENGTH and _is_page_run(series)
        return SeriesType.PAGES if is_page else SeriesType.BOOKS
    is_continuous = _is_continuous(texts)
    if median_size >= MAX_PAGE_LENGTH:
        is_id = is_library_id(stem) and (not is_scan_name or median_size >= MAX_SCANNED_PAGE_BYTES)
        is_copy = series.prefix.endswith(" (")  # as browsers name a second download
        if is_work_name or is_id or is_copy or not _is_page_run(series):
            return SeriesType.BOOKS
        is_dense = (
            median_size < MAX_SCANNED_PAGE_BYTES and len(series.names) >= _MIN_DENSE_PAGE_COUNT
        )
        return SeriesType.PAGES if is_dense and is_continuous else SeriesType.AMBIGUOUS

    if is_work_name:
        is_padded = series.digit_count > 2 and _is_page_run(series)
        if is_continuous and is_padded:
            return SeriesType.PAGES
        return SeriesType.AMBIGUOUS if is_continuous or is_padded else SeriesType.BOOKS
    has_page_names = (
        is_scan_name
        or series.digit_count > 3
        or container_id.lower().startswith(series.prefix.rpartition("/")[2].lower().strip("-_. "))
    )
    is_pages = is_continuous or (has_page_names and _is_page_run(series))
    return SeriesType.PAGES if is_pages else SeriesType.AMBIGUOUS


def _is_page_run(series: PageSeries) -> bool:
    """Return whether the numbers are zero-padded or start near 1, and have few gaps."""
    first, last = series.numbers[0], series.numbers[-1]
    is_padded = series.digit_count > len(str(first))
    is_dense = last - first < 4 * len(series.numbers)
    return (first <= 2 or is_padded) and is_dense and last <= MAX_PAGE_NUMBER


def _is_book(text: bytes) -> bool:
    return mentions_gutenberg(text[:_HEADER_BYTES]) or has_page_breaks(text)


def _is_continuous(texts: list[bytes]) -> bool:
    """Return whether the texts look like pages: one is blank, or a third stop in mid-sentence."""
    ends = [text.rstrip()[-40:] for text in texts if len(text) < MAX_SCANNED_PAGE_BYTES]
    unfinished_count = sum(_UNFINISHED_END.search(end) is not None for end in ends)
    return not all(ends) or 3 * unfinished_count >= len(texts)


def _read_samples(tree: FileTree, names: list[str], size: int) -> list[bytes]:
    """Return the first `size` bytes of each readable file. Reading the volume reports the rest."""
    samples = []
    for name in names:
        try:
            samples.append(ensure_utf8(tree.get_file(name).read_head(size)))
        except InputError:
            continue
    return samples
