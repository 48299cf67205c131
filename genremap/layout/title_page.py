"""Catalogue data from a book's own title page, for files whose metadata lacks it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum
from itertools import groupby, islice, takewhile

from genremap.core.document import Block, BlockType, Division, DivisionKind
from genremap.core.numerals import MAX_YEAR, PRINTED_YEAR, parse_roman_numeral, parse_year
from genremap.core.volume import Record

_MAX_TITLE_LENGTH = 300
# Project Gutenberg began in this year, so no earlier date is that of an electronic edition.
FIRST_ELECTRONIC_YEAR = 1971
_YEAR_RANGE = re.compile(r"[0-9]{4} ?[-–—]+ ?[0-9]{2,4}")
_YEAR = re.compile(rf"{PRINTED_YEAR.pattern}|\bM[.,]? ?D(?:[.,]? ?[CLXVI]){{1,12}}\b")
# A number in an address: `No. 1742`, `1742 Market St.`
_HOUSE_NUMBER = re.compile(
    r"\b(?:nos?|box)\.? ?[0-9]+|[0-9]+,? (?:[\w.]+ ){0,3}?"
    r"(?:st|street|ave|avenue|broadway|rd|road|place|square|lane|boulevard|blvd)\b",
    re.I,
)
_IMPRINT_WORD = re.compile(
    r"\b(?:(?:re-?|im)?print(?:ed|ers?|ing)|publi[sc]|edition|impression|booksellers?|brothers"
    r"|(?:press|sold|co|company|ltd|sons|& son|chez)\b"
    r"|libra[ií]r|imprim|impres|édit|verlag|gedruc?kt|typis|t[iy]pogra|stamp[ae]|editor[ae])",
    re.I,
)
_PLACE_AND_PUBLISHER = re.compile(r"[\W_]*[A-Z][\w .,'’-]{2,30}: ")
_PLACE_AND_YEAR = re.compile(r"[\W_]*(?:[A-Z][\w'’.-]*[,.:]? (?:& )?){1,5}")
_SUBJECT_WORD = re.compile(
    r"\b(?:of|in|to|from|for|till|since|at|the|year|january|february|march|april|may|june|july"
    r"|august|september|october|november|december)\b",
    re.I,
)
_COPYRIGHT = re.compile(r"copyright|©|entered according to", re.I)
_NOT_A_PRINTING = re.compile(
    r"renewed|transcri|\be-?(?:text|book)|digit[ai]|electronic|scann", re.I
)
_DEDICATION = re.compile(r"[\W_]*(?:to|dedicated(?: to)?)[\W_]*", re.I)


class _DateEvidence(IntEnum):
    """The ways in which a page states its year, best first."""

    IMPRINT = 1
    COPYRIGHT = 2
    BARE_YEAR = 3  # alone on a line, or after a place


_BYLINE = re.compile(
    r"(?:^|[.\]] )(?:Written by|B[Yy])[ \n]((?:(?:[A-Z]\.|Mrs?\.|Dr\.) )*+[A-Z][\w'’-]++"
    r"(?: (?:[A-Z]\.|[A-Z][\w'’-]++)){0,3})",
    re.M,
)


def complete_record(record: Record, blocks: list[Block]) -> Record:
    """Fill the title, author and date that `record` lacks from the title pages in `blocks`."""
    title_blocks = [
        block
        for block in islice(blocks, 200)
        if block.division.kind is DivisionKind.TITLE_PAGE and block.type is not BlockType.PAGE_BREAK
    ]
    if not title_blocks or not (record.title or _is_possible_title(title_blocks[0])):
        return record
    texts = [block.text for block in title_blocks]
    byline = next(filter(None, map(_BYLINE.search, texts)), None)
    title = texts[0]
    if byline and byline.string is title and byline.start():
        title = title[: byline.start()]
    record = replace(
        record,
        title=record.title or " ".join(title.split())[:_MAX_TITLE_LENGTH],
        author=record.author or (byline[1] if byline else ""),
    )
    # A title page after the text has begun is that of one part, such as a reprinted essay.
    preliminaries = takewhile(
        lambda block: block.division != Division() or block.type is BlockType.PAGE_BREAK,
        blocks[blocks.index(title_blocks[0]) : 200],
    )
    pages = (
        [line for block in group for line in _get_imprint_candidates(block)]
        for is_title, group in groupby(preliminaries, title_blocks.__contains__)
        if is_title
    )
    is_gutenberg = blocks[0].division.kind is DivisionKind.BOILERPLATE
    return add_imprint_date(record, pages, FIRST_ELECTRONIC_YEAR if is_gutenberg else MAX_YEAR)


def _get_imprint_candidates(block: Block) -> list[str]:
    """Return the lines of `block`, unless it is a caption or a note."""
    is_caption = block.type is BlockType.OTHER and not (
        "\n" in block.text and (_IMPRINT_WORD.search(block.text) or _COPYRIGHT.search(block.text))
    )
    return [] if is_caption or block.type is BlockType.FOOTNOTE else block.text.split("\n")


def _is_possible_title(block: Block) -> bool:
    """Return False for a paragraph: a book without a title page starts with its text."""
    words = block.text.split()
    capitalized_count = sum(not word.islower() for word in words)
    return block.type is BlockType.HEADING or 3 * capitalized_count >= len(words)


def add_imprint_date(
    record: Record, pages: Iterable[list[str]], end_year: int = MAX_YEAR
) -> Record:
    """Date `record` by the best evidence in `pages`, which are lists of lines.

    Of equal evidence, the first page's last year is taken. Years from `end_year` on are ignored.
    """
    years: dict[_DateEvidence, int] = {}
    for lines in pages:
        page_years, is_dedication = {}, False
        for index, text in enumerate(lines):
            is_dedication |= _DEDICATION.fullmatch(text) is not None
            line = _HOUSE_NUMBER.sub("", _YEAR_RANGE.sub("", text[-1000:]))
            if matches := list(_YEAR.finditer(line)):
                year = int(matches[-1][1] or parse_roman_numeral(matches[-1][0]))
                evidence = _classify_year(matches[-1], lines[max(index - 3, 0) : index])
                if evidence is _DateEvidence.BARE_YEAR and (
                    is_dedication or str(year) in record.title
                ):
                    continue
                if evidence and year < end_year:
                    page_years[evidence] = year
        years = page_years | years
    if not years:
        return record
    source = "copyright notice" if min(years) is _DateEvidence.COPYRIGHT else "title page"
    return record.with_date(years[min(years)], source)


def _classify_year(year: re.Match[str], previous_lines: list[str]) -> _DateEvidence | None:
    """Return how a line states a year of printing, or None for the year of anything else."""
    line = year.string
    before, after = line[: year.start()], line[year.end() :]
    if _NOT_A_PRINTING.search(line):
        return None
    if _COPYRIGHT.search(before):
        return _DateEvidence.COPYRIGHT
    if _IMPRINT_WORD.search(line if len(line) < 80 else before):
        return _DateEvidence.IMPRINT
    if not previous_lines or any(map(str.isalnum, after)):
        return None
    if _PLACE_AND_PUBLISHER.match(before):
        return _DateEvidence.IMPRINT
    is_bare = not before.strip("_*[ ")
    is_short = is_bare or (_PLACE_AND_YEAR.fullmatch(before) and not _SUBJECT_WORD.search(before))
    if any(map(_COPYRIGHT.search, previous_lines[-2:])) and is_short:
        return _DateEvidence.COPYRIGHT
    if any(map(_IMPRINT_WORD.search, previous_lines)) and (is_short or before.endswith(". ")):
        return _DateEvidence.IMPRINT
    return _DateEvidence.BARE_YEAR if is_short else None


def parse_printed_year(date: str) -> int | None:
    """Return the year of a metadata field that may date the file, if it is too early for that."""
    return year if 0 < (year := parse_year(date)) < FIRST_ELECTRONIC_YEAR else None
