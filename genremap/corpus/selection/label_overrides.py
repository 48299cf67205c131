"""Override a model's predictions with an annotator's labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from genremap.batch.label_migration import migrate_labels_to_map
from genremap.core.errors import Failure, InputError
from genremap.core.genres import BROAD_OF, CORPUS_GENRES, GENRE_OF, GENRES
from genremap.labels.store import Labels, LabelStore
from genremap.pages.confidence import Confidence
from genremap.pages.maps.collection import Collection, MapSummary
from genremap.pages.maps.encoding import encode_map
from genremap.pages.maps.loader import MapSource, StoredMap, stream_maps
from genremap.pages.maps.volume_map import VolumeMap

# A model's confidence is at most 0.99, so this value also identifies labelled pages.
CONFIRMED = Confidence(1.0, 1.0, 0.0)


def apply_labels(
    collection: Collection, maps: list[MapSource], labels_directory: Path, source_paths: list[Path]
) -> dict[str, StoredMap]:
    """Update `collection` in place. Return the corrected maps by the paths of their originals."""
    store, corrected_maps = LabelStore(labels_directory), {}
    labelled_ids = store.list_volume_ids() & collection.volumes.keys()
    if not labelled_ids:
        raise InputError(f"{labels_directory} has no labels for any of these maps")
    summaries = [collection.volumes[volume_id] for volume_id in labelled_ids]
    pending_paths = {summary.path for summary in summaries if not summary.out_of_scope}
    for stored in stream_maps(maps, lambda path: str(path) in pending_paths):
        # `read_collection` has already reported unreadable maps.
        if isinstance(stored, Failure) or isinstance(volume_map := stored.decode(), Failure):
            continue
        pending_paths.remove(str(stored.path))
        try:
            if not (stored_labels := store.read(volume_map.id)):
                continue
            stored_labels = migrate_labels_to_map(
                stored_labels, volume_map, stored.path, source_paths
            )
        except InputError as error:
            collection.failures.append(Failure(volume_map.id, stored.path, str(error)))
            del collection.volumes[volume_map.id]
            continue
        volume_map = _override_genres(volume_map, stored_labels.labels)
        collection.volumes[volume_map.id] = MapSummary.from_map(volume_map, stored.path)
        corrected_maps[str(stored.path)] = stored._replace(content=encode_map(volume_map))
    return corrected_maps


def _override_genres(volume_map: VolumeMap, labels: Labels) -> VolumeMap:
    """Apply `labels`. A genre keeps the model's confidence if any of its pages is unlabelled."""
    genres = [
        GENRE_OF[label or genre] for label, genre in zip(labels, volume_map.genres, strict=True)
    ]
    unconfirmed = {
        BROAD_OF[genre] for genre, label in zip(genres, labels, strict=True) if not label
    }
    confirmed = {*CORPUS_GENRES} & {BROAD_OF[genre] for genre in genres} - unconfirmed
    confidence = {"overall": CONFIRMED} | dict.fromkeys(confirmed, CONFIRMED)
    if unconfirmed:
        targets = volume_map.confidence.keys() & {"overall", *unconfirmed}
        confidence |= {target: volume_map.confidence[target] for target in targets}
    probabilities = volume_map.probabilities
    if probabilities is not None:
        one_hot = np.eye(len(GENRES))[list(map(GENRES.index, genres))]
        probabilities = np.where([[bool(label)] for label in labels], one_hot, probabilities)
    return replace(volume_map, genres=genres, confidence=confidence, probabilities=probabilities)
