"""Lookup of volumes' records in the catalogues of a `metadata` argument."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from genremap.catalogue.collector import CatalogueReport, RecordCollector
from genremap.catalogue.formats import (
    detect_catalogue_format,
    iter_hathifile_rows,
    iter_json_entries,
    iter_marc_entries,
)
from genremap.catalogue.id_matching import IdMatcher
from genremap.catalogue.records import (
    convert_to_row,
    get_row_id,
    has_id_column,
    merge_records,
)
from genremap.core.arguments import normalize_path
from genremap.core.errors import GenremapError, InputError, prefix_input_errors
from genremap.core.messages import NoticeCallback, format_examples, warn_about_input
from genremap.core.volume import Record
from genremap.io.compression import read_head
from genremap.io.table_reader import (
    Row,
    TableSource,
    is_data_frame,
    normalize_column_name,
    open_lines,
    open_table,
)

type Catalogue = TableSource | RowCatalogue | SharedFields
type Metadata = Catalogue | Mapping[str, object] | Iterable[Metadata] | None


@dataclass(frozen=True)
class RowCatalogue:
    """Rows that were passed as dictionaries, each with an id."""

    rows: list[Row]


@dataclass(frozen=True)
class SharedFields:
    """Fields that apply to every volume of a call or, if they include an id, to that one."""

    row: Row


def normalize_metadata(metadata: Metadata) -> list[Catalogue]:
    """Return the catalogues in a `metadata` argument, with files as Path objects. Idempotent.

    `metadata` is a file, a DataFrame, a dictionary of fields for every volume, a dictionary of
    such dictionaries by id, a list of dictionaries with ids, or a list of catalogues.
    """
    if metadata is None:
        return []
    if isinstance(metadata, str | os.PathLike):
        return [_check_file(normalize_path(metadata))]
    if isinstance(metadata, RowCatalogue | SharedFields) or is_data_frame(metadata):
        return [metadata]  # type: ignore[list-item]
    if isinstance(metadata, Mapping):
        return [_convert_mapping(metadata)] if metadata else []
    if not isinstance(metadata, Sequence | Set | Iterator):
        raise GenremapError(
            f"metadata must be a file, a DataFrame or a dictionary, not {type(metadata).__name__}"
        )
    values: list[Any] = list(metadata)
    if values and all(isinstance(value, Mapping) for value in values):
        return [RowCatalogue([convert_to_row(value) for value in values])]
    return [catalogue for value in values for catalogue in normalize_metadata(value)]


def _convert_mapping(mapping: Mapping[Any, Any]) -> Catalogue:
    if all(isinstance(value, Mapping) for value in mapping.values()):
        return RowCatalogue([convert_to_row({**row, "id": key}) for key, row in mapping.items()])
    for name, value in mapping.items():
        if has_id_column([normalize_column_name(str(name))]) and isinstance(value, list):
            raise GenremapError(f"metadata[{name!r}] is a list: pass columns as a DataFrame")
    return SharedFields(convert_to_row(mapping))


def _check_file(path: Path) -> Path:
    if not path.is_file():
        cause = "is a directory, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"the catalogue {path} {cause}")
    return path


class CatalogueMatches(NamedTuple):
    """The result of `match_catalogues`."""

    records: dict[str, Record]  # by volume id
    reports: list[CatalogueReport]  # one for each catalogue


def look_up_records(
    metadata: Metadata, volume_ids: Iterable[str], on_notice: NoticeCallback | None = None
) -> dict[str, Record]:
    """Return the records of `match_catalogues`, by volume id."""
    return match_catalogues(metadata, volume_ids, on_notice).records


def match_catalogues(
    metadata: Metadata, volume_ids: Iterable[str], on_notice: NoticeCallback | None = None
) -> CatalogueMatches:
    """Find the record of each of the cleaned `volume_ids`. A later catalogue takes precedence.

    `on_notice` receives each catalogue's report as text. Without it, an InputWarning is issued if
    a volume has no record or a catalogue has a problem.
    """
    matcher, matches = IdMatcher(volume_ids), CatalogueMatches({}, [])
    for catalogue in normalize_metadata(metadata):
        name = str(catalogue) if isinstance(catalogue, Path) else "metadata"
        collector = RecordCollector(name, matcher)
        with prefix_input_errors(name):
            _read_catalogue(catalogue, collector)
            for volume_id, record in collector.merge_matches().items():
                earlier_record = matches.records.get(volume_id)
                matches.records[volume_id] = (
                    merge_records(earlier_record, record) if earlier_record else record
                )
        matches.reports.append(collector.report)

    notices = list(map(str, matches.reports))
    missing_ids = [name for name in matcher.volume_ids if name not in matches.records]
    if notices and missing_ids:
        notices.append(f"Volumes that match no record: {format_examples(missing_ids)}.")
    if on_notice and notices:
        on_notice("\n".join(notices))
    elif notices and (missing_ids or any(map(_needs_warning, matches.reports))):
        warn_about_input("\n".join(notices))
    return matches


def _needs_warning(report: CatalogueReport) -> bool:
    return bool(report.problems or (report.ignored_columns and not report.used_columns))


def _read_catalogue(catalogue: Catalogue, collector: RecordCollector) -> None:
    if isinstance(catalogue, Path):
        _read_file(catalogue, collector)
    elif isinstance(catalogue, RowCatalogue):
        collector.add_entries(catalogue.rows)
    elif not isinstance(catalogue, SharedFields):
        _read_table(catalogue, collector, "the DataFrame is not")
    elif get_row_id(catalogue.row) and len(collector.matcher) > 1:
        collector.add_entries([catalogue.row])
    else:
        collector.report_columns(list(catalogue.row))
        record = collector.parse_row(catalogue.row, "metadata")
        collector.add_record(collector.matcher, lambda _: record)


def _read_file(path: Path, collector: RecordCollector) -> None:
    if not read_head(path, 1):
        raise InputError("the file is empty")
    match file_format := detect_catalogue_format(path):
        case "json":
            collector.add_entries(iter_json_entries(path, collector.add_problem))
        case "xml" | "marc":
            is_xml = file_format == "xml"
            collector.add_entries(iter_marc_entries(path, is_xml, collector.add_problem))
        case "hathifile":
            with open_lines(path) as lines:
                collector.add_entries(iter_hathifile_rows(lines, collector.matcher))
            collector.report_columns([])  # The columns are fixed.
        case "table":
            subject = "the file is not MARC, a Bib API reply or a Hathifile, nor"
            _read_table(path, collector, subject)


def _read_table(source: TableSource, collector: RecordCollector, error_subject: str) -> None:
    with open_table(source, has_id_column) as table:
        if not table.header:
            raise InputError(f"{error_subject} a table with a column named id, htid or filename")
        collector.add_entries(table.iter_rows())
