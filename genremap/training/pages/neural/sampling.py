"""Drawing volumes for training examples, and donors that are printed like a given volume."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.counts import OTHER_WORDS, STRUCTURE_COLUMN, WORD_COLUMN
from genremap.core.genres import CORPUS_GENRES
from genremap.training.pages.dataset import LabelledVolume

_PARTIAL_FRACTION = 0.6
# Relative frequency of each dominant genre among partially labelled examples. Biography is
# oversampled because it is the genre most often confused with fiction.
_GENRE_WEIGHTS = {"fic": 30, "non": 20, "bio": 17, "poe": 15, "dra": 8}
_OTHER_GENRE_WEIGHT = 10
_MAX_EFFECTIVE_PAGES = 100  # a shorter volume is drawn less often
_MISCELLANY_DONOR_WEIGHT = 0.3  # of all real miscellanies, relative to all other volumes
_MIN_DONOR_PAGES = 3
# The differences that count as one unit of distance between two volumes' appearance: in log words
# per page, log words per line, text lines per line, having line counts, and unlisted words.
_APPEARANCE_SCALES = np.array([0.25, 0.2, 0.12, 1, 0.08], np.float32)
_DONOR_RADII = (1, 1, 3, 3)  # by CORPUS_GENRES; verse never has the layout of prose


class Typography(NamedTuple):
    """Medians over a volume's pages of prose."""

    word_count: float
    text_line_count: float
    line_count: float
    line_length_deviation: float


class SampledVolume(NamedTuple):
    """A labelled volume, with the values that sampling needs repeatedly."""

    volume: LabelledVolume
    typography: Typography
    appearance: FloatArray  # in units of _APPEARANCE_SCALES
    genre_pages: list[IntArray]  # by CORPUS_GENRES: the full pages that have only that genre
    chapter_starts: IntArray  # the pages that follow a short one


class VolumeSampler:
    """Draws from `volumes`, so that no genre, collection or author swamps the others."""

    def __init__(self, volumes: Sequence[LabelledVolume]) -> None:
        self._volumes = list(map(_summarize_volume, volumes))
        probabilities = _compute_volume_probabilities(volumes)
        miscellany_probabilities = _compute_miscellany_probabilities(volumes)
        self.miscellany_count = int(np.count_nonzero(miscellany_probabilities))
        self._cumulative_weights = probabilities.cumsum()
        self._cumulative_miscellany_weights = miscellany_probabilities.cumsum()
        self._appearances = np.array([volume.appearance for volume in self._volumes]).T.copy()
        page_counts = np.array([list(map(len, volume.genre_pages)) for volume in self._volumes])
        shares = page_counts / np.maximum(page_counts.sum(axis=1, keepdims=True), 1)
        weights = probabilities + _MISCELLANY_DONOR_WEIGHT * miscellany_probabilities
        self._donor_weights = (shares * (page_counts >= _MIN_DONOR_PAGES)).T * weights
        self.has_donors = self._donor_weights.any(axis=1)  # by CORPUS_GENRES

    def draw_volume(self, rng: np.random.Generator) -> SampledVolume:
        """Return any volume, which is seldom a miscellany."""
        return self.draw_weighted(self._cumulative_weights, rng)

    def draw_miscellany(self, rng: np.random.Generator) -> SampledVolume:
        """Return a real miscellany. `miscellany_count` must be positive."""
        return self.draw_weighted(self._cumulative_miscellany_weights, rng)

    def compute_donor_weights(self, host: SampledVolume) -> list[FloatArray]:
        """Return cumulative weights for each of CORPUS_GENRES, which favour books like `host`."""
        squared_distances = np.square(self._appearances - host.appearance[:, None]).sum(axis=0)
        kernels = {
            radius: np.exp(-np.minimum(squared_distances / (2 * radius**2), 30))
            for radius in set(_DONOR_RADII)
        }
        return [
            (weights * kernels[radius]).cumsum()
            for weights, radius in zip(self._donor_weights, _DONOR_RADII, strict=True)
        ]

    def draw_weighted(
        self, cumulative_weights: FloatArray, rng: np.random.Generator
    ) -> SampledVolume:
        """Return a volume with a probability in proportion to its weight."""
        position = rng.random() * cumulative_weights[-1]
        return self._volumes[int(cumulative_weights[:-1].searchsorted(position, side="right"))]


def _summarize_volume(volume: LabelledVolume) -> SampledVolume:
    counts = volume.counts
    is_prose = volume.exclusive_genres[:, :2].any(axis=1)
    if is_prose.sum() < _MIN_DONOR_PAGES:
        is_prose = counts.page_word_counts >= np.median(counts.page_word_counts)
    structure = counts.metadata.structure[is_prose]
    text_lines, lines, deviations = (
        structure[:, STRUCTURE_COLUMN[name]] for name in ("#textlines", "#lines", "#stdev")
    )
    words, text_lines, lines = np.maximum([counts.page_word_counts[is_prose], text_lines, lines], 1)
    *medians, words_per_line, text_line_share = np.median(
        [words, text_lines, lines, deviations, words / text_lines, text_lines / lines], axis=1
    )
    typography = Typography(*medians)
    unlisted_count = counts.words.data[counts.words.indices == WORD_COLUMN[OTHER_WORDS]].sum()
    appearance = [
        *np.log([typography.word_count, words_per_line]),
        text_line_share,
        np.isnan(typography.line_length_deviation),
        unlisted_count / max(float(counts.page_word_counts.sum()), 1),
    ]
    return SampledVolume(
        volume,
        typography,
        np.nan_to_num(np.array(appearance, np.float32)) / _APPEARANCE_SCALES,
        list(map(np.flatnonzero, volume.exclusive_genres.T[: len(CORPUS_GENRES)])),
        np.flatnonzero(counts.page_word_counts[:-1] < 0.6 * typography.word_count) + 1,
    )


def _compute_volume_probabilities(volumes: Sequence[LabelledVolume]) -> FloatArray:
    """Return probabilities under which at most _PARTIAL_FRACTION of draws have partial labels."""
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
        genre_weight = _GENRE_WEIGHTS[genre] if genre else _OTHER_GENRE_WEIGHT
        partial_weights[is_genre] = genre_weight * _normalize_weights(partial_weights[is_genre])

    fraction = min(_PARTIAL_FRACTION, float(is_partial.mean()))
    return _normalize_weights(
        (1 - fraction) * _normalize_weights(full_weights)
        + fraction * _normalize_weights(partial_weights)
    )


def _compute_miscellany_probabilities(volumes: Sequence[LabelledVolume]) -> FloatArray:
    """Return probabilities under which a periodical or a collection counts as its square root."""
    weights = np.array([v.is_miscellany * v.is_page_labelled.sum() ** 0.25 for v in volumes])
    weights /= np.sqrt(_count_equal([(v.author or v.id, v.is_miscellany) for v in volumes]))
    _, collections = np.unique([volume.collection for volume in volumes], return_inverse=True)
    totals = np.bincount(collections, weights)[collections]
    return _normalize_weights(weights / np.sqrt(np.maximum(totals, 1e-12)))


def _count_equal(keys: Sequence[Hashable]) -> list[int]:
    counts = Counter(keys)
    return [counts[key] for key in keys]


def _normalize_weights(weights: FloatArray) -> FloatArray:
    return weights / max(float(weights.sum()), 1e-12)
