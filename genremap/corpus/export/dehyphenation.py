"""Rejoining words that the printer broke at the end of a line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

from genremap.extraction.lexicon import WORD, hash_fields, load_lexicon, look_up_values
from genremap.lines.line_types import DRAMA, FOOTNOTE, OTHER, RUNNING_HEADER, VERSE

_HYPHENS = "-\xad‐¬"
_WORD_START = re.compile(rf"\b([^\W\d_]+)[{_HYPHENS}]$")
_WORD_END = re.compile(r"\s*(([^\W\d_]+)\S*)\s*")
# Lines of these types can stand between the halves of a word.
_INTERRUPTING_TYPES = (RUNNING_HEADER, FOOTNOTE, OTHER)
_MAX_SKIPPED_LINES = 200


@dataclass(slots=True)
class ExportedLine:
    """A line of an exported page. `type` indexes LINE_TYPES."""

    text: str
    type: int
    is_removed: bool = False


def join_hyphenated_words(pages: dict[int, list[ExportedLine]]) -> None:
    """Move the second half of each broken word up to the first, in place.

    The second half may be on the next page if that page is in `pages`.
    """
    for page, lines in pages.items():
        for index, line in enumerate(lines):
            if not line.text.endswith(tuple(_HYPHENS)):
                continue
            following = chain(
                lines[index + 1 : index + _MAX_SKIPPED_LINES], pages.get(page + 1, [])
            )
            if continuation := _find_continuation(line, islice(following, _MAX_SKIPPED_LINES)):
                _join_lines(line, continuation)


def _find_continuation(
    line: ExportedLine, following: Iterable[ExportedLine]
) -> ExportedLine | None:
    """Return the next line of the same text, or None if that line was removed."""
    for candidate in following:
        if candidate.type in _INTERRUPTING_TYPES and candidate.is_removed:
            continue
        if candidate.is_removed:
            return None
        # A kept note or header interrupts the text, and the text interrupts a note.
        is_same_flow = (candidate.type == FOOTNOTE) == (line.type == FOOTNOTE)
        if candidate.text and is_same_flow and candidate.type != RUNNING_HEADER:
            return candidate
    return None


def _join_lines(line: ExportedLine, continuation: ExportedLine) -> None:
    start = _WORD_START.search(line.text.rpartition(" ")[2])
    end = _WORD_END.match(continuation.text)
    if not start or not end or line.type == RUNNING_HEADER:
        return
    separator = _choose_separator(start[1], end[2], line.type)
    if separator is None:
        return
    line.text = line.text[:-1] + separator + end[1]
    continuation.text = continuation.text[end.end() :]
    if line.type == VERSE and continuation.text:
        # The continuation is a turnover: the rest of the same line of verse.
        line.text, continuation.text = f"{line.text} {continuation.text}", ""
    continuation.is_removed = not continuation.text
    continuation.type = OTHER if continuation.is_removed else continuation.type


@lru_cache(maxsize=1 << 16)
def _choose_separator(start: str, end: str, line_type: int) -> str | None:
    """Return what belongs between two halves, or None if the hyphen ends the line as a dash."""
    hashes = hash_fields(f"{start}{end}\n{start}\n{end}".encode())
    is_word, *halves_are_words = look_up_values(load_lexicon().entries, hashes) & WORD
    if line_type == VERSE:
        return "" if is_word and end.islower() else None
    if end[0].isupper():
        if start.isupper() and end.isupper() and is_word:
            return ""
        # In a play, the capital usually starts a line of verse or a speaker's name.
        is_compound_name = line_type != DRAMA and start.istitle() and not all(halves_are_words)
        return "-" if is_compound_name else None
    return "-" if all(halves_are_words) and not is_word else ""
