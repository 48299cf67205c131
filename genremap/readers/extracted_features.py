"""HTRC Extracted Features, releases 1.0 to 2.5."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from genremap.catalogue.records import normalize_genre_tags
from genremap.core.array_types import IntArray
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.ids import clean_id
from genremap.core.numerals import parse_year
from genremap.core.volume import SECTIONS, LineEnds, Pagination, Record, TokenCounts
from genremap.io.compression import BOM
from genremap.io.limits import MAX_PAGES, check_markup_bytes, check_page_count
from genremap.readers.input_format import InputFile, InputFormat

# The schema version of the features is not the release number.
_OLD_SCHEMA_VERSIONS = ("1.0", "2.0", "3.0")  # releases 1.0, 1.2 and 1.5
_NEW_SCHEMA_VERSION = re.compile(r"https?://\S+_v_3\.[0-9.]+")  # releases 2.0 and 2.5
_SIGNATURE = re.compile(rb'"features"\s*:\s*\{')
_ID = re.compile(rb'"(?:htid|id|volumeIdentifier)"\s*:\s*"([a-z][a-z0-9]{1,7}\.[^"\s]+)"')
_VARIANT = re.compile(r"\.(?:basic|advanced)(?=\.json(?:\.\w+)?$)", re.I)

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 24)]
_ABSENT = msgspec.Raw()
_NULL = msgspec.Raw(b"null")


class _Section(msgspec.Struct, rename="camel", gc=False):
    line_count: _Count | None = None
    empty_line_count: _Count | None = None
    cap_alpha_seq: _Count | None = None
    # Releases have different keys for the three objects of counts.
    token_pos_count: msgspec.Raw = _ABSENT
    tokens: msgspec.Raw = _ABSENT
    begin_char_count: msgspec.Raw = _ABSENT
    begin_char_counts: msgspec.Raw = _ABSENT
    begin_line_chars: msgspec.Raw = _ABSENT
    end_char_count: msgspec.Raw = _ABSENT
    end_char_counts: msgspec.Raw = _ABSENT
    end_line_chars: msgspec.Raw = _ABSENT

    @property
    def token_counts(self) -> msgspec.Raw:
        return self.token_pos_count or self.tokens

    @property
    def initial_counts(self) -> msgspec.Raw:
        return self.begin_char_count or self.begin_char_counts or self.begin_line_chars

    @property
    def final_counts(self) -> msgspec.Raw:
        return self.end_char_count or self.end_char_counts or self.end_line_chars


class _Page(msgspec.Struct, gc=False):
    seq: _Count | Annotated[str, msgspec.Meta(pattern="^[0-9]{1,9}$")]
    header: _Section | None = None
    body: _Section | None = None
    footer: _Section | None = None


class _Features[Pages](msgspec.Struct, rename="camel"):
    schema_version: str | float | None = None
    pages: Pages | None = None


class _Document[Pages](msgspec.Struct):
    features: _Features[Pages] | None = None
    metadata: msgspec.Raw = _NULL
    htid: str | None = None
    id: str | None = None
    data: _Document[Pages] | None = None  # HTRC's API wraps a volume as {"code": 200, "data": ...}


class _ParsedFile(NamedTuple):
    volume_id: str | None
    schema_version: str
    record: Record
    sequence: list[int]  # ascending
    sections: list[_Section]  # the header, body and footer of each page


class _IgnoredPage(msgspec.Struct, gc=False):
    pass


_EMPTY_SECTION = _Section()
_decode_document = msgspec.json.Decoder(_Document[list[_Page]]).decode
_decode_without_pages = msgspec.json.Decoder(_Document[list[_IgnoredPage]]).decode


def read_extracted_features(file: InputFile, volume_id: str) -> TokenCounts:
    """Read a volume, with the `.advanced` file of release 1.2 if that is beside `file`."""
    from genremap.readers.json_counts import detokenize_counts, parse_string_counts

    parsed = _parse_file(file)
    sections = line_sections = parsed.sections
    token_counts = [section.token_counts for section in sections]
    check_markup_bytes(max(map(len, token_counts)))
    if not any(token_counts) and any(section.initial_counts for section in sections):
        raise InputError("an advanced file has no words: put its basic file beside it")
    if file.path and (path := _find_variant(file.path, "advanced")) and path != file.path:
        with prefix_input_errors(path.name):
            advanced = _parse_file(InputFile.from_path(path))
            if (advanced.sequence, advanced.volume_id) != (parsed.sequence, parsed.volume_id):
                raise InputError("the file does not have the same pages as the basic file")
        line_sections = advanced.sections

    line_ends = None
    if any(initial_counts := [section.initial_counts for section in line_sections]):
        line_ends = LineEnds(
            parse_string_counts(initial_counts),
            parse_string_counts([section.final_counts for section in line_sections]),
            _group_by_page(section.cap_alpha_seq for section in line_sections).max(axis=1).tolist(),
        )
    line_counts = _group_by_page(section.line_count for section in sections).sum(axis=1)
    empty_line_counts = _group_by_page(section.empty_line_count for section in sections).sum(axis=1)
    has_treebank_punctuation = parsed.schema_version not in _OLD_SCHEMA_VERSIONS
    return TokenCounts(
        clean_id(parsed.volume_id or volume_id),
        detokenize_counts(parse_string_counts(token_counts), has_treebank_punctuation),
        line_counts.tolist(),
        np.maximum(line_counts - empty_line_counts, 0).tolist(),
        line_ends,
        parsed.record,
        Pagination(parsed.sequence),
    )


def _find_id(head: bytes) -> str | None:
    match = _ID.search(head)
    return match[1].decode(errors="replace").replace("\\/", "/") if match else None


def _find_variant(path: Path, variant: str) -> Path | None:
    """Return the "basic" or "advanced" file of a volume of release 1.2, if it exists."""
    if not (match := _VARIANT.search(path.name)):
        return None
    names = (f"{path.name[: match.start()]}.{variant}.json{end}" for end in (".bz2", "", ".gz"))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def _group_by_page(section_counts: Iterable[int | None]) -> IntArray:
    return np.array([count or 0 for count in section_counts]).reshape(-1, len(SECTIONS))


def _parse_file(file: InputFile) -> _ParsedFile:
    content = file.read_bytes().removeprefix(BOM)
    # Parsed pages are many times the size of their JSON, so large files are checked beforehand.
    if len(content) > 200 * MAX_PAGES:
        check_page_count(content.count(b'"seq"'))
    try:
        try:
            document, features = _unwrap_document(_decode_document(content))
        except msgspec.ValidationError:
            _unwrap_document(_decode_without_pages(content))  # An unknown version explains more.
            raise
        check_markup_bytes(len(document.metadata))
        metadata = msgspec.json.decode(document.metadata, type=dict[str, Any] | None)
        record = _parse_record(metadata) if metadata else Record()
    except msgspec.ValidationError as error:
        raise InputError(f"the JSON is not Extracted Features: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is truncated or is not JSON: {error}") from error
    if not features.pages:
        raise InputError("the file has no pages")
    check_page_count(len(features.pages))
    pages = {int(page.seq): page for page in features.pages}
    if len(pages) < len(features.pages):
        raise InputError("two pages have the same sequence number")
    sequence = sorted(pages)
    sections = [
        section or _EMPTY_SECTION
        for page in map(pages.__getitem__, sequence)
        for section in (page.header, page.body, page.footer)
    ]
    version = str(features.schema_version)
    return _ParsedFile(document.htid or document.id, version, record, sequence, sections)


def _unwrap_document[Pages](
    document: _Document[Pages],
) -> tuple[_Document[Pages], _Features[Pages]]:
    """Return the volume's object and its features, and check their schema version."""
    if document.features is None and document.data:
        document = document.data
    if document.features is None:
        raise InputError('the JSON is not Extracted Features: the key "features" is missing')
    version = str(document.features.schema_version)
    if version not in _OLD_SCHEMA_VERSIONS and not _NEW_SCHEMA_VERSION.fullmatch(version):
        raise InputError(
            f"the schema version, {version[:100]}, is not one that genremap knows: "
            "Extracted Features 1.0 to 2.5 are supported"
        )
    return document, document.features


