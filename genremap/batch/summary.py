"""The account of a run: what became of every file under its inputs."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from genremap.catalogue.collector import CatalogueReport
from genremap.core.errors import Failure
from genremap.core.messages import escape_control_characters, format_examples
from genremap.sources.loader import Skipped


@dataclass(repr=False)
class RunSummary:
    """Counts of the volumes that succeeded, and details of all other input files."""

    succeeded: int = 0  # includes `written` and `up_to_date`
    written: int = 0
    up_to_date: int = 0
    failures: list[Failure] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    # Counts of files that are not expected to be volumes, by a plural noun such as "images".
    ignored: Counter[str] = field(default_factory=Counter)
    catalogues: list[CatalogueReport] = field(default_factory=list)
    failure_table: Path | None = None
    skipped_table: Path | None = None

    def __repr__(self) -> str:
        return (
            f"<RunSummary: {self.succeeded:,} succeeded ({self.written:,} written, "
            f"{self.up_to_date:,} up to date). {self.format_remainder()}>"
        )

    def add_skipped(self, skipped: Skipped) -> None:
        """Count `skipped` if it is routine, and list it otherwise."""
        if skipped.is_ignored:
            self.ignored[skipped.reason] += skipped.file_count
        else:
            self.skipped.append(skipped)

    def format_remainder(self) -> str:
        """Return the part of the summary line on failed, skipped and ignored files."""
        text = f"Failed: {len(self.failures):,}{_format_location(self.failure_table)}."
        text += f" Skipped: {sum(item.file_count for item in self.skipped):,}"
        if self.skipped:
            names = format_examples((item.path.name for item in self.skipped), len(self.skipped))
            text += f" ({names}){_format_location(self.skipped_table)}"
        text += "."
        if self.ignored:
            counts = (f"{reason} ({count:,})" for reason, count in self.ignored.most_common())
            text += f"\nIgnored: {', '.join(counts)}."
        return text

    def format_skipped(self) -> str:
        """Return the first few skipped files with their reasons."""
        return format_examples(map(format_skipped_item, self.skipped), len(self.skipped))


def format_skipped_item(skipped: Skipped) -> str:
    """Return the path of `skipped`, the count of any further files, and the reason."""
    others = f" and {skipped.file_count - 1:,} more" if skipped.file_count > 1 else ""
    return escape_control_characters(f"{skipped.path}{others} ({skipped.reason})")


def _format_location(table: Path | None) -> str:
    return f", listed in {escape_control_characters(table)}" if table else ""
