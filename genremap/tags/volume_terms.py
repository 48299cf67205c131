"""Map each input volume and count the terms of its selected pages, in parallel."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from genremap.batch.input_selection import InputSelection
from genremap.batch.summary import RunSummary
from genremap.batch.tasks import ModelArgument, TaskResult
from genremap.batch.volume_run import run_volume_task
from genremap.core.volume import Record
from genremap.corpus.export.page_extraction import ExtractionSettings, extract_pages
from genremap.extraction.extractor import extract_counts
from genremap.pages.maps.builder import map_volume
from genremap.pages.model import load_model
from genremap.pages.registry import PAGE_MODELS
from genremap.sources.loader import Content

# Without a genre, only running headers and footnotes are removed from the pages.
_BODY_SETTINGS = ExtractionSettings("nonfiction", frozenset({"verse", "drama", "other"}), True)


class VolumeTerms(NamedTuple):
    """The term counts of one volume. If they are empty, `error` gives the reason."""

    counts: Mapping[str, int]
    record: Record
    error: str | None


def iter_volume_terms(
    selection: InputSelection,
    summary: RunSummary,
    genre: str | None,
    page_model: ModelArgument,
    **run_options: Any,
) -> Iterator[TaskResult[VolumeTerms]]:
    """Yield the terms of each volume's pages of `genre`, or of all its pages except paratext.

    Failures are added to `summary`. `run_options` are passed to `run_volume_task`.
    """
    with PAGE_MODELS.open_file(page_model) as model_file:
        task = partial(_count_volume_terms, model_file, genre)
        with closing(run_volume_task(task, selection, summary, **run_options)) as results:
            yield from (result for result in results if isinstance(result, TaskResult))


def _count_volume_terms(model_file: Path, genre: str | None, content: Content) -> VolumeTerms:
    volume_map = map_volume(extract_counts(content), load_model(model_file))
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
