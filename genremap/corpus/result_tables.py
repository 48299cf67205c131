"""Write all the CSV tables of a finished corpus."""

from pathlib import Path

from genremap.corpus.audit.sample import SAMPLE_FILE, SampledPage
from genremap.corpus.selection.duplicates import DUPLICATE_COLUMNS
from genremap.corpus.selection.filtering import Exclusion
from genremap.corpus.selection.outliers import OUTLIER_COLUMNS
from genremap.corpus.summary import UNMATCHED_FILE, Corpus, UnmatchedEntry
from genremap.corpus.tables import (
    EXCLUDED_FILE,
    VOLUMES_FILE,
    write_excluded_table,
    write_volumes_table,
)
from genremap.io.table_writer import write_csv
from genremap.pages.maps.collection import Collection


def write_result_tables(
    directory: Path,
    corpus: Corpus,
    collection: Collection,
    exclusions: list[Exclusion],
    sample: list[SampledPage],
) -> None:
    """Write the tables of `corpus`, which was selected from `collection`, to `directory`."""
    volumes = [collection.volumes[volume_id] for volume_id in corpus.ids]
    exclusions = _add_failed_volumes(exclusions, corpus, collection)
    source_type_by_id = corpus.export.source_type_by_id
    write_volumes_table(directory / VOLUMES_FILE, volumes, corpus.genre, source_type_by_id)
    write_excluded_table(directory / EXCLUDED_FILE, exclusions, corpus.genre)
    write_csv(directory / "ringers.csv", OUTLIER_COLUMNS, corpus.outliers)
    write_csv(directory / "duplicates.csv", DUPLICATE_COLUMNS, corpus.duplicates)
    if sample:
        write_csv(directory / SAMPLE_FILE, SampledPage._fields, sample)
    if corpus.unmatched_entries:
        write_csv(directory / UNMATCHED_FILE, UnmatchedEntry._fields, corpus.unmatched_entries)
    if corpus.failures:
        rows = ((failure.id, str(failure.path or ""), failure.cause) for failure in corpus.failures)
        write_csv(directory / "failures.csv", ("id", "path", "cause"), rows)


def _add_failed_volumes(
    exclusions: list[Exclusion], corpus: Corpus, collection: Collection
) -> list[Exclusion]:
    """Return `exclusions`, and one for each failed volume that is not already accounted for."""
    listed_ids = {*corpus.ids, *(exclusion.id for exclusion in exclusions)}
    failed_ids = {failure.id for failure in corpus.failures} - listed_ids
    return exclusions + [
        Exclusion(volume_id, "failed", collection.volumes.get(volume_id))
        for volume_id in failed_ids
    ]
