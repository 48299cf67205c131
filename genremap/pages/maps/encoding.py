"""Encode a map as JSON: Underwood's published format, extended under the key `genremap`."""

from typing import Any

import msgspec

from genremap.core.genres import GENRES
from genremap.core.volume import UNKNOWN_DATE_SOURCE
from genremap.pages.maps.map_data import MapData

FORMAT_VERSION = 1
PUBLISHED_CODE_BY_GENRE = {"fiction": "fic", "poetry": "poe", "drama": "dra"}
OVERALL_CONFIDENCE_KEYS = ("prob>95acc", "precision@prob", "recall@prob")
# The stored keys of `genremap.catalogue`, which never change, and their attributes in Record.
RECORD_ATTRIBUTE_BY_KEY = {
    "genre_tags": "genre_tags",
    "language": "language",
    "recordid": "recordid",
    "oclc": "oclc",
    "locnum": "locnum",
    "datetype": "datetype",
    "startdate": "startdate",
    "enddate": "enddate",
    "imprintdate": "imprintdate",
    "place": "place",
    "enumcron": "enumcron",
}
_UNPUBLISHED_TAGS = {"NotFiction", "UnknownGenre", "ContainsBiogMaterial"}


def encode_map(volume_map: MapData) -> bytes:
    """Return the content of the JSON file of `volume_map`. The output is deterministic."""
    record, pagination = volume_map.record, volume_map.pagination
    genre_counts = volume_map.genre_counts
    document: dict[str, Any] = {
        "page_genres": {str(page): genre for page, genre in enumerate(volume_map.genres)},
        "hathi_metadata": {
            "htid": volume_map.id,
            "author": record.author,
            "title": record.title,
            "genre_tags": ", ".join(sorted(record.genre_tags - _UNPUBLISHED_TAGS)).lower(),
            "inferred_date": "" if record.inferred_date is None else record.inferred_date,
        },
        "added_metadata": {
            "totalpages": len(volume_map),
            "maxgenre": volume_map.main_genre,
            "genre_counts": genre_counts,
        },
        "volume_accuracy": dict(
            zip(OVERALL_CONFIDENCE_KEYS, volume_map.confidence["overall"], strict=True)
        ),
        **{
            genre: _encode_genre(volume_map, genre, code, genre_counts)
            for genre, code in PUBLISHED_CODE_BY_GENRE.items()
            if genre in volume_map.confidence
        },
    }
    # A published map has no probabilities, and is encoded without the extension.
    if (probabilities := volume_map.probabilities) is not None:
        document["genremap"] = {
            "format": FORMAT_VERSION,
            "model": {
                "name": volume_map.model_name,
                "hash": volume_map.model_hash,
                "trained_on": volume_map.trained_on,
            },
            "fingerprint": volume_map.fingerprint,
            "out_of_scope": volume_map.out_of_scope,
            "nonfiction": _encode_genre(volume_map, "nonfiction", "non", genre_counts),
            "catalogue": {
                key: getattr(record, attribute)
                for key, attribute in RECORD_ATTRIBUTE_BY_KEY.items()
            },
            "sections": [
                {"first": first, "last": last, "genre": genre}
                for first, last, genre in volume_map.sections
            ],
            "pages": {
                "sequence": volume_map.sequence,
                "printed": pagination.printed,
                "line_ranges": pagination.line_ranges,
                "words": volume_map.words,
                "probabilities": dict(zip(GENRES, probabilities.T.tolist(), strict=True)),
            },
            "synthetic_pages": pagination.is_synthetic or pagination.line_ranges is not None,
        }
        if record.inferred_date and record.date_source not in ("", UNKNOWN_DATE_SOURCE):
            document["genremap"]["catalogue"]["date_source"] = record.date_source
    return msgspec.json.encode(document, order="deterministic") + b"\n"


def get_confidence_keys(code: str) -> tuple[str, str, str]:
    """Return the stored keys of the probability, precision and recall of the genre `code`."""
    return f"prob_{code}>80precise", f"{code}_precision@prob", f"{code}_recall@prob"


def _encode_genre(
    volume_map: MapData, genre: str, code: str, genre_counts: dict[str, int]
) -> dict[str, float] | None:
    if genre not in volume_map.confidence:
        return None
    page_count = genre_counts[code]
    return {
        f"pages_{code}": page_count,
        f"pct_{code}": round(page_count / len(volume_map), 2),
        **dict(zip(get_confidence_keys(code), volume_map.confidence[genre], strict=True)),
    }
