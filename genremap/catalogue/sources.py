"""Normalization of the `metadata` argument to a list of catalogues."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import zip_longest
from pathlib import Path
from typing import Any

from genremap.catalogue.tabular import convert_to_row, get_record_columns, has_id_column
from genremap.core.arguments import normalize_path
from genremap.core.errors import GenremapError, InputError
from genremap.core.volume import Record
from genremap.io.csv_reader import Row, TableSource, is_data_frame, normalize_column_name


@dataclass(frozen=True)
class RowCatalogue:
    """Rows that were passed as dictionaries, each with an id."""

    rows: list[Row]


@dataclass(frozen=True)
class SharedFields:
    """Fields that apply to every volume of a call or, if they include an id, to that one."""

    row: Row


type Catalogue = TableSource | RowCatalogue | SharedFields | Record
type Metadata = Catalogue | Mapping[str, object] | Iterable[Metadata] | None


def normalize_metadata(metadata: Metadata) -> list[Catalogue]:
    """Return the catalogues in a `metadata` argument, with files as Path objects. Idempotent.

    `metadata` is a file, a DataFrame, a dictionary of fields for every volume, a dictionary of
    such dictionaries by id, a list of dictionaries with ids, or a list of catalogues.
    """
    if metadata is None:
        return []
    if isinstance(metadata, str | os.PathLike):
        return [_check_file(normalize_path(metadata))]
    if isinstance(metadata, RowCatalogue | SharedFields | Record) or is_data_frame(metadata):
        return [metadata]  # type: ignore[list-item]
    if hasattr(metadata, "to_frame") and get_record_columns(
        [normalize_column_name(str(getattr(metadata, "name", "")))]
    ):
        # A Series that is a column, indexed by id.
        return [metadata.to_frame()]  # type: ignore[operator]
    if hasattr(metadata, "items"):  # a mapping, or a Series that is a row
        mapping = dict(metadata.items())
        return [_convert_mapping(mapping)] if mapping else []
    if not isinstance(metadata, Iterable):
        raise GenremapError(
            f"metadata must be a file, a DataFrame or a dictionary, not {type(metadata).__name__}"
        )
    values: list[Any] = list(metadata)
    if values and all(isinstance(value, Mapping) for value in values):
        return [RowCatalogue([convert_to_row(value) for value in values])]
    return [catalogue for value in values for catalogue in normalize_metadata(value)]


def _convert_mapping(mapping: dict[Any, Any]) -> Catalogue:
    if any(has_id_column([str(name)]) and isinstance(v, list) for name, v in mapping.items()):
        rows_by_index = zip_longest(*mapping.values())  # The mapping holds columns.
        return RowCatalogue(
            [convert_to_row(dict(zip(mapping, row, strict=True))) for row in rows_by_index]
        )
    if not all(isinstance(value, Mapping | Record) for value in mapping.values()):
        return SharedFields(convert_to_row(mapping))
    rows = []
    for volume_id, values in mapping.items():
        if isinstance(values, Record):
            values = {field.name: getattr(values, field.name) for field in fields(values)}
        rows.append(convert_to_row({**values, "id": volume_id}))
    return RowCatalogue(rows)


def _check_file(path: Path) -> Path:
    if not path.is_file():
        cause = "is a directory, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"the catalogue {path} {cause}")
    return path
