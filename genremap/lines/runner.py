"""Writing the lines of many volumes to one table."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from genremap.batch.input_selection import InputSelection, Shard
from genremap.batch.run_tables import open_run_tables
from genremap.batch.summary import RunSummary
from genremap.batch.volume_run import run_volume_task
from genremap.catalogue.id_lists import Ids
from genremap.core.arguments import PathArgument, Paths, normalize_path
from genremap.core.errors import Failure
from genremap.core.messages import NoticeCallback, ProgressCallback, ignore_progress
from genremap.io.outputs import check_output_file
from genremap.io.table_writer import TABLE, open_batch_writer
from genremap.lines.line_types import parse_line_types
from genremap.lines.model import LineModel, load_line_model
from genremap.lines.table import LINE_SCHEMA, build_line_batch
from genremap.sources.source import NumberedFiles


def write_lines(
    inputs: Paths,
    output: PathArgument,
    model: PathArgument | LineModel | None = None,
    *,
    types: str | Iterable[str] = (),
    ids: Ids = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
    shard: Shard | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
    on_failure: Callable[[Failure], None] | None = None,
    on_notice: NoticeCallback | None = None,
) -> RunSummary:
    """Write the rows of `classify_lines` for every volume in `inputs` to a CSV or Parquet file.

    Volumes are streamed in order. The other parameters are those of `classify_all`.
    """
    selected_types = parse_line_types(types)
    selection = InputSelection.from_arguments(inputs, ids, None, shard, numbered_files)
    path = check_output_file(normalize_path(output), TABLE, selection.inputs, ids)
    summary = RunSummary()
    with ExitStack() as stack:
        task = partial(build_line_batch, _resolve_model_file(model, stack), selected_types)
        index = stack.enter_context(
            open_run_tables(path.parent, selection, summary, f"{path.name}.")
        )
        write_batch = stack.enter_context(open_batch_writer(path, LINE_SCHEMA))
        results = run_volume_task(
            task,
            selection,
            summary,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            on_notice=on_notice,
            index=index,
        )
        for result in stack.enter_context(closing(results)):
            if not isinstance(result, Failure):
                write_batch(result.content)
                summary.written += 1
            elif on_failure:
                on_failure(result)
    return summary


def _resolve_model_file(model: PathArgument | LineModel | None, stack: ExitStack) -> Path | None:
    """Return the checked file from which workers load `model`, or None for the shipped model."""
    if isinstance(model, LineModel):
        model.save(path := Path(stack.enter_context(TemporaryDirectory()), "lines.model"))
        return path
    if model is None:
        return None
    load_line_model(path := normalize_path(model).absolute())
    return path
