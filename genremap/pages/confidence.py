"""Volume-level confidence and its features (Underwood 2015, section 5.3).

Feature names are stored in model files, so they must not change.
"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.genres import BROAD_GENRES, CORPUS_GENRES, GENRES, TO_BROAD
from genremap.core.volume import Record
from genremap.metrics.precision_recall import THRESHOLDS
from genremap.pages.prediction import Prediction, compute_sigmoid

OVERALL = "overall"
_FICTION_TAGS = {"Fiction", "Novel", "Short stories"}
_NONFICTION_TAGS = {
    *("Bibliographies", "Catalog", "Dictionary", "Encyclopedia", "Handbooks", "Indexes"),
    *("Legislation", "Directories", "Statistics", "Legal cases", "Legal articles", "Calendars"),
    *("Autobiography", "Biography", "Letters", "Essays", "Speeches"),
}
# Genre -> the catalogue tags that confirm it, a title word that confirms it, the tags that deny it.
_CATALOGUE_EVIDENCE = {
    "nonfiction": (_NONFICTION_TAGS, None, _FICTION_TAGS | {"Poetry", "Drama"}),
    "fiction": (_FICTION_TAGS, None, _NONFICTION_TAGS | {"Poetry", "Drama"}),
    "poetry": ({"Poetry"}, "poems", _NONFICTION_TAGS | {"Fiction", "Drama"}),
    "drama": ({"Drama"}, "plays", _NONFICTION_TAGS | {"Fiction", "Poetry"}),
}
_CONSISTENCY_FEATURES = ("maxratio", "rawflipratio", "smoothflips", "avggap", "maxprob")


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


def get_paper_feature_names(target: str) -> tuple[str, ...]:
    """Return Underwood's 13 features for OVERALL, or his 8 for one of CORPUS_GENRES."""
    if target == OVERALL:
        catalogue_features = [
            f"{verdict} main {genre}" for genre in CORPUS_GENRES for verdict in ("confirm", "deny")
        ]
        return (*catalogue_features, *_CONSISTENCY_FEATURES)
    return (f"confirm {target}", f"deny {target}", f"share {target}", *_CONSISTENCY_FEATURES)


def get_context_feature_names(target: str) -> tuple[str, ...]:
    """Return features of the unsmoothed scores, because smoothed probabilities saturate."""
    if target == OVERALL:
        return ("expected accuracy", "maxratio", "rawflipratio")
    return (f"expected {target}", f"word share {target}")


def compute_confidence_features(prediction: Prediction) -> dict[str, float]:
    """Return the features of every recipe and target, by name."""
    page_count, word_counts = len(prediction.genres), prediction.page_word_counts
    genre_page_counts = np.bincount(prediction.genres, minlength=len(GENRES))
    genre_page_counts[GENRES.index("non")] += genre_page_counts[GENRES.index("bio")]
    max_page_count = int(genre_page_counts.max())
    second, top = np.sort(prediction.smoothed, axis=1)[:, -2:].T
    assigned_scores = (prediction.scores @ TO_BROAD)[np.arange(page_count), prediction.broad_genres]
    broad_page_counts, broad_word_counts, expected_counts = (
        np.bincount(prediction.broad_genres, weights, len(BROAD_GENRES)).tolist()
        for weights in (None, word_counts, assigned_scores * word_counts)
    )
    total_word_count = sum(broad_word_counts)
    features = {
        "maxratio": max_page_count / page_count,
        "rawflipratio": _count_runs(prediction.scores.argmax(axis=1)) / page_count,
        "smoothflips": _count_runs(prediction.genres),
        "avggap": (top - second).sum() / page_count,
        "maxprob": top.sum() / page_count,
        "expected accuracy": _compute_logit(sum(expected_counts), total_word_count),
    }
    for genre_index, genre in enumerate(CORPUS_GENRES):
        is_main = broad_page_counts[genre_index] == max_page_count
        word_count = broad_word_counts[genre_index]
        is_confirmed, is_denied = _check_catalogue(prediction.record, genre)
        features |= {
            f"share {genre}": broad_page_counts[genre_index] / page_count,
            f"word share {genre}": _compute_logit(word_count, total_word_count),
            f"expected {genre}": _compute_logit(expected_counts[genre_index], word_count),
            f"confirm {genre}": is_confirmed,
            f"deny {genre}": is_denied,
            f"confirm main {genre}": is_confirmed and is_main,
            f"deny main {genre}": is_denied and is_main,
        }
    return {name: float(value) for name, value in features.items()}


def _check_catalogue(record: Record, genre: str) -> tuple[bool, bool]:
    """Return whether `record` confirms `genre`, and whether it denies it."""
    confirming_tags, title_word, denying_tags = _CATALOGUE_EVIDENCE[genre]
    is_in_title = title_word is not None and title_word in record.title.lower()
    is_confirmed = is_in_title or bool(record.genre_tags & confirming_tags)
    return is_confirmed, bool(record.genre_tags & denying_tags)


def _count_runs(genres: IntArray) -> int:
    return 1 + int(np.count_nonzero(genres[1:] != genres[:-1]))


def _compute_logit(count: float, total: float) -> float:
    fraction = min(max(count / max(total, 1), 0.001), 0.999)
    return math.log(fraction / (1 - fraction))
