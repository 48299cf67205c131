"""The commands that fetch and read volumes: download, classify, extract and lines."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.cli.reporting import (
    call_with_progress,
    exit_on_failures,
    print_failure,
    print_notice,
    print_skipped_files,
    report_run,
    show_progress,
)
from genremap.core.errors import Failure
from genremap.core.messages import escape_control_characters, format_count
from genremap.lines.line_types import LINE_TYPES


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
            output=output, progress=progress, on_failure=print_failure, **settings
        )
    for note in summary.notes:
        print_notice(f"Note: {escape_control_characters(note)}")
    message = f"Downloaded to {output}: {summary.downloaded_count:,}."
    if summary.existing_count:
        message += f" Already there: {summary.existing_count:,}."
    if summary.failures:
        message += f" Failed: {len(summary.failures):,}, listed in {summary.failure_table}"
    click.echo(escape_control_characters(message))
    exit_on_failures(summary.failures)


def _add_run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--overwrite",
            is_flag=True,
            help="Replace an edited output, or that of another volume; discard stored records.",
        ),
        click.option("--stubbytree", is_flag=True, help="Spread the output over subdirectories."),
        options.scheduler,
        options.shard,
        options.jobs,
        options.numbered_files,
        options.ids,
        options.metadata,
        options.inputs,
    ):
        command = option(command)
    return command


@click.command()
@click.option(
    "-o", "--output", type=options.DIRECTORY, help="Write a JSON map for each volume here."
)
@options.model
@_add_run_options
def classify(output: Path | None, **arguments: Any) -> None:
    """Map volumes by genre.

    An INPUT is a volume, or a directory to search. Without -o, each volume's sections are printed.
    With it, a second run builds only the maps that are missing or out of date.
    """
    if output:
        summary = call_with_progress(genremap.classify_all, output=output, **arguments)
        report_run(summary, format_count(summary.written, "map"), output)
    else:
        del arguments["stubbytree"], arguments["overwrite"]
        _print_maps(arguments)


@click.command()
@click.option("-o", "--output", type=options.DIRECTORY, required=True, help="Write the files here.")
@_add_run_options
def extract(output: Path, **arguments: Any) -> None:
    """Count the words and lines on each page, as .pg.tsv files."""
    summary = call_with_progress(genremap.extract_all, output=output, **arguments)
    report_run(summary, format_count(summary.written, "file"), output)


def _print_maps(arguments: dict[str, Any]) -> None:
    from rich.console import Console

    from genremap.pages.maps.rendering import render_terminal_strip

    console = Console()
    results = genremap.classify_each(on_notice=print_notice, **arguments)
    for result in results:
        if isinstance(result, Failure):
            print_failure(result)
            continue
        click.echo(escape_control_characters(result, keep_newlines=True))
        if console.is_terminal and not result.out_of_scope:
            console.print(render_terminal_strip(result, console.width))
    summary = results.summary
    print_skipped_files(summary.skipped)
    print_notice(
        f"Mapped {format_count(summary.succeeded, 'volume')}. {summary.format_remainder()}"
    )
    exit_on_failures(summary.failures)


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
    summary = call_with_progress(genremap.write_lines, output=output, **arguments)
    report_run(summary, f"the lines of {format_count(summary.written, 'volume')}", output)
