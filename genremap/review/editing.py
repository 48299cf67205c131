"""The protocol by which a browser tab edits stored values, and its use for a volume's labels.

A request is a compare-and-swap: it is stored whole if each of its keys still has the value that the
tab last showed, and is otherwise refused whole. A tab therefore never replaces a value unseen.
"""

import threading
from collections.abc import Mapping
from typing import Any

import msgspec

from genremap.core.errors import GenremapError, InputError
from genremap.core.genres import GENRE_OF
from genremap.core.messages import format_examples
from genremap.core.volume import compute_fingerprint
from genremap.labels.store import LabelStore
from genremap.review.volume_repository import OpenVolume


class ConflictError(GenremapError):
    """The tab showed other values, or another label directory, scan or sample, than are stored."""


class Change[Value](msgspec.Struct):
    """A new value for one key."""

    key: str
    value: Value
    expected: Value  # as the tab last showed it


class ChangeRequest[Value](msgspec.Struct):
    """One edit. An empty list of changes only fetches the stored values."""

    target: str  # from `compute_target`
    changes: list[Change[Value]]

    def find_conflicts(self, stored_values: Mapping[str, Value]) -> list[str]:
        """Return the changed keys that do not exist, or do not have the expected value."""
        return [
            change.key
            for change in self.changes
            if change.key not in stored_values or stored_values[change.key] != change.expected
        ]


def compute_target(*parts: object) -> str:
    """Return a token for the edited data that is the same after a server restart."""
    return compute_fingerprint([ascii(parts).encode()])


class LabelService:
    """Keys are page indices, and values are fine codes or "". Every call reads the files."""

    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self._lock = threading.Lock()

    def get_state(self, volume: OpenVolume) -> dict[str, Any]:
        """Return the volume's target token and its labels by page."""
        with self._lock:
            return {"target": self._get_target(volume), "values": self._read_values(volume)}

    def apply_changes(self, volume: OpenVolume, request: ChangeRequest[str]) -> dict[str, Any]:
        """Store all the changes, or raise ConflictError. Return the resulting state."""
        if request.target != self._get_target(volume):
            raise ConflictError(
                "this tab was opened for another label directory or another scan of "
                f"{volume.map.id}: reload it, or start genremap review again with the same inputs "
                "and --labels"
            )
        for change in request.changes:
            if change.value and change.value not in GENRE_OF:
                raise InputError(f"page {change.key}: {change.value!r} is not a genre code")
        with self._lock:
            values = self._read_values(volume)
            if pages := request.find_conflicts(values):
                raise ConflictError(
                    "Another tab or program has changed labels since this tab showed them "
                    f"(pages: {format_examples(pages)}). Look at them, and try again"
                )
            if request.changes:
                values |= {change.key: change.value for change in request.changes}
                labels = [code or None for code in values.values()]
                self._store.write(
                    volume.map.id, labels, volume.map.fingerprint, volume.page_profile
                )
        return {"target": request.target, "values": values}

    def _get_target(self, volume: OpenVolume) -> str:
        return compute_target(self._store.path.resolve(), volume.map.id, volume.map.fingerprint)

    def _read_values(self, volume: OpenVolume) -> dict[str, str]:
        if not (stored := self._store.read(volume.map.id)):
            return dict.fromkeys(map(str, range(len(volume.map))), "")
        try:
            stored = stored.migrate(volume.page_profile)
        except InputError as error:
            raise InputError(
                f"{error}. Review the scan that was labelled, or move the file away to start again"
            ) from error
        return {str(page): code or "" for page, code in enumerate(stored.labels)}
