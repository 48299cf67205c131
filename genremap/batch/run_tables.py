"""failures.tsv and skipped.tsv: the tables in an output directory of inputs without an output."""

import csv
import io
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from genremap.batch.input_selection import InputSelection
from genremap.batch.summary import RunSummary
from genremap.catalogue.id_matching import extract_id
from genremap.core.errors import Failure
from genremap.core.messages import escape_control_characters
from genremap.io.outputs import OutputFormat, check_output_file, is_replaceable
from genremap.io.table_writer import unescape_formula, write_table
from genremap.io.text_decoding import decode_text
from genremap.sources.loader import Skipped

# The start of the cause of a failure in which the id belongs to another volume.
DUPLICATE_ID_PREFIX = "duplicate id: "


class IndexEntry(NamedTuple):
    """A completed volume."""

    id: str
    path: Path
    fingerprint: str


class ResultIndex:
    """Completed volumes by id. Case is ignored, as in file names on Windows and macOS."""

    def __init__(self) -> None:
        # An empty name opens a temporary database, which is deleted even if the process is killed.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute(
            "CREATE TABLE volumes (key PRIMARY KEY, id, path, fingerprint) WITHOUT ROWID"
        )

    def add_entry(self, entry: IndexEntry) -> None:
        """Add `entry`, whose id must not be in the index."""
        row = entry.id.lower(), entry.id, os.fsencode(entry.path), entry.fingerprint
        self._database.execute("INSERT INTO volumes VALUES (?, ?, ?, ?)", row)

    def get_entry(self, volume_id: str) -> IndexEntry | None:
        """Return the entry for `volume_id`, or None."""
        query = "SELECT id, path, fingerprint FROM volumes WHERE key = ?"
        row = self._database.execute(query, (volume_id.lower(),)).fetchone()
        return IndexEntry(row[0], Path(os.fsdecode(row[1])), row[2]) if row else None

    def close(self) -> None:
        """Delete the database."""
        self._database.close()


