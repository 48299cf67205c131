"""Reading files that may be compressed with gzip, bzip2 or xz, and tars in constant memory."""

import gzip
import io
import lzma
import os
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import indexed_bzip2

from genremap.core.errors import InputError
from genremap.io.limits import check_volume_bytes

BOM = b"\xef\xbb\xbf"
HEAD_BYTES = 1 << 16  # enough of a file to detect its format
_CHUNK_BYTES = 1 << 20
_BZIP2_END_MARKER = bytes.fromhex("177245385090")  # at any bit offset, followed by a CRC-32
_BZIP2_HEADER_BYTES = 4
_MAX_PADDING_BYTES = 1 << 16


def _open_bzip2(file: IO[bytes]) -> Any:
    """Open a bzip2 file without any trailing padding, on which indexed_bzip2 warns or fails."""
    size = file.seek(0, os.SEEK_END)
    for tail_size in (16, _MAX_PADDING_BYTES):
        file.seek(max(0, size - tail_size))
        if (padding := _find_bzip2_padding(file.read())) is not None:
            break
    file.seek(0)
    # More than a header after the last complete stream is a truncated stream, not padding.
    if padding and not (padding.startswith(b"BZh") and padding[_BZIP2_HEADER_BYTES:].strip(b"\0")):
        check_volume_bytes(size)
        file = io.BytesIO(file.read(size - len(padding)))
    return indexed_bzip2.open(file)


def _find_bzip2_padding(tail: bytes) -> bytes | None:
    """Return the bytes of `tail` after the last end of a stream, or None if it has no such end."""
    bits = int.from_bytes(tail)
    shifted_tails = ((bits >> shift).to_bytes(len(tail)) for shift in range(8))
    offset = max(shifted.rfind(_BZIP2_END_MARKER) for shifted in shifted_tails)
    return tail[offset + len(_BZIP2_END_MARKER) + 4 :] if offset >= 0 else None


_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": _open_bzip2,
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def decompress_stream(
    open_raw: Callable[[], AbstractContextManager[IO[bytes]]],
) -> Iterator[IO[bytes]]:
    """Open a seekable stream with `open_raw`, and decompress it if it starts with a magic number.

    I/O errors are raised as InputError. The message has no file name: the caller adds it.
    """
    try:
        with open_raw() as file:
            start = file.read(8)
            file.seek(0)
            magic = next(filter(start.startswith, _DECOMPRESSORS), None)
            if magic is None:
                yield file
                return
            try:
                with _DECOMPRESSORS[magic](file) as stream:
                    yield stream
            # indexed_bzip2 reports corrupt data as RuntimeError and ValueError.
            except (EOFError, zlib.error, lzma.LZMAError, RuntimeError, ValueError) as error:
                raise InputError(f"the compressed data is truncated or damaged: {error}") from error
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror or error}") from error


def open_decompressed(path: Path) -> AbstractContextManager[IO[bytes]]:
    """Open the decompressed content of `path`, as `decompress_stream` does."""
    return decompress_stream(lambda: path.open("rb"))


def iter_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the rest of `stream` in chunks of at most 1 MB."""
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def limit_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `chunks`, raising InputError once their total size exceeds MAX_VOLUME_BYTES."""
    size = 0
    for chunk in chunks:
        size += len(chunk)
        check_volume_bytes(size)
        yield chunk


def read_stream(stream: IO[bytes]) -> bytes:
    """Return the rest of `stream`, which must not be empty or exceed MAX_VOLUME_BYTES."""
    if content := b"".join(limit_chunks(iter_chunks(stream))):
        return content
    raise InputError("the file is empty")


def read_decompressed(path: Path) -> bytes:
    """Return the decompressed content of `path`, with the checks of `read_stream`."""
    with open_decompressed(path) as stream:
        check_volume_bytes(path.stat().st_size)
        return read_stream(stream)


def read_head(path: Path, size: int = HEAD_BYTES) -> bytes:
    """Return the first `size` bytes of the decompressed content of `path`."""
    with open_decompressed(path) as stream:
        return stream.read(size)


class _CheckedStream:
    """Limits the bytes read for one member, and records whether the last read was an end block.

    `tarfile` reads an extended header whole, whatever size it claims, and takes a missing or
    damaged header for the end of the archive.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable
        self.is_at_end_block = False
        self.member_bytes = 0

    def read(self, size: int) -> bytes:
        self.member_bytes += abs(size)
        check_volume_bytes(self.member_bytes)
        data = self._stream.read(size)
        self.is_at_end_block = data == bytes(tarfile.BLOCKSIZE)
        return data


def iter_tar_files(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, Callable[[], bytes]]]:
    """Yield each member of a decompressed tar, except directories, with a function that reads it.

    Call the function before requesting the next member. It raises InputError for a link or a
    sparse file. The iterator raises InputError if the tar is truncated or damaged.
    """
    checked = _CheckedStream(stream)
    try:
        with tarfile.TarFile(fileobj=cast(IO[bytes], checked), stream=True) as archive:
            while member := archive.next():
                checked.member_bytes = 0
                if not member.isdir():
                    yield member, partial(_read_member, checked, member)
    except tarfile.TarError as error:
        raise InputError(f"the file is not a readable tar: {error}") from error
    # Reading to the end also verifies the checksum of a compressed stream.
    padding = limit_chunks(iter_chunks(stream))
    if not checked.is_at_end_block or any(chunk.strip(b"\0") for chunk in padding):
        raise InputError("the tar is truncated or damaged")


def _read_member(stream: _CheckedStream, member: tarfile.TarInfo) -> bytes:
    if not member.isfile() or member.issparse():
        raise InputError(f"{member.name} is a link, not a regular file: unpack the tar first")
    stream.seek(member.offset_data)
    content = stream.read(member.size)
    if len(content) < member.size:
        raise InputError(f"the tar is truncated in {member.name}")
    return content
