"""Parsing sample.csv, the table of pages that an annotator checks."""

import re
from dataclasses import dataclass
from pathlib import Path

from genremap.core.errors import InputError
from genremap.core.genres import BROAD_GENRES, BROAD_OF, GENRE_OF
from genremap.core.ids import clean_id
from genremap.io.csv_reader import Row, read_table
from genremap.io.csv_writer import unescape_formula

SAMPLE_FILE = "sample.csv"
ANSWER_COLUMN = "true_genre"
REQUIRED_COLUMNS = ("htid", "page", "genre", ANSWER_COLUMN, "period", "period_pages")

# Each answer's keyboard shortcut in the browser, which is also valid in the table.
_ANSWER_KEYS = {
    genre: "t" if genre == "paratext" else genre[0] for genre in ("biography", *BROAD_GENRES)
}
_GENRE_BY_NAME = {
    **{genre: genre for genre in _ANSWER_KEYS},
    **{key: genre for genre, key in _ANSWER_KEYS.items()},
    **{
        code: "biography" if genre == "bio" else BROAD_OF[genre] for code, genre in GENRE_OF.items()
    },
    **dict.fromkeys(("frontmatter", "backmatter", "advertisements"), "paratext"),
}
_INTEGER = re.compile(r"(\d+|\d{1,3}(?:\W\d{3})+)(?:[.,]00?)?")


@dataclass(frozen=True)
class SampleRow:
    """One sampled page."""

    key: str  # from `parse_row_key`
    volume_id: str
    page: int
    genre: str  # the corpus's genre
    answer: str  # the true_genre cell as typed; empty if the page is unchecked
    true_genre: str | None  # the genre that `answer` names, if it names one
    is_correct: bool | None  # None if `answer` is empty or invalid
    period: str
    period_page_count: int
    draw_order: int | None  # None in a table without that column
    cells: Row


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

    A row whose only invalid cell is its answer is returned as unchecked.
    """
    rows: dict[str, SampleRow] = {}
    period_page_counts: dict[str, int] = {}
    errors = []
    for cells in read_table(path, REQUIRED_COLUMNS):
        if not cells["genre"] and not cells[ANSWER_COLUMN]:
            continue  # a note or a total below the table
        try:
            row = _parse_row(cells)
            if not rows.setdefault(row.key, row).answer:
                rows[row.key] = row
            _validate_answer(row)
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


def parse_row_key(cells: Row) -> str:
    """Return the row's volume id and page as a key that a spreadsheet round trip preserves.

    Raises ValueError if the page is not an integer.
    """
    return f"{normalize_sample_id(cells['htid'])}/{_parse_integer(cells, 'page')}"


def normalize_sample_id(text: str) -> str:
    """Return the cleaned id, without the leading zeros that spreadsheets drop from a number."""
    return re.sub(r"^0+(?=\d+$)", "", clean_id(unescape_formula(text)))


def _parse_row(cells: Row) -> SampleRow:
    if (genre := _GENRE_BY_NAME.get(_normalize_name(cells["genre"]))) is None:
        raise ValueError(f"genre is {cells['genre']!r}, and not one of {', '.join(BROAD_GENRES)}")
    if not (period_page_count := _parse_integer(cells, "period_pages")):
        raise ValueError("period_pages is 0, and must be at least 1")
    name = _normalize_name(cells[ANSWER_COLUMN])
    true_genre = genre if name in ("y", "yes") else _GENRE_BY_NAME.get(name)
    if name == "n" and genre == "nonfiction":
        true_genre = None  # "no" and "nonfiction" have opposite meanings here
    elif true_genre == "biography" and genre != "biography":
        true_genre = "nonfiction"
    return SampleRow(
        key=parse_row_key(cells),
        volume_id=clean_id(unescape_formula(cells["htid"])),
        page=_parse_integer(cells, "page"),
        genre=genre,
        answer=cells[ANSWER_COLUMN],
        true_genre=true_genre,
        is_correct=true_genre == genre if true_genre or name == "no" else None,
        period=cells["period"],
        period_page_count=period_page_count,
        draw_order=_parse_integer(cells, "draw_order") if cells.get("draw_order") else None,
        cells=cells,
    )


def _validate_answer(row: SampleRow) -> None:
    if not row.answer or row.is_correct is not None:
        return
    if _normalize_name(row.answer) == "n":
        reason = "which can mean 'no' or 'nonfiction': write one of those words"
    else:
        reason = f"and not one of {', '.join(BROAD_GENRES)}, a genre code, yes or no"
    raise ValueError(f"{ANSWER_COLUMN} is {row.answer!r}, {reason}")


def _normalize_name(cell: str) -> str:
    return re.sub(r"\W", "", cell.lower())


def _parse_integer(cells: Row, column: str) -> int:
    if not (match := _INTEGER.fullmatch(cells[column])):
        raise ValueError(f"{column} is {cells[column]!r}, and not a whole number")
    return int(re.sub(r"\D", "", match[1]))
