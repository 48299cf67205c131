"""Rank the categories of titles by probability."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genremap.core.array_types import FloatArray
from genremap.core.errors import GenremapError
from genremap.titles.model import TitleModel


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
