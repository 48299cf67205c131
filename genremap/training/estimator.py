"""The page model as a scikit-learn estimator."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from genremap.batch.classification import VolumeInput, extract_one
from genremap.core.arguments import resolve_job_count
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.genres import FINE_CODES, GENRES, parse_fine_code
from genremap.labels.parser import UNLABELLED, PartialLabels
from genremap.pages.prediction import Prediction
from genremap.pages.registry import DEFAULT_RECIPE
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.folds import assign_folds
from genremap.training.pages.recipes import get_recipe
from genremap.training.pages.scored_volumes import ScoredVolume, compute_accuracy
from genremap.training.pages.trainer import FoldTrainer

type PageCodes = Iterable[str | None]


# ClassifierMixin would make scikit-learn stratify by `y`, which has one sequence per sample.
class PageGenreClassifier(BaseEstimator):  # type: ignore[misc]
    """Predicts the genre of every page. A sample is a whole volume, so folds never divide one.

    `X` is a sequence of volumes, each in any form that `genremap.classify` takes. `y` has one
    sequence of genre codes per volume, with None for an unlabelled page and `"non|bio"` for
    alternatives.

    Parameters
    ----------
    recipe : "context" or "paper"
    smoothing : float, optional
        Strength of the HMM, from 0 (none) to 1 (Underwood's). The default depends on the recipe.
    folds : int, optional
        If given, `fit` also calibrates probabilities and confidence on this many inner folds, as
        `genremap.train` does, and sets `model_`.
    seed : int
    jobs : int, optional
        Threads to train with. The default is one per core.

    Attributes
    ----------
    classes_ : ndarray
        The eight genre codes, in the order of the columns of `predict_proba`.
    model_ : Model
        For `genremap.classify` and `save`. Set only if `folds` is given.
    """

    def __init__(
        self,
        recipe: str = DEFAULT_RECIPE,
        *,
        smoothing: float | None = None,
        folds: int | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.recipe, self.smoothing, self.folds = recipe, smoothing, folds
        self.seed, self.jobs = seed, jobs

    def fit(self, X: Iterable[VolumeInput], y: Iterable[PageCodes]) -> Self:
        """Train on the volumes in `X`."""
        recipe, job_count = get_recipe(self.recipe, self.smoothing), resolve_job_count(self.jobs)
        volumes = _build_labelled_volumes(X, y)
        if not any(volume.is_fully_labelled for volume in volumes):
            raise InputError("y must have exactly one code on every page of at least one volume")
        if hasattr(self, "model_"):
            delattr(self, "model_")
        if self.folds is None:
            self.page_model_ = recipe.fit_page_model(volumes, job_count, self.seed)
            self.inverse_temperature_ = 1.0
        else:
            volume_folds = assign_folds(volumes, self.folds, self.seed)
            trainer = FoldTrainer(recipe, volumes, volume_folds, job_count, self.seed)
            self.model_ = trainer.build_model(*trainer.fit_and_cross_predict())
            self.page_model_ = self.model_.pages
            self.inverse_temperature_ = self.model_.calibration.inverse_temperature
        self.classes_ = np.array(GENRES)
        return self

    def predict(self, X: Iterable[VolumeInput]) -> NDArray[np.object_]:
        """Return, for each volume, an array with each page's genre code."""
        return _create_ragged_array([self.classes_[p.genres] for p in self._predict_volumes(X)])

    def predict_proba(self, X: Iterable[VolumeInput]) -> NDArray[np.object_]:
        """Return, for each volume, an array of pages x `classes_`."""
        predictions = self._predict_volumes(X)
        return _create_ragged_array(
            [p.calibrate_probabilities(self.inverse_temperature_) for p in predictions]
        )

    def score(self, X: Iterable[VolumeInput], y: Iterable[PageCodes]) -> float:
        """Return the fraction of labelled pages that get the correct one of five broad genres."""
        check_is_fitted(self)
        scored_volumes = [
            ScoredVolume(volume, self.page_model_.predict(volume.counts.to_dense()))
            for volume in _build_labelled_volumes(X, y)
        ]
        return compute_accuracy(scored_volumes).page_accuracy

    def _predict_volumes(self, X: Iterable[VolumeInput]) -> list[Prediction]:
        check_is_fitted(self)
        return [self.page_model_.predict(extract_one(volume)) for volume in _list_samples(X, "X")]


def _list_samples[Sample](samples: Iterable[Sample], name: str) -> list[Sample]:
    if isinstance(samples, str) or not isinstance(samples, Iterable):
        raise InputError(f"{name} must be a sequence with one item per volume")
    return list(samples)


def _build_labelled_volumes(
    X: Iterable[VolumeInput], y: Iterable[PageCodes]
) -> list[LabelledVolume]:
    inputs, label_sequences = _list_samples(X, "X"), _list_samples(y, "y")
    if len(inputs) != len(label_sequences):
        raise InputError(f"X has {len(inputs)} volumes, but y has {len(label_sequences)}")
    volumes = []
    for index, (volume, codes) in enumerate(zip(inputs, label_sequences, strict=True)):
        counts = extract_one(volume)
        with prefix_input_errors(f"y[{index}]"):
            if isinstance(codes, str):
                raise InputError(f"expected one code per page, not the string {codes!r}")
            labels: PartialLabels = dict(enumerate(map(_parse_page_label, codes)))
            if len(labels) != len(counts):
                raise InputError(f"{len(labels)} codes for a volume of {len(counts)} pages")
            volumes.append(LabelledVolume.from_page_labels(counts, labels))
    return volumes


def _parse_page_label(label: object) -> frozenset[int]:
    if label is None or label != label or label in ("", UNLABELLED):  # NaN differs from itself.
        return frozenset()
    codes = list(map(parse_fine_code, str(label).split("|")))
    if None in codes:
        raise InputError(f"{label!r} is not one of {', '.join(FINE_CODES)}")
    return frozenset(FINE_CODES.index(code) for code in codes if code)


def _create_ragged_array(rows: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(rows, object, len(rows))
