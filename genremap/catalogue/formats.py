"""Detecting the format of a catalogue or an id list, and reading its entries."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from genremap.catalogue import marc, marc_formats
from genremap.catalogue.id_matching import get_match_key
from genremap.catalogue.marc_formats import ErrorCallback, MarcRecord
from genremap.catalogue.records import convert_to_row, get_row_id
from genremap.core.errors import InputError
from genremap.core.ids import unclean_id
from genremap.core.volume import Record
from genremap.io.compression import iter_chunks, open_decompressed, read_head
from genremap.io.limits import MAX_VOLUME_BYTES, check_volume_bytes
from genremap.io.spreadsheet_reader import is_binary_table
from genremap.io.table_reader import Row
from genremap.io.text_decoding import decode_text, open_text_stream

type CatalogueFormat = Literal["json", "xml", "marc", "hathifile", "table"]

# A Hathifile has one tab-separated row for each volume in HathiTrust, without header or quoting.
HATHIFILE_COLUMNS = (
    *("htid", "access", "rights", "ht_bib_key", "description", "source", "source_bib_num"),
    *("oclc_num", "isbn", "issn", "lccn", "title", "imprint", "rights_reason_code"),
    *("rights_timestamp", "us_gov_doc_flag", "rights_date_used", "pub_place", "lang", "bib_fmt"),
    *("collection_code", "content_provider_code", "responsible_entity_code"),
    *("digitization_agent_code", "access_profile_code", "author"),
)
_HATHIFILE_START = re.compile(r"\s*[^\t\n]+\t(allow|deny)\t")
_JSON_START = re.compile(r'\s*(\{|\[\s*(["{\]]|[0-9]+\s*,))')
_JSON_ERRORS = (ValueError, RecursionError)
_CATALOGUE_EXTENSION = re.compile(
    r"\.(?:csv|xlsx?|ods|parquet|jsonl|jsonld|ndjson|lst|mrc|marc|marcxml|gz|bz2|xz)$", re.I
)
_CHUNK_CHARACTERS = 1 << 20


class RecordEntry(NamedTuple):
    """A MARC record or a Bib API item. Most match no volume, so they are parsed on demand."""

    enumerations: dict[str, str]  # such as `v.2`, by each id of a volume that the record describes
    parse_record: Callable[[], Record]
    record_number: str = ""  # HathiTrust's, which must not match 42.txt inexactly


def has_catalogue_extension(text: str) -> bool:
    """Return whether `text` ends with an extension that only tables and catalogues have."""
    return _CATALOGUE_EXTENSION.search(text) is not None


def detect_catalogue_format(path: Path) -> CatalogueFormat:
    """Return the format of `path`, from its content. A plain list is a "table"."""
    if is_binary_table(head := read_head(path)):
        return "table"
    if _JSON_START.match(text := decode_text(head)):
        return "json"
    if text.lstrip().startswith("<"):
        return "xml"
    if marc_formats.is_binary_marc(head):
        return "marc"
    return "hathifile" if _HATHIFILE_START.match(text) else "table"


def iter_json_entries(path: Path, on_error: ErrorCallback) -> Iterator[Row | RecordEntry]:
    """Yield an entry for each MARC-in-JSON record and Bib API item, and a row for any other."""
    for record_number, value in enumerate(iter_json_values(path, on_error), 1):
        if marc_formats.is_json_record(value):
            if (record := marc_formats.parse_json_record(value)) is None:
                on_error(f"record {record_number} is not valid MARC-in-JSON")
            else:
                yield _create_marc_entry(record)
        elif replies := marc.get_bib_api_replies(value):
            for reply in replies:
                for volume_id, item in marc.iter_bib_api_records(reply, on_error):
                    yield RecordEntry({volume_id: item.enumcron}, partial(replace, item))
        else:
            yield from iter_volume_rows(value)


def iter_marc_entries(path: Path, is_xml: bool, on_error: ErrorCallback) -> Iterator[RecordEntry]:
    """Yield the valid records of MARCXML or binary MARC. Raises InputError if there are none."""
    errors: list[str] = []
    with open_decompressed(path) as stream:
        if is_xml:
            chunks = iter(partial(open_text_stream(stream).read, _CHUNK_CHARACTERS), "")
            records = marc_formats.iter_xml_records(chunks, errors.append)
        else:
            records = marc_formats.iter_binary_records(iter_chunks(stream), errors.append)
        entries = map(_create_marc_entry, records)
        if not (first_entries := list(islice(entries, 2))):
            raise InputError(next(iter(errors), "the file contains no MARC records"))
        item_id = path.name.rpartition(marc.SIDECAR_SUFFIX)[0]
        if item_id and len(first_entries) == 1:
            first_entries[0].enumerations.setdefault(item_id, "")
        yield from chain(first_entries, entries)
    for message in errors:
        on_error(message)


def split_hathifile_line(line: str) -> list[str]:
    """Return one cell for each of HATHIFILE_COLUMNS."""
    cells = line.rstrip("\r\n").split("\t")[: len(HATHIFILE_COLUMNS)]
    return cells + [""] * (len(HATHIFILE_COLUMNS) - len(cells))


def iter_hathifile_rows(lines: Iterable[str], volume_ids: Iterable[str]) -> Iterator[Row]:
    """Yield the rows for `volume_ids`. The other rows, some twenty million, are not split."""
    printed_ids = {unclean_id(get_match_key(volume_id)) for volume_id in volume_ids}
    for line in lines:
        if line[: line.find("\t")].lower() in printed_ids:
            cells = map(str.strip, split_hathifile_line(line))
            yield dict(zip(HATHIFILE_COLUMNS, cells, strict=True))


def iter_json_values(path: Path, on_error: ErrorCallback | None = None) -> Iterator[Any]:
    """Yield the document, each element of a top-level array, or each value of JSON Lines.

    JSON Lines are streamed. An invalid line is passed to `on_error`, or else raises InputError.
    """
    with open_decompressed(path) as stream, open_text_stream(stream) as text:
        lines = iter(lambda: text.readline(MAX_VOLUME_BYTES + 1), "")
        first_line = next(lines, "")
        check_volume_bytes(len(first_line))
        try:
            document = msgspec.json.decode(first_line)
        except _JSON_ERRORS:
            document = _parse_document(first_line + text.read(MAX_VOLUME_BYTES))
        yield from document if isinstance(document, list) else [document]
        for line_number, line in enumerate(lines, 2):
            try:
                values = [msgspec.json.decode(line)] if line.strip() else []
            except _JSON_ERRORS as error:
                message = f"line {line_number} is not valid JSON: {error}"
                if on_error is None:
                    raise InputError(message) from error
                on_error(message)
            else:
                yield from values


def iter_volume_rows(value: Any) -> Iterator[Row]:
    """Yield a row for each volume that a collection or workset `gathers`, or for one volume."""
    containers = value.get("@graph", [value]) if isinstance(value, dict) else []
    volume_lists = [
        volumes if isinstance(volumes, list) else [volumes]
        for container in (containers if isinstance(containers, list) else [])
        if isinstance(container, dict)
        for key, volumes in container.items()
        if key.endswith("gathers")
    ]
    for volume in chain(*volume_lists) if volume_lists else [value]:
        row = convert_to_row(volume if isinstance(volume, dict) else {"id": volume})
        if not get_row_id(row):
            raise InputError(
                f"a JSON entry has no id, and no list of volumes under `gathers`: {volume!r:.60}"
            )
        yield row


def _create_marc_entry(record: MarcRecord) -> RecordEntry:
    enumerations = marc.get_volume_entries(record)
    control_number = marc.get_control_field(record, "001")
    parse_record = partial(marc.parse_marc_record, record)
    if "974" in record:
        return RecordEntry(enumerations, parse_record, control_number)
    return RecordEntry({control_number: ""} | enumerations, parse_record)


def _parse_document(text: str) -> Any:
    check_volume_bytes(len(text))
    try:
        return msgspec.json.decode(text)
    except _JSON_ERRORS as error:
        raise InputError(f"the file is truncated or is not valid JSON: {error}") from error
