"""The public functions that explain a page's genre and a model."""

from pathlib import Path
from typing import TYPE_CHECKING

from genremap.batch.classification import VolumeInput, extract
from genremap.catalogue.lookup import Metadata
from genremap.core.errors import InputError
from genremap.pages.explanation import Explanation, compute_feature_effects, explain_page
from genremap.pages.model import Model, load_model
from genremap.sources.source import NumberedFiles

if TYPE_CHECKING:
    import pandas as pd

type DataFrame = pd.DataFrame  # evaluated lazily, so that `explain` does not import pandas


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
    counts = extract(volume, metadata=metadata, numbered_files=numbered_files)
    if isinstance(counts, list):
        raise InputError("explain takes one volume, not a list of volumes")
    return explain_page(counts, page, load_model(model), genre)


def explain_model(model: str | Path | Model | None = None) -> DataFrame:
    """Return the effect of each feature (rows) on each genre (columns) in `model`."""
    return compute_feature_effects(load_model(model))
