"""Reducing a volume's pages to one genre's own text, and rejoining words broken at line ends."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

from genremap.core.volume import Volume
from genremap.extraction.lexicon import WORD, hash_fields, load_lexicon, look_up_values
from genremap.lines.line_types import (
    DRAMA,
    FOOTNOTE,
    KEEP_ALL,
    LINE_TYPES,
    OTHER,
    PROSE,
    RUNNING_HEADER,
    VERSE,
    parse_line_types,
)
from genremap.lines.model import label_lines
from genremap.lines.selection import KEPT, find_dropped_types

# A line of tags alone, such as a transcription's <div>. The extractor does not count these.
_MARKUP_LINE = re.compile(r"\s*(</?[A-Za-z][^<>]*>\s*)+")
_WORD_CHARACTER = re.compile(r"\w")
_HYPHENS = "-\xad‐¬"
_WORD_START = re.compile(rf"\b([^\W\d_]+)[{_HYPHENS}]$")
_WORD_END = re.compile(r"\s*(([^\W\d_]+)\S*)\s*")
# Lines of these types can stand between the halves of a word.
_INTERRUPTING_TYPES = (RUNNING_HEADER, FOOTNOTE, OTHER)
_MAX_SKIPPED_LINES = 200


@dataclass(frozen=True, slots=True)
class CleanedPages:
    """The exported text by page, and the number of words removed by line type."""

    texts: dict[int, str]
    removed_word_counts: dict[str, int]


def clean_pages(
    volume: Volume, pages: Iterable[int], genre: str, keep: Collection[str] = ()
) -> CleanedPages:
    """Return `pages` with only the lines of `genre`, headings, and the line types in `keep`.

    Hyphenated words are rejoined. If `keep` holds "all", the pages are returned unchanged. The
    volume's other pages serve as context.
    """
    keep = parse_line_types(keep, allow_all=True)
    if KEEP_ALL in keep:
        return CleanedPages({page: volume.get_text(page) for page in sorted(pages)}, {})
    labels = label_lines(volume)
    dropped_types = find_dropped_types(volume, labels, genre, keep)
    removed_word_counts: Counter[int] = Counter()
    kept_pages = {}
    for page in sorted(pages):
        rows = labels.get_page_rows(page)
        decisions = zip(labels.types[rows].tolist(), dropped_types[rows].tolist(), strict=True)
        decisions_by_line = dict(zip(labels.line_indices[rows].tolist(), decisions, strict=True))
        kept_pages[page] = _filter_lines(
            volume.get_text(page), decisions_by_line, "other" in keep, removed_word_counts
        )
    join_hyphenated_words(kept_pages)
    return CleanedPages(
        {page: _format_page(lines) for page, lines in kept_pages.items()},
        {LINE_TYPES[index]: count for index, count in sorted(removed_word_counts.items()) if count},
    )


def _filter_lines(
    text: str,
    decisions: dict[int, tuple[int, int]],
    keeps_markup: bool,
    removed_word_counts: Counter[int],
) -> list[ExportedLine]:
    """Return a page's lines. A dropped line stays as an empty one, to mark the gap in the text."""
    lines = []
    for index, line in enumerate(text.replace("\f", " ").split("\n")):
        line_type, dropped_type = decisions.get(index, (PROSE, KEPT))
        if not keeps_markup and "<" in line and _MARKUP_LINE.fullmatch(line):
            dropped_type = OTHER
        if dropped_type == KEPT:
            lines.append(ExportedLine(line.rstrip(), line_type))
        else:
            removed_word_counts[dropped_type] += sum(
                map(bool, map(_WORD_CHARACTER.search, line.split()))
            )
            lines.append(ExportedLine("", dropped_type, is_removed=True))
    return lines


def _format_page(lines: list[ExportedLine]) -> str:
    """Join the kept lines. The blank lines on both sides of a removed line become one break."""
    texts: list[str] = []
    follows_removal = False
    for line in lines:
        if line.is_removed:
            follows_removal = True
        elif line.text or not (follows_removal and texts and not texts[-1]):
            texts.append(line.text)
            follows_removal = follows_removal and not line.text
    return "\n".join(texts).strip("\n")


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
