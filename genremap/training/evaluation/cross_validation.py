"""Cross-validating a recipe by volume."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from genremap.core.arguments import Paths
from genremap.core.array_types import FloatArray
from genremap.core.counts import MISSING_FEATURES_BY_SOURCE
from genremap.core.errors import InputError
from genremap.core.genres import (
    BROAD_OF,
    BROAD_OF_GENRE,
    CORPUS_GENRES,
    GENRES,
    TO_BROAD,
)
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.metrics.accuracy import Accuracy, compute_calibration_error
from genremap.metrics.precision_recall import THRESHOLDS, GenreWordCounts, compute_precision_recall
from genremap.pages.confidence import Calibration, OutOfFoldResults
from genremap.pages.maps.map_data import find_main_genre
from genremap.pages.registry import DEFAULT_RECIPE
from genremap.training.pages.calibration import apply_calibration
from genremap.training.pages.recipes import get_recipe
from genremap.training.pages.scored_volumes import (
    ScoredVolume,
    compute_accuracy,
    select_fully_labelled,
)
from genremap.training.pages.trainer import FoldTrainer


@dataclass(frozen=True, repr=False)
class ConfidenceEvaluation:
    """Each fold's results under a calibration that was fitted on the other folds."""

    calibration_error: float  # expected calibration error of each page's broad genre
    calibrations: list[Calibration]
    fold_results: list[OutOfFoldResults]

    @classmethod
    def from_folds(
        cls, folds: list[tuple[Calibration, list[ScoredVolume]]]
    ) -> ConfidenceEvaluation:
        """Evaluate each calibration on its fold's fully labelled volumes."""
        probabilities, is_correct = [], []
        for calibration, scored_volumes in folds:
            for volume, prediction in scored_volumes:
                calibrated = prediction.calibrate_probabilities(calibration.inverse_temperature)
                probabilities.append((calibrated @ TO_BROAD).max(axis=1))
                is_correct.append(prediction.broad_genres == BROAD_OF_GENRE[volume.genres])
        return cls(
            compute_calibration_error(np.concatenate(probabilities), np.concatenate(is_correct)),
            [calibration for calibration, _ in folds],
            [apply_calibration(*fold) for fold in folds],
        )

    def compute_curve(self, genre: str) -> tuple[FloatArray, FloatArray]:
        """Return unsmoothed precision and recall by words, at each of THRESHOLDS."""
        genre_index = CORPUS_GENRES.index(genre)
        confidence = np.concatenate([fold.confidence[:, genre_index] for fold in self.fold_results])
        words = np.concatenate([fold.words for fold in self.fold_results])
        return compute_precision_recall(
            confidence, GenreWordCounts.from_confusions(words, genre_index)
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures that `--json` writes."""
        curves = {genre: self.compute_curve(genre) for genre in CORPUS_GENRES}
        return {
            "calibration_error": self.calibration_error,
            "thresholds": THRESHOLDS.tolist(),
            "precision": {genre: curve[0].tolist() for genre, curve in curves.items()},
            "recall": {genre: curve[1].tolist() for genre, curve in curves.items()},
        }


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """The result of `cross_validate`."""

    recipe: str
    accuracy: Accuracy
    masked_feature_accuracy: dict[str, Accuracy]  # by key of MISSING_FEATURES_BY_SOURCE
    main_genres: dict[str, tuple[int, int]]  # whole-volume label -> volumes correct, and in total
    confidence: ConfidenceEvaluation | None

    @property
    def page_accuracy(self) -> float:
        return self.accuracy.page_accuracy

    @property
    def word_accuracy(self) -> float | None:
        return self.accuracy.word_accuracy

    def to_dict(self) -> dict[str, Any]:
        """Return the figures that `--json` writes."""
        return {
            "recipe": self.recipe,
            **self.accuracy.to_dict(),
            "lacking": {
                source: {
                    "page_accuracy": accuracy.page_accuracy,
                    "word_accuracy": accuracy.word_accuracy,
                }
                for source, accuracy in self.masked_feature_accuracy.items()
            },
            "main_genres": {
                genre: {"right": correct_count, "volumes": volume_count}
                for genre, (correct_count, volume_count) in self.main_genres.items()
            },
            "confidence": self.confidence.to_dict() if self.confidence else None,
        }

    def __repr__(self) -> str:
        volume_count = len(self.accuracy.ids)
        return f"<CrossValidation of {self.recipe} on {volume_count:,} volumes: {self.accuracy}>"


def cross_validate(
    data: Paths,
    recipe: str = DEFAULT_RECIPE,
    *,
    folds: int | str | Path = 5,
    confidence: bool = False,
    jobs: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> CrossValidation:
    """Score each fold with a model that was fitted entirely on the other folds.

    With `confidence`, also evaluate probabilities and confidence by nested cross-validation.
    """
    trainer = FoldTrainer.from_data(data, get_recipe(recipe), folds, jobs, seed)
    if confidence and len(trainer.folds) < 3:
        raise InputError(f"evaluating confidence needs at least 3 folds, not {len(trainer.folds)}")
    # The model that excludes folds a and b is an inner model for both.
    fold_pairs = list(combinations(trainer.folds, 2)) if confidence else []
    fit_count = len(trainer.folds) + len(fold_pairs)

    outer: dict[int, list[ScoredVolume]] = {}
    masked: dict[str, list[ScoredVolume]] = defaultdict(list)
    for completed_count, fold in enumerate(trainer.folds):
        progress(completed_count, fit_count)
        model = trainer.fit_excluding(fold)
        outer[fold] = trainer.predict_fold(model, fold)
        for volume, _ in select_fully_labelled(outer[fold]):
            counts = volume.counts.to_dense()
            for source, names in MISSING_FEATURES_BY_SOURCE.items():
                prediction = model.predict(counts.mask_features(names))
                masked[source].append(ScoredVolume(volume, prediction))
    inner: dict[int, list[ScoredVolume]] = defaultdict(list)
    for completed_count, (first, second) in enumerate(fold_pairs, len(trainer.folds)):
        progress(completed_count, fit_count)
        model = trainer.fit_excluding(first, second)
        inner[first] += trainer.predict_fold(model, second)
        inner[second] += trainer.predict_fold(model, first)
    progress(fit_count, fit_count)

    scored_volumes = [scored for fold in trainer.folds for scored in outer[fold]]
    nested_folds = [
        (trainer.recipe.fit_calibration(inner[fold]), select_fully_labelled(outer[fold]))
        for fold in inner
    ]
    return CrossValidation(
        recipe,
        compute_accuracy(select_fully_labelled(scored_volumes)),
        {source: compute_accuracy(volumes) for source, volumes in masked.items()},
        _count_correct_main_genres(scored_volumes),
        ConfidenceEvaluation.from_folds(nested_folds) if nested_folds else None,
    )


def _count_correct_main_genres(scored_volumes: list[ScoredVolume]) -> dict[str, tuple[int, int]]:
    is_correct = defaultdict(list)
    for volume, prediction in scored_volumes:
        if volume.main_genre:
            predicted = BROAD_OF[find_main_genre([GENRES[index] for index in prediction.genres])]
            is_correct[volume.main_genre].append(predicted == BROAD_OF[volume.main_genre])
    return {genre: (sum(values), len(values)) for genre, values in sorted(is_correct.items())}
