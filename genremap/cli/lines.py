"""The lines and train-lines commands."""

from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.cli.progress_bar import show_progress
from genremap.cli.run_messages import exit_on_failures, print_failure, print_notice
from genremap.core.messages import escape_control_characters, format_count
from genremap.lines.line_types import LINE_TYPES


@click.command()
@options.inputs
@click.option(
    "-o", "--output", type=options.FILE, required=True, help="A .csv, .tsv or .parquet file."
)
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="TYPE",
    help=f"Only lines of this type: {', '.join(LINE_TYPES)}. May be repeated.",
)
@click.option("--model", type=options.EXISTING_FILE, help="A model from train-lines.")
@options.ids
@options.numbered_files
@options.jobs
@options.shard
@options.scheduler
def lines(output: Path, **arguments: Any) -> None:
    """Label each line as prose, verse, drama, footnote, and so on.

    An INPUT is a volume, or a directory to search. The table has one row for each non-empty line.
    """
    with show_progress("volumes") as progress:
        summary = genremap.write_lines(
            output=output,
            progress=progress,
            on_failure=print_failure,
            on_notice=print_notice,
            **arguments,
        )
    click.echo(
        f"Wrote the lines of {format_count(summary.written, 'volume')} "
        f"to {escape_control_characters(output)}. {summary.format_remainder()}"
    )
    exit_on_failures(summary.failures)


@click.command("train-lines")
@options.inputs
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option(
    "--labels",
    type=options.EXISTING_FILE,
    multiple=True,
    help="A table with the columns htid, page, line and type. May be repeated.",
)
@click.option(
    "--steps", type=click.IntRange(min=1), metavar="N", help="[default: by the amount of data]"
)
@options.seed
def train_lines(output: Path, **arguments: Any) -> None:
    """Train a line model on TEI files and on volumes with labelled lines."""
    with show_progress("steps") as progress:
        model = genremap.train_line_model(output=output, progress=progress, **arguments)
    click.echo(
        f"Wrote {escape_control_characters(output)}, "
        f"trained on {format_count(len(model.trained_on), 'book')}."
    )
