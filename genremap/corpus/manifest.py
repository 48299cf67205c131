"""Write a corpus's manifest.json. Its keys are a stored format."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from genremap.corpus.output_directory import compute_checksums
from genremap.corpus.summary import Corpus
from genremap.pages.maps.collection import MapSummary
from genremap.pages.maps.serialization import CORPUS_MANIFEST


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
