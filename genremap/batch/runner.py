"""The public functions that classify or count many volumes."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from genremap.batch.input_selection import InputSelection, Shard
from genremap.batch.output_store import (
    EncodedOutput,
    OutputLayout,
    OutputStore,
    parse_counts_profile,
    parse_map_profile,
)
from genremap.batch.run_tables import open_run_tables
from genremap.batch.source_log import SourceLog
from genremap.batch.stored_records import restore_stored_record
from genremap.batch.summary import RunSummary
from genremap.batch.tasks import (
    ModelArgument,
    TaskResult,
    VolumeTask,
    encode_volume_counts,
    encode_volume_map,
    update_volume_map,
)
from genremap.batch.volume_run import run_volume_task
from genremap.catalogue.id_lists import Ids
from genremap.catalogue.lookup import Metadata
from genremap.core.arguments import PathArgument, Paths, normalize_path
from genremap.core.errors import Failure
from genremap.core.messages import NoticeCallback, ProgressCallback, ignore_progress
from genremap.io.outputs import check_output_directory, remove_partial_files
from genremap.pages.registry import PAGE_MODELS
from genremap.sources.source import NumberedFiles

if TYPE_CHECKING:
    from genremap.pages.maps.volume_map import VolumeMap

type MapOrFailure = VolumeMap | Failure
type FailureCallback = Callable[[Failure], None]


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
    overwrite: replace a map that was built from a different volume with the same id, and
        discard the records of existing maps.
    progress: called with the number of completed volumes and the total, if it is known.
    on_failure: called with each failure as it occurs.
    on_notice: called with the catalogue reports. Without it, catalogue problems and skipped files
        are issued as InputWarning.
    """
    selection = InputSelection.from_arguments(inputs, ids, metadata, shard, numbered_files)
    directory = check_output_directory(normalize_path(output)).absolute()
    layout = OutputLayout(directory, ".json", stubbytree, parse_map_profile)
    with PAGE_MODELS.open_file(model) as model_file:
        task = partial(update_volume_map, model_file, layout)
        return _write_outputs(
            task, selection, layout, overwrite, jobs, scheduler, progress, on_failure, on_notice
        )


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
    directory = check_output_directory(normalize_path(output)).absolute()
    layout = OutputLayout(directory, ".pg.tsv", stubbytree, parse_counts_profile)
    task = encode_volume_counts
    return _write_outputs(
        task, selection, layout, overwrite, jobs, scheduler, progress, on_failure, on_notice
    )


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
    summary = RunSummary()

    def iter_maps() -> Generator[MapOrFailure]:
        with PAGE_MODELS.open_file(model) as model_file:
            task = partial(encode_volume_map, model_file)
            results = run_volume_task(
                task, selection, summary, jobs=jobs, scheduler=scheduler, on_notice=on_notice
            )
            with closing(results):
                for result in results:
                    yield (result if isinstance(result, Failure) else decode_map(result.content))

    return MapIterator(iter_maps(), summary)


def _write_outputs(
    task: VolumeTask[EncodedOutput | None],
    selection: InputSelection,
    layout: OutputLayout,
    overwrite: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: ProgressCallback,
    on_failure: FailureCallback | None,
    on_notice: NoticeCallback | None,
) -> RunSummary:
    store = OutputStore(layout, SourceLog(layout.directory, selection.shard_suffix), overwrite)
    summary = RunSummary()

    def store_result(result: TaskResult[EncodedOutput | None]) -> None:
        if result.content is None:
            summary.up_to_date += 1
        else:
            store.write_output(result.id, result.content, result.path)
            summary.written += 1

    with open_run_tables(layout.directory, selection, summary) as index, closing(store.source_log):
        remove_partial_files(layout.directory)
        results = run_volume_task(
            task,
            selection,
            summary,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            on_notice=on_notice,
            store_result=store_result,
            index=index,
            restore_record=None if overwrite else partial(restore_stored_record, layout),
        )
        with closing(results):
            for result in results:
                if on_failure and isinstance(result, Failure):
                    on_failure(result)
    return summary
