"""The result of `build_corpus`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from genremap.core.errors import Failure
from genremap.core.genres import BIOGRAPHY
from genremap.core.messages import format_count, format_examples
from genremap.corpus.export.page_extraction import PAGE_COUNTS, TEXT, TOKENS
from genremap.corpus.reader import EXCLUDED_FILE, VOLUMES_FILE, read_corpus_table
from genremap.corpus.selection.precision_estimation import PrecisionEstimate
from genremap.corpus.selection.screening import Duplicate, Outlier

if TYPE_CHECKING:
    import pandas as pd

UNMATCHED_FILE = "unmatched.csv"

_SOURCE_NAMES = {
    TEXT: "text",
    TOKENS: "unordered tokens (Extracted Features)",
    PAGE_COUNTS: "counts of a fixed vocabulary (.pg.tsv)",
}


class UnmatchedEntry(NamedTuple):
    """One row of unmatched.csv: an entry of `--ids` or `--exclude` that matched no map."""

    option: str
    entry: str
    reason: str


@dataclass
class ExportStatistics:
    """Totals over the exported volumes. All are empty if no sources were given."""

    source_type_by_id: dict[str, str] = field(default_factory=dict)
    word_counts_by_source_type: Counter[str] = field(default_factory=Counter)  # before cleaning
    removed_word_counts: Counter[str] = field(default_factory=Counter)  # by line type

    @property
    def volume_counts_by_source_type(self) -> Counter[str]:
        """The number of volumes of each source type."""
        return Counter(self.source_type_by_id.values())


class MatrixStatistics(NamedTuple):
    """The vocabulary size of the document-term matrix, and the cutoff that produced it."""

    term_count: int
    min_df: int


@dataclass(frozen=True, repr=False)
class Corpus:
    """A summary of a corpus that has been written. It can be used wherever its path can."""

    folder: Path  # a documented name
    genre: str
    ids: list[str]
    page_count: int
    threshold: float
    expected: PrecisionEstimate | None  # None for an empty corpus, and for biography
    basis: str | None  # the genre distribution that `expected` assumes
    exclusion_counts: dict[str, int]  # volume counts by reason
    outliers: list[Outlier]
    duplicates: list[Duplicate]
    failures: list[Failure]
    corrected_ids: list[str]  # the volumes in which labels override predictions
    unmatched_entries: list[UnmatchedEntry]
    export: ExportStatistics
    matrix: MatrixStatistics | None

    def to_frame(self) -> "pd.DataFrame":
        """Return volumes.csv, with one row per volume."""
        return read_corpus_table(self.folder / VOLUMES_FILE)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        headline = (
            f"{self.folder}: {self.page_count:,} pages of {self.genre} from "
            f"{format_count(len(self.ids), 'volume')}, "
            f"at a confidence of {self.threshold:g} or more."
        )
        lines = (*self._describe_precision(), *self._describe_export(), *self._describe_lists())
        return "\n".join([headline, *lines])

    def _describe_precision(self) -> Iterator[str]:
        if self.genre == BIOGRAPHY:
            yield (
                "The confidence is that of nonfiction. Precision has not been measured for "
                "biography: audit the sample."
            )
        if expected := self.expected:
            yield (
                f"Expected precision {expected.precision:.1%} and recall {expected.recall:.1%} "
                f"by words, {self.basis}."
            )
            if (lower_bound := expected.precision_lower_bound) < expected.precision:
                yield f"Promised precision, a lower bound: {lower_bound:.1%}."
            if explanation := expected.explain_low_bound(len(self.ids)):
                yield explanation

    def _describe_export(self) -> Iterator[str]:
        volume_counts = self.export.volume_counts_by_source_type
        word_counts = self.export.word_counts_by_source_type
        if self.ids and not volume_counts:
            yield "No text was exported: add --sources with the volumes that were mapped."
        if volume_counts.keys() - {TEXT}:
            is_mixed, descriptions = len(volume_counts) > 1, []
            for source_type, volume_count in volume_counts.most_common():
                text = f"{format_count(volume_count, 'volume')} of {_SOURCE_NAMES[source_type]}"
                if is_mixed and word_counts.total():
                    text += f", {word_counts[source_type] / word_counts.total():.0%} of the words"
                descriptions.append(text)
            yield f"{'Mixed sources' if is_mixed else 'Sources'}: {'; '.join(descriptions)}."
            yield (
                "Tokens and counts have no lines or word order, so their pages still include "
                "any footnotes and lines of other genres."
            )
        if removed := self.export.removed_word_counts:
            counts = (f"{count:,} {line_type}" for line_type, count in removed.most_common())
            yield f"Words removed, by line type (see --keep): {', '.join(counts)}."
        if self.matrix:
            yield (
                f"Matrix: {self.matrix.term_count:,} terms, each in "
                f"{format_count(self.matrix.min_df, 'volume')} or more."
            )

    def _describe_lists(self) -> Iterator[str]:
        if self.exclusion_counts:
            counts = (f"{count:,} {reason}" for reason, count in self.exclusion_counts.items())
            yield f"Left out, and listed in {EXCLUDED_FILE}: {', '.join(counts)}."
        for option in ("ids", "exclude"):
            entries = [row.entry for row in self.unmatched_entries if row.option == option]
            if entries:
                yield (
                    f"Entries of --{option} that matched no map, listed in {UNMATCHED_FILE}: "
                    f"{format_examples(entries)}."
                )
        for items, description in (
            (self.corrected_ids, "Volumes corrected by --labels"),
            (self.outliers, "Likely false positives, to check in ringers.csv"),
            (self.duplicates, "Likely second scans, to check in duplicates.csv"),
            (self.failures, "Failed, and listed in failures.csv"),
        ):
            if items:
                yield f"{description}: {len(items):,}."
