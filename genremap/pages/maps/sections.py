"""Runs of consecutive pages with the same genre code."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from genremap.core.genres import GENRE_BY_CODE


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
