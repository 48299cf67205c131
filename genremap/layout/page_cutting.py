"""Choosing where pages start in text that has no page breaks."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache

# A "page" with more characters than this, about 1,800 words, is a chapter or a run of pages.
MAX_PAGE_LENGTH = 10_000
_SENTENCE_ENDS = (".", "!", "?", '."', '!"', '?"', ".”", "!”", "?”")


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
