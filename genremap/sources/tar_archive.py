"""Tars of page files."""

import re
from pathlib import Path

from genremap.io.limits import MAX_TAR_BYTES, check_file_count, check_volume_bytes
from genremap.io.tar_stream import iter_tar_files
from genremap.readers.input_format import FileTree, InputFile, InputFormat
from genremap.sources.auxiliary_files import find_routine_reason

_LEADING_SEPARATORS = re.compile(r"^(?:\.?/)+")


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
            if not find_routine_reason(name):
                total_size += member.size
                check_volume_bytes(total_size)
                contents[name] = read_member()
    return FileTree(
        file.path or Path(file.name), names, lambda name: len(contents[name]), contents.__getitem__
    )


TAR_FORMAT = InputFormat("a tar", r"\.tar|\.tgz", read_tar, is_archive=True)
