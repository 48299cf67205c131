"""Project Gutenberg's header, credits and licence, in the forms used since 1991."""

import re

from genremap.core.numerals import parse_year
from genremap.core.volume import Record

# The longest header, which includes the "small print", has about 20,000 characters.
_MAX_HEADER_LENGTH = 40_000
# Notes on editions and file names, shorter than this, follow some licences.
_MAX_TRAILER_LENGTH = 5_000
_KEYWORDS = ("Gutenberg", "GUTENBERG", "SMALL PRINT")
_NAME = r"(?:COPYRIGHTED\s+)?(?:PROJECT\s+GUTENB[EU]RG|GUTENBERG\s+E-?(?:BOOK|TEXT))"
# The title in a marker can wrap to further lines before the closing asterisks.
_MARKER_END = r"(?:(?:[^*\n]*+\n){0,2}?[^*\n]*+\*{3}.*+|.*+)"
_START_MARKER = re.compile(rf"\*{{3}} ?START\s+OF\s+(?:TH(?:E|IS)\s+)?{_NAME}{_MARKER_END}", re.I)
_SMALL_PRINT_START = re.compile(r"\*START\*+ ?(?:THE )?SMALL PRINT|\*\*The Legal Small Print")
_SMALL_PRINT_END = re.compile(r"\*END\*? ?THE SMALL PRINT.*+|\*\*\*\* +SMALL PRINT! FOR __ COMP.*+")
# Project Gutenberg Australia has no start marker.
_AUSTRALIAN_HEADER_END = re.compile(r"To contact Project Gutenberg of Australia go to.*+")
# Each starts with a newline, which is found many times faster than the start of a line.
_END_MARKER = re.compile(
    r"\n[ \t*\[]{0,40}+(?=[EePTS])(?i:"
    rf"(?:The )?End\s+(?:of\s+)?(?:th(?:e|is)\s+){{0,2}}(?:e-?(?:text|book)\s+of\s+)?{_NAME}"
    r"|End\s+of\s+(?:th(?:e|is)\s+)?E-?text\b"
    r"|(?:This site is full of FREE ebooks\W+)?Project Gutenberg Australia\s*+\Z"
    r"|START:? FULL LICENSE|THE FULL PROJECT GUTENBERG(?:™|-tm)? LICENSE)"
)
_LICENCE_END = re.compile(
    r"(?:newsletter\s+to\s+hear\s+about\s+new\s+eBooks|END: FULL LICENSE).*+\n*+"
)
_CREDIT = re.compile(
    r"\s*+(?:[\[(*]\s*)?(?:(?:This |The )?(?:e-?text|e-?book|file|text|html)\b.{0,40}?)?"
    r"(?:produced|prepared|transcribed|scanned|typed|digiti[sz]ed|proofed|proofread|created)"
    r"\s+(?:by|from|and|for|at|with)\b"
    r"|\s*+Title:"
    r"|.*?(?:Gutenberg(?:'s|’s|\.org|\.net)|Project\s+Gutenberg|pgdp\.net|Distributed\s+Proof"
    r"|https?://|\be-?text\b)",
    re.I | re.S,
)
_PARAGRAPH = re.compile(r"\s*+((?:[^\n]|\n(?![ \t]*\n)){1,1500}+)(?=\n[ \t]*\n)")
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)+")
# The World Library's Shakespeare repeats a notice between scenes, and some colophons repeat
# the header's terms.
_NOTICE = re.compile(
    r"<<THIS ELECTRONIC VERSION OF[^>]{0,1000}>>"
    r"|This e[Bb]ook is for the use of anyone anywhere(?:[^\n]|\n(?![ \t]*\n)){0,700}+"
)
_FIELD = r"^[ \t]*(?:{}):[ \t]*(\S.*(?:\n[ \t]+(?![A-Z][\w ]{{0,20}}: )\S.*){{0,5}})"
_BANNER = re.compile(
    r"Project Gutenberg(?:'s|’s)?,? (?:E-?(?:text|book),? (?:of )?)?(.{1,200}?)"
    r"(?:,? by (.{1,100}?))?[ *]*$",
    re.I | re.M,
)


def mentions_gutenberg(content: bytes) -> bool:
    """Return, without decoding, whether UTF-8 `content` can hold boilerplate."""
    return any(name.encode() in content for name in _KEYWORDS)


def find_boilerplate(text: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of each span of boilerplate in `text`, in order.

    A file of concatenated books has a span between each two.
    """
    if not any(name in text for name in _KEYWORDS):
        return []
    position = _find_header_end(text)
    spans = [(0, position)] if position else []
    while (start := _find_footer_start(text, position)) is not None:
        next_book = _START_MARKER.search(text, start)
        position = (
            _skip_credits(text, next_book.end()) if next_book else _find_footer_end(text, start)
        )
        spans.append((start, position))
    spans += (notice.span() for notice in _NOTICE.finditer(text))
    return _merge_spans(text, sorted(spans))


def parse_header(header: str) -> Record:
    """Return the title and author in a header. The release date is not the book's date."""
    header = header[:_MAX_HEADER_LENGTH]
    title, author, imprint = (
        " ".join(match[1].split())
        if (match := re.search(_FIELD.format(name), header, re.M))
        else ""
        for name in ("Title", "Authors?", "Original [Pp]ublication|Date first published")
    )
    if not title and (banner := _BANNER.search(header)):
        title, author = banner[1].strip(" *"), author or banner[2] or ""
    return Record(title, author).with_date(parse_year(imprint), "gutenberg header")


def _find_header_end(text: str) -> int:
    head = text[:_MAX_HEADER_LENGTH]
    start_marker = _START_MARKER.search(head)
    end = start_marker.end() if start_marker else 0
    footer = _END_MARKER.search(head, end)
    for small_print in _SMALL_PRINT_END.finditer(
        head, end, footer.start() if footer else len(head)
    ):
        # Some releases of 2001 to 2003 have the small print after the book.
        if not start_marker and len(text[small_print.end() :].strip()) > 200:
            end = small_print.end()
    if not end and (last_line := _AUSTRALIAN_HEADER_END.search(head, 0, 5000)):
        end = last_line.end()
    return _skip_credits(text, end) if end else 0


def _find_footer_start(text: str, position: int) -> int | None:
    if marker := _END_MARKER.search(text, max(position - 1, 0)):
        return marker.start() + 1
    if small_print := _SMALL_PRINT_START.search(text, position):
        return max(position, text.rfind("\n", 0, small_print.start()) + 1)
    return None


def _find_footer_end(text: str, start: int) -> int:
    """Return the end of the licence if more of the book follows it, else the end of `text`."""
    end = max((match.end() for match in _LICENCE_END.finditer(text, start)), default=len(text))
    return end if len(text) - end > _MAX_TRAILER_LENGTH else len(text)


def _skip_credits(text: str, position: int) -> int:
    """Return the end of the volunteers' credits that follow a header at `position`."""
    while (paragraph := _PARAGRAPH.match(text, position)) and _CREDIT.match(paragraph[1]):
        if _END_MARKER.match("\n" + paragraph[1]):
            break
        position = paragraph.end()
    blank_lines = _BLANK_LINES.match(text, position)
    return blank_lines.end() if blank_lines else position


def _merge_spans(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join spans that overlap or have only whitespace between them."""
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and not text[merged[-1][1] : start].strip():
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
