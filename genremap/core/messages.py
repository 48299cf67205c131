"""Formatting and delivery of messages about inputs."""

import os
import warnings
from collections.abc import Callable, Iterable, Sized
from itertools import islice
from pathlib import Path

from genremap.core.terminal import escape_control_characters

type NoticeCallback = Callable[[str], None]

MAX_EXAMPLES = 3
_PACKAGE_PREFIX = f"{Path(__file__).parent.parent}{os.sep}"


class InputWarning(UserWarning):
    """Part of an input was skipped, was invalid or matched nothing, and the work continued."""


def warn_about_input(message: str) -> None:
    """Issue an InputWarning that is attributed to the first caller outside genremap."""
    text = escape_control_characters(message, keep_newlines=True)
    warnings.warn(text, InputWarning, stacklevel=2, skip_file_prefixes=(_PACKAGE_PREFIX,))


def format_examples(values: Iterable[object], total: int = 0, limit: int = MAX_EXAMPLES) -> str:
    """Return the first `limit` of `values` and the count of the rest: `a, b, c and 4 more`.

    `total` is the full count, if `values` is only a sample or has no length.
    """
    total = max(total, len(values) if isinstance(values, Sized) else 0)
    examples = [escape_control_characters(value) for value in islice(values, limit)]
    rest = f" and {total - len(examples):,} more" if total > len(examples) else ""
    return ", ".join(examples) + rest


def format_count(count: int, noun: str) -> str:
    """Return `1 volume` or `1,200 volumes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
