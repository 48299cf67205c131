"""Series of files whose names differ in one number, and the rules for what their files are.

Names and content decide. Size only rules out that a file is one printed page: it never makes files
one volume or several, and where it contradicts the names the series is ambiguous.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import groupby, pairwise, repeat
from statistics import median

from genremap.core.errors import InputError
from genremap.core.ids import is_hathi_id
from genremap.core.numerals import parse_roman_numeral
from genremap.layout.cutting import MAX_PAGE_LENGTH, MAX_SCANNED_PAGE_BYTES
from genremap.layout.gutenberg import mentions_gutenberg
from genremap.readers.input_format import FileTree, InputFormat
from genremap.readers.plain_text import has_page_breaks
from genremap.sources.auxiliary_files import is_auxiliary_name, is_hidden
from genremap.sources.registry import detect_format, split_name

MAX_PAGE_NUMBER = 999_999  # larger numbers are barcodes, dates or database keys
CHAPTER_LABELS = frozenset(("chapter", "chap", "ch", "part", "section", "act", "scene", "canto"))
PAGE_LABELS = frozenset(("page", "leaf", "folio", "seq", "seite"))

# The groups are the prefix, the number and the tail. The second pattern is for names whose last
# number is constant, such as `90000113.34.xml` and `page_2_of_300.txt`.
_LAST_NUMBER = re.compile(r"(.*[^0-9]|)([0-9]{1,30})([^0-9]*\.[^./]+)", re.S)
_SECOND_LAST_NUMBER = re.compile(r"(.*[^0-9]|)([0-9]{1,30})([^0-9/]+[0-9]+[^0-9/]*\.[^./]+)", re.S)
_ROMAN_CHAPTER = re.compile(
    rf"((?:.*[^a-z])?(?:{'|'.join(sorted(CHAPTER_LABELS))})[-_. ]+)"
    r"([ivxlc]{1,9})(?![a-z])([^/]+)",
    re.I | re.S,
)
_DIGITS = re.compile(r"[0-9]+")
_NAME_PATTERNS = (_LAST_NUMBER, _SECOND_LAST_NUMBER, _ROMAN_CHAPTER)
_INSERTION_LETTER = re.compile(r"^[a-z](?![a-z])")  # as in `12a.txt`, or `12r.txt` and `12v.txt`
_LABEL = re.compile(r"([a-z]*)[-_. (]*\Z")
_FORMAT_DIRECTORY = re.compile(
    r"alto|hocr|ocr|txt|text|xml|fulltext|html|pdf|epub|tei|ocr-d-[^/]*", re.I
)
_SAMPLE_COUNT = 9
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

type _NumberedFile = tuple[int, str, str, str]  # the number, the tail, the digits and the name


@dataclass
class PageSeries:
    """Files named PREFIX + NUMBER + SUFFIX + EXTENSION, sorted by number."""

    prefix: str  # includes the directory
    suffix: str
    names: list[str]
    numbers: list[int]
    digit_count: int  # of the first number, with any leading zeros
    format: InputFormat

    @property
    def directory(self) -> str:
        """The directory that contains the files, or their numbered directories."""
        return self.prefix.rpartition("/")[0]

    @property
    def label(self) -> str:
        """The word before the number, in lower case: "page" for `Page_12.txt`."""
        return _get_label(self.prefix)

    @property
    def sample_names(self) -> list[str]:
        """Up to nine names from all through the series."""
        return _sample_names(self.names)

    def format_names(self) -> str:
        """Return the range of names, for messages."""
        return f"{self.names[0]} to {self.names[-1]}" if len(self.names) > 1 else self.names[0]

    def check_unique_pages(self) -> None:
        """Raise InputError if two files, such as `2.txt` and `02.txt`, are the same page."""
        if len(set(self.numbers)) == len(self.numbers):
            return
        for (number, name), (next_number, next_name) in pairwise(
            zip(self.numbers, self.names, strict=True)
        ):
            tails = {each[len(self.prefix) :].lstrip("0").lower() for each in (name, next_name)}
            if number == next_number and len(tails) == 1:
                raise InputError(f"there are two files for page {number}: {name} and {next_name}")


def is_format_directory(name: str) -> bool:
    """Return whether a directory is named for a format, such as `alto` or `OCR-D-OCR`."""
    return _FORMAT_DIRECTORY.fullmatch(name) is not None


def is_page_directory(name: str) -> bool:
    """Return whether a directory holds one page, such as Chronicling America's `seq-1`."""
    prefix = name.rstrip("0123456789")
    return prefix != name and prefix.lower().rstrip("-_ ") in PAGE_LABELS


