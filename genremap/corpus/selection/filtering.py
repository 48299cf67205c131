"""Select the volumes of a corpus by id, year, size and confidence."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

from genremap.core.errors import GenremapError
from genremap.core.genres import CORPUS_GENRES
from genremap.corpus.selection.precision_estimation import (
    PrecisionCurve,
    estimate_precision_curve,
    require_known_models,
)
from genremap.pages.confidence import OutOfFoldResults
from genremap.pages.maps.collection import MapSummary

# The highest of the thresholds of Underwood's three published datasets.
DEFAULT_THRESHOLD = 0.70
type Years = str | int | range | Sequence[int | str | None] | None
type YearRange = tuple[int | None, int | None]  # inclusive; None is unbounded

_RANGE_PATTERN = re.compile(r"(\d{4})?(?:[-–—:]|\.\.|to)(\d{4})?")
_PERIOD_PATTERN = re.compile(r"(\d{3}0)['’]?s")


class UnreachablePrecisionError(GenremapError):
    """No threshold has a precision lower bound that reaches the requested precision."""


@dataclass(frozen=True)
class ThresholdCriterion:
    """A minimum confidence, or a precision from which to derive one."""

    threshold: float | None = None
    precision: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.precision is not None:
            raise GenremapError("give a threshold or a precision, not both")
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise GenremapError(f"{name}={value!r} must be a number from 0 to 1, such as 0.9")

    def resolve_threshold(self, curve: PrecisionCurve | None, genre: str) -> float:
        """Return the minimum confidence for `genre`, whose precision curve is `curve`."""
        if self.precision is None or curve is None:
            return DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        require_known_models(curve)
        if estimate := curve.find_threshold_for_precision(self.precision):
            return estimate.threshold
        best = curve.max_precision_estimate
        raise UnreachablePrecisionError(
            f"a precision of {100 * self.precision:g}% cannot be reached for {genre} in this "
            f"collection. The most that can be promised is {best.precision_lower_bound:.1%}, "
            f"with --threshold {best.threshold:.2f} (expected precision {best.precision:.1%}, "
            f"recall {best.recall:.1%})"
        )


@dataclass(frozen=True)
class FilterCriteria:
    """The conditions that a volume must meet. `genre` is one of SELECTABLE_GENRES."""

    genre: str
    threshold_criterion: ThresholdCriterion
    years: YearRange = (None, None)
    min_pages: int = 1
    excluded_ids: Set[str] = frozenset()
    requested_ids: Set[str] | None = None

    def __post_init__(self) -> None:
        if self.threshold_criterion.precision is not None and self.genre not in CORPUS_GENRES:
            raise GenremapError(
                f"no precision has been measured for {self.genre}, so none can be promised: "
                "choose a --threshold, and audit the corpus"
            )

    def get_scope_exclusion_reason(self, volume: MapSummary) -> str | None:
        """Return why `volume` is outside the collection, whatever its genre, or None."""
        if self.requested_ids is not None and volume.id not in self.requested_ids:
            return "not in the list of ids"
        if volume.id in self.excluded_ids:
            return "excluded"
        if volume.out_of_scope:
            return "out of scope"
        if self.years == (None, None):
            return None
        if not volume.year:
            return "undated"
        first, last = self.years
        is_in_range = (first or 0) <= volume.year and (last is None or volume.year <= last)
        return None if is_in_range else "of other years"

    def get_genre_exclusion_reason(self, volume: MapSummary, threshold: float) -> str | None:
        """Return why the map of `volume` does not qualify at `threshold`, or None."""
        page_count = volume.count_pages(self.genre)
        if not page_count:
            return f"without {self.genre}"
        if page_count < self.min_pages:
            return "with too few pages"
        is_confident = volume.get_confidence(self.genre).probability >= threshold
        return None if is_confident else "below the threshold"


class Exclusion(NamedTuple):
    """A volume that is not in the corpus. `summary` is None if it has no usable map."""

    id: str
    reason: str
    summary: MapSummary | None


@dataclass(frozen=True)
class Selection:
    """The result of `select_volumes`. `curve` is None if precision cannot be estimated."""

    volumes: list[MapSummary]
    exclusions: list[Exclusion]
    threshold: float
    curve: PrecisionCurve | None


def select_volumes(
    volumes: Iterable[MapSummary], criteria: FilterCriteria, models: Mapping[str, OutOfFoldResults]
) -> Selection:
    """Partition `volumes` by `criteria`. `models` has out-of-fold results by model hash."""
    exclusions = []

    def accept_volume(volume: MapSummary, reason: str | None) -> bool:
        if reason:
            exclusions.append(Exclusion(volume.id, reason, volume))
        return not reason

    in_scope = [
        volume
        for volume in volumes
        if accept_volume(volume, criteria.get_scope_exclusion_reason(volume))
    ]
    # Out-of-fold results do not separate biography from other nonfiction.
    has_estimate = criteria.genre in CORPUS_GENRES
    curve = estimate_precision_curve(in_scope, criteria.genre, models) if has_estimate else None
    threshold = criteria.threshold_criterion.resolve_threshold(curve, criteria.genre)
    selected = [
        volume
        for volume in in_scope
        if accept_volume(volume, criteria.get_genre_exclusion_reason(volume, threshold))
    ]
    return Selection(selected, exclusions, threshold, curve)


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
