"""Map genre page by page in digitised books.

>>> genremap.classify("book.zip").to_frame()  # doctest: +SKIP
"""

from typing import TYPE_CHECKING

from genremap.core.errors import GenremapError as GenremapError
from genremap.core.lazy_import import create_lazy_getattr

if TYPE_CHECKING:
    from genremap.batch.classification import classify as classify
    from genremap.batch.classification import extract as extract
    from genremap.batch.explanation import explain as explain
    from genremap.batch.explanation import explain_model as explain_model
    from genremap.batch.runner import classify_all as classify_all
    from genremap.batch.runner import classify_each as classify_each
    from genremap.batch.runner import extract_all as extract_all
    from genremap.core.messages import InputWarning as InputWarning
    from genremap.corpus.audit.observed_precision import audit as audit
    from genremap.corpus.builder import build_corpus as build_corpus
    from genremap.corpus.export.matrix_files import (
        read_document_term_matrix as read_document_term_matrix,
    )
    from genremap.download.runner import download_volumes as download_volumes
    from genremap.labels.merge import merge_labels as merge_labels
    from genremap.lines.runner import write_lines as write_lines
    from genremap.lines.table import classify_lines as classify_lines
    from genremap.pages.maps.loader import read_maps as read_maps
    from genremap.pages.maps.serialization import read_map as read_map
    from genremap.pages.maps.table import read_volume_table as read_volume_table
    from genremap.pages.maps.table import write_volume_table as write_volume_table
    from genremap.pages.maps.volume_map import VolumeMap as VolumeMap
    from genremap.pages.model import load_model as load_model
    from genremap.report.writer import write_report as write_report
    from genremap.report.writer import write_validation_report as write_validation_report
    from genremap.review.server import review_server as review_server
    from genremap.training.estimator import PageGenreClassifier as PageGenreClassifier
    from genremap.training.evaluation.cross_validation import cross_validate as cross_validate
    from genremap.training.evaluation.map_scoring import score as score
    from genremap.training.lines.trainer import train_line_model as train_line_model
    from genremap.training.pages.fine_tuning import adapt as adapt
    from genremap.training.pages.trainer import train as train

_MODULES_BY_NAME = {
    "InputWarning": "core.messages",
    "PageGenreClassifier": "training.estimator",
    "VolumeMap": "pages.maps.volume_map",
    "audit": "corpus.audit.observed_precision",
    "build_corpus": "corpus.builder",
    "adapt": "training.pages.fine_tuning",
    "classify": "batch.classification",
    "classify_all": "batch.runner",
    "classify_each": "batch.runner",
    "classify_lines": "lines.table",
    "write_lines": "lines.runner",
    "train_line_model": "training.lines.trainer",
    "extract_all": "batch.runner",
    "cross_validate": "training.evaluation.cross_validation",
    "download_volumes": "download.runner",
    "explain": "batch.explanation",
    "explain_model": "batch.explanation",
    "extract": "batch.classification",
    "load_model": "pages.model",
    "merge_labels": "labels.merge",
    "read_document_term_matrix": "corpus.export.matrix_files",
    "read_volume_table": "pages.maps.table",
    "write_volume_table": "pages.maps.table",
    "read_map": "pages.maps.serialization",
    "read_maps": "pages.maps.loader",
    "review_server": "review.server",
    "score": "training.evaluation.map_scoring",
    "train": "training.pages.trainer",
    "write_report": "report.writer",
    "write_validation_report": "report.writer",
}
__getattr__ = create_lazy_getattr(__name__, _MODULES_BY_NAME)


def __dir__() -> list[str]:
    return sorted([*_MODULES_BY_NAME, "GenremapError"])
