"""The record of which output files genremap wrote in a directory, and from which sources."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from genremap.io.outputs import convert_write_errors

SOURCE_LOG_PREFIX = ".genremap-sources"


class SourceLog:
    """The hidden log in an output directory that records the source of each output file.

    Each line is a JSON array: a volume id, the CRC-32 of the output, and the path of the source
    relative to the output directory, or "" if it is unknown. Each shard appends to its own file,
    and searches all.
    """

    def __init__(self, directory: Path, shard_suffix: str = "") -> None:
        self._directory = directory.resolve()
        self._path = self._directory / f"{SOURCE_LOG_PREFIX}{shard_suffix}"

    def add_source(self, volume_id: str, output: bytes, source: Path | None) -> None:
        """Record that `output` is built from `source`."""
        source_name = str(source.resolve()) if source else ""
        with suppress(ValueError):  # for "", and on Windows for a path on another drive
            source_name = os.path.relpath(source_name, self._directory)
        # The newline comes first, so that a line truncated by a full disk does not affect the next.
        line = "\n" + json.dumps([volume_id, zlib.crc32(output), source_name])
        with convert_write_errors(self._path):
            self._file.write(line.encode())
            self._file.flush()

    def find_sources(self, volume_id: str, output: bytes) -> list[Path]:
        """Return the resolved paths from which earlier runs built exactly `output`."""
        query = "SELECT source FROM sources WHERE id = ? AND checksum = ?"
        rows = self._database.execute(query, (volume_id.lower(), zlib.crc32(output)))
        return [(self._directory / os.fsdecode(source)).resolve() for (source,) in rows if source]

    def is_edited(self, volume_id: str, output: bytes) -> bool:
        """Return whether outputs are recorded for `volume_id`, and `output` is none of them."""
        query = "SELECT checksum FROM sources WHERE id = ?"
        rows = self._database.execute(query, (volume_id.lower(),)).fetchall()
        return bool(rows) and (zlib.crc32(output),) not in rows

    def close(self) -> None:
        """Close the log, and delete the temporary database if one was created."""
        if "_file" in vars(self):
            with suppress(OSError):  # `add_source` has reported any failure to write.
                self._file.close()
        if "_database" in vars(self):
            self._database.close()

    @cached_property
    def _file(self) -> BinaryIO:
        return self._path.open("ab")

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # The logs can have millions of lines, so they are indexed on disk, and only when needed.
        database = sqlite3.connect("")
        database.execute("CREATE TABLE sources (id, checksum, source)")
        database.executemany("INSERT INTO sources VALUES (?, ?, ?)", self._iter_entries())
        database.execute("CREATE INDEX by_id ON sources (id)")
        return database

    def _iter_entries(self) -> Iterator[tuple[str, int, bytes]]:
        for path in sorted(self._directory.glob(f"{SOURCE_LOG_PREFIX}*")):
            with suppress(OSError), path.open("rb") as file:
                for line in file:
                    with suppress(ValueError, TypeError, AttributeError):
                        volume_id, checksum, source = json.loads(line)
                        yield volume_id.lower(), int(checksum), os.fsencode(source)
