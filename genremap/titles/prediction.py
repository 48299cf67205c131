"""Predict the genres of titles that are in memory."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from genremap.core.errors import InputError
from genremap.io.csv_reader import normalize_column_name
from genremap.titles.model_loader import ModelSpec, load_model
from genremap.titles.ranking import rank_genres
from genremap.titles.table_io import has_table_extension

type Titles = str | Iterable[object] | pd.DataFrame


def predict(titles: Titles, model: ModelSpec = None, *, top: int = 3) -> pd.DataFrame:
    """Return a row for each title, with its `top` most probable genres.

    `titles` is a title, a sequence, a Series, or a DataFrame with a `title` column. The index of a
    Series or a DataFrame is preserved.
    """
    series = convert_to_series(titles)
    columns = rank_genres(series.tolist(), load_model(model), top).to_columns()
    return pd.DataFrame({"title": series.tolist(), **columns}, index=series.index)


def convert_to_series(titles: Titles) -> pd.Series:
    """Return `titles` as a Series of scalars, or raise InputError."""
    if isinstance(titles, os.PathLike) or (isinstance(titles, str) and has_table_extension(titles)):
        raise InputError(f"{Path(titles)} is the path of a table, not a title: use predict_file")
    if isinstance(titles, str | bytes) or not isinstance(titles, Iterable):
        titles = [titles]
    if isinstance(titles, np.ndarray) and titles.ndim == 2:
        titles = pd.DataFrame(titles)
    if isinstance(titles, pd.DataFrame):
        names = [normalize_column_name(str(name)) for name in titles.columns]
        if "title" not in names and len(names) != 1:
            raise InputError(f"the table has no column named title, only {names}: pass one column")
        titles = titles.iloc[:, names.index("title") if "title" in names else 0]
    if not isinstance(titles, pd.Series):
        titles = pd.Series(titles if isinstance(titles, Mapping) else list(titles), dtype=object)
    for title in titles.tolist():
        if not isinstance(title, str) and (
            isinstance(title, bytes) or not pd.api.types.is_scalar(title)
        ):
            raise InputError(f"a title must be a str, not {type(title).__name__}")
    return titles
