"""Parsers for the serializations of MARC: binary, MARCXML and MARC-in-JSON.

Records are parsed one at a time, so an invalid record is reported without losing the others.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from genremap.io.limits import check_markup_bytes

if TYPE_CHECKING:
    import pymarc

type MarcRecord = pymarc.Record
type ErrorCallback = Callable[[str], None]
# A tag, with the data of a control field or the (code, value) pairs of a data field.
type _Field = tuple[str, str | list[tuple[str, str]]]

_BINARY_LEADER = re.compile(rb"\s*[0-9]{5}[a-z ]{3}[^\t\n]{4}[0-9]{5}")
_RECORD_TERMINATOR = b"\x1d"
_RECORD_TAG = re.compile(r"<(/?)(?:([\w.-]+):)?record(?:\s[^<>]*)?(?<!/)>")
_FIELD_TAG = re.compile(r"<(?:[\w.-]+:)?(?:control|data)field\b")


def is_binary_marc(head: bytes) -> bool:
    """Return whether a file that starts with `head` is binary MARC (ISO 2709)."""
    return _BINARY_LEADER.match(head) is not None or b"\x1e" + _RECORD_TERMINATOR in head


def iter_binary_records(chunks: Iterable[bytes], on_error: ErrorCallback) -> Iterator[MarcRecord]:
    """Yield the valid records of binary MARC, and pass a message for each other to `on_error`."""
    import pymarc

    # pymarc stops at the first wrong record length, so records are split at their terminators.
    for record_number, content in enumerate(_split_binary_records(chunks), 1):
        reader = pymarc.MARCReader(content, utf8_handling="replace", hide_utf8_warnings=True)
        try:
            record, error = next(reader), reader.current_exception
        except ValueError as length_error:  # a declared length of less than 4
            record, error = None, length_error
        if record is None:
            on_error(f"record {record_number} is not valid MARC: {error}")
        else:
            yield record


def iter_xml_records(chunks: Iterable[str], on_error: ErrorCallback) -> Iterator[MarcRecord]:
    """Yield the valid records of MARCXML, and pass a message for each other to `on_error`."""
    for record_number, fragment in enumerate(_split_xml_records(chunks), 1):
        try:
            # A fragment has no document type declaration, so no entity can be expanded.
            element = ElementTree.fromstring(fragment)
        except ElementTree.ParseError as error:
            cause = str(error).partition(":")[0]
            on_error(f"record {record_number} is truncated or is not well-formed XML: {cause}")
            continue
        fields: list[_Field] = [
            (field.get("tag", ""), field.text or "") for field in element.findall("{*}controlfield")
        ]
        fields += [
            (field.get("tag", ""), [(part.get("code", ""), part.text or "") for part in field])
            for field in element.findall("{*}datafield")
        ]
        yield _create_record(element.findtext("{*}leader", ""), fields)


def is_json_record(value: Any) -> bool:
    """Return whether a decoded JSON value is a MARC-in-JSON record."""
    return isinstance(value, dict) and "leader" in value and "fields" in value


def parse_json_record(value: dict[str, Any]) -> MarcRecord | None:
    """Return a MARC-in-JSON record, or None if its structure is invalid."""
    try:
        fields: list[_Field] = [
            (tag, content if isinstance(content, str) else _get_json_subfields(content))
            for field in value["fields"]
            for tag, content in field.items()
        ]
        return _create_record(value["leader"], fields)
    except KeyError, TypeError, AttributeError:
        return None


def _get_json_subfields(field: dict[str, Any]) -> list[tuple[str, str]]:
    return [(code, str(text)) for part in field["subfields"] for code, text in part.items()]


def _create_record(leader: str, fields: Iterable[_Field]) -> MarcRecord:
    import pymarc

    record = pymarc.Record(leader=leader.ljust(24)[:24])
    for tag, content in fields:
        if isinstance(content, str):
            record.add_field(pymarc.Field(tag, data=content))
        else:
            subfields = [pymarc.Subfield(*subfield) for subfield in content]
            record.add_field(pymarc.Field(tag, subfields=subfields))
    return record


def _split_binary_records(chunks: Iterable[bytes]) -> Iterator[bytes]:
    remainder = b""
    for chunk in chunks:
        *records, remainder = (remainder + chunk).split(_RECORD_TERMINATOR)
        check_markup_bytes(len(remainder))
        # Some exports put a newline between records.
        yield from (record.lstrip() + _RECORD_TERMINATOR for record in records)
    if remainder := remainder.strip(b" \r\n\0\x1a"):
        yield remainder


def _split_xml_records(chunks: Iterable[str]) -> Iterator[str]:
    """Yield each `record` element that has MARC fields as a document, closed or not.

    An XML parser cannot continue after an error, so the split precedes parsing. Elements of the
    same name without fields, such as the wrappers of OAI-PMH, are omitted.
    """
    start_tag, remainder = "", ""
    for chunk in chunks:
        text, offset = remainder + chunk, 0
        for tag in _RECORD_TAG.finditer(text):
            if _FIELD_TAG.search(text, offset, tag.start()):
                yield start_tag + text[offset : tag.start()] + ("</record>" if tag[1] else "")
            # The prefix may have been declared on an ancestor.
            start_tag = f'<record xmlns:{tag[2]}="marc">' if tag[2] else "<record>"
            offset = tag.end()
        remainder = text[offset:]
        check_markup_bytes(len(remainder))
    if _FIELD_TAG.search(remainder):
        yield start_tag + remainder
