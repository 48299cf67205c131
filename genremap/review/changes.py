"""The protocol by which a browser tab edits stored values, one key at a time.

Each change names the values that it may replace, so changes to different keys merge, and a change
to a value that the tab has not accepted is refused. Applying a change twice has no further effect.
"""

from collections.abc import Mapping

import msgspec

from genremap.core.errors import GenremapError
from genremap.core.volume import compute_fingerprint


class TargetMismatchError(GenremapError):
    """The changes were made for another label directory, scan or sample than the server's."""


class Change(msgspec.Struct):
    """A new value for one key. The empty string stands for no value."""

    key: str
    value: str
    expected: list[str]  # the stored values that `value` may replace


class ChangeRequest(msgspec.Struct):
    """A tab's queued changes. An empty list only fetches the stored values."""

    target: str  # from `compute_target`
    changes: list[Change]


def compute_target(*parts: object) -> str:
    """Return a token for the edited data that is the same after a server restart."""
    return compute_fingerprint([ascii(parts).encode()])


def select_updates(stored_values: Mapping[str, str], changes: list[Change]) -> dict[str, str]:
    """Return the new values by key, omitting conflicts, unknown keys and unchanged values."""
    return {
        change.key: change.value
        for change in changes
        if stored_values.get(change.key) in ("", *change.expected)
        and stored_values[change.key] != change.value
    }
