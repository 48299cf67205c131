"""Parse the `years` argument."""

import re
from collections.abc import Sequence
from numbers import Integral

from genremap.core.errors import GenremapError

type Years = str | int | range | Sequence[int | str | None] | None
type YearRange = tuple[int | None, int | None]  # inclusive; None is unbounded

_RANGE_PATTERN = re.compile(r"(\d{4})?(?:[-–—:]|\.\.|to)(\d{4})?")
_PERIOD_PATTERN = re.compile(r"(\d{3}0)['’]?s")


def parse_years(years: Years) -> YearRange:
    """Return the inclusive range that `years` denotes.

    Accepts `"1800-1850"`, `"1800-"`, `"-1850"`, `"1850"`, `"1850s"`, `1850`, `range(1800, 1851)`,
    and a pair such as `(1800, None)`.
    """
    try:
        first, last = _parse_bounds(years)
    except TypeError, ValueError:
        raise GenremapError(
            f"years={years!r} is not a range of years: write 1800-1850, 1800-, -1850 or 1850"
        ) from None
    if first is not None and last is not None and first > last:
        raise GenremapError(f"years={first}-{last} starts after it ends")
    return first, last


def _parse_bounds(years: Years) -> YearRange:
    if years is None:
        return None, None
    if isinstance(years, range):
        if years.step != 1:
            raise ValueError(years)
        return years.start, years.stop - 1
    if not isinstance(years, str | int | Integral):
        first, last = years
        return _parse_year(first), _parse_year(last)
    text = "".join(str(years).lower().split())
    if (match := _RANGE_PATTERN.fullmatch(text)) and any(match.groups()):
        return _parse_year(match[1]), _parse_year(match[2])
    # "1800s" is ambiguous between a decade and a century.
    if (match := _PERIOD_PATTERN.fullmatch(text)) and int(match[1]) % 100:
        return int(match[1]), int(match[1]) + 9
    if not re.fullmatch(r"\d{4}", text):
        raise ValueError(years)
    return int(text), int(text)


def _parse_year(year: int | str | None) -> int | None:
    return None if year is None else int(year)
