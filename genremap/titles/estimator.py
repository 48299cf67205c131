"""The title model as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from genremap.core.array_types import FloatArray
from genremap.titles.dataset import LabelledTitles, normalize_category
from genremap.titles.distillation import distil
from genremap.titles.model import ModelSpec, load_model
from genremap.titles.prediction import Titles, convert_to_series
from genremap.titles.training import train
from genremap.titles.training_config import TrainingConfig

RECIPES = ("ngrams", "encoder", "distilled")


class TitleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies titles, with the training code of `distil` and `train`.

    `recipe` is "ngrams" (a compact linear model), "encoder" (a fine-tuned encoder) or "distilled"
    (a compact model of an encoder that is fine-tuned in the same `fit`). `settings` holds any
    further keywords of `train`. `fit` holds out a tenth of the titles for calibration.

    After fitting, `classes_` holds the labels and `model_` the TitleModel, which can be saved.
    """

    def __init__(
        self,
        recipe: str = "ngrams",
        *,
        encoder: str = str(TrainingConfig.encoder),
        epochs: int | None = None,
        learning_rate: float | None = None,
        settings: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.recipe = recipe
        self.encoder = encoder
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.settings = settings
        self.random_state = random_state

    @classmethod
    def from_model(cls, model: ModelSpec = None) -> Self:
        """Return a fitted estimator for a shipped or saved `model`."""
        estimator = cls()
        estimator.model_ = load_model(model)
        estimator.classes_ = np.array(estimator.model_.categories, object)
        return estimator

    def fit(self, X: Titles, y: ArrayLike) -> Self:
        """Train on the titles `X` and their labels `y`. Empty titles are skipped."""
        if self.recipe not in RECIPES:
            raise ValueError(f"recipe must be one of {RECIPES}, not {self.recipe!r}")
        titles, labels = convert_to_series(X), column_or_1d(y)
        check_consistent_length(titles, labels)
        check_classification_targets(labels)
        classes = np.unique(labels)
        labelled = LabelledTitles.from_pairs(zip(titles, map(str, labels), strict=True))
        if len(categories := labelled.get_categories()) != len(classes):
            raise ValueError(
                f"y has {len(classes)} labels but {len(categories)} categories: each label needs "
                "a non-empty title, and must differ from the others by more than case or spacing"
            )
        seed = self.random_state or 0
        model = None
        if self.recipe != "ngrams":
            settings: dict[str, Any] = {
                "epochs": self.epochs,
                "learning_rate": self.learning_rate,
                "seed": seed,
            }
            model = train(labelled, encoder=self.encoder, **settings | (self.settings or {}))
        if model is None or self.recipe == "distilled":
            model = distil(labelled, teacher=model, seed=seed)
        self.model_, self.classes_ = model, classes
        return self

    def predict_proba(self, X: Titles) -> FloatArray:
        """Return probabilities of shape (titles, classes). They are uniform for an empty title."""
        check_is_fitted(self)
        keys = [normalize_category(category) for category in self.model_.categories]
        columns = [keys.index(normalize_category(str(label))) for label in self.classes_]
        titles = convert_to_series(X).tolist()
        probabilities = np.full((len(titles), len(keys)), 1 / len(keys))
        for indices, batch in self.model_.iter_batch_probabilities(titles):
            probabilities[indices] = batch[:, columns]
        return probabilities

    def predict(self, X: Titles) -> NDArray[Any]:
        """Return the most probable label of each title."""
        best_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best_indices])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        return tags