def strip_format_directory(directory: str) -> str:
    """Return the parent of a format directory, or any other `directory` unchanged."""
    parent, _, name = directory.rpartition("/")
    return parent if is_format_directory(name) else directory


def find_series(tree: FileTree) -> list[PageSeries]:
    """Return the series in `tree` whose format allows a file to be part of a volume."""
    found: list[PageSeries] = []
    names = tree.names
    for pattern in _NAME_PATTERNS:
        grouped_names: set[str] = set()
        for (prefix, suffix, _, _), files in _group_names(names, pattern).items():
            files.sort()
            series_names = [name for _, _, _, name in files]
            if not _can_be_series(prefix, suffix, files):
                continue
            grouped_names.update(series_names)
            if input_format := detect_part_format(tree, series_names):
                numbers = [number for number, _, _, _ in files]
                digit_count = len(files[0][2])
                found.append(
                    PageSeries(prefix, suffix, series_names, numbers, digit_count, input_format)
                )
        if len(grouped_names) == len(names):
            break
        names = [name for name in names if name not in grouped_names]
    return found


def _can_be_series(prefix: str, suffix: str, files: list[_NumberedFile]) -> bool:
    number, _, _, name = files[0]
    if "/" in suffix:
        is_series = _get_label(prefix) in PAGE_LABELS
    else:
        # Alone, `00000001.txt` can be a page, but `emma2.txt` cannot.
        is_bare_number = prefix[-1:] in "/" and not suffix and number <= MAX_PAGE_NUMBER
        is_series = len(files) > 1 or is_bare_number
    return is_series and not is_hidden(name) and not is_auxiliary_name(name)


def _group_names(
    names: list[str], pattern: re.Pattern[str]
) -> dict[tuple[str, str, str, bool], list[_NumberedFile]]:
    """Group by prefix, suffix, extension and whether the number exceeds MAX_PAGE_NUMBER."""
    parse_number = parse_roman_numeral if pattern is _ROMAN_CHAPTER else int
    # Most names share their prefix and tail, so those are analysed once for each distinct pair.
    exact_groups: dict[tuple[str, str, bool], list[_NumberedFile]] = {}
    for prefix, tail, digit_strings, run_names in _iter_runs(names, pattern):
        if _split_tail(tail):
            numbers = list(map(parse_number, digit_strings))
            exact_groups.setdefault((prefix, tail, numbers[0] > MAX_PAGE_NUMBER), []).extend(
                zip(numbers, repeat(tail), digit_strings, run_names)
            )

    groups: dict[tuple[str, str, str, bool], list[_NumberedFile]] = {}
    prefixes: dict[str, str] = {}
    for (prefix, tail, is_long), files in exact_groups.items():
        suffix, extension = _split_tail(tail) or ("", "")
        if _get_label(prefix) in CHAPTER_LABELS and "/" not in suffix:
            suffix = ""  # the chapter's title
        prefix = prefixes.setdefault(prefix.lower(), prefix)
        groups.setdefault((prefix, suffix, extension, is_long), []).extend(files)
    return groups


