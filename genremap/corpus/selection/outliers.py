"""Flag likely false positives by size, title and catalogue tags (Underwood 2015, section 5.4)."""

import re
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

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


class Outlier(NamedTuple):
    """One row of ringers.csv, in the order of OUTLIER_COLUMNS."""

    id: str
    reason: str
    genre_page_count: int
    total_page_count: int
    title: str
    author: str


def find_outliers(volumes: Sequence[MapSummary], genre: str) -> list[Outlier]:
    """Return the flagged volumes, by descending number of pages of `genre`."""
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
