"""sample.csv: drawing a corpus's pages for an annotator to check, and parsing the answers."""

import hashlib
import heapq
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from genremap.catalogue.id_matching import get_match_key
from genremap.core.errors import InputError
from genremap.core.genres import BIOGRAPHY, BROAD_GENRES, BROAD_OF, parse_genre_name
from genremap.core.ids import clean_id, is_hathi_id, unclean_id
from genremap.io.table_reader import Row, read_table
from genremap.io.table_writer import unescape_formula

if TYPE_CHECKING:
    from genremap.corpus.export.volume_loader import CorpusVolume

_PERIOD_YEARS = 50
_OPENING_CHARACTERS = 200

SAMPLE_FILE = "sample.csv"
ANSWER_COLUMN = "true_genre"
_REQUIRED_COLUMNS = ("htid", "page", "genre", ANSWER_COLUMN, "period", "period_pages")

# Each answer's keyboard shortcut in the browser, which is also valid in the table.
_ANSWER_KEYS = {
    genre: "t" if genre == "paratext" else genre[0] for genre in ("biography", *BROAD_GENRES)
}
_GENRE_BY_KEY = {key: genre for genre, key in _ANSWER_KEYS.items()}
_INTEGER = re.compile(r"(\d+|\d{1,3}(?:\W\d{3})+)(?:[.,]00?)?")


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


@dataclass(frozen=True)
class SampleRow:
    """One sampled page, as read from the table."""

    key: str  # from `format_row_key`
    volume_id: str
    page: int
    genre: str  # the corpus's genre
    answer: str  # as typed; empty if the page is unchecked
    period: str
    period_page_count: int
    draw_order: int | None  # None in a table without that column
    cells: Row

    @property
    def name(self) -> str:
        """The volume id and page, for messages."""
        return f"{self.volume_id}, page {self.page}"

    @cached_property
    def true_genre(self) -> str | None:
        """The genre that `answer` names, if it names one."""
        name = normalize_answer(self.answer)
        if name == "n" and self.genre == "nonfiction":
            return None  # "no" and "nonfiction" have opposite meanings here
        genre = self.genre if name in ("y", "yes") else _parse_genre(name)
        return "nonfiction" if genre == BIOGRAPHY != self.genre else genre

    @cached_property
    def is_correct(self) -> bool | None:
        """Whether the page has the corpus's genre, or None if `answer` is empty or invalid."""
        is_valid = self.true_genre or normalize_answer(self.answer) == "no"
        return self.true_genre == self.genre if is_valid else None

    @property
    def answer_error(self) -> str | None:
        """Why `answer` is invalid, or None if it is valid or empty."""
        if not self.answer or self.is_correct is not None:
            return None
        if normalize_answer(self.answer) == "n":
            reason = "which can mean 'no' or 'nonfiction': write one of those words"
        else:
            reason = f"and not one of {', '.join(BROAD_GENRES)}, a genre code, yes or no"
        return f"{ANSWER_COLUMN} is {self.answer!r}, {reason}"


def find_sample(sample: str | Path) -> Path:
    """Return the path of the sample table, given that path or its corpus directory."""
    path = Path(sample).expanduser()
    path = path / SAMPLE_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    return path


def get_answer_keys(corpus_genre: str) -> dict[str, str]:
    """Return the shortcut of each answer. Biography is an answer only in a corpus of biography."""
    return {
        genre: key for genre, key in _ANSWER_KEYS.items() if genre in (corpus_genre, *BROAD_GENRES)
    }


def read_sample(path: Path) -> tuple[list[SampleRow], list[str]]:
    """Return one row per sampled page in file order, and a message for each invalid row.

    Answers are not validated, because the answer log may replace them.
    """
    rows: dict[str, SampleRow] = {}
    period_page_counts: dict[str, int] = {}
    errors = []
    for cells in read_table(path, _REQUIRED_COLUMNS):
        if not cells["genre"] and not cells[ANSWER_COLUMN]:
            continue  # a note or a total below the table
        try:
            row = _parse_row(cells)
            if not rows.setdefault(row.key, row).answer:
                rows[row.key] = row
            if row.answer and rows[row.key].is_correct != row.is_correct:
                raise ValueError("the page is listed twice, with different answers")
            expected_count = period_page_counts.setdefault(row.period, row.period_page_count)
            if row.period_page_count != expected_count:
                raise ValueError(
                    f"period_pages is {row.period_page_count}, "
                    f"but {expected_count} in an earlier row of period {row.period!r}"
                )
        except ValueError as error:
            errors.append(f"{cells['htid']}, page {cells['page']}: {error}")
    return list(rows.values()), errors


def format_row_key(volume_id: str, page: int) -> str:
    """Return a key for the page that a spreadsheet round trip of `volume_id` preserves."""
    return f"{get_match_key(volume_id)}/{page}"


def normalize_answer(cell: str) -> str:
    """Return `cell` in lower case, without spaces or punctuation."""
    return re.sub(r"\W", "", cell.lower())


def _parse_row(cells: Row) -> SampleRow:
    if (genre := _parse_genre(normalize_answer(cells["genre"]))) is None:
        raise ValueError(f"genre is {cells['genre']!r}, and not one of {', '.join(BROAD_GENRES)}")
    if not (period_page_count := _parse_integer(cells, "period_pages")):
        raise ValueError("period_pages is 0, and must be at least 1")
    volume_id, page = clean_id(unescape_formula(cells["htid"])), _parse_integer(cells, "page")
    return SampleRow(
        key=format_row_key(volume_id, page),
        volume_id=volume_id,
        page=page,
        genre=genre,
        answer=cells[ANSWER_COLUMN],
        period=cells["period"],
        period_page_count=period_page_count,
        draw_order=_parse_integer(cells, "draw_order") if cells.get("draw_order") else None,
        cells=cells,
    )


def _parse_genre(name: str) -> str | None:
    if code := parse_genre_name(name):
        return BIOGRAPHY if code == "bio" else BROAD_OF[code]
    return name if name in _ANSWER_KEYS else _GENRE_BY_KEY.get(name)


def _parse_integer(cells: Row, column: str) -> int:
    if not (match := _INTEGER.fullmatch(cells[column])):
        raise ValueError(f"{column} is {cells[column]!r}, and not a whole number")
    return int(re.sub(r"\D", "", match[1]))
