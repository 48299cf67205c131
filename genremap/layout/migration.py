"""Carrying stored page genres onto the pages that a source has now.

A correction to a reader can change a book's words or its page breaks. Maps and labels store the
number of words on each page, which shows whether they are of the same book, and where each of
their pages is in its text. Labels of releases up to 0.2.0 store only a fingerprint, which is
compared with the fingerprints that the present text has under the page breaks of release 0.1.0.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby
from statistics import correlation
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.counts import PageCounts
from genremap.core.volume import Pagination, TokenCounts, Volume, compute_fingerprint

_BLANK_PAGE_SIZE = 0.01  # added to each word count, so that every page has an extent
_PAGE_TOLERANCE = 0.02  # of a page's word count, or of a book's if other evidence agrees
_TOTAL_TOLERANCE = 0.001  # of a book's word count
_MIN_UNCHANGED_SHARE = 0.8
_MAX_FINAL_BLANK_LINES = 5
_MIN_WORD_COUNT = 100  # shorter texts have equal counts by chance
_MIN_CORRELATION = 0.9
_MIN_PAGE_COUNT = 10  # with fewer, the counts of two books correlate or coincide by chance
_MIN_ANCHOR_PAGES = 5  # fewer equal word counts in a row occur by chance
# Release 0.1.0 ended a page at the first line end after 1,800 bytes or 40 non-blank lines.
_FIXED_PAGE = re.compile(rb"(?:\s*+[^\n]++\n){40}")
_FIXED_PAGE_BYTES = 1_800


class PageProfile(NamedTuple):
    """What a map or a file of labels records about the pages of its volume."""

    page_count: int
    fingerprint: str | None
    word_counts: Sequence[int] | None = None
    pagination: Pagination = Pagination()
    # Only `with_source` sets these. For each fingerprint that release 0.1.0 could have stored for
    # this text: the index in that release of each present page.
    legacy_indices: Mapping[str, Sequence[int]] = {}
    is_typeset: bool = False

    @classmethod
    def from_counts(cls, counts: PageCounts) -> PageProfile:
        """Return the profile that a map of `counts` would have."""
        word_counts = counts.page_word_counts.astype(int).tolist()
        return cls(len(counts), counts.fingerprint, word_counts, counts.pagination)

    def with_source(self, content: Volume | TokenCounts | PageCounts) -> PageProfile:
        """Return a copy that can also receive genres that were stored without word counts."""
        if not isinstance(content, Volume):
            return self
        if content.is_typeset:
            return self._replace(is_typeset=True)
        return self._replace(legacy_indices=dict(_iter_legacy_indices(content)))


def migrate_genres[Genre](
    genres: Sequence[Genre], old: PageProfile, new: PageProfile
) -> list[Genre] | None:
    """Give each `new` page the genre at its middle word. Return None if it is of another book."""
    indices: Sequence[int] | None
    if (spans := align_pages(old, new)) is not None:
        indices = _find_pages(old.word_counts or (), spans.mean(axis=1))
    elif new.is_typeset and not old.word_counts:
        # Such a source has no other scan, so the id and the page count identify its pages.
        indices = range(new.page_count) if old.page_count == new.page_count else None
    else:
        indices = new.legacy_indices.get(old.fingerprint or "")
    if indices is None or len(genres) != old.page_count or max(indices) >= len(genres):
        return None
    return [genres[index] for index in indices]


def _iter_legacy_indices(volume: Volume) -> Iterator[tuple[str, Sequence[int]]]:
    """Yield the items of `PageProfile.legacy_indices`."""
    pages = volume.source_pages or volume.pages
    encoded_pages = [pages]
    if not all(map(bytes.isascii, pages)):
        with suppress(UnicodeError):  # Release 0.1.0 did not transcode Windows-1252.
            encoded_pages.append([page.decode().encode("cp1252") for page in pages])
    for pages in encoded_pages:
        legacy_pages, indices = _restore_legacy_pages(pages, volume)
        yield compute_fingerprint(legacy_pages), indices


def _restore_legacy_pages(pages: list[bytes], volume: Volume) -> tuple[list[bytes], list[int]]:
    """Undo the ordering or cutting of `pages`. Also return the restored index of each of them."""
    if not volume.pagination.is_synthetic:
        order = volume.file_order or range(len(pages))
        return [pages[index] for index in order], np.argsort(order).tolist()
    if sequence := volume.pagination.sequence:
        groups = [list(group) for _, group in groupby(range(len(pages)), sequence.__getitem__)]
        indices = [index for index, group in enumerate(groups) for _ in group]
        return [b"".join(pages[index] for index in group) for group in groups], indices
    legacy_pages = list(_cut_fixed_pages(b"".join(pages)))
    offsets = _get_offsets([len(page.split()) for page in pages])
    word_counts = [len(page.split()) for page in legacy_pages]
    return legacy_pages, _find_pages(word_counts, (offsets[:-1] + offsets[1:]) / 2)


def _cut_fixed_pages(text: bytes) -> Iterator[bytes]:
    start, stop = 0, len(text.rstrip())
    while start < stop:
        end = text.find(b"\n", start + _FIXED_PAGE_BYTES) + 1 or len(text)
        if full_page := _FIXED_PAGE.match(text, start, end):
            end = full_page.end()
        yield text[start:end]
        start = end


def match_stored_pages(
    content: Volume | TokenCounts | PageCounts, stored: PageProfile
) -> Volume | TokenCounts | PageCounts | None:
    """Return `content` divided into the pages of a stored map, or None if it is another book."""
    page_count = len(content.pages if isinstance(content, Volume) else content)
    if stored.fingerprint in (None, content.fingerprint):
        return content if page_count == stored.page_count else None
    return _distribute_lines(content, stored) if isinstance(content, Volume) else None


def _distribute_lines(volume: Volume, old: PageProfile) -> Volume | None:
    from genremap.extraction.extractor import count_pages  # This loads numba.

    if (spans := align_pages(old, PageProfile.from_counts(count_pages(volume)))) is None:
        return None
    pages: list[list[bytes]] = [[] for _ in range(old.page_count)]
    for page, (start, end) in zip(volume.pages, spans, strict=True):
        lines = page.removesuffix(b"\n").split(b"\n") if page else []
        offsets = _get_offsets([len(line.split()) for line in lines])
        middles = start + (end - start) * (offsets[:-1] + offsets[1:]) / (2 * offsets[-1] or 1)
        for line, index in zip(lines, _find_pages(old.word_counts or (), middles), strict=True):
            pages[index].append(line + b"\n")
    texts = [b"".join(lines) for lines in pages]
    return replace(volume, pages=texts, pagination=Pagination(), known_genres={}, source_pages=None)


def align_pages(old: PageProfile, new: PageProfile) -> FloatArray | None:
    """Return the start and end of each `new` page as word offsets in `old`, if it is that book."""
    if not (old.word_counts and new.word_counts) or sum(old.word_counts) < _MIN_WORD_COUNT:
        return None
    old_counts, new_counts = list(old.word_counts), list(new.word_counts)
    old_offsets, new_offsets = _get_offsets(old_counts), _get_offsets(new_counts)
    if len(old_counts) == len(new_counts):
        order = _match_whole_pages(np.array(old_counts), np.array(new_counts))
        if order is not None:
            return np.column_stack([old_offsets[:-1], old_offsets[1:]])[order]
    if not (new.pagination.is_synthetic or new.pagination.line_ranges):
        return None  # No correction moves the breaks that a source marks.
    # Runs of pages with equal counts are anchors. Between them, words are spread in proportion.
    matcher = SequenceMatcher(None, old_counts, new_counts, autojunk=False)
    anchors = [
        (old_start + step, new_start + step)
        for old_start, new_start, size in matcher.get_matching_blocks()
        if len(set(old_counts[old_start : old_start + size])) >= _MIN_ANCHOR_PAGES
        for step in (0, size)
    ]
    points = np.array([(0, 0), *anchors, (len(old_counts), len(new_counts))])
    old_points, new_points = old_offsets[points[:, 0]], new_offsets[points[:, 1]]
    smaller_total, total = sorted((sum(old_counts), sum(new_counts)))
    if total - smaller_total > _get_total_tolerance(old, new) * total and (
        np.diff(new_points)[1::2].sum() < _MIN_UNCHANGED_SHARE * total
    ):
        return None
    offsets = np.interp(new_offsets, new_points, old_points)
    return np.column_stack([offsets[:-1], offsets[1:]])


def _get_total_tolerance(old: PageProfile, new: PageProfile) -> float:
    """Return the share by which the word totals of one text may differ.

    A text file keeps its line count, apart from final blank lines. Its word count still depends on
    its page breaks, since a heading that starts several pages is weighted as a running header.
    """
    old_ranges, new_ranges = old.pagination.line_ranges, new.pagination.line_ranges
    if not (old_ranges and new_ranges):
        return _TOTAL_TOLERANCE
    old_count, new_count = old_ranges[-1][1], new_ranges[-1][1]
    if abs(old_count - new_count) <= _MAX_FINAL_BLANK_LINES:
        return _PAGE_TOLERANCE
    # Releases up to 0.2.0 read CR CR LF as two line ends.
    return _TOTAL_TOLERANCE if abs(old_count / 2 - new_count) <= _MAX_FINAL_BLANK_LINES else 0


def _match_whole_pages(old: IntArray, new: IntArray) -> IntArray | None:
    """Return the old index of each new page, if the pages differ only in order or in detail."""
    if len(old) > 1 and not old.std():
        return None
    order = np.arange(len(old))
    moved = np.flatnonzero(old != new)
    old_order, new_order = (moved[np.argsort(counts[moved], stable=True)] for counts in (old, new))
    if len(old) >= _MIN_PAGE_COUNT and np.array_equal(old[old_order], new[new_order]):
        order[new_order] = old_order
        # Pages with equal counts are told apart by their order, so most must keep their neighbours.
        return order if np.mean(np.diff(order) == 1) >= 0.5 else None
    if np.mean(abs(old - new) <= np.maximum(_PAGE_TOLERANCE * old, 1)) >= _MIN_UNCHANGED_SHARE:
        return order
    # The changes from page to page correlate only in one book, unlike the counts themselves.
    old_steps, new_steps = np.diff(old), np.diff(new)
    if len(old) < _MIN_PAGE_COUNT or not (old_steps.std() and new_steps.std()):
        return None
    rank_correlation = correlation(old_steps.tolist(), new_steps.tolist(), method="ranked")
    return order if rank_correlation >= _MIN_CORRELATION else None


def _get_offsets(word_counts: Sequence[int]) -> FloatArray:
    return np.append(0, np.cumsum(np.array(word_counts) + _BLANK_PAGE_SIZE))


def _find_pages(word_counts: Sequence[int], offsets: FloatArray) -> list[int]:
    boundaries = _get_offsets(word_counts)[1:-1]
    indices: list[int] = np.searchsorted(boundaries, offsets).tolist()
    return indices
