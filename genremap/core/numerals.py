"""Parsing of years and Roman numerals."""

import re
from itertools import pairwise

MAX_YEAR = 2100  # catalogues use 9999 for an unknown date
# A year in which a book can have been printed.
PRINTED_YEAR = re.compile(r"(?<![0-9])((?:1[4-9]|20)[0-9]{2})(?![0-9])")
_MAX_SPAN_YEARS = 25
# In order of preference: a plausible year, YYYYMMDD, a decade, and any other four digits.
_YEAR_PATTERNS = (
    PRINTED_YEAR,
    re.compile(r"(?<![0-9])([12][0-9]{3})[01][0-9][0-3][0-9](?![0-9])"),
    re.compile(r"(?<![0-9])((?:1[4-9]|20)[0-9][-–u?x_])(?![0-9])"),
    re.compile(r"(?<![0-9])([12][,.'’\s]?[0-9]{3})(?![0-9])"),
)
# The end of a range: 1850-1900 or 1850-55, but not the month of 1850-05-01.
_RANGE_END = re.compile(r"[\]?\s]*(?:[-–—/]|to)[\s\[c]*([0-9]{4}|[0-9]{2})(?![-–/]?[0-9])")
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100, "d": 500, "m": 1000}


def parse_roman_numeral(numeral: str) -> int:
    """Return the value of `numeral`, in any letter case. Spaces and punctuation are ignored."""
    values = [_ROMAN_VALUES[letter] for letter in numeral.lower() if letter in _ROMAN_VALUES]
    return sum(-value if value < after else value for value, after in pairwise([*values, 0]))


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


def _find_year(date: str) -> tuple[str, int]:
    """Return the year in MARC's form, and the offset in `date` at which it ends."""
    for pattern in _YEAR_PATTERNS:
        if match := pattern.search(date):
            return re.sub(r"\W", "", re.sub(r"[-–?x_]", "u", match[1])), match.end()
    return "", len(date)
