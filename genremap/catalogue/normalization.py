"""Normalization of the genre tags and dates in catalogue records of any format."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import fields, replace

from genremap.core.volume import Record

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
    return replace(base, **values)


def get_author_key(author: str) -> str:
    """Return a key that ignores case, accents, punctuation, dates and the order of names."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", author)).casefold()
    return " ".join(sorted(re.findall(r"[^\W_]+", _LIFE_DATES.sub("", letters))))
