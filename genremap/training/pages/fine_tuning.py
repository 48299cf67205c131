"""Adapting a trained model to a few labelled volumes, without its original training data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from genremap.core.arguments import Paths
from genremap.core.errors import InputError, ModelError
from genremap.core.genres import CORPUS_GENRES
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.metrics.accuracy import Accuracy
from genremap.metrics.precision_recall import GenreWordCounts, smooth_curves
from genremap.pages.confidence import Calibration
from genremap.pages.model import Model, load_model
from genremap.pages.neural_scorer import ContextScorer
from genremap.pages.prediction import PageScorer
from genremap.training.pages.calibration import apply_calibration
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.recipes import get_recipe
from genremap.training.pages.scored_volumes import (
    ScoredVolume,
    compute_accuracy,
    select_mostly_decided,
)
from genremap.training.pages.trainer import FoldTrainer


@dataclass(frozen=True)
class Adaptation:
    """Both accuracies are on the fully labelled volumes that the base model was not trained on."""

    model: Model
    before: Accuracy
    after: Accuracy  # cross-validated


def adapt(
    data: Paths,
    start_from: str | Path | Model | None = None,
    *,
    folds: int | str | Path = 5,
    jobs: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Adaptation:
    """Fine-tune the networks of `start_from` on `data`.

    The HMM and the confidence coefficients are kept, because a few volumes cannot estimate them.
    Precision and recall are estimated afresh, from cross-validation on `data` alone.
    """
    base = load_model(start_from)
    scorer = base.pages.scorer
    if not isinstance(scorer, ContextScorer):
        raise ModelError(
            f"only a model of the context recipe can be adapted, and {base.name} has the recipe "
            f"{scorer.recipe}"
        )

    def fit_scorer(volumes: Sequence[LabelledVolume], jobs: int, seed: int) -> PageScorer:
        from genremap.training.pages.neural.fitting import adapt_networks

        return adapt_networks(scorer, volumes, seed)

    recipe = replace(
        get_recipe(scorer.recipe), fit_scorer=fit_scorer, fit_smoother=lambda _: base.pages.smoother
    )
    # `data` is often a whole collection, most of which must stay unseen, for testing.
    trainer = FoldTrainer.from_data(data, recipe, folds, jobs, seed, include_unlisted_tei=False)
    unseen = {v.id: v for v in trainer.volumes if not base.is_trained_on(v.id, v.fingerprint)}
    test_volumes = [volume for volume in unseen.values() if volume.is_fully_labelled]
    if not test_volumes:
        raise InputError(f"{base.name} was already trained on all the fully labelled volumes")

    pages, scored_volumes = trainer.fit_and_cross_predict(progress)
    after = {scored.volume.id: scored for scored in scored_volumes if scored.volume.id in unseen}
    model = Model(
        "adapted",
        pages,
        _replace_estimates(base.calibration, select_mostly_decided(list(after.values()))),
        (*base.trained_on, *unseen),
        (*base.training_fingerprints, *(volume.fingerprint for volume in unseen.values())),
    )
    before = [ScoredVolume(v, base.pages.predict(v.counts.to_dense())) for v in test_volumes]
    return Adaptation(
        model, compute_accuracy(before), compute_accuracy([after[v.id] for v in test_volumes])
    )


def _replace_estimates(
    calibration: Calibration, scored_volumes: Sequence[ScoredVolume]
) -> Calibration:
    """Return `calibration` with each genre's precision and recall from `scored_volumes`."""
    results = apply_calibration(calibration, scored_volumes)
    confidence_models = dict(calibration.confidence)
    for genre_index, genre in enumerate(CORPUS_GENRES):
        counts = GenreWordCounts.from_confusions(results.words, genre_index)
        precision, recall = smooth_curves(results.confidence[:, genre_index], counts)
        confidence_models[genre] = msgspec.structs.replace(
            confidence_models[genre], precision=precision, recall=recall
        )
    return Calibration(calibration.inverse_temperature, confidence_models, results)
