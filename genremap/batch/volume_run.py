"""One pass of a task over the selected volumes, with duplicates resolved and files counted."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from genremap.batch.executors import map_in_order
from genremap.batch.input_selection import InputSelection
from genremap.batch.result_index import DUPLICATE_ID_PREFIX, IndexEntry, ResultIndex
from genremap.batch.summary import RunSummary
from genremap.batch.tasks import RecordRestorer, TaskResult, VolumeTask, run_task
from genremap.core.arguments import resolve_job_count
from genremap.core.errors import Failure, InputError
from genremap.core.messages import (
    NoticeCallback,
    ProgressCallback,
    ignore_progress,
    warn_about_input,
)
from genremap.sources.loader import Skipped, Source


def run_volume_task[Value](
    task: VolumeTask[Value],
    selection: InputSelection,
    summary: RunSummary,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
    on_notice: NoticeCallback | None = None,
    store_result: Callable[[TaskResult[Value]], None] = lambda result: None,
    index: ResultIndex | None = None,
    restore_record: RecordRestorer | None = None,
) -> Generator[TaskResult[Value] | Failure]:
    """Yield the result of the picklable `task` on each volume, in order, and fill `summary`.

    A second copy of a volume is skipped, and a different volume with the same id is a failure.
    `store_result` is called in this process, and can reject a result by raising InputError.
    `index` receives the completed volumes. Without `on_notice`, skipped files and catalogue
    problems are issued as InputWarning.
    """
    job_count = resolve_job_count(jobs)
    if scheduler:
        # The workers of a cluster have their own working directories.
        selection = replace(selection, inputs=[path.absolute() for path in selection.inputs])
    sources = selection.iter_volumes(summary, on_notice)
    with ExitStack() as stack:
        index = index or stack.enter_context(closing(ResultIndex()))
        is_counting = progress is not ignore_progress
        total = stack.enter_context(selection.count_in_background()) if is_counting else []
        run_source = partial(run_task, task, restore_record=restore_record)
        results = map_in_order(run_source, sources, _create_crash_failure, job_count, scheduler)
        for completed_count, result in enumerate(stack.enter_context(closing(results)), 1):
            outcome = (
                result
                if isinstance(result, Failure)
                else _accept_result(result, index, summary, store_result)
            )
            if isinstance(outcome, Failure):
                summary.failures.append(outcome)
            progress(completed_count, max(total[0], completed_count) if total else None)
            if outcome is not None:
                yield outcome
    if summary.skipped and on_notice is None:
        warn_about_input(f"Skipped: {summary.format_skipped()}")


def _accept_result[Value](
    result: TaskResult[Value],
    index: ResultIndex,
    summary: RunSummary,
    store_result: Callable[[TaskResult[Value]], None],
) -> TaskResult[Value] | Failure | None:
    """Store and count `result`. Return None if it is a copy of an earlier volume."""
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
