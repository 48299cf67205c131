"""Classify a book's genre from its title alone, after Chen and Wang.

>>> titles.predict(["Poems on Several Occasions"], model="library")  # doctest: +SKIP
"""

from typing import TYPE_CHECKING

from genremap.core.lazy_import import create_lazy_getattr

if TYPE_CHECKING:
    from genremap.titles.distillation import distil as distil
    from genremap.titles.estimator import TitleClassifier as TitleClassifier
    from genremap.titles.evaluation import evaluate as evaluate
    from genremap.titles.model_loader import load_model as load_model
    from genremap.titles.prediction import predict as predict
    from genremap.titles.table_prediction import predict_file as predict_file
    from genremap.titles.training import train as train

_MODULE_BY_NAME = {
    "TitleClassifier": "estimator",
    "distil": "distillation",
    "evaluate": "evaluation",
    "load_model": "model_loader",
    "predict": "prediction",
    "predict_file": "table_prediction",
    "train": "training",
}
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_NAME)
