"""Messages on stderr about the inputs of a command that reads volumes."""

import sys
from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING

from genremap.core.errors import Failure
from genremap.core.messages import escape_control_characters

if TYPE_CHECKING:
    from genremap.sources.source import Skipped

EXIT_PARTIAL_FAILURE = 1


def print_notice(message: str) -> None:
    """Print `message`, which may have several lines, with control characters escaped."""
    # The progress bar redirects sys.stderr, so that messages appear above it.
    print(escape_control_characters(message, keep_newlines=True), file=sys.stderr)


def print_failure(failure: Failure) -> None:
    """Print the path and the cause of `failure` on one line."""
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
