"""Evaluate a title model on labelled titles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.errors import InputError
from genremap.metrics.accuracy import compute_calibration_error
from genremap.titles.dataset import Table, read_labelled_titles
from genremap.titles.model import ModelSpec, load_model


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Accuracy metrics. `genres` has a row for each category."""

    titles: int  # the number of titles scored
    left_out: int  # the number excluded because they are in the model's training set
    accuracy: float
    top_3: float
    precision: float  # precision, recall and f1 are macro averages over the categories present
    recall: float
    f1: float
    calibration_error: float
    genres: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Evaluation on {self.titles:,} titles: {self}>"

    def __str__(self) -> str:
        return (
            f"accuracy {self.accuracy:.1%}, top 3 {self.top_3:.1%}; macro precision "
            f"{self.precision:.1%}, recall {self.recall:.1%}, F1 {self.f1:.1%}; "
            f"calibration error {self.calibration_error:.3f}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as JSON-serializable values."""
        return {**vars(self), "genres": self.genres.to_dict("index")}


def evaluate(table: Table, model: ModelSpec = None) -> Evaluation:
    """Score `model` on the titles of `table` that are not in its training set.

    A title whose category the model lacks counts as an error.
    """
    model, labelled = load_model(model), read_labelled_titles(table)
    unseen = labelled.exclude_hashes(model.training_hashes)
    if not len(unseen):
        raise InputError("the model trained on every one of these titles: evaluate it on others")
    if (known_mask := unseen.encode_labels(model.categories) >= 0).sum() == 0:
        raise InputError(
            f"no category of the table, such as {unseen.genres[0]!r}, is among the model's: "
            + "; ".join(model.categories)
        )
    categories = model.categories + unseen.select(~known_mask).get_categories()
    probabilities = model.predict_probabilities(unseen.titles)
    return compute_metrics(
        probabilities, unseen.encode_labels(categories), categories, len(labelled) - len(unseen)
    )


def compute_metrics(
    probabilities: FloatArray, labels: IntArray, categories: tuple[str, ...], left_out: int = 0
) -> Evaluation:
    """Compute the metrics of `probabilities` against `labels`, which index `categories`."""
    ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :3]
    predicted, category_indices = ranked[:, 0], np.arange(len(categories))
    precision, recall, f1, support = precision_recall_fscore_support(
        labels, predicted, labels=category_indices, average=None, zero_division=0
    )
    confusion = confusion_matrix(labels, predicted, labels=category_indices)
    genres = pd.DataFrame(
        {
            "titles": support.astype(int),
            "false_positives": confusion.sum(axis=0) - confusion.diagonal(),
            "false_negatives": confusion.sum(axis=1) - confusion.diagonal(),
            "precision": precision,
            "recall": recall,
            "f1": f1,
        },
        index=pd.Index(categories, name="genre"),
    )
    return Evaluation(
        titles=len(labels),
        left_out=left_out,
        accuracy=float(np.mean(predicted == labels)),
        top_3=float((ranked == labels[:, None]).any(axis=1).mean()),
        precision=float(precision[support > 0].mean()),
        recall=float(recall[support > 0].mean()),
        f1=float(f1[support > 0].mean()),
        calibration_error=compute_calibration_error(probabilities.max(axis=1), predicted == labels),
        genres=genres,
    )
