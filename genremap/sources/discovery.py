"""Searching a directory tree for volumes, and accounting for every other file."""

import os
import pickle
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from genremap.core.errors import InputError
from genremap.core.ids import (
    PAIRTREE_ROOT,
    clean_id,
    get_pairtree_directory,
    get_stubbytree_directory,
    is_hathi_id,
)
from genremap.io.compression import read_decompressed, read_head
from genremap.io.limits import MAX_DIRECTORY_DEPTH
from genremap.readers.input_format import FileTree, InputFormat
from genremap.sources.auxiliary_files import find_package_error, is_corpus_directory, is_hidden
from genremap.sources.book_selection import BookFile, iter_books
from genremap.sources.mets import METS_SUFFIX, find_mets_id, find_sidecar
from genremap.sources.page_selection import PageSelection, select_pages
from genremap.sources.registry import split_name
from genremap.sources.series import is_format_directory, is_page_directory
from genremap.sources.source import DERIVED_FILES, OWN_OUTPUTS, NumberedFiles, Skipped, Source

_MAX_METS_FILE_COUNT = 2  # more than this belong to separate volumes

# Chronicling America has LCCN/1900/01/31/ed-1, LCCN/1900-01-31/ed-1 and LCCN/REEL/1900013101.
_EDITION_PATH = re.compile(
    r"([^/]+?)(?:/([0-9]{4})[-/]([0-9]{2})[-/]([0-9]{2}))?/(ed-[0-9]+)\Z"
    r"|(?<=/)([a-z]{0,3}[0-9]{8,10})/(?:[0-9]{10}[0-9A-Z]|print)/([0-9]{10})\Z"
)


@dataclass(frozen=True, slots=True)
class SearchOptions:
    """The options of `search_directory`.

    With `requested_ids`, only the directories of those ids are opened in a pairtree or a
    stubbytree. Other sources are not filtered.
    """

    requested_ids: Collection[str] | None = None
    numbered_files: NumberedFiles | None = None


def create_file_source(
    path: Path, input_format: InputFormat | None, numbered_files: NumberedFiles | None
) -> Source:
    """Return the source for the volume that the file at `path` holds or is part of."""
    if input_format and input_format.find_primary_file:
        path = input_format.find_primary_file(path)
    return Source(path, infer_file_id(path, input_format), numbered_files=numbered_files)


def search_directory(root: Path, options: SearchOptions) -> Iterator[Source | Skipped]:
    """Yield a source or a skip record for every file in and below `root`, in a fixed order.

    A file that genremap derived from a volume found here is not a second volume. Such files are
    held back until the end, in a temporary database so that memory does not grow with the tree.
    """
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE found (id BLOB)")
        database.execute("CREATE TABLE derived (id BLOB, source BLOB)")
        for item in _walk_directory(root, options, ()):
            if isinstance(item, Source):
                key = item.id.encode(errors="surrogatepass")
                if any(entry.is_derived for entry in split_name(item.path.name)[1]):
                    database.execute("INSERT INTO derived VALUES (?, ?)", (key, pickle.dumps(item)))
                    continue
                database.execute("INSERT INTO found VALUES (?)", (key,))
            yield item
        query = "SELECT source, id IN (SELECT id FROM found) FROM derived ORDER BY rowid"
        for pickled, has_original in database.execute(query):
            source = pickle.loads(pickled)
            yield Skipped(source.path, DERIVED_FILES, is_ignored=True) if has_original else source


def select_directory_pages(tree: FileTree, options: SearchOptions) -> PageSelection:
    """Call `select_pages` with the id and the METS sidecar of a directory."""
    return select_pages(
        tree,
        infer_directory_id(tree.path),
        find_sidecar(tree.path, tree.path.absolute().name),
        options.numbered_files,
        options.requested_ids,
    )


