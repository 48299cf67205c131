"""An annotator's labels: a .map file per finished volume and a .review file per started volume.

A .review file holds the fingerprint and the word counts of the labelled pages and, until every page
is confirmed, the partial labels. If a .map file exists, its labels take precedence.
"""

import gzip
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec

from genremap.core.errors import InputError, OutputError
from genremap.core.genres import FINE_CODES, GENRE_OF
from genremap.core.ids import clean_id, get_pairtree_name
from genremap.core.volume import Pagination
from genremap.io.outputs import write_bytes_atomically
from genremap.labels.parser import find_label_files, read_labels
from genremap.layout.migration import PageProfile, migrate_genres

FORMAT_VERSION = 1
_REVIEW_SUFFIX = ".review"
# A hidden name, so that no command reads the maps that `review` caches as volumes or labels.
CACHE_DIRECTORY = ".maps"

type Labels = list[str | None]  # one fine code per page; None for an unconfirmed page
type ReviewStatus = Literal["new", "started", "finished"]


@dataclass(frozen=True)
class StoredLabels:
    """One volume's labels, and the file that they were read from."""

    path: Path
    labels: Labels
    fingerprint: str | None  # None for a .map file that has no .review file
    pages: PageProfile | None = None  # releases up to 0.2.0 did not store word counts

    @property
    def is_finished(self) -> bool:
        """Whether every page has a label."""
        return None not in self.labels

    def find_page_profile(self) -> PageProfile:
        """Describe the labelled pages, by a cached map if no word counts were stored with them."""
        profile = self.pages or PageProfile(len(self.labels), self.fingerprint)
        caches = (parent / CACHE_DIRECTORY for parent in self.path.absolute().parents)
        if (
            self.pages
            or not self.fingerprint
            or not (cache := next(filter(Path.is_dir, caches), None))
        ):
            return profile
        # A cached map is named after its source, which is not always the volume's id.
        for path in chain([cache / f"{self.path.stem}.json"], cache.glob("*.json")):
            with suppress(OSError, ValueError):
                cached = msgspec.json.decode(path.read_bytes(), type=_CachedMap).genremap
                if cached.fingerprint == self.fingerprint:
                    return cached.get_profile() or profile
        return profile

    def migrate(self, pages: PageProfile) -> StoredLabels:
        """Return the labels of a volume's present `pages`. Raises InputError for another text."""
        if not (self.fingerprint and pages.fingerprint) or self.fingerprint == pages.fingerprint:
            if len(self.labels) != pages.page_count:
                raise InputError(
                    f"{self.path} labels {len(self.labels)} pages, "
                    f"but the volume has {pages.page_count}"
                )
            return self
        old = self.find_page_profile()
        if labels := migrate_genres(self.labels, old, pages):
            return StoredLabels(self.path, labels, pages.fingerprint, pages)
        message = f"{self.path} was made for another scan or form of the volume"
        if not old.word_counts:
            message += (
                f", or for the pages of an earlier release: it has {len(self.labels)} pages and no "
                f"word counts, and the volume has {pages.page_count} pages. In the second case, "
                f"copy that release's map of the volume to {self.path.parent / CACHE_DIRECTORY}"
            )
        raise InputError(message)


class _VersionHeader(msgspec.Struct):
    format: int


class _StoredPages(msgspec.Struct, omit_defaults=True):
    """The keys are those of `genremap.pages` in a map."""

    words: Sequence[int]
    line_ranges: list[tuple[int, int]] | None = None


class _PageRecord(msgspec.Struct, kw_only=True):
    fingerprint: str | None
    pages: _StoredPages | None = None

    def get_profile(self) -> PageProfile | None:
        if not self.pages:
            return None
        words, pagination = self.pages.words, Pagination(line_ranges=self.pages.line_ranges)
        return PageProfile(len(words), self.fingerprint, words, pagination)


class _ReviewFile(_PageRecord, omit_defaults=True):
    """The field names are the stored JSON keys."""

    format: int
    unfinished: Labels


class _CachedMap(msgspec.Struct):
    genremap: _PageRecord


