"""Select the volumes of a corpus."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from genremap.core.errors import GenremapError
from genremap.core.genres import CORPUS_GENRES
from genremap.corpus.selection.precision_estimation import (
    PrecisionCurve,
    estimate_precision_curve,
    require_known_models,
)
from genremap.corpus.selection.years import YearRange
from genremap.pages.confidence import OutOfFoldResults
from genremap.pages.maps.collection import MapSummary

# The highest of the thresholds of Underwood's three published datasets.
DEFAULT_THRESHOLD = 0.70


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
