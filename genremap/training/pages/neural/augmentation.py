"""Training batches: volumes that are subsampled, cropped, spliced and stripped of some counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.counts import COUNTED_WORDS, MISSING_FEATURES_BY_SOURCE, STRUCTURE_COLUMN
from genremap.core.genres import PROSE_GENRES, TO_BROAD
from genremap.pages.neural_scorer import compute_layout_features
from genremap.pages.structural_features import IS_OPEN_CLASS, PageStatistics
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.neural.sampling import compute_sampling_probabilities
from genremap.training.pages.page_targets import get_genre_mask

UNKNOWN_CODE = -100
_BATCH_PAGES = 1536
_MEDIAN_EXAMPLE_PAGES = 80  # each example has from half to twice this number
_MAX_BLOCK_PAGES = 12
_PARTIAL_FRACTION = 0.6
_PARTIAL_LABEL_WEIGHT = 0.6
_CROPS_PER_BATCH = 8
_MAX_CROP_PAGES = 24
_CROP_WEIGHT = 5.0  # of a one-page crop; it decays with the square root of the length
_LONG_SPLICE_PROBABILITY = 0.12
_SHORT_SPLICE_PROBABILITY = 0.55
_MAX_SHORT_SPLICE_PAGES = 3
_SHORT_SPLICE_WEIGHT = 4.0
_MIN_SPLICE_PAGE_WORDS = 50
_MAX_DONOR_DRAWS = 4
_NO_CATALOGUE_PROBABILITY = 0.3
_MISSING_FEATURE_PROBABILITIES = {"ef": 0.2, "ef-basic": 0.05}
_MISSING_COLUMNS = [
    [STRUCTURE_COLUMN[name] for name in MISSING_FEATURES_BY_SOURCE[source]]
    for source in _MISSING_FEATURE_PROBABILITIES
]
_OPEN_CLASS_END = int(np.flatnonzero(IS_OPEN_CLASS)[-1]) + 1
_IS_PROSE = get_genre_mask(*PROSE_GENRES)
_IS_VERSE_OR_DRAMA = get_genre_mask("poe", "dra")


class Batch(NamedTuple):
    """Examples concatenated along the page axis. Every array has one row per page."""

    words: sparse.csr_array  # as compute_word_features would return them
    layout: FloatArray
    word_counts: FloatArray
    targets: BoolArray
    weights: FloatArray  # 0 on unlabelled pages
    fine_codes: IntArray  # UNKNOWN_CODE unless the volume is fully labelled
    example_indices: IntArray


class _Slice(NamedTuple):
    volume: LabelledVolume
    pages: IntArray
    weight: float = 1.0


class _Example(NamedTuple):
    slices: list[_Slice]
    page_indices: IntArray  # the position of each page in the volume that is simulated
    context: _Slice  # the pages of that volume, from which volume-level features are computed


class BatchSampler:
    """Draws batches from `volumes`. It has no mutable state, so threads can share it."""

    def __init__(
        self, volumes: Sequence[LabelledVolume], partial_fraction: float = _PARTIAL_FRACTION
    ) -> None:
        self._volumes = volumes
        self._cumulative_probabilities = np.cumsum(
            compute_sampling_probabilities(volumes, partial_fraction)
        )

    def sample_batch(self, rng: np.random.Generator) -> Batch:
        """Return about _BATCH_PAGES pages of augmented examples."""
        examples = [self._sample_crop(rng) for _ in range(_CROPS_PER_BATCH)]
        page_count = sum(len(example.page_indices) for example in examples)
        while page_count < _BATCH_PAGES:
            examples.append(self._sample_volume(rng))
            page_count += len(examples[-1].page_indices)
        return _assemble_batch(examples, rng)

    def _draw_volume(self, rng: np.random.Generator) -> LabelledVolume:
        index = np.searchsorted(self._cumulative_probabilities[:-1], rng.random(), side="right")
        return self._volumes[int(index)]

    def _sample_crop(self, rng: np.random.Generator) -> _Example:
        """Present a few consecutive pages as a whole volume, as in an excerpt."""
        volume = self._draw_volume(rng)
        page_count = int((_MAX_CROP_PAGES + 1) ** rng.random() ** 2)
        pages = _sample_run(volume.is_page_labelled, page_count, rng)
        crop = _Slice(volume, pages, _CROP_WEIGHT / np.sqrt(page_count))
        return _Example([crop], np.arange(len(pages)), crop)

    def _sample_volume(self, rng: np.random.Generator) -> _Example:
        """Subsample a whole volume, and sometimes splice in pages of another."""
        volume = self._draw_volume(rng)
        logits = _compute_sampling_logits(volume)
        page_count = int(_MEDIAN_EXAMPLE_PAGES * 2 ** rng.uniform(-1, 1))
        # Pages share their noise in blocks, so that most keep their true neighbours.
        block_size = rng.integers(1, _MAX_BLOCK_PAGES + 1)
        blocks = (np.arange(len(logits)) + rng.integers(block_size)) // block_size
        logits += rng.gumbel(size=blocks[-1] + 1)[blocks]
        pages = np.sort(np.argsort(-logits, kind="stable")[:page_count])
        context = _Slice(volume, np.arange(len(logits)))
        return _Example(self._splice_pages(_Slice(volume, pages), rng), pages, context)

    def _splice_pages(self, host: _Slice, rng: np.random.Generator) -> list[_Slice]:
        """Replace a run of `host`, so that the other pages cannot overrule a page's content."""
        host_length, draw = len(host.pages), rng.random()
        if host_length <= 20 or draw > _LONG_SPLICE_PROBABILITY + _SHORT_SPLICE_PROBABILITY:
            return [host]
        is_long = draw < _LONG_SPLICE_PROBABILITY
        length = rng.integers(1, host_length // 2 if is_long else _MAX_SHORT_SPLICE_PAGES + 1)
        # Prose is never spliced into prose: there the volume context is the best evidence.
        accepts_prose = host.volume.dominant_genre in ("poe", "dra")
        is_excluded = ~(_IS_VERSE_OR_DRAMA | (_IS_PROSE & accepts_prose))
        for _ in range(_MAX_DONOR_DRAWS):
            donor = self._draw_volume(rng)
            is_eligible = donor.counts.page_word_counts > _MIN_SPLICE_PAGE_WORDS
            is_eligible &= ~donor.targets[:, is_excluded].any(axis=1)
            if is_eligible.any():
                run = _sample_run(is_eligible, int(length), rng)
                run = run[is_eligible[run]]
                margin = host_length // 10
                start = rng.integers(margin, host_length - margin - len(run) + 1)
                before, after = host.pages[:start], host.pages[start + len(run) :]
                splice = _Slice(donor, run, 1.0 if is_long else _SHORT_SPLICE_WEIGHT)
                return [_Slice(host.volume, before), splice, _Slice(host.volume, after)]
        return [host]


def _sample_run(is_eligible: BoolArray, length: int, rng: np.random.Generator) -> IntArray:
    """Return up to `length` consecutive pages that include an eligible one."""
    eligible_pages = np.flatnonzero(is_eligible)
    start = max(eligible_pages[rng.integers(len(eligible_pages))] - rng.integers(length), 0)
    return np.arange(start, min(start + length, len(is_eligible)))


def _compute_sampling_logits(volume: LabelledVolume) -> FloatArray:
    """Return log weights that favour pages near a change of broad genre or an end of the volume."""
    page_count = len(volume.counts)
    is_boundary = np.zeros(page_count)
    if volume.is_fully_labelled:
        is_boundary[1:] = np.diff(volume.targets @ TO_BROAD, axis=0).any(axis=1)
    is_boundary[0] = is_boundary[-1] = 1
    pages, boundaries = np.arange(page_count), np.flatnonzero(is_boundary)
    following = np.searchsorted(boundaries, pages)
    distances = np.minimum(boundaries[following] - pages, abs(pages - boundaries[following - 1]))
    return np.asarray(np.log1p(3 * np.exp(-distances / 4)))


def _assemble_batch(examples: Sequence[_Example], rng: np.random.Generator) -> Batch:
    slices = [page_slice for example in examples for page_slice in example.slices]
    lengths = [len(example.page_indices) for example in examples]
    example_indices = np.repeat(np.arange(len(examples)), lengths)
    words = _gather_word_counts(slices)
    word_counts = np.concatenate([v.counts.page_word_counts[pages] for v, pages, _ in slices])
    targets = np.concatenate([volume.targets[pages] for volume, pages, _ in slices])
    weights = ~targets.all(axis=1) * np.concatenate(
        [
            np.full(len(pages), weight * (1 if v.is_fully_labelled else _PARTIAL_LABEL_WEIGHT))
            for v, pages, weight in slices
        ]
    )
    fine_codes = [
        np.full(len(pages), UNKNOWN_CODE) if v.fine_codes is None else v.fine_codes[pages]
        for v, pages, _ in slices
    ]

    structure = np.concatenate([v.counts.metadata.structure[pages] for v, pages, _ in slices])
    source_indices = np.searchsorted(
        np.cumsum(list(_MISSING_FEATURE_PROBABILITIES.values())), rng.random(len(examples))
    )
    for source_index, columns in enumerate(_MISSING_COLUMNS):
        structure[np.ix_(source_indices[example_indices] == source_index, columns)] = np.nan
    contexts = [example.context for example in examples]
    flags = np.array([list(volume.counts.metadata.flags.values()) for volume, _, _ in contexts])
    flags[rng.random(len(examples)) < _NO_CATALOGUE_PROBABILITY] = False
    text_lines = STRUCTURE_COLUMN["#textlines"]
    volume_values = np.array(
        [
            (
                len(pages),
                volume.counts.page_word_counts[pages].sum() / len(pages),
                volume.counts.metadata.structure[pages, text_lines].sum() / len(pages),
            )
            for volume, pages, _ in contexts
        ]
    )
    page_counts, mean_word_counts, mean_text_lines = volume_values[example_indices].T
    row_lengths = np.diff(words.indptr)
    open_class_counts = words[:, :_OPEN_CLASS_END].toarray()[:, IS_OPEN_CLASS[:_OPEN_CLASS_END]]
    statistics = PageStatistics(
        structure,
        word_counts,
        row_lengths + np.maximum(open_class_counts - 1, 0).sum(axis=1),
        flags[example_indices],
        np.concatenate([example.page_indices for example in examples]),
        page_counts,
        mean_word_counts,
        mean_text_lines,
    )
    words.data = np.sqrt(words.data * np.repeat(1 / np.maximum(word_counts, 1), row_lengths))
    return Batch(
        words,
        compute_layout_features(statistics),
        word_counts,
        targets,
        weights.astype(np.float32),
        np.concatenate(fine_codes),
        example_indices,
    )


def _gather_word_counts(slices: Sequence[_Slice]) -> sparse.csr_array:
    """Stack the rows of `slices`. SciPy's row indexing would take longer than a training step."""
    values, columns, row_lengths = [], [], []
    for volume, pages, _ in slices:
        words = volume.counts.words
        stops = words.indptr[pages + 1]
        row_lengths.append(stops - words.indptr[pages])
        positions = np.repeat(stops - row_lengths[-1].cumsum(), row_lengths[-1])
        positions += np.arange(len(positions))
        values.append(words.data.take(positions))
        columns.append(words.indices.take(positions))
    row_offsets = np.concatenate([[0], *row_lengths]).cumsum(dtype=np.int32)
    return sparse.csr_array(
        (np.concatenate(values, dtype=np.float32), np.concatenate(columns), row_offsets),
        shape=(len(row_offsets) - 1, len(COUNTED_WORDS)),
    )
