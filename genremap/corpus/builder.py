"""Build a corpus of one genre from maps (Underwood 2015, sections 5.3 to 5.5)."""

from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

from genremap.catalogue.id_lists import IdList, Ids, normalize_ids
from genremap.core.arguments import (
    PathArgument,
    Paths,
    normalize_path,
    normalize_paths,
    resolve_job_count,
)
from genremap.core.errors import Failure, GenremapError, OutputError
from genremap.core.genres import resolve_genre
from genremap.core.messages import ProgressCallback, format_examples, ignore_progress
from genremap.corpus.audit.sample import PageSampler
from genremap.corpus.export.page_extraction import ExtractionSettings
from genremap.corpus.export.term_matrix import TermMatrixBuilder, get_default_min_df
from genremap.corpus.export.volume_loader import CorpusVolume, load_corpus_volumes, locate_sources
from genremap.corpus.export.writers import LAYOUTS, open_corpus_writer
from genremap.corpus.output_directory import create_directory_atomically
from genremap.corpus.result_files import write_manifest, write_matrix, write_result_tables
from genremap.corpus.selection.filtering import (
    FilterCriteria,
    ThresholdCriterion,
    Years,
    parse_years,
    select_volumes,
)
from genremap.corpus.selection.label_overrides import apply_labels
from genremap.corpus.selection.precision_estimation import load_out_of_fold_results
from genremap.corpus.selection.screening import DuplicateFinder, find_outliers
from genremap.corpus.summary import (
    Corpus,
    ExportStatistics,
    MatrixStatistics,
    UnmatchedEntry,
)
from genremap.lines.line_types import parse_line_types
from genremap.pages.maps.collection import Collection, MapSummary, read_collection, require_maps
from genremap.pages.maps.loader import MapInputs, normalize_map_inputs
from genremap.pages.maps.serialization import CORPUS_MANIFEST
from genremap.sources.source import NumberedFiles


