"""Selection of a run's volumes by input path, id list and shard, with their catalogue records."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from genremap.batch.summary import RunSummary
from genremap.catalogue.id_lists import IdList, Ids, normalize_ids
from genremap.catalogue.id_matching import IdMatcher, extract_id, get_item_ids
from genremap.catalogue.lookup import Catalogue, Metadata, match_catalogues, normalize_metadata
from genremap.core.arguments import Paths, normalize_paths
from genremap.core.errors import Failure, GenremapError, InputError
from genremap.core.ids import clean_id, get_dollar_variant
from genremap.core.messages import NoticeCallback, format_examples, warn_about_input
from genremap.sources.loader import Skipped, Source, discover_inputs
from genremap.sources.source import NumberedFiles

type Shard = tuple[int, int]  # index and count. Job arrays count from 0 or 1, so N/N is 0/N.

_UNLISTED_VOLUMES = "volumes not in the id list"
_ARGUMENT_FILES = "catalogues and id lists"
_COUNT_DELAY_SECONDS = 1


@dataclass(frozen=True)
class InputSelection:
    """The arguments that determine the volumes of a run. Iterate over it to find them."""

    inputs: list[Path]
    ids: IdList | None
    metadata: list[Catalogue]
    shard: Shard | None
    numbered_files: NumberedFiles | None
    argument_files: list[Path]  # the id list and the catalogues, which are not volumes

    @classmethod
    def from_arguments(
        cls,
        inputs: Paths,
        ids: Ids = None,
        metadata: Metadata = None,
        shard: Shard | None = None,
        numbered_files: NumberedFiles | None = None,
    ) -> InputSelection:
        """Normalize and validate the arguments of a public function."""
        if shard is not None and not _is_valid_shard(shard):
            raise GenremapError(f"shard must be (I, N) with 0 <= I <= N and N >= 1, not {shard!r}")
        input_paths, catalogues = normalize_paths(inputs), normalize_metadata(metadata)
        if not input_paths:
            raise InputError("inputs is empty: give at least one file or directory")
        for path in input_paths:
            if not path.exists():
                raise InputError(f"{path} does not exist")
        id_list = None if ids is None else normalize_ids(ids)
        if id_list and not id_list.ids:
            raise InputError("ids is empty: pass None to select all volumes")
        files = normalize_paths([v for v in (ids, *catalogues) if isinstance(v, str | Path)])
        return cls(input_paths, id_list, catalogues, shard, numbered_files, files)

    @property
    def shard_suffix(self) -> str:
        """The text that distinguishes this shard's files from those of other shards."""
        return "-{}-of-{}".format(*self.shard) if self.shard else ""

    def __iter__(self) -> Iterator[Source | Failure]:
        return self.iter_volumes(RunSummary())

    def iter_volumes(
        self, summary: RunSummary, on_notice: NoticeCallback | None = None
    ) -> Iterator[Source | Failure]:
        """Yield the shard's volumes, then a failure for each listed id that was not found.

        Skipped files and catalogue reports are added to `summary`. `on_notice` receives messages
        on catalogues and the id list; without it, problems are issued as InputWarning.
        """
        items = self._iter_listed(summary, on_notice) if self.ids else self._iter_sources(summary)
        if self.metadata:
            items = self._attach_records(list(items), summary, on_notice)
        is_empty = True
        for item in items:
            is_empty = False
            if self._is_in_shard(item.id):
                yield item
        if is_empty:
            skipped = f". Skipped: {summary.format_skipped()}" if summary.skipped else ""
            ignored = f". Ignored: {', '.join(summary.ignored)}" if summary.ignored else ""
            paths = format_examples(self.inputs)
            raise InputError(f"no volumes were found in {paths}{skipped}{ignored}")

    @contextmanager
    def count_in_background(self) -> Iterator[list[int]]:
        """Yield a list to which a background thread appends the number of volumes."""
        total: list[int] = []
        is_finished = threading.Event()

        def count_volumes() -> None:
            if is_finished.wait(_COUNT_DELAY_SECONDS):
                return  # A short run needs no count.
            with suppress(GenremapError):  # The run itself raises the same error.
                volume_count = 0
                for _ in replace(self, metadata=[]).iter_volumes(RunSummary(), lambda _: None):
                    if is_finished.is_set():
                        return
                    volume_count += 1
                total.append(volume_count)

        threading.Thread(target=count_volumes, daemon=True).start()
        try:
            yield total
        finally:
            is_finished.set()

    def _is_in_shard(self, name: str) -> bool:
        if not self.shard:
            return True
        # The shard depends only on the name, so it is stable when files are added or moved.
        checksum = zlib.crc32(name.lower().encode(errors="replace"))
        return (checksum - self.shard[0]) % self.shard[1] == 0

    def _add_skipped(self, skipped: Skipped, summary: RunSummary) -> None:
        if self._is_in_shard(skipped.path.name):
            summary.add_skipped(skipped)

    def _iter_sources(
        self, summary: RunSummary, requested_ids: IdMatcher | None = None
    ) -> Iterator[Source]:
        argument_names = {path.name for path in self.argument_files}
        argument_paths = {path.resolve() for path in self.argument_files}
        for item in discover_inputs(self.inputs, requested_ids, self.numbered_files):
            if item.path.name in argument_names and item.path.resolve() in argument_paths:
                self._add_skipped(Skipped(item.path, _ARGUMENT_FILES, is_ignored=True), summary)
            elif isinstance(item, Skipped):
                self._add_skipped(item, summary)
            else:
                yield item

    def _iter_listed(
        self, summary: RunSummary, on_notice: NoticeCallback | None
    ) -> Iterator[Source | Failure]:
        assert self.ids
        entries = {clean_id(heading): heading for heading in self.ids.headings} | self.ids.ids
        requested_ids = IdMatcher(
            variant
            for volume_id, entry in entries.items()
            for variant in (volume_id, extract_id(entry), get_dollar_variant(volume_id))
        )
        found_ids: set[str] = set()
        # Whether an inexact match is unambiguous is known only when the search has finished.
        deferred_sources, unlisted_count = [], 0
        for source in self._iter_sources(summary, requested_ids):
            if source.id in entries:
                found_ids.add(source.id)
                yield source
            elif any(name in requested_ids for name in (source.id, *get_item_ids(source.id))):
                found_ids.add(source.id)
                deferred_sources.append(source)
            else:
                unlisted_count += self._is_in_shard(source.id)

        matches = self.ids.match_volumes(found_ids)
        matched_ids = set(matches.matched.values())
        for source in deferred_sources:
            if source.id in matched_ids:
                yield source
            else:
                unlisted_count += self._is_in_shard(source.id)
        if unlisted_count:
            summary.ignored[_UNLISTED_VOLUMES] += unlisted_count
        if headings := [line for line in self.ids.headings if line not in matches.matched]:
            notice = f"Lines of the id list that were read as headings: {format_examples(headings)}"
            (on_notice or warn_about_input)(notice)
        yield from _iter_missing_ids(matches.unmatched, summary.skipped)

    def _attach_records(
        self, items: list[Source | Failure], summary: RunSummary, on_notice: NoticeCallback | None
    ) -> Iterator[Source | Failure]:
        # A catalogue can be too large for memory, so the ids must be known before it is read.
        volume_ids = [item.id for item in items if isinstance(item, Source)]
        records, summary.catalogues = (
            match_catalogues(self.metadata, volume_ids, on_notice) if volume_ids else ({}, [])
        )
        for item in items:
            yield replace(item, record=records.get(item.id)) if isinstance(item, Source) else item


def _iter_missing_ids(causes: dict[str, str], skipped: list[Skipped]) -> Iterator[Failure]:
    """Yield a failure for each entry in `causes`, naming any skipped file that it matches."""
    skipped_by_id = {extract_id(item.path.name): item for item in skipped} if causes else {}
    matcher = IdMatcher(skipped_by_id)
    for entry, cause in causes.items():
        if skipped_id := matcher.find_id(entry):
            item = skipped_by_id[skipped_id]
            cause = f"{item.path} was skipped: {item.reason}"
        yield Failure(clean_id(entry), None, cause)


def _is_valid_shard(shard: object) -> bool:
    match shard:
        case [int(index), int(count)]:
            return count >= 1 and 0 <= index <= count
    return False
