"""The tags commands."""

from pathlib import Path
from typing import Any

import click

from genremap import tags as tags_api
from genremap.cli import options
from genremap.cli.corpus import GENRE_METAVAR
from genremap.cli.reporting import (
    call_with_progress,
    exit_on_failures,
    print_failure,
    print_notice,
    print_skipped_files,
    report_run,
    show_progress,
)
from genremap.core.messages import escape_control_characters, format_count

_page_model_option = click.option(
    "--page-model", metavar="NAME|PATH", help="The model that maps pages, as for classify --model."
)


@click.group()
def tags() -> None:
    """Learn and predict subgenres, or any tags of whole volumes."""


@tags.command()
@click.argument("tags", type=options.EXISTING_FILE, metavar="TAGS.csv")
@options.inputs
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option(
    "--genre", metavar=GENRE_METAVAR, help="Count only these pages.  [default: all but paratext]"
)
@click.option("--folds", type=click.IntRange(min=2), default=10, show_default=True, metavar="N")
@options.metadata
@_page_model_option
@options.numbered_files
@options.seed
@options.jobs
def train(output: Path, **arguments: Any) -> None:
    """Learn tags from a table, and cross-validate them by author.

    TAGS.csv has the columns htid and tags (separated by ;), and optionally author and year. An
    empty tags cell is a volume with no tag. An INPUT is a volume, or a directory to search.
    """
    with show_progress("volumes") as progress:
        result = tags_api.train(
            output=output, progress=progress, on_notice=print_notice, **arguments
        )
    summary = result.run_summary
    print_skipped_files(summary.skipped)
    for failure in summary.failures:
        print_failure(failure)
    message = f"{result}\nWrote {output}. {summary.format_remainder()}"
    click.echo(escape_control_characters(message, keep_newlines=True))
    exit_on_failures(summary.failures)


@tags.command()
@options.inputs
@click.option("--model", type=options.EXISTING_FILE, required=True, help="From tags train.")
@click.option("-o", "--output", type=options.FILE, required=True, help="A .csv or .parquet file.")
@options.ids
@options.metadata
@_page_model_option
@options.numbered_files
@options.jobs
def predict(output: Path, **arguments: Any) -> None:
    """Write each volume's probability of each tag.

    An INPUT is a volume, or a directory to search.
    """
    summary = call_with_progress(tags_api.write_predictions, output=output, **arguments)
    report_run(summary, format_count(summary.written, "row"), output)
