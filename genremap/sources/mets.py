"""What a METS file adds to a volume: its id, the order and numbers of its pages, and its record."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from genremap.catalogue.normalization import normalize_genre_tags
from genremap.core.ids import is_hathi_id
from genremap.core.numerals import parse_year
from genremap.core.volume import Record
from genremap.io.xml_stream import Element, iter_elements

SIDECAR_SUFFIX = ".mets.xml"
METS_SUFFIX = re.compile(r"(?:^|[-._]|(?<=/))(?:mets|metadata)\.xml\Z", re.I)
_ROOT_TAG = re.compile(rb"<(?:\w+:)?mets(?:\s[^<>]*)?>")
_OBJECT_ID = re.compile(rb"""\sOBJID=["']([^"']+)""")
_ORDER = re.compile(r"[0-9]{1,8}")
_HREF = "{http://www.w3.org/1999/xlink}href"


class MetsPage(NamedTuple):
    """One page of the physical structure map."""

    order: int
    printed: str
    locations: list[str]  # the paths or URLs of the page's files, in all formats


class Mets(NamedTuple):
    """The content of a METS file. `pages` is sorted by ORDER, and may be empty."""

    volume_id: str | None
    record: Record
    pages: list[MetsPage]


def find_sidecar(path: Path, stem: str) -> Path | None:
    """Return `STEM.mets.xml` if it is beside `path`, as HathiTrust stores it beside `STEM.zip`."""
    sidecar = path.absolute().parent / f"{stem}{SIDECAR_SUFFIX}"
    return sidecar if sidecar.is_file() else None


def is_mets(content: bytes) -> bool:
    """Return whether `content` has the root element of METS."""
    return _ROOT_TAG.search(content) is not None


def find_mets_id(head: bytes) -> str | None:
    """Return the OBJID at the start of a METS file, if it is a HathiTrust id."""
    match = (root := _ROOT_TAG.search(head)) and _OBJECT_ID.search(root[0])
    object_id = match[1].decode(errors="replace") if match else ""
    return object_id if is_hathi_id(object_id) else None


def parse_mets(content: bytes) -> Mets:
    """Parse a METS file. Raises InputError if it is not well-formed."""
    parsed = [
        Mets(find_mets_id(content), _parse_mods(root.find(".//{*}mods")), _parse_pages(root))
        for root in iter_elements([content], "mets")
    ]
    return parsed[0] if parsed else Mets(None, Record(), [])


def _parse_pages(root: Element) -> list[MetsPage]:
    locations: dict[str, list[str]] = {}
    for locator in root.iter("{*}FLocat"):
        location = unquote(locator.get(_HREF) or locator.get("LOCREF", ""))
        locations.setdefault(locator.getparent().get("ID"), []).append(location.replace("\\", "/"))
    divisions = _find_page_divisions(root)
    orders = [division.get("ORDER", "").strip() for division in divisions]
    is_numbered = all(map(_ORDER.fullmatch, orders))
    pages = [
        MetsPage(
            int(order) if is_numbered else position,
            division.get("ORDERLABEL", "").strip(),
            [
                location
                for pointer in division.iter("{*}fptr", "{*}area")
                for location in locations.get(pointer.get("FILEID"), ())
            ],
        )
        for position, (order, division) in enumerate(zip(orders, divisions, strict=True), 1)
    ]
    return sorted(pages, key=lambda page: page.order)


def _find_page_divisions(root: Element) -> list[Element]:
    """Return the page divisions of one structure map, preferring a physical map."""
    structure_maps = list(root.iter("{*}structMap"))
    physical_maps = [item for item in structure_maps if item.get("TYPE", "").lower() == "physical"]
    for structure_map in physical_maps or structure_maps:
        divisions = list(structure_map.iter("{*}div"))
        # The National Digital Newspaper Program's type is "np:page".
        pages = [div for div in divisions if div.get("TYPE", "").lower() in ("page", "np:page")]
        if pages:
            # Covers and plates have types of their own in some profiles.
            parents = {page.getparent() for page in pages}
            page_set = set(pages)
            return [
                div
                for div in divisions
                if div in page_set or (div.getparent() in parents and _is_leaf_with_files(div))
            ]
        if physical_maps and (leaves := list(filter(_is_leaf_with_files, divisions))):
            return leaves
    return []


def _is_leaf_with_files(division: Element) -> bool:
    return division.find("{*}fptr") is not None and division.find("{*}div") is None


def _parse_mods(mods: Element) -> Record:
    if mods is None:
        return Record()

    def get_text(path: str) -> str:
        return str(mods.findtext("{*}" + path.replace("/", "/{*}"), ""))

    date = get_text("originInfo/dateIssued")
    return Record(
        title=" ".join(f"{get_text('titleInfo/nonSort')}{get_text('titleInfo/title')}".split()),
        author=get_text("name/namePart").strip(),
        inferred_date=parse_year(date),
        genre_tags=normalize_genre_tags(genre.text or "" for genre in mods.iterfind("{*}genre")),
        recordid=get_text("recordInfo/recordIdentifier").strip(),
        imprintdate=date.strip(),
    )
