"""The public functions that classify or count many volumes.

Numerical libraries are imported only by the tasks, so that the parent process starts quickly.
"""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from genremap.batch.input_selection import InputSelection, Shard
from genremap.batch.output_store import (
    OutputLayout,
    OutputStore,
    parse_counts_profile,
    parse_map_profile,
    restore_stored_record,
)
from genremap.batch.run_tables import open_run_tables
from genremap.batch.runner import (
    FailureCallback,
    RunOptions,
    TaskResult,
    VolumeTask,
    run_volume_task,
)
from genremap.batch.summary import RunSummary
from genremap.catalogue.id_lists import Ids
from genremap.catalogue.lookup import Metadata
from genremap.core.arguments import PathArgument, Paths
from genremap.core.errors import Failure
from genremap.core.messages import NoticeCallback, ProgressCallback, ignore_progress
from genremap.io.outputs import check_output_directory, remove_partial_files
from genremap.pages.registry import PAGE_MODELS
from genremap.sources.loader import Content
from genremap.sources.source import NumberedFiles

if TYPE_CHECKING:
    from genremap.pages.maps.volume_map import VolumeMap
    from genremap.pages.model import Model

type MapOrFailure = VolumeMap | Failure
type ModelArgument = str | Path | Model | None


class MapIterator(Iterator[MapOrFailure]):
    """The results of `classify_each`. `summary` is complete once the iterator is exhausted."""

    def __init__(self, results: Generator[MapOrFailure], summary: RunSummary) -> None:
        self._results = results
        self.summary = summary

    def __next__(self) -> MapOrFailure:
        return next(self._results)

    def close(self) -> None:
        """Stop the run and its workers."""
        self._results.close()


def classify_all(
    inputs: Paths,
    output: PathArgument,
    model: ModelArgument = None,
    *,
    metadata: Metadata = None,
    ids: Ids = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
    shard: Shard | None = None,
    scheduler: str | None = None,
    stubbytree: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
    on_failure: FailureCallback | None = None,
    on_notice: NoticeCallback | None = None,
) -> RunSummary:
    """Write a map to the directory `output` for each volume in or below `inputs`.

    A map built from the same pages, model and record is not rebuilt. A volume that is not in
    `metadata` keeps the record of its existing map.

    metadata: a catalogue file, a DataFrame or a dictionary of fields, or a list of these.
    ids: the volumes to select, as a file, a DataFrame or an iterable of ids.
    numbered_files: "pages", "series" or "books", for a directory whose layout is ambiguous.
    jobs: the number of worker processes; by default, one for each core.
    shard: `(I, N)` selects part I of N.
    scheduler: the address of a dask scheduler.
    stubbytree: distribute the maps over subdirectories.
    overwrite: replace a map that was edited, or built from a different volume with the same id,
        and discard the records of existing maps.
    progress: called with the number of completed volumes and the total, if it is known.
    on_failure: called with each failure as it occurs.
    on_notice: called with the catalogue reports. Without it, catalogue problems and skipped files
        are issued as InputWarning.
    """
    selection = InputSelection.from_arguments(inputs, ids, metadata, shard, numbered_files)
    options = RunOptions(jobs, scheduler, progress, on_failure, on_notice)
    directory = check_output_directory(output).absolute()
    layout = OutputLayout(directory, ".json", stubbytree, parse_map_profile)
    with PAGE_MODELS.open_file(model) as model_file:
        task = partial(_update_volume_map, model_file, layout)
        return _write_outputs(task, selection, options, layout, overwrite)


def extract_all(
    inputs: Paths,
    output: PathArgument,
    *,
    metadata: Metadata = None,
    ids: Ids = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
    shard: Shard | None = None,
    scheduler: str | None = None,
    stubbytree: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
    on_failure: FailureCallback | None = None,
    on_notice: NoticeCallback | None = None,
) -> RunSummary:
    """Write each volume's page counts as a .pg.tsv file. The parameters are `classify_all`'s."""
    selection = InputSelection.from_arguments(inputs, ids, metadata, shard, numbered_files)
    options = RunOptions(jobs, scheduler, progress, on_failure, on_notice)
    directory = check_output_directory(output).absolute()
    layout = OutputLayout(directory, ".pg.tsv", stubbytree, parse_counts_profile)
    return _write_outputs(_encode_volume_counts, selection, options, layout, overwrite)


def classify_each(
    inputs: Paths,
    model: ModelArgument = None,
    *,
    metadata: Metadata = None,
    ids: Ids = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
    shard: Shard | None = None,
    scheduler: str | None = None,
    on_notice: NoticeCallback | None = None,
) -> MapIterator:
    """Return an iterator over each volume's VolumeMap or Failure. No file is written.

    The iterator's `summary` lists the skipped files. The parameters are those of `classify_all`.
    """
    from genremap.pages.maps.serialization import decode_map

    selection = InputSelection.from_arguments(inputs, ids, metadata, shard, numbered_files)
    options, summary = RunOptions(jobs, scheduler, on_notice=on_notice), RunSummary()

    def iter_maps() -> Generator[MapOrFailure]:
        with PAGE_MODELS.open_file(model) as model_file:
            task = partial(_encode_volume_map, model_file)
            with closing(run_volume_task(task, selection, summary, options)) as results:
                for result in results:
                    yield (result if isinstance(result, Failure) else decode_map(result.content))

    return MapIterator(iter_maps(), summary)


def _write_outputs(
    task: VolumeTask[bytes | None],
    selection: InputSelection,
    options: RunOptions,
    layout: OutputLayout,
    overwrite: bool,
) -> RunSummary:
    store, summary = OutputStore(layout, selection.shard_suffix, overwrite), RunSummary()

    def store_result(result: TaskResult[bytes | None]) -> None:
        if result.content is None:
            summary.up_to_date += 1
        else:
            store.write_output(result.id, result.content, result.path)
            summary.written += 1

    with open_run_tables(layout.directory, selection, summary) as index, closing(store):
        remove_partial_files(layout.directory)
        results = run_volume_task(
            task,
            selection,
            summary,
            options,
            store_result=store_result,
            index=index,
            restore_record=None if overwrite else partial(restore_stored_record, layout),
        )
        with closing(results):
            deque(results, maxlen=0)
    return summary


def _encode_volume_map(model_file: Path, volume: Content) -> bytes:
    """Return the map of `volume` as JSON."""
    from genremap.extraction.extractor import extract_counts
    from genremap.pages.maps.builder import map_volume
    from genremap.pages.maps.encoding import encode_map
    from genremap.pages.model import load_model

    return encode_map(map_volume(extract_counts(volume), load_model(model_file)))


def _update_volume_map(model_file: Path, layout: OutputLayout, volume: Content) -> bytes | None:
    """Return the map of `volume`, or None if its map in `layout` is up to date."""
    from genremap.pages.maps.builder import is_up_to_date
    from genremap.pages.model import load_model

    path = layout.get_path(volume.id)
    if path.is_file() and is_up_to_date(path, volume, load_model(model_file)):
        return None
    return _encode_volume_map(model_file, volume)


def _encode_volume_counts(volume: Content) -> bytes:
    """Return the page counts of `volume` in the .pg.tsv format."""
    from genremap.extraction.extractor import extract_counts
    from genremap.readers.page_counts import format_page_counts

    return format_page_counts(extract_counts(volume))
