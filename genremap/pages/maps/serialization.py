"""Find, read and decode map files. `genremap.pages.maps.encoding` defines their keys."""

import os
from collections.abc import Iterator, Sized
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from genremap.core.errors import InputError
from genremap.core.genres import GENRES
from genremap.core.ids import clean_id
from genremap.core.volume import UNKNOWN_DATE_SOURCE, Pagination, Record
from genremap.io.compression import BOM
from genremap.pages.confidence import Confidence
from genremap.pages.maps.encoding import (
    FORMAT_VERSION,
    OVERALL_CONFIDENCE_KEYS,
    PUBLISHED_CODE_BY_GENRE,
    RECORD_ATTRIBUTE_BY_KEY,
    get_confidence_keys,
)
from genremap.pages.maps.volume_map import VolumeMap

# A directory that contains both of these files is a corpus that genremap wrote.
CORPUS_MAPS, CORPUS_MANIFEST = "maps.tar.gz", "manifest.json"

# The field names of these structs are the stored keys.


class _StoredMetadata(msgspec.Struct):
    htid: str
    title: str
    author: str
    genre_tags: str
    inferred_date: int | str


class _StoredModel(msgspec.Struct):
    name: str
    hash: str
    trained_on: bool


class _StoredVersion(msgspec.Struct):
    format: int


class _StoredPages(msgspec.Struct):
    words: list[Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]]
    probabilities: msgspec.Raw  # most of the file, so it is decoded only on request
    sequence: list[int] | None = None
    printed: list[str] | None = None
    line_ranges: list[tuple[int, int]] | None = None


class _StoredExtension(msgspec.Struct):
    model: _StoredModel
    fingerprint: str
    out_of_scope: str | None
    nonfiction: dict[str, float] | None
    catalogue: dict[str, Any]
    pages: _StoredPages
    synthetic_pages: bool = False


class _StoredDocument(msgspec.Struct):
    page_genres: dict[int, str]
    hathi_metadata: _StoredMetadata
    volume_accuracy: dict[str, float]
    fiction: dict[str, float] | None = None
    poetry: dict[str, float] | None = None
    drama: dict[str, float] | None = None
    genremap: msgspec.Raw = msgspec.Raw()  # its schema depends on its `format`


def read_map(path: str | Path) -> VolumeMap:
    """Read a map that `classify` wrote, or one of Underwood's published maps."""
    try:
        return decode_map(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def decode_map(content: bytes, *, probabilities: bool = True) -> VolumeMap:
    """Decode a map file's `content`. The message of an InputError does not name the file."""
    try:
        document = msgspec.json.decode(content.removeprefix(BOM), type=_StoredDocument)
        return _convert_document(document, probabilities)
    except KeyError as error:
        raise InputError(f"the file is not a genre map: the key {error} is missing") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not a genre map: {error}") from error


def find_map_files(path: Path, suffixes: tuple[str, ...] = (".json",)) -> Iterator[Path]:
    """Yield the files below `path` that have one of `suffixes`, sorted, or `path` if a file."""
    if not path.is_dir():
        yield path
        return
    for parent, subdirectories, filenames in os.walk(path):
        # A corpus directory contains copies of maps, and JSON files that are not maps.
        if CORPUS_MAPS in filenames and CORPUS_MANIFEST in filenames:
            subdirectories.clear()
            if Path(parent) == path and CORPUS_MAPS.endswith(suffixes):
                yield path / CORPUS_MAPS
            continue
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        for name in sorted(filenames):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                yield Path(parent, name)


def _convert_document(document: _StoredDocument, with_probabilities: bool) -> VolumeMap:
    extension = _decode_extension(document.genremap) if document.genremap else None
    genres = list(map(document.page_genres.__getitem__, range(len(document.page_genres))))
    if not genres or not set(genres) <= set(GENRES):
        raise ValueError(f"each value of page_genres must be one of {', '.join(GENRES)}")
    volume_map = VolumeMap(
        clean_id(document.hathi_metadata.htid),
        genres,
        _convert_confidence(document, extension),
        _convert_record(document.hathi_metadata, extension.catalogue if extension else {}),
    )
    if not extension:
        return volume_map
    pages = extension.pages
    page_lists: list[Sized | None] = [pages.words, pages.sequence, pages.printed, pages.line_ranges]
    probabilities = None
    if with_probabilities:
        columns = msgspec.json.decode(pages.probabilities, type=dict[str, list[float]])
        probabilities = np.array([columns[genre] for genre in GENRES]).T
        page_lists.append(probabilities)
    if any(values is not None and len(values) != len(genres) for values in page_lists):
        raise ValueError(f"each list in genremap.pages must have {len(genres)} entries")
    return replace(
        volume_map,
        model_name=extension.model.name,
        model_hash=extension.model.hash,
        trained_on=extension.model.trained_on,
        fingerprint=extension.fingerprint,
        words=pages.words,
        probabilities=probabilities,
        out_of_scope=extension.out_of_scope,
        pagination=Pagination(
            pages.sequence, pages.printed, pages.line_ranges, extension.synthetic_pages
        ),
    )


def _decode_extension(content: msgspec.Raw) -> _StoredExtension:
    version = msgspec.json.decode(content, type=_StoredVersion).format
    if version != FORMAT_VERSION:
        raise InputError(
            f"the file has map format {version}, and this genremap reads {FORMAT_VERSION}"
        )
    return msgspec.json.decode(content, type=_StoredExtension)


def _convert_confidence(
    document: _StoredDocument, extension: _StoredExtension | None
) -> dict[str, Confidence]:
    targets = [("overall", document.volume_accuracy, OVERALL_CONFIDENCE_KEYS)]
    if extension and extension.nonfiction:
        targets.append(("nonfiction", extension.nonfiction, get_confidence_keys("non")))
    targets += [
        (genre, values, get_confidence_keys(code))
        for genre, code in PUBLISHED_CODE_BY_GENRE.items()
        if (values := getattr(document, genre))
    ]
    confidence = {
        target: Confidence(*(values[key] for key in keys)) for target, values, keys in targets
    }
    if not all(0 <= value <= 1 for values in confidence.values() for value in values):
        raise ValueError("each confidence value must be from 0 to 1")
    return confidence


def _convert_record(metadata: _StoredMetadata, catalogue: dict[str, Any]) -> Record:
    fields = {
        "title": metadata.title,
        "author": metadata.author,
        "inferred_date": None if metadata.inferred_date == "" else int(metadata.inferred_date),
        "genre_tags": [tag.capitalize() for tag in metadata.genre_tags.split(", ") if tag],
        **{
            attribute: catalogue[key]
            for key, attribute in RECORD_ATTRIBUTE_BY_KEY.items()
            if key in catalogue
        },
    }
    if fields["inferred_date"]:
        fields["date_source"] = catalogue.get("date_source", UNKNOWN_DATE_SOURCE)
    return msgspec.convert(fields, Record)
