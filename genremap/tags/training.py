"""Train and cross-validate a tag model from a table of tags and the volumes that it lists."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from genremap.batch.classification_runs import ModelArgument
from genremap.batch.input_selection import InputSelection
from genremap.batch.runner import RunOptions, TaskResult
from genremap.batch.summary import RunSummary
from genremap.catalogue.id_matching import IdMatcher
from genremap.catalogue.lookup import Metadata
from genremap.catalogue.records import (
    get_author_key,
    get_first_cell,
    get_row_id,
    has_id_column,
    merge_records,
    parse_row_record,
)
from genremap.core.arguments import PathArgument, Paths
from genremap.core.errors import Failure, GenremapError, InputError, ModelError, prefix_input_errors
from genremap.core.genres import resolve_genre
from genremap.core.ids import clean_id
from genremap.core.messages import (
    NoticeCallback,
    ProgressCallback,
    format_examples,
    ignore_progress,
)
from genremap.core.numerals import MAX_YEAR
from genremap.core.volume import Record
from genremap.corpus.export.term_matrix import TermMatrixBuilder, get_default_min_df
from genremap.io.table_reader import (
    TableSource,
    get_source_name,
    open_table,
)
from genremap.io.table_writer import unescape_formula
from genremap.sources.source import NumberedFiles
from genremap.tags.classifier import (
    TagClassifier,
    TagScore,
    create_splits,
    predict_out_of_fold,
    score_tag,
)
from genremap.tags.model import TAG_MODELS, TagModel
from genremap.tags.prediction import ID_COLUMN, VolumeTerms, iter_volume_terms

_STRONGEST_TERM_COUNT = 15
_TAG_COLUMNS = ("tags", "tag")


@dataclass(frozen=True, repr=False)
class TrainingResult:
    """A model with its cross-validated scores. Its `repr` is the report that the command prints."""

    model: TagModel
    scores: dict[str, TagScore]
    strongest_terms: dict[str, list[str]]  # by tag, with the largest standardized weight first
    warnings: list[str]
    volume_count: int
    group_count: int
    run_summary: RunSummary

    def __repr__(self) -> str:
        return "\n".join(self._iter_lines())

    def _iter_lines(self) -> Iterator[str]:
        width = max(map(len, ["Tag", *self.scores]))
        yield (
            f"Cross-validated by author, on {self.volume_count:,} volumes by "
            f"{self.group_count:,} authors (a volume with no author counts as one)."
        )
        yield f"{'Tag':<{width}}  Volumes  Accuracy   AUC  Majority  Date alone"
        for tag, score in self.scores.items():
            date = f"{score.date_baseline.accuracy:.1%}" if score.date_baseline else "no dates"
            yield (
                f"{tag:<{width}}  {score.positive_count:>7,}  {score.accuracy:>8.1%}  "
                f"{score.auc:.2f}  {score.majority_accuracy:>8.1%}  {date:>10}"
            )
        for tag, terms in self.strongest_terms.items():
            yield f"Strongest words for {tag}: {', '.join(terms)}"
        for warning in self.warnings:
            yield f"Warning: {warning}"


class TagRow(NamedTuple):
    """One row of the table. `record` has its author and date, if the table gives them."""

    entry: str  # the id as written
    tags: frozenset[str]
    record: Record


class _Example(NamedTuple):
    id: str
    tags: frozenset[str]
    group: str  # the author, or a unique value if the author is unknown
    year: int  # 0 if unknown


def train(
    tags: TableSource,
    inputs: Paths,
    output: PathArgument | None = None,
    *,
    genre: str | None = None,
    metadata: Metadata = None,
    page_model: ModelArgument = None,
    numbered_files: NumberedFiles | None = None,
    folds: int = 10,
    seed: int = 0,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    on_notice: NoticeCallback | None = None,
) -> TrainingResult:
    """Learn one model per tag, cross-validate it by author, and save it to `output` if given.

    `tags` is a file or a DataFrame with the columns `htid` and `tags` (separated by `;`), and
    optionally `author` and `year`. `inputs` contain those volumes. Words are counted on the pages
    that `page_model` maps as `genre` or, without a genre, as anything but paratext.
    """
    genre = None if genre is None else resolve_genre(genre)
    if folds < 2:
        raise GenremapError(f"folds={folds} must be 2 or more")
    if output is not None:
        TAG_MODELS.check_output(output, tags, inputs, page_model)
    rows, summary = read_tag_table(tags), RunSummary()
    entries = [row.entry for row in rows]
    selection = InputSelection.from_arguments(inputs, entries, metadata, None, numbered_files)
    options = RunOptions(jobs, progress=progress, on_notice=on_notice)
    with TermMatrixBuilder() as builder:
        row_index, examples = _RowIndex(rows), []
        for result in iter_volume_terms(selection, summary, options, genre, page_model):
            if isinstance(example := row_index.create_example(result), Failure):
                summary.failures.append(example)
            else:
                builder.add_row(result.id, result.content.counts)
                examples.append(example)
        examples.sort(key=lambda example: example.id)
        ids = [example.id for example in examples]
        counts, terms = builder.build_matrix(ids, get_default_min_df(len(ids)))

    groups = np.array([example.group for example in examples])
    years = [example.year for example in examples]
    classifier, scores, label_columns, warnings = TagClassifier(random_state=seed), {}, [], []
    for tag in sorted(frozenset().union(*(row.tags for row in rows))):
        labels = np.array([tag in example.tags for example in examples], bool)
        if not (splits := create_splits(labels, groups, folds, seed)):
            warnings.append(f"{tag} was not learnt: it needs 2 authors with it, and 2 without.")
            continue
        probabilities = predict_out_of_fold(classifier, counts, labels, groups, splits)
        scores[tag] = score_tag(tag, labels, probabilities, years, splits)
        warnings += scores[tag].iter_warnings()
        label_columns.append(labels)
    if not scores:
        failed = f". Failed: {format_examples(summary.failures)}" if summary.failures else ""
        raise ModelError(
            f"no tag can be learnt from {len(ids):,} volumes: a tag needs volumes by at least 2 "
            f"authors with it, and 2 without. An empty tags cell is a volume with no tag{failed}"
        )

    classifier.fit(counts, np.column_stack(label_columns), groups)
    terms = terms[classifier.term_indices_]
    model = TagModel(list(scores), list(terms), genre, classifier.coef_, classifier.intercept_)
    if output is not None:
        model.save(output)
    strongest_terms = {
        tag: list(terms[np.argsort(-weights, kind="stable")[:_STRONGEST_TERM_COUNT]])
        for tag, weights in zip(scores, classifier.standardized_coef_, strict=True)
    }
    group_count = len(set(groups))
    return TrainingResult(model, scores, strongest_terms, warnings, len(ids), group_count, summary)


class _RowIndex:
    """Finds the rows of the tag table that refer to a volume."""

    def __init__(self, rows: list[TagRow]) -> None:
        self._rows_by_id = defaultdict(list)
        for row in rows:
            self._rows_by_id[clean_id(row.entry)].append(row)
        self._matcher = IdMatcher(self._rows_by_id)

    def create_example(self, result: TaskResult[VolumeTerms]) -> _Example | Failure:
        """Merge the volume's rows with its record. The table's author and year take precedence."""
        # The id in a volume's content can differ from the filename that the table gives.
        find_keys = self._matcher.find_candidates
        keys = find_keys(result.id) or find_keys(result.path.name)
        rows = [row for key in keys for row in self._rows_by_id[key]]
        if result.content.error or not rows:
            cause = result.content.error or f"the table has no row for the id {result.id}"
            return Failure(result.id, result.path, cause)
        record = reduce(merge_records, (row.record for row in rows), result.content.record)
        year = record.inferred_date or 0
        return _Example(
            result.id,
            frozenset().union(*(row.tags for row in rows)),
            get_author_key(record.author) or f"#{result.id}",
            year if year <= MAX_YEAR else 0,
        )


def read_tag_table(source: TableSource) -> list[TagRow]:
    """Return the rows of `source`. Tags that differ in case or spacing take the first spelling."""
    spelling_by_key: dict[str, str] = {}

    def parse_tags(cell: str) -> frozenset[str]:
        names = (" ".join(name.split()) for name in unicodedata.normalize("NFC", cell).split(";"))
        return frozenset(
            spelling_by_key.setdefault(name.casefold(), name) for name in names if name
        )

    with prefix_input_errors(get_source_name(source)), open_table(source, _is_header) as table:
        if not table.header:
            raise InputError(f"no header names the columns {ID_COLUMN} and tags")
        tag_rows = []
        for row in table.iter_rows():
            tags = parse_tags(unescape_formula(get_first_cell(row, _TAG_COLUMNS)))
            if entry := unescape_formula(get_row_id(row)):
                tag_rows.append(TagRow(entry, tags, parse_row_record(row)))
            elif tags:
                raise InputError(f"a row with the tags {'; '.join(sorted(tags))} has no id")
        _check_tag_names(spelling_by_key)
    return tag_rows


def _is_header(names: list[str]) -> bool:
    return has_id_column(names) and not set(names).isdisjoint(_TAG_COLUMNS)


def _check_tag_names(spelling_by_key: dict[str, str]) -> None:
    if not spelling_by_key:
        raise InputError("the tags column is empty")
    if ID_COLUMN in spelling_by_key:
        raise InputError(f"a tag cannot be named {ID_COLUMN}, which is a column of the predictions")
    for key, name in spelling_by_key.items():
        parts = [part.strip() for part in re.split(r"[,|]", key)]
        if len(parts) > 1 and any(part in spelling_by_key for part in parts):
            raise InputError(f"{name!r} contains several tags: separate them with semicolons")