def _walk_directory(
    directory: Path, options: SearchOptions, ancestors: tuple[tuple[int, int], ...]
) -> Iterator[Source | Skipped]:
    """`ancestors` holds the device and inode numbers of the directories above this one."""
    requested_ids = options.requested_ids
    if requested_ids is not None and directory.absolute().name == PAIRTREE_ROOT:
        yield from _search_pairtree(directory, requested_ids, options)
        return
    if len(ancestors) > MAX_DIRECTORY_DEPTH:
        error = (
            f"the directory is more than {MAX_DIRECTORY_DEPTH} levels below the input, the limit"
        )
        yield Source(directory, infer_directory_id(directory), error=error)
        return
    try:
        status = directory.stat()
        tree, subdirectories, special_files = list_directory(directory)
    except OSError as cause:
        error = f"the directory cannot be read: {cause.strerror or cause}"
        yield Source(directory, infer_directory_id(directory), error=error)
        return
    identity = status.st_dev, status.st_ino
    if identity in ancestors:
        yield Skipped(directory, "the link leads to a directory above it")
        return
    if is_corpus_directory(tree.names):
        yield Skipped(directory, OWN_OUTPUTS, is_ignored=True)
        return
    if package_error := find_package_error(tree.names, subdirectories):
        yield Source(directory, infer_directory_id(directory), error=package_error)
        return

    for name in special_files:
        yield Skipped(directory / name, "the file is not a regular file")
    if tree.names:
        yield from _search_files(tree, options)
    if requested_ids is not None and _is_stubbytree(directory, subdirectories):
        stubs = {get_stubbytree_directory(volume_id).name for volume_id in requested_ids}
        subdirectories = [name for name in subdirectories if name in stubs]
    for name in subdirectories:
        yield from _walk_directory(directory / name, options, (*ancestors, identity))


def _search_files(tree: FileTree, options: SearchOptions) -> Iterator[Source | Skipped]:
    selection = select_directory_pages(tree, options)
    for volume in selection.volumes:
        source = Source(
            tree.path, volume.id, numbered_files=selection.numbered_files, error=volume.error
        )
        if len(selection.volumes) > 1:
            names = [*volume.names, *([volume.mets.name] if volume.mets else [])]
            prefix = os.path.commonprefix(names)  # noqa: RUF071 (compares characters on purpose)
            source = replace(source, name_prefix=prefix, first_page=names[0])
        yield source
    for item in iter_books(tree, selection, options.requested_ids):
        if isinstance(item, BookFile):
            yield create_file_source(tree.path / item.name, item.format, options.numbered_files)
        else:
            yield item


def _search_pairtree(
    root: Path, requested_ids: Collection[str], options: SearchOptions
) -> Iterator[Source | Skipped]:
    namespace = root.absolute().parent.name
    for volume_id in sorted(name for name in requested_ids if name.startswith(f"{namespace}.")):
        directory = root.joinpath(*get_pairtree_directory(volume_id).parts[2:])
        if directory.is_dir():
            yield from _walk_directory(directory, options, ())
        elif directory.parent.is_dir():
            # Hand-made trees may lack the volume's own directory.
            for item in _search_files(list_directory(directory.parent).tree, options):
                if isinstance(item, Source) and item.id == volume_id:
                    yield item


def _is_stubbytree(directory: Path, subdirectories: list[str]) -> bool:
    namespace = directory.absolute().name
    if not subdirectories or not is_hathi_id(f"{namespace}.id"):
        return False
    for stub in {subdirectories[0], subdirectories[-1]}:
        stems = (split_name(path.name)[0] for path in (directory / stub).glob("[!.]*"))
        if get_stubbytree_directory(next(stems, "")) != Path(namespace, stub):
            return False
    return True


class DirectoryListing(NamedTuple):
    """Sorted relative paths. Hidden directories are among the files of `tree`."""

    tree: FileTree
    subdirectories: list[str]  # those whose files are not in `tree`
    special_files: list[str]  # pipes, sockets and devices, which must not be opened


