"""Cross-validate one tag by author, beside a baseline that sees only the date."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from genremap.core.array_types import BoolArray, FloatArray
from genremap.tags.classifier import Splits, TagClassifier

# Date predicts a tag "as well" if its AUC is within this margin of the words' AUC.
_DATE_AUC_MARGIN = 0.05
_MIN_INFORMATIVE_AUC = 0.6
_MIN_RELIABLE_VOLUME_COUNT = 20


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
