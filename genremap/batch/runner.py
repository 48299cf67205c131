"""The runner of every command over many volumes.

A command supplies a picklable task, which turns one volume into a value in a worker. It then
iterates over `run_volume_task`, or has `write_run_table` stream the values to a table.
"""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from genremap.batch.executors import map_in_order
from genremap.batch.input_selection import InputSelection
from genremap.batch.run_tables import DUPLICATE_ID_PREFIX, IndexEntry, ResultIndex, open_run_tables
from genremap.batch.summary import RunSummary
from genremap.core.arguments import PathArgument, resolve_job_count
from genremap.core.errors import Failure, InputError, ModelError
from genremap.core.messages import (
    NoticeCallback,
    ProgressCallback,
    ignore_progress,
    warn_about_input,
)
from genremap.io.outputs import check_output_file, remove_partial_files
from genremap.io.table_writer import TABLE
from genremap.sources.loader import Content, Skipped, Source, read_source

type VolumeTask[Value] = Callable[[Content], Value]
type ResultWriter[Value] = Callable[[TaskResult[Value]], None]
type RecordRestorer = Callable[[Content, Path], Content]
type FailureCallback = Callable[[Failure], None]


@dataclass(frozen=True, slots=True)
class RunOptions:
    """Where a run's tasks execute, and its callbacks. `classify_all` describes each field."""

    jobs: int | None = None
    scheduler: str | None = None
    progress: ProgressCallback = ignore_progress
    on_failure: FailureCallback | None = None
    on_notice: NoticeCallback | None = None


@dataclass(frozen=True, slots=True)
class TaskResult[Value]:
    """The outcome of a task that succeeded."""

    id: str
    path: Path
    fingerprint: str
    content: Value  # the task's return value
    skipped: tuple[Skipped, ...] = ()  # members of an archive that are not part of the volume


def write_run_table[Value](
    task: VolumeTask[Value],
    selection: InputSelection,
    options: RunOptions,
    output: PathArgument,
    open_writer: Callable[[Path], AbstractContextManager[ResultWriter[Value]]],
) -> RunSummary:
    """Stream the results of `task` to the table `output`, and list failures in tables beside it.

    `open_writer` opens the table. It is not called if every volume fails, so that an earlier
    table is kept.
    """
    path = check_output_file(output, TABLE, selection.inputs, selection.argument_files)
    summary = RunSummary()
    remove_partial_files(path.parent)
    with (
        open_run_tables(path.parent, selection, summary, f"{path.name}.") as index,
        closing(run_volume_task(task, selection, summary, options, index=index)) as outcomes,
    ):
        results = (outcome for outcome in outcomes if not isinstance(outcome, Failure))
        if (first_results := list(islice(results, 1))) or not summary.failures:
            with open_writer(path) as write_result:
                for result in chain(first_results, results):
                    write_result(result)
    summary.written = summary.succeeded
    return summary


def run_volume_task[Value](
    task: VolumeTask[Value],
    selection: InputSelection,
    summary: RunSummary,
    options: RunOptions,
    *,
    store_result: ResultWriter[Value] = lambda result: None,
    index: ResultIndex | None = None,
    restore_record: RecordRestorer | None = None,
) -> Generator[TaskResult[Value] | Failure]:
    """Yield the result of `task` on each volume, in order, and fill `summary`.

    A second copy of a volume is skipped, and a different volume with the same id is a failure.
    `store_result` is called in this process, and can reject a result by raising InputError.
    `index` receives the completed volumes.
    """
    job_count, scheduler = resolve_job_count(options.jobs), options.scheduler
    if scheduler:
        # The workers of a cluster have their own working directories.
        selection = replace(selection, inputs=[path.absolute() for path in selection.inputs])
    sources = selection.iter_volumes(summary, options.on_notice)
    with ExitStack() as stack:
        index = index or stack.enter_context(closing(ResultIndex()))
        is_counting = options.progress is not ignore_progress
        total = stack.enter_context(selection.count_in_background()) if is_counting else []
        run_source = partial(run_task, task, restore_record=restore_record)
        results = map_in_order(run_source, sources, _create_crash_failure, job_count, scheduler)
        for completed_count, result in enumerate(stack.enter_context(closing(results)), 1):
            outcome = _accept_result(result, index, summary, store_result)
            if isinstance(outcome, Failure):
                summary.failures.append(outcome)
                if options.on_failure:
                    options.on_failure(outcome)
            options.progress(completed_count, max(total[0], completed_count) if total else None)
            if outcome is not None:
                yield outcome
    if summary.skipped and options.on_notice is None:
        warn_about_input(f"Skipped: {summary.format_skipped()}")


def run_task[Value](
    task: VolumeTask[Value], source: Source | Failure, restore_record: RecordRestorer | None = None
) -> TaskResult[Value] | Failure:
    """Read `source` and apply `task`. Any exception except ModelError becomes a Failure.

    `restore_record` is applied first to a volume that no catalogue has a record for.
    """
    if isinstance(source, Failure):
        return source
    skipped: list[Skipped] = []
    try:
        volume = read_source(source, skipped.append)
        if restore_record and source.record is None:
            volume = restore_record(volume, source.path)
        return TaskResult(volume.id, source.path, volume.fingerprint, task(volume), tuple(skipped))
    except InputError as error:
        return Failure(source.id, source.path, str(error))
    except ModelError:
        raise
    except Exception as error:
        return Failure(source.id, source.path, f"unexpected {type(error).__name__}: {error}")


def _accept_result[Value](
    result: TaskResult[Value] | Failure,
    index: ResultIndex,
    summary: RunSummary,
    store_result: ResultWriter[Value],
) -> TaskResult[Value] | Failure | None:
    """Store and count `result`. Return None if it is a copy of an earlier volume."""
    if isinstance(result, Failure):
        return result
    if first := index.get_entry(result.id):
        if (first.id, first.fingerprint) != (result.id, result.fingerprint):
            cause = f"{DUPLICATE_ID_PREFIX}{first.path} has the same id, but different pages"
            return Failure(result.id, result.path, cause)
        if first.path.resolve() != result.path.resolve():
            reason = f"the volume is a copy of {first.path}, with the same id and pages"
            summary.add_skipped(Skipped(result.path, reason))
        return None
    try:
        store_result(result)
    except InputError as error:
        return Failure(result.id, result.path, str(error))
    index.add_entry(IndexEntry(result.id, result.path, result.fingerprint))
    summary.succeeded += 1
    for skipped in result.skipped:
        summary.add_skipped(skipped)
    return result


def _create_crash_failure(source: Source | Failure) -> Failure:
    return Failure(source.id, source.path, "the worker crashed twice, possibly out of memory")
