"""The probability with which each volume is drawn as a training example."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.training.pages.dataset import LabelledVolume

# Relative frequency of each dominant genre among partially labelled examples. Biography is
# oversampled because it is the genre most often confused with fiction.
_GENRE_WEIGHTS = {"fic": 30, "non": 20, "bio": 17, "poe": 15, "dra": 8}
_MIXED_GENRE_WEIGHT = 10
_MAX_EFFECTIVE_PAGES = 100  # a shorter volume is drawn less often


def compute_sampling_probabilities(
    volumes: Sequence[LabelledVolume], partial_fraction: float
) -> FloatArray:
    """Return probabilities under which at most `partial_fraction` of draws have partial labels."""
    is_partial = np.array([not volume.is_fully_labelled for volume in volumes])
    page_counts = np.array([volume.is_page_labelled.sum() for volume in volumes])
    full_weights = ~is_partial * np.sqrt(page_counts)

    genres = [
        volume.dominant_genre if volume.dominant_genre in _GENRE_WEIGHTS else None
        for volume in volumes
    ]
    # Large collections and prolific authors count as the square root of their number of volumes.
    partial_weights = is_partial * np.sqrt(np.minimum(page_counts, _MAX_EFFECTIVE_PAGES))
    partial_weights /= np.sqrt(_count_equal([volume.author or volume.id for volume in volumes]))
    strata = [(genre, volume.collection) for genre, volume in zip(genres, volumes, strict=True)]
    partial_weights /= np.sqrt(_count_equal(strata))
    for genre in set(genres):
        is_genre = np.array([other == genre for other in genres])
        genre_weight = _GENRE_WEIGHTS[genre] if genre else _MIXED_GENRE_WEIGHT
        partial_weights[is_genre] = genre_weight * _normalize_weights(partial_weights[is_genre])

    fraction = min(partial_fraction, float(is_partial.mean()))
    return _normalize_weights(
        (1 - fraction) * _normalize_weights(full_weights)
        + fraction * _normalize_weights(partial_weights)
    )


def _count_equal(keys: Sequence[Hashable]) -> list[int]:
    counts = Counter(keys)
    return [counts[key] for key in keys]


def _normalize_weights(weights: FloatArray) -> FloatArray:
    return weights / max(float(weights.sum()), 1e-12)
