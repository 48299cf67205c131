"""A trained tag model and its file: a manifest and two arrays, with no pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import expit

from genremap.core.arguments import PathArgument
from genremap.core.array_types import FloatArray
from genremap.core.genres import SELECTABLE_GENRES
from genremap.io.model_archive import (
    MANIFEST,
    Manifest,
    Members,
    ModelType,
    decode_array,
    encode_array,
    encode_manifest,
)
from genremap.tags.classifier import compute_features

TAG_MODELS = ModelType("a tag model", "tags", "tags train")
_WEIGHTS_MEMBER, _INTERCEPTS_MEMBER = "weights.npy", "intercepts.npy"


@dataclass(frozen=True, repr=False, eq=False)
class TagModel:
    """The coefficients of a fitted TagClassifier, with the names of its tags and terms."""

    tags: list[str]
    terms: list[str]
    genre: str | None  # the pages that are counted; None is all except paratext
    weights: FloatArray  # tags x terms
    intercepts: FloatArray

    def __repr__(self) -> str:
        pages = self.genre or "all pages except paratext"
        return f"<TagModel: {len(self.tags):,} tags, {len(self.terms):,} terms, on {pages}>"

    def predict_probabilities(self, term_counts: Mapping[str, int]) -> FloatArray | None:
        """Return the probability of each tag, or None if `term_counts` has none of the terms."""
        counts = np.array([[term_counts.get(term, 0) for term in self.terms]])
        if not counts.any():
            return None
        return np.asarray(expit(self.weights @ compute_features(counts)[0] + self.intercepts))

    def save(self, path: PathArgument) -> Path:
        """Write the model to `path`, which may replace only another tag model."""
        manifest = {"tags": self.tags, "genre": self.genre, "terms": self.terms}
        members = {
            MANIFEST: encode_manifest(manifest),
            _WEIGHTS_MEMBER: encode_array(self.weights),
            _INTERCEPTS_MEMBER: encode_array(self.intercepts),
        }
        return TAG_MODELS.save_members(path, members)


def load_model(model: PathArgument | TagModel) -> TagModel:
    """Read a model that `tags train` wrote. A TagModel is returned unchanged."""
    return model if isinstance(model, TagModel) else TAG_MODELS.load_model(model, _decode_model)


def _decode_model(path: Path, manifest: Manifest, members: Members) -> TagModel:
    tags, terms = (msgspec.convert(manifest[key], list[str]) for key in ("tags", "terms"))
    weights = decode_array(members[_WEIGHTS_MEMBER]).astype(float)
    intercepts = decode_array(members[_INTERCEPTS_MEMBER]).astype(float)
    if (weights.shape, intercepts.shape) != ((len(tags), len(terms)), (len(tags),)):
        raise ValueError(f"weights of shape {weights.shape} do not match the tags and terms")
    if manifest["genre"] not in (None, *SELECTABLE_GENRES):
        raise ValueError(f"unknown genre {manifest['genre']!r}")
    return TagModel(tags, terms, manifest["genre"], weights, intercepts)
