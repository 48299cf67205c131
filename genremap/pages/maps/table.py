"""A table with one row per mapped volume."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from genremap.core.errors import Failure, InputError
from genremap.core.genres import BIOGRAPHY, BROAD_GENRES, CORPUS_GENRES, GENRE_BY_CODE
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.io.outputs import check_output_file
from genremap.io.table_writer import TABLE, write_table
from genremap.pages.maps.collection import Collection, MapSummary, read_collection, require_maps
from genremap.pages.maps.encoding import RECORD_ATTRIBUTE_BY_KEY
from genremap.pages.maps.loader import MapInputs, normalize_map_inputs
from genremap.pages.maps.map_data import find_main_genre

if TYPE_CHECKING:
    import pandas as pd

_COUNTED_GENRES = (*BROAD_GENRES, BIOGRAPHY)
_CONFIDENCE_TARGETS = ("overall", *CORPUS_GENRES)
_COLUMN_TYPES: dict[str, type] = {
    "htid": str,
    "title": str,
    "author": str,
    "year": int,
    "main_genre": str,
    "pages": int,
    "words": int,
    **{f"{unit}_{genre}": int for unit in ("pages", "words") for genre in _COUNTED_GENRES},
    **{f"confidence_{target}": float for target in _CONFIDENCE_TARGETS},
    "out_of_scope": str,
    "model": str,
    **dict.fromkeys(RECORD_ATTRIBUTE_BY_KEY, str),
}


def read_volume_table(maps: MapInputs) -> "pd.DataFrame":
    """Return one row per volume: catalogue fields, main genre, counts by genre and confidences.

    `maps` are paths or VolumeMap objects. An unreadable or conflicting map raises InputError.
    """
    import pandas as pd

    sources = normalize_map_inputs(maps)
    require_maps(collection := read_collection(sources), sources)
    if failures := collection.failures:
        raise InputError(f"{len(failures):,} of the maps cannot be used. The first: {failures[0]}")
    dtype_by_type = {str: "str", int: "Int64", float: "float64"}
    dtypes = {name: dtype_by_type[value_type] for name, value_type in _COLUMN_TYPES.items()}
    return pd.DataFrame(_iter_rows(collection), columns=list(dtypes)).astype(dtypes)


def write_volume_table(
    maps: MapInputs, output: str | Path, *, progress: ProgressCallback = ignore_progress
) -> list[Failure]:
    """Write the table of `read_volume_table` as CSV or Parquet. Return the unusable maps."""
    sources = normalize_map_inputs(maps)
    path = check_output_file(output, TABLE, sources)
    require_maps(collection := read_collection(sources, progress), sources)
    write_table(path, list(_COLUMN_TYPES), _iter_rows(collection), _COLUMN_TYPES)
    return collection.failures


def _iter_rows(collection: Collection) -> Iterator[list[object]]:
    for volume_id in sorted(collection.volumes):
        row = _create_row(collection.volumes[volume_id])
        yield [None if value == "" else value for value in row]


def _create_row(volume: MapSummary) -> tuple[object, ...]:
    record = volume.record
    confidences = map(volume.confidence.get, _CONFIDENCE_TARGETS)
    # The genres predicted for an out-of-scope volume are noise, and must not enter a sum.
    counts = [
        None if volume.out_of_scope else count(genre)
        for count in (volume.count_pages, volume.count_words)
        for genre in _COUNTED_GENRES
    ]
    catalogue_values = (getattr(record, name) for name in RECORD_ATTRIBUTE_BY_KEY.values())
    return (
        volume.id,
        record.title,
        record.author,
        volume.year,
        None if volume.out_of_scope else GENRE_BY_CODE[find_main_genre(volume.genres)],
        len(volume),
        sum(volume.word_counts) if volume.word_counts else None,
        *counts,
        *(confidence.probability if confidence else None for confidence in confidences),
        volume.out_of_scope,
        volume.model_name or "published",
        *(
            value if isinstance(value, str) else ";".join(sorted(value))
            for value in catalogue_values
        ),
    )
