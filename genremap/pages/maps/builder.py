"""Build a volume's map with a model."""

from pathlib import Path

import numpy as np

from genremap.core.counts import PageCounts
from genremap.core.errors import InputError
from genremap.core.genres import CORPUS_GENRES, GENRES
from genremap.pages.confidence import OVERALL, compute_confidence_features
from genremap.pages.language_check import get_out_of_scope_reason
from genremap.pages.maps.serialization import read_map
from genremap.pages.maps.volume_map import VolumeMap
from genremap.pages.model import Model
from genremap.sources.loader import Content

_CODES = np.array(GENRES, object)


def map_volume(counts: PageCounts, model: Model) -> VolumeMap:
    """Return the genre map that `model` predicts from a volume's page `counts`."""
    prediction = model.pages.predict(counts)
    confidence_features = compute_confidence_features(prediction)
    out_of_scope_reason = get_out_of_scope_reason(counts)
    predicted_genres = [
        genre for index, genre in enumerate(CORPUS_GENRES) if index in prediction.broad_genres
    ]
    confidence = {}
    for target in (OVERALL, *predicted_genres):
        estimator = model.calibration.confidence[target]
        probability = (
            0.0 if out_of_scope_reason else estimator.predict_probability(confidence_features)
        )
        confidence[target] = estimator.get_confidence(probability)
    probabilities = prediction.calibrate_probabilities(model.calibration.inverse_temperature)
    return VolumeMap(
        id=counts.id,
        genres=_CODES[prediction.genres].tolist(),
        confidence=confidence,
        record=counts.record,
        model_name=model.name,
        model_hash=model.hash,
        trained_on=model.is_trained_on(counts.id, counts.fingerprint),
        fingerprint=counts.fingerprint,
        words=counts.page_word_counts.astype(int).tolist(),
        probabilities=probabilities.round(3),
        out_of_scope=out_of_scope_reason,
        pagination=counts.pagination,
    )


def is_up_to_date(map_file: Path, volume: Content, model: Model) -> bool:
    """Return whether `map_file` was built by `model` from the pages and record of `volume`."""
    try:
        stored = read_map(map_file)
    except InputError:
        return False
    sequence = volume.pagination.sequence or list(range(1, len(stored) + 1))
    return (
        (stored.model_name, stored.model_hash) == (model.name, model.hash)
        and (stored.id, stored.fingerprint, stored.record)
        == (volume.id, volume.fingerprint, volume.record)
        and (stored.sequence, stored.pagination.printed) == (sequence, volume.pagination.printed)
        and stored.pagination.line_ranges == volume.pagination.line_ranges
    )
