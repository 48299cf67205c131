"""Checking the pages of a corpus's sample.csv in the browser."""

import threading
from pathlib import Path
from typing import Any

import msgspec

from genremap.catalogue.id_matching import IdMatcher
from genremap.core.errors import InputError
from genremap.corpus.audit.answer_log import (
    BrowserAnswer,
    MergedSample,
    append_answers,
    get_log_path,
    read_merged_sample,
)
from genremap.corpus.audit.observed_precision import estimate_precision
from genremap.corpus.audit.sample import ANSWER_COLUMN, SampleRow, find_sample, get_answer_keys
from genremap.io.outputs import check_output_directory
from genremap.io.table_writer import unescape_formula
from genremap.layout.migration import PageProfile, match_stored_pages
from genremap.pages.maps.loader import StoredMap, stream_maps
from genremap.pages.maps.serialization import CORPUS_MAPS
from genremap.pages.maps.volume_map import VolumeMap
from genremap.review.editing import ChangeRequest, ConflictError, compute_target
from genremap.review.serializers import PageContent, serialize_page
from genremap.review.volume_repository import VolumeRepository

_MAX_ERRORS_SHOWN = 5


class AuditSession:
    """Keys are those of `format_row_key`, and values are the answer log's.

    Every call reads the table again, because it may be open in a spreadsheet. It is never written.
    """

    def __init__(self, sample: Path) -> None:
        self._path = find_sample(sample)
        rows = self._read_sample().rows
        self.log_path = get_log_path(self._path)
        check_output_directory(self.log_path.parent)
        self.answer_keys = get_answer_keys(rows[0].genre)
        self._target = compute_target(self._path.resolve())
        self._lock = threading.Lock()
        self._page_profiles = _read_page_profiles(
            self._path.with_name(CORPUS_MAPS), IdMatcher(row.volume_id for row in rows)
        )

    def get_state(self) -> dict[str, Any]:
        """Return the log's values, the merged rows in drawn order, the estimate and warnings."""
        sample = self._read_sample()
        result = estimate_precision(sample)
        warnings = [f"{error}." for error in sample.errors[:_MAX_ERRORS_SHOWN]]
        if len(sample.errors) > _MAX_ERRORS_SHOWN:
            warnings.append(f"Further invalid rows: {len(sample.errors) - _MAX_ERRORS_SHOWN:,}.")
        rows = sorted(sample.rows, key=lambda row: row.draw_order or 0)
        return {
            "target": self._target,
            "values": msgspec.to_builtins(_get_values(sample)),
            "rows": [_serialize_row(row, sample.conflicts.get(row.key)) for row in rows],
            "estimate": result.overall._asdict() if result else None,
            "warnings": [*(result.warnings if result else ()), *warnings],
        }

    def apply_changes(self, request: ChangeRequest[BrowserAnswer | None]) -> dict[str, Any]:
        """Log all the answers, or raise ConflictError. Return the resulting state."""
        if request.target != self._target:
            raise ConflictError(
                f"this tab was opened for another sample than {self._path}: "
                "reload it, or start genremap review again with the same --audit"
            )
        for change in request.changes:
            if change.value and change.value.genre not in ("", *self.answer_keys):
                raise InputError(f"{change.key}: {change.value.genre!r} is not a valid answer")
        if request.changes:
            with self._lock:
                sample = self._read_sample()
                if request.find_conflicts(_get_values(sample)):
                    raise ConflictError(
                        "Another tab has answered this page since this tab showed it, or the "
                        "sheet no longer lists it. Look at it, and try again"
                    )
                rows = {row.key: row for row in sample.rows}
                answers = [(rows[change.key], change.value) for change in request.changes]
                append_answers(self._path, answers)
        return self.get_state()

    def get_page(self, repository: VolumeRepository, volume_id: str, page: int) -> PageContent:
        """Return a sampled page's content. Raises InputError if the sample is of another scan."""
        keys = {entry.id: entry.key for entry in reversed(repository.list_entries(wait=True))}
        source_id = IdMatcher(keys).find_id(volume_id) or volume_id
        volume = repository.open_volume(keys.get(source_id, volume_id))
        profiles = self._page_profiles
        stored = profiles.get(IdMatcher(profiles).find_id(volume_id) or "")
        content = match_stored_pages(volume.content, stored) if stored else volume.content
        if content is None or not 0 <= page < (stored.page_count if stored else len(volume.map)):
            raise InputError(f"the sample was drawn from another scan or form of {volume_id}")
        return serialize_page(content, page)

    def _read_sample(self) -> MergedSample:
        sample = read_merged_sample(self._path)
        if not sample.rows:
            cause = sample.errors[0] if sample.errors else "the table lists no pages"
            raise InputError(f"{self._path}: {cause}")
        return sample


def _get_values(sample: MergedSample) -> dict[str, BrowserAnswer | None]:
    return {row.key: sample.browser_answers.get(row.key) for row in sample.rows}


def _serialize_row(row: SampleRow, conflict: str | None) -> dict[str, Any]:
    optional_columns = ("sequence", "title", "url")
    return {
        "key": row.key,
        "id": row.volume_id,
        "page": row.page,
        "genre": row.genre,
        "period": row.period,
        "cell": row.cells[ANSWER_COLUMN],
        "answer": row.answer,
        "conflict": conflict,
        "true_genre": row.true_genre,
        "is_correct": row.is_correct,
        **{column: unescape_formula(row.cells.get(column, "")) for column in optional_columns},
    }


def _read_page_profiles(archive: Path, sample_ids: IdMatcher) -> dict[str, PageProfile]:
    stored_maps = stream_maps(
        [archive] if archive.exists() else [],
        lambda path: path.stem in sample_ids,
    )
    maps = (
        stored.decode(probabilities=False)
        for stored in stored_maps
        if isinstance(stored, StoredMap)
    )
    return {volume.id: volume.page_profile for volume in maps if isinstance(volume, VolumeMap)}
