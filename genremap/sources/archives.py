"""Zips and tars of page files.

A page is so small that `zipfile` spends as long on its headers as on inflating it, so the few
fields that matter are parsed here. They are those of PKWARE's APPNOTE, section 4.3.
"""

import bz2
import lzma
import os
import re
import struct
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import IO

import deflate

from genremap.core.errors import InputError
from genremap.io.compression import iter_tar_files
from genremap.io.limits import MAX_TAR_BYTES, MAX_VOLUME_BYTES, check_file_count, check_volume_bytes
from genremap.readers.input_format import FileTree, InputFile, InputFormat
from genremap.sources.auxiliary_files import find_ignore_reason

_END_RECORD = struct.Struct("<4s6xHII2x")  # signature, file count, directory size and offset
_END_RECORD_64 = struct.Struct("<4s28xQQQ20x")  # the same, and the locator that follows it
_DIRECTORY_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # signature, lengths of the name and the extra fields
_EXTRA_HEADER = struct.Struct("<HH")
_MAX_COMMENT_BYTES = 0xFFFF
_ZIP64_PLACEHOLDER = 0xFFFFFFFF
_ZIP64_EXTRA_ID = 1
_ENCRYPTED_FLAG = 1
_MAX_PRELOADED_BYTES = 8 << 20  # larger zips are mostly images, which are never read

# Each is given the size that the directory states, and never produces more.
_DECOMPRESSORS: dict[int, Callable[[bytes, int], bytes]] = {
    0: lambda data, size: data,
    8: deflate.deflate_decompress,
    12: lambda data, size: bz2.BZ2Decompressor().decompress(data, size),
    # The properties, followed by "size unknown", form the header of an .lzma file.
    14: lambda data, size: lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(
        data[4:9] + b"\xff" * 8 + data[9:], size
    ),
}

type _Member = tuple[int, int, int, int, int, int]  # size, stored size, offset, flags, method, CRC

_LEADING_SEPARATORS = re.compile(r"^(?:\.?/)+")


class _FileSlices:
    """Reads slices of a file on demand, with the syntax of `bytes`."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def __getitem__(self, span: slice) -> bytes:
        self._stream.seek(span.start)
        return self._stream.read(span.stop - span.start)


def read_zip(file: InputFile, volume_id: str) -> FileTree:
    """Parse the directory of a zip. Members are decompressed on demand until the tree is closed."""
    with ExitStack() as stack:
        stream = stack.enter_context(file.open_raw())
        file_size = stream.seek(0, os.SEEK_END)
        slices = _FileSlices(stream)
        data = slices[0:file_size] if file_size <= _MAX_PRELOADED_BYTES else slices
        try:
            names, members = _parse_directory(data, file_size)
        except struct.error as error:
            raise InputError("the zip is damaged: its list of files is truncated") from error
        return FileTree(
            file.path or Path(file.name),
            names,
            get_size=dict(
                zip(members, map(itemgetter(0), members.values()), strict=True)
            ).__getitem__,
            read_raw=partial(_read_zip_member, data, members),
            close=stack.pop_all().close,
        )


def _locate_directory(data: bytes | _FileSlices, file_size: int) -> tuple[int, int, int, int]:
    """Return the file count, the directory's offset and size, and the size of any preamble."""
    if not file_size:
        raise InputError("the file is empty")
    tail_start = max(0, file_size - _MAX_COMMENT_BYTES - _END_RECORD.size - _END_RECORD_64.size)
    tail = data[tail_start:file_size]
    end = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END_RECORD.size + 4))
    if end < 0:
        raise InputError("the zip is truncated" if data[0:2] == b"PK" else "the file is not a zip")
    _, file_count, size, stated_offset = _END_RECORD.unpack_from(tail, end)
    if end >= _END_RECORD_64.size and tail.startswith(b"PK\6\6", end - _END_RECORD_64.size):
        end -= _END_RECORD_64.size
        _, file_count, size, stated_offset = _END_RECORD_64.unpack_from(tail, end)
    check_file_count(file_count)
    check_volume_bytes(size)
    offset = tail_start + end - size
    if offset < stated_offset:
        raise InputError("the zip is damaged, or is one part of a split zip")
    return file_count, offset, size, offset - stated_offset


