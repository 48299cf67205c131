"""Predict the genres of titles that are in memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genremap.catalogue.formats import has_catalogue_extension
from genremap.catalogue.id_matching import has_file_extension
from genremap.core.arguments import normalize_path
from genremap.core.array_types import FloatArray
from genremap.core.errors import GenremapError, InputError
from genremap.io.table_reader import normalize_column_name
from genremap.titles.model import ModelSpec, TitleModel, load_model

if TYPE_CHECKING:
    import pandas as pd

type Titles = str | Iterable[object] | pd.DataFrame


class Ranking(NamedTuple):
    """Arrays of shape (titles, top). An empty title has None and NaN."""

    genres: NDArray[np.object_]
    probabilities: FloatArray

    def to_columns(self) -> dict[str, NDArray[np.generic]]:
        """Return the output columns: genre, probability, genre_2, probability_2 and so on."""
        columns = [
            column
            for pair in zip(self.genres.T, self.probabilities.T, strict=True)
            for column in pair
        ]
        return dict(zip(get_column_names(self.genres.shape[1]), columns, strict=True))


def get_column_names(top: int) -> list[str]:
    """Return the names of the output columns for `top` ranks."""
    suffixes = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    return [name + suffix for suffix in suffixes for name in ("genre", "probability")]


def rank_genres(titles: Sequence[object], model: TitleModel, top: int) -> Ranking:
    """Return the `top` most probable categories of each title, with probabilities to 4 decimals."""
    if top < 1:
        raise GenremapError(f"top must be 1 or more, not {top}")
    shape = len(titles), min(top, len(model.categories))
    ranking = Ranking(np.full(shape, None), np.full(shape, np.nan))
    for indices, probabilities in model.iter_batch_probabilities(titles):
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
        ranking.genres[indices] = np.array(model.categories, object)[order]
        ranking.probabilities[indices] = np.take_along_axis(probabilities, order, axis=1)
    return ranking._replace(probabilities=ranking.probabilities.round(4))


def predict(titles: "Titles", model: ModelSpec = None, *, top: int = 3) -> "pd.DataFrame":
    """Return a row for each title, with its `top` most probable genres.

    `titles` is a title, a sequence, a Series, or a DataFrame with a `title` column. The index of a
    Series or a DataFrame is preserved.
    """
    import pandas as pd

    series = convert_to_series(titles)
    columns = rank_genres(series.tolist(), load_model(model), top).to_columns()
    return pd.DataFrame({"title": series.tolist(), **columns}, index=series.index)


def convert_to_series(titles: Titles) -> pd.Series:
    """Return `titles` as a Series of scalars, or raise InputError."""
    import pandas as pd

    # A list of titles can include one that looks like a path, but does not consist of them.
    values = titles if isinstance(titles, list | tuple) else [titles]
    if values and all(isinstance(v, str | os.PathLike) and is_path(v) for v in values):
        raise InputError(f"{values[0]} is a path, not a title: use predict_file")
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


def is_path(value: str | os.PathLike[str]) -> bool:
    """Return whether `value` is a path object, exists, or has a table's or a book's extension."""
    if not isinstance(value, str) or has_catalogue_extension(value) or has_file_extension(value):
        return True
    return bool(value) and normalize_path(value).exists()
