"""Writing files: atomically, and without replacing a user's work.

Content goes to a hidden partial directory, and is renamed when it is complete. An output that the
user names may replace only an unedited output of genremap that is not also an input. That is
checked before the work starts, and again at the rename.
"""

import hashlib
import json
import os
import platform
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from genremap.core.arguments import PathArgument, normalize_path
from genremap.core.errors import OutputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_PARTIAL_SUFFIX = ".genremap-partial"
_LOCK_SUFFIX = ".genremap-lock"
_KNOWN_EXTENSIONS = frozenset(
    {".csv", ".tsv", ".parquet", ".xls", ".xlsx", ".ods", ".json", ".jsonl", ".xml", ".html"}
    | {".htm", ".txt", ".md", ".pdf", ".doc", ".docx", ".epub", ".png", ".jpg", ".svg", ".py"}
    | {".zip", ".tar", ".gz", ".bz2", ".xz", ".map", ".model", ".mrc"}
)


@dataclass(frozen=True, slots=True)
class OutputFormat:
    """One type of output file."""

    description: str  # for messages, with its article: "an HTML report"
    extensions: tuple[str, ...]
    # Recognizes an earlier output by its content; an exception counts as False. Without it, an
    # output is recognized by a checksum in a hidden file beside it, which also detects edits.
    is_own_output: Callable[[Path], bool] | None = None
    # If False, any extension is accepted that does not belong to another well-known format.
    requires_extension: bool = False


HTML_REPORT = OutputFormat("an HTML report", (".html", ".htm"))
JSON_FIGURES = OutputFormat("a file of figures", (".json",))


def check_output_file(path: PathArgument, output_format: OutputFormat, *inputs: object) -> Path:
    """Return `path` with `~` expanded, or raise OutputError if it must not or cannot be written.

    `inputs` are the command's input arguments. Paths, and paths in lists, tuples and sets, are
    compared with `path`; other values are ignored. Nothing is created.
    """
    path = normalize_path(path)
    if path.is_dir():
        raise OutputError(f"cannot write {path}: the path is a directory")
    if path.exists() and any(item.exists() and item.samefile(path) for item in _iter_paths(inputs)):
        raise OutputError(f"cannot write {path}: the file is an input of this command")
    _check_extension(path, output_format)
    if not is_replaceable(path, output_format):
        raise OutputError(
            f"{_describe_conflict(path, output_format)}. Choose another path, or move the file"
        )
    _check_creatable(path, path.absolute().parent)
    return path


def check_output_directory(path: PathArgument) -> Path:
    """Return `path` with `~` expanded, or raise OutputError if files cannot be created in it."""
    path = normalize_path(path)
    _check_creatable(path, path.absolute())
    return path


def is_replaceable(path: Path, output_format: OutputFormat) -> bool:
    """Return whether `path` is absent, an empty file, or an earlier output of `output_format`."""
    if not path.exists():
        return True
    is_own_output = output_format.is_own_output or _matches_checksum
    try:
        return path.is_file() and (not path.stat().st_size or is_own_output(path))
    except Exception:  # A user's file can fail to parse in any way.
        return False


@contextmanager
def open_output(path: Path, output_format: OutputFormat | None) -> Iterator[Path]:
    """Yield the path of a partial file, which replaces `path` if the block succeeds.

    If `path` is by then not replaceable as `output_format`, the new file is kept under another
    name and OutputError is raised. With None, the caller owns `path`, and it is always replaced.
    """
    with convert_write_errors(path), open_partial_directory(path.parent) as directory:
        yield (partial_path := directory / "content")
        has_checksum = output_format and not output_format.is_own_output
        checksum = compute_file_checksum(partial_path) if has_checksum else None
        if output_format and not is_replaceable(path, output_format):
            new_path = partial_path.rename(path.with_name(f"new-{os.urandom(4).hex()}-{path.name}"))
            conflict = _describe_conflict(path, output_format)
            raise OutputError(f"{conflict}. The new output is in {new_path}")
        partial_path.replace(path)
        if checksum:
            with suppress(OSError):  # The name may be too long. The output itself is complete.
                partial_path.write_bytes(checksum.encode())
                partial_path.replace(_get_checksum_path(path))


