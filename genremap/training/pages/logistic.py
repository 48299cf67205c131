"""Training the page scorer of the `paper` recipe: vocabulary selection and logistic regression."""

import warnings
from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from genremap.core.array_types import BoolArray, FloatArray
from genremap.core.counts import COUNTED_WORDS, OTHER_WORDS, WORD_CLASSES
from genremap.core.genres import GENRES
from genremap.pages.logistic_scorer import LogisticScorer, get_open_class_mask
from genremap.pages.structural_features import PageStatistics, compute_structural_features
from genremap.training.pages.dataset import LabelledVolume

VOCABULARY_SIZE = 1036
_CANDIDATES_PER_GENRE = 500
_L2_PENALTY = 100
_TOLERANCE = 1e-4
_ABSENT_GENRE_LOG_ODDS = -20.0


def select_vocabulary(volumes: Sequence[LabelledVolume]) -> tuple[str, ...]:
    """Return the word classes and the most frequent of each genre's top words (Underwood, 4.4).

    Genres have equal weight in the ranking, so that a word such as `8vo` is retained.
    """
    totals = sum(volume.targets.T.astype(np.float32) @ volume.counts.words for volume in volumes)
    frequencies = totals / np.maximum(np.sum(totals, axis=1, keepdims=True), 1)
    is_candidate = np.zeros(len(COUNTED_WORDS), bool)
    is_candidate[np.argsort(-frequencies, axis=1, kind="stable")[:, :_CANDIDATES_PER_GENRE]] = True
    is_word_class = np.isin(COUNTED_WORDS, WORD_CLASSES)
    ranking = np.lexsort((-frequencies.sum(axis=0), ~is_candidate, ~is_word_class))
    return tuple(COUNTED_WORDS[column] for column in sorted(ranking[:VOCABULARY_SIZE]))


def build_feature_matrices(
    volumes: Sequence[LabelledVolume], vocabulary: tuple[str, ...]
) -> tuple[sparse.csr_array, FloatArray]:
    """Return every page's relative word frequencies, and its structural features."""
    indices = {word: index for index, word in enumerate(vocabulary)}
    columns = [indices.get(word, indices[OTHER_WORDS]) for word in COUNTED_WORDS]
    projection = sparse.eye_array(len(vocabulary), dtype=np.float32, format="csr")[columns]
    words = sparse.vstack([volume.counts.words for volume in volumes], "csr", np.float32)
    words = words @ projection
    is_open_class = get_open_class_mask(vocabulary)
    structural_features = [
        compute_structural_features(PageStatistics.from_counts(v.counts.to_dense(), is_open_class))
        for v in volumes
    ]
    frequencies = sparse.diags_array(1 / np.maximum(words.sum(axis=1), 1)) @ words
    return frequencies, np.vstack(structural_features)


def fit_logistic(volumes: Sequence[LabelledVolume], jobs: int, seed: int) -> LogisticScorer:
    """Fit on the fully labelled volumes. The result depends on neither `jobs` nor `seed`."""
    volumes = [volume for volume in volumes if volume.is_fully_labelled]
    vocabulary = select_vocabulary(volumes)
    frequencies, structural_features = build_feature_matrices(volumes, vocabulary)
    masked = np.ma.masked_invalid(structural_features)
    word_means, structural_means = frequencies.mean(axis=0), masked.mean(axis=0).filled(0)
    word_variances = np.maximum(frequencies.power(2).mean(axis=0) - word_means**2, 0)
    means = np.r_[word_means, structural_means]
    standard_deviations = np.r_[np.sqrt(word_variances), masked.std(axis=0).filled(0)]
    standard_deviations[standard_deviations < 1e-6] = 1

    # Frequencies are scaled but not centred, which keeps them sparse and only shifts the intercept.
    centred = sparse.csr_array((masked - structural_means).filled(0))
    features = sparse.hstack([frequencies, centred], format="csr", dtype=np.float32)
    features.data /= standard_deviations.astype(np.float32)[features.indices]
    targets = np.concatenate([volume.targets for volume in volumes])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = Parallel(jobs, prefer="threads")(
            delayed(_fit_binary_model)(features, targets[:, index]) for index in range(len(GENRES))
        )
    weights, intercepts = (np.array(values).T for values in zip(*fitted, strict=True))
    intercepts += (means / standard_deviations)[: len(vocabulary)] @ weights[: len(vocabulary)]
    return LogisticScorer(vocabulary, means, standard_deviations, weights, intercepts)


def _fit_binary_model(features: sparse.csr_array, labels: BoolArray) -> tuple[FloatArray, float]:
    if labels.all() or not labels.any():
        intercept = -_ABSENT_GENRE_LOG_ODDS if labels.any() else _ABSENT_GENRE_LOG_ODDS
        return np.zeros(features.shape[1], np.float32), intercept
    model = LogisticRegression(alpha=_L2_PENALTY, tol=_TOLERANCE).fit(features, labels)
    return model.coef_[0], float(model.intercept_[0])
