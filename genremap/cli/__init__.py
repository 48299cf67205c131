"""The command line: a thin layer over the Python API. Commands import it only when they run."""

import io
import os
import sys
import warnings
from typing import Any

import click

from genremap.cli import corpus, explain, review, tags, titles, train, volumes
from genremap.core.errors import GenremapError
from genremap.core.messages import InputWarning, escape_control_characters
from genremap.core.process_setup import SINGLE_THREAD_ENVIRONMENT, configure_garbage_collector

EXIT_USAGE_ERROR = 2


class _ErrorReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GenremapError as error:
            click.echo(f"Error: {escape_control_characters(error, keep_newlines=True)}", err=True)
            ctx.exit(EXIT_USAGE_ERROR)


def _format_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> str:
    label = "Warning" if issubclass(category, InputWarning) else category.__name__
    return f"{label}: {escape_control_characters(message, keep_newlines=True)}\n"


@click.group(cls=_ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="genremap")
def main() -> None:
    """Map fiction, poetry, drama, nonfiction and paratext, page by page, in digitised books.

    Exit status: 0 success, 1 some volumes failed, 2 invalid arguments or input.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file name or a title may be outside the console's encoding.
            stream.reconfigure(errors="backslashreplace")
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    configure_garbage_collector()
    warnings.formatwarning = _format_warning


main.add_command(volumes.download)
main.add_command(volumes.classify)
main.add_command(volumes.extract)
main.add_command(explain.explain)
main.add_command(volumes.lines)
main.add_command(train.train_lines)
main.add_command(review.review)
main.add_command(review.merge_labels)
main.add_command(train.train)
main.add_command(train.cross_validate)
main.add_command(train.score)
main.add_command(corpus.corpus)
main.add_command(corpus.audit)
main.add_command(corpus.report)
main.add_command(corpus.table)
main.add_command(tags.tags)
main.add_command(titles.titles)