class LabelStore:
    """A directory of .map and .review files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Imported files may be in subdirectories, or be named with another form of the id.
        self._map_paths = _find_map_paths(path) if path.is_dir() else {}

    def list_volume_ids(self) -> set[str]:
        """Return the ids of the volumes that have a .map or .review file."""
        patterns = ("[!.]*.map", f"[!.]*{_REVIEW_SUFFIX}")
        top_level_ids = (
            clean_id(path.stem) for pattern in patterns for path in self.path.glob(pattern)
        )
        return {*self._map_paths, *top_level_ids}

    def get_status(self, volume_id: str) -> ReviewStatus:
        """Return the volume's review status, without parsing its .map file."""
        map_path, review_path = self._get_paths(volume_id)
        if map_path.exists():
            return "finished"
        with suppress(InputError):
            return "started" if _read_review_file(review_path).unfinished else "new"
        return "new"

    def read(self, volume_id: str) -> StoredLabels | None:
        """Return the volume's labels, or None if no page has one."""
        map_path, review_path = self._get_paths(volume_id)
        if map_path.exists():
            return read_finished_labels(map_path, volume_id)
        if review_path.exists() and (review := _read_review_file(review_path)).unfinished:
            return StoredLabels(
                review_path, review.unfinished, review.fingerprint, review.get_profile()
            )
        return None

    def read_fingerprint(self, volume_id: str) -> str | None:
        """Return the fingerprint of the labelled pages, or None if none can be read."""
        with suppress(InputError):
            return read_stored_fingerprint(self._get_paths(volume_id)[0], volume_id)
        return None

    def write(
        self,
        volume_id: str,
        labels: Labels,
        fingerprint: str | None,
        pages: PageProfile | None = None,
    ) -> None:
        """Replace the volume's labels. A crash at any point leaves the old labels or the new."""
        map_path, review_path = self._get_paths(volume_id)

        def write_review_file(unfinished: Labels) -> None:
            unfinished = unfinished if any(unfinished) else []
            review = _ReviewFile(FORMAT_VERSION, unfinished, fingerprint=fingerprint)
            if pages and pages.word_counts:
                review.pages = _StoredPages(pages.word_counts, pages.pagination.line_ranges)
            write_bytes_atomically(review_path, msgspec.json.encode(review) + b"\n")

        if None in labels:
            write_review_file(labels)
            try:
                map_path.unlink(missing_ok=True)
            except OSError as error:
                raise OutputError(f"cannot remove {map_path}: {error.strerror}") from error
            return
        if self.read(volume_id) is None:
            write_review_file([])  # Replace any stale fingerprint before the .map file appears.
        content = "".join(f"{page}\t{code}\n" for page, code in enumerate(labels)).encode()
        is_compressed = map_path.suffix.lower() == ".gz"
        write_bytes_atomically(map_path, gzip.compress(content) if is_compressed else content)
        write_review_file([])

    def _get_paths(self, volume_id: str) -> tuple[Path, Path]:
        map_path = self._map_paths.get(volume_id) or self.path / f"{volume_id}.map"
        return map_path, _get_review_path(map_path, volume_id)


def read_finished_labels(map_path: Path, volume_id: str) -> StoredLabels:
    """Return a .map file's labels, with the fingerprint in the .review file beside it."""
    labels: Labels = [FINE_CODES[code_index] for code_index in read_labels(map_path).tolist()]
    if not (review_path := map_path.with_name(volume_id + _REVIEW_SUFFIX)).exists():
        return StoredLabels(map_path, labels, None)
    review = _read_review_file(review_path)
    return StoredLabels(map_path, labels, review.fingerprint, review.get_profile())


def read_stored_fingerprint(map_path: Path, volume_id: str) -> str | None:
    """Return the fingerprint of the pages that a .map file was made for, if it was recorded."""
    review_path = _get_review_path(map_path, volume_id)
    return _read_review_file(review_path).fingerprint if review_path.exists() else None


def _get_review_path(map_path: Path, volume_id: str) -> Path:
    stored_path = map_path.with_name(get_pairtree_name(volume_id) + _REVIEW_SUFFIX)
    return stored_path if stored_path.exists() else map_path.with_name(volume_id + _REVIEW_SUFFIX)


def _find_map_paths(directory: Path) -> dict[str, Path]:
    """Return each volume's .map path, which does not exist while the volume is unfinished."""
    implied_paths = {
        clean_id(path.stem): path.with_suffix(".map")
        for path in sorted(directory.rglob(f"*{_REVIEW_SUFFIX}"))
        if not any(part.startswith(".") for part in path.relative_to(directory).parts)
    }
    return implied_paths | find_label_files(directory)


def _read_review_file(path: Path) -> _ReviewFile:
    try:
        content = path.read_bytes()
        if (version := msgspec.json.decode(content, type=_VersionHeader).format) != FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this genremap reads format {FORMAT_VERSION}"
            )
        review = msgspec.json.decode(content, type=_ReviewFile)
        if unknown_codes := {*review.unfinished} - {*GENRE_OF, None}:
            raise ValueError(f"{unknown_codes.pop()!r} is not a genre code")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    return review
