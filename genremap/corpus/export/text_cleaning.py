"""Reducing a volume's pages to one genre's own text, with the line model."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from genremap.core.volume import Volume
from genremap.corpus.export.dehyphenation import ExportedLine, join_hyphenated_words
from genremap.lines.labelling import label_lines
from genremap.lines.line_types import KEEP_ALL, LINE_TYPES, OTHER, PROSE, parse_line_types
from genremap.lines.selection import KEPT, find_dropped_types

# A line of tags alone, such as a transcription's <div>. The extractor does not count these.
_MARKUP_LINE = re.compile(r"\s*(</?[A-Za-z][^<>]*>\s*)+")
_WORD_CHARACTER = re.compile(r"\w")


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
