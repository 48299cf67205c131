"""Keeping the catalogue record in an existing output when a later run has none for the volume."""

from dataclasses import replace
from pathlib import Path

from genremap.batch.output_store import OutputLayout
from genremap.catalogue.records import merge_records
from genremap.sources.loader import Content


def restore_stored_record(layout: OutputLayout, volume: Content, source_path: Path) -> Content:
    """Return `volume` with the record of its output in `layout`, if that is of the same volume.

    The source's own fields take precedence only if it was modified after the output was written.
    """
    path = layout.get_path(volume.id)
    try:
        profile = layout.parse_profile(path.read_bytes())
        is_source_newer = source_path.stat().st_mtime > path.stat().st_mtime
    except OSError:
        return volume
    if profile is None:
        return volume
    records = (
        (profile.record, volume.record) if is_source_newer else (volume.record, profile.record)
    )
    if (record := merge_records(*records)) == volume.record:
        return volume
    if profile.fingerprint == volume.fingerprint or _has_pages(volume, profile.page_word_counts):
        return replace(volume, record=record)
    return volume


def _has_pages(volume: Content, stored_word_counts: list[int]) -> bool:
    from genremap.batch.volume_similarity import is_same_volume
    from genremap.extraction.extractor import extract_counts

    word_counts = extract_counts(volume).page_word_counts.astype(int).tolist()
    return word_counts == stored_word_counts or is_same_volume(word_counts, stored_word_counts)
