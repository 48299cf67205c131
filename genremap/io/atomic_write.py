"""Atomic file output: content is written to a hidden partial file, which is then renamed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from genremap.core.errors import OutputError

PARTIAL_SUFFIX = ".genremap-partial"


def write_bytes_atomically(
    path: Path, content: bytes, partial_directory: Path | None = None
) -> None:
    """Write `content` to `path` through a partial file in `partial_directory` or beside `path`."""
    with _reserve_partial_path(path, partial_directory or path.parent) as partial_path:
        while True:
            if not path.parent.is_dir():
                path.parent.mkdir(parents=True, exist_ok=True)
            partial_path.write_bytes(content)
            # Retry if another shard deleted the partial file with `remove_partial_files`.
            with suppress(FileNotFoundError):
                partial_path.replace(path)
                return
            if partial_path.exists():
                raise FileNotFoundError(None, "invalid file name")


def write_json(path: Path, document: object) -> None:
    """Write `document` to `path` atomically, as indented JSON."""
    write_bytes_atomically(path, json.dumps(document, indent=1).encode() + b"\n")


@contextmanager
def open_atomic_path(path: Path) -> Iterator[Path]:
    """Yield the path of a partial file, which replaces `path` if the block succeeds."""
    with _reserve_partial_path(path, path.parent) as partial_path:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial_path
        partial_path.replace(path)


@contextmanager
def _reserve_partial_path(path: Path, directory: Path) -> Iterator[Path]:
    partial_path = directory / f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
    try:
        yield partial_path
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial_path.unlink()


def remove_partial_files(directory: Path) -> None:
    """Delete the partial files that a killed process left in `directory`."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.name.endswith(PARTIAL_SUFFIX) and entry.is_file():
                Path(entry).unlink(missing_ok=True)