@dataclass(frozen=True)
class RunTable:
    """A TSV file in an output directory, whose rows each run reads and updates."""

    name: str
    columns: tuple[str, ...]
    alternative_suffix: str = ".genremap.tsv"  # used if NAME.tsv has other columns

    def choose_path(self, directory: Path, prefix: str = "", shard_suffix: str = "") -> Path:
        """Return the table's path in `directory`, or raise OutputError if it cannot be written."""
        path = directory / f"{prefix}{self.name}{shard_suffix}.tsv"
        alternative_path = path.with_suffix(self.alternative_suffix)
        if alternative_path.exists() or not is_replaceable(path, self._format):
            path = alternative_path
        return check_output_file(path, self._format)

    def find_paths(self, directory: Path) -> Iterator[Path]:
        """Yield the tables of all shards in `directory`."""
        pattern = rf"{self.name}(-\d+-of-\d+)?(\.tsv|{re.escape(self.alternative_suffix)})"
        for path in sorted(directory.glob(f"{self.name}*.tsv")):
            if re.fullmatch(pattern, path.name) and is_replaceable(path, self._format):
                yield path

    def read_rows(self, path: Path) -> list[list[str]]:
        """Return the rows that earlier runs wrote to `path`."""
        if not path.is_file():
            return []
        lines = io.StringIO(decode_text(path.read_bytes()), newline="")
        rows = list(filter(any, csv.reader(lines, "excel-tab")))[1:]
        return [list(map(unescape_formula, row)) for row in rows if len(row) == len(self.columns)]

    def write_rows(self, path: Path, rows: Collection[Iterable[object]]) -> None:
        """Replace the table at `path`, or delete it if there are no `rows`."""
        if rows:
            escaped_rows = (list(map(escape_control_characters, row)) for row in rows)
            write_table(path, self.columns, escaped_rows, output_format=self._format)
        elif is_replaceable(path, self._format):
            path.unlink(missing_ok=True)

    @property
    def _format(self) -> OutputFormat:
        return OutputFormat(f"the {self.name} table of a run", (".tsv",), self._has_header)

    def _has_header(self, path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return tuple(next(csv.reader([file.readline(1 << 10)], "excel-tab"))) == self.columns


_FAILURES = RunTable("failures", ("id", "path", "cause"))
_SKIPPED = RunTable("skipped", ("path", "files", "reason"))


@contextmanager
def open_run_tables(
    directory: Path, selection: InputSelection, summary: RunSummary, prefix: str = ""
) -> Iterator[ResultIndex]:
    """Yield the index for a run, and update its two tables on exit, even after an interruption.

    `prefix` is prepended to the file names. Raises OutputError on entry if a table cannot be
    written.
    """
    failure_table = _FAILURES.choose_path(directory, prefix, selection.shard_suffix)
    skipped_table = _SKIPPED.choose_path(directory, prefix, selection.shard_suffix)
    searched_inputs = []
    with closing(ResultIndex()) as index:
        try:
            yield index
            # An id list limits the search, as does an interruption.
            searched_inputs = [] if selection.ids else selection.inputs
        finally:
            _update_failure_table(failure_table, summary.failures, index)
            _update_skipped_table(skipped_table, summary.skipped, searched_inputs, index)
    summary.failure_table = failure_table if summary.failures else None
    summary.skipped_table = skipped_table if summary.skipped else None


def read_failures(directory: Path) -> Iterator[Failure]:
    """Yield the failures that the runs of all shards have recorded in `directory`."""
    for path in _FAILURES.find_paths(directory):
        yield from _read_failure_table(path)


def read_skipped(directory: Path) -> Iterator[Skipped]:
    """Yield the skipped files that the runs of all shards have recorded in `directory`."""
    for path in _SKIPPED.find_paths(directory):
        yield from _read_skipped_table(path)


def _update_failure_table(path: Path, failures: list[Failure], index: ResultIndex) -> None:
    """Write `failures`, and keep the earlier rows that the run in `index` has not superseded."""
    failed_ids = {failure.id for failure in failures}
    failed_sources = {(failure.id, _format_path(failure.path)) for failure in failures}

    def is_current(failure: Failure) -> bool:
        entry = index.get_entry(failure.id)
        if failure.path is None or not failure.cause.startswith(DUPLICATE_ID_PREFIX):
            return entry is None and failure.id not in failed_ids
        # The success of the other volume with this id does not resolve a duplicate.
        return (
            failure.path.exists()
            and (failure.id, str(failure.path)) not in failed_sources
            and not (entry and entry.path.resolve() == failure.path.resolve())
        )

    rows = [*failures, *filter(is_current, _read_failure_table(path))]
    _FAILURES.write_rows(path, [(row.id, _format_path(row.path), row.cause) for row in rows])


def _update_skipped_table(
    path: Path, skipped: list[Skipped], searched_inputs: list[Path], index: ResultIndex
) -> None:
    """Write `skipped`, and keep the earlier rows that are not under `searched_inputs`."""
    superseded_paths = {_format_path(item.path) for item in skipped}
    superseded_paths.update(map(_format_path, searched_inputs))

    def is_current(item: Skipped) -> bool:
        entry = index.get_entry(extract_id(item.path.name))
        if entry and _format_path(entry.path) == str(item.path):
            return False
        return superseded_paths.isdisjoint(map(str, (item.path, *item.path.parents)))

    rows = [*skipped, *filter(is_current, _read_skipped_table(path))]
    _SKIPPED.write_rows(path, [(_format_path(s.path), s.file_count, s.reason) for s in rows])


def _read_failure_table(path: Path) -> Iterator[Failure]:
    for volume_id, source, cause in _FAILURES.read_rows(path):
        yield Failure(volume_id, Path(source) if source else None, cause)


def _read_skipped_table(path: Path) -> Iterator[Skipped]:
    for source, file_count, reason in _SKIPPED.read_rows(path):
        yield Skipped(Path(source), reason, int(file_count) if file_count.isdecimal() else 1)


def _format_path(path: Path | None) -> str:
    # Unlike Path.absolute, abspath removes `..`; unlike resolve, it keeps symbolic links.
    return escape_control_characters(os.path.abspath(path)) if path else ""  # noqa: PTH100
