"""The description of an input format, and the files that its reader is given."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from genremap.core.counts import PageCounts
from genremap.core.errors import InputError
from genremap.core.volume import TokenCounts, Volume
from genremap.io.compression import HEAD_BYTES, decompress_stream, read_stream
from genremap.io.text_decoding import transcode_to_utf8
from genremap.io.xml import MAX_DOCUMENT_BYTES, check_document_size

# What a reader returns. A `type` statement would make this unusable with isinstance.
Content = Volume | TokenCounts | PageCounts


class NoPagesError(InputError):
    """A well-formed file has no pages. Among the files of one volume, it is a blank page."""


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file on disk or a member of an archive, possibly compressed with gzip, bzip2 or xz."""

    name: str
    open_raw: Callable[[], AbstractContextManager[IO[bytes]]]
    path: Path | None = None  # None for a member of an archive

    @classmethod
    def from_path(cls, path: Path) -> InputFile:
        """Wrap a file on disk."""
        return cls(path.name, lambda: path.open("rb"), path)

    @classmethod
    def from_bytes(cls, name: str, content: bytes) -> InputFile:
        """Wrap content that is already in memory."""
        return cls(name, partial(io.BytesIO, content))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the decompressed content. I/O errors are raised as InputError."""
        with decompress_stream(self.open_raw) as stream:
            yield stream

    def read_bytes(self) -> bytes:
        """Return the decompressed content, which must not be empty or exceed MAX_VOLUME_BYTES."""
        with self.open() as stream:
            return read_stream(stream)

    def read_head(self, size: int = HEAD_BYTES) -> bytes:
        """Return the first `size` bytes of the decompressed content."""
        with self.open() as stream:
            return stream.read(size)

    def read_utf8_head(self, size: int = HEAD_BYTES) -> bytes:
        """Return the result of `read_head` in UTF-8."""
        return transcode_to_utf8(self.read_head(size))


@dataclass(frozen=True, slots=True)
class FileTree:
    """The files of an archive or a directory, by relative path with `/` as the separator."""

    path: Path
    names: list[str]
    get_size: Callable[[str], int]
    read_raw: Callable[[str], bytes]
    close: Callable[[], None] = lambda: None
    is_directory: bool = False

    def get_file(self, name: str) -> InputFile:
        """Return the file at the relative path `name`, without reading it."""
        if self.is_directory:
            return InputFile.from_path(self.path / name)
        return InputFile(name, lambda: io.BytesIO(self.read_raw(name)))


@dataclass(frozen=True, eq=False)
class InputFormat:
    """One entry of the registry. The directory search uses these fields and no reader directly.

    Attributes:
        name: The name that messages use.
        suffix_pattern: A regular expression for the end of a file name, without capturing groups
            or a compression suffix. A match starts with `.`, `_` or `-`. The rest of the name is
            the volume id.
        read: Reads a file, given the id that its path implies. An archive returns its FileTree.
        matches: Detects the format from a file's head. None if the suffix is sufficient.
        priority: Lower values are detected first, and are preferred when one book is present in
            several formats. None if files of this format never replace one another.
        find_skip_reason: Returns why a search should skip a file with this head, or None.
        can_be_part: Whether numbered files of this format can be the parts of one volume.
        count_pages: Counts the pages that start in a head. Set for formats that often have one
            file per page.
        find_id: Returns the volume id that a head states, or None.
        find_primary_file: Returns the file that represents a volume stored in several files.
        is_plain_text: Whether a file's bytes are its text, so that a page needs no parsing.
        is_archive: Whether `read` returns a FileTree.
        is_derived: Whether genremap writes this format from volumes in other formats.
    """

    name: str
    suffix_pattern: str
    read: Callable[[InputFile, str], Content | FileTree]
    matches: Callable[[bytes], bool] | None = None
    priority: int | None = None
    find_skip_reason: Callable[[bytes], str | None] | None = None
    can_be_part: bool = False
    count_pages: Callable[[bytes], int] | None = None
    find_id: Callable[[bytes], str | None] | None = None
    find_primary_file: Callable[[Path], Path] | None = None
    is_plain_text: bool = False
    is_archive: bool = False
    is_derived: bool = False


def read_markup(file: InputFile) -> bytes:
    """Return the content of `file`, reading no more than the limit on markup."""
    content = file.read_head(MAX_DOCUMENT_BYTES + 1)
    check_document_size(len(content))
    return content
