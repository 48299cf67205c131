"""Notices, warnings and progress for the caller, and safe display of untrusted text."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Sized
from itertools import islice
from pathlib import Path

type NoticeCallback = Callable[[str], None]

MAX_EXAMPLES = 3
_PACKAGE_PREFIX = f"{Path(__file__).parent.parent}{os.sep}"
type ProgressCallback = Callable[[int, int | None], None]  # completed steps, total steps if known
# C0 and C1 controls, bidirectional overrides, and the surrogates of undecodable file names.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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


def ignore_progress(completed_count: int, total_count: int | None) -> None:
    """The default ProgressCallback, which does nothing."""


def escape_control_characters(value: object, *, keep_newlines: bool = False) -> str:
    """Return `str(value)` with each control character replaced by its Python escape sequence."""
    lines = str(value).split("\n") if keep_newlines else [str(value)]
    return "\n".join(
        _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], line) for line in lines
    )
