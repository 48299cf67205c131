"""Checking the pages of a corpus's sample.csv in the browser."""

import threading
from pathlib import Path
from typing import Any

from genremap.catalogue.id_matching import IdMatcher
from genremap.core.errors import InputError
from genremap.core.volume import Volume
from genremap.corpus.audit.observed_precision import estimate_precision
from genremap.corpus.audit.sample import (
    SampleRow,
    find_sample,
    get_answer_keys,
    read_sample,
)
from genremap.io.outputs import OutputFormat, check_output_file
from genremap.io.table_writer import escape_formula, join_cell_lines, unescape_formula
from genremap.pages.maps.loader import StoredMap, stream_maps
from genremap.pages.maps.serialization import CORPUS_MAPS
from genremap.pages.maps.volume_map import VolumeMap
from genremap.review.editing import (
    ChangeRequest,
    TargetMismatchError,
    compute_target,
    select_updates,
)
from genremap.review.sample_editor import write_answers
from genremap.review.serializers import PageContent, serialize_page
from genremap.review.volume_repository import VolumeRepository, restore_pages

_MAX_ERRORS_SHOWN = 5
# The table is edited in place, so it must be uncompressed text. `__init__` has parsed it.
_EDITABLE_SAMPLE = OutputFormat(
    "audit answers", (".csv", ".tsv", ".txt"), Path.is_file, requires_extension=True
)


class AuditSession:
    """Keys are those of `parse_row_key`, and values are `true_genre` cells.

    Every call reads the file again, because it may also be open in a spreadsheet.
    """

    def __init__(self, sample: Path) -> None:
        self._path = find_sample(sample)
        rows, _ = self._read_rows()
        check_output_file(self._path, _EDITABLE_SAMPLE)
        self.answer_keys = get_answer_keys(rows[0].genre)
        self._target = compute_target(self._path.resolve())
        self._lock = threading.Lock()
        self._fingerprints = _read_fingerprints(
            self._path.with_name(CORPUS_MAPS), IdMatcher(row.volume_id for row in rows)
        )

    def get_state(self) -> dict[str, Any]:
        """Return the rows in drawn order, their answers, the estimate and any warnings."""
        rows, errors = self._read_rows()
        result = estimate_precision(rows)
        warnings = [f"{error}." for error in errors[:_MAX_ERRORS_SHOWN]]
        if len(errors) > _MAX_ERRORS_SHOWN:
            warnings.append(f"Further invalid rows: {len(errors) - _MAX_ERRORS_SHOWN:,}.")
        return {
            "target": self._target,
            "values": {row.key: row.answer for row in rows},
            "rows": list(map(_serialize_row, sorted(rows, key=lambda row: row.draw_order or 0))),
            "estimate": result.overall._asdict() if result else None,
            "warnings": [*(result.warnings if result else ()), *warnings],
        }

    def apply_changes(self, request: ChangeRequest) -> dict[str, Any]:
        """Write the answers that have no conflict, and return the resulting state."""
        if request.target != self._target:
            raise TargetMismatchError(
                f"this tab was opened for another sample than {self._path}: "
                "start genremap review again with the same --audit"
            )
        for change in request.changes:
            # Undo restores whatever was typed in the sheet, so any one-line text is accepted.
            if escape_formula(join_cell_lines(change.value)) != change.value:
                raise InputError(f"{change.key}: {change.value!r} is not a valid answer")
        with self._lock:
            state = self.get_state()
            if not (updates := select_updates(state["values"], request.changes)):
                return state
            write_answers(self._path, updates)
            return self.get_state()

    def get_page(self, repository: VolumeRepository, volume_id: str, page: int) -> PageContent:
        """Return a sampled page's content. Raises InputError if the sample is of another scan."""
        keys = {entry.id: entry.key for entry in reversed(repository.list_entries(wait=True))}
        source_id = IdMatcher(keys).find_id(volume_id) or volume_id
        volume = repository.open_volume(keys.get(source_id, volume_id))
        fingerprint = self._fingerprints.get(IdMatcher(self._fingerprints).find_id(volume_id) or "")
        content = restore_pages(volume.source_content, fingerprint)
        page_count = len(content.pages if isinstance(content, Volume) else content)
        if fingerprint not in (None, content.fingerprint) or not 0 <= page < page_count:
            raise InputError(f"the sample was drawn from another scan or form of {volume_id}")
        return serialize_page(content, page)

    def _read_rows(self) -> tuple[list[SampleRow], list[str]]:
        rows, errors = read_sample(self._path)
        if not rows:
            raise InputError(f"{self._path}: {errors[0] if errors else 'the table lists no pages'}")
        return rows, errors


def _serialize_row(row: SampleRow) -> dict[str, Any]:
    optional_columns = ("sequence", "title", "url", "opening")
    return {
        "key": row.key,
        "id": row.volume_id,
        "page": row.page,
        "genre": row.genre,
        "period": row.period,
        "answer": row.answer,
        "true_genre": row.true_genre,
        "is_correct": row.is_correct,
        **{column: unescape_formula(row.cells.get(column, "")) for column in optional_columns},
    }


def _read_fingerprints(archive: Path, sample_ids: IdMatcher) -> dict[str, str | None]:
    stored_maps = stream_maps(
        [archive] if archive.exists() else [],
        lambda path: path.stem in sample_ids,
    )
    maps = (
        stored.decode(probabilities=False)
        for stored in stored_maps
        if isinstance(stored, StoredMap)
    )
    return {volume.id: volume.fingerprint for volume in maps if isinstance(volume, VolumeMap)}