def _iter_runs(
    names: list[str], pattern: re.Pattern[str]
) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Yield the prefix, tail, numbers and names of each run of `names` that match `pattern`.

    Names that differ only in a page number of one width form a run, and only the first is matched.
    Any other name is a run by itself.
    """
    for _, group in groupby(names, len):
        run = list(group)
        if match := pattern.fullmatch(run[0]):
            prefix, tail, number_slice = match[1], match[3], slice(*match.span(2))
            numbers = [name[number_slice] for name in run]
            if (
                _DIGITS.fullmatch("".join(numbers))
                and int(max(numbers)) <= MAX_PAGE_NUMBER
                and prefix + (tail + prefix).join(numbers) + tail == "".join(run)
            ):
                yield prefix, tail, numbers, run
                continue
        for match in filter(None, map(pattern.fullmatch, run)):
            yield match[1], match[3], [match[2]], [match.string]


@lru_cache(maxsize=1024)
def _split_tail(tail: str) -> tuple[str, str] | None:
    """Return the suffix and extension after a number, or None if the format cannot be a part."""
    suffix, formats = split_name(tail.lower())
    if not any(entry.can_be_part for entry in formats):
        return None
    return _INSERTION_LETTER.sub("", suffix), tail.lower()[len(suffix) :]


def _get_label(prefix: str) -> str:
    match = _LABEL.search(prefix[-40:].lower())
    return match[1] if match else ""


def _sample_names(names: list[str]) -> list[str]:
    last = len(names) - 1
    indices = {last * step // (_SAMPLE_COUNT - 1) for step in range(_SAMPLE_COUNT)}
    return [names[index] for index in sorted(indices)]


def detect_part_format(tree: FileTree, names: list[str]) -> InputFormat | None:
    """Return the format of files with one extension, if they can be the parts of a volume."""
    candidates = split_name(names[0])[1]
    if len(candidates) == 1:
        return candidates[0] if candidates[0].can_be_part else None
    for name in _sample_names(names):
        try:
            head = tree.get_file(name).read_utf8_head()
        except InputError:
            if not tree.is_directory:
                raise
            continue
        if head.strip() and (detected := detect_format(candidates, head)):
            return detected if detected.can_be_part else None
    return None


def is_library_id(name: str) -> bool:
    """Return whether `name` is a HathiTrust id, and not merely two words with a dot between."""
    return is_hathi_id(name) and any(map(str.isdigit, name))


class SeriesType(Enum):
    """What the files of a series are."""

    PAGES = auto()  # the pages or chapters of one volume
    BOOKS = auto()
    AMBIGUOUS = auto()


class _Evidence:
    """What the rules test about a series. Files are read only when a rule needs them."""

    def __init__(self, tree: FileTree, series: PageSeries, container_id: str) -> None:
        self._tree, self.series, self.container_id = tree, series, container_id
        first, last = series.numbers[0], series.numbers[-1]
        self.stem = split_name(series.names[0].rpartition("/")[2])[0]
        self.is_text, self.is_single = series.format.is_plain_text, len(series.names) == 1
        self.has_barcodes = first > MAX_PAGE_NUMBER
        self.has_scan_names = series.label in _SCAN_LABELS and not self.has_barcodes
        self.has_work_names = series.label in _WORK_LABELS or self.has_barcodes
        # The numbers start near 1 or have leading zeros, and have few gaps.
        self.is_run = (
            (first <= 2 or series.digit_count > len(str(first)))
            and last - first < 4 * len(series.numbers)
            and last <= MAX_PAGE_NUMBER
        )
        self.is_padded_run = self.is_run and series.digit_count > 2

    @cached_property
    def texts(self) -> list[bytes]:
        return self.read_samples(self.series.sample_names, MAX_SCANNED_PAGE_BYTES)

    @property
    def median_size(self) -> float:
        return median(map(len, self.texts)) if self.texts else 0

    @property
    def is_long(self) -> bool:
        return self.median_size >= MAX_PAGE_LENGTH

    @property
    def is_continuous(self) -> bool:
        """Whether the texts read like pages: one is blank, or a third stop in mid-sentence."""
        ends = [text.rstrip()[-40:] for text in self.texts if len(text) < MAX_SCANNED_PAGE_BYTES]
        unfinished_count = sum(_UNFINISHED_END.search(end) is not None for end in ends)
        return not all(ends) or 3 * unfinished_count >= len(self.texts)

    def read_samples(self, names: list[str], size: int) -> list[bytes]:
        samples = []
        for name in names:
            with suppress(InputError):  # Reading the volume reports the error.
                samples.append(self._tree.get_file(name).read_utf8_head(size))
        return samples

    def is_ocr_pages(self) -> bool:
        if not (count_pages := self.series.format.count_pages):
            return False
        heads = self.read_samples(self.series.sample_names[::4], _MARKUP_SAMPLE_BYTES)
        return min(map(count_pages, heads), default=0) <= 1 and (self.is_run or not self.is_single)

    def is_ambiguous_documents(self) -> bool:
        is_document = not (self.is_text or self.series.format.count_pages)
        return is_document and self.has_scan_names and self.is_padded_run and not self.is_single

    def has_book_names(self) -> bool:
        is_gutenberg_name = self.series.label == "pg" and not self.is_run
        is_barcode = self.has_barcodes and is_library_id(self.stem)
        return is_gutenberg_name or is_barcode or _DATED_NAME.search(self.stem) is not None

    def has_book_texts(self) -> bool:
        return bool(self.texts) and all(
            mentions_gutenberg(text[:_HEADER_BYTES]) or has_page_breaks(text) for text in self.texts
        )

    def is_long_books(self) -> bool:
        is_scan = self.has_scan_names and self.median_size < MAX_SCANNED_PAGE_BYTES
        is_id = is_library_id(self.stem) and not is_scan
        is_copy = self.series.prefix.endswith(" (")  # as browsers name a second download
        return self.is_long and (is_id or is_copy or not self.is_run)

    def has_page_names(self) -> bool:
        prefix = self.series.prefix.rpartition("/")[2].lower().strip("-_. ")
        has_container_name = self.container_id.lower().startswith(prefix)
        return self.has_scan_names or self.series.digit_count > 3 or has_container_name

    def is_dense_pages(self) -> bool:
        is_many = len(self.series.names) >= _MIN_DENSE_PAGE_COUNT
        return is_many and self.median_size < MAX_SCANNED_PAGE_BYTES


_PAGES, _BOOKS, _AMBIGUOUS = SeriesType
# The first rule that applies decides. The groups are the rows of the table in docs/inputs.md.
_RULES: tuple[tuple[SeriesType, Callable[[_Evidence], bool]], ...] = (
    # A word for a page or a chapter
    (_PAGES, lambda files: files.series.label in PAGE_LABELS | CHAPTER_LABELS),
    # OCR markup
    (_PAGES, _Evidence.is_ocr_pages),
    # TEI, EPUB, HTML or PDF
    (_AMBIGUOUS, _Evidence.is_ambiguous_documents),
    (_BOOKS, lambda files: not files.is_text),
    # A HathiTrust volume
    (_PAGES, lambda files: files.has_scan_names and is_library_id(files.container_id)),
    # The names or the texts of whole books
    (_BOOKS, lambda files: files.has_book_names() or files.has_book_texts()),
    # One file
    (_PAGES, lambda files: files.is_single and files.is_run and not files.is_long),
    (_BOOKS, lambda files: files.is_single),
    # A word for a work
    (_BOOKS, lambda files: files.has_work_names and files.is_long),
    (_PAGES, lambda files: files.has_work_names and files.is_padded_run and files.is_continuous),
    (_AMBIGUOUS, lambda files: files.has_work_names and files.is_padded_run),
    (_AMBIGUOUS, lambda files: files.has_work_names and files.is_continuous),
    (_BOOKS, lambda files: files.has_work_names),
    # Long texts
    (_BOOKS, _Evidence.is_long_books),
    # Short, consecutive texts
    (_PAGES, lambda files: not files.is_long and files.is_run and files.has_page_names()),
    # Texts that read like pages
    (_PAGES, lambda files: files.is_continuous and (not files.is_long or files.is_dense_pages())),
)


def classify_series(tree: FileTree, series: PageSeries, container_id: str) -> SeriesType:
    """Classify a series in the directory or archive whose id is `container_id`."""
    evidence = _Evidence(tree, series, container_id)
    return next((result for result, applies in _RULES if applies(evidence)), _AMBIGUOUS)
