"""Progress output on stderr: a bar in a terminal, and a periodic log line otherwise."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import click

from genremap.core.messages import ProgressCallback

_LOG_INTERVAL_SECONDS = 30


@contextmanager
def show_progress(unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that displays progress, counted in `unit` (a plural noun)."""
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
