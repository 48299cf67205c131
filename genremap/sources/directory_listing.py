"""Listing a directory together with the subdirectories that hold the pages of its volume."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from genremap.core.errors import InputError
from genremap.io.compression import read_decompressed
from genremap.readers.input_format import FileTree
from genremap.sources.auxiliary_files import is_corpus_directory, is_hidden
from genremap.sources.mets import METS_SUFFIX
from genremap.sources.page_series import is_format_directory, is_page_directory

_MAX_METS_FILE_COUNT = 2  # more than this belong to separate volumes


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
