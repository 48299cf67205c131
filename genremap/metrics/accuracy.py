"""Confusion matrices over the five broad genres, by pages and by words, and calibration error."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.genres import BROAD_GENRES, BROAD_OF_GENRE, CORPUS_GENRES

if TYPE_CHECKING:
    import pandas as pd

type Unit = Literal["words", "pages"]
UNITS: tuple[Unit, ...] = ("words", "pages")
_BIN_COUNT = 15


@dataclass(frozen=True, repr=False)
class Accuracy:
    """One confusion matrix per volume and unit, and the metrics derived from them."""

    ids: list[str]
    confusions: dict[Unit, FloatArray]  # volumes x true genre x predicted genre

    @classmethod
    def from_predictions(
        cls, volumes: Iterable[tuple[str, IntArray, IntArray, FloatArray]]
    ) -> Accuracy:
        """Take each volume's id, true and predicted indices in GENRES, and page word counts."""
        genre_count = len(BROAD_GENRES)
        ids, pages, words = [], [], []
        for volume_id, true_genres, predicted_genres, word_counts in volumes:
            cells = BROAD_OF_GENRE[true_genres] * genre_count + BROAD_OF_GENRE[predicted_genres]
            ids.append(volume_id)
            pages.append(np.bincount(cells, minlength=genre_count**2))
            words.append(np.bincount(cells, word_counts, minlength=genre_count**2))
        shape = (len(ids), genre_count, genre_count)
        return cls(ids, {"words": np.reshape(words, shape), "pages": np.reshape(pages, shape)})

    @property
    def page_accuracy(self) -> float:
        """The fraction of pages with the correct broad genre."""
        confusion = self.get_confusion("pages")
        return float(np.trace(confusion) / confusion.sum())

    @property
    def word_accuracy(self) -> float | None:
        """The fraction of words on those pages, or None unless every volume has word counts."""
        confusion = self.get_confusion("words")
        return float(np.trace(confusion) / confusion.sum()) if confusion.any() else None

    @property
    def units(self) -> list[Unit]:
        """The units for which there are counts."""
        return [unit for unit in UNITS if self.confusions[unit].any()]

    def get_confusion(self, unit: Unit) -> IntArray:
        """Return true genres x predicted genres, summed over the volumes."""
        return np.asarray(self.confusions[unit].sum(axis=0).astype(np.int64))

    def compute_precision(self, unit: Unit) -> dict[str, float | None]:
        """Return precision by genre, with None for a genre that was never predicted."""
        return _compute_diagonal_fractions(self.get_confusion(unit).T)

    def compute_recall(self, unit: Unit) -> dict[str, float | None]:
        """Return recall by genre, with None for a genre that never occurs."""
        return _compute_diagonal_fractions(self.get_confusion(unit))

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per volume, by decreasing number of misclassified words."""
        import pandas as pd

        frame = pd.DataFrame(index=pd.Index(self.ids, name="htid"))
        for unit, confusions in self.confusions.items():
            frame[unit] = confusions.sum(axis=(1, 2)).astype(int)
            frame[f"wrong_{unit}"] = frame[unit] - confusions.trace(axis1=1, axis2=2).astype(int)
        confusions = self.confusions[self.units[0]]
        frame["true"] = np.take(BROAD_GENRES, confusions.sum(axis=2).argmax(axis=1))
        frame["predicted"] = np.take(BROAD_GENRES, confusions.sum(axis=1).argmax(axis=1))
        return frame.sort_values(f"wrong_{self.units[0]}", ascending=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures that `--json` writes."""
        return {
            "volumes": len(self.ids),
            "page_accuracy": self.page_accuracy,
            "word_accuracy": self.word_accuracy,
            "genres": BROAD_GENRES,
            **{
                f"by_{unit}": {
                    "confusion": self.get_confusion(unit).tolist(),
                    "precision": self.compute_precision(unit),
                    "recall": self.compute_recall(unit),
                }
                for unit in UNITS
            },
        }

    def __str__(self) -> str:
        pages = f"{self.page_accuracy:.1%} of pages"
        return f"{self.word_accuracy:.1%} of words, {pages}" if "words" in self.units else pages

    def __repr__(self) -> str:
        return f"<Accuracy over {len(self.ids):,} volumes: {self}>"


def get_dominant_genre_indices(word_counts: FloatArray) -> IntArray:
    """Return each volume's index in CORPUS_GENRES, from volumes x BROAD_GENRES.

    A volume that is mostly paratext, such as a catalogue, counts as nonfiction.
    """
    return np.asarray(word_counts.argmax(axis=1) % len(CORPUS_GENRES))


def _compute_diagonal_fractions(confusion: IntArray) -> dict[str, float | None]:
    return {
        genre: float(row[index] / row.sum()) if row.any() else None
        for index, (genre, row) in enumerate(zip(BROAD_GENRES, confusion, strict=True))
    }


def compute_calibration_error(
    probabilities: FloatArray, is_correct: FloatArray | BoolArray
) -> float:
    """Return the mean absolute gap between probability and accuracy, over equal-width bins."""
    bin_indices = np.minimum(probabilities * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    gaps = np.bincount(bin_indices, probabilities - is_correct)
    return float(np.abs(gaps).sum() / len(probabilities))
