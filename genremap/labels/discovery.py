"""Finding the labels in training data, and the volume that each belongs to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from genremap.catalogue.id_matching import IdMatcher
from genremap.catalogue.records import get_author_key, get_first_cell
from genremap.core.errors import InputError
from genremap.core.genres import GENRES, parse_genre_name
from genremap.core.ids import PAIRTREE_ROOT
from genremap.io.compression import read_head
from genremap.io.table_reader import Row, read_table
from genremap.labels.parser import find_label_files, is_label_file
from genremap.readers.tei import is_tei
from genremap.sources.loader import Source, find_sources

_TABLE_FILENAMES = ("labels.tsv", "labels.csv", "labels.xlsx")
_LABEL_COLUMNS = ("genre", "prose_genre", "poem_sequences", "page_labels")


@dataclass(frozen=True)
class LabelSource:
    """The labels of one volume: a .map file, a row of a label table, or both."""

    id: str
    path: Path  # the .map file if there is one, or else the table, or else the TEI file
    directory: Path  # searched first for the volume
    # The remaining fields are the table's columns, described in docs/training.md.
    genre: str | None = None
    prose_genre: str | None = None
    poem_sequences: str = ""
    page_labels: str = ""
    fold: str = ""
    author: str = ""
    collection: str = ""


def find_labelled_sources(
    data: Sequence[Path], include_unlisted_tei: bool
) -> list[tuple[LabelSource, Source]]:
    """Return each labelled volume once, by id.

    A .map file takes precedence over a table's labels, and an earlier directory over a later one.
    With `include_unlisted_tei`, a TEI file that has neither is labelled by its markup.
    """

    @cache
    def index_sources(path: Path) -> dict[str, Source]:
        return {source.id: source for source in reversed(list(find_sources([path])))}

    @cache
    def create_matcher(directory: Path) -> IdMatcher:
        return IdMatcher(key for path in (directory, *data) for key in index_sources(path))

    def match_row(label: LabelSource) -> LabelSource:
        """Replace the id of a table's row, which is as written, with the id of its volume."""
        if label.id in index_sources(label.directory):
            return label
        matcher = create_matcher(label.directory)
        if (volume_id := matcher.find_id(label.id)) is None:
            cause = matcher.explain_mismatch(label.id)
            raise InputError(f"{label.path} labels {label.id}, but {cause}")
        return replace(label, id=volume_id)

    if missing_paths := [path for path in data if not path.exists()]:
        raise InputError(f"{missing_paths[0]} does not exist")
    labels_by_id: dict[str, LabelSource] = {}
    all_labels = [label for path in data if path.is_dir() for label in _iter_labels(path)]
    map_labels = [label for label in all_labels if is_label_file(label.path)]
    row_labels = [match_row(label) for label in all_labels if not is_label_file(label.path)]
    for label in (*map_labels, *_remove_repeated_rows(row_labels)):
        first = labels_by_id.setdefault(label.id, label)
        labels_by_id[label.id] = replace(
            first, fold=first.fold or label.fold, author=first.author or label.author
        )
    for path in data if include_unlisted_tei else ():
        for volume_id, source in index_sources(path).items():
            if volume_id not in labels_by_id and is_tei_source(source):
                labels_by_id[volume_id] = LabelSource(volume_id, source.path, path)
    if not labels_by_id:
        raise InputError(
            f"there are no labels in {', '.join(map(str, data))}: "
            "give a directory of .map files or of TEI, or one with a labels.tsv"
        )

    def find_source(label: LabelSource) -> Source:
        for path in (label.directory, *data):
            if source := index_sources(path).get(label.id):
                return source
        raise InputError(f"{label.path} labels {label.id}, but that volume is not among the data")

    return [(label, find_source(label)) for _, label in sorted(labels_by_id.items())]


def is_tei_source(source: Source) -> bool:
    """Return whether `source` is a TEI file."""
    with suppress(InputError):
        return source.path.is_file() and is_tei(read_head(source.path))
    return False


def _iter_labels(directory: Path) -> Iterator[LabelSource]:
    for child in sorted(directory.iterdir()):
        name = child.name.lower()
        if name in _TABLE_FILENAMES:
            yield from _read_label_table(child)
        elif name == "genremaps" or is_label_file(child):
            for volume_id, path in find_label_files(child).items():
                yield LabelSource(volume_id, path, directory)
        elif child.is_dir() and not name.startswith(".") and name != PAIRTREE_ROOT:
            yield from _iter_labels(child)


def _read_label_table(table_path: Path) -> Iterator[LabelSource]:
    for row in read_table(table_path, ("htid",)):
        if not row["htid"]:
            raise InputError(f"{table_path} has a row with no htid")
        yield LabelSource(
            row["htid"],
            table_path,
            table_path.parent,
            genre=_parse_genre_cell(row, "genre", table_path),
            prose_genre=_parse_genre_cell(row, "prose_genre", table_path),
            poem_sequences=row.get("poem_sequences", ""),
            page_labels=row.get("page_labels", ""),
            fold=normalize_fold_name(get_first_cell(row, ["fold"])),
            author=get_author_key(get_first_cell(row, ["author"])),
            collection=row.get("collection", ""),
        )


def _remove_repeated_rows(labels: list[LabelSource]) -> list[LabelSource]:
    """Return each table's first row for a volume. Raises InputError if another row differs."""
    first_rows: dict[tuple[Path, str], LabelSource] = {}
    for label in labels:
        first = first_rows.setdefault((label.path, label.id), label)
        for column in (*_LABEL_COLUMNS, "fold"):
            if getattr(first, column) != getattr(label, column):
                raise InputError(
                    f"{label.path} has two rows for {label.id} that differ in {column}"
                )
    return list(first_rows.values())


def _parse_genre_cell(row: Row, column: str, table_path: Path) -> str | None:
    if not (cell := row.get(column)):
        return None
    if not (genre := parse_genre_name(cell)):
        raise InputError(
            f"{table_path}: the {column} of {row['htid']} is {cell!r}, "
            f"which is not one of {', '.join(GENRES)}"
        )
    return genre


def normalize_fold_name(cell: str) -> str:
    """Return a fold's name in lower case, without the `.0` that pandas adds to a number."""
    return cell.lower().removesuffix(".0")
