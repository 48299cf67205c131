"""Matching the pages that a METS file lists with the files of a directory or an archive."""

import posixpath
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from genremap.core.errors import InputError
from genremap.core.volume import Record
from genremap.io.limits import check_markup_bytes
from genremap.readers.input_format import FileTree, InputFile, ensure_utf8
from genremap.sources.auxiliary_files import find_routine_reason
from genremap.sources.mets import METS_SUFFIX, SIDECAR_SUFFIX, Mets, MetsPage, is_mets, parse_mets
from genremap.sources.page_series import PageSeries, detect_part_format
from genremap.sources.registry import split_name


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
        if not is_mets(ensure_utf8(file.read_head())):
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
        if is_whole_book or find_routine_reason(names[0]) or not split_name(names[0])[1]:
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
