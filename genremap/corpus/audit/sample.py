"""A seeded sample of a corpus's pages, stratified by period, for an annotator to check."""

import hashlib
import heapq
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from genremap.core.ids import is_hathi_id, unclean_id
from genremap.corpus.export.volume_loader import CorpusVolume

_PERIOD_YEARS = 50
_OPENING_CHARACTERS = 200


class SampledPage(NamedTuple):
    """One row of sample.csv. The field names are its columns."""

    htid: str
    page: int
    sequence: int
    genre: str  # the corpus's
    true_genre: str  # filled in by the annotator
    period: str
    period_pages: int  # in the whole corpus
    title: str
    url: str
    opening: str
    draw_order: int  # from 1; restores the order after the table has been sorted


class PageSampler:
    """Reservoir sampling per period, with keys derived from the seed and the volume id.

    The sample therefore does not depend on the order in which volumes are added.
    """

    def __init__(self, genre: str, size: int, seed: int) -> None:
        self._genre, self._size, self._seed = genre, size, seed
        self._page_counts: Counter[str] = Counter()
        self._reservoirs: dict[str, list[tuple[float, SampledPage]]] = defaultdict(list)

    def add_volume(self, entry: CorpusVolume) -> None:
        """Offer each of the volume's corpus pages to its period's reservoir."""
        if not self._size:
            return
        period = _format_period(entry.summary.year)
        self._page_counts[period] += len(entry.pages)
        digest = hashlib.sha256(f"{self._seed} {entry.map.id}".encode()).digest()
        keys = np.random.default_rng(int.from_bytes(digest)).random(len(entry.pages))
        reservoir = self._reservoirs[period]
        min_key = reservoir[0][0] if len(reservoir) == self._size else -1
        for index in np.flatnonzero(keys > min_key):
            push = heapq.heappush if len(reservoir) < self._size else heapq.heappushpop
            push(reservoir, (float(keys[index]), self._create_row(entry, int(index), period)))

    def draw_sample(self) -> list[SampledPage]:
        """Return the sample, interleaving periods so that every prefix is also stratified."""
        ranked_pages = sorted(
            (rank, period, page)
            for period, reservoir in self._reservoirs.items()
            for rank, (_, page) in enumerate(sorted(reservoir, reverse=True))
        )
        return [
            page._replace(period_pages=self._page_counts[period], draw_order=draw_order)
            for draw_order, (_, period, page) in enumerate(ranked_pages[: self._size], 1)
        ]

    def _create_row(self, entry: CorpusVolume, index: int, period: str) -> SampledPage:
        volume, page = entry.map, entry.pages[index]
        sequence, content = volume.sequence[page], entry.contents[index] if entry.contents else ""
        url = f"https://babel.hathitrust.org/cgi/pt?id={unclean_id(volume.id)}&seq={sequence}"
        return SampledPage(
            htid=volume.id,
            page=page,
            sequence=sequence,
            genre=self._genre,
            true_genre="",
            period=period,
            period_pages=0,
            title=volume.record.title,
            url=url if is_hathi_id(volume.id) else "",
            opening=content[:_OPENING_CHARACTERS] if isinstance(content, str) else "",
            draw_order=0,
        )


def _format_period(year: int | None) -> str:
    if not year:
        return "undated"
    first_year = year - year % _PERIOD_YEARS
    return f"{first_year}-{first_year + _PERIOD_YEARS - 1}"
