"""Lookup of volumes' records in catalogues of any format."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from genremap.catalogue import marc, marc_formats
from genremap.catalogue.collector import RecordCollector
from genremap.catalogue.hathifiles import is_hathifile, iter_hathifile_rows
from genremap.catalogue.id_matching import IdMatcher
from genremap.catalogue.json_documents import is_json, iter_json_values, iter_volume_rows
from genremap.catalogue.normalization import merge_records
from genremap.catalogue.report import CatalogueReport
from genremap.catalogue.sources import (
    Catalogue,
    Metadata,
    RowCatalogue,
    SharedFields,
    normalize_metadata,
)
from genremap.catalogue.tabular import get_row_id, has_id_column
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.messages import NoticeCallback, format_examples, warn_about_input
from genremap.core.volume import Record
from genremap.io.compression import iter_chunks, open_decompressed, read_head
from genremap.io.csv_reader import Row, TableSource, is_data_frame, open_lines, parse_table_rows
from genremap.io.spreadsheet_reader import is_binary_table
from genremap.io.text_decoding import decode_text, open_text_stream

_CHUNK_CHARACTERS = 1 << 20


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
        collector = RecordCollector(_get_catalogue_name(catalogue), matcher)
        with prefix_input_errors(collector.report.name):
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


def _get_catalogue_name(catalogue: Catalogue) -> str:
    return os.fspath(catalogue) if isinstance(catalogue, Path) else "metadata"


def _read_catalogue(catalogue: Catalogue, collector: RecordCollector) -> None:
    if isinstance(catalogue, Path):
        _read_file(catalogue, collector)
    elif isinstance(catalogue, RowCatalogue):
        collector.add_rows(catalogue.rows)
    elif isinstance(catalogue, SharedFields):
        if get_row_id(catalogue.row) and len(collector.matcher.volume_ids) > 1:
            collector.add_rows([catalogue.row])
            return
        collector.report_columns(list(catalogue.row))
        record = collector.parse_row(catalogue.row, "metadata")
        collector.add_record(collector.matcher.volume_ids, lambda _: record)
    elif isinstance(catalogue, Record):
        collector.add_record(collector.matcher.volume_ids, lambda _: catalogue)
    else:
        _read_table(catalogue, collector)


def _read_file(path: Path, collector: RecordCollector) -> None:
    if not (head := read_head(path)):
        raise InputError("the file is empty")
    text = "" if is_binary_table(head) else decode_text(head)
    if is_json(text):
        collector.add_rows(_read_json(path, collector))
    elif text.lstrip().startswith("<"):
        with open_decompressed(path) as stream, open_text_stream(stream) as decoded_stream:
            chunks = iter(lambda: decoded_stream.read(_CHUNK_CHARACTERS), "")
            records = marc_formats.iter_xml_records(chunks, collector.add_problem)
            _add_marc_records(records, collector, path)
    elif text and marc_formats.is_binary_marc(head):
        with open_decompressed(path) as stream:
            records = marc_formats.iter_binary_records(iter_chunks(stream), collector.add_problem)
            _add_marc_records(records, collector, path)
    elif text and is_hathifile(head):
        with open_lines(path) as lines:
            collector.add_rows(iter_hathifile_rows(lines, collector.matcher.volume_ids))
        collector.report_columns([])  # The columns are fixed.
    else:
        _read_table(path, collector)


def _read_table(source: TableSource, collector: RecordCollector) -> None:
    with open_lines(source, has_id_column) as lines:
        rows = parse_table_rows(lines, has_id_column)
        if rows is None:
            subject = (
                "the DataFrame is not"
                if is_data_frame(source)
                else "the file is not MARC, a Bib API reply or a Hathifile, nor"
            )
            raise InputError(f"{subject} a table with a column named id, htid or filename")
        collector.add_rows(rows)


def _read_json(path: Path, collector: RecordCollector) -> Iterator[Row]:
    """Add MARC-in-JSON records and Bib API replies to `collector`, and yield all other rows."""
    for record_number, value in enumerate(iter_json_values(path, collector.add_problem), 1):
        if marc_formats.is_json_record(value):
            if (record := marc_formats.parse_json_record(value)) is None:
                collector.add_problem(f"record {record_number} is not valid MARC-in-JSON")
            else:
                _add_marc_record(record, collector)
        elif replies := marc.get_bib_api_replies(value):
            for reply in replies:
                for entry, item in marc.iter_bib_api_records(reply, collector.add_problem):
                    collector.add_record([entry], lambda _, item=item: item)  # type: ignore[misc]
        else:
            yield from iter_volume_rows(value)


def _add_marc_records(
    records: Iterator[marc_formats.MarcRecord], collector: RecordCollector, path: Path
) -> None:
    first_record = next(records, None)
    if first_record is None:
        raise InputError(next(iter(collector.report.problems), "the file contains no MARC records"))
    item_id, suffix, _ = path.name.rpartition(marc.SIDECAR_SUFFIX)
    second_record = next(records, None)
    _add_marc_record(first_record, collector, item_id if suffix and second_record is None else "")
    if second_record is not None:
        _add_marc_record(second_record, collector)
    for record in records:
        _add_marc_record(record, collector)


def _add_marc_record(
    record: marc_formats.MarcRecord, collector: RecordCollector, item_id: str = ""
) -> None:
    enumerations = marc.get_volume_entries(record)
    # In a HathiTrust record, field 001 is a record number, which must not match 42.txt inexactly.
    control_number = marc.get_control_field(record, "001")
    if "974" not in record or control_number in collector.matcher.volume_ids:
        enumerations = {control_number: ""} | enumerations
    if item_id:
        enumerations.setdefault(item_id, "")
    collector.add_record(
        enumerations,
        lambda entry: replace(marc.parse_marc_record(record), enumcron=enumerations[entry]),
    )
