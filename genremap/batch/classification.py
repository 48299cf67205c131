"""The public functions that count, classify and explain volumes in this process."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from genremap.batch.summary import RunSummary
from genremap.catalogue.id_matching import has_file_extension
from genremap.catalogue.lookup import Metadata, look_up_records
from genremap.catalogue.records import merge_records
from genremap.core.arguments import PathArgument, normalize_path
from genremap.core.counts import PageCounts
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.ids import clean_id
from genremap.core.messages import warn_about_input
from genremap.extraction.extractor import extract_counts
from genremap.io.table_reader import is_data_frame
from genremap.pages.explanation import Explanation, compute_feature_effects, explain_page
from genremap.pages.maps.builder import map_volume
from genremap.pages.maps.volume_map import VolumeMap
from genremap.pages.model import Model, load_model
from genremap.readers.plain_text import build_volume_from_pages
from genremap.sources.loader import Content, Skipped, discover_inputs, read_source
from genremap.sources.source import NumberedFiles

if TYPE_CHECKING:
    import pandas as pd

type VolumeInput = PathArgument | Iterable[str] | Content
type VolumeList = Iterable[os.PathLike[str] | Content | list[str]]

_MAX_PATH_LENGTH = 4096
type DataFrame = pd.DataFrame  # evaluated lazily, so that `explain` does not import pandas


@overload
def extract(
    volume: VolumeInput,
    *,
    metadata: Metadata = None,
    id: str | None = None,
    numbered_files: NumberedFiles | None = None,
) -> PageCounts: ...
@overload
def extract(
    volume: VolumeList, *, metadata: Metadata = None, numbered_files: NumberedFiles | None = None
) -> list[PageCounts]: ...
def extract(
    volume: VolumeInput | VolumeList,
    *,
    metadata: Metadata = None,
    id: str | None = None,
    numbered_files: NumberedFiles | None = None,
) -> PageCounts | list[PageCounts]:
    """Return the page counts of a volume, or a list of them for a list of volumes.

    The parameters are those of `classify`.
    """
    return _extract_volumes(volume, metadata, id, numbered_files)


@overload
def classify(
    volume: VolumeInput,
    model: str | Path | Model | None = None,
    *,
    metadata: Metadata = None,
    id: str | None = None,
    numbered_files: NumberedFiles | None = None,
) -> VolumeMap: ...
@overload
def classify(
    volume: VolumeList,
    model: str | Path | Model | None = None,
    *,
    metadata: Metadata = None,
    numbered_files: NumberedFiles | None = None,
) -> list[VolumeMap]: ...
def classify(
    volume: VolumeInput | VolumeList,
    model: str | Path | Model | None = None,
    *,
    metadata: Metadata = None,
    id: str | None = None,
    numbered_files: NumberedFiles | None = None,
) -> VolumeMap | list[VolumeMap]:
    """Return the genre map of a volume, or a list of maps for a list of volumes.

    volume: a file, a directory of pages, a list of page strings or the result of `extract`; or a
        list of these. For a directory of many volumes, use `classify_each` or `classify_all`.
    model: "context", "paper", a model file or a loaded model.
    metadata: a catalogue file, a DataFrame, or fields such as `{"genre": "Fiction"}`.
    id: replaces the volume's own id, in the result and for finding its record.
    numbered_files: "pages" reads the numbered files of an ambiguous directory as one volume.
    """
    loaded_model = load_model(model)
    counts = _extract_volumes(volume, metadata, id, numbered_files)
    if isinstance(counts, list):
        return [map_volume(item, loaded_model) for item in counts]
    return map_volume(counts, loaded_model)


def explain(
    volume: VolumeInput,
    page: int,
    model: str | Path | Model | None = None,
    *,
    genre: str | None = None,
    metadata: Metadata = None,
    numbered_files: NumberedFiles | None = None,
) -> Explanation:
    """Return each feature's effect on `page`, counted from 0, for its own genre or for `genre`.

    The other parameters are those of `classify`.
    """
    counts = extract_one(volume, metadata, numbered_files)
    return explain_page(counts, page, load_model(model), genre)


def explain_model(model: str | Path | Model | None = None) -> DataFrame:
    """Return the effect of each feature (rows) on each genre (columns) in `model`."""
    return compute_feature_effects(load_model(model))


def extract_one(
    volume: VolumeInput, metadata: Metadata = None, numbered_files: NumberedFiles | None = None
) -> PageCounts:
    """Return the page counts of one volume. A list of volumes raises InputError."""
    volumes, is_list = split_volumes(volume)
    if is_list:
        raise InputError("this argument takes one volume, not a list of volumes")
    single_volume: VolumeInput = volumes[0]
    return extract(single_volume, metadata=metadata, numbered_files=numbered_files)


def load_volume(volume: VolumeInput, numbered_files: NumberedFiles | None = None) -> Content:
    """Read one volume from a path or from page strings. A volume already read is returned."""
    if isinstance(volume, Content):
        return volume
    if isinstance(volume, Iterable) and not isinstance(volume, str | bytes):
        with prefix_input_errors("the list of pages"):
            return build_volume_from_pages(volume, "pages")
    if isinstance(volume, str) and not _is_possible_path(volume):
        raise InputError(
            f"{volume!r:.40} is not a path: pass text as a list, with one string for each page"
        )
    path = normalize_path(volume)
    if not path.exists():
        is_text = " " in path.name and not has_file_extension(path.name)
        hint = ": to classify text, pass a list with one string for each page" if is_text else ""
        raise InputError(f"{str(path)!r:.200} does not exist{hint}")
    with prefix_input_errors(path):
        return _read_single_volume(path, numbered_files)


def _extract_volumes(
    volume: object, metadata: Metadata, id: str | None, numbered_files: NumberedFiles | None
) -> PageCounts | list[PageCounts]:
    volumes, is_list = split_volumes(volume)
    if is_list and id is not None:
        raise InputError(f"id={id!r} names one volume, but a list of volumes was given")
    all_counts = [extract_counts(load_volume(item, numbered_files)) for item in volumes]
    volume_ids = [clean_id(counts.id if id is None else str(id)) for counts in all_counts]
    records = look_up_records(metadata, volume_ids)
    for index, volume_id in enumerate(volume_ids):
        record = all_counts[index].record
        if volume_id in records:
            record = merge_records(record, records[volume_id])
        all_counts[index] = replace(all_counts[index], id=volume_id, record=record)
    return all_counts if is_list else all_counts[0]


def split_volumes(value: Any) -> tuple[list[Any], bool]:
    """Return the volumes in `value`, and whether it is a list of volumes and not of pages."""
    if isinstance(value, str | bytes | os.PathLike | Content) or not isinstance(value, Iterable):
        return [value], False
    if is_data_frame(value) or isinstance(value, dict) or hasattr(value, "read"):
        raise InputError(
            f"volume is a {type(value).__name__}: pass paths or a list of page strings"
        )
    items = list(value)
    if any(isinstance(item, os.PathLike | Content | list | tuple) for item in items):
        return items, True
    return (items, True) if _is_path_list(items) else ([items], False)


def _is_path_list(items: list[Any]) -> bool:
    """Return whether a list of strings holds paths: one exists, or all have file extensions."""
    if not items or not all(map(_is_possible_path, items)):
        return False
    return all(map(has_file_extension, items)) or any(
        item.strip("./\\~") and normalize_path(item).exists() for item in items
    )


def _is_possible_path(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_PATH_LENGTH and "\n" not in value


def _read_single_volume(path: Path, numbered_files: NumberedFiles | None) -> Content:
    summary, source = RunSummary(), None
    for item in discover_inputs([path], None, numbered_files):
        if isinstance(item, Skipped):
            summary.add_skipped(item)
        elif source is None:
            source = item
        else:
            raise InputError(
                f"the directory has several volumes, such as {source.id} and {item.id}: "
                "name one, or use classify_each or classify_all"
            )
    if source is None:
        skipped = f". Skipped: {summary.format_skipped()}" if summary.skipped else ""
        raise InputError(f"the directory has no volume{skipped}")
    content = read_source(source, summary.add_skipped)
    if summary.skipped:
        warn_about_input(f"Skipped: {summary.format_skipped()}")
    return content
