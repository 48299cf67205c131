"""Training examples: volumes that are subsampled, cropped, spliced or made into miscellanies."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.counts import STRUCTURE_COLUMN
from genremap.core.genres import CORPUS_GENRES, TO_BROAD
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.neural.sampling import SampledVolume, VolumeSampler

_BATCH_PAGES = 1536
_MEDIAN_EXAMPLE_PAGES = 80  # each example has from half to twice this number
_MAX_BLOCK_PAGES = 40
_CROPS_PER_BATCH = 8
_MAX_CROP_PAGES = 24
_CROP_WEIGHT = 5.0  # of a one-page crop; it decays with the square root of the length
_LONG_SPLICE_PROBABILITY = 0.12
_SHORT_SPLICE_PROBABILITY = 0.55
_MAX_SHORT_SPLICE_PAGES = 3
_SHORT_SPLICE_WEIGHT = 4.0
_MAX_DRAWS = 8

_REAL_MISCELLANY_PROBABILITY = 0.18
_SYNTHETIC_MISCELLANY_PROBABILITY = 0.27
_MIN_HOST_PAGES = 30
_SHORT_ISSUE_PROBABILITY = 0.4
_SHORT_ISSUE_PAGES = (8, 40)
_LONGEST_WORK_PAGES = (5, 37)  # the range of a miscellany's limit on the length of a work
_FICTION_SHARES = (0.12, 0.75)  # the range of fiction's share of a miscellany's prose works
_POEM_SHARE, _PLAY_SHARE = 0.15, 0.03
_POEM_WEIGHT = 2.0
_CHAPTER_START_PROBABILITY = 0.7
_POETRY = CORPUS_GENRES.index("poetry")


class ExampleType(IntEnum):
    """What an example simulates, which decides the expert that learns from it."""

    EXCERPT = 0
    BOOK = 1
    REAL_MISCELLANY = 2
    SYNTHETIC_MISCELLANY = 3


class Slice(NamedTuple):
    """Pages of one volume."""

    volume: LabelledVolume
    pages: IntArray
    weight: float = 1.0
    scales: Sequence[float] = (1, 1, 1, 1)  # multiply the counts behind each field of Typography


class Example(NamedTuple):
    """A simulated volume, of which only `slices` are present."""

    type: ExampleType
    slices: list[Slice]
    page_indices: IntArray  # the position of each page in the simulated volume
    page_count: int
    mean_word_count: float
    mean_text_lines: float


class ExampleSampler:
    """Draws augmented examples from `volumes`."""

    def __init__(self, volumes: Sequence[LabelledVolume]) -> None:
        self._sampler = VolumeSampler(volumes)
        self._page_logits = {id(volume): _compute_page_logits(volume) for volume in volumes}
        # A few real miscellanies would be memorized if they had their full share.
        miscellany_share = 10 * self._sampler.miscellany_count / len(volumes)
        self._real_probability = min(_REAL_MISCELLANY_PROBABILITY, miscellany_share)

    def sample_examples(self, rng: np.random.Generator) -> list[Example]:
        """Return the examples of one batch, which have about _BATCH_PAGES pages."""
        examples = [self._sample_crop(rng) for _ in range(_CROPS_PER_BATCH)]
        page_count = sum(len(example.page_indices) for example in examples)
        while page_count < _BATCH_PAGES:
            examples.append(self._sample_volume(rng))
            page_count += len(examples[-1].page_indices)
        return examples

    def _sample_crop(self, rng: np.random.Generator) -> Example:
        """Present a few consecutive pages as a whole volume, as in an excerpt."""
        volume = self._sampler.draw_volume(rng).volume
        page_count = int((_MAX_CROP_PAGES + 1) ** rng.random() ** 2)
        pages = _sample_run(volume.is_page_labelled, page_count, rng)
        crop = Slice(volume, pages, _CROP_WEIGHT / np.sqrt(page_count))
        return Example(ExampleType.EXCERPT, [crop], np.arange(len(pages)), *_measure(volume, pages))

    def _sample_volume(self, rng: np.random.Generator) -> Example:
        """Subsample a whole volume, and sometimes replace pages with those of others."""
        draw = rng.random()
        if draw < _SYNTHETIC_MISCELLANY_PROBABILITY and self._sampler.has_donors[:2].all():
            for _ in range(_MAX_DRAWS):
                host = self._sampler.draw_volume(rng)
                if sum(map(len, host.genre_pages[:2])) > _MIN_HOST_PAGES:
                    return self._synthesize_miscellany(host, rng)
        is_real = draw > 1 - self._real_probability
        volume = (self._sampler.draw_miscellany if is_real else self._sampler.draw_volume)(rng)[0]
        pages = self._sample_pages(volume, rng)
        host_slice = Slice(volume, pages)
        if volume.is_miscellany:
            return Example(ExampleType.REAL_MISCELLANY, [host_slice], pages, *_measure(volume))
        return Example(ExampleType.BOOK, self._splice(host_slice, rng), pages, *_measure(volume))

    def _sample_pages(self, volume: LabelledVolume, rng: np.random.Generator) -> IntArray:
        logits = self._page_logits[id(volume)]
        page_count = int(_MEDIAN_EXAMPLE_PAGES * 2 ** rng.uniform(-1, 1))
        # Pages share their noise in blocks, so that most keep their true neighbours, and a long
        # digression in a novel is seen whole.
        block_size = rng.integers(1, _MAX_BLOCK_PAGES + 1)
        blocks = (np.arange(len(logits)) + rng.integers(block_size)) // block_size
        logits = logits + rng.gumbel(size=blocks[-1] + 1)[blocks]
        return np.sort(np.argsort(-logits, kind="stable")[:page_count])

    def _splice(self, host: Slice, rng: np.random.Generator) -> list[Slice]:
        """Replace a run of `host`, so that the other pages cannot overrule a page's content."""
        host_length, draw = len(host.pages), rng.random()
        if host_length <= 20 or draw > _LONG_SPLICE_PROBABILITY + _SHORT_SPLICE_PROBABILITY:
            return [host]
        is_long = draw < _LONG_SPLICE_PROBABILITY
        length = rng.integers(1, host_length // 2 if is_long else _MAX_SHORT_SPLICE_PAGES + 1)
        # Prose in other prose makes a miscellany. In a book, the volume is the best evidence.
        first_genre = 0 if host.volume.dominant_genre in ("poe", "dra") else _POETRY
        for _ in range(_MAX_DRAWS // 2):
            donor = self._sampler.draw_volume(rng).volume
            is_eligible = donor.exclusive_genres[:, first_genre : len(CORPUS_GENRES)].any(axis=1)
            if is_eligible.any():
                run = _sample_run(is_eligible, int(length), rng)
                run = run[is_eligible[run]]
                margin = host_length // 10
                start = rng.integers(margin, host_length - margin - len(run) + 1)
                before, after = host.pages[:start], host.pages[start + len(run) :]
                splice = Slice(donor, run, 1.0 if is_long else _SHORT_SPLICE_WEIGHT)
                return [Slice(host.volume, before), splice, Slice(host.volume, after)]
        return [host]

    def _synthesize_miscellany(self, host: SampledVolume, rng: np.random.Generator) -> Example:
        """Fill all but the ends of `host` with works from books that are printed like it."""
        pages = positions = self._sample_pages(host.volume, rng)
        measures = _measure(host.volume)
        if rng.random() < _SHORT_ISSUE_PROBABILITY:
            page_count = int(_sample_log_uniform(_SHORT_ISSUE_PAGES, rng))
            start = rng.integers(max(len(pages) - page_count, 0) + 1)
            pages = np.r_[pages[0], pages[1:-1][start : start + page_count], pages[-1]]
            positions = np.arange(len(pages))
            word_count, text_line_count, *_ = host.typography
            measures = len(pages), 0.9 * word_count, 0.9 * text_line_count
        front_count, back_count = rng.integers(np.minimum((12, 8), len(pages) // 6) + 1)
        stop = len(pages) - back_count
        longest = min(_sample_log_uniform(_LONGEST_WORK_PAGES, rng), len(pages) / 4)
        slices = [
            Slice(host.volume, pages[:front_count]),
            *self._sample_works(host, stop - front_count, longest, rng),
            Slice(host.volume, pages[stop:]),
        ]
        return Example(ExampleType.SYNTHETIC_MISCELLANY, slices, positions, *measures)

    def _sample_works(
        self, host: SampledVolume, page_count: int, longest: float, rng: np.random.Generator
    ) -> list[Slice]:
        """Return runs of about `longest` pages or fewer, with `page_count` pages in all."""
        prose_share, fiction_share = 1 - _POEM_SHARE - _PLAY_SHARE, rng.uniform(*_FICTION_SHARES)
        shares = [
            *(prose_share * np.r_[1 - fiction_share, fiction_share]),
            _POEM_SHARE,
            _PLAY_SHARE,
        ]
        cumulative_shares = (shares * self._sampler.has_donors).cumsum()
        donor_weights, works = self._sampler.compute_donor_weights(host), []
        while page_count:
            genre = int(cumulative_shares.searchsorted(rng.random() * cumulative_shares[-1]))
            donor = self._sampler.draw_weighted(donor_weights[genre], rng)
            max_length = _MAX_SHORT_SPLICE_PAGES if genre == _POETRY else longest
            length = min(int(1 + max_length * rng.random() ** 1.3), page_count)
            work = Slice(donor.volume, _sample_work_pages(donor, genre, length, rng))
            if genre == _POETRY:
                work = work._replace(weight=_POEM_WEIGHT)
            elif genre < _POETRY:
                # Otherwise a change of layout would reveal each join, as it does in no magazine.
                ratios = np.divide(host.typography, np.maximum(donor.typography, 1e-3))
                work = work._replace(scales=np.nan_to_num(ratios, nan=1).clip(1 / 3, 3).tolist())
            works.append(work)
            page_count -= len(work.pages)
        return works


def _sample_work_pages(
    donor: SampledVolume, genre: int, length: int, rng: np.random.Generator
) -> IntArray:
    """Return up to `length` of the donor's pages of `genre`, usually from a chapter's start."""
    pages = donor.genre_pages[genre]
    start = int(rng.integers(max(len(pages) - length, 0) + 1))
    later_starts = donor.chapter_starts[donor.chapter_starts >= pages[start]]
    if len(later_starts) and rng.random() < _CHAPTER_START_PROBABILITY:
        start = min(int(pages.searchsorted(later_starts[0])), len(pages) - 1)
    return pages[start : start + length]


def _sample_log_uniform(bounds: tuple[int, int], rng: np.random.Generator) -> float:
    return float(bounds[0] * (bounds[1] / bounds[0]) ** rng.random())


def _sample_run(is_eligible: BoolArray, length: int, rng: np.random.Generator) -> IntArray:
    """Return up to `length` consecutive pages that include an eligible one."""
    eligible_pages = np.flatnonzero(is_eligible)
    start = max(eligible_pages[rng.integers(len(eligible_pages))] - rng.integers(length), 0)
    return np.arange(start, min(start + length, len(is_eligible)))


def _measure(
    volume: LabelledVolume, pages: IntArray | slice = slice(None)
) -> tuple[int, float, float]:
    """Return the number of `pages`, and their mean words and text lines."""
    word_counts = volume.counts.page_word_counts[pages]
    text_lines = volume.counts.metadata.structure[pages, STRUCTURE_COLUMN["#textlines"]]
    page_count = len(word_counts)
    return page_count, float(word_counts.sum() / page_count), float(text_lines.sum() / page_count)


def _compute_page_logits(volume: LabelledVolume) -> FloatArray:
    """Return log weights that favour pages near a change of genre or an end of the volume."""
    page_count = len(volume.counts)
    is_boundary = np.zeros(page_count, bool)
    if volume.is_fully_labelled:
        is_boundary[1:] = np.diff(volume.targets @ TO_BROAD, axis=0).any(axis=1)
    elif volume.is_page_labelled[: page_count // 10].any():
        is_main = volume.exclusive_genres[:, volume.exclusive_genres.sum(axis=0).argmax()]
        is_boundary[[is_main.argmax(), -1 - is_main[::-1].argmax()]] = True
    is_boundary[0] = is_boundary[-1] = True
    pages, boundaries = np.arange(page_count), np.flatnonzero(is_boundary)
    following = np.searchsorted(boundaries, pages)
    distances = np.minimum(boundaries[following] - pages, abs(pages - boundaries[following - 1]))
    return np.asarray(np.log1p(3 * np.exp(-distances / 4)))
