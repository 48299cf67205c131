"""Assignment of one catalogue's entries to the volumes of a run, and the report of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from genremap.catalogue.formats import RecordEntry
from genremap.catalogue.id_matching import IdMatcher
from genremap.catalogue.records import (
    get_field,
    get_first_cell,
    get_record_columns,
    map_columns,
    merge_records,
    parse_row_record,
)
from genremap.core.errors import InputError
from genremap.core.ids import clean_id
from genremap.core.messages import MAX_EXAMPLES, format_count, format_examples
from genremap.core.numerals import extract_year
from genremap.core.volume import Record
from genremap.io.table_reader import Row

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


class RecordCollector:
    """Keeps the records that match a volume, and reports on the others."""

    def __init__(self, name: str, matcher: IdMatcher) -> None:
        self.matcher = matcher
        self.report = CatalogueReport(name, len(matcher.volume_ids))
        # By volume id. Records whose id matches only inexactly are used if there is no other.
        self._exact_records: dict[str, list[Record]] = defaultdict(list)
        self._inexact_records: dict[str, list[Record]] = defaultdict(list)
        self._is_table = False

    def add_record(self, entries: Iterable[str], create_record: Callable[[str], Record]) -> None:
        """Add a record that has the ids `entries`. `create_record` receives a matching entry."""
        entries = list(entries)
        is_matched = False
        for entry in entries:
            candidates = self.matcher.find_candidates(entry)
            if len(candidates) == 1:
                is_matched, is_exact = True, candidates[0] == clean_id(entry)
                records = self._exact_records if is_exact else self._inexact_records
                records[candidates[0]].append(create_record(entry))
            elif candidates:
                self.add_problem(f"{entry}: {self.matcher.explain_mismatch(entry)}")
        if not is_matched:
            self._count_unmatched(entries[-1] if entries else "")

    def add_problem(self, message: str) -> None:
        """Report an invalid or ambiguous part of the catalogue."""
        self.report.problems.append(message)

    def add_entries(self, entries: Iterable[Row | RecordEntry]) -> None:
        """Add records and rows. The id column of the rows is the one that matches most volumes."""
        matched_rows: list[Row] = []
        unmatched_rows: list[Row] = []  # a sample
        columns: dict[str, None] = {}
        ids_by_column: dict[str, set[str]] = defaultdict(set)
        for row in entries:
            if isinstance(row, RecordEntry):
                self._add_record_entry(row)
                continue
            columns |= dict.fromkeys(row)
            id_columns = map_columns(tuple(row))["id"]
            matches = {
                column: candidates
                for column in id_columns
                if (candidates := self.matcher.find_candidates(row[column]))
            }
            for column, candidates in matches.items():
                ids_by_column[column].update(candidates)
            if matches:
                matched_rows.append(row)
            elif len(unmatched_rows) < MAX_EXAMPLES:
                unmatched_rows.append(row)
            else:
                self.report.unmatched_count += 1
        if not columns:
            return
        self._is_table = True
        id_columns = sorted(map_columns(tuple(columns))["id"], key=lambda c: -len(ids_by_column[c]))
        if not id_columns:
            raise InputError("the rows have no id: add a field named id")
        self.report.id_column = id_columns[0]
        self.report_columns(list(columns))
        for row in unmatched_rows:
            self._count_unmatched(get_first_cell(row, id_columns))
        for row in matched_rows:
            entry = get_first_cell(row, id_columns)
            self.add_record([entry], lambda entry, row=row: self.parse_row(row, entry))  # type: ignore[misc]

    def report_columns(self, columns: list[str]) -> None:
        """Report which of the normalized `columns` are used and which are ignored."""
        self.report.used_columns = get_record_columns(columns)
        known_columns = {*self.report.used_columns, *map_columns(tuple(columns))["id"], ""}
        self.report.ignored_columns = sorted(set(columns) - known_columns)

    def parse_row(self, row: Row, entry: str) -> Record:
        """Return the record for `row`, and report a date that has digits but no year."""
        date = get_field(row, "date")
        if date not in ("0", "9999") and any(map(str.isdigit, date)) and not extract_year(date):
            self.add_problem(f"{entry}: the date {date!r:.40} has no four-digit year")
        return parse_row_record(row)

    def merge_matches(self) -> dict[str, Record]:
        """Return one record for each matched volume, by volume id."""
        matches = self._inexact_records | self._exact_records
        self.report.matched_count = len(matches)
        return {
            volume_id: self._merge_duplicates(volume_id, records)
            for volume_id, records in matches.items()
        }

    def _add_record_entry(self, entry: RecordEntry) -> None:
        enumerations = entry.enumerations
        if entry.record_number in self.matcher.volume_ids:
            enumerations = {entry.record_number: ""} | enumerations
        self.add_record(
            enumerations, lambda key: replace(entry.parse_record(), enumcron=enumerations[key])
        )

    def _merge_duplicates(self, volume_id: str, records: list[Record]) -> Record:
        merged = records[0]
        if len(records) == 1:
            return merged
        for record in records[1:]:
            merged = merge_records(merged, record)
        if self._is_table and len({record.genre_tags for record in records} - {frozenset()}) > 1:
            raise InputError(f"the table has two rows for {volume_id}, with different genres")
        titles = {record.title.casefold(): record.title for record in records if record.title}
        if len(titles) > 1:
            listed_titles = " and ".join(f"{title!r:.60}" for title in titles.values())
            self.add_problem(f"{volume_id}: the titles {listed_titles} conflict; the last is used")
        years = sorted({record.inferred_date for record in records if record.inferred_date})
        if len(years) > 1:
            listed_years = " and ".join(map(str, years))
            self.add_problem(f"{volume_id}: the dates {listed_years} conflict; neither is used")
            return replace(merged, inferred_date=0)
        return merged

    def _count_unmatched(self, entry: str) -> None:
        self.report.unmatched_count += 1
        if len(self.report.unmatched_examples) < MAX_EXAMPLES:
            self.report.unmatched_examples.append(entry or "(no id)")
