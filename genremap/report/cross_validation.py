"""Write a self-contained HTML report on a cross-validation."""

from pathlib import Path

from genremap.core.genres import BROAD_GENRES, CORPUS_GENRES
from genremap.io.output_guard import HTML_REPORT, check_output_file
from genremap.metrics.accuracy import UNITS
from genremap.report.charts import render_curves_chart
from genremap.report.rendering import write_page
from genremap.training.evaluation.cross_validation import CrossValidation

_WORST_VOLUME_COUNT = 20


def write_validation_report(result: CrossValidation, output: str | Path) -> None:
    """Write confusion matrices, the worst volumes and, if confidence was evaluated, its curves."""
    path = check_output_file(output, HTML_REPORT)
    accuracy, evaluation = result.accuracy, result.confidence
    confusion_by_id = dict(zip(accuracy.ids, accuracy.confusions["words"], strict=True))
    worst_rows = accuracy.to_frame().head(_WORST_VOLUME_COUNT).itertuples()
    curves = evaluation and {
        genre: (*evaluation.compute_curve(genre), None) for genre in CORPUS_GENRES
    }
    write_page(
        "validation.html",
        path,
        result=result,
        genres=BROAD_GENRES,
        units=UNITS,
        curves=curves and render_curves_chart(curves),
        worst_volumes=[
            (row, confusion_by_id[str(row.Index)]) for row in worst_rows if row.wrong_words
        ],
    )
