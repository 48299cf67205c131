"""Write a finished corpus's tables, matrix and manifest, whose columns and keys are stored."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from scipy import sparse

from genremap.core.genres import CODES_BY_GENRE, get_broad_genre
from genremap.corpus.audit.sample import SAMPLE_FILE, SampledPage
from genremap.corpus.export.term_matrix import TermMatrixBuilder
from genremap.corpus.output_directory import compute_checksums
from genremap.corpus.reader import (
    COUNTS_FILE,
    EXCLUDED_FILE,
    MATRIX_DIRECTORY,
    ROWS_FILE,
    TERMS_FILE,
    VOLUMES_FILE,
)
from genremap.corpus.selection.filtering import Exclusion
from genremap.corpus.selection.screening import DUPLICATE_COLUMNS, OUTLIER_COLUMNS
from genremap.corpus.summary import UNMATCHED_FILE, Corpus, UnmatchedEntry
from genremap.io.table_writer import write_csv
from genremap.pages.maps.collection import Collection, MapSummary
from genremap.pages.maps.encoding import RECORD_ATTRIBUTE_BY_KEY
from genremap.pages.maps.map_data import find_sections
from genremap.pages.maps.serialization import CORPUS_MANIFEST

_CATALOGUE_COLUMNS = (
    *("recordid", "oclc", "locnum", "datetype", "startdate", "enddate"),
    *("imprintdate", "place", "enumcron"),
)
# The columns up to `totalpages` are those of Underwood (2015), section 5.5.3.
_VOLUME_COLUMNS = (
    *("htid", *_CATALOGUE_COLUMNS, "prob80precise", "genrepages", "totalpages"),
    *("title", "author", "inferreddate", "genrewords", "pageranges", "sourcetype"),
)
_EXCLUDED_COLUMNS = (
    *("htid", "reason", "confidence", "genrepages", "totalpages"),
    *("title", "author", "inferreddate"),
)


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
    _write_volumes_table(directory / VOLUMES_FILE, volumes, corpus.genre, source_type_by_id)
    _write_excluded_table(directory / EXCLUDED_FILE, exclusions, corpus.genre)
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


def _write_volumes_table(
    path: Path, volumes: Iterable[MapSummary], genre: str, source_type_by_id: Mapping[str, str]
) -> None:
    """Write volumes.csv, with one row for each volume in the corpus."""
    rows = ((*_create_row(volume, genre), source_type_by_id.get(volume.id)) for volume in volumes)
    write_csv(path, _VOLUME_COLUMNS, rows)


def _write_excluded_table(path: Path, exclusions: Iterable[Exclusion], genre: str) -> None:
    """Write excluded.csv, with the most confident volumes first."""
    rows = [_create_excluded_row(exclusion, genre) for exclusion in exclusions]
    write_csv(path, _EXCLUDED_COLUMNS, sorted(rows, key=lambda row: (-(row[2] or 0), row[0])))


def _create_row(volume: MapSummary, genre: str) -> tuple[object, ...]:
    record, confidence = volume.record, volume.confidence.get(get_broad_genre(genre))
    codes = CODES_BY_GENRE[genre]
    runs = find_sections(genre if code in codes else "" for code in volume.genres)
    return (
        volume.id,
        *(getattr(record, RECORD_ATTRIBUTE_BY_KEY[key]) for key in _CATALOGUE_COLUMNS),
        confidence.probability if confidence else None,
        volume.count_pages(genre),
        len(volume),
        record.title,
        record.author,
        volume.year,
        volume.count_words(genre),
        # A spreadsheet would convert 3-12 to a date.
        " ".join(f"{run.first}..{run.last}" for run in runs if run.genre),
    )


def _create_excluded_row(
    exclusion: Exclusion, genre: str
) -> tuple[str, str, float | None, *tuple[object, ...]]:
    volume_id, reason, volume = exclusion
    if volume is None:
        return volume_id, reason, None, *[None] * (len(_EXCLUDED_COLUMNS) - 3)
    page_count = volume.count_pages(genre)
    confidence = volume.get_confidence(genre).probability if page_count else None
    catalogue_values = volume.record.title, volume.record.author, volume.year
    return volume_id, reason, confidence, page_count, len(volume), *catalogue_values


def write_matrix(
    corpus_directory: Path, builder: TermMatrixBuilder, ids: list[str], min_df: int
) -> int:
    """Write the rows of `ids`, in that order. Return the number of terms."""
    matrix, terms = builder.build_matrix(ids, min_df)
    (directory := corpus_directory / MATRIX_DIRECTORY).mkdir()
    sparse.save_npz(directory / COUNTS_FILE, matrix)
    with (directory / TERMS_FILE).open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{term}\n" for term in terms)
    rows = ((volume_id, builder.total_by_id[volume_id]) for volume_id in ids)
    write_csv(directory / ROWS_FILE, ("htid", "totalterms"), rows)
    return len(terms)


def write_manifest(
    directory: Path,
    corpus: Corpus,
    volumes: list[MapSummary],
    options: Mapping[str, object],
    excluded_ids: Iterable[str],
) -> None:
    """Write the manifest, with checksums of the files that are already in `directory`."""
    models = Counter((volume.model_name or "published", volume.model_hash) for volume in volumes)
    word_counts = [volume.count_words(corpus.genre) for volume in volumes]
    expected, export, matrix = corpus.expected, corpus.export, corpus.matrix
    manifest = {
        "genremap": version("genremap"),
        "genre": corpus.genre,
        "threshold": corpus.threshold,
        "expected": expected
        and {
            "threshold": expected.threshold,
            "precision": expected.precision,
            "promised": expected.precision_lower_bound,
            "recall": expected.recall,
            "basis": corpus.basis,
        },
        "models": [
            {"name": name, "hash": model_hash, "volumes": count}
            for (name, model_hash), count in models.most_common()
        ],
        "options": options,
        "counts": {
            "volumes": len(volumes),
            "pages": corpus.page_count,
            "words": None if None in word_counts else sum(filter(None, word_counts)),
            "left_out": corpus.exclusion_counts,
            "failed": len(corpus.failures),
            "unmatched": len(corpus.unmatched_entries),
            "removed_words": dict(sorted(export.removed_word_counts.items())),
            "sources": {
                source_type: {
                    "volumes": count,
                    "words": export.word_counts_by_source_type[source_type],
                }
                for source_type, count in sorted(export.volume_counts_by_source_type.items())
            },
        },
        "matrix": matrix and {"terms": matrix.term_count, "min_df": matrix.min_df},
        "excluded": sorted(excluded_ids),
        "corrected": corpus.corrected_ids,
        "sha256": compute_checksums(directory),
    }
    (directory / CORPUS_MANIFEST).write_text(json.dumps(manifest, indent=1, default=str) + "\n")
