"""Volume-level confidence, and the precision and recall of a corpus filtered by it."""

from typing import NamedTuple

import msgspec
import numpy as np

from genremap.core.array_types import FloatArray
from genremap.metrics.precision_recall import THRESHOLDS
from genremap.pages.probabilities import compute_sigmoid


class Confidence(NamedTuple):
    """`precision` and `recall` describe a corpus of all volumes with at least `probability`."""

    probability: float
    precision: float
    recall: float


class ConfidenceModel(msgspec.Struct, frozen=True, rename={"feature_names": "signs"}):
    """Logistic regression for P(map is over 95% correct) or P(a genre is over 80% precise)."""

    feature_names: tuple[str, ...]
    weights: FloatArray
    intercept: float
    precision: FloatArray  # at each of THRESHOLDS
    recall: FloatArray

    def predict_probability(self, features: dict[str, float]) -> float:
        """Return the probability truncated to hundredths, as in Underwood's published maps."""
        values = [features[name] for name in self.feature_names]
        log_odds = self.intercept + float(self.weights @ values)
        return float(truncate_probabilities(compute_sigmoid(log_odds)))

    def get_confidence(self, probability: float) -> Confidence:
        """Return `probability` with the precision and recall at that threshold."""
        index = round(probability * len(THRESHOLDS))
        precision, recall = (
            round(float(curve[index]), 3) for curve in (self.precision, self.recall)
        )
        return Confidence(probability, precision, recall)


class OutOfFoldResults(msgspec.Struct, frozen=True):
    """Each training volume's results under a model that was trained without it."""

    confidence: FloatArray  # volumes x CORPUS_GENRES; NaN where no page was assigned the genre
    words: FloatArray  # volumes x true BROAD_GENRES x predicted BROAD_GENRES
    weights: FloatArray = msgspec.field(default_factory=lambda: np.ones(1))  # one, or per volume

    @property
    def sample_weights(self) -> FloatArray:
        """One weight per volume."""
        return np.broadcast_to(self.weights, len(self.words))


class Calibration(
    msgspec.Struct,
    frozen=True,
    rename={"inverse_temperature": "sharpness", "out_of_fold": "held_out"},
):
    """The parameters that are fitted on out-of-fold predictions."""

    inverse_temperature: float  # for Prediction.calibrate_probabilities
    confidence: dict[str, ConfidenceModel]  # for "overall" and each of CORPUS_GENRES
    out_of_fold: OutOfFoldResults


def truncate_probabilities(probabilities: FloatArray) -> FloatArray:
    """Round down to hundredths, with a maximum of 0.99."""
    return np.asarray(np.minimum(np.floor(probabilities * 100), 99) / 100)