def list_directory(path: Path, name_prefix: str = "") -> DirectoryListing:
    """List the files of `path` whose relative paths start with `name_prefix`.

    The files of a subdirectory are included if it is named for a format (`alto`) or a page
    (`seq-1`), or if a METS file in `path` refers to it. Raises OSError if `path` cannot be listed.
    """
    names, children, special_files = _scan_directory(path)
    mets_content = _read_mets_content(path, names) if children else b""
    subdirectories: list[str] = []
    for child in children:
        references = (f"{start}{child}/".encode(errors="replace") for start in "\"'/")
        if (
            is_format_directory(child)
            or is_page_directory(child)
            or (mets_content and any(reference in mets_content for reference in references))
        ):
            with suppress(OSError):  # The search reports the error when it reaches the directory.
                listing = _scan_directory(path / child)
                if not is_corpus_directory(listing[0]):
                    targets = names, subdirectories, special_files
                    for target, entries in zip(targets, listing, strict=True):
                        target += (f"{child}/{entry}" for entry in entries)
                    continue
        subdirectories.append(child)
    if name_prefix:
        names = [name for name in names if name.startswith(name_prefix)]
    names.sort()
    tree = FileTree(
        path,
        names,
        get_size=lambda name: (path / name).stat().st_size,
        read_raw=lambda name: (path / name).read_bytes(),
        is_directory=True,
    )
    return DirectoryListing(tree, sorted(subdirectories), sorted(special_files))


def _scan_directory(path: Path) -> tuple[list[str], list[str], list[str]]:
    """Return the names of the files, the subdirectories and the special files of `path`."""
    files: list[str] = []
    subdirectories: list[str] = []
    special_files: list[str] = []
    with os.scandir(path) as entries:
        for entry in entries:
            # A broken link counts as a file, so that reading it reports the error.
            is_broken_link = entry.is_symlink() and not Path(entry).exists()
            if is_broken_link or entry.is_file() or is_hidden(entry.name):
                files.append(entry.name)
            else:
                (subdirectories if entry.is_dir() else special_files).append(entry.name)
    return files, subdirectories, special_files


def _read_mets_content(path: Path, names: list[str]) -> bytes:
    mets_names = [name for name in names if METS_SUFFIX.search(name) and not is_hidden(name)]
    if len(mets_names) <= _MAX_METS_FILE_COUNT:
        with suppress(InputError):  # Page selection reports the error.
            return b"".join(read_decompressed(path / name) for name in mets_names)
    return b""


def infer_file_id(path: Path, input_format: InputFormat | None) -> str:
    """Return the cleaned id of the volume in the file at `path`."""
    stem = split_name(path.name)[0]
    if is_hathi_id(stem):
        return clean_id(stem)
    if input_format and input_format.find_id:
        with suppress(InputError):  # Reading the volume reports the error.
            return clean_id(input_format.find_id(read_head(path)) or stem)
    return _add_namespace(path, stem, bool(input_format and input_format.is_archive))


def infer_directory_id(path: Path) -> str:
    """Return the cleaned id of a volume whose page files are in the directory at `path`."""
    directory = path.resolve() if path.name in ("", "..") else path.absolute()
    if is_format_directory(directory.name):
        directory = directory.parent
    if is_hathi_id(directory.name):
        return clean_id(directory.name)
    if match := _EDITION_PATH.search("/" + "/".join(directory.parts[-5:])):
        title, *date, edition, batch_title, batch_issue = match.groups("")
        parts = [title, "-".join(filter(None, date)), edition, batch_title, batch_issue]
        return clean_id("_".join(filter(None, parts)))
    return _add_namespace(directory, directory.name, True)


def _add_namespace(path: Path, name: str, may_have_sidecar: bool) -> str:
    """Return `name` with the HathiTrust namespace that a pairtree or a METS sidecar supplies."""
    parts = path.absolute().parts
    if PAIRTREE_ROOT in parts[1:]:
        namespaced = f"{parts[parts.index(PAIRTREE_ROOT, 1) - 1]}.{name}"
        if is_hathi_id(namespaced):
            return clean_id(namespaced)
    with suppress(InputError):  # Reading the volume reports the error.
        if may_have_sidecar and (sidecar := find_sidecar(path, name)):
            return clean_id(find_mets_id(read_head(sidecar)) or name)
    return clean_id(name)
