"""Applying stored labels to a stored map, whose source is read only if the labels need it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from genremap.core.errors import InputError
from genremap.io.source_log import SOURCE_LOG_PREFIX, SourceLog
from genremap.labels.store import StoredLabels
from genremap.pages.maps.volume_map import VolumeMap
from genremap.sources.loader import Content, find_sources, read_source


def migrate_labels_to_map(
    stored: StoredLabels, volume_map: VolumeMap, map_path: Path, source_paths: Sequence[Path] = ()
) -> StoredLabels:
    """Return the labels of the pages of `volume_map`. Raises InputError for another text.

    The source is searched for at the path that `classify` logged, and then in `source_paths`.
    """
    try:
        return stored.migrate(volume_map.page_profile)
    except InputError as error:
        if stored.fingerprint in (None, volume_map.fingerprint):
            raise
        for content in _iter_sources(volume_map.id, map_path, source_paths):
            if content.fingerprint == volume_map.fingerprint:
                return stored.migrate(volume_map.page_profile.with_source(content))
        if stored.find_page_profile().word_counts:
            raise
        raise InputError(
            f"{error}. The source of {map_path} could identify those pages, but was not found: "
            "classify it into a new directory, and use that map"
        ) from error


def _iter_sources(
    volume_id: str, map_path: Path, source_paths: Sequence[Path]
) -> Iterator[Content]:
    logged_sources = find_sources(_iter_logged_paths(volume_id, map_path))
    given_sources = (
        source for source in find_sources(source_paths, {volume_id}) if source.id == volume_id
    )
    for source in chain(logged_sources, given_sources):
        with suppress(InputError):
            yield read_source(source)


def _iter_logged_paths(volume_id: str, map_path: Path) -> Iterator[Path]:
    if not map_path.is_file():  # a member of an archive
        return
    # With `--stubbytree`, the log is in an ancestor of the map's directory.
    for directory in map_path.absolute().parents:
        if any(directory.glob(f"{SOURCE_LOG_PREFIX}*")):
            with closing(SourceLog(directory)) as log:
                yield from log.find_sources(volume_id, map_path.read_bytes())