def write_bytes_atomically(
    path: Path, content: bytes, output_format: OutputFormat | None = None
) -> None:
    """Write `content` to `path` with `open_output`."""
    with open_output(path, output_format) as partial_path:
        partial_path.write_bytes(content)


def write_json_figures(path: Path, document: object) -> None:
    """Write `document` to `path` as indented JSON."""
    write_bytes_atomically(path, json.dumps(document, indent=1).encode() + b"\n", JSON_FIGURES)


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError in the block to an OutputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def open_partial_directory(parent: Path) -> Iterator[Path]:
    """Yield a new hidden directory in `parent`, which is locked until it is deleted on exit."""
    parent.mkdir(parents=True, exist_ok=True)
    directory = parent / f".{os.urandom(8).hex()}@{platform.node()}{_PARTIAL_SUFFIX}"
    lock = _create_lock(directory)
    with suppress(OSError):  # On a file system without locks, no other process can take it either.
        lock.acquire()
    try:
        directory.mkdir()
        yield directory
    finally:
        _delete_partial_directory(directory, lock)


def remove_partial_files(parent: Path) -> None:
    """Delete the partial output that killed processes of this host left in `parent`."""
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            # On some cluster file systems, a lock is not visible from other hosts.
            if entry.name.endswith(f"@{platform.node()}{_PARTIAL_SUFFIX}"):
                with suppress(OSError):  # TimeoutError, if the directory's process is running
                    (lock := _create_lock(Path(entry))).acquire()
                    _delete_partial_directory(Path(entry), lock)


def compute_file_checksum(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _create_lock(directory: Path) -> BaseFileLock:
    """Return a lock that the operating system releases even if its process is killed."""
    from filelock import FileLock

    return FileLock(directory.with_suffix(_LOCK_SUFFIX), blocking=False, thread_local=False)


def _delete_partial_directory(directory: Path, lock: BaseFileLock) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        directory.with_suffix(_LOCK_SUFFIX).unlink()


def _describe_conflict(path: Path, output_format: OutputFormat) -> str:
    if _get_checksum_path(path).exists():
        return f"cannot write {path}: the file has been edited since genremap wrote it"
    description = output_format.description
    if output_format.is_own_output:
        return f"cannot write {path}: the file exists and is not {description} that genremap wrote"
    return (
        f"cannot write {path}: the file exists, and has no checksum to show that it is "
        f"{description} that genremap wrote"
    )


def _matches_checksum(path: Path) -> bool:
    return _get_checksum_path(path).read_bytes() == compute_file_checksum(path).encode()


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _iter_paths(values: Iterable[object]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, str | os.PathLike):
            yield normalize_path(value)
        elif isinstance(value, list | tuple | set | frozenset):
            yield from _iter_paths(value)


def _check_extension(path: Path, output_format: OutputFormat) -> None:
    if path.name.lower().endswith(output_format.extensions):
        return
    if output_format.requires_extension or path.suffix.lower() in _KNOWN_EXTENSIONS:
        raise OutputError(
            f"cannot write {output_format.description} to {path}: "
            f"use the extension {', '.join(output_format.extensions)}"
        )


def _check_creatable(path: Path, directory: Path) -> None:
    """Create and delete a temporary file in `directory`, or in its nearest existing ancestor."""
    ancestor = next(p for p in (directory, *directory.parents) if p.exists(follow_symlinks=False))
    if not ancestor.is_dir():
        raise OutputError(f"cannot write {path}: {ancestor} is not a directory")
    with convert_write_errors(path):
        tempfile.TemporaryFile(dir=ancestor, prefix=".").close()
        with suppress(FileNotFoundError):
            (ancestor / path.name).lstat()  # raises if the name is too long
