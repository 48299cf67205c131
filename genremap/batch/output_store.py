"""Storage of one output file for each volume, and the rules for replacing one."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from genremap.batch.run_tables import DUPLICATE_ID_PREFIX
from genremap.catalogue.records import merge_records
from genremap.core.errors import InputError
from genremap.core.ids import get_pairtree_name, get_stubbytree_directory
from genremap.core.volume import Pagination, Record
from genremap.io.outputs import convert_write_errors, open_partial_directory
from genremap.io.source_log import SourceLog
from genremap.sources.loader import Content

# The keys of a map are sorted, so this identifies even a truncated one.
_MAP_PREFIX = b'{"added_metadata":{"genre_counts":{'

# The thresholds of `is_same_volume`.
_MIN_PAGE_COUNT = 20  # With fewer pages, different volumes correlate by chance.
_MAX_PAGE_OFFSET = 20
_MIN_OVERLAP = 0.9  # as a share of the longer volume
_MIN_CORRELATION = 0.8
_MAX_WORD_COUNT_RATIO = 1.15


class VolumeProfile(NamedTuple):
    """What an output file records about its volume."""

    fingerprint: str
    page_word_counts: list[int]  # empty if the file is truncated
    record: Record = Record()
    pagination: Pagination = Pagination()


def parse_map_profile(content: bytes) -> VolumeProfile | None:
    """Return the profile in a map, or None if genremap did not write `content`."""
    from genremap.pages.maps.serialization import decode_map

    try:
        volume = decode_map(content, probabilities=False)
    except InputError:
        is_truncated = content.startswith(_MAP_PREFIX) and not content.rstrip().endswith(b"}}")
        return VolumeProfile("", []) if is_truncated else None
    if not volume.fingerprint:
        return None
    return VolumeProfile(volume.fingerprint, volume.words or [], volume.record, volume.pagination)


def parse_counts_profile(content: bytes) -> VolumeProfile | None:
    """Return the profile in a .pg.tsv file, or None if genremap did not write `content`."""
    from genremap.core.counts import PageCounts
    from genremap.readers.page_counts import format_page_counts
    from genremap.sources.loader import read_content

    try:
        counts = read_content("volume.pg.tsv", content)
    except InputError:
        return None
    # Other programs write this format too, but with other words and another row order.
    if not isinstance(counts, PageCounts) or format_page_counts(counts) != content:
        return None
    word_counts = counts.page_word_counts.astype(int).tolist()
    return VolumeProfile(counts.fingerprint, word_counts, counts.record)


@dataclass(frozen=True, slots=True)
class OutputLayout:
    """The location and format of each volume's output file."""

    directory: Path
    suffix: str
    stubbytree: bool
    parse_profile: Callable[[bytes], VolumeProfile | None]

    def get_path(self, volume_id: str) -> Path:
        """Return the path of the output file for `volume_id`, which keeps an existing name."""
        subdirectory = get_stubbytree_directory(volume_id) if self.stubbytree else ""
        directory, stored_name = self.directory / subdirectory, get_pairtree_name(volume_id)
        stored_path = directory / f"{stored_name}{self.suffix}"
        if stored_name != volume_id and stored_path.exists():
            return stored_path
        return directory / f"{volume_id}{self.suffix}"


