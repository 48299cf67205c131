"""An Internet Archive item's OCR and catalogue record."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax import SAXException

import msgspec
import pymarc

from genremap.catalogue.id_matching import BOOK_SEPARATOR
from genremap.catalogue.marc import SIDECAR_SUFFIX, parse_marc_record
from genremap.core.errors import InputError
from genremap.core.numerals import parse_year
from genremap.download.client import (
    DownloadError,
    DownloadSource,
    FetchResult,
    HttpClient,
    NotFoundError,
    is_downloaded,
    save_download,
)

# File name suffixes by the listing's `format`, in order of preference.
_OCR_SUFFIXES = {"Djvu XML": "_djvu.xml", "hOCR": "_hocr.html", "DjVuTXT": "_djvu.txt"}
_UNPAGED_FORMAT = "DjVuTXT"
_BACKUP_PREFIX = "history/files/"  # where the Archive keeps the earlier versions of an item's files
_ID = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9._-]{2,99}")
_ITEM_URL = re.compile(r"archive\.org/(?:details|download|stream|metadata)/([^/?#\s]+)")
_MAX_SLUG_LENGTH = 60


class _ListedFile(msgspec.Struct):
    name: str = ""
    format: str = ""
    size: int | None = None
    md5: str = ""
    private: bool = False


class _Item(msgspec.Struct):
    files: list[_ListedFile] = []
    metadata: dict[str, Any] = {}
    is_dark: bool = False
    error: Any = None


def _parse_id(text: str) -> str:
    item_id = match[1] if (match := _ITEM_URL.search(text)) else text.strip()
    if not _ID.fullmatch(item_id):
        raise DownloadError(
            "this is not an Internet Archive id: use 3 to 100 letters, digits, '.', '_' or '-'"
        )
    return item_id


def _fetch_volume(client: HttpClient, item_id: str, directory: Path) -> FetchResult:
    if _has_ocr(directory, item_id) and is_downloaded(directory / f"{item_id}{SIDECAR_SUFFIX}"):
        return FetchResult(has_new_files=False)
    metadata_url = client.get_url(f"metadata/{item_id}")
    item = _parse_item(client.fetch_bytes(metadata_url), item_id, metadata_url)
    books, restricted_stems = _select_ocr_files(item.files)
    restricted_cause = "access to the item's OCR is restricted"
    if not books:
        cause = restricted_cause if restricted_stems else "the item has no OCR file"
        raise DownloadError(cause, metadata_url)

    def fetch_listed_file(file: _ListedFile, path: Path) -> None:
        url = client.get_url(f"download/{item_id}/{quote(file.name)}?cnt=0")
        if {"", ".", ".."} & set(re.split(r"[/\\]", file.name)):
            raise DownloadError(f"the listed file name {file.name!r} is not a relative path", url)
        if not file.md5 and file.size is None:
            raise DownloadError(f"the listing has no md5 or size to verify {file.name!r}", url)

        def process_file(partial_path: Path) -> None:
            _verify_file(file, partial_path)
            if file is marc_file:
                _complete_marc_file(partial_path, item_id, item.metadata)

        client.fetch_file(url, path, process_file)

    book_count = len(books) + len(restricted_stems)
    notes = [f"the item holds {book_count} books"] if book_count > 1 else []
    marc_file = next((file for file in item.files if _is_public_marc(file)), None)
    has_new_files = False
    for stem, ocr_file in books.items():
        # A local name is the validated id, at most followed by a slug: never a listed name.
        name = f"{item_id}{BOOK_SEPARATOR}{_create_slug(stem)}" if book_count > 1 else item_id
        if not _has_ocr(directory, name):
            fetch_listed_file(ocr_file, directory / f"{name}{_OCR_SUFFIXES[ocr_file.format]}")
            has_new_files = True
            if ocr_file.format == _UNPAGED_FORMAT:
                notes.append("the item has no paged OCR, so its pages will be synthetic")
        if is_downloaded(marc_path := directory / f"{name}{SIDECAR_SUFFIX}"):
            continue
        if marc_file:
            fetch_listed_file(marc_file, marc_path)
        elif (record := _create_marc_record(item_id, item.metadata)).fields:
            save_download(marc_path, [pymarc.record_to_xml(record, namespace=True)])
            notes.append("the item has no MARC record, so one was made from its metadata")
        has_new_files |= marc_path.exists()
    if restricted_stems:
        raise DownloadError(f"{restricted_cause} for {restricted_stems!r}", metadata_url)
    return FetchResult(has_new_files, list(dict.fromkeys(notes)))


def _has_ocr(directory: Path, name: str) -> bool:
    return any(is_downloaded(directory / f"{name}{suffix}") for suffix in _OCR_SUFFIXES.values())


def _is_public_marc(file: _ListedFile) -> bool:
    return file.format == "MARC" and file.name.endswith(".xml") and not file.private


def _parse_item(content: bytes, item_id: str, url: str) -> _Item:
    """A missing item and a server error both arrive with HTTP 200."""
    try:
        # The listing has numbers and booleans as strings, hence strict=False.
        item = msgspec.convert(msgspec.json.decode(content) or {}, _Item, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DownloadError(f"the response is not an item's metadata: {error}", url) from error
    if item.error:
        raise DownloadError(f"the server reported the error {item.error!r:.200}", url)
    if item.is_dark:
        raise DownloadError("the item has been withdrawn from public access (is_dark)", url)
    if not item.files:
        raise NotFoundError("the server has no such item", url)
    if (stated_id := _get_metadata_text(item.metadata, "identifier")) not in ("", item_id):
        raise DownloadError(f"the server sent the item {stated_id!r:.200}, not {item_id}", url)
    item.files = [file for file in item.files if not file.name.startswith(_BACKUP_PREFIX)]
    return item


def _select_ocr_files(files: list[_ListedFile]) -> tuple[dict[str, _ListedFile], list[str]]:
    """Return each book's preferred public file by name stem, and the stems that have none."""
    books: dict[str, _ListedFile] = {}
    stems = set()
    for file_format, suffix in _OCR_SUFFIXES.items():
        for file in files:
            if file.format == file_format:
                stems.add(stem := file.name.removesuffix(suffix))
                if not file.private:
                    books.setdefault(stem, file)
    return books, sorted(stems - books.keys())


