"""Create a corpus directory atomically."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from genremap.core.errors import OutputError
from genremap.io.atomic_write import PARTIAL_SUFFIX
from genremap.io.output_guard import check_output_directory
from genremap.pages.maps.serialization import CORPUS_MANIFEST

_FILE_MANAGER_FILENAMES = (".DS_Store", "Thumbs.db", "desktop.ini")
_LOCK_SUFFIX = ".genremap-lock"


@contextmanager
def create_directory_atomically(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty hidden directory, which replaces `path` only if the block succeeds."""
    target = check_output_directory(path).resolve()
    try:
        if Path.cwd().is_relative_to(target):
            raise OutputError(f"a corpus needs its own directory, such as {path / 'corpus'}")
        _check_replaceable(path, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_directories(target.parent)
        partial = target.with_name(f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}")
        with _lock_partial_directory(partial):
            new, old = partial / "new", partial / "old"
            new.mkdir(parents=True)
            yield new
            _check_replaceable(path, overwrite)
            if target.exists():
                target.rename(old)
            try:
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def compute_checksums(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each entry except the manifest. A subdirectory has a single digest."""
    return {
        path.name: _compute_checksum(path)
        for path in _list_entries(directory)
        if path.name != CORPUS_MANIFEST
    }


@contextmanager
def _lock_partial_directory(partial: Path) -> Iterator[None]:
    """Hold the lock of `partial`, and delete the directory on exit. Raises TimeoutError if held.

    The operating system releases the lock when its process ends, even if it is killed.
    """
    lock_path = partial.with_suffix(_LOCK_SUFFIX)
    with FileLock(lock_path, blocking=False):
        try:
            yield
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            with suppress(OSError):
                lock_path.unlink()


def _remove_abandoned_directories(parent: Path) -> None:
    """Delete the partial directories of killed runs, but not those that a live run has locked."""
    for partial in filter(Path.is_dir, parent.glob(f".*{PARTIAL_SUFFIX}")):
        with suppress(OSError), _lock_partial_directory(partial):
            pass


def _compute_checksum(path: Path) -> str:
    if path.is_dir():
        lines = (f"{_compute_checksum(entry)}  {entry.name}\n" for entry in _list_entries(path))
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