def _parse_directory(
    data: bytes | _FileSlices, file_size: int
) -> tuple[list[str], dict[str, _Member]]:
    file_count, start, length, preamble_size = _locate_directory(data, file_size)
    directory = data[start : start + length]
    unpack_entry, entry_size = _DIRECTORY_ENTRY.unpack_from, _DIRECTORY_ENTRY.size
    names: list[str] = []
    members: dict[str, _Member] = {}
    position = entry_count = 0
    while position < length:
        signature, flags, method, crc, stored_size, size, name_size, extra_size, comment, offset = (
            unpack_entry(directory, position)
        )
        name_end = position + entry_size + name_size
        # Programs write UTF-8 with or without its flag. Names only serve as keys and in messages.
        name = directory[position + entry_size : name_end].decode("utf-8", "surrogateescape")
        position = name_end + extra_size + comment
        entry_count += 1
        if _ZIP64_PLACEHOLDER in (size, stored_size, offset):
            size, stored_size, offset = _read_zip64_values(
                directory[name_end : name_end + extra_size], size, stored_size, offset
            )
        if signature != b"PK\1\2" or offset + stored_size > start:
            raise InputError("the zip is damaged: its list of files is unreadable")
        if "\\" in name:
            name = name.replace("\\", "/")
        if name[-1:] != "/":
            names.append(name)
            members[name] = size, stored_size, offset + preamble_size, flags, method, crc
    # Old programs let the 16-bit file count overflow.
    if (entry_count - file_count) % 0x10000:
        raise InputError("the zip is damaged: its list of files is incomplete")
    return names, members


def _read_zip64_values(extra: bytes, *values: int) -> list[int]:
    """Replace each placeholder in `values` with its 64-bit value from the extra fields."""
    field_id, length = _EXTRA_HEADER.unpack_from(extra)
    while field_id != _ZIP64_EXTRA_ID:
        extra = extra[_EXTRA_HEADER.size + length :]
        field_id, length = _EXTRA_HEADER.unpack_from(extra)
    layout = f"<{values.count(_ZIP64_PLACEHOLDER)}Q"
    wide_values = iter(struct.unpack_from(layout, extra, _EXTRA_HEADER.size))
    return [next(wide_values) if value == _ZIP64_PLACEHOLDER else value for value in values]


def _read_zip_member(data: bytes | _FileSlices, members: dict[str, _Member], name: str) -> bytes:
    size, stored_size, offset, flags, method, crc = members[name]
    if flags & _ENCRYPTED_FLAG:
        raise InputError("the zip is encrypted: unpack it with its password first")
    if method not in _DECOMPRESSORS:
        raise InputError(f"the zip uses method {method}, which genremap lacks: unpack it first")
    if size > MAX_VOLUME_BYTES:
        check_volume_bytes(size)
    try:
        start = offset + _LOCAL_HEADER.size
        signature, name_size, extra_size = _LOCAL_HEADER.unpack(data[offset:start])
        start += name_size + extra_size
        # No method expands data this much, so a false stored size cannot claim memory.
        if stored_size > 2 * size + 1024:
            stored_size = 2 * size + 1024
        content = _DECOMPRESSORS[method](data[start : start + stored_size], size)
        if signature == b"PK\3\4" and len(content) == size and deflate.crc32(content) == crc:
            return bytes(content)
    except (struct.error, deflate.DeflateError, lzma.LZMAError, OSError) as error:
        raise InputError(f"the zip is damaged: {name} cannot be decompressed") from error
    raise InputError(f"the zip is damaged: {name} fails its checksum")


ZIP_FORMAT = InputFormat("a zip", r"\.zip", read_zip, is_archive=True)


def read_tar(file: InputFile, volume_id: str) -> FileTree:
    """Load the members of a tar into memory, except images and hidden files."""
    names: list[str] = []
    contents: dict[str, bytes] = {}
    total_size = 0
    with file.open() as stream:
        for member, read_member in iter_tar_files(stream):
            names.append(name := _LEADING_SEPARATORS.sub("", member.name))
            check_file_count(len(names))
            check_volume_bytes(member.offset_data + member.size, MAX_TAR_BYTES)
            if not find_ignore_reason(name):
                total_size += member.size
                check_volume_bytes(total_size)
                contents[name] = read_member()
    return FileTree(
        file.path or Path(file.name), names, lambda name: len(contents[name]), contents.__getitem__
    )


TAR_FORMAT = InputFormat("a tar", r"\.tar|\.tgz", read_tar, is_archive=True)
