"""Reading a tar from start to end in constant memory."""

import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, cast

from genremap.core.errors import InputError
from genremap.io.compression import iter_chunks, limit_chunks
from genremap.io.limits import check_volume_bytes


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
        raise InputError("the tar is cut short or damaged")


def _read_member(stream: _CheckedStream, member: tarfile.TarInfo) -> bytes:
    if not member.isfile() or member.issparse():
        raise InputError(f"{member.name} is a link, not a regular file: unpack the tar first")
    stream.seek(member.offset_data)
    content = stream.read(member.size)
    if len(content) < member.size:
        raise InputError(f"the tar is cut short in {member.name}")
    return content