def _parse_record(metadata: dict[str, Any]) -> Record:
    def get_values(*keys: str) -> list[str]:
        return [text for key in keys for text in _flatten_value(metadata.get(key))]

    def get_first(*keys: str) -> str:
        return next(iter(get_values(*keys)), "")

    record_number = get_first("hathitrustRecordNumber", "mainEntityOfPage").rpartition("/")[2]
    return Record(
        title=get_first("title"),
        author=get_first("names", "contributor"),
        inferred_date=parse_year(get_first("pubDate")),
        date_source="catalogue",
        genre_tags=normalize_genre_tags(get_values("genre")),
        language=", ".join(get_values("language")),
        recordid=record_number.zfill(9) if record_number.isdigit() else "",
        oclc=get_first("oclc"),
        locnum=get_first("lcc", "classification"),
        startdate=get_first("pubDate"),
        place=get_first("pubPlace").rpartition("/")[2],
        enumcron=get_first("enumerationChronology"),
    )


def _flatten_value(value: object) -> list[str]:
    """Return the strings of a field, which may be a scalar, an object or a list of either."""
    if isinstance(value, list):
        return [text for item in value for text in _flatten_value(item)]
    if isinstance(value, dict):
        is_country = "/countries/" in str(value.get("id"))
        return _flatten_value(value["id"] if is_country else value.get("name") or value.get("lcc"))
    return [text] if value is not None and (text := str(value).strip()) else []


EXTRACTED_FEATURES_FORMAT = InputFormat(
    name="Extracted Features",
    suffix_pattern=r"(?:\.basic|\.advanced)?\.json",
    read=read_extracted_features,
    matches=lambda head: _SIGNATURE.search(head) is not None,
    find_id=_find_id,
    find_primary_file=lambda path: _find_variant(path, "basic") or path,
)
