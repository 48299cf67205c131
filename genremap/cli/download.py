"""The download command."""

from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.cli.progress_bar import show_progress
from genremap.cli.run_messages import exit_on_failures, print_notice
from genremap.core.messages import escape_control_characters


def _report_failure(failure: object) -> None:
    print_notice(f"Failed: {escape_control_characters(failure)}")


def _check_id_file(context: click.Context, argument: click.Parameter, path: Path) -> Path:
    if not path.exists():
        raise click.BadParameter(
            f"no file is named {str(path)!r}: give one with an id on each line"
        )
    return path


@click.command()
@click.argument("ids", type=options.FILE, callback=_check_id_file)
@click.option("-o", "--output", type=options.DIRECTORY, required=True, help="Save the files here.")
@click.option(
    "--source",
    type=click.Choice(["htrc", "internet-archive"], case_sensitive=False),
    default="htrc",
    show_default=True,
    help="HTRC Extracted Features, or the Internet Archive's OCR and catalogue record.",
)
@click.option("--base-url", metavar="URL", help="Use this address in place of the source's own.")
@click.option(
    "--delay",
    type=click.FloatRange(min=0),
    default=1.0,
    show_default=True,
    metavar="SECONDS",
    help="The minimum time between requests.",
)
def download(output: Path, **settings: Any) -> None:
    """Fetch volumes by id, ready for classify.

    IDS is a list, table or workset, as for --ids. A second run fetches only what is missing.
    This is the only command that contacts a library's servers.
    """
    with show_progress("volumes") as progress:
        summary = genremap.download_volumes(
            output=output, progress=progress, on_failure=_report_failure, **settings
        )
    for note in summary.notes:
        print_notice(f"Note: {escape_control_characters(note)}")
    message = f"Downloaded to {output}: {summary.downloaded_count:,}."
    if summary.existing_count:
        message += f" Already there: {summary.existing_count:,}."
    if summary.failures:
        message += f" Failed: {len(summary.failures):,}, listed in {summary.failure_table}"
    click.echo(message)
    exit_on_failures(summary.failures)
