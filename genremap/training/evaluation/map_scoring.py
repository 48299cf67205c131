"""Scoring stored maps against page labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genremap.batch.label_migration import migrate_labels_to_map
from genremap.core.errors import InputError
from genremap.core.genres import FINE_CODES, GENRE_OF_FINE, GENRES
from genremap.core.ids import clean_id
from genremap.labels.parser import find_label_files
from genremap.labels.store import LabelStore, read_finished_labels
from genremap.metrics.accuracy import Accuracy
from genremap.pages.maps.serialization import find_map_files, read_map


@dataclass(frozen=True)
class Score:
    """The result of `score`. The lists hold volume ids."""

    accuracy: Accuracy
    unmapped: list[str]  # labelled, but with no map
    trained_on: list[str]  # in the training set of their map's model, under any id
    unfinished: list[str]  # only partly confirmed in `review`, and so not scored

    @property
    def page_accuracy(self) -> float:
        return self.accuracy.page_accuracy

    @property
    def word_accuracy(self) -> float | None:
        """None if a map has no word counts, as in Underwood's published maps."""
        return self.accuracy.word_accuracy


def score(maps: str | Path, labels: str | Path, *, include_trained: bool = False) -> Score:
    """Score the maps under `maps` that have a .map file under `labels`.

    Volumes that the model was trained on are excluded unless `include_trained` is set.
    """
    maps, labels = Path(maps).expanduser(), Path(labels).expanduser()
    label_paths = find_label_files(labels)
    store = LabelStore(labels)
    unfinished = sorted(
        volume_id
        for volume_id in store.list_volume_ids() - label_paths.keys()
        if store.get_status(volume_id) == "started"
    )
    map_paths = {clean_id(path.stem): path for path in find_map_files(maps)}
    if not (volume_ids := sorted(label_paths.keys() & map_paths.keys())):
        note = f" ({len(unfinished)} volumes there are unfinished)" if unfinished else ""
        raise InputError(f"no volume has both a map in {maps} and a .map file in {labels}{note}")

    trained_on, predictions, has_word_counts = [], [], True
    for volume_id in volume_ids:
        volume_map = read_map(map_paths[volume_id])
        stored = read_finished_labels(label_paths[volume_id], volume_id)
        codes = migrate_labels_to_map(stored, volume_map, map_paths[volume_id]).labels
        fine_codes = [FINE_CODES.index(code) for code in codes]
        if volume_map.trained_on:
            trained_on.append(volume_id)
        if include_trained or not volume_map.trained_on:
            has_word_counts &= volume_map.words is not None
            predicted = np.array([GENRES.index(genre) for genre in volume_map.genres])
            word_counts = np.array(volume_map.words or [0] * len(volume_map), float)
            predictions.append((volume_id, GENRE_OF_FINE[fine_codes], predicted, word_counts))
    if not predictions:
        raise InputError(
            "the model was trained on every one of these volumes, so they cannot measure it: use "
            "cross-validate, or give --include-trained to measure the fit to the training data"
        )
    accuracy = Accuracy.from_predictions(predictions)
    if not has_word_counts:  # A figure for only some of the volumes would be misleading.
        accuracy.confusions["words"][:] = 0
    return Score(accuracy, sorted(label_paths.keys() - map_paths.keys()), trained_on, unfinished)
