"""Find the sources of the volumes that a corpus has selected."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from genremap.core.errors import InputError
from genremap.core.ids import is_hathi_id
from genremap.pages.maps.collection import MapSummary
from genremap.sources.loader import Source, find_sources, read_source
from genremap.sources.source import NumberedFiles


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
