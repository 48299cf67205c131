"""Storage of one output file for each volume, without replacing another volume's file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from genremap.batch.result_index import DUPLICATE_ID_PREFIX
from genremap.batch.source_log import SourceLog
from genremap.core.errors import InputError, OutputError
from genremap.core.ids import get_stubbytree_directory
from genremap.core.volume import Record
from genremap.io.outputs import write_bytes_atomically

# The keys of a map are sorted, so this identifies even a truncated one.
_MAP_PREFIX = b'{"added_metadata":{"genre_counts":{'


class EncodedOutput(NamedTuple):
    """The content of a volume's output file."""

    content: bytes
    # The volume's fingerprint when divided into pages as it was for the existing output.
    former_fingerprint: str = ""


class VolumeProfile(NamedTuple):
    """What an output file records about its volume."""

    fingerprint: str
    page_word_counts: list[int]  # empty if the file is truncated
    record: Record = Record()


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
    return VolumeProfile(volume.fingerprint, volume.words or [], volume.record)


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
        """Return the path of the output file for `volume_id`."""
        subdirectory = get_stubbytree_directory(volume_id) if self.stubbytree else ""
        return self.directory / subdirectory / f"{volume_id}{self.suffix}"


@dataclass(frozen=True)
class OutputStore:
    """Writes output files. With `overwrite`, another volume's output may be replaced."""

    layout: OutputLayout
    source_log: SourceLog
    overwrite: bool

    def write_output(self, volume_id: str, output: EncodedOutput, source: Path) -> None:
        """Write `output`, or raise InputError if that would replace a file that must be kept."""
        path = self.layout.get_path(volume_id)
        if path.exists():
            self._check_replaceable(path, volume_id, output, source)
        self.source_log.add_source(volume_id, output.content, source)
        write_bytes_atomically(path, output.content)

    def _check_replaceable(
        self, path: Path, volume_id: str, output: EncodedOutput, source: Path
    ) -> None:
        try:
            old_content = path.read_bytes() if path.is_file() else None
        except OSError as error:
            raise OutputError(f"cannot read {path}: {error.strerror or error}") from error
        if old_content in (output.content, b""):
            return
        old_profile = self.layout.parse_profile(old_content) if old_content else None
        if old_profile is None or old_content is None or path.resolve() == source.resolve():
            problem = "is the input" if old_profile else "genremap did not write"
            raise InputError(
                f"the output would replace {path}, which {problem}: choose another directory"
            )
        new_profile = self.layout.parse_profile(output.content)
        assert new_profile
        own_fingerprints = ("", new_profile.fingerprint, output.former_fingerprint)
        if self.overwrite or old_profile.fingerprint in own_fingerprints:
            return
        old_sources = self.source_log.find_sources(volume_id, old_content)
        if source.resolve() in old_sources:
            return
        from genremap.batch.volume_similarity import is_same_volume

        if not is_same_volume(old_profile.page_word_counts, new_profile.page_word_counts):
            origin = old_sources[-1] if old_sources else "a source with different pages"
            raise InputError(
                f"{DUPLICATE_ID_PREFIX}{path} was built from {origin}. Rename one of the sources, "
                "choose another output directory, or replace the file with --overwrite"
            )
