"""Training examples as arrays, and the sampling of noisy windows from them."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import softmax

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.genres import BROAD_GENRES
from genremap.core.volume import Volume
from genremap.lines.features import GENRE_FEATURE_COUNT, compute_line_features
from genremap.lines.scanner import FIRST_BAG_SLOT, SLOT_COUNT
from genremap.lines.table import VolumeLabels
from genremap.training.synthesis.labelled_pages import UNLABELLED, LabelledText, Line, vary_scanning

WINDOW_LINES = 96
_CONTEXT_PAGES = 10  # kept around each labelled page of a real volume, and at both its ends
_REAL_VARIANTS = 2
_ID_DROPOUT = np.where(np.arange(SLOT_COUNT) < FIRST_BAG_SLOT, 0.08, 0.2).astype(np.float32)


@dataclass(frozen=True)
class LineExamples:
    """Lines in reading order, one row each. A window may span two texts."""

    features: FloatArray
    embedding_ids: IntArray
    type_masks: IntArray

    @classmethod
    def from_texts(cls, texts: Iterable[LabelledText]) -> LineExamples | None:
        """Compute the features of the lines near labels. Return None if there is no label."""
        parts = []
        for text in texts:
            lines = compute_line_features(text.to_volume())
            positions = zip(lines.pages.tolist(), lines.line_indices.tolist(), strict=True)
            masks = np.array([text.pages[page][i].type_mask for page, i in positions], np.uint8)
            if masks.any():
                rows = maximum_filter1d(masks, 2 * WINDOW_LINES) > 0
                features, ids = lines.features[rows], lines.embedding_ids[rows]
                parts.append((features.astype(np.float16), ids.astype(np.int16), masks[rows]))
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def iter_real_texts(
    volume: Volume, labels: VolumeLabels, rng: random.Random
) -> Iterator[LabelledText]:
    """Yield the pages around `volume`'s labels as they are, and then as if scanned differently."""
    centers = [0, len(volume.pages) - 1, *{page for page, _ in labels}]
    distances = np.abs(np.arange(len(volume.pages))[:, None] - centers).min(axis=1)
    pages = [
        [
            Line(text, labels.get((page, i), UNLABELLED))
            for i, text in enumerate(volume.get_text(page).split("\n"))
        ]
        for page in np.flatnonzero(distances <= _CONTEXT_PAGES).tolist()
    ]
    yield LabelledText(pages, volume.pagination.line_ranges is None)
    for _ in range(_REAL_VARIANTS):
        yield vary_scanning(pages, rng)


class WindowSampler:
    """Draws windows of consecutive lines around labelled lines."""

    def __init__(self, examples: LineExamples, rng: np.random.Generator) -> None:
        self._examples, self._rng = examples, rng
        self._labelled_rows = np.flatnonzero(examples.type_masks)

    def sample_windows(self, window_count: int) -> LineExamples:
        """Return arrays of shape (line, window, ...), with dropout and noise applied."""
        examples, rng = self._examples, self._rng
        starts = rng.choice(self._labelled_rows, window_count)
        starts -= rng.integers(WINDOW_LINES // 4, WINDOW_LINES * 3 // 4, window_count)
        rows = (np.arange(WINDOW_LINES)[:, None] + starts) % len(examples.type_masks)
        features = examples.features[rows].astype(np.float32)
        self._perturb_genres(features[..., -GENRE_FEATURE_COUNT:])
        ids = examples.embedding_ids[rows].astype(np.int32)
        ids *= rng.random(ids.shape, np.float32) > _ID_DROPOUT
        return LineExamples(features, ids, examples.type_masks[rows])

    def _perturb_genres(self, probabilities: FloatArray) -> None:
        """Distort the page model's output in place, as a wrong or a retrained model would.

        The page model has seen most training books, so it is more reliable here than in use.
        """
        line_count, window_count, _ = probabilities.shape
        logits = np.log(probabilities + 0.003).reshape(line_count, window_count, 2, -1)
        scales = self._rng.choice([0.5, 1.5, 5.0], (window_count, 1, 1), p=[0.5, 0.35, 0.15])
        logits *= self._rng.uniform(0.5, 1.5, (window_count, 1, 1))
        logits += scales * self._rng.normal(size=(window_count, 1, len(BROAD_GENRES)))
        probabilities[:] = softmax(logits, axis=-1).reshape(probabilities.shape)
        probabilities[:, self._rng.random(window_count) < 0.15] = 1 / len(BROAD_GENRES)
