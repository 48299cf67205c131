"""Fitting probabilities and confidence on out-of-fold predictions (Underwood 2015, 5.3)."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from genremap.core.array_types import BoolArray, FloatArray
from genremap.core.genres import BROAD_OF_GENRE, CORPUS_GENRES, GENRES, TO_BROAD
from genremap.metrics.precision_recall import (
    GenreWordCounts,
    smooth_curves,
)
from genremap.pages.confidence import (
    OVERALL,
    Calibration,
    ConfidenceModel,
    OutOfFoldResults,
    compute_confidence_features,
    truncate_probabilities,
)
from genremap.pages.prediction import compute_sigmoid, scale_temperature
from genremap.training.pages.scored_volumes import (
    ScoredVolume,
    compute_accuracy,
    compute_sample_weights,
    select_fully_labelled,
    select_mostly_decided,
)

_MIN_MAP_ACCURACY = 0.95
_MIN_GENRE_PRECISION = 0.80
_CONFIDENCE_FOLD_COUNT = 20
_MERGE_BIO_INTO_NON = np.array([GENRES.index("non" if code == "bio" else code) for code in GENRES])


def fit_calibration(
    scored_volumes: Sequence[ScoredVolume],
    get_feature_names: Callable[[str], tuple[str, ...]],
    penalty: float,
) -> Calibration:
    """Fit the temperature and the confidence models, whose L2 strength is `penalty`."""
    scored_volumes = select_mostly_decided(scored_volumes)
    features = [compute_confidence_features(scored.prediction) for scored in scored_volumes]
    confusions = compute_accuracy(scored_volumes).confusions
    weights = compute_sample_weights(scored_volumes, confusions["words"])

    def fit_target(
        target: str, is_used: BoolArray, is_reliable: BoolArray, counts: GenreWordCounts
    ) -> tuple[ConfidenceModel, FloatArray]:
        names = get_feature_names(target)
        inputs = np.array([[volume[name] for name in names] for volume in features])
        samples = inputs[is_used], is_reliable[is_used], weights[is_used], penalty
        confidence = np.full(len(inputs), np.nan)
        confidence[is_used] = _cross_predict(*samples)
        curves = smooth_curves(confidence, counts.apply_weights(weights))
        return ConfidenceModel(names, *_fit_logistic(*samples), *curves), confidence

    # Whole-map accuracy depends on every page. Labels for a whole volume do not reach its ends.
    is_full = np.array([v.is_fully_labelled or v.is_miscellany for v, _ in scored_volumes])
    correct_counts = np.array(list(map(_count_correct_words, scored_volumes)))
    word_counts = confusions["words"].sum(axis=(1, 2))
    fitted = {
        OVERALL: fit_target(
            OVERALL,
            is_full,
            correct_counts > _MIN_MAP_ACCURACY * word_counts,
            GenreWordCounts(correct_counts, word_counts, correct_counts).apply_weights(is_full),
        )
    }
    for genre_index, genre in enumerate(CORPUS_GENRES):
        pages = GenreWordCounts.from_confusions(confusions["pages"], genre_index)
        fitted[genre] = fit_target(
            genre,
            pages.predicted_positives > 0,
            pages.true_positives > _MIN_GENRE_PRECISION * pages.predicted_positives,
            GenreWordCounts.from_confusions(confusions["words"], genre_index),
        )
    genre_confidence = np.array([fitted[genre][1] for genre in CORPUS_GENRES]).T
    return Calibration(
        _fit_inverse_temperature(select_fully_labelled(scored_volumes)),
        {target: model for target, (model, _) in fitted.items()},
        OutOfFoldResults(genre_confidence, confusions["words"].astype(np.float32), weights),
    )


def apply_calibration(
    calibration: Calibration, scored_volumes: Sequence[ScoredVolume]
) -> OutOfFoldResults:
    """Return the confidence that `calibration` gives each volume, with its confusion matrix."""
    confidence = np.full((len(scored_volumes), len(CORPUS_GENRES)), np.nan)
    for row, (_, prediction) in zip(confidence, scored_volumes, strict=True):
        features = compute_confidence_features(prediction)
        for genre_index, genre in enumerate(CORPUS_GENRES):
            if genre_index in prediction.broad_genres:
                row[genre_index] = calibration.confidence[genre].predict_probability(features)
    return OutOfFoldResults(confidence, compute_accuracy(scored_volumes).confusions["words"])


def _count_correct_words(scored: ScoredVolume) -> float:
    """Count by Underwood's rule for whole maps, which tells the kinds of paratext apart."""
    true_genres, is_decided = scored.resolve_labels()
    is_correct = _MERGE_BIO_INTO_NON[true_genres] == _MERGE_BIO_INTO_NON[scored.prediction.genres]
    return float(scored.prediction.page_word_counts @ (is_correct & is_decided))


def _fit_inverse_temperature(scored_volumes: Sequence[ScoredVolume]) -> float:
    probabilities = np.vstack([scored.prediction.smoothed for scored in scored_volumes]) @ TO_BROAD
    true_genres = np.concatenate([scored.volume.genres for scored in scored_volumes])
    one_hot = np.eye(TO_BROAD.shape[1])[BROAD_OF_GENRE[true_genres]]

    # Log loss would be dominated by a few volumes that are confidently wrong throughout.
    def compute_brier_score(inverse_temperature: float) -> float:
        scaled = scale_temperature(probabilities, inverse_temperature)
        return float(np.square(scaled - one_hot).sum())

    return float(minimize_scalar(compute_brier_score, bounds=(0.05, 3), options={"xatol": 1e-3}).x)


def _fit_logistic(
    inputs: FloatArray, labels: BoolArray, weights: FloatArray, penalty: float
) -> tuple[FloatArray, float]:
    """Return coefficients and an intercept for unstandardized `inputs`."""
    if labels.all() or not labels.any():
        odds = (labels.sum() + 1) / ((~labels).sum() + 1) if len(labels) else 1e-3
        return np.zeros(inputs.shape[1]), float(np.log(odds))
    scaler = StandardScaler().fit(inputs)
    model = LogisticRegression(alpha=penalty)
    model.fit(scaler.transform(inputs), labels, weights / weights.mean())
    coefficients = model.coef_[0] / scaler.scale_
    return coefficients, float(model.intercept_[0] - coefficients @ scaler.mean_)


def _cross_predict(
    inputs: FloatArray, labels: BoolArray, weights: FloatArray, penalty: float
) -> FloatArray:
    """Return each volume's confidence from a confidence model that was fitted without it."""
    probabilities = np.full(len(inputs), 0.5)
    if len(inputs) > 1:
        splitter = GroupKFold(min(_CONFIDENCE_FOLD_COUNT, len(inputs)))
        for train, test in splitter.split(inputs, groups=np.arange(len(inputs))):
            coefficients, intercept = _fit_logistic(
                inputs[train], labels[train], weights[train], penalty
            )
            probabilities[test] = compute_sigmoid(inputs[test] @ coefficients + intercept)
    return truncate_probabilities(probabilities)
