"""Train a model, and report its cross-validation on the fully labelled volumes.

    python benchmarks/accuracy.py DATA [MORE_DATA...] [--recipe paper] [--seed N] [-o MODEL]
        [--random-folds SEED]

DATA is laid out as in docs/accuracy.md. The model is the one that `genremap train` would make from
the same directories, folds and seed. Each fold's confidence and thresholds are fitted on the
out-of-fold predictions of the other folds. `--random-folds SEED` replaces the fixed folds with
those of `genremap cross-validate --seed SEED`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from promised_precision import print_promises

from genremap.core.counts import MISSING_FEATURES_BY_SOURCE
from genremap.core.genres import BROAD_GENRES, CORPUS_GENRES
from genremap.labels.parser import find_label_files
from genremap.metrics.precision_recall import THRESHOLDS, GenreWordCounts, compute_precision_recall
from genremap.pages.registry import DEFAULT_RECIPE, RECIPES
from genremap.training.evaluation.cross_validation import ConfidenceEvaluation
from genremap.training.pages.calibration import apply_calibration
from genremap.training.pages.folds import assign_folds
from genremap.training.pages.recipes import get_recipe
from genremap.training.pages.scored_volumes import (
    ScoredVolume,
    compute_accuracy,
    compute_sample_weights,
    select_fully_labelled,
    select_mostly_decided,
)
from genremap.training.pages.trainer import FoldTrainer

TARGET_PRECISIONS = {"fiction": 0.97, "poetry": 0.96, "drama": 0.98}


def print_accuracy(scored_volumes, extra_ids):
    accuracy = compute_accuracy(scored_volumes)
    print(f"Words {100 * accuracy.word_accuracy:.2f}, pages {100 * accuracy.page_accuracy:.2f}")
    precision, recall = accuracy.compute_precision("words"), accuracy.compute_recall("words")
    for genre in BROAD_GENRES:
        print(f"  {genre}: precision {precision[genre]:.1%}, recall {recall[genre]:.1%}")
    print("training-extra:", compute_accuracy([s for s in scored_volumes if s[0].id in extra_ids]))
    print(accuracy.to_frame().head(10).to_string())


def print_filtered_recall(fold_results):
    """Cut each fold at the lowest threshold that gives the target precision on the other folds."""
    folds = np.repeat(np.arange(len(fold_results)), [len(fold.words) for fold in fold_results])
    words = np.concatenate([fold.words for fold in fold_results])
    for genre, target in TARGET_PRECISIONS.items():
        genre_index = CORPUS_GENRES.index(genre)
        confidence = np.concatenate([fold.confidence[:, genre_index] for fold in fold_results])
        counts = GenreWordCounts.from_confusions(words, genre_index)
        is_kept = np.zeros(len(folds), bool)
        for fold in range(len(fold_results)):
            precision, _ = compute_precision_recall(confidence, counts.apply_weights(folds != fold))
            threshold = THRESHOLDS[precision >= target].min(initial=np.inf)
            is_kept |= (folds == fold) & (confidence >= threshold)
        for name, mask in ((f"for {target:.0%}", is_kept), ("at 0.7", confidence >= 0.7)):
            correct = mask @ counts.true_positives
            print(
                f"{genre}, {name}: precision {correct / (mask @ counts.predicted_positives):.1%}, "
                f"recall {correct / counts.actual_positives.sum():.1%}"
            )


def print_report(trainer, scored_by_fold, extra_ids):
    """Print everything that follows from the out-of-fold predictions."""
    scored_volumes = [scored for fold in scored_by_fold for scored in fold]
    print_accuracy(select_fully_labelled(scored_volumes), extra_ids)
    calibrations = [
        trainer.recipe.fit_calibration([s for f in scored_by_fold if f is not fold for s in f])
        for fold in scored_by_fold
    ]
    pairs = list(zip(calibrations, scored_by_fold, strict=True))
    evaluation = ConfidenceEvaluation.from_folds([(c, select_fully_labelled(f)) for c, f in pairs])
    print(f"Calibration error {evaluation.calibration_error:.3f}")
    print_filtered_recall(evaluation.fold_results)
    populations = []
    for calibration, fold in pairs:
        results = apply_calibration(calibration, decided := select_mostly_decided(fold))
        weights = compute_sample_weights(decided, results.words)
        populations.append(msgspec.structs.replace(results, weights=weights))
    print_promises(list(zip((c.out_of_fold for c in calibrations), populations, strict=True)))


def cross_predict(trainer):
    """Return the out-of-fold predictions by fold, and print accuracy without line counts."""
    scored_by_fold, masked = [], []
    for fold in trainer.folds:
        model = trainer.fit_excluding(fold)
        scored_by_fold.append(trainer.predict_fold(model, fold))
        for volume, _ in select_fully_labelled(scored_by_fold[-1]):
            counts = volume.counts.to_dense().mask_features(MISSING_FEATURES_BY_SOURCE["ef"])
            masked.append(ScoredVolume(volume, model.predict(counts)))
    print("With only the counts in Extracted Features:", compute_accuracy(masked), flush=True)
    return scored_by_fold


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("more_data", type=Path, nargs="*")
    parser.add_argument("--recipe", choices=RECIPES, default=DEFAULT_RECIPE)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--random-folds", type=int, metavar="SEED")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("-o", "--output", type=Path)
    arguments = parser.parse_args()

    extra = arguments.data / "training-extra"
    trainer = FoldTrainer.from_data(
        [arguments.data / "training", extra, *arguments.more_data],
        get_recipe(arguments.recipe),
        extra / "folds.tsv",
        arguments.jobs,
        arguments.seed,
    )
    if arguments.random_folds is not None:
        folds = assign_folds(trainer.volumes, len(trainer.folds), arguments.random_folds)
        trainer = replace(trainer, volume_folds=folds)
    scored_by_fold = cross_predict(trainer)
    if arguments.output:
        scored_volumes = [scored for fold in scored_by_fold for scored in fold]
        trainer.build_model(trainer.fit_excluding(), scored_volumes).save(arguments.output)
    print_report(trainer, scored_by_fold, find_label_files(extra))


if __name__ == "__main__":
    main()
