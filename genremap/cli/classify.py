"""The classify and extract commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.cli.progress_bar import show_progress
from genremap.cli.run_messages import (
    exit_on_failures,
    print_failure,
    print_notice,
    print_skipped_files,
)
from genremap.core.errors import Failure
from genremap.core.messages import escape_control_characters, format_count


def _add_run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--overwrite",
            is_flag=True,
            help="Replace the output of another volume with the same id; discard stored records.",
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
        _write_outputs(genremap.classify_all, "map", output, arguments)
    else:
        del arguments["stubbytree"], arguments["overwrite"]
        _print_maps(arguments)


@click.command()
@click.option("-o", "--output", type=options.DIRECTORY, required=True, help="Write the files here.")
@_add_run_options
def extract(output: Path, **arguments: Any) -> None:
    """Count the words and lines on each page, as .pg.tsv files."""
    _write_outputs(genremap.extract_all, "file", output, arguments)


def _write_outputs(
    function: Callable[..., Any], noun: str, output: Path, arguments: dict[str, Any]
) -> None:
    with show_progress("volumes") as progress:
        summary = function(
            output=output,
            progress=progress,
            on_failure=print_failure,
            on_notice=print_notice,
            **arguments,
        )
    message = f"Wrote {format_count(summary.written, noun)} to {escape_control_characters(output)}."
    if summary.up_to_date:
        message += f" Already up to date: {summary.up_to_date:,}."
    click.echo(f"{message} {summary.format_remainder()}")
    exit_on_failures(summary.failures)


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
