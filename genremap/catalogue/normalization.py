"""Normalization of the genre tags and dates in catalogue records of any format."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import fields, replace

from genremap.core.volume import Record

MAX_YEAR = 2100  # catalogues use 9999 for an unknown date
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
_MAX_SPAN_YEARS = 25
# In order of preference: a plausible year, YYYYMMDD, a decade, and any other four digits.
_YEAR_PATTERNS = [
    re.compile(rf"(?<![0-9]){pattern}")
    for pattern in (
        r"(1[4-9][0-9]{2}|20[0-9]{2})(?![0-9])",
        r"([12][0-9]{3})[01][0-9][0-3][0-9](?![0-9])",
        r"((?:1[4-9]|20)[0-9][-–u?x_])(?![0-9])",
        r"([12][,.'’\s]?[0-9]{3})(?![0-9])",
    )
]
# The end of a range: 1850-1900 or 1850-55, but not the month of 1850-05-01.
_RANGE_END = re.compile(r"[\]?\s]*(?:[-–—/]|to)[\s\[c]*([0-9]{4}|[0-9]{2})(?![-–/]?[0-9])")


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


def infer_year(start: str, end: str = "", date_type: str = "", imprint: str = "") -> int:
    """Return the year of publication for the dates of MARC field 008, or 0 if it is unknown."""
    start_match = re.fullmatch(r"([0-9]{3})([0-9u])", start)
    if not start_match or start == "9999" or "--" in imprint:
        return 0
    start_year = int(start_match[1] + start_match[2].replace("u", "0"))
    end_year = int(end) if re.fullmatch(r"[0-9]{4}", end) else 0
    if end_year - start_year > _MAX_SPAN_YEARS:
        return 0
    return end_year if date_type == "t" and 0 < end_year < start_year else start_year


def extract_year(date: str) -> str:
    """Return the year in a free-text `date` in MARC's form (`1892`, `188u`), or an empty string."""
    return _find_year(date)[0]


def parse_year(date: str) -> int:
    """Return the year of a free-text `date`, or 0 if it has none or spans more than 25 years.

    Accepted forms include `c1892.`, `[188-?]`, `1892-05-01`, `18920501`, `1,892` and `1892-95`.
    """
    start, end_offset = _find_year(date)
    range_end = _RANGE_END.match(date, end_offset)
    return infer_year(start, start[: 4 - len(range_end[1])] + range_end[1] if range_end else "")


def merge_records(base: Record, override: Record) -> Record:
    """Return `base` with each non-empty field of `override` substituted."""
    values = {
        field.name: value for field in fields(Record) if (value := getattr(override, field.name))
    }
    if base.inferred_date is None:
        values["inferred_date"] = override.inferred_date
    return replace(base, **values)


def _find_year(date: str) -> tuple[str, int]:
    """Return the year in MARC's form, and the offset in `date` at which it ends."""
    for pattern in _YEAR_PATTERNS:
        if match := pattern.search(date):
            return re.sub(r"\W", "", re.sub(r"[-–?x_]", "u", match[1])), match.end()
    return "", len(date)


def get_author_key(author: str) -> str:
    """Return a key that ignores case, accents, punctuation, dates and the order of names."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", author)).casefold()
    return " ".join(sorted(re.findall(r"[^\W_]+", _LIFE_DATES.sub("", letters))))
