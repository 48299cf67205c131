"""Labelled volumes, and loading them from training data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from joblib import Parallel, delayed

from genremap.core.arguments import Paths, normalize_paths
from genremap.core.array_types import BoolArray, IntArray
from genremap.core.counts import PageCounts
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.genres import GENRE_OF_FINE, GENRES, TO_BROAD
from genremap.extraction.extractor import extract_counts
from genremap.io.compression import read_decompressed
from genremap.labels.discovery import LabelSource, find_labelled_sources, is_tei_source
from genremap.labels.parser import (
    PartialLabels,
    is_label_file,
    parse_label_rows,
    read_partial_labels,
)
from genremap.labels.store import read_finished_labels, read_stored_fingerprint
from genremap.layout.migration import PageProfile
from genremap.readers.tei import parse_tei
from genremap.sources.loader import Source, read_source
from genremap.training.pages.markup_targets import convert_markup, render_for_training
from genremap.training.pages.page_targets import (
    MIN_FULL_PAGE_WORDS,
    convert_partial_labels,
    convert_poem_sequences,
    convert_volume_label,
)
from genremap.training.pages.sparse_counts import SparseCounts

_MIN_MISCELLANY_MINORITY_SHARE = 0.04  # of the words of prose


@dataclass(frozen=True)
class LabelledVolume:
    """A volume with its training targets.

    A volume is fully labelled if every page has exactly one code. Only those volumes are used to
    fit the HMM and to measure page accuracy. All others are partially labelled.
    """

    counts: SparseCounts
    targets: BoolArray  # pages x GENRES, as in page_targets.py
    fine_codes: IntArray | None = None  # indices in FINE_CODES, if fully labelled
    main_genre: str | None = None  # one of GENRES, if the volume has a whole-volume label
    fold: str = ""
    author: str = ""
    collection: str = ""

    @classmethod
    def from_page_labels(cls, counts: PageCounts, labels: PartialLabels) -> LabelledVolume:
        """Combine `counts` with full or partial page labels."""
        targets = convert_partial_labels(labels, len(counts))
        codes = [labels.get(page, frozenset()) for page in range(len(counts))]
        is_complete = all(len(page_codes) == 1 for page_codes in codes)
        fine_codes = np.array(list(map(min, codes))) if is_complete else None
        return cls(SparseCounts.from_dense(counts), targets, fine_codes)

    @property
    def id(self) -> str:
        return self.counts.metadata.id

    @property
    def fingerprint(self) -> str:
        return self.counts.metadata.fingerprint

    @property
    def is_fully_labelled(self) -> bool:
        return self.fine_codes is not None

    @cached_property
    def is_page_labelled(self) -> BoolArray:
        """Whether each page's label excludes any genre."""
        return np.asarray(~self.targets.all(axis=1))

    @property
    def genres(self) -> IntArray:
        """Each page's index in GENRES. The volume must be fully labelled."""
        assert self.fine_codes is not None
        return GENRE_OF_FINE[self.fine_codes]

    @cached_property
    def exclusive_genres(self) -> BoolArray:
        """Pages x BROAD_GENRES: whether a full page's label allows that genre and no other."""
        is_allowed = self.targets @ TO_BROAD > 0
        is_full = self.counts.page_word_counts > MIN_FULL_PAGE_WORDS
        return np.asarray(is_allowed & (is_full & (is_allowed.sum(axis=1) == 1))[:, None])

    @cached_property
    def is_miscellany(self) -> bool:
        """Whether fiction and nonfiction alternate, as in a magazine and unlike around a novel."""
        prose = self.exclusive_genres[:, :2]
        switch_count = np.count_nonzero(np.diff(prose[prose.any(axis=1), 1]))
        word_counts = self.counts.page_word_counts @ prose
        minority_share = word_counts.min() / max(float(word_counts.sum()), 1)
        return bool(switch_count >= 2 and minority_share > _MIN_MISCELLANY_MINORITY_SHARE)

    @cached_property
    def dominant_genre(self) -> str | None:
        """The genre of most words on labelled pages, if no other genre is as compatible."""
        word_counts = (self.counts.page_word_counts * self.is_page_labelled) @ self.targets
        second, first = np.sort(word_counts)[-2:]
        return GENRES[word_counts.argmax()] if first > 1.5 * second else None


def load_labelled_volumes(
    data: Paths, jobs: int = 1, *, include_unlisted_tei: bool = True
) -> list[LabelledVolume]:
    """Return every labelled volume under the directories in `data`, once each, ordered by id."""
    sources = find_labelled_sources(normalize_paths(data), include_unlisted_tei)
    volumes = Parallel(jobs, prefer="threads")(delayed(_load_volume)(*pair) for pair in sources)
    # A copy under another id could otherwise be scored by a model that was trained on it.
    volumes_by_fingerprint: dict[str, LabelledVolume] = {}
    for volume in sorted(volumes, key=lambda volume: not volume.is_fully_labelled):
        volumes_by_fingerprint.setdefault(volume.fingerprint, volume)
    return sorted(volumes_by_fingerprint.values(), key=lambda volume: volume.id)


def _load_volume(label: LabelSource, source: Source) -> LabelledVolume:
    if is_label_file(label.path):
        volume = _load_with_map_file(label, source)
    elif label.page_labels or label.poem_sequences or label.genre:
        counts = _read_counts(source)
        with prefix_input_errors(f"{label.path}: {label.id}"):
            targets = _compute_table_targets(label, counts)
        volume = LabelledVolume(SparseCounts.from_dense(counts), targets, main_genre=label.genre)
    elif is_tei_source(source):
        with prefix_input_errors(source.path):
            document = parse_tei(read_decompressed(source.path))
        book = render_for_training(document, source.id, None)
        counts, targets = convert_markup(book, label.prose_genre)
        volume = LabelledVolume(SparseCounts.from_dense(counts), targets)
    else:
        raise InputError(f"{label.path} gives {label.id} no genre, page_labels or poem_sequences")
    return replace(volume, fold=label.fold, author=label.author, collection=label.collection)


def _read_counts(source: Source) -> PageCounts:
    with prefix_input_errors(source.path):
        return replace(extract_counts(read_source(source)), id=source.id)


def _load_with_map_file(label: LabelSource, source: Source) -> LabelledVolume:
    counts, labels = _read_counts(source), read_partial_labels(label.path)
    if read_stored_fingerprint(label.path, label.id) not in (None, counts.fingerprint):
        pages = PageProfile.from_counts(counts).with_source(read_source(source))
        codes = read_finished_labels(label.path, label.id).migrate(pages).labels
        labels = parse_label_rows(f"{page} {code}" for page, code in enumerate(codes))
    with prefix_input_errors(label.path):
        return LabelledVolume.from_page_labels(counts, labels)


def _compute_table_targets(label: LabelSource, counts: PageCounts) -> BoolArray:
    if label.page_labels:
        return convert_partial_labels(parse_label_rows(label.page_labels.split(";")), len(counts))
    if label.poem_sequences:
        return convert_poem_sequences(label.poem_sequences, counts)
    assert label.genre
    return convert_volume_label(label.genre, counts)
