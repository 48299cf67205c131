"""The fields of a genre map, and the values derived from them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from genremap.core.array_types import FloatArray
from genremap.core.genres import CODES_BY_GENRE, GENRE_BY_CODE, GENRES, GENRES_OF, resolve_genre
from genremap.core.volume import Pagination, Record
from genremap.layout.migration import PageProfile
from genremap.pages.confidence import Confidence


class Section(NamedTuple):
    """A run of pages. `first` and `last` are inclusive page indices."""

    first: int
    last: int
    genre: str

    def __str__(self) -> str:
        pages = f"{self.first}-{self.last}" if self.last > self.first else str(self.first)
        return f"{pages} {GENRE_BY_CODE[self.genre]}"


def find_sections(genres: Iterable[str]) -> list[Section]:
    """Return the maximal runs of equal values in `genres`."""
    sections, first = [], 0
    for genre, run in groupby(genres):
        length = len(list(run))
        sections.append(Section(first, first + length - 1, genre))
        first += length
    return sections


@dataclass(frozen=True, repr=False, eq=False)
class MapData:
    """Page indices start at 0. Underwood's published maps lack the fields after `record`."""

    id: str
    genres: list[str]  # one code from GENRES per page
    confidence: dict[str, Confidence]  # for "overall", and each of CORPUS_GENRES that occurs
    record: Record = field(default_factory=Record)
    model_name: str | None = None
    model_hash: str | None = None
    trained_on: bool = False  # whether this volume is in the model's training set
    fingerprint: str | None = None
    words: list[int] | None = None  # one word count per page
    probabilities: FloatArray | None = None  # pages x GENRES
    out_of_scope: str | None = None
    pagination: Pagination = field(default_factory=Pagination)

    def __len__(self) -> int:
        return len(self.genres)

    @property
    def page_profile(self) -> PageProfile:
        """What stored labels are checked against, and migrated to."""
        return PageProfile(len(self), self.fingerprint, self.words, self.pagination)

    @property
    def sections(self) -> list[Section]:
        """The runs of consecutive pages with the same code."""
        return find_sections(self.genres)

    @property
    def genre_counts(self) -> dict[str, int]:
        """Page counts by code. As in the published maps, `non` includes the `bio` pages."""
        return _count_pages_by_code(self.genres)

    @property
    def main_genre(self) -> str:
        """The code with the most pages, ignoring paratext. `bio` counts as `non`."""
        return find_main_genre(self.genres)

    @property
    def sequence(self) -> list[int]:
        """The scan number of each page."""
        return self.pagination.sequence or list(range(1, len(self) + 1))

    def pages_of(self, genre: str) -> list[int]:
        """Return the indices of the pages of `genre`, a name (`"poetry"`) or a code (`"poe"`).

        `"nonfiction"` and `"non"` include the pages of biography.
        """
        codes = CODES_BY_GENRE[resolve_genre(genre, tuple(CODES_BY_GENRE))]
        return [page for page, code in enumerate(self.genres) if code in codes]


def find_main_genre(genres: list[str]) -> str:
    """Return the most frequent code in `genres`, counting `bio` as `non`.

    The result is paratext only if every page is: a licence or an index can outnumber a short work.
    """
    counts = _count_pages_by_code(genres)
    codes = [code for code in GENRES if code in counts]
    return max(codes, key=lambda code: (code not in GENRES_OF["paratext"], counts[code]))


def _count_pages_by_code(genres: list[str]) -> dict[str, int]:
    counts = Counter(genres)
    counts["non"] += counts["bio"]
    return dict(+counts)
