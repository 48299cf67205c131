"""Streaming writers for a corpus's maps and pages."""

import gzip
import io
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from genremap.core.genres import CODES_BY_GENRE, GENRES
from genremap.corpus.export.volume_loader import CorpusVolume
from genremap.io.table_writer import open_batch_writer
from genremap.pages.maps.serialization import CORPUS_MAPS

type VolumeWriter = Callable[[CorpusVolume], None]

LAYOUTS = ("files", "jsonl")
_PAGE_COLUMNS = {
    "htid": pa.string(),
    "year": pa.int32(),
    "page": pa.int32(),
    "sequence": pa.int64(),
    "printed": pa.string(),
    "genre": pa.string(),
    "probability": pa.float64(),
    "words": pa.int64(),
}
_CONTENT_COLUMNS = {"text": pa.string(), "tokens": pa.map_(pa.string(), pa.int64())}
_GZIP_LEVEL = 4  # several times as fast as the default level, for slightly larger files


@contextmanager
def open_corpus_writer(directory: Path, genre: str, layout: str | None) -> Iterator[VolumeWriter]:
    """Yield a function that writes a volume's map and pages. Without `layout`, no content."""
    with ExitStack() as stack:
        writers = [
            stack.enter_context(_open_map_archive(directory / CORPUS_MAPS)),
            stack.enter_context(_open_page_table(directory / "pages.parquet", genre, bool(layout))),
        ]
        if layout == "jsonl":
            file = stack.enter_context((directory / "pages.jsonl").open("wb"))
            writers.append(lambda volume: file.writelines([_encode_json_lines(volume)]))
        elif layout:
            writers.append(partial(_write_volume_file, directory / "volumes"))

        def write_volume(volume: CorpusVolume) -> None:
            for write in writers:
                write(volume)

        yield write_volume


@contextmanager
def _open_map_archive(path: Path) -> Iterator[VolumeWriter]:
    """Write a .tar.gz without timestamps, so that its checksum depends only on the maps."""
    with (
        gzip.GzipFile(path, "wb", _GZIP_LEVEL, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):

        def write_volume(volume: CorpusVolume) -> None:
            member = tarfile.TarInfo(f"{volume.map.id}.json")
            member.size = len(volume.encoded_map)
            archive.addfile(member, io.BytesIO(volume.encoded_map))

        yield write_volume


@contextmanager
def _open_page_table(path: Path, genre: str, with_contents: bool) -> Iterator[VolumeWriter]:
    schema = pa.schema(_PAGE_COLUMNS | (_CONTENT_COLUMNS if with_contents else {}))
    with open_batch_writer(path, schema, output_format=None) as write_batch:
        yield lambda volume: write_batch(
            pa.record_batch(_build_page_columns(volume, genre), schema)
        )


def _write_volume_file(directory: Path, volume: CorpusVolume) -> None:
    """Write text with a form feed between pages, or token counts with one JSON line per page."""
    texts = [page.replace("\f", " ") for page in volume.contents or () if isinstance(page, str)]
    if texts:
        filename, content = f"{volume.map.id}.txt", ("\n\f".join(texts) + "\n").encode()
    else:
        filename, content = f"{volume.map.id}.jsonl", _encode_json_lines(volume)
    directory.mkdir(exist_ok=True)
    # Exclusive creation: on a case-insensitive file system, two ids can have one filename.
    with (directory / filename).open("xb") as file:
        file.write(content)


def _build_page_columns(volume: CorpusVolume, genre: str) -> dict[str, list[Any]]:
    volume_map, pages = volume.map, volume.pages

    def select_pages(values: list[Any] | None) -> list[Any]:
        return [values[page] for page in pages] if values else [None] * len(pages)

    probabilities = None
    if volume_map.probabilities is not None:
        genre_indices = [GENRES.index(code) for code in CODES_BY_GENRE[genre]]
        sums = volume_map.probabilities[:, genre_indices].sum(axis=1)
        probabilities = sums.clip(0, 1).round(3).tolist()
    columns: dict[str, list[Any]] = {
        "htid": [volume_map.id] * len(pages),
        "year": [volume.summary.year] * len(pages),
        "page": pages,
        "sequence": select_pages(volume_map.sequence),
        "printed": select_pages(volume_map.pagination.printed),
        "genre": select_pages(volume_map.genres),
        "probability": select_pages(probabilities),
        "words": select_pages(volume_map.words),
    }
    if contents := volume.contents:
        columns["text"] = [page if isinstance(page, str) else None for page in contents]
        columns["tokens"] = [page if isinstance(page, dict) else None for page in contents]
    return columns


def _encode_json_lines(volume: CorpusVolume) -> bytes:
    volume_map, sequence = volume.map, volume.map.sequence
    return msgspec.json.Encoder().encode_lines(
        {
            "htid": volume_map.id,
            "page": page,
            "sequence": sequence[page],
            "genre": volume_map.genres[page],
            "text" if isinstance(content, str) else "tokens": content,
        }
        for page, content in zip(volume.pages, volume.contents or (), strict=True)
    )
