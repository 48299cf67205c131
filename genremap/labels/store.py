"""An annotator's labels: a .map file per finished volume and a .review file per started volume.

A .review file holds the fingerprint of the labelled pages and, until every page is confirmed, the
partial labels. If a .map file exists, its labels take precedence.
"""

import gzip
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from genremap.core.array_types import IntArray
from genremap.core.errors import InputError, OutputError
from genremap.core.genres import FINE_CODES, GENRE_OF
from genremap.core.ids import clean_id, get_pairtree_name
from genremap.io.outputs import write_bytes_atomically
from genremap.labels.parser import find_label_files, read_labels

FORMAT_VERSION = 1
_REVIEW_SUFFIX = ".review"

type Labels = list[str | None]  # one fine code per page; None for an unconfirmed page
type ReviewStatus = Literal["new", "started", "finished"]


@dataclass(frozen=True)
class StoredLabels:
    """One volume's labels, and the file that they were read from."""

    path: Path
    labels: Labels
    fingerprint: str | None  # None for a .map file that has no .review file

    @property
    def is_finished(self) -> bool:
        """Whether every page has a label."""
        return None not in self.labels

    def check_volume(self, page_count: int, fingerprint: str | None) -> None:
        """Raise InputError if the labels were made for another page count or fingerprint."""
        if len(self.labels) != page_count:
            raise InputError(
                f"{self.path} labels {len(self.labels)} pages, but the volume has {page_count}"
            )
        if self.fingerprint and fingerprint and self.fingerprint != fingerprint:
            raise InputError(f"{self.path} was made for another scan or form of the volume")


class _VersionHeader(msgspec.Struct):
    format: int


class _ReviewFile(_VersionHeader):
    """The field names are the stored JSON keys."""

    fingerprint: str | None
    unfinished: Labels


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
            return _read_finished_labels(map_path, review_path)
        if review_path.exists() and (review := _read_review_file(review_path)).unfinished:
            return StoredLabels(review_path, review.unfinished, review.fingerprint)
        return None

    def read_fingerprint(self, volume_id: str) -> str | None:
        """Return the fingerprint of the labelled pages, or None if none can be read."""
        with suppress(InputError):
            return read_stored_fingerprint(self._get_paths(volume_id)[0], volume_id)
        return None

    def write(self, volume_id: str, labels: Labels, fingerprint: str | None) -> None:
        """Replace the volume's labels. A crash at any point leaves the old labels or the new."""
        map_path, review_path = self._get_paths(volume_id)

        def write_review_file(unfinished: Labels) -> None:
            review = _ReviewFile(FORMAT_VERSION, fingerprint, unfinished if any(unfinished) else [])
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


def read_verified_labels(
    map_path: Path, volume_id: str, page_count: int, fingerprint: str | None
) -> IntArray:
    """Return a .map file's labels as indices into FINE_CODES.

    Raises InputError if the labels were made for another page count or fingerprint.
    """
    stored = _read_finished_labels(map_path, _get_review_path(map_path, volume_id))
    stored.check_volume(page_count, fingerprint)
    return np.array([FINE_CODES.index(label) for label in stored.labels])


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


def _read_finished_labels(map_path: Path, review_path: Path) -> StoredLabels:
    fingerprint = _read_review_file(review_path).fingerprint if review_path.exists() else None
    labels: Labels = [FINE_CODES[code_index] for code_index in read_labels(map_path).tolist()]
    return StoredLabels(map_path, labels, fingerprint)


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
