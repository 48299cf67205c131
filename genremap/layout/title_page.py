"""Catalogue data from a book's own title page, for files whose metadata lacks it."""

import re
from dataclasses import replace
from itertools import islice

from genremap.core.document import Block, BlockType, DivisionKind
from genremap.core.numerals import PRINTED_YEAR, parse_roman_numeral
from genremap.core.volume import Record

_MAX_TITLE_LENGTH = 300
_FIRST_GUTENBERG_YEAR = 1971
_YEAR_RANGE = re.compile(r"[0-9]{4} ?[-–—]+ ?[0-9]{2,4}")
_ROMAN_YEAR = re.compile(r"\bM[.,]? ?D(?:[.,]? ?[CLXVI]){1,12}\b")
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
    year = find_imprint_year("\n".join(texts))
    # A transcriber's note gives the date of the file, and a title can give that of its subject.
    is_gutenberg = blocks[0].division.kind is DivisionKind.BOILERPLATE
    if year and ((is_gutenberg and year >= _FIRST_GUTENBERG_YEAR) or str(year) in record.title):
        year = None
    return replace(
        record,
        title=record.title or " ".join(title.split())[:_MAX_TITLE_LENGTH],
        author=record.author or (byline[1] if byline else ""),
        inferred_date=record.inferred_date or year,
    )


def _is_possible_title(block: Block) -> bool:
    """Return False for a paragraph: a book without a title page starts with its text."""
    words = block.text.split()
    capitalized_count = sum(not word.islower() for word in words)
    return block.type is BlockType.HEADING or 3 * capitalized_count >= len(words)


def find_imprint_year(text: str) -> int | None:
    """Return the last year in `text`: an imprint follows any year in the title."""
    text = _YEAR_RANGE.sub("", text)  # the author's lifetime, or the period of the subject
    years = [(match.start(), int(match[0])) for match in PRINTED_YEAR.finditer(text)]
    years += [
        (match.start(), parse_roman_numeral(match[0])) for match in _ROMAN_YEAR.finditer(text)
    ]
    return max(years)[1] if years else None