def build_corpus(
    maps: MapInputs,
    genre: str,
    output: PathArgument,
    *,
    threshold: float | None = None,
    precision: float | None = None,
    years: Years = None,
    min_pages: int = 1,
    exclude: Ids = None,
    ids: Ids = None,
    labels: PathArgument | None = None,
    sources: Paths = (),
    numbered_files: NumberedFiles | None = None,
    layout: Literal["files", "jsonl"] = "files",
    keep: str | Iterable[str] = (),
    matrix: bool = False,
    min_df: int | None = None,
    model: Paths = (),
    sample: int = 300,
    seed: int = 0,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Corpus:
    """Select the volumes that contain `genre`, and write them to the new directory `output`.

    `maps` are paths or VolumeMap objects. `genre` is fiction, poetry, drama, nonfiction or
    biography, or its code. `threshold` is the minimum confidence; `precision` derives one instead.
    `years` is a range such as `"1800-1900"` or `(1800, None)`. `ids` and `exclude` are each a
    file, a DataFrame or a list of ids. With `sources`, the volumes that were mapped, the pages are
    exported: `keep` adds line types to the genre's own, and `matrix` writes a document-term matrix
    of the terms in at least `min_df` volumes. docs/corpora.md describes every option.
    """
    genre, source_paths = resolve_genre(genre), normalize_paths(sources)
    criteria = FilterCriteria(
        genre, ThresholdCriterion(threshold, precision), parse_years(years), min_pages
    )
    settings = ExtractionSettings(genre, parse_line_types(keep, allow_all=True), matrix)
    _check_export_options(bool(source_paths), layout, settings, min_df, sample)
    id_lists = {"exclude": normalize_ids(exclude, allow_file_list=True)}
    if ids is not None:
        id_lists["ids"] = normalize_ids(ids)
    output_path, job_count = normalize_path(output), resolve_job_count(jobs)
    map_sources = normalize_map_inputs(maps)

    with (
        create_directory_atomically(output_path, overwrite) as directory,
        TermMatrixBuilder(directory.parent) if matrix else nullcontext() as matrix_builder,
    ):
        _check_inputs_are_outside(output_path, [*map_sources, *source_paths])
        collection = read_collection(map_sources, progress)
        require_maps(collection, map_sources)
        corrected = {}
        if labels:
            corrected = apply_labels(collection, map_sources, normalize_path(labels), source_paths)
        criteria, unmatched_entries = _apply_id_lists(criteria, id_lists, collection)
        models = load_out_of_fold_results(collection.volumes.values(), normalize_paths(model))
        selection = select_volumes(collection.volumes.values(), criteria, models)

        sources_by_id = None
        if source_paths:
            sources_by_id = locate_sources(
                source_paths, selection.volumes, collection.volumes, numbered_files
            )
        results = load_corpus_volumes(
            map_sources, selection.volumes, corrected, sources_by_id, settings, job_count
        )
        accumulator = _Accumulator(genre, PageSampler(genre, sample, seed), matrix_builder)
        failures, map_count = list(collection.failures), len(collection.volumes)
        with open_corpus_writer(directory, genre, layout if source_paths else None) as write_volume:
            for result_count, result in enumerate(results, 1):
                if isinstance(result, Failure):
                    failures.append(result)
                else:
                    write_volume(result)
                    accumulator.add_volume(result)
                progress(map_count + result_count, map_count + len(selection.volumes))

        if failures and not accumulator.volumes and (output_path / CORPUS_MANIFEST).exists():
            raise OutputError(
                f"{output_path} was not replaced, because no volume could be written. "
                f"Failed: {format_examples(failures)}"
            )
        volumes = sorted(accumulator.volumes, key=lambda volume: volume.id)
        volume_ids, matrix_statistics = [volume.id for volume in volumes], None
        if matrix_builder:
            cutoff = min_df or get_default_min_df(len(volumes))
            term_count = write_matrix(directory, matrix_builder, volume_ids, cutoff)
            matrix_statistics = MatrixStatistics(term_count, cutoff)
        curve = selection.curve if volumes else None
        reasons = sorted(exclusion.reason for exclusion in selection.exclusions)
        corpus = Corpus(
            folder=output_path,
            genre=genre,
            ids=volume_ids,
            page_count=sum(volume.count_pages(genre) for volume in volumes),
            threshold=selection.threshold,
            expected=curve.get_estimate(selection.threshold) if curve else None,
            basis=curve.basis if curve else None,
            exclusion_counts=dict(Counter(reasons)),
            outliers=find_outliers(volumes, genre),
            duplicates=accumulator.duplicate_finder.find_duplicates(genre),
            failures=failures,
            corrected_ids=[volume.id for volume in volumes if volume.path in corrected],
            unmatched_entries=unmatched_entries,
            export=accumulator.statistics,
            matrix=matrix_statistics,
        )
        pages = accumulator.sampler.draw_sample()
        write_result_tables(directory, corpus, collection, selection.exclusions, pages)
        options = {
            "maps": [source for source in map_sources if isinstance(source, Path)],
            "threshold": threshold,
            "precision": precision,
            "years": criteria.years,
            "min_pages": min_pages,
            "exclude": _describe_id_argument(exclude, id_lists["exclude"]),
            "ids": None if ids is None else _describe_id_argument(ids, id_lists["ids"]),
            "labels": labels,
            "sources": source_paths,
            "numbered_files": numbered_files,
            "layout": layout,
            "keep": sorted(settings.keep),
            "matrix": matrix,
            "min_df": min_df,
            "model": normalize_paths(model),
            "sample": sample,
            "seed": seed,
        }
        write_manifest(directory, corpus, volumes, options, criteria.excluded_ids)
    return corpus


class _Accumulator:
    """Retains what the final tables need from each volume, whose pages are then released."""

    def __init__(
        self, genre: str, sampler: PageSampler, matrix_builder: TermMatrixBuilder | None
    ) -> None:
        self._genre, self.sampler, self._matrix_builder = genre, sampler, matrix_builder
        self.volumes: list[MapSummary] = []
        self.duplicate_finder, self.statistics = DuplicateFinder(), ExportStatistics()

    def add_volume(self, volume: CorpusVolume) -> None:
        summary, statistics = volume.summary, self.statistics
        self.volumes.append(summary)
        self.sampler.add_volume(volume)
        self.duplicate_finder.add_volume(summary, volume.map.words)
        if extracted := volume.extracted:
            word_count = summary.count_words(self._genre) or 0
            statistics.source_type_by_id[summary.id] = extracted.source_type
            statistics.word_counts_by_source_type[extracted.source_type] += word_count
            statistics.removed_word_counts.update(extracted.removed_word_counts)
            if self._matrix_builder:
                self._matrix_builder.add_row(summary.id, extracted.term_counts or {})


def _check_export_options(
    has_sources: bool, layout: str, settings: ExtractionSettings, min_df: int | None, sample: int
) -> None:
    if layout not in LAYOUTS:
        raise GenremapError(f"layout={layout!r} is not one of {', '.join(LAYOUTS)}")
    if sample < 0:
        raise GenremapError(f"sample={sample} must be 0 or more")
    if min_df is not None and (not settings.with_terms or min_df < 1 or min_df % 1):
        raise GenremapError(f"min_df={min_df} must be a number of volumes, and needs --matrix")
    for option, is_set in (
        ("--layout jsonl", layout == "jsonl"),
        ("--keep", settings.keep),
        ("--matrix", settings.with_terms),
    ):
        if is_set and not has_sources:
            raise GenremapError(f"{option} needs the volumes that were mapped: give --sources")


def _apply_id_lists(
    criteria: FilterCriteria, id_lists: dict[str, IdList], collection: Collection
) -> tuple[FilterCriteria, list[UnmatchedEntry]]:
    """Return `criteria` with the volumes that `id_lists` match, and the entries that match none."""
    matched_ids, unmatched_entries = {}, []
    for option, id_list in id_lists.items():
        matches = id_list.match_volumes(collection.volumes)
        matched_ids[option] = set(matches.matched.values())
        unmatched_entries += [UnmatchedEntry(option, *row) for row in matches.unmatched.items()]
    criteria = replace(
        criteria, excluded_ids=matched_ids["exclude"], requested_ids=matched_ids.get("ids")
    )
    return criteria, unmatched_entries


def _describe_id_argument(argument: Ids, id_list: IdList) -> object:
    """Return the files that `argument` names, for the manifest, or else its entries."""
    values = argument if isinstance(argument, list | tuple) else [argument]
    if all(isinstance(value, str | PathLike) for value in values):
        return argument
    return list(id_list.ids.values())


def _check_inputs_are_outside(output: Path, inputs: Iterable[object]) -> None:
    for path in inputs:
        if isinstance(path, Path) and path.resolve().is_relative_to(output.resolve()):
            raise OutputError(f"cannot write {output}: that would replace the input {path}")
