"""The volumes under review, which a background thread discovers and maps."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from pathlib import Path

from genremap.batch.input_selection import InputSelection
from genremap.batch.runner import run_task
from genremap.batch.summary import RunSummary
from genremap.core.counts import PageCounts
from genremap.core.errors import Failure, GenremapError, InputError, OutputError
from genremap.extraction.extractor import extract_counts
from genremap.io.outputs import remove_partial_files, write_bytes_atomically
from genremap.labels.store import CACHE_DIRECTORY, LabelStore
from genremap.layout.migration import PageProfile
from genremap.pages.maps.builder import map_volume
from genremap.pages.maps.collection import MapSummary
from genremap.pages.maps.encoding import encode_map
from genremap.pages.maps.serialization import find_map_files, read_map
from genremap.pages.maps.volume_map import VolumeMap
from genremap.pages.model import Model
from genremap.sources.loader import Content, Skipped, Source

_MAX_OPEN_VOLUMES = 8
_POLL_INTERVAL_SECONDS = 0.05


@dataclass(frozen=True)
class OpenVolume:
    """A volume in memory, with the map that was computed from it."""

    content: Content
    counts: PageCounts
    map: VolumeMap

    @cached_property
    def page_profile(self) -> PageProfile:
        """The pages that stored labels are migrated to."""
        return self.map.page_profile.with_source(self.content)


@dataclass
class VolumeEntry:
    """A discovered volume. It has a `summary` or an `error` once mapping has been tried."""

    source: Source
    summary: MapSummary | None = None
    error: str | None = None
    skipped: tuple[Skipped, ...] = ()  # archive members, known once the volume has been read
    page_profile: PageProfile | None = None  # set if its stored labels are of other pages

    @property
    def key(self) -> str:
        """The id that the path implies, which is known before the volume is read."""
        return self.source.id

    @property
    def id(self) -> str:
        """The id in the map, which differs from `key` if METS in the archive names the volume."""
        return self.summary.id if self.summary else self.key


class VolumeRepository:
    """Maps are cached in the store's directory. `maps_directory` is only read."""

    def __init__(
        self,
        selection: InputSelection,
        model: Model,
        store: LabelStore,
        maps_directory: Path | None = None,
    ) -> None:
        self.model = model
        self.summary = RunSummary()  # the files and ids that have no entry
        self.notices: list[str] = []  # on catalogues, the id list and an incomplete search
        self._entries: dict[str, VolumeEntry] = {}
        self._store, self._cache_directory = store, store.path / CACHE_DIRECTORY
        map_paths = find_map_files(maps_directory) if maps_directory else ()
        self._existing_map_paths = {path.stem: path for path in map_paths}
        self._open_volumes: dict[str, OpenVolume] = {}  # least recently used first
        self._lock = threading.Lock()
        self._discovery_finished, self._closed = threading.Event(), threading.Event()
        # Fetch the first source in this thread, so that invalid arguments raise to the caller.
        sources = selection.iter_volumes(self.summary, self.notices.append)
        self._worker = threading.Thread(
            target=self._run_worker, args=(chain([next(sources)], sources),), daemon=True
        )
        self._worker.start()

    @property
    def is_mapping(self) -> bool:
        """Whether the background thread is still running."""
        return self._worker.is_alive()

    def wait_until_mapped(self) -> None:
        """Block until every volume has been mapped."""
        self._worker.join()

    def close(self) -> None:
        """Stop the background thread after its current volume."""
        self._closed.set()
        self._worker.join()

    def list_entries(self, *, wait: bool = False) -> list[VolumeEntry]:
        """Return the entries discovered so far or, with `wait`, all of them."""
        if wait:
            self._discovery_finished.wait()
        return list(self._entries.copy().values())

    def open_volume(self, key: str, *, reload: bool = False) -> OpenVolume:
        """Return the volume with a map computed from its pages, never a stored map."""
        while key not in self._entries:
            if self._discovery_finished.wait(_POLL_INTERVAL_SECONDS) and key not in self._entries:
                raise InputError(f"{key} is not among the volumes that were given to review")
        volume = None if reload else self._open_volumes.get(key)
        volume = volume or self._map_entry(self._entries[key])
        with self._lock:
            self._open_volumes.pop(key, None)
            self._open_volumes[key] = volume
            if len(self._open_volumes) > _MAX_OPEN_VOLUMES:
                del self._open_volumes[next(iter(self._open_volumes))]
        return volume

    def _run_worker(self, sources: Iterator[Source | Failure]) -> None:
        remove_partial_files(self._cache_directory)
        try:
            self._add_entries(sources)
        except GenremapError as error:
            self.notices.append(f"The search for volumes stopped early: {error}")
        finally:
            self._discovery_finished.set()
        steps = (self._load_stored_summary, self._map_entry)
        for run_step, entry in product(steps, self._entries.values()):
            if not entry.summary and not self._closed.is_set():
                try:
                    run_step(entry)
                except GenremapError as error:
                    entry.error = entry.error or str(error)

    def _add_entries(self, sources: Iterator[Source | Failure]) -> None:
        # Ids that differ only in case would share a label file on Windows and macOS.
        first_sources: dict[str, Source] = {}
        for source in sources:
            if self._closed.is_set():
                return
            if isinstance(source, Failure):
                self.summary.failures.append(source)
            elif (first := first_sources.setdefault(source.id.lower(), source)) != source:
                cause = f"{first.path} has the same id, {source.id}, and is listed instead"
                self.summary.failures.append(Failure(source.id, source.path, cause))
            else:
                self._entries.setdefault(source.id, VolumeEntry(source))

    def _load_stored_summary(self, entry: VolumeEntry) -> None:
        source = entry.source
        paths = (self._existing_map_paths.get(source.id), self._get_cache_path(source))
        for path in filter(None, paths):
            with suppress(InputError, OSError):
                stored = read_map(path)
                if (
                    stored.model_hash == self.model.hash
                    and path.stat().st_mtime >= source.path.stat().st_mtime
                    and source.record in (None, stored.record)
                    and self._store.read_fingerprint(stored.id) in (None, stored.fingerprint)
                ):
                    entry.summary = entry.summary or MapSummary.from_map(stored, path)
                    return

    def _map_entry(self, entry: VolumeEntry) -> OpenVolume:
        source = entry.source
        if not source.record and (map_path := self._existing_map_paths.get(source.id)):
            # The stored record stands in for the catalogue that `classify` was given.
            with suppress(InputError):
                source = replace(source, record=read_map(map_path).record)

        result = run_task(self._map_content, source)
        if isinstance(result, Failure):
            entry.error = result.cause
            raise InputError(str(result))
        volume, cache_path = result.content, self._get_cache_path(source)
        if self._store.read_fingerprint(volume.map.id) not in (None, volume.map.fingerprint):
            # The cached map is kept, since it may have the only word counts of the labelled pages.
            entry.page_profile = volume.page_profile
        # An archive with skipped members is not cached, so that every start reports them.
        elif all(skipped.is_ignored for skipped in result.skipped):
            with suppress(OutputError):  # A missing cache entry only slows the next start.
                write_bytes_atomically(cache_path, encode_map(volume.map))
        entry.summary = MapSummary.from_map(volume.map, cache_path)
        entry.error, entry.skipped = None, result.skipped
        return volume

    def _map_content(self, content: Content) -> OpenVolume:
        counts = extract_counts(content)
        return OpenVolume(content, counts, map_volume(counts, self.model))

    def _get_cache_path(self, source: Source) -> Path:
        return self._cache_directory / f"{source.id}.json"
