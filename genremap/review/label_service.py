"""Reading a volume's labels, and merging a browser tab's changes into them."""

import threading
from typing import Any

from genremap.core.errors import InputError
from genremap.core.genres import GENRE_OF
from genremap.labels.store import LabelStore
from genremap.pages.maps.volume_map import VolumeMap
from genremap.review.changes import (
    ChangeRequest,
    TargetMismatchError,
    compute_target,
    select_updates,
)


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
