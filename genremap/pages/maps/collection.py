"""Load many maps as compact summaries, so that a whole library fits in memory."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from genremap.core.errors import Failure, InputError
from genremap.core.genres import BROAD_GENRES, CODES_BY_GENRE, GENRES, get_broad_genre
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.core.volume import Record
from genremap.pages.confidence import Confidence
from genremap.pages.maps.loader import MapSource, stream_maps
from genremap.pages.maps.volume_map import VolumeMap

_INDEX_BY_CODE = {code: index for index, code in enumerate(GENRES)}
_INDICES_BY_GENRE = {
    genre: [_INDEX_BY_CODE[code] for code in codes] for genre, codes in CODES_BY_GENRE.items()
}


@dataclass(frozen=True, slots=True)
class MapSummary:
    """A map without its per-page probabilities, word counts and pagination."""

    id: str
    record: Record
    confidence: dict[str, Confidence]
    genre_indices: bytes  # each page's index in GENRES
    word_counts: tuple[int, ...] | None  # by GENRES; None for a published map
    model_name: str | None
    model_hash: str | None
    fingerprint: str | None
    out_of_scope: str | None
    path: str = field(compare=False)

    @classmethod
    def from_map(cls, volume_map: VolumeMap, path: Path) -> MapSummary:
        """Summarize `volume_map`, which was read from `path`."""
        genre_indices = bytes(map(_INDEX_BY_CODE.__getitem__, volume_map.genres))
        word_counts = None
        if volume_map.words:
            indices = np.frombuffer(genre_indices, np.uint8)
            sums = np.bincount(indices, volume_map.words, len(GENRES))
            word_counts = tuple(sums.astype(int).tolist())
        return cls(
            volume_map.id,
            volume_map.record,
            volume_map.confidence,
            genre_indices,
            word_counts,
            volume_map.model_name and sys.intern(volume_map.model_name),
            volume_map.model_hash and sys.intern(volume_map.model_hash),
            volume_map.fingerprint,
            volume_map.out_of_scope,
            str(path),
        )

    def __len__(self) -> int:
        return len(self.genre_indices)

    @property
    def genres(self) -> list[str]:
        """The genre code of each page."""
        return [GENRES[index] for index in self.genre_indices]

    @property
    def year(self) -> int | None:
        """The publication year, or None if it is unknown."""
        return self.record.inferred_date or None

    @property
    def broad_page_counts(self) -> tuple[int, ...]:
        """Page counts by BROAD_GENRES."""
        return tuple(map(self.count_pages, BROAD_GENRES))

    @property
    def broad_word_counts(self) -> tuple[int, ...] | None:
        """Word counts by BROAD_GENRES, or None for a published map."""
        return self.word_counts and tuple(self.count_words(genre) or 0 for genre in BROAD_GENRES)

    def count_pages(self, genre: str) -> int:
        """Return the number of pages of `genre`, a key of CODES_BY_GENRE."""
        return sum(map(self.genre_indices.count, _INDICES_BY_GENRE[genre]))

    def count_words(self, genre: str) -> int | None:
        """Return the number of words on the pages of `genre`, or None for a published map."""
        if self.word_counts is None:
            return None
        return sum(map(self.word_counts.__getitem__, _INDICES_BY_GENRE[genre]))

    def get_confidence(self, genre: str) -> Confidence:
        """Return the confidence of the broad genre that contains `genre`.

        Published maps have none for nonfiction, so the overall confidence is the fallback.
        """
        return self.confidence.get(get_broad_genre(genre)) or self.confidence["overall"]


@dataclass(frozen=True)
class Collection:
    """Map summaries by volume id, and the maps that could not be used."""

    volumes: dict[str, MapSummary] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)


def read_collection(
    sources: Iterable[MapSource], progress: ProgressCallback = ignore_progress
) -> Collection:
    """Summarize all maps in `sources`.

    Identical maps count once. A volume with two different maps is dropped, as a failure.
    """
    collection, conflicting_ids = Collection(), set()
    for read_count, stored in enumerate(stream_maps(sources), 1):
        progress(read_count, None)
        volume_map = stored if isinstance(stored, Failure) else stored.decode(probabilities=False)
        if isinstance(volume_map, Failure):
            collection.failures.append(volume_map)
            continue
        assert stored.path
        summary = MapSummary.from_map(volume_map, stored.path)
        if (first := collection.volumes.setdefault(summary.id, summary)) != summary:
            conflicting_ids.add(summary.id)
            cause = f"the id {summary.id} also has a different map, {first.path}: keep one"
            collection.failures.append(Failure(summary.id, stored.path, cause))
    for volume_id in conflicting_ids:
        del collection.volumes[volume_id]
    return collection


def require_maps(collection: Collection, sources: Sequence[MapSource]) -> None:
    """Raise InputError if `collection`, read from `sources`, has no usable map."""
    if not collection.volumes:
        paths = ", ".join(str(source) for source in sources if isinstance(source, Path))
        detail = f" ({collection.failures[0]})" if collection.failures else ""
        advice = ": give the output directory of genremap classify"
        raise InputError(f"no maps were found in {paths or 'the given list'}{detail or advice}")
