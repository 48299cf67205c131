"""Find the source of each selected volume, and load its full map and its pages in parallel."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

from genremap.batch.executors import map_in_order
from genremap.core.errors import Failure, InputError
from genremap.core.ids import is_hathi_id
from genremap.corpus.export.page_extraction import (
    ExtractedPages,
    ExtractionSettings,
    PageContent,
    extract_from_sources,
)
from genremap.pages.maps.collection import MapSummary
from genremap.pages.maps.loader import MapSource, StoredMap, stream_maps
from genremap.pages.maps.volume_map import VolumeMap
from genremap.sources.loader import Source, find_sources, read_source
from genremap.sources.source import NumberedFiles


@dataclass(frozen=True)
class CorpusVolume:
    """A volume of a corpus, ready to be written."""

    summary: MapSummary
    map: VolumeMap
    encoded_map: bytes
    pages: list[int]  # the indices of the pages of the corpus's genre
    extracted: ExtractedPages | None  # None if no sources were given

    @property
    def contents(self) -> list[PageContent] | None:
        """The text or token counts of each of `pages`."""
        return self.extracted.contents if self.extracted else None


class _LoadTask(NamedTuple):
    summary: MapSummary
    stored_map: StoredMap | None  # None if the file has disappeared
    sources: list[Source] | None


def load_corpus_volumes(
    maps: list[MapSource],
    volumes: list[MapSummary],
    corrected_maps: Mapping[str, StoredMap],
    sources_by_id: Mapping[str, list[Source]] | None,
    settings: ExtractionSettings,
    job_count: int,
) -> Iterator[CorpusVolume | Failure]:
    """Yield a result for each of `volumes`. `corrected_maps` replace the maps at their paths."""

    def iter_tasks() -> Iterator[_LoadTask]:
        pending = {summary.path: summary for summary in volumes}
        for stored in stream_maps(maps, lambda path: str(path) in pending):
            if isinstance(stored, StoredMap):
                summary = pending.pop(str(stored.path))
                sources = None if sources_by_id is None else sources_by_id.get(summary.id, [])
                yield _LoadTask(summary, corrected_maps.get(summary.path, stored), sources)
        for summary in pending.values():
            yield _LoadTask(summary, None, None)

    return map_in_order(
        partial(_load_volume, settings),
        iter_tasks(),
        _create_crash_failure,
        job_count if sources_by_id else 1,
    )


def _load_volume(settings: ExtractionSettings, task: _LoadTask) -> CorpusVolume | Failure:
    summary, stored, sources = task
    volume_map = stored.decode() if stored else None
    if isinstance(volume_map, Failure):
        return Failure(summary.id, volume_map.path, volume_map.cause)
    if not stored or not volume_map or MapSummary.from_map(volume_map, stored.path) != summary:
        return Failure(summary.id, Path(summary.path), "the map changed while the corpus was built")
    pages, extracted = volume_map.pages_of(settings.genre), None
    if sources is not None:
        extracted = extract_from_sources(volume_map, pages, sources, settings)
    if isinstance(extracted, Failure):
        return extracted
    return CorpusVolume(summary, volume_map, stored.content, pages, extracted)


def _create_crash_failure(task: _LoadTask) -> Failure:
    return Failure(task.summary.id, None, "the worker process crashed, possibly out of memory")


def locate_sources(
    inputs: Sequence[Path],
    volumes: Collection[MapSummary],
    mapped_ids: Collection[str],
    numbered_files: NumberedFiles | None,
) -> dict[str, list[Source]]:
    """Return the candidate sources of each of `volumes`, whose ids are among `mapped_ids`."""
    requested_ids = {volume.id for volume in volumes}
    sources_by_id, unmatched_sources = defaultdict(list), []
    for source in find_sources(inputs, requested_ids, numbered_files):
        if source.id in requested_ids:
            sources_by_id[source.id].append(source)
        elif source.id not in mapped_ids and not is_hathi_id(source.id):
            unmatched_sources.append(source)

    # A map does not record the `numbered_files` of its run, which can determine its id.
    for mode in () if numbered_files else get_args(NumberedFiles.__value__):
        if missing_ids := {key for key in requested_ids - {*sources_by_id} if not is_hathi_id(key)}:
            for source in find_sources(inputs, missing_ids, mode):
                if source.id in missing_ids:
                    sources_by_id[source.id].append(source)

    # A file may have been renamed, or mapped under an id in its content.
    id_by_fingerprint = {
        volume.fingerprint: volume.id for volume in volumes if volume.id not in sources_by_id
    }
    for source in unmatched_sources:
        if len(sources_by_id) == len(requested_ids):
            break
        with suppress(InputError):
            content = read_source(source)
            for volume_id in requested_ids & {
                content.id,
                id_by_fingerprint.get(content.fingerprint),
            }:
                sources_by_id[volume_id].append(source)
    return dict(sources_by_id)
