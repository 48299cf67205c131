"""Flag selected volumes to check: likely false positives, and repeated scans of one edition."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genremap.core.array_types import IntArray
from genremap.core.genres import get_broad_genre
from genremap.pages.maps.collection import MapSummary

OUTLIER_COLUMNS = ("htid", "why", "genrepages", "totalpages", "title", "author")

_LARGE_PAGE_COUNT = 1000
_MAX_RATIO_TO_MEDIAN_WORDS = 5
_REFERENCE_TITLE = re.compile(
    r"\b(dictionar(y|ies)|(en)?cyclop(a?e|æ)di\w+|catalog(ue)?s?|bibliograph(y|ies)|concordance|"
    r"glossary|lexicon|gazetteer|directory|index|almanack?|grammar|vocabulary|phrase-? ?book|"
    r"hand-?book|manual|text-?book)\b",
    re.I,
)
_REFERENCE_TAGS = frozenset(
    {
        "Bibliographies",
        "Catalog",
        "Dictionary",
        "Directories",
        "Encyclopedia",
        "Handbooks",
        "Indexes",
        "Statistics",
    }
)
# These indicate nonfiction, so they are flagged only in corpora of other genres.
_NONFICTION_TITLE = re.compile(
    r"\b(reports?|proceedings|transactions|hearings?|debates|testimony|minutes|statutes|"
    r"trials? of|sermons|lectures|treatise|life and letters|(auto)?biography)\b",
    re.I,
)
_NONFICTION_TAGS = frozenset(
    {"Autobiography", "Biography", "Legal articles", "Legal cases", "Legislation"}
)
DUPLICATE_COLUMNS = ("htid", "same_as", "why", "title", "author")

_MIN_SIZE_RATIO = 0.9
# Blank pages and plates differ between copies, so pages with fewer words are ignored.
_MIN_PAGE_WORDS = 30
_MIN_PAGES = 30
_LOCAL_MINIMUM_RADIUS = 2
_MINIMA_PER_KEY = 10


class Outlier(NamedTuple):
    """One row of ringers.csv, in the order of OUTLIER_COLUMNS."""

    id: str
    reason: str
    genre_page_count: int
    total_page_count: int
    title: str
    author: str


def find_outliers(volumes: Sequence[MapSummary], genre: str) -> list[Outlier]:
    """Return the likely false positives, by descending number of pages of `genre`.

    They are flagged by size, title and catalogue tags (Underwood 2015, section 5.4).
    """
    median_word_count = median(
        [sum(volume.word_counts) for volume in volumes if volume.word_counts] or [0]
    )
    title_patterns, tags = [_REFERENCE_TITLE], _REFERENCE_TAGS
    if get_broad_genre(genre) != "nonfiction":
        title_patterns, tags = [*title_patterns, _NONFICTION_TITLE], tags | _NONFICTION_TAGS
    outliers = []
    for volume in volumes:
        record, word_count = volume.record, sum(volume.word_counts or ())
        reasons = [
            f'"{match[0]}" in the title'
            for pattern in title_patterns
            if (match := pattern.search(record.title))
        ]
        reasons += [f"catalogued as {tag.lower()}" for tag in sorted(tags & record.genre_tags)]
        if (
            len(volume) >= _LARGE_PAGE_COUNT
            or word_count > _MAX_RATIO_TO_MEDIAN_WORDS * median_word_count
        ):
            reasons.append("oddly large")
        if reasons:
            page_counts = volume.count_pages(genre), len(volume)
            outliers.append(
                Outlier(volume.id, ", ".join(reasons), *page_counts, record.title, record.author)
            )
    return sorted(outliers, key=lambda outlier: (-outlier.genre_page_count, outlier.id))


class Duplicate(NamedTuple):
    """One row of duplicates.csv, in the order of DUPLICATE_COLUMNS."""

    id: str
    preferred_id: str
    reason: str
    title: str
    author: str


class DuplicateFinder:
    """Groups volumes by fingerprint, by their sequences of page lengths, and by catalogue data."""

    def __init__(self) -> None:
        self._volumes: list[MapSummary] = []
        self._page_lengths: list[IntArray] = []

    def add_volume(self, volume: MapSummary, page_word_counts: list[int] | None) -> None:
        """Include `volume` in the search."""
        lengths = np.minimum(page_word_counts or [], 1 << 14).astype(np.int16)
        self._volumes.append(volume)
        self._page_lengths.append(lengths[lengths >= _MIN_PAGE_WORDS])

    def find_duplicates(self, genre: str) -> list[Duplicate]:
        """Return every copy in each group except the one with the highest confidence in `genre`."""
        from scipy.cluster.hierarchy import DisjointSet

        volumes, groups = self._volumes, DisjointSet()
        reason_by_index: dict[int, str] = {}
        for reason, pairs in (
            ("the same text", self._iter_pairs_by_key(lambda volume: volume.fingerprint)),
            ("pages of the same lengths", self._iter_pairs_by_page_lengths(groups)),
            ("the same title, author and size", self._iter_pairs_by_key(_get_edition_key)),
        ):
            for pair in pairs:
                for index in pair:
                    groups.add(index)
                    reason_by_index.setdefault(index, reason)
                groups.merge(*pair)

        def get_rank(index: int) -> tuple[float, str]:
            return -volumes[index].get_confidence(genre).probability, volumes[index].id

        duplicates = []
        for group in groups.subsets():
            preferred_index, *other_indices = sorted(group, key=get_rank)
            for index in other_indices:
                ids, record = (
                    (volumes[index].id, volumes[preferred_index].id),
                    volumes[index].record,
                )
                duplicates.append(
                    Duplicate(*ids, reason_by_index[index], record.title, record.author)
                )
        return sorted(duplicates, key=lambda duplicate: (duplicate.preferred_id, duplicate.id))

    def _iter_pairs_by_key(
        self, get_key: Callable[[MapSummary], Hashable]
    ) -> Iterator[tuple[int, int]]:
        """Yield the indices of volumes with equal, non-empty keys and similar page counts."""
        volumes_by_key = defaultdict(list)
        for index, volume in enumerate(self._volumes):
            if key := get_key(volume):
                volumes_by_key[key].append((len(volume), index))
        for group in volumes_by_key.values():
            for (smaller_size, first), (larger_size, second) in pairwise(sorted(group)):
                if smaller_size >= _MIN_SIZE_RATIO * larger_size:
                    yield first, second

    def _iter_pairs_by_page_lengths(self, groups: Any) -> Iterator[tuple[int, int]]:
        """Yield the indices of volumes whose pages have nearly equal word counts."""
        lengths = self._page_lengths
        shingles = [_compute_shingle_keys(volume_lengths) for volume_lengths in lengths]
        key_counts = [len(keys) for keys, _ in shingles]
        if not any(key_counts):
            return
        keys, offsets = (np.concatenate(arrays) for arrays in zip(*shingles, strict=True))
        del shingles
        indices = np.repeat(np.arange(len(lengths), dtype=np.int32), key_counts)
        sizes = np.array([volume_lengths.sum() for volume_lengths in lengths])[indices]
        # Among volumes that share a key, only those adjacent in size are compared.
        order = np.lexsort((sizes, keys))
        keys, offsets, indices, sizes = keys[order], offsets[order], indices[order], sizes[order]
        for row in np.flatnonzero(
            (keys[:-1] == keys[1:])
            & (indices[:-1] != indices[1:])
            & (sizes[:-1] >= _MIN_SIZE_RATIO * sizes[1:])
        ):
            first, second = indices[row : row + 2].tolist()
            if first in groups and second in groups and groups.connected(first, second):
                continue
            if _are_aligned(lengths[first], lengths[second], *offsets[row : row + 2].tolist()):
                yield first, second


def _get_edition_key(volume: MapSummary) -> tuple[str, ...] | None:
    record = volume.record
    title, author, part = (
        re.sub(r"[\W_]+", "", text.casefold())
        for text in (record.title, record.author, record.enumcron)
    )
    return (title, author, part) if title and author else None


def _compute_shingle_keys(lengths: IntArray) -> tuple[IntArray, IntArray]:
    """Return a hash of the gaps in each run of local minima of `lengths`, and each run's offset."""
    empty = np.zeros(0, np.int32)
    if len(lengths) < _MIN_PAGES:
        return empty, empty
    windows = sliding_window_view(lengths, 2 * _LOCAL_MINIMUM_RADIUS + 1)
    minima = np.flatnonzero(windows.argmin(axis=1) == _LOCAL_MINIMUM_RADIUS)
    if len(minima) < _MINIMA_PER_KEY:
        return empty, empty
    keys = np.correlate(np.diff(minima), 31 ** np.arange(_MINIMA_PER_KEY - 1))
    return (keys % 2147483647).astype(np.int32), minima[: len(keys)].astype(np.int32)


def _are_aligned(first: IntArray, second: IntArray, first_offset: int, second_offset: int) -> bool:
    """Return whether aligned page lengths differ by under a third of consecutive ones (medians)."""
    margin = min(first_offset, second_offset, _MIN_PAGES)
    first, second = first[first_offset - margin :], second[second_offset - margin :]
    size = min(len(first), len(second), 3 * _MIN_PAGES)
    first, second = first[:size], second[:size]
    return bool(3 * np.median(abs(first - second)) < np.median(abs(np.diff(first))))
