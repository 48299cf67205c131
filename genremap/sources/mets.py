"""What a METS file adds to a volume: its id, its record, and its page files in order."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from genremap.catalogue.records import normalize_genre_tags
from genremap.core.errors import InputError
from genremap.core.ids import is_hathi_id
from genremap.core.numerals import parse_year
from genremap.core.volume import Record
from genremap.io.limits import check_markup_bytes
from genremap.io.xml import Element, iter_elements
from genremap.readers.input_format import FileTree, InputFile
from genremap.sources.auxiliary_files import find_ignore_reason
from genremap.sources.registry import split_name
from genremap.sources.series import PageSeries, detect_part_format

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
        date_source="mets",
        genre_tags=normalize_genre_tags(genre.text or "" for genre in mods.iterfind("{*}genre")),
        recordid=get_text("recordInfo/recordIdentifier").strip(),
        imprintdate=date.strip(),
    )


@dataclass
class MetsFile:
    """A METS file, and the page files of the tree that it refers to."""

    name: str
    content: Mets
    error: str | None = None  # why it cannot be parsed
    pages_by_name: dict[str, MetsPage] = field(default_factory=dict)


def is_mets_name(name: str, container_name: str) -> bool:
    """Return whether a file may be METS: `mets.xml`, `x_metadata.xml` or `CONTAINER_NAME.xml`."""
    return name[-4:].lower() == ".xml" and (
        name[:-4] == container_name or METS_SUFFIX.search(name) is not None
    )


def is_sidecar(tree: FileTree, name: str) -> bool:
    """Return whether `name` is the METS file of an archive or a subdirectory beside it."""
    if not (tree.is_directory and name.endswith(SIDECAR_SUFFIX)):
        return False
    stem = name.removesuffix(SIDECAR_SUFFIX)
    start, stop = (bisect_left(tree.names, stem + end) for end in "./")  # a directory's are sorted
    return (tree.path / stem).is_dir() or any(
        other_stem == stem and any(entry.is_archive for entry in formats)
        for other_stem, formats in map(split_name, tree.names[start:stop])
    )


def read_mets_file(file: InputFile, name: str) -> MetsFile | None:
    """Parse `file`, or return None if it is not METS. An error is stored, not raised."""
    try:
        if not is_mets(file.read_utf8_head()):
            return None
        content = file.read_bytes()
        check_markup_bytes(len(content))
        return MetsFile(name, parse_mets(content))
    except InputError as error:
        return MetsFile(name, Mets(None, Record(), []), f"{name}: {error}")


def resolve_page_files(mets_files: list[MetsFile], names: Collection[str]) -> None:
    """Fill in each `pages_by_name`, in page order, with the files among `names` that hold text."""
    names_by_path = {name.lower(): name for name in names}
    # Locations may be URLs, or omit the directory that an archive adds.
    names_by_base: dict[str, str | None] = {}
    for path, name in names_by_path.items():
        base = path.rpartition("/")[2]
        names_by_base[base] = None if base in names_by_base else name
    for mets in mets_files:
        directory = posixpath.dirname(mets.name.lower())
        for page in mets.content.pages:
            for location in page.locations:
                path = location.lower().removeprefix("file:").lstrip("./")
                found = names_by_path.get(f"{directory}/{path}" if directory else path)
                if found := found or names_by_base.get(path.rpartition("/")[2]):
                    mets.pages_by_name.setdefault(found, page)


def create_mets_series(tree: FileTree, mets: MetsFile) -> list[PageSeries]:
    """Return the page files that `mets` lists, in its order, as one series for each format."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name in mets.pages_by_name:
        groups.setdefault((name.rpartition("/")[0], name.rpartition(".")[2]), []).append(name)
    found = []
    for names in groups.values():
        # Every page may point into one file of the whole book.
        is_whole_book = len(names) == 1 < len(mets.content.pages)
        if is_whole_book or find_ignore_reason(names[0]) or not split_name(names[0])[1]:
            continue
        if input_format := detect_part_format(tree, names):
            prefix = posixpath.commonprefix(names).rstrip("0123456789")
            orders = [mets.pages_by_name[name].order for name in names]
            found.append(PageSeries(prefix, "", names, orders, 0, input_format))
    return found


def get_mets_pages(mets: MetsFile, names: list[str]) -> list[MetsPage]:
    """Return the METS page of each file, or an empty list if `mets` has no pages.

    Files are matched by location, else by position if the counts agree, else by the name of the
    page's image.
    """
    if mets.error:
        raise InputError(mets.error)
    if all(name in mets.pages_by_name for name in names):
        return [mets.pages_by_name[name] for name in names]
    if len(mets.content.pages) in (0, len(names)):
        return mets.content.pages
    pages_by_stem = {
        PurePosixPath(location).stem: page
        for page in mets.content.pages
        for location in page.locations
    }
    for name in names:
        if PurePosixPath(name).stem not in pages_by_stem:
            raise InputError(f"{mets.name} does not list the page file {name}")
    return [pages_by_stem[PurePosixPath(name).stem] for name in names]
