"""Searching a directory tree for volumes, and accounting for every other file."""

import os
import pickle
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from genremap.core.ids import (
    PAIRTREE_ROOT,
    get_pairtree_directory,
    get_stubbytree_directory,
    is_hathi_id,
)
from genremap.io.limits import MAX_DIRECTORY_DEPTH
from genremap.readers.input_format import FileTree, InputFormat
from genremap.sources.auxiliary_files import find_package_error, is_corpus_directory
from genremap.sources.book_selection import BookFile, iter_books
from genremap.sources.directory_listing import list_directory
from genremap.sources.mets import find_sidecar
from genremap.sources.page_selection import PageSelection, select_pages
from genremap.sources.registry import split_name
from genremap.sources.source import DERIVED_FILES, OWN_OUTPUTS, NumberedFiles, Skipped, Source
from genremap.sources.volume_ids import infer_directory_id, infer_file_id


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
            yield Skipped(source.path, DERIVED_FILES, is_routine=True) if has_original else source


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
        yield Skipped(directory, OWN_OUTPUTS, is_routine=True)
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
