"""The in-memory forms of a digitised book, as readers return them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from genremap.core.array_types import IntArray

UNKNOWN_DATE_SOURCE = "unknown"  # maps of releases up to 0.2.0 record none
_CARRIAGE_RETURN = ord("\r")  # `in` is faster with an integer than with bytes


@dataclass(frozen=True, slots=True)
class Record:
    """A catalogue record. `recordid` to `enumcron` are Underwood's columns (section 5.5.3)."""

    title: str = ""
    author: str = ""
    inferred_date: int | None = None  # 0: the record gives no usable date
    genre_tags: frozenset[str] = frozenset()  # such as Fiction, Novel, Biography, Poetry
    language: str = ""
    recordid: str = ""
    oclc: str = ""
    locnum: str = ""
    datetype: str = ""
    startdate: str = ""
    enddate: str = ""
    imprintdate: str = ""
    place: str = ""
    enumcron: str = ""
    # Where `inferred_date` is from, such as "catalogue" or "title page"; docs/formats.md lists all.
    date_source: str = field(default="", compare=False)

    def with_date(self, year: int | None, source: str) -> Record:
        """Return a copy with `year`, unless that is missing or the record already has a date."""
        if self.inferred_date or not year:
            return self
        return replace(self, inferred_date=year, date_source=source)


@dataclass(frozen=True, slots=True)
class Pagination:
    """How pages, counted from 0, correspond to the source. Lists have one entry per page."""

    sequence: list[int] | None = None  # scan numbers; None means 1, 2, 3...
    printed: list[str] | None = None  # as printed on the page; "" where unknown
    line_ranges: list[tuple[int, int]] | None = None  # set only if the text had no page breaks
    # Whether genremap chose any page break. The pieces of one source page repeat its numbers.
    is_synthetic: bool = False


@dataclass(frozen=True)
class Volume:
    """The text of a book. Pages are UTF-8 with LF line ends (see `normalize_newlines`)."""

    id: str
    pages: list[bytes]
    record: Record = field(default_factory=Record)
    pagination: Pagination = field(default_factory=Pagination)
    # Page index to "front" or "back", for pages that are paratext whatever a model predicts.
    known_genres: dict[int, str] = field(default_factory=dict)
    # Runs of a PDF's pages that seem to be scans without OCR, for the run to report.
    textless_pages: tuple[range, ...] = ()
    # The pages with their lines in the file's order, if ALTO gives another reading order.
    source_pages: list[bytes] | None = None
    file_order: list[int] | None = None  # page indices by file name, if METS orders the pages
    is_typeset: bool = False  # whether genremap laid out the text from TEI, EPUB or HTML

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the pages as the file stores them."""
        return compute_fingerprint(self.source_pages or self.pages)

    def get_text(self, page: int) -> str:
        """Return the text of the page with this index."""
        return self.pages[page].decode(errors="replace")


HEADER, BODY, FOOTER = SECTIONS = range(3)


class StringCounts(NamedTuple):
    """Parallel sequences of strings, their counts, and the page sections that they occur in."""

    text: bytes  # the strings in UTF-8, each followed by a newline
    counts: IntArray
    sections: IntArray  # the page index times len(SECTIONS), plus HEADER, BODY or FOOTER


class LineEnds(NamedTuple):
    """Counts of the characters at the start and the end of lines."""

    initials: StringCounts  # the first characters of lines
    finals: StringCounts  # the last characters
    capital_runs: list[int]  # each page's longest run of capital initials in alphabetical order


@dataclass(frozen=True, eq=False)
class TokenCounts:
    """A book as unordered token counts for each page."""

    id: str
    string_counts: StringCounts  # of tokens as printed: `don't`, not `do` and `n't`
    line_counts: list[int]  # for each page
    text_line_counts: list[int]  # without empty lines
    line_ends: LineEnds | None
    record: Record = field(default_factory=Record)
    pagination: Pagination = field(default_factory=Pagination)

    def __len__(self) -> int:
        return len(self.line_counts)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the counts."""
        tables = [self.string_counts, *(self.line_ends or ())[:2]]
        parts = [(text, counts.data, sections.data) for text, counts, sections in tables]
        return compute_fingerprint(
            [*chain(*parts), repr((self.line_counts, self.text_line_counts)).encode()]
        )

    def get_tokens(self, page: int) -> dict[str, int]:
        """Return a page's token counts, with punctuation and without its header and footer."""
        return self.pages[page]

    @cached_property
    def pages(self) -> list[dict[str, int]]:
        """The token counts of each page's body section."""
        bodies: list[dict[str, int]] = [{} for _ in self.line_counts]
        text, counts, sections = self.string_counts
        tokens = text.decode().split("\n")[:-1]
        for token, count, section in zip(tokens, counts.tolist(), sections.tolist(), strict=True):
            page, section_type = divmod(section, len(SECTIONS))
            if count and section_type == BODY:
                bodies[page][token] = bodies[page].get(token, 0) + count
        return bodies


def normalize_newlines(page: bytes) -> bytes:
    """Return `page` with LF line ends and without a UTF-8 byte-order mark."""
    page = page.removeprefix(b"\xef\xbb\xbf")
    if _CARRIAGE_RETURN not in page:
        return page
    # Writing CR LF to a file in text mode on Windows gives CR CR LF.
    return page.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def compute_fingerprint(pages: Iterable[bytes | memoryview]) -> str:
    """Return a 32-digit digest that depends on each page's content and on the page breaks."""
    return hashlib.sha256(b"\xff".join(pages)).hexdigest()[:32]
