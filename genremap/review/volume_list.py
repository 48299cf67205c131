"""Sorting, filtering and paginating the volume list."""

import zlib
from collections import Counter
from collections.abc import Callable
from itertools import chain, islice
from typing import Any

from genremap.batch.summary import format_skipped_item
from genremap.core.errors import InputError
from genremap.core.genres import GENRE_OF
from genremap.core.ids import unclean_id
from genremap.labels.store import Labels, LabelStore
from genremap.layout.migration import PageProfile
from genremap.pages.maps.map_data import find_sections
from genremap.review.volume_repository import VolumeEntry, VolumeRepository

ROW_LIMIT = 50
MAX_MESSAGES = 500


def _get_confidence_sort_key(entry: VolumeEntry) -> tuple[int, float]:
    """Order the groups: in scope, out of scope, not yet mapped, failed."""
    if not entry.summary:
        return 3 if entry.error else 2, 0
    return bool(entry.summary.out_of_scope), entry.summary.confidence["overall"].probability


_SORT_KEYS: dict[str, Callable[[VolumeEntry], Any]] = {
    "confidence": _get_confidence_sort_key,
    # A hash of the id, so that every annotator gets the same order.
    "random": lambda entry: zlib.crc32(entry.key.encode(errors="replace")),
    "id": lambda entry: entry.id,
}


def list_volumes(
    repository: VolumeRepository,
    store: LabelStore,
    order: str,
    status: str = "",
    search_text: str = "",
    offset: int = 0,
) -> dict[str, Any]:
    """Return up to ROW_LIMIT matching rows from `offset`, with the counts for the whole list."""
    is_mapping = repository.is_mapping  # Read first, so that a final response has final rows.
    entries = _sort_entries(repository, order)
    labelled_ids = store.list_volume_ids()
    statuses = {
        entry.id: store.get_status(entry.id) if entry.id in labelled_ids else "new"
        for entry in entries
    }
    terms = search_text.casefold().split()
    matches = [
        entry
        for entry in entries
        if status in ("", statuses[entry.id])
        and all(term in _get_searchable_text(entry) for term in terms)
    ]
    return {
        "rows": [_serialize_row(entry, store) for entry in matches[offset : offset + ROW_LIMIT]],
        "match_count": len(matches),
        "volume_count": len(entries),
        "mapped_count": sum(bool(entry.summary or entry.error) for entry in entries),
        "status_counts": Counter(statuses[entry.id] for entry in entries),
        "is_mapping": is_mapping,
        "unlisted": _serialize_unlisted(repository, entries),
        "notices": repository.notices,
    }


def _serialize_unlisted(repository: VolumeRepository, entries: list[VolumeEntry]) -> dict[str, Any]:
    """Return the count of files and ids that have no row, the first reasons, and ignored files."""
    summary = repository.summary
    member_skips = (item for entry in entries for item in entry.skipped if not item.is_ignored)
    failures, skipped = summary.failures.copy(), [*summary.skipped, *member_skips]
    messages = chain(map(str, failures), map(format_skipped_item, skipped))
    return {
        "count": len(failures) + sum(item.file_count for item in skipped),
        "messages": list(islice(messages, MAX_MESSAGES)),
        "omitted_message_count": max(len(failures) + len(skipped) - MAX_MESSAGES, 0),
        "ignored_counts": dict(summary.ignored),
    }


def find_next_volume(
    repository: VolumeRepository, store: LabelStore, order: str, current_key: str
) -> str | None:
    """Return the key of the next unfinished volume in `order`, wrapping around."""
    entries = _sort_entries(repository, order)
    index = next((index for index, entry in enumerate(entries) if entry.key == current_key), -1)
    for entry in entries[index + 1 :] + entries[: max(index, 0)]:
        if not entry.error and store.get_status(entry.id) != "finished":
            return entry.key
    return None


def _sort_entries(repository: VolumeRepository, order: str) -> list[VolumeEntry]:
    return sorted(repository.list_entries(), key=_SORT_KEYS.get(order, _get_confidence_sort_key))


def _get_searchable_text(entry: VolumeEntry) -> str:
    record = entry.summary.record if entry.summary else entry.source.record
    names = (record.title, record.author) if record else ()
    return " ".join((entry.id, unclean_id(entry.id), *names)).casefold()


def _serialize_row(entry: VolumeEntry, store: LabelStore) -> dict[str, Any]:
    row: dict[str, Any] = {"key": entry.key, "id": entry.id, "error": entry.error}
    if not (summary := entry.summary):
        return row
    labels: Labels = [None] * len(summary)
    try:
        if stored := store.read(entry.id):
            pages = entry.page_profile or PageProfile(len(summary), summary.fingerprint)
            labels = stored.migrate(pages).labels
    except InputError as error:
        row["error"] = str(error)
    genres = (GENRE_OF[label or genre] for label, genre in zip(labels, summary.genres, strict=True))
    return row | {
        "title": summary.record.title,
        "author": summary.record.author,
        "year": summary.year,
        "page_count": len(summary),
        "confirmed_count": len(labels) - labels.count(None),
        "confidence": summary.confidence["overall"].probability,
        "out_of_scope": summary.out_of_scope,
        "sections": find_sections(genres),
    }
