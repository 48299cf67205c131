"""Subgenre tags: one-vs-rest models on the word counts of whole volumes.

>>> tags.predict("books", tags.train("tags.csv", "books").model)  # doctest: +SKIP
"""

from typing import TYPE_CHECKING

from genremap.core.lazy_import import create_lazy_getattr

if TYPE_CHECKING:
    from genremap.tags.classifier import TagClassifier as TagClassifier
    from genremap.tags.model import load_model as load_model
    from genremap.tags.prediction import predict as predict
    from genremap.tags.prediction import write_predictions as write_predictions
    from genremap.tags.training import train as train

_MODULE_BY_NAME = {
    "TagClassifier": "classifier",
    "load_model": "model",
    "predict": "prediction",
    "train": "training",
    "write_predictions": "prediction",
}
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_NAME)
