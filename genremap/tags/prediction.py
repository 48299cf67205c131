"""Count the terms of volumes, and predict their tags."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from genremap.batch.classification_runs import ModelArgument
from genremap.batch.input_selection import InputSelection
from genremap.batch.runner import (
    FailureCallback,
    ResultWriter,
    RunOptions,
    TaskResult,
    run_volume_task,
    write_run_table,
)
from genremap.batch.summary import RunSummary
from genremap.catalogue.id_lists import Ids
from genremap.catalogue.lookup import Metadata
from genremap.core.arguments import PathArgument, Paths
from genremap.core.messages import (
    NoticeCallback,
    ProgressCallback,
    format_examples,
    ignore_progress,
    warn_about_input,
)
from genremap.core.volume import Record
from genremap.corpus.export.page_extraction import ExtractionSettings, extract_pages
from genremap.extraction.extractor import extract_counts
from genremap.io.table_writer import open_table_writer
from genremap.pages.maps.builder import map_volume
from genremap.pages.model import load_model as load_page_model
from genremap.pages.registry import PAGE_MODELS
from genremap.sources.loader import Content
from genremap.sources.source import NumberedFiles
from genremap.tags.model import TagModel, load_model

if TYPE_CHECKING:
    import pandas as pd

ID_COLUMN = "htid"
_DECIMALS = 4
# Without a genre, only running headers and footnotes are removed from the pages.
_BODY_SETTINGS = ExtractionSettings("nonfiction", frozenset({"verse", "drama", "other"}), True)


class VolumeTerms(NamedTuple):
    """The term counts of one volume. If they are empty, `error` gives the reason."""

    counts: Mapping[str, int]
    record: Record
    error: str | None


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
    results = iter_volume_terms(selection, summary, RunOptions(jobs), tag_model.genre, page_model)
    builder = _RowBuilder(tag_model)
    rows = list(map(builder.build_row, results))
    builder.report_unscored(warn_about_input)
    if summary.failures:
        warn_about_input(f"Failed: {format_examples(summary.failures)}")
    frame = pd.DataFrame(rows, columns=builder.columns)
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
    on_failure: FailureCallback | None = None,
    on_notice: NoticeCallback | None = None,
) -> RunSummary:
    """Stream the table of `predict` to `output`, a CSV or Parquet file, unless all volumes fail."""
    builder = _RowBuilder(tag_model := load_model(model))
    selection = InputSelection.from_arguments(inputs, ids, metadata, None, numbered_files)
    options = RunOptions(jobs, None, progress, on_failure, on_notice)
    with PAGE_MODELS.open_file(page_model) as model_file:
        task = partial(_count_volume_terms, model_file, tag_model.genre)
        summary = write_run_table(task, selection, options, output, builder.open_writer)
    builder.report_unscored(on_notice or warn_about_input)
    return summary


def iter_volume_terms(
    selection: InputSelection,
    summary: RunSummary,
    options: RunOptions,
    genre: str | None,
    page_model: ModelArgument,
) -> Iterator[TaskResult[VolumeTerms]]:
    """Yield the terms of each volume's pages of `genre`, or of all its pages except paratext."""
    with PAGE_MODELS.open_file(page_model) as model_file:
        task = partial(_count_volume_terms, model_file, genre)
        with closing(run_volume_task(task, selection, summary, options)) as results:
            yield from (result for result in results if isinstance(result, TaskResult))


class _RowBuilder:
    """Builds the rows of a table of predictions, and collects the volumes that get none."""

    def __init__(self, model: TagModel) -> None:
        self._model, self.columns = model, [ID_COLUMN, *model.tags]
        self._unscored_volumes: list[str] = []

    def build_row(self, result: TaskResult[VolumeTerms]) -> list[object]:
        probabilities = self._model.predict_probabilities(result.content.counts)
        if probabilities is not None:
            return [result.id, *probabilities.round(_DECIMALS).tolist()]
        reason = result.content.error or "the volume has none of the model's words"
        self._unscored_volumes.append(f"{result.id} ({reason})")
        return [result.id, *[None] * len(self._model.tags)]

    @contextmanager
    def open_writer(self, path: Path) -> Iterator[ResultWriter[VolumeTerms]]:
        column_types = dict.fromkeys(self._model.tags, float)
        with open_table_writer(path, self.columns, column_types) as write_rows:
            yield lambda result: write_rows([self.build_row(result)])

    def report_unscored(self, on_notice: NoticeCallback) -> None:
        if self._unscored_volumes:
            on_notice(f"No probabilities: {format_examples(self._unscored_volumes)}")


def _count_volume_terms(model_file: Path, genre: str | None, content: Content) -> VolumeTerms:
    volume_map = map_volume(extract_counts(content), load_page_model(model_file))
    if reason := volume_map.out_of_scope:
        return VolumeTerms({}, content.record, f"the volume is out of scope ({reason})")
    if genre:
        pages, settings = volume_map.pages_of(genre), ExtractionSettings(genre, with_terms=True)
    else:
        pages = sorted(set(range(len(volume_map))) - set(volume_map.pages_of("paratext")))
        settings = _BODY_SETTINGS
    counts = extract_pages(content, pages, settings).term_counts if pages else None
    error = None if counts else f"the volume has no {genre or 'text outside paratext'}"
    return VolumeTerms(counts or {}, content.record, error)
