"""Predict the tags of volumes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from genremap.batch.input_selection import InputSelection
from genremap.batch.run_tables import open_run_tables
from genremap.batch.summary import RunSummary
from genremap.batch.tasks import ModelArgument
from genremap.catalogue.id_lists import Ids
from genremap.catalogue.lookup import Metadata
from genremap.core.arguments import PathArgument, Paths, normalize_path
from genremap.core.messages import (
    NoticeCallback,
    ProgressCallback,
    format_examples,
    ignore_progress,
    warn_about_input,
)
from genremap.io.outputs import check_output_file
from genremap.io.table_writer import TABLE, write_table
from genremap.sources.source import NumberedFiles
from genremap.tags.model import TagModel, load_model
from genremap.tags.tag_table import ID_COLUMN
from genremap.tags.volume_terms import iter_volume_terms

if TYPE_CHECKING:
    import pandas as pd

_DECIMALS = 4


def predict(
    inputs: Paths,
    model: PathArgument | TagModel,
    *,
    ids: Ids = None,
    metadata: Metadata = None,
    page_model: ModelArgument = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
) -> "pd.DataFrame":
    """Return `htid` and a probability column for each tag. Failures are issued as InputWarning.

    The probabilities are NaN for a volume that is out of scope or has none of the model's genre.
    """
    import pandas as pd

    tag_model, summary = load_model(model), RunSummary()
    selection = InputSelection.from_arguments(inputs, ids, metadata, None, numbered_files)
    rows = list(_iter_rows(tag_model, selection, summary, page_model, None, jobs=jobs))
    if summary.failures:
        warn_about_input(f"Failed: {format_examples(summary.failures)}")
    frame = pd.DataFrame(rows, columns=[ID_COLUMN, *tag_model.tags])
    return frame.astype(dict.fromkeys(tag_model.tags, float))


def write_predictions(
    inputs: Paths,
    model: PathArgument | TagModel,
    output: PathArgument,
    *,
    ids: Ids = None,
    metadata: Metadata = None,
    page_model: ModelArgument = None,
    numbered_files: NumberedFiles | None = None,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    on_notice: NoticeCallback | None = None,
) -> RunSummary:
    """Stream the table of `predict` to `output`, a CSV or Parquet file."""
    tag_model, summary = load_model(model), RunSummary()
    columns = [ID_COLUMN, *tag_model.tags]
    path = check_output_file(normalize_path(output), TABLE, inputs, ids, metadata)
    selection = InputSelection.from_arguments(inputs, ids, metadata, None, numbered_files)
    with open_run_tables(path.parent, selection, summary, prefix=f"{path.name}.") as index:
        options = {"jobs": jobs, "progress": progress, "index": index}
        rows = _iter_rows(tag_model, selection, summary, page_model, on_notice, **options)
        write_table(path, columns, rows, dict.fromkeys(tag_model.tags, float))
    summary.written = summary.succeeded
    return summary


def _iter_rows(
    model: TagModel,
    selection: InputSelection,
    summary: RunSummary,
    page_model: ModelArgument,
    on_notice: NoticeCallback | None,
    **run_options: Any,
) -> Iterator[list[object]]:
    unscored_volumes = []
    for result in iter_volume_terms(
        selection, summary, model.genre, page_model, on_notice=on_notice, **run_options
    ):
        probabilities = model.predict_probabilities(result.content.counts)
        if probabilities is None:
            reason = result.content.error or "the volume has none of the model's words"
            unscored_volumes.append(f"{result.id} ({reason})")
            yield [result.id, *[None] * len(model.tags)]
        else:
            yield [result.id, *probabilities.round(_DECIMALS).tolist()]
    if unscored_volumes:
        (on_notice or warn_about_input)(f"No probabilities: {format_examples(unscored_volumes)}")
