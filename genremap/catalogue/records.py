"""Catalogue records from table rows, and the normalization and merging of records."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from genremap.core.numerals import extract_year, infer_year, parse_year
from genremap.core.volume import UNKNOWN_DATE_SOURCE, Record
from genremap.io.spreadsheet_reader import format_cell
from genremap.io.table_reader import Row, normalize_column_name

_LIFE_DATES = re.compile(r"[,(] ?1\d{3}\?? ?[-–] ?(\d{4})?")

# Underwood's genre tags and their synonyms: MARC genre terms, their codes, and genremap's codes.
_SYNONYMS = {
    "Fiction": "fic",
    "NotFiction": "not fiction, nonfiction, non-fiction, non",
    "Novel": "nov",
    "Short stories": "short story, sho",
    "Poetry": "poe",
    "Drama": "dra",
    "Biography": "bio",
    "Autobiography": "aut",
    "Memoir": "mem",
    "Letters": "letter, let",
    "Essays": "essay, ess",
    "Speeches": "speech, spe",
    "Humor": "hum",
    "Bibliographies": "bibliography, bib",
    "Catalog": "cat",
    "Dictionary": "dic",
    "Directories": "directory, dir",
    "Encyclopedia": "enc",
    "Handbooks": "handbook, han",
    "Indexes": "index, ind",
    "Statistics": "sta",
    "Calendars": "calendar, cal",
    "Legal articles": "legal article",
    "Legal cases": "legal case and case notes",
    "Government publication": "gov",
    "UnknownGenre": "",
    "ContainsBiogMaterial": "",
}
_TAGS_BY_NAME = {
    name: tag
    for tag, names in _SYNONYMS.items()
    for name in [tag.lower(), *names.split(", ")]
    if name
}
_GENRE_URI = "id.loc.gov/vocabulary/marcgt/"
# The column names for each field, in order of preference. Spaces, punctuation and a Dublin Core
# prefix in a header are ignored.
_COLUMN_NAMES = {
    "id": "htid htitemid volumeid hathiid hathitrustid docid id identifier handleurl ids htids "
    "volumeids bookid textid documentid itemid iaid gutenbergid barcode filename file "
    "filepath path",
    "title": "title booktitle fulltitle maintitle shorttitle titles",
    "author": "author authors creator authorname creators mainauthor",
    "date": "inferreddate year date pubdate publicationyear yearofpublication yearpublished "
    "publishedyear publishyear pubyear publicationdate dateofpublication datepublished "
    "publisheddate publishdate published dateissued issued firstpublished firstpub",
    "genre": "genretags genres genre genreform literaryform",
    "language": "language lang languages languagecode",
    "recordid": "recordid htbibkey",
    "oclc": "oclc oclcnum oclcnumber",
    "locnum": "locnum lcc callnumber",
    "datetype": "datetype",
    "startdate": "startdate rightsdateused",
    "enddate": "enddate",
    "imprintdate": "imprintdate textdate",
    "place": "place pubplace placeofpublication publicationplace",
    "enumcron": "enumcron",
}
_MISSING_VALUES = {"<blank>", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-"}


def normalize_genre_tags(terms: Iterable[str]) -> frozenset[str]:
    """Return Underwood's tags for genre `terms`, given in any letter case or as URIs."""
    tags = set()
    for term in terms:
        # Brackets and quotation marks remain when a Python list has been written to a cell.
        name = unicodedata.normalize("NFKC", term).strip().rstrip(".,;").strip("[]'\" ").lower()
        if name.startswith(("http:", "https:", "urn:")):
            tags.add(_TAGS_BY_NAME.get(name.partition(_GENRE_URI)[2], ""))
        else:
            tags.add(_TAGS_BY_NAME.get(name, name.capitalize()))
    return frozenset(tags - {""})


def merge_records(base: Record, override: Record) -> Record:
    """Return `base` with each non-empty field of `override` substituted."""
    values = {
        field.name: value for field in fields(Record) if (value := getattr(override, field.name))
    }
    if base.inferred_date is None:
        values["inferred_date"] = override.inferred_date
    if override.inferred_date:
        # Every reader names its date's source, so a record that names none is a catalogue's.
        is_confirmed = (
            override.date_source == UNKNOWN_DATE_SOURCE
            and override.inferred_date == base.inferred_date
        )
        values["date_source"] = (
            base.date_source if is_confirmed else override.date_source or "catalogue"
        )
    return replace(base, **values)


def get_author_key(author: str) -> str:
    """Return a key that ignores case, accents, punctuation, dates and the order of names."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", author)).casefold()
    return " ".join(sorted(re.findall(r"[^\W_]+", _LIFE_DATES.sub("", letters))))


@lru_cache(maxsize=64)
def map_columns(columns: tuple[str, ...]) -> dict[str, list[str]]:
    """Return, for each field, the normalized `columns` that supply it, in order of preference."""
    keys = {column: re.sub(r"^dc(?:terms)?[.:_]|[\W_]", "", column) for column in columns}
    columns_by_field = {
        field: [column for name in names.split() for column in columns if keys[column] == name]
        for field, names in _COLUMN_NAMES.items()
    }
    # Only in HathiTrust's own tables is `description` the number of a volume in its set.
    if {"ht_bib_key", "description"} <= keys.keys():
        columns_by_field["enumcron"] = ["description"]
    return columns_by_field


def has_id_column(header: list[str]) -> bool:
    """Return whether the normalized column names in `header` include an id column."""
    return bool(map_columns(tuple(header))["id"])


def get_row_id(row: Row) -> str:
    """Return the first non-empty id cell of `row` as written, or an empty string."""
    return get_field(row, "id")


def get_field(row: Row, field: str) -> str:
    """Return the first non-empty cell of `row` that supplies `field`, or an empty string."""
    return get_first_cell(row, map_columns(tuple(row))[field])


def get_first_cell(row: Row, columns: Iterable[str]) -> str:
    """Return the first cell of `row` among `columns` that is not a missing value."""
    for column in columns:
        if (cell := row.get(column)) and cell not in _MISSING_VALUES:
            return cell
    return ""


def parse_row_record(row: Row) -> Record:
    """Return the record that the recognized columns of `row` describe."""
    values: dict[str, Any] = {
        field: get_first_cell(row, columns) for field, columns in map_columns(tuple(row)).items()
    }
    _, date, genres = (values.pop(field) for field in ("id", "date", "genre"))
    if date:
        year = parse_year(date)
    else:
        start, end = extract_year(values["startdate"]), extract_year(values["enddate"])
        end = end or values["enddate"][:4]
        year = infer_year(start, end, values["datetype"], values["imprintdate"])
    tags = normalize_genre_tags(re.split(r"[;,|\n]", genres))
    for field in ("title", "author"):
        values[field] = unicodedata.normalize("NFC", " ".join(values[field].split()))
    return Record(inferred_date=year, genre_tags=tags, **values)


def convert_to_row(fields: Mapping[Any, object]) -> Row:
    """Return typed `fields` as a row. A list becomes one cell, separated by semicolons."""
    return {
        normalize_column_name(str(name)): format_cell(value).strip()
        for name, value in fields.items()
    }


def get_record_columns(columns: Sequence[str]) -> list[str]:
    """Return the normalized `columns` that supply a field of a record, in order of field."""
    columns_by_field = map_columns(tuple(columns))
    return [
        column for field in _COLUMN_NAMES if field != "id" for column in columns_by_field[field]
    ]
