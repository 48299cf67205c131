"""A scikit-learn estimator that predicts overlapping tags, and its cross-validation by author."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler, normalize
from sklearn.utils.validation import check_is_fitted, validate_data

from genremap.core.array_types import BoolArray, FloatArray, IntArray

type Splits = list[tuple[IntArray, IntArray]]

_MAX_EXACT_SOLVER_ROWS = 3000  # the exact solver's time is quadratic in the number of rows
# Date predicts a tag "as well" if its AUC is within this margin of the words' AUC.
_DATE_AUC_MARGIN = 0.05
_MIN_INFORMATIVE_AUC = 0.6
_MIN_RELIABLE_VOLUME_COUNT = 20


class TagClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One-vs-rest ridge classifiers on log term frequencies, with calibrated probabilities.

    `X` is a document-term matrix of counts. `y` is a 0/1 matrix with one column per tag, or a 0/1
    vector. The features are the `max_terms` terms with the highest document frequency. Each tag
    has one ridge model with penalty `alpha` per value of `weight_powers`, in which the standardized
    features are weighted by that power of their correlation with the tag. A logistic regression,
    fitted on `cv` inner folds, combines their scores into a probability.
    """

    def __init__(
        self,
        max_terms: int = 8000,
        alpha: float = 1.0,
        weight_powers: tuple[float, ...] = (0.0, 1.0),
        cv: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.max_terms = max_terms
        self.alpha = alpha
        self.weight_powers = weight_powers
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit one model per tag. Inner folds never split the rows that share a `groups` value."""
        counts, labels = validate_data(self, X, y, accept_sparse="csr", multi_output=True)
        if not np.isin(labels, (0, 1)).all():
            raise ValueError("y must contain only 0 and 1, with one column per tag")
        self.classes_ = np.arange(2 if labels.ndim == 1 else labels.shape[1])
        self.is_multilabel_ = labels.ndim == 2
        document_frequencies = sparse.csr_array(counts).count_nonzero(axis=0)
        ranking = np.argsort(-document_frequencies, kind="stable")
        self.term_indices_ = np.sort(ranking[: self.max_terms])
        scaler = StandardScaler(copy=False)
        features = scaler.fit_transform(compute_features(counts[:, self.term_indices_]))
        models = [
            self._fit_tag(features, tag_labels, groups)
            for tag_labels in labels.astype(bool).reshape(len(labels), -1).T
        ]
        coef, intercepts, self.standardized_coef_ = map(np.array, zip(*models, strict=True))
        self.coef_ = coef / scaler.scale_
        self.intercept_ = intercepts - self.coef_ @ scaler.mean_
        return self

    def decision_function(self, X: Any) -> FloatArray:
        """Return the calibrated log odds, in the shape of `y`."""
        check_is_fitted(self)
        counts = validate_data(self, X, accept_sparse="csr", reset=False)
        log_odds = compute_features(counts[:, self.term_indices_]) @ self.coef_.T + self.intercept_
        return np.asarray(log_odds if self.is_multilabel_ else log_odds[:, 0])

    def predict_proba(self, X: Any) -> FloatArray:
        """Return one probability column per tag or, for a vector `y`, per class."""
        probabilities = np.asarray(expit(self.decision_function(X)))
        return probabilities if self.is_multilabel_ else np.c_[1 - probabilities, probabilities]

    def predict(self, X: Any) -> IntArray:
        """Return 1 where a tag's probability exceeds 0.5, and 0 elsewhere."""
        return (self.decision_function(X) > 0).astype(int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.multi_class, tags.classifier_tags.multi_label = False, True
        return tags

    def _fit_tag(
        self, features: FloatArray, labels: BoolArray, groups: Any
    ) -> tuple[FloatArray, float, FloatArray]:
        """Return a tag's calibrated coefficients and intercept, and mean ridge coefficients."""
        if labels.all() or not labels.any():
            raise ValueError("each column of y must contain both 0 and 1")
        splits = create_splits(labels, groups, self.cv, self.random_state)
        scores = np.zeros((len(labels), len(self.weight_powers)))
        # With too few groups to split, calibration falls back to the training scores.
        for train, test in splits or [(np.arange(len(labels)),) * 2]:
            coef, intercepts = self._fit_ridge_models(features[train], labels[train])
            scores[test] = features[test] @ coef.T + intercepts
        slopes, offset = _fit_calibration(scores, labels)
        coef, intercepts = self._fit_ridge_models(features, labels)
        return slopes @ coef, float(slopes @ intercepts) + offset, coef.mean(axis=0)

    def _fit_ridge_models(
        self, features: FloatArray, labels: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return coefficients on `features`, and an intercept, for each weight power."""
        targets = np.where(labels, 1, -1).astype(np.float32)
        correlations = np.abs((targets - targets.mean()) @ features)
        solver = "cholesky" if len(labels) <= _MAX_EXACT_SOLVER_ROWS else "lsqr"
        coef, intercepts = [], []
        for power in self.weight_powers:
            weights = correlations**power
            # With weights of unit length, alpha has the same scale for any number of terms.
            weights /= np.linalg.norm(weights) or 1
            ridge = Ridge(self.alpha, solver=solver, copy_X=False).fit(features * weights, targets)
            coef.append(ridge.coef_ * weights)
            intercepts.append(ridge.intercept_)
        return np.array(coef), np.array(intercepts)


def compute_features(counts: Any) -> FloatArray:
    """Return `log(1 + counts)` as a dense array whose rows have unit Euclidean length."""
    return np.asarray(normalize(sparse.csr_array(counts, dtype=np.float32).log1p()).toarray())


def create_splits(labels: BoolArray, groups: Any, fold_count: int, seed: int | None) -> Splits:
    """Return up to `fold_count` stratified, grouped folds with both classes in each training set.

    The result is empty if the groups do not allow that.
    """
    groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
    group_counts = [len(set(groups[labels == value])) for value in (False, True)]
    for count in range(min(fold_count, *group_counts), 1, -1):
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        splits = [split for split in splitter.split(labels, labels, groups) if len(split[1])]
        if all(len(set(labels[train])) == 2 for train, _ in splits):
            return splits
    return []


def _fit_calibration(scores: FloatArray, labels: BoolArray) -> tuple[FloatArray, float]:
    """Return the slopes and offset of a logistic regression on the columns of `scores`."""
    # Out-of-fold scores of noise can be anticorrelated with the labels: do not invert the model.
    is_informative = scores[labels].mean(axis=0) > scores[~labels].mean(axis=0)
    scale = is_informative / (float(scores.std()) or 1.0)
    sigmoid = LogisticRegression().fit(scores * scale, labels)
    return sigmoid.coef_[0] * scale, float(sigmoid.intercept_[0])


class DateBaseline(NamedTuple):
    """The scores of a model of the year alone, and the words' AUC on the same, dated volumes."""

    accuracy: float
    auc: float
    word_auc: float


class TagScore(NamedTuple):
    """Out-of-fold scores of one tag. `majority_accuracy` is that of the commoner answer."""

    tag: str
    positive_count: int
    negative_count: int
    accuracy: float
    majority_accuracy: float
    auc: float
    date_baseline: DateBaseline | None  # None if too few volumes are dated

    def iter_warnings(self) -> Iterator[str]:
        """Yield the reasons to distrust this tag's model."""
        date = self.date_baseline
        if date and date.auc >= max(date.word_auc - _DATE_AUC_MARGIN, _MIN_INFORMATIVE_AUC):
            yield (
                f"date alone predicts {self.tag} about as well as the words do, or better (AUC "
                f"{date.auc:.2f} against {date.word_auc:.2f} on the dated volumes), so the model "
                "may have learnt the period. "
                "Add volumes of the same years with and without the tag."
            )
        if self.auc < _MIN_INFORMATIVE_AUC:
            yield f"the words predict {self.tag} little better than chance (AUC {self.auc:.2f})."
        if min(self.positive_count, self.negative_count) < _MIN_RELIABLE_VOLUME_COUNT:
            yield (
                f"{self.positive_count:,} volumes have the tag {self.tag} and "
                f"{self.negative_count:,} do not. With fewer than {_MIN_RELIABLE_VOLUME_COUNT} "
                "of either, its scores and probabilities are unreliable."
            )


def predict_out_of_fold(
    classifier: TagClassifier, counts: Any, labels: BoolArray, groups: Any, splits: Splits
) -> FloatArray:
    """Return each row's probability from a clone of `classifier` fitted on the other folds."""
    probabilities = np.zeros(len(labels))
    for train, test in splits:
        fitted = clone(classifier).fit(counts[train], labels[train], groups[train])
        probabilities[test] = fitted.predict_proba(counts[test])[:, 1]
    return probabilities


def score_tag(
    tag: str, labels: BoolArray, probabilities: FloatArray, years: Sequence[int], splits: Splits
) -> TagScore:
    """Score the out-of-fold `probabilities`. An unknown year is 0."""
    positive_count, negative_count = int(labels.sum()), int((~labels).sum())
    return TagScore(
        tag,
        positive_count,
        negative_count,
        float(np.mean((probabilities > 0.5) == labels)),
        max(positive_count, negative_count) / len(labels),
        float(roc_auc_score(labels, probabilities)),
        _score_date_baseline(labels, probabilities, np.array(years, float)[:, None], splits),
    )


def _score_date_baseline(
    labels: BoolArray, word_probabilities: FloatArray, years: FloatArray, splits: Splits
) -> DateBaseline | None:
    is_dated = years[:, 0] > 0
    probabilities = np.zeros(len(labels))
    # Splines let the baseline fit a vogue that both starts and ends within the period.
    model = make_pipeline(SplineTransformer(n_knots=8), LogisticRegression(alpha=0.1))
    for train, test in splits:
        train = train[is_dated[train]]
        if len(set(labels[train])) < 2:
            return None
        probabilities[test] = model.fit(years[train], labels[train]).predict_proba(years[test])[
            :, 1
        ]
    labels, probabilities = labels[is_dated], probabilities[is_dated]
    return DateBaseline(
        float(np.mean((probabilities > 0.5) == labels)),
        float(roc_auc_score(labels, probabilities)),
        float(roc_auc_score(labels, word_probabilities[is_dated])),
    )
