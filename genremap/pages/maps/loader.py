"""Stream maps from files, directories, tar archives and in-memory objects."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from genremap.core.arguments import normalize_path
from genremap.core.errors import Failure, GenremapError, InputError
from genremap.io.compression import iter_tar_files, open_decompressed
from genremap.pages.maps.encoding import encode_map
from genremap.pages.maps.serialization import decode_map, find_map_files
from genremap.pages.maps.volume_map import VolumeMap

_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar")
_MAX_MAP_BYTES = 32 << 20

type MapInputs = (
    str | PathLike[str] | VolumeMap | Iterable[str | PathLike[str] | VolumeMap | Failure]
)
type MapSource = Path | StoredMap | Failure


class StoredMap(NamedTuple):
    """An encoded map. The `path` of an archive member is the archive's path, then its name."""

    path: Path
    content: bytes

    def decode(self, *, probabilities: bool = True) -> VolumeMap | Failure:
        """Return the decoded map, or a Failure if `content` is invalid."""
        try:
            return decode_map(self.content, probabilities=probabilities)
        except InputError as error:
            return Failure(self.path.stem, self.path, str(error))


def read_maps(maps: MapInputs) -> Iterator[VolumeMap]:
    """Yield every map in the given files, directories and archives: genremap's or Underwood's."""
    for stored in stream_maps(normalize_map_inputs(maps)):
        volume_map = stored if isinstance(stored, Failure) else stored.decode()
        if isinstance(volume_map, Failure):
            raise InputError(str(volume_map))
        yield volume_map


def normalize_map_inputs(maps: MapInputs) -> list[MapSource]:
    """Return `maps` as a list that can be streamed repeatedly. VolumeMap objects are encoded.

    Failures, which `classify_each` yields among its maps, are passed through.
    """
    is_single = isinstance(maps, str | PathLike) or not isinstance(maps, Iterable)
    items: Iterable[object] = [maps] if is_single else maps  # type: ignore[assignment]
    sources: list[MapSource] = []
    for index, item in enumerate(items):
        if isinstance(item, VolumeMap):
            sources.append(StoredMap(Path(f"maps[{index}]"), encode_map(item)))
        elif isinstance(item, Failure):
            sources.append(item)
        elif isinstance(item, str | PathLike):
            sources.append(normalize_path(item))
        else:
            raise GenremapError(
                f"maps must be paths or VolumeMap objects, not {type(item).__name__}"
            )
    return sources


def stream_maps(
    sources: Iterable[MapSource], predicate: Callable[[Path], bool] = lambda path: True
) -> Iterator[StoredMap | Failure]:
    """Yield each map whose path satisfies `predicate`, and a Failure for each unreadable file."""
    for source in sources:
        if not isinstance(source, Path):
            if isinstance(source, Failure) or predicate(source.path):
                yield source
            continue
        if not source.exists():
            raise InputError(f"{source} does not exist")
        for path in find_map_files(source, (".json", *_ARCHIVE_SUFFIXES)):
            try:
                if path.name.lower().endswith(_ARCHIVE_SUFFIXES):
                    yield from _stream_archive(path, predicate)
                elif predicate(path):
                    yield _read_within_limit(path, path.stat().st_size, path.read_bytes)
            except OSError as error:
                yield Failure(path.stem, path, f"the file cannot be read: {error.strerror}")
            except InputError as error:
                yield Failure(path.stem, path, str(error))


def _stream_archive(path: Path, predicate: Callable[[Path], bool]) -> Iterator[StoredMap | Failure]:
    with open_decompressed(path) as stream:
        for member, read_member in iter_tar_files(stream):
            member_path = path / member.name.lstrip("/")
            is_map = member_path.suffix.lower() == ".json" and not member_path.name.startswith(".")
            if member.isfile() and is_map and predicate(member_path):
                yield _read_within_limit(member_path, member.size, read_member)


def _read_within_limit(path: Path, size: int, read: Callable[[], bytes]) -> StoredMap | Failure:
    if size > _MAX_MAP_BYTES:
        cause = f"the file has {size:,} bytes, and the limit for a map is {_MAX_MAP_BYTES:,}"
        return Failure(path.stem, path, cause)
    return StoredMap(path, read())
