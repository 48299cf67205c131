"""Printing accuracy as terminal tables."""

from rich import box
from rich.console import Console
from rich.table import Table

from genremap.core.array_types import FloatArray
from genremap.core.genres import BROAD_GENRES
from genremap.core.messages import format_count
from genremap.metrics.accuracy import Accuracy
from genremap.metrics.precision_recall import THRESHOLDS

_CONSOLE_WIDTH = 110
_THRESHOLD_INDICES = (0, 30, 50, 70, 90)


def print_accuracy(accuracy: Accuracy) -> None:
    """Print confusion matrices like Underwood's figures 5.1 and 5.2."""
    console = Console(width=_CONSOLE_WIDTH, markup=False, highlight=False)
    for unit in accuracy.units:
        title = f"By {unit}: true genres in rows, predicted in columns"
        table, recall = _create_table(title, *BROAD_GENRES, "recall"), accuracy.compute_recall(unit)
        for genre, row in zip(BROAD_GENRES, accuracy.get_confusion(unit), strict=True):
            table.add_row(genre, *(f"{count:,}" for count in row), _format_percent(recall[genre]))
        table.add_row("precision", *map(_format_percent, accuracy.compute_precision(unit).values()))
        console.print(table)
    console.print(f"Accuracy over {format_count(len(accuracy.ids), 'volume')}: {accuracy}")
    if "words" not in accuracy.units:
        console.print("Accuracy by words is unknown, because some maps have no word counts.")


def print_threshold_table(curves: dict[str, tuple[FloatArray, FloatArray]]) -> None:
    """Print each genre's precision and recall at a few of THRESHOLDS."""
    table = _create_table(
        "Precision / recall by words, by confidence threshold",
        *(f"{THRESHOLDS[index]:.2f}" for index in _THRESHOLD_INDICES),
    )
    for genre, (precision, recall) in curves.items():
        table.add_row(genre, *(f"{precision[i]:.1%} / {recall[i]:.1%}" for i in _THRESHOLD_INDICES))
    Console(width=_CONSOLE_WIDTH).print(table)


def _create_table(title: str, *columns: str) -> Table:
    table = Table("", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for column in columns:
        table.add_column(column, justify="right")
    return table


def _format_percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"
