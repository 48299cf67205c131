"""Create a corpus directory atomically."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from genremap.core.errors import OutputError
from genremap.io.outputs import (
    check_output_directory,
    compute_file_checksum,
    convert_write_errors,
    open_partial_directory,
    remove_partial_files,
)
from genremap.pages.maps.serialization import CORPUS_MANIFEST

_FILE_MANAGER_FILENAMES = (".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def create_directory_atomically(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty hidden directory, which replaces `path` only if the block succeeds."""
    target = check_output_directory(path).resolve()
    with convert_write_errors(path):
        if Path.cwd().is_relative_to(target):
            raise OutputError(f"a corpus needs its own directory, such as {path / 'corpus'}")
        _check_replaceable(path, overwrite)
        remove_partial_files(target.parent)
        with open_partial_directory(target.parent) as partial:
            new, old = partial / "new", partial / "old"
            new.mkdir()
            yield new
            _check_replaceable(path, overwrite)
            if target.exists():
                target.rename(old)
            try:
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)


def compute_checksums(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each entry except the manifest. A subdirectory has a single digest."""
    return {
        path.name: _compute_checksum(path)
        for path in _list_entries(directory)
        if path.name != CORPUS_MANIFEST
    }


def _compute_checksum(path: Path) -> str:
    if path.is_dir():
        lines = (f"{_compute_checksum(entry)}  {entry.name}\n" for entry in _list_entries(path))
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
    return compute_file_checksum(path)


def _list_entries(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if path.name not in _FILE_MANAGER_FILENAMES)


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if not path.exists() or not _list_entries(path):
        return
    try:
        recorded_checksums = dict(json.loads((path / CORPUS_MANIFEST).read_bytes())["sha256"])
    except OSError, ValueError, KeyError, TypeError:
        raise OutputError(
            f"{path} is not empty, and is not a corpus: choose a new directory"
        ) from None
    if not overwrite:
        raise OutputError(f"{path} already holds a corpus: choose a new directory, or --overwrite")
    # The user may have added files, or filled in sample.csv.
    if modified_names := [
        name
        for name, checksum in compute_checksums(path).items()
        if recorded_checksums.get(name) != checksum
    ]:
        raise OutputError(
            f"{path} has modified or added files that would be lost ({', '.join(modified_names)}): "
            "move them out, or choose a new directory"
        )
