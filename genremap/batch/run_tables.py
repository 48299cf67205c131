"""failures.tsv and skipped.tsv: the tables in an output directory of inputs without an output."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from genremap.batch.input_selection import InputSelection
from genremap.batch.result_index import DUPLICATE_ID_PREFIX, ResultIndex
from genremap.batch.summary import RunSummary
from genremap.catalogue.id_matching import extract_id
from genremap.core.errors import Failure
from genremap.core.messages import escape_control_characters
from genremap.io.csv_reader import open_lines
from genremap.io.csv_writer import unescape_formula
from genremap.io.output_guard import check_output_file, create_table_format, is_replaceable
from genremap.io.table_writer import write_table
from genremap.sources.loader import Skipped

_COLUMNS = {"failures": ["id", "path", "cause"], "skipped": ["path", "files", "reason"]}
_FORMATS = {
    name: create_table_format(f"the {name} table of a run", columns.__eq__)
    for name, columns in _COLUMNS.items()
}


@contextmanager
def open_run_tables(
    directory: Path, selection: InputSelection, summary: RunSummary, prefix: str = ""
) -> Iterator[ResultIndex]:
    """Yield the index for a run, and update its two tables on exit, even after an interruption.

    `prefix` is prepended to the file names. Raises OutputError on entry if a table cannot be
    written.
    """
    failure_table = _choose_table_path(directory, prefix, "failures", selection.shard_suffix)
    skipped_table = _choose_table_path(directory, prefix, "skipped", selection.shard_suffix)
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
    for path in _find_tables(directory, "failures"):
        yield from _read_failure_table(path)


def read_skipped(directory: Path) -> Iterator[Skipped]:
    """Yield the skipped files that the runs of all shards have recorded in `directory`."""
    for path in _find_tables(directory, "skipped"):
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
    _write_rows(path, "failures", [(row.id, _format_path(row.path), row.cause) for row in rows])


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
    _write_rows(path, "skipped", [(_format_path(s.path), s.file_count, s.reason) for s in rows])


def _choose_table_path(directory: Path, prefix: str, name: str, shard_suffix: str) -> Path:
    """Return NAME.tsv or, if that is a user's file, NAME.genremap.tsv."""
    path = directory / f"{prefix}{name}{shard_suffix}.tsv"
    alternative_path = path.with_suffix(".genremap.tsv")
    if alternative_path.exists() or not is_replaceable(path, _FORMATS[name]):
        path = alternative_path
    return check_output_file(path, _FORMATS[name])


def _find_tables(directory: Path, name: str) -> Iterator[Path]:
    for path in sorted(directory.glob(f"{name}*.tsv")):
        is_table_name = re.fullmatch(rf"{name}(-\d+-of-\d+)?(\.genremap)?\.tsv", path.name)
        if is_table_name and is_replaceable(path, _FORMATS[name]):
            yield path


def _read_failure_table(path: Path) -> Iterator[Failure]:
    for volume_id, source, cause in _read_rows(path):
        yield Failure(volume_id, Path(source) if source else None, cause)


def _read_skipped_table(path: Path) -> Iterator[Skipped]:
    for source, file_count, reason in _read_rows(path):
        yield Skipped(Path(source), reason, int(file_count) if file_count.isdecimal() else 1)


def _read_rows(path: Path) -> list[list[str]]:
    if not path.is_file():
        return []
    with open_lines(path) as lines:
        rows = list(csv.reader(lines, "excel-tab"))[1:]
    return [list(map(unescape_formula, row)) for row in rows if len(row) == 3]


def _write_rows(path: Path, name: str, rows: list[tuple[object, ...]]) -> None:
    if rows:
        escaped_rows = (list(map(escape_control_characters, row)) for row in rows)
        write_table(path, _COLUMNS[name], escaped_rows)
    else:
        path.unlink(missing_ok=True)


def _format_path(path: Path | None) -> str:
    # Unlike Path.absolute, abspath removes `..`; unlike resolve, it keeps symbolic links.
    return escape_control_characters(os.path.abspath(path)) if path else ""  # noqa: PTH100
