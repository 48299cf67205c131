"""The check that every command runs on its output paths before it starts work.

An output may replace only an earlier output of the same format that is not also an input, and
that has not been edited since `record_checksum` was called for it.
"""

import csv
import hashlib
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from genremap.core.errors import OutputError
from genremap.io.atomic_write import PARTIAL_SUFFIX, write_bytes_atomically
from genremap.io.table_writer import TABLE_EXTENSIONS, read_table_header

HTML_GENERATOR_TAG = '<meta name="generator" content="genremap">'
_MAX_JSON_BYTES = 64 << 20
_KNOWN_EXTENSIONS = frozenset(
    {".csv", ".tsv", ".parquet", ".xls", ".xlsx", ".ods", ".json", ".jsonl", ".xml", ".html"}
    | {".htm", ".txt", ".md", ".pdf", ".doc", ".docx", ".epub", ".png", ".jpg", ".svg", ".py"}
    | {".zip", ".tar", ".gz", ".bz2", ".xz", ".map", ".model", ".mrc"}
)
_PARSE_ERRORS = (
    *(OSError, ValueError, LookupError, TypeError, EOFError, RecursionError),
    *(csv.Error, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True, slots=True)
class OutputFormat:
    """One type of output file."""

    description: str  # for messages, with its article: "an HTML report"
    extensions: tuple[str, ...]
    # Whether an existing file is an output of this format. A parse error counts as False.
    is_own_output: Callable[[Path], bool]
    # If False, any extension is accepted that does not belong to another well-known format.
    requires_extension: bool = False


def create_json_format(description: str, *keys: str) -> OutputFormat:
    """Define a JSON output, recognized as an object that has all of `keys`."""

    def is_own_output(path: Path) -> bool:
        return path.stat().st_size <= _MAX_JSON_BYTES and _has_keys(path.read_bytes(), keys)

    return OutputFormat(description, (".json",), is_own_output)


def create_model_format(description: str, *keys: str) -> OutputFormat:
    """Define a model archive, recognized by a manifest that has all of `keys`."""

    def is_own_output(path: Path) -> bool:
        with zipfile.ZipFile(path) as archive, archive.open("manifest.json") as manifest:
            return _has_keys(manifest.read(_MAX_JSON_BYTES), ("format", *keys))

    return OutputFormat(description, (".model",), is_own_output)


def create_table_format(
    description: str, is_own_header: Callable[[list[str]], bool]
) -> OutputFormat:
    """Define a table that `open_table_writer` writes, recognized by its column names."""
    return OutputFormat(
        description, TABLE_EXTENSIONS, lambda path: is_own_header(read_table_header(path)), True
    )


def _is_html_report(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return HTML_GENERATOR_TAG in file.read(1 << 13)


HTML_REPORT = OutputFormat("an HTML report", (".html", ".htm"), _is_html_report)


def check_output_file(path: str | Path, output_format: OutputFormat, *inputs: object) -> Path:
    """Return `path` with `~` expanded, or raise OutputError if it must not or cannot be written.

    `inputs` are the command's input arguments. Paths, and paths in lists, tuples and sets, are
    compared with `path`; other values are ignored. Nothing is created.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise OutputError(f"cannot write {path}: the path is a directory")
    if path.exists():
        for input_path in _iter_paths(inputs):
            if input_path.exists() and input_path.samefile(path):
                raise OutputError(f"cannot write {path}: the file is an input of this command")
    _check_extension(path, output_format)
    if not is_replaceable(path, output_format):
        raise OutputError(
            f"cannot write {path}: the file exists and is not {output_format.description} "
            "that genremap wrote. Choose another path, or move the file"
        )
    with suppress(OSError):  # The file or its checksum is absent.
        if _get_checksum_path(path).read_bytes() != _compute_checksum(path):
            raise OutputError(
                f"cannot write {path}: the file has been edited since genremap wrote it. "
                "Choose another path, or move the file"
            )
    _check_creatable(path)
    return path


def record_checksum(path: Path) -> None:
    """Store a checksum in a hidden file beside `path`, an output that users correct in place."""
    with suppress(OutputError):  # The name may be too long. The output itself is complete.
        write_bytes_atomically(_get_checksum_path(path), _compute_checksum(path))


def check_output_directory(path: str | Path) -> Path:
    """Return `path` with `~` expanded, or raise OutputError if files cannot be created in it.

    Nothing is created. Check each file in the directory with `check_output_file` or, if its name
    is not known in advance, with `is_replaceable`.
    """
    path = Path(path).expanduser()
    _check_creatable(path, is_directory=True)
    return path


def is_replaceable(path: Path, output_format: OutputFormat) -> bool:
    """Return whether `path` is absent, an empty file, or an earlier output of `output_format`."""
    if not path.exists():
        return True
    try:
        return path.is_file() and (not path.stat().st_size or output_format.is_own_output(path))
    except _PARSE_ERRORS:
        return False


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _compute_checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _has_keys(content: bytes, keys: Iterable[str]) -> bool:
    document = json.loads(content)
    return isinstance(document, dict) and document.keys() >= set(keys)


def _iter_paths(values: Iterable[object]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, str | Path):
            yield Path(os.path.expanduser(value))  # noqa: PTH111  Path raises on an unknown user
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


def _check_creatable(path: Path, is_directory: bool = False) -> None:
    """Create and delete a temporary file in the nearest ancestor that exists."""
    directory = path.absolute() if is_directory else path.absolute().parent
    ancestor = next(p for p in (directory, *directory.parents) if p.exists(follow_symlinks=False))
    if not ancestor.is_dir():
        raise OutputError(f"cannot write {path}: {ancestor} is not a directory")
    try:
        tempfile.TemporaryFile(dir=ancestor, prefix=".", suffix=PARTIAL_SUFFIX).close()
        with suppress(FileNotFoundError):
            (ancestor / path.name).lstat()  # raises if the name is too long
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
