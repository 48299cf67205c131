"""The protocol by which a browser tab edits stored values, and its use for a volume's labels.

Each change names the values that it may replace, so changes to different keys merge, and a change
to a value that the tab has not accepted is refused. Applying a change twice has no further effect.
"""

import threading
from collections.abc import Mapping
from typing import Any

import msgspec

from genremap.core.errors import GenremapError, InputError
from genremap.core.genres import GENRE_OF
from genremap.core.volume import compute_fingerprint
from genremap.labels.store import LabelStore
from genremap.pages.maps.volume_map import VolumeMap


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


class LabelService:
    """Keys are page indices, and values are fine codes. Every call reads the files again."""

    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self._lock = threading.Lock()

    def get_state(self, volume: VolumeMap) -> dict[str, Any]:
        """Return the volume's target token and its labels by page."""
        with self._lock:
            return {"target": self._get_target(volume), "values": self._read_values(volume)}

    def apply_changes(self, volume: VolumeMap, request: ChangeRequest) -> dict[str, Any]:
        """Store the changes that have no conflict, and return the resulting state."""
        if request.target != self._get_target(volume):
            raise TargetMismatchError(
                f"this tab was opened for another label directory or another scan of {volume.id}: "
                "start genremap review again with the same inputs and --labels"
            )
        for change in request.changes:
            if change.value and change.value not in GENRE_OF:
                raise InputError(f"page {change.key}: {change.value!r} is not a genre code")
        with self._lock:
            values = self._read_values(volume)
            if updates := select_updates(values, request.changes):
                values |= updates
                labels = [code or None for code in values.values()]
                self._store.write(volume.id, labels, volume.fingerprint)
        return {"target": request.target, "values": values}

    def _get_target(self, volume: VolumeMap) -> str:
        return compute_target(self._store.path.resolve(), volume.id, volume.fingerprint)

    def _read_values(self, volume: VolumeMap) -> dict[str, str]:
        if not (stored := self._store.read(volume.id)):
            return dict.fromkeys(map(str, range(len(volume))), "")
        try:
            stored.check_volume(len(volume), volume.fingerprint)
        except InputError as error:
            raise InputError(
                f"{error}. Review the scan that was labelled, or move the file away to start again"
            ) from error
        return {str(page): code or "" for page, code in enumerate(stored.labels)}
