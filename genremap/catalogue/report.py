"""The report of how a catalogue was matched to the volumes of a run."""

from dataclasses import dataclass, field

from genremap.core.messages import format_count, format_examples

_MAX_LISTED_PROBLEMS = 20


@dataclass
class CatalogueReport:
    """What was read from one catalogue. The column lists are empty unless it is a table."""

    name: str
    volume_count: int  # in the run
    matched_count: int = 0  # of volumes that have a record in this catalogue
    id_column: str = ""
    used_columns: list[str] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)
    unmatched_count: int = 0  # of rows or records that match no volume; 0 for a Hathifile
    unmatched_examples: list[str] = field(default_factory=list)
    # Invalid records, unreadable dates, ambiguous ids and rows that conflict.
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        volumes = format_count(self.volume_count, "volume")
        text = f"{self.name}: {self.matched_count:,} of {volumes} matched"
        text += f" a record by the column {self.id_column}." if self.id_column else " a record."
        if self.used_columns or self.ignored_columns:
            text += f" Columns used: {', '.join(self.used_columns) or 'none'}."
        if self.ignored_columns:
            text += f" Columns ignored: {format_examples(self.ignored_columns, limit=8)}."
        if self.unmatched_count:
            examples = format_examples(self.unmatched_examples, self.unmatched_count)
            text += f" Records that match no volume: {examples}."
        lines = [text, *self.problems[:_MAX_LISTED_PROBLEMS]]
        if len(self.problems) > _MAX_LISTED_PROBLEMS:
            lines.append(f"and {len(self.problems) - _MAX_LISTED_PROBLEMS:,} more problems")
        return "\n  ".join(lines)
