"""The work on one volume in a worker. Numerical libraries are imported only when it runs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from genremap.batch.output_store import EncodedOutput, OutputLayout, parse_map_profile
from genremap.core.errors import Failure, InputError, ModelError
from genremap.core.volume import Volume
from genremap.sources.loader import Content, Skipped, Source, read_source

if TYPE_CHECKING:
    from genremap.pages.model import Model

type ModelArgument = str | Path | Model | None
type VolumeTask[Value] = Callable[[Content], Value]
type RecordRestorer = Callable[[Content, Path], Content]


@dataclass(frozen=True, slots=True)
class TaskResult[Value]:
    """The outcome of a task that succeeded."""

    id: str
    path: Path
    fingerprint: str
    content: Value  # the task's return value
    skipped: tuple[Skipped, ...] = ()  # members of an archive that are not part of the volume


def run_task[Value](
    task: VolumeTask[Value], source: Source | Failure, restore_record: RecordRestorer | None = None
) -> TaskResult[Value] | Failure:
    """Read `source` and apply `task`. Any exception except ModelError becomes a Failure.

    `restore_record` is applied first to a volume that no catalogue has a record for.
    """
    if isinstance(source, Failure):
        return source
    skipped: list[Skipped] = []
    try:
        volume = read_source(source, skipped.append)
        if restore_record and source.record is None:
            volume = restore_record(volume, source.path)
        return TaskResult(volume.id, source.path, volume.fingerprint, task(volume), tuple(skipped))
    except InputError as error:
        return Failure(source.id, source.path, str(error))
    except ModelError:
        raise
    except Exception as error:
        return Failure(source.id, source.path, f"unexpected {type(error).__name__}: {error}")


def encode_volume_map(model_file: Path, volume: Content) -> bytes:
    """Return the map of `volume` as JSON."""
    from genremap.extraction.extractor import extract_counts
    from genremap.pages.maps.builder import map_volume
    from genremap.pages.maps.encoding import encode_map
    from genremap.pages.model import load_model

    return encode_map(map_volume(extract_counts(volume), load_model(model_file)))


def update_volume_map(
    model_file: Path, layout: OutputLayout, volume: Content
) -> EncodedOutput | None:
    """Return the map of `volume`, or None if its map in `layout` is up to date."""
    from genremap.layout.cutting import restore_stored_pages
    from genremap.pages.maps.builder import is_up_to_date
    from genremap.pages.model import load_model

    path = layout.get_path(volume.id)
    if not path.is_file():
        return EncodedOutput(encode_volume_map(model_file, volume))
    if is_up_to_date(path, volume, load_model(model_file)):
        return None
    former_fingerprint = ""
    with suppress(OSError):
        if isinstance(volume, Volume) and (profile := parse_map_profile(path.read_bytes())):
            former_fingerprint = restore_stored_pages(volume, profile.fingerprint).fingerprint
    return EncodedOutput(encode_volume_map(model_file, volume), former_fingerprint)


def encode_volume_counts(volume: Content) -> EncodedOutput:
    """Return the page counts of `volume` in the .pg.tsv format."""
    from genremap.extraction.extractor import extract_counts
    from genremap.readers.page_counts import format_page_counts

    return EncodedOutput(format_page_counts(extract_counts(volume)))