def _create_slug(stem: str) -> str:
    """Return a file-name-safe form of `stem`, with a hash if that form could be another stem's."""
    slug = re.sub(r"[^a-z0-9_-]+", "_", stem.lower())[:_MAX_SLUG_LENGTH]
    return slug if slug == stem else f"{slug}-{hashlib.sha256(stem.encode()).hexdigest()[:8]}"


def _verify_file(listed_file: _ListedFile, path: Path) -> None:
    if listed_file.size not in (None, size := path.stat().st_size):
        raise InputError(f"the size is {size:,} bytes, but {listed_file.size:,} is listed")
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()
    if listed_file.md5.lower() not in ("", md5):
        raise InputError(f"the md5 checksum is {md5}, but {listed_file.md5!r} is listed")


def _create_marc_record(item_id: str, metadata: dict[str, Any]) -> pymarc.Record:
    """Return a record with the item's author, title, date, language and volume."""
    record = pymarc.Record(force_utf8=True)
    date = _get_metadata_text(metadata, "date") or _get_metadata_text(metadata, "year")
    if year := parse_year(date):
        # Position 6 is the date type (s: a single date), and 7 to 10 are the year.
        record.add_field(pymarc.Field("008", data=f"{'':6}s{year:04}".ljust(40)))
    for tag, code, text in (
        ("100", "a", _get_metadata_text(metadata, "creator")),
        ("245", "a", _get_metadata_text(metadata, "title")),
        ("260", "c", date),
    ):
        if text:
            record.add_field(pymarc.Field(tag, subfields=[pymarc.Subfield(code, text)]))
    record.add_field(*_iter_missing_fields(record, item_id, metadata))
    return record


def _complete_marc_file(path: Path, item_id: str, metadata: dict[str, Any]) -> None:
    """Add the item's language and volume to its own record, which describes the whole work."""
    try:
        (record,) = pymarc.parse_xml_to_array(str(path))
    except SAXException, pymarc.PymarcException, KeyError, ValueError:
        return  # The file is kept as it is. Reading the volume reports any problem.
    if fields := list(_iter_missing_fields(record, item_id, metadata)):
        record.add_field(*fields)
        path.write_bytes(pymarc.record_to_xml(record, namespace=True))


def _iter_missing_fields(
    record: pymarc.Record, item_id: str, metadata: dict[str, Any]
) -> Iterator[pymarc.Field]:
    language = _get_metadata_text(metadata, "language")
    if language and not parse_marc_record(record).language:
        # The Archive gives a code or a name, so this is a language note and not a code in 008.
        yield pymarc.Field("546", subfields=[pymarc.Subfield("a", language)])
    if volume := _get_metadata_text(metadata, "volume"):
        # As in HathiTrust's records, 974 has a volume's id and its enumeration.
        subfields = [pymarc.Subfield("u", item_id), pymarc.Subfield("z", volume)]
        yield pymarc.Field("974", subfields=subfields)


def _get_metadata_text(metadata: dict[str, Any], key: str) -> str:
    """Return the field's first value, without the control characters that XML forbids."""
    value = metadata.get(key) or ""
    return re.sub(r"[\x00-\x1f]", " ", str(value[0] if isinstance(value, list) else value))


INTERNET_ARCHIVE = DownloadSource("https://archive.org", _parse_id, _fetch_volume)
