"""The precision and recall to expect of a corpus, from the models that made its maps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.errors import ModelError
from genremap.core.genres import CORPUS_GENRES
from genremap.corpus.selection.label_overrides import CONFIRMED
from genremap.metrics.precision_bound import CollectionCurves, estimate_collection_curves
from genremap.metrics.precision_recall import THRESHOLDS, sum_above_thresholds
from genremap.pages.confidence import OutOfFoldResults
from genremap.pages.maps.collection import MapSummary
from genremap.pages.registry import RECIPES

_SMALL_CORPUS_VOLUME_COUNT = 30
_MAX_UNEXPLAINED_MARGIN = 0.1


class PrecisionEstimate(NamedTuple):
    """Estimates by words, for the volumes whose confidence is at least `threshold`."""

    threshold: float
    precision: float
    precision_lower_bound: float  # the "promised" precision of the documentation
    recall: float

    def explain_low_bound(self, volume_count: int) -> str:
        """Return why the bound is low for `volume_count` volumes, or "" if it is not low."""
        if self.precision - self.precision_lower_bound <= _MAX_UNEXPLAINED_MARGIN:
            return ""
        cause = (
            "one wrongly mapped volume can be much of so small a corpus"
            if volume_count < _SMALL_CORPUS_VOLUME_COUNT
            else "the model was measured on few volumes like these"
        )
        return f"The bound is low because {cause}: measure the precision with genremap audit."


@dataclass(frozen=True)
class PrecisionCurve:
    """Each array has one value for each of THRESHOLDS."""

    precision: FloatArray
    precision_lower_bound: FloatArray
    recall: FloatArray
    # Models whose out-of-fold results are unavailable; None for Underwood's published maps.
    unavailable_models: tuple[str | None, ...] = ()

    def get_estimate(self, threshold: float) -> PrecisionEstimate:
        """Return the estimates at `threshold`."""
        index = min(int(np.searchsorted(THRESHOLDS, threshold)), len(THRESHOLDS) - 1)
        curves = self.precision, self.precision_lower_bound, self.recall
        return PrecisionEstimate(threshold, *(float(curve[index]) for curve in curves))

    def find_threshold_for_precision(self, precision: float) -> PrecisionEstimate | None:
        """Return the estimates at the lowest threshold whose lower bound reaches `precision`."""
        indices = np.flatnonzero((self.precision_lower_bound >= precision) & (self.recall > 0))
        return self.get_estimate(float(THRESHOLDS[indices[0]])) if len(indices) else None

    @property
    def max_precision_estimate(self) -> PrecisionEstimate:
        """The estimates at the threshold with the highest lower bound."""
        index = np.argmax(self.precision_lower_bound * (self.recall > 0))
        return self.get_estimate(float(THRESHOLDS[index]))

    @property
    def basis(self) -> str:
        """A phrase that states the genre mix that the estimates assume."""
        if not self.unavailable_models:
            return "on the mix of genres in this collection"
        names = ", ".join(name or "Underwood's" for name in self.unavailable_models)
        return f"on the training mix ({names} maps); in a library, precision will be lower"


def load_out_of_fold_results(
    volumes: Iterable[MapSummary], model_paths: Iterable[Path]
) -> dict[str, OutOfFoldResults]:
    """Return, by model hash, the results of `model_paths` and of the shipped models in use."""
    from genremap.pages.model import load_model

    shipped_names = {volume.model_name for volume in volumes} & set(RECIPES)
    models = map(load_model, (*shipped_names, *model_paths))
    return {model.hash: model.calibration.out_of_fold for model in models}


def require_known_models(curve: PrecisionCurve) -> None:
    """Raise ModelError if `curve` has no lower bound because a genremap model is unavailable."""
    if names := [name for name in curve.unavailable_models if name]:
        remedy = (
            "they were made by another version of that model, so run classify again"
            if names[0] in RECIPES
            else "give its file with --model"
        )
        raise ModelError(
            f"to promise a precision, the model that made these maps ({names[0]}) is needed: "
            f"{remedy}, or choose a --threshold"
        )


def estimate_precision_curve(
    volumes: Iterable[MapSummary], genre: str, models: Mapping[str, OutOfFoldResults]
) -> PrecisionCurve | None:
    """Average each model's curve by its pages of `genre`. Return None if there are none."""
    volumes_by_model = defaultdict(list)
    for volume in volumes:
        # Pages that an annotator has confirmed do not depend on a model.
        if volume.get_confidence(genre) != CONFIRMED:
            volumes_by_model[volume.model_hash].append(volume)
    curves, page_counts, unavailable_models = [], [], []
    for model_hash, mapped_volumes in volumes_by_model.items():
        if not (candidates := [volume for volume in mapped_volumes if volume.count_pages(genre)]):
            continue
        confidence = np.array([volume.get_confidence(genre) for volume in candidates])
        if model_hash and (results := models.get(model_hash)):
            genre_index = CORPUS_GENRES.index(genre)
            curves.append(
                estimate_collection_curves(
                    results.confidence[:, genre_index],
                    results.words,
                    results.sample_weights,
                    genre_index,
                    np.array([volume.broad_word_counts for volume in mapped_volumes]),
                )
            )
        else:
            curves.append(_read_recorded_curves(confidence))
            unavailable_models.append(mapped_volumes[0].model_name)
        genre_page_counts = np.array([volume.count_pages(genre) for volume in candidates], float)
        page_counts.append(sum_above_thresholds(confidence[:, 0], genre_page_counts))
    if not curves:
        return None
    # At a threshold that no volume reaches, the models have equal weight.
    weights = np.array(page_counts) + 1e-9
    return PrecisionCurve(
        np.average([curve.precision for curve in curves], 0, weights),
        np.average([curve.precision_lower_bound for curve in curves], 0, weights),
        np.average([curve.recall for curve in curves], 0, weights[:, 0]),
        tuple(unavailable_models),
    )


def _read_recorded_curves(confidence: FloatArray) -> CollectionCurves:
    """Rebuild the curves from maps, each of which records them at its own confidence."""
    ordered = confidence[confidence[:, 0].argsort()]
    indices = np.minimum(np.searchsorted(ordered[:, 0], THRESHOLDS), len(ordered) - 1)
    _, precision, recall = ordered[indices].T
    return CollectionCurves(precision, precision, recall * (ordered[-1, 0] >= THRESHOLDS))
