"""Converting each kind of label to training targets: the genres that each page may have.

Targets are a boolean array of pages x GENRES. An unlabelled page allows every genre.
"""

import re

import numpy as np

from genremap.core.array_types import BoolArray
from genremap.core.counts import STRUCTURE_COLUMN, PageCounts
from genremap.core.errors import InputError
from genremap.core.genres import GENRE_OF_FINE, GENRES, PROSE_GENRES
from genremap.labels.parser import UNLABELLED, PartialLabels

# A volume label applies to the pages outside this fraction at each end, where paratext is common.
_EDGE_FRACTION = 0.12
MIN_FULL_PAGE_WORDS = 50
_MIN_PROSE_WORDS_PER_LINE = 8.5
_SEQUENCE_RANGE = re.compile(r"(\d{1,9})(?:\s*(?:[-–]|\.\.)\s*(\d{1,9}))?")


def create_unlabelled_targets(page_count: int) -> BoolArray:
    """Return targets in which no page has a label."""
    return np.ones((page_count, len(GENRES)), bool)


def get_genre_mask(*genres: str) -> BoolArray:
    """Return the target row that allows exactly `genres`."""
    return np.isin(GENRES, genres)


def convert_partial_labels(labels: PartialLabels, page_count: int) -> BoolArray:
    """Return the targets of page labels, which must have been made for `page_count` pages."""
    last_page = max(labels)
    if last_page >= page_count:
        raise InputError(
            f"page {last_page} has a label, but the volume has pages 0 to {page_count - 1}"
        )
    # Labels for exactly the first n pages are more probably those of another scan of the book.
    if len(labels) == last_page + 1 < page_count:
        raise InputError(
            f"the file labels {len(labels)} pages, but the volume has {page_count}. If the rest "
            f'are unlabelled, add the row "{last_page + 1}-{page_count - 1} {UNLABELLED}"'
        )
    targets = create_unlabelled_targets(page_count)
    for page, code_indices in labels.items():
        if code_indices:
            targets[page] = False
            targets[page, GENRE_OF_FINE[list(code_indices)]] = True
    return targets


def format_targets(targets: BoolArray) -> str:
    """Return `targets` as the `page_labels` cell of a label table."""
    starts = [0, *(np.flatnonzero(np.diff(targets, axis=0).any(axis=1)) + 1)]
    rows = []
    for start, stop in zip(starts, [*starts[1:], len(targets)], strict=True):
        allowed = targets[start]
        codes = UNLABELLED if allowed.all() else "|".join(np.array(GENRES)[allowed])
        rows.append(f"{start}-{stop - 1} {codes}")
    return "; ".join(rows)


def convert_poem_sequences(cell: str, counts: PageCounts) -> BoolArray:
    """Label as poetry the scans listed in `cell`, such as `13-13 15-17`, and no other page."""
    if _SEQUENCE_RANGE.sub("", cell).strip(" ,;"):
        raise InputError(f"poem_sequences={cell[:60]!r} is not a list of ranges such as 13-17 21")
    sequence = np.array(counts.pagination.sequence or range(1, len(counts) + 1))
    targets = create_unlabelled_targets(len(counts))
    for first, last in _SEQUENCE_RANGE.findall(cell):
        is_poem = (sequence >= int(first)) & (sequence <= int(last or first))
        targets[is_poem] = get_genre_mask("poe")
    return targets


def convert_volume_label(genre: str, counts: PageCounts) -> BoolArray:
    """Apply a whole-volume label to the body pages whose layout does not contradict it."""
    capitalized_lines, text_lines = (
        counts.structure[:, STRUCTURE_COLUMN[name]] for name in ("#caplines", "#textlines")
    )
    word_counts = counts.page_word_counts
    # Comparisons with a missing (NaN) count are false, so such pages keep the label.
    is_verse_like = 2 * capitalized_lines >= text_lines
    is_prose_like = (2 * capitalized_lines < text_lines) & (
        word_counts > _MIN_PROSE_WORDS_PER_LINE * text_lines
    )
    is_eligible = word_counts > MIN_FULL_PAGE_WORDS
    if genre in PROSE_GENRES:
        is_eligible &= ~is_verse_like
    elif genre == "poe":
        is_eligible &= ~is_prose_like
    position = (np.arange(len(counts)) + 0.5) / len(counts)
    is_body = (position > _EDGE_FRACTION) & (position < 1 - _EDGE_FRACTION)
    targets = create_unlabelled_targets(len(counts))
    targets[is_eligible & is_body] = get_genre_mask(genre)
    return targets