class OutputStore:
    """Writes output files. With `overwrite`, any output of genremap may be replaced."""

    def __init__(self, layout: OutputLayout, shard_suffix: str, overwrite: bool) -> None:
        self._layout, self._overwrite, self._stack = layout, overwrite, ExitStack()
        self._log = self._stack.enter_context(closing(SourceLog(layout.directory, shard_suffix)))

    def write_output(self, volume_id: str, content: bytes, source: Path) -> None:
        """Write `content`, or raise InputError if that would replace a file that must be kept."""
        path = self._layout.get_path(volume_id)
        with convert_write_errors(path):
            self._partial_path.write_bytes(content)
            if path.exists():
                self._check_replaceable(path, volume_id, content, source)
            elif not path.parent.is_dir():
                path.parent.mkdir(parents=True, exist_ok=True)
            self._log.add_source(volume_id, content, source)
            self._partial_path.replace(path)

    def close(self) -> None:
        """Close the log, and delete the partial directory."""
        self._stack.close()

    @cached_property
    def _partial_path(self) -> Path:
        # All outputs of the run pass through one path, which saves a lock for each.
        return self._stack.enter_context(open_partial_directory(self._layout.directory)) / "content"

    def _check_replaceable(self, path: Path, volume_id: str, content: bytes, source: Path) -> None:
        old_content = path.read_bytes() if path.is_file() else None
        if old_content in (content, b""):
            return
        old_profile = self._layout.parse_profile(old_content) if old_content else None
        if old_profile is None or old_content is None or path.resolve() == source.resolve():
            problem = "is the input" if old_profile else "genremap did not write"
            raise InputError(
                f"the output would replace {path}, which {problem}: choose another directory"
            )
        if self._overwrite or not old_profile.fingerprint:
            return
        if self._log.is_edited(volume_id, old_content):
            raise InputError(
                f"{path} has been edited since genremap wrote it. Move it, choose another output "
                "directory, or replace the file with --overwrite"
            )
        new_profile = self._layout.parse_profile(content)
        assert new_profile
        old_sources = self._log.find_sources(volume_id, old_content)
        if not (
            old_profile.fingerprint == new_profile.fingerprint
            or source.resolve() in old_sources
            or _has_same_text(old_profile, new_profile)
        ):
            origin = old_sources[-1] if old_sources else "a source with different pages"
            raise InputError(
                f"{DUPLICATE_ID_PREFIX}{path} was built from {origin}. Rename one of the sources, "
                "choose another output directory, or replace the file with --overwrite"
            )


def restore_stored_record(layout: OutputLayout, volume: Content, source_path: Path) -> Content:
    """Return `volume` with the record of its output in `layout`, if that is of the same volume.

    The source's own fields take precedence only if it was modified after the output was written.
    """
    path = layout.get_path(volume.id)
    try:
        profile = layout.parse_profile(path.read_bytes())
        is_source_newer = source_path.stat().st_mtime > path.stat().st_mtime
    except OSError:
        return volume
    if profile is None:
        return volume
    records = (
        (profile.record, volume.record) if is_source_newer else (volume.record, profile.record)
    )
    if (record := merge_records(*records)) == volume.record:
        return volume
    if profile.fingerprint == volume.fingerprint or _has_pages(volume, profile):
        return replace(volume, record=record)
    return volume


def _has_pages(volume: Content, stored: VolumeProfile) -> bool:
    from genremap.extraction.extractor import extract_counts

    word_counts = extract_counts(volume).page_word_counts.astype(int).tolist()
    profile = VolumeProfile(volume.fingerprint, word_counts, pagination=volume.pagination)
    return word_counts == stored.page_word_counts or _has_same_text(stored, profile)


def _has_same_text(old: VolumeProfile, new: VolumeProfile) -> bool:
    """Return whether `new` is the text of `old` as this release reads it, or another scan of it."""
    from genremap.layout.migration import PageProfile, align_pages

    old_pages, new_pages = (
        PageProfile(len(counts), fingerprint, counts, pagination)
        for fingerprint, counts, _, pagination in (old, new)
    )
    is_recut = align_pages(old_pages, new_pages) is not None
    return is_recut or is_same_volume(old.page_word_counts, new.page_word_counts)


def is_same_volume(first_counts: list[int], second_counts: list[int]) -> bool:
    """Return whether two lists of words per page have the same total and the same page profile.

    The profile is compared by rank correlation, at each offset that added or removed leading
    pages could cause. Rank correlation is not dominated by blank pages, which all books have.
    """
    import numpy as np
    from scipy.stats import rankdata

    smaller_total, larger_total = sorted((sum(first_counts), sum(second_counts)))
    if larger_total > smaller_total * _MAX_WORD_COUNT_RATIO:
        return False
    min_overlap = max(_MIN_PAGE_COUNT, _MIN_OVERLAP * max(len(first_counts), len(second_counts)))
    for offset in sorted(range(-_MAX_PAGE_OFFSET, _MAX_PAGE_OFFSET + 1), key=abs):
        pairs = list(
            zip(first_counts[max(offset, 0) :], second_counts[max(-offset, 0) :], strict=False)
        )
        if len(pairs) < min_overlap:
            continue
        ranks = rankdata(pairs, axis=0)
        if np.ptp(ranks, axis=0).all() and np.corrcoef(ranks.T)[0, 1] >= _MIN_CORRELATION:
            return True
    return False
