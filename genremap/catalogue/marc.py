"""Conversion of MARC records and Bib API replies to catalogue records, by Underwood's rules."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from genremap.catalogue.marc_formats import ErrorCallback, MarcRecord, iter_xml_records
from genremap.core.errors import InputError
from genremap.core.numerals import infer_year, parse_year
from genremap.core.volume import Record
from genremap.io.compression import read_decompressed
from genremap.io.text_decoding import decode_text

# The Internet Archive stores an item's record as ID_marc.xml, without the id inside it.
SIDECAR_SUFFIX = "_marc.xml"

# Genre tags by code, for positions of field 008.
_AUDIENCE = dict.fromkeys("bcdj", "Juvenile audience")
_CONTENTS = {
    **{"b": "Bibliographies", "c": "Catalog", "d": "Dictionary", "e": "Encyclopedia"},
    **{"f": "Handbooks", "g": "Legal articles", "i": "Indexes", "l": "Legislation"},
    **{"r": "Directories", "s": "Statistics", "v": "Legal cases", "5": "Calendars"},
}
_FORMS = {
    **{"0": "NotFiction", "1": "Fiction", "d": "Drama", "e": "Essays", "f": "Novel"},
    **{"h": "Humor", "i": "Letters", "j": "Short stories", "m": "Mixed", "p": "Poetry"},
    "s": "Speeches",
}
_BIOGRAPHY = {"a": "Autobiography", "b": "Biography", "c": "Biography", "d": "ContainsBiogMaterial"}
_TAGS_BY_POSITION = {
    22: _AUDIENCE,
    **dict.fromkeys(range(24, 28), _CONTENTS),
    33: _FORMS,
    34: _BIOGRAPHY,
}
_BOOK_LEADER = re.compile(r".{6}[at][acdm]")


def read_sidecar_record(path: Path) -> Record:
    """Read the record in an Internet Archive `ID_marc.xml` file, or raise InputError."""
    marc = _read_single_xml_record(decode_text(read_decompressed(path)))
    enumerations = _get_subfields(marc, "z", "974")  # `download` adds the item's own
    return replace(
        parse_marc_record(marc), enumcron=enumerations[0] if len(enumerations) == 1 else ""
    )


def get_volume_entries(marc: MarcRecord) -> dict[str, str]:
    """Return the enumeration (such as `v.2`) by id for each volume that `marc` describes."""
    # HathiTrust has a field 974 for each volume; older records use its $a and $c.
    volumes = {
        field.get("u") or field.get("a") or "": field.get("z" if "u" in field else "c") or ""
        for field in marc.get_fields("974")
    }
    other_ids = [*_get_subfields(marc, "u", "856"), *_get_subfields(marc, "p", "HOL")]
    return dict.fromkeys(other_ids, "") | volumes


def get_control_field(marc: MarcRecord, tag: str) -> str:
    """Return the data of the first control field `tag`, or an empty string."""
    return next((field.data or "" for field in marc.get_fields(tag)), "")


def parse_marc_record(marc: MarcRecord) -> Record:
    """Return the catalogue record for `marc`."""
    fixed_field = get_control_field(marc, "008").ljust(40)
    date_type, start, end = fixed_field[6], fixed_field[7:11], fixed_field[11:15]
    imprint = next(iter(_get_subfields(marc, "c", "260", "264")), "").strip(" .,")
    oclc = re.search(r"\(OCoLC\)[a-z]*0*([0-9]+)", " ".join(_get_subfields(marc, "a", "035")))
    return Record(
        title=_join_subfields(marc, "abnp", "245").rstrip(" /:;,."),
        author=_join_subfields(marc, "ab", "100", "110", "111").rstrip(" ,"),
        inferred_date=infer_year(start, end, date_type, imprint),
        genre_tags=_extract_genre_tags(marc, fixed_field),
        language=fixed_field[35:38].strip(" |") or _join_subfields(marc, "a", "546"),
        recordid=get_control_field(marc, "001"),
        oclc=oclc[1] if oclc else "",
        locnum=_join_subfields(marc, "ab", "050"),
        datetype=date_type.strip(),
        startdate=start.strip(),
        enddate=end.strip(),
        imprintdate=imprint,
        place=fixed_field[15:18].strip(" |"),
    )


def get_bib_api_replies(value: Any) -> list[dict[str, Any]]:
    """Return the Bib API replies in a JSON value: itself, or one for each id of a request."""
    if not isinstance(value, dict):
        return []
    if "records" in value:
        return [value]
    return [reply for reply in value.values() if isinstance(reply, dict) and "records" in reply]


def iter_bib_api_records(
    reply: dict[str, Any], on_error: ErrorCallback
) -> Iterator[tuple[str, Record]]:
    """Yield the id and the record of each item in a full or brief reply of the Bib API."""
    records = {}
    try:
        for record_number, fields in (reply["records"] or {}).items():
            try:
                records[record_number] = _parse_bib_api_record(record_number, fields)
            except InputError as error:
                on_error(f"Bib API record {record_number}: {error}")
        for item in reply["items"]:
            if record := records.get(item["fromRecord"]):
                yield str(item["htid"]), replace(record, enumcron=str(item.get("enumcron") or ""))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the file is not a complete reply of the Bib API: {error!r}") from error


def _parse_bib_api_record(record_number: str, fields: dict[str, Any]) -> Record:
    if "marc-xml" in fields:
        return parse_marc_record(_read_single_xml_record(fields["marc-xml"]))
    title, date, oclc = (
        str(next(iter(fields.get(key) or [""]))) for key in ("titles", "publishDates", "oclcs")
    )
    year = parse_year(date)
    return Record(title, inferred_date=year, recordid=record_number, oclc=oclc, startdate=date)


def _read_single_xml_record(text: str) -> MarcRecord:
    errors: list[str] = []
    marc = next(iter_xml_records([text], errors.append), None)
    if marc is None:
        raise InputError(errors[0] if errors else "the XML contains no MARC records")
    return marc


def _extract_genre_tags(marc: MarcRecord, fixed_field: str) -> frozenset[str]:
    tags = {
        subfield.value.rstrip(".,; ")
        for field in marc.get_fields("655", "155")
        for subfield in field.subfields
        if subfield.value[:1].isupper()
    }
    # For serials, maps and music, these positions have other meanings.
    if _BOOK_LEADER.match(str(marc.leader)):
        for position, tags_by_code in _TAGS_BY_POSITION.items():
            if tag := tags_by_code.get(fixed_field[position]):
                tags.add(tag)
        if fixed_field[33] not in _FORMS:
            tags.add("UnknownGenre")
    return frozenset(tags)


def _get_subfields(marc: MarcRecord, code: str, *tags: str) -> list[str]:
    return [value for field in marc.get_fields(*tags) for value in field.get_subfields(code)]


def _join_subfields(marc: MarcRecord, codes: str, *tags: str) -> str:
    """Return the subfields `codes` of the first field among `tags`, separated by spaces."""
    fields = marc.get_fields(*tags)
    return " ".join(" ".join(fields[0].get_subfields(*codes)).split()) if fields else ""
