"""Progress, failures and the summary of a command over many volumes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genremap.core.messages import ProgressCallback, escape_control_characters

if TYPE_CHECKING:
    from genremap.batch.summary import RunSummary
    from genremap.sources.source import Skipped

_LOG_INTERVAL_SECONDS = 30
EXIT_PARTIAL_FAILURE = 1


@contextmanager
def show_progress(unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that counts `unit`, a plural noun: in a bar, or else in periodic lines."""
    start_time = time.monotonic()

    def format_progress(completed: int, total: int | None) -> str:
        rate = completed / max(time.monotonic() - start_time, 1e-9)
        text = f"{completed:,} of {total:,} {unit}" if total else f"{completed:,} {unit}"
        if rate >= 0.1:
            text += f", {rate:,.1f} a second"
        if total and completed:
            text += f", {timedelta(seconds=round((total - completed) / rate))} left"
        return text

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        columns = BarColumn(), "{task.description}"
        console = Console(stderr=True, soft_wrap=True)
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
        ) as bar:
            task = bar.add_task("starting", total=None)
            yield lambda completed, total: bar.update(
                task,
                completed=completed,
                total=total,
                description=format_progress(completed, total),
            )
        return

    last_log_time = start_time

    def log_progress(completed: int, total: int | None) -> None:
        nonlocal last_log_time
        if time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            click.echo(format_progress(completed, total), err=True)

    yield log_progress


def call_with_progress(function: Callable[..., RunSummary], **arguments: Any) -> RunSummary:
    """Call a public function over many volumes, and print its progress, failures and notices."""
    with show_progress("volumes") as progress:
        return function(
            progress=progress, on_failure=print_failure, on_notice=print_notice, **arguments
        )


def report_run(summary: RunSummary, written: str, output: Path) -> None:
    """Print that `written` went to `output`, and the rest of `summary`. Exit if a volume failed."""
    is_unchanged = summary.failures and not summary.succeeded
    message = "Wrote nothing." if is_unchanged else f"Wrote {written} to {output}."
    if summary.up_to_date:
        message += f" Already up to date: {summary.up_to_date:,}."
    click.echo(f"{escape_control_characters(message)} {summary.format_remainder()}")
    exit_on_failures(summary.failures)


def print_notice(message: str) -> None:
    """Print `message`, which may have several lines, with control characters escaped."""
    # The progress bar redirects sys.stderr, so that messages appear above it.
    print(escape_control_characters(message, keep_newlines=True), file=sys.stderr)


def print_failure(failure: object) -> None:
    """Print `failure`, which names its volume and its cause, on one line."""
    print_notice(f"Failed: {escape_control_characters(failure)}")


def exit_on_failures(failures: Sized) -> None:
    """Exit with status 1 if there are any `failures`."""
    if failures:
        raise SystemExit(EXIT_PARTIAL_FAILURE)


def print_skipped_files(skipped: Iterable[Skipped]) -> None:
    """Print the path and the reason of each skipped file, for a command that writes no table."""
    from genremap.batch.summary import format_skipped_item

    for item in skipped:
        print_notice(f"Skipped: {format_skipped_item(item)}")
