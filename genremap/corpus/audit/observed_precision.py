"""A corpus's observed precision, from its checked sample (Underwood 2015, section 5.4)."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

from genremap.core.errors import InputError
from genremap.corpus.audit.answer_log import MergedSample, read_merged_sample
from genremap.corpus.audit.sample import SampleRow, find_sample

_Z_SCORE = NormalDist().inv_cdf(0.975)  # for a two-sided 95% interval

if TYPE_CHECKING:
    import pandas as pd


class ObservedPrecision(NamedTuple):
    """Precision by pages, with its 95% Wilson interval."""

    checked_count: int
    precision: float
    low: float
    high: float


@dataclass(frozen=True)
class AuditResult:
    """Observed precision, overall and by period. `str()` formats it as a table."""

    overall: ObservedPrecision  # over `periods`, each weighted by its page count in the corpus
    periods: dict[str, ObservedPrecision]
    unchecked_periods: list[str]
    unchecked_page_count: int
    skipped_page_count: int  # unchecked pages drawn before a checked page of the same period
    _sample: MergedSample = field(repr=False, compare=False)

    @property
    def warnings(self) -> list[str]:
        """The reasons why `overall` may not represent the whole corpus."""
        warnings = []
        if self.unchecked_periods:
            periods = ", ".join(self.unchecked_periods)
            warnings.append(f"The overall figure does not cover {periods}.")
        if self.skipped_page_count:
            warnings.append(
                f"Pages skipped in draw_order: {self.skipped_page_count:,}. "
                "Until they are checked, the checked pages may not be a random sample."
            )
        if unlisted_count := self._sample.unlisted_answer_count:
            warnings.append(
                f"Answers in the log for pages that the table does not list: {unlisted_count:,}. "
                "They are not counted."
            )
        return warnings

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per sampled page, with its answer from the table or from the log."""
        import pandas as pd

        return pd.DataFrame(
            [
                (row.volume_id, row.page, row.period, row.genre, row.true_genre, row.is_correct)
                for row in self._sample.rows
            ],
            columns=["htid", "page", "period", "genre", "true_genre", "is_correct"],
        ).astype({"is_correct": "boolean"})

    def __str__(self) -> str:
        lines = [f"{'Period':<12}{'Checked':>8}{'Precision':>11}  95% interval"]
        lines += [
            f"{period:<12}{observed.checked_count:>8}{observed.precision:>11.1%}  "
            f"{observed.low:.1%} to {observed.high:.1%}"
            for period, observed in (*self.periods.items(), ("overall", self.overall))
        ]
        if self.unchecked_page_count:
            lines.append(f"Pages not yet checked: {self.unchecked_page_count}.")
        return "\n".join([*lines, *self.warnings])


def audit(sample: str | Path) -> AuditResult:
    """Return the precision observed in a sample.csv, or a corpus's, and in its answer log.

    Raises InputError if an answer is invalid, or if the table and the log disagree about a page.
    """
    path = find_sample(sample)
    merged = read_merged_sample(path)
    if merged.errors:
        raise InputError(f"{path}: {merged.errors[0]}")
    if conflicts := [
        f"{row.name}: {merged.conflicts[row.key]}"
        for row in merged.rows
        if row.key in merged.conflicts
    ]:
        advice = "correct or clear each cell, or answer again in genremap review --audit"
        raise InputError("\n  ".join([f"{path}: answers are in conflict: {advice}", *conflicts]))
    if (result := estimate_precision(merged)) is None:
        raise InputError(f"{path}: no page has been checked yet: fill in its true_genre column")
    return result


def estimate_precision(sample: MergedSample) -> AuditResult | None:
    """Return the stratified estimate from the rows with a valid answer, or None without any."""
    rows_by_period: dict[str, list[SampleRow]] = defaultdict(list)
    for row in sample.rows:
        rows_by_period[row.period].append(row)

    periods, unchecked_page_count, skipped_page_count = {}, 0, 0
    for period, period_rows in sorted(rows_by_period.items()):
        checked = [row for row in period_rows if row.is_correct is not None]
        unchecked = [row for row in period_rows if row.is_correct is None]
        unchecked_page_count += len(unchecked)
        if checked:
            precision = sum(bool(row.is_correct) for row in checked) / len(checked)
            periods[period] = _add_interval(len(checked), precision, len(checked))
            last_order = max(row.draw_order or 0 for row in checked)
            skipped_page_count += sum(0 < (row.draw_order or 0) < last_order for row in unchecked)
    if not periods:
        return None

    page_counts = {period: rows_by_period[period][0].period_page_count for period in periods}
    total_page_count = sum(page_counts.values())
    strata = [(page_counts[period] / total_page_count, periods[period]) for period in periods]
    overall = _add_interval(
        sum(observed.checked_count for _, observed in strata),
        min(sum(weight * observed.precision for weight, observed in strata), 1.0),
        # Kish's effective sample size, which unequal weights reduce.
        1 / sum(weight**2 / observed.checked_count for weight, observed in strata),
    )
    unchecked_periods = sorted(rows_by_period.keys() - periods.keys())
    return AuditResult(
        overall, periods, unchecked_periods, unchecked_page_count, skipped_page_count, sample
    )


def _add_interval(checked_count: int, precision: float, effective_size: float) -> ObservedPrecision:
    """Return `precision` with Wilson's score interval for a sample of `effective_size`."""
    weight = _Z_SCORE**2 / effective_size
    center = (precision + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * precision * (1 - precision) + weight**2 / 4) / (1 + weight)
    return ObservedPrecision(
        checked_count, precision, max(center - radius, 0.0), min(center + radius, 1.0)
    )
