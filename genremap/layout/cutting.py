"""Choosing where pages start in text without page breaks, and cutting plain text there."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from genremap.core.document import Division, DivisionKind
from genremap.core.ids import is_hathi_id
from genremap.core.volume import Pagination, Volume
from genremap.io.limits import check_page_bytes, check_page_count
from genremap.layout.gutenberg import mentions_gutenberg
from genremap.layout.text_structure import is_heading, split_at_boilerplate

# A "page" with more characters than this, about 1,800 words, is a chapter or a run of pages.
MAX_PAGE_LENGTH = 10_000
_SENTENCE_ENDS = (".", "!", "?", '."', '!"', '?"', ".”", "!”", "?”")

# A piece is about as long as a page of the labelled volumes: 1,800 bytes, or 40 short lines.
PIECE_BYTES = 1_800
_PIECE_LINES = 40
# No printed page is this long, even in a dictionary.
MAX_SCANNED_PAGE_BYTES = 50_000

_LONG_LINE = re.compile(rb"^.{201,}", re.M)
_PRINTED_LINE = re.compile(rb"(.{0,65}|[^ ]++) ")
_LINE = re.compile(r"[^\r\n]*+[\r\n]|[^\r\n]++")


def choose_page_starts(
    offsets: Sequence[int],
    page_size: int,
    headings: Sequence[int] = (),
    paragraphs: Sequence[int] = (),
    find_sentences: Callable[[], Sequence[int]] | None = None,
) -> list[int]:
    """Return the index of the first line of each page.

    `offsets` is the cumulative size before each line, followed by the total, in the unit of
    `page_size`. `headings`, `paragraphs` and the result of `find_sentences` are sorted indices
    of lines. A page starts at a heading if one is in range, else at a paragraph, a sentence, or
    any line. Without `find_sentences`, pages are filled to `page_size` as in print, up to the
    first heading.
    """
    line_count = len(offsets) - 1
    # Candidates; then the smallest, preferred and largest size, as multiples of page_size.
    rules: list[tuple[Callable[[], Sequence[int]], float, float, float]]
    if find_sentences:
        paragraphs_and_end = [*paragraphs, line_count]
        rules = [
            (lambda: headings, 0.3, 1, 1.3),
            (lambda: paragraphs_and_end, 0.5, 1, 1.5),
            (lambda: paragraphs, 0.2, 1, 3),
            (cache(find_sentences), 0.5, 1, 1.5),
        ]
    else:
        rules = [(lambda: headings, 0.3, 0.3, 1)]
    starts = [0]
    while True:
        base = offsets[starts[-1]]
        start = bisect_left(offsets, base + page_size)
        for get_candidates, smallest, preferred, largest in rules:
            candidates, target = get_candidates(), base + preferred * page_size
            index = bisect_left(candidates, target, key=offsets.__getitem__)
            allowed = [
                (abs(offsets[line] - target), line)
                for line in candidates[max(index - 1, 0) : index + 1]
                if smallest * page_size <= offsets[line] - base <= largest * page_size
            ]
            if allowed:
                start = min(allowed)[1]
                break
        # A heading too near to start the following page starts this one instead.
        index = bisect_left(headings, start)
        if (
            find_sentences
            and index < len(headings)
            and offsets[headings[index]] - offsets[start] < 0.3 * page_size
        ):
            start = headings[index]
        if start >= line_count or offsets[start] == offsets[-1]:
            return starts
        # Blank lines have no size, and end the earlier page.
        starts.append(bisect_left(offsets, offsets[start] + 1) - 1)


def find_sentence_starts(lines: list[str]) -> list[int]:
    """Return the indices of the lines that follow the end of a sentence."""
    return [index for index, line in enumerate(lines, 1) if line.rstrip().endswith(_SENTENCE_ENDS)]


class _Piece(NamedTuple):
    """Text in which a carriage return is a line end that the source does not have."""

    text: str
    known_genre: str = ""


def cut_unpaged_text(text: bytes, volume_id: str) -> Volume:
    """Return a volume of the pieces of `text`, with the range of source lines of each."""
    pieces = []
    wrapped = _wrap_long_lines(text)
    for start, end, division in split_at_boilerplate(wrapped):
        pieces += _cut_span(wrapped[start:end], division)
    line_ranges, line_number = [], 1
    for piece in pieces:
        line_ranges.append((line_number, line_number + piece.text.count("\n", 0, -1)))
        line_number += piece.text.count("\n")
    pagination = Pagination(line_ranges=line_ranges, is_synthetic=True)
    return _replace_pages(Volume(volume_id, []), pieces, pagination)


def split_oversized_pages(volume: Volume, max_page_bytes: int | None = None) -> Volume:
    """Cut pages that are too long to be printed pages, and separate Gutenberg boilerplate.

    Each piece has its page's sequence and printed numbers. By default a HathiTrust volume's
    pages are taken to be scans. Returns `volume` itself if no page needs cutting.
    """
    pages = volume.pages
    if max_page_bytes is None:
        max_page_bytes = MAX_SCANNED_PAGE_BYTES if is_hathi_id(volume.id) else MAX_PAGE_LENGTH
    has_boilerplate = not volume.known_genres and mentions_gutenberg(
        b"".join(pages[:2] + pages[-2:])
    )
    if not has_boilerplate and max(map(len, pages), default=0) <= max_page_bytes:
        return volume
    pieces: list[_Piece] = []
    page_indices: list[int] = []
    for index, text, division in _iter_page_fragments(pages, has_boilerplate):
        content = _encode_text(text)
        if len(content) > max_page_bytes:
            new_pieces = _cut_span(_wrap_long_lines(content), division)
        else:
            new_pieces = [_Piece(text, _get_known_genre(division))]
        if known_genre := volume.known_genres.get(index):
            new_pieces = [piece._replace(known_genre=known_genre) for piece in new_pieces]
        pieces += new_pieces
        page_indices += [index] * len(new_pieces)
    pagination = volume.pagination
    if len(pieces) > len(pages):
        sequence = pagination.sequence or range(1, len(pages) + 1)
        pagination = Pagination(
            [sequence[index] for index in page_indices],
            pagination.printed and [pagination.printed[index] for index in page_indices],
            is_synthetic=True,
        )
    return _replace_pages(volume, pieces, pagination)


def _encode_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _wrap_long_lines(text: bytes) -> str:
    """Decode `text`, wrapping each paragraph that is one line, since models judge by lines."""
    check_page_count(max(len(text) // PIECE_BYTES, text.count(b"\n") // (3 * _PIECE_LINES)))
    wrapped = _LONG_LINE.sub(lambda line: b"\r".join(_PRINTED_LINE.findall(line[0] + b" ")), text)
    return wrapped.decode(errors="surrogateescape")


def _iter_page_fragments(
    pages: list[bytes], has_boilerplate: bool
) -> Iterator[tuple[int, str, Division]]:
    """Yield the index, text and division of each page, split where boilerplate starts or ends."""
    texts = [page.decode(errors="surrogateescape") for page in pages]
    book = "\n".join(texts)
    spans = split_at_boilerplate(book) if has_boilerplate else [(0, len(book), Division())]
    offset = span_index = 0
    for index, text in enumerate(texts):
        page_end, fragments = offset + len(text), []
        while True:
            start, end, division = spans[span_index]
            fragments.append((index, book[max(start, offset) : min(end, page_end)], division))
            if end >= page_end:
                break
            span_index += 1
        filled = [fragment for fragment in fragments if fragment[1].strip()]
        yield from filled if len(filled) > 1 else [(index, text, (filled or fragments)[0][2])]
        offset = page_end + 1


def _get_known_genre(division: Division) -> str:
    return division.part.name.lower() if division.kind is DivisionKind.BOILERPLATE else ""


def _cut_span(text: str, division: Division) -> list[_Piece]:
    lines = _LINE.findall(text)
    lengths = list(map(len, map(str.strip, lines)))
    min_size = PIECE_BYTES // _PIECE_LINES
    sizes = [length and (length if length > min_size else min_size) for length in lengths]
    headings, paragraphs = _find_paragraph_starts(lines, lengths)
    starts = choose_page_starts(
        [0, *accumulate(sizes)],
        PIECE_BYTES,
        headings,
        paragraphs,
        lambda: find_sentence_starts(lines),
    )
    known_genre = _get_known_genre(division)
    return [
        _Piece("".join(lines[start:end]), known_genre)
        for start, end in pairwise([*starts, len(lines)])
    ]


def _find_paragraph_starts(lines: list[str], lengths: list[int]) -> tuple[list[int], list[int]]:
    """Return the lines at which a page may start: headings, and all paragraphs.

    A heading stays with the text below it, and with up to two headings above it.
    """
    starts = {index + 1 for index, length in enumerate(lengths) if not length}
    # A line that had to be wrapped is a paragraph, whether or not blank lines surround it.
    wrapped = {index for index, line in enumerate(lines) if line[-1] == "\r"}
    starts |= {index for index in wrapped if index - 1 not in wrapped}
    starts |= {index + 2 for index in wrapped if index + 1 not in wrapped}
    filled = sorted(index for index in starts | {0} if index < len(lines) and lengths[index])
    headings, paragraphs, heading_run = [], [], 0
    for start, end in pairwise([*filled, len(lines)]):
        follows_gap = start > 2 and not any(lengths[start - 2 : start])
        is_short = end - start < 4 or not any(lengths[start + 3 : end])
        if is_short and is_heading("".join(lines[start:end]).strip(), follows_gap):
            if not heading_run:
                headings.append(start)
            if not 0 < heading_run < 3:
                paragraphs.append(start)
            heading_run += 1
        else:
            if not heading_run:
                paragraphs.append(start)
            heading_run = 0
    return headings, paragraphs


def _replace_pages(volume: Volume, pieces: list[_Piece], pagination: Pagination) -> Volume:
    check_page_count(len(pieces))
    pages = [_encode_text(piece.text.replace("\r", "\n")) for piece in pieces]
    check_page_bytes(max(map(len, pages)))
    known_genres = {
        index: piece.known_genre for index, piece in enumerate(pieces) if piece.known_genre
    }
    return Volume(volume.id, pages, volume.record, pagination, known_genres)
