"""The tables of a corpus's included and excluded volumes."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.genres import CODES_BY_GENRE, get_broad_genre
from genremap.corpus.selection.filtering import Exclusion
from genremap.io.csv_reader import find_header, open_lines
from genremap.io.table_writer import unescape_formula, write_csv
from genremap.pages.maps.collection import MapSummary
from genremap.pages.maps.encoding import RECORD_ATTRIBUTE_BY_KEY
from genremap.pages.maps.sections import find_sections

if TYPE_CHECKING:
    import pandas as pd

VOLUMES_FILE = "volumes.csv"
EXCLUDED_FILE = "excluded.csv"

_CATALOGUE_COLUMNS = (
    *("recordid", "oclc", "locnum", "datetype", "startdate", "enddate"),
    *("imprintdate", "place", "enumcron"),
)
# The columns up to `totalpages` are those of Underwood (2015), section 5.5.3.
_VOLUME_COLUMNS = (
    *("htid", *_CATALOGUE_COLUMNS, "prob80precise", "genrepages", "totalpages"),
    *("title", "author", "inferreddate", "genrewords", "pageranges", "sourcetype"),
)
_EXCLUDED_COLUMNS = (
    *("htid", "reason", "confidence", "genrepages", "totalpages"),
    *("title", "author", "inferreddate"),
)
_TEXT_COLUMNS = ("htid", "recordid", "oclc", "title", "author")


def write_volumes_table(
    path: Path, volumes: Iterable[MapSummary], genre: str, source_type_by_id: Mapping[str, str]
) -> None:
    """Write volumes.csv, with one row for each volume in the corpus."""
    rows = ((*_create_row(volume, genre), source_type_by_id.get(volume.id)) for volume in volumes)
    write_csv(path, _VOLUME_COLUMNS, rows)


def write_excluded_table(path: Path, exclusions: Iterable[Exclusion], genre: str) -> None:
    """Write excluded.csv, with the most confident volumes first."""
    rows = [_create_excluded_row(exclusion, genre) for exclusion in exclusions]
    write_csv(path, _EXCLUDED_COLUMNS, sorted(rows, key=lambda row: (-(row[2] or 0), row[0])))


def read_corpus_table(path: Path) -> pd.DataFrame:
    """Read one of a corpus's tables, also as a spreadsheet saves it. Identifiers stay text."""
    import pandas as pd

    with prefix_input_errors(path), open_lines(path) as lines:
        if (header := find_header(lines, lambda names: "htid" in names)) is None:
            raise InputError("no header names the column htid")
        frame = pd.read_csv(
            io.StringIO("".join([header.delimiter.join(header.cells), "\n", *lines])),
            sep=header.delimiter,
            decimal="," if header.delimiter == ";" else ".",
            dtype=dict.fromkeys(_TEXT_COLUMNS, str),
            keep_default_na=False,
            na_values=[""],
        ).dropna(how="all", ignore_index=True)
    for column in frame.columns.intersection(list(_TEXT_COLUMNS)):
        frame[column] = frame[column].map(unescape_formula, na_action="ignore").astype(str)
    return frame


def _create_row(volume: MapSummary, genre: str) -> tuple[object, ...]:
    record, confidence = volume.record, volume.confidence.get(get_broad_genre(genre))
    codes = CODES_BY_GENRE[genre]
    runs = find_sections(genre if code in codes else "" for code in volume.genres)
    return (
        volume.id,
        *(getattr(record, RECORD_ATTRIBUTE_BY_KEY[key]) for key in _CATALOGUE_COLUMNS),
        confidence.probability if confidence else None,
        volume.count_pages(genre),
        len(volume),
        record.title,
        record.author,
        volume.year,
        volume.count_words(genre),
        # A spreadsheet would convert 3-12 to a date.
        " ".join(f"{run.first}..{run.last}" for run in runs if run.genre),
    )


def _create_excluded_row(
    exclusion: Exclusion, genre: str
) -> tuple[str, str, float | None, *tuple[object, ...]]:
    volume_id, reason, volume = exclusion
    if volume is None:
        return volume_id, reason, None, *[None] * (len(_EXCLUDED_COLUMNS) - 3)
    page_count = volume.count_pages(genre)
    confidence = volume.get_confidence(genre).probability if page_count else None
    catalogue_values = volume.record.title, volume.record.author, volume.year
    return volume_id, reason, confidence, page_count, len(volume), *catalogue_values
