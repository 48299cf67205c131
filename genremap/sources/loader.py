"""The entry points of the readers: finding volumes, and reading one."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import filterfalse, islice, pairwise
from pathlib import Path

from genremap.catalogue.marc import SIDECAR_SUFFIX as MARC_SUFFIX
from genremap.catalogue.marc import read_sidecar_record
from genremap.catalogue.records import merge_records
from genremap.core.errors import GenremapError, InputError, prefix_input_errors
from genremap.core.ids import clean_id
from genremap.core.volume import Pagination, Record, Volume, normalize_newlines
from genremap.io.compression import iter_chunks, limit_chunks
from genremap.io.limits import MAX_ID_BYTES, check_page_bytes, check_page_count, check_volume_bytes
from genremap.io.text_decoding import UTF16_MARKS, detect_encoding, is_utf8, transcode_to_utf8
from genremap.layout.cutting import MAX_PAGE_LENGTH, split_oversized_pages
from genremap.readers.input_format import Content as Content
from genremap.readers.input_format import FileTree, InputFile, NoPagesError
from genremap.readers.plain_text import check_is_text, has_page_breaks
from genremap.sources.book_selection import BookFile, iter_books
from genremap.sources.discovery import (
    SearchOptions,
    create_file_source,
    infer_directory_id,
    list_directory,
    search_directory,
    select_directory_pages,
)
from genremap.sources.mets import find_sidecar, get_mets_pages
from genremap.sources.page_selection import PagedVolume, select_pages
from genremap.sources.registry import (
    COMPRESSION_SUFFIXES,
    describe_mismatch,
    detect_format,
    split_name,
)
from genremap.sources.series import CHAPTER_LABELS, MAX_PAGE_NUMBER, PageSeries, is_library_id
from genremap.sources.source import NUMBERED_FILE_MODES, NumberedFiles
from genremap.sources.source import Skipped as Skipped
from genremap.sources.source import Source as Source

type SkipCallback = Callable[[Skipped], None]

_GENERIC_DIRECTORY_NAME = "pages"  # an id only if it is the one input with that name

_CHECKED_PAGE_COUNT = 12


def discover_inputs(
    inputs: Iterable[Path],
    requested_ids: Collection[str] | None = None,
    numbered_files: NumberedFiles | None = None,
) -> Iterator[Source | Skipped]:
    """Yield each volume in or below `inputs` as it is found, and a record of each other file.

    An input that is a file is always a source. `requested_ids` does not filter the result: it
    limits the search of a pairtree or a stubbytree, admits files that would be skipped, and
    settles ambiguous layouts. `numbered_files` overrides the rules for numbered files.
    """
    if numbered_files not in (None, *NUMBERED_FILE_MODES):
        choices = ", ".join(NUMBERED_FILE_MODES)
        raise GenremapError(f"numbered_files={numbered_files!r} is not one of {choices}")
    paths = list(inputs)
    generic_paths = [path for path in paths if path.name.lower() == _GENERIC_DIRECTORY_NAME]
    for path in paths:
        if path.is_dir():
            items = search_directory(path, SearchOptions(requested_ids, numbered_files))
            yield from items if generic_paths == [path] else map(_replace_generic_id, items)
        else:
            input_format = next(iter(split_name(path.name)[1]), None)
            yield create_file_source(path, input_format, numbered_files)


def find_sources(
    inputs: Iterable[Path],
    requested_ids: Collection[str] | None = None,
    numbered_files: NumberedFiles | None = None,
) -> Iterator[Source]:
    """Yield the sources of `discover_inputs`."""
    items = discover_inputs(inputs, requested_ids, numbered_files)
    return (item for item in items if isinstance(item, Source))


def read_source(source: Source, on_skipped: SkipCallback = lambda skipped: None) -> Content:
    """Read a volume, calling `on_skipped` for the members of an archive that are not part of it.

    Raises InputError with the cause alone: the caller knows the path.
    """
    if source.error:
        raise InputError(source.error)
    path = source.path
    try:
        path.stat()
        if path.is_dir():
            content = _read_directory(source)
            marc_path = path / f"{path.absolute().name}{MARC_SUFFIX}"
        else:
            result = _read_file(InputFile.from_path(path), source.id)
            content = _resolve_archive(result, source, on_skipped)
            marc_path = path.with_name(split_name(path.name)[0] + MARC_SUFFIX)
    except OSError as error:
        name = Path(error.filename).name if error.filename not in (None, str(path)) else "the file"
        raise InputError(f"{name} cannot be read: {error.strerror or error}") from error
    for pages in content.textless_pages if isinstance(content, Volume) else ():
        reason = f"{len(pages):,} pages in a row have no text layer: if they are not blank, run OCR"
        on_skipped(Skipped(path / f"pages {pages.start + 1}-{pages.stop}", reason))
    volume_id = clean_id(content.id)
    if len(volume_id.encode()) > MAX_ID_BYTES:
        raise InputError(f"the id is longer than {MAX_ID_BYTES} bytes, the limit")
    record = content.record
    for override in (_read_marc_sidecar(marc_path, on_skipped), source.record):
        record = merge_records(record, override) if override else record
    return replace(content, id=volume_id, record=record)


def read_content(name: str, content: bytes) -> Content:
    """Read a volume from memory. `name` is its file name, which gives the format and the id."""
    source = Source(Path(name), clean_id(split_name(name)[0]))
    result = _read_file(InputFile.from_bytes(name, content), source.id)
    return _resolve_archive(result, source, lambda skipped: None)


def _resolve_archive(
    result: Content | FileTree, source: Source, on_skipped: SkipCallback
) -> Content:
    return _read_archive(result, source, on_skipped) if isinstance(result, FileTree) else result


def _read_file(file: InputFile, volume_id: str) -> Content | FileTree:
    candidates = split_name(file.name)[1]
    input_format = candidates[0] if candidates else None
    if len(candidates) > 1:
        if not (head := file.read_head()):
            raise InputError("the file is empty")
        input_format = detect_format(candidates, transcode_to_utf8(head))
    if not input_format:
        raise InputError(describe_mismatch(candidates))
    return input_format.read(file, volume_id)


def _replace_generic_id(item: Source | Skipped) -> Source | Skipped:
    """Name the volume in `emma/pages` after `emma`."""
    is_generic = item.path.name.lower() == _GENERIC_DIRECTORY_NAME
    if is_generic and isinstance(item, Source) and item.id == item.path.name:
        return replace(item, id=infer_directory_id(item.path.absolute().parent))
    return item


def _read_directory(source: Source) -> Content:
    tree = list_directory(source.path, source.name_prefix).tree
    selection = select_directory_pages(tree, SearchOptions(None, source.numbered_files))
    if source.first_page is None and len(selection.volumes) == 1:
        return read_paged_volume(tree, replace(selection.volumes[0], id=source.id))
    for volume in selection.volumes:
        if volume.names[0] == source.first_page:
            return read_paged_volume(tree, replace(volume, id=source.id))
    raise InputError("the directory does not hold the page files of exactly one volume")


def _read_archive(tree: FileTree, source: Source, on_skipped: SkipCallback) -> Content:
    """Read the one volume of an archive, which is its page files or its only book."""
    with closing(tree):
        sidecar = find_sidecar(source.path, split_name(source.path.name)[0])
        selection = select_pages(tree, source.id, sidecar, source.numbered_files)
        items = list(iter_books(tree, selection))
        books = [item for item in items if isinstance(item, BookFile)]
        skipped = [item for item in items if isinstance(item, Skipped)]
        if len(books) > 1 or len(selection.volumes) > 1:
            names = [book.name for book in books]
            names += [volume.series[0].format_names() for volume in selection.volumes]
            raise InputError(
                f"the archive holds {len(names):,} volumes, such as {names[0]} and {names[1]}: "
                "unpack it, and give the directory as the input"
            )
        if selection.volumes:
            content: Content = read_paged_volume(tree, selection.volumes[0])
            reason = "the file is not one of the archive's pages: unpack it to map it"
            skipped += [Skipped(tree.path / book.name, reason) for book in books]
        elif books:
            content = _read_member(tree, books[0], source.id)
        else:
            example = next((item for item in skipped if not item.is_ignored), None)
            raise InputError(
                "the archive holds no numbered page files, such as 00000001.txt, and no book"
                + (f" ({example.path.name}: {example.reason})" if example else "")
            )
    for item in skipped:
        on_skipped(item)
    return content


def _read_member(tree: FileTree, book: BookFile, volume_id: str) -> Content:
    with prefix_input_errors(book.name):
        if book.format.is_archive:
            raise InputError("the archive is inside another archive: unpack the outer one")
        content = book.format.read(tree.get_file(book.name), volume_id)
    assert not isinstance(content, FileTree)
    return content


def _read_marc_sidecar(path: Path, on_skipped: SkipCallback) -> Record | None:
    """Return the record in `ID_marc.xml`, which the Internet Archive supplies with an item."""
    try:
        return read_sidecar_record(path) if path.is_file() else None
    except InputError as error:
        on_skipped(Skipped(path, str(error)))
        return None


def read_paged_volume(tree: FileTree, volume: PagedVolume) -> Volume:
    """Read the pages of `volume` from `tree`, and cut any that are too long to be pages."""
    if volume.error:
        raise InputError(volume.error)
    names = volume.names
    check_page_count(len(names))
    check_volume_bytes(sum(map(tree.get_size, names)))
    mets_pages = get_mets_pages(volume.mets, names) if volume.mets else []
    parts: list[Volume] = []
    for series in volume.series:
        if not mets_pages:
            series.check_unique_pages()
        parts += _read_series(tree, series, volume.id)
    result = _concatenate_volumes(parts, volume.id)

    pagination = result.pagination
    is_one_page_per_file = len(result.pages) == len(names)
    if mets_pages and is_one_page_per_file:
        printed = [page.printed for page in mets_pages]
        sequence = [page.order for page in mets_pages]
        pagination = Pagination(sequence, printed if any(printed) else pagination.printed)
        numbers = [[*map(int, re.findall("[0-9]{1,18}", name))] for name in names]
        result = replace(result, file_order=sorted(range(len(names)), key=numbers.__getitem__))
    elif is_one_page_per_file and pagination.sequence is None:
        pagination = replace(pagination, sequence=_get_file_numbers(volume))
    record = volume.mets.content.record if volume.mets else result.record
    result = replace(result, record=record, pagination=pagination)
    # A page of OCR markup is a scan, however many words it has.
    return split_oversized_pages(result) if volume.series[0].format.is_plain_text else result


def _get_file_numbers(volume: PagedVolume) -> list[int] | None:
    """Return the files' numbers as sequence numbers, unless these are simply the positions."""
    # HathiTrust's sequence numbers are consecutive even where its file names have gaps.
    if len(volume.series) > 1 or is_library_id(volume.id):
        return None
    numbers = volume.series[0].numbers
    is_consecutive = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return None if (is_consecutive and numbers[0] <= 1) or numbers[0] > MAX_PAGE_NUMBER else numbers


def _read_series(tree: FileTree, series: PageSeries, volume_id: str) -> list[Volume]:
    if series.format.is_plain_text:
        check_page_bytes(max(map(tree.get_size, series.names)))
        pages = _read_text_pages(tree, series.names, is_library_id(volume_id))
        longest = max(pages, key=len)
        may_hold_pages = len(longest) >= MAX_PAGE_LENGTH or series.label in CHAPTER_LABELS
        if not (may_hold_pages and has_page_breaks(longest) and not is_library_id(volume_id)):
            check_page_bytes(len(longest))
            return [Volume(volume_id, pages)]
    return list(_iter_parts(tree, series, volume_id))


def _iter_contents(tree: FileTree, names: list[str]) -> Iterable[bytes]:
    if not names[0].lower().endswith(COMPRESSION_SUFFIXES):
        return map(tree.read_raw, names)
    return limit_chunks(_decompress_file(tree, name) for name in names)


def _decompress_file(tree: FileTree, name: str) -> bytes:
    with prefix_input_errors(name), tree.get_file(name).open() as stream:
        return b"".join(limit_chunks(iter_chunks(stream)))


def _read_text_pages(tree: FileTree, names: list[str], has_one_encoding: bool) -> list[bytes]:
    """If `has_one_encoding`, a sample of the non-ASCII pages can show that all are UTF-8."""
    pages = list(_iter_contents(tree, names))
    sample = islice(filterfalse(bytes.isascii, pages), _CHECKED_PAGE_COUNT)
    if not has_one_encoding or detect_encoding(b"".join(sample)) != "utf-8":
        # One page may have too few letters to show its encoding.
        legacy = [page for page in pages if not (is_utf8(page) or page.startswith(UTF16_MARKS))]
        legacy_encoding = detect_encoding(b"".join(legacy))
        pages = [
            transcode_to_utf8(page, None if page.startswith(UTF16_MARKS) else legacy_encoding)
            for page in pages
        ]
    pages = list(map(normalize_newlines, pages))
    check_is_text(b"".join(page[:2000] for page in pages[:: len(pages) // _CHECKED_PAGE_COUNT + 1]))
    return pages


def _iter_parts(tree: FileTree, series: PageSeries, volume_id: str) -> Iterator[Volume]:
    """Parse each file of the series as a volume. A file without pages is one blank page."""
    input_format, blank_page, total_size = series.format, Volume(volume_id, [b""]), 0
    for name, content in zip(series.names, _iter_contents(tree, series.names), strict=True):
        if not content or content.isspace():
            yield blank_page
            continue
        with prefix_input_errors(name):
            try:
                part = input_format.read(InputFile.from_bytes(name, content), volume_id)
            except NoPagesError as error:
                if input_format.matches and not input_format.matches(transcode_to_utf8(content)):
                    raise InputError(describe_mismatch([input_format])) from error
                part = blank_page
        assert isinstance(part, Volume), "a format whose files can be parts has text"
        total_size += sum(map(len, part.pages))
        check_volume_bytes(total_size)
        yield part


def _concatenate_volumes(parts: list[Volume], volume_id: str) -> Volume:
    if len(parts) == 1:
        return parts[0]
    pages: list[bytes] = []
    sequence: list[int] = []
    printed: list[str] = []
    known_genres: dict[int, str] = {}
    textless_pages: list[range] = []
    for part in parts:
        textless_pages += (
            range(len(pages) + run.start, len(pages) + run.stop) for run in part.textless_pages
        )
        known_genres |= {len(pages) + index: genre for index, genre in part.known_genres.items()}
        pages += part.pages
        check_page_count(len(pages))
        sequence += part.pagination.sequence or []
        printed += part.pagination.printed or [""] * len(part.pages)
    is_ordered = len(sequence) == len(pages) and all(a < b for a, b in pairwise(sequence))
    pagination = Pagination(
        sequence if is_ordered else None,
        printed if any(printed) else None,
        is_synthetic=any(part.pagination.is_synthetic for part in parts),
    )
    record = next((part.record for part in parts if part.record != Record()), Record())
    source_pages = [page for part in parts for page in part.source_pages or part.pages]
    return Volume(
        volume_id,
        pages,
        record,
        pagination,
        known_genres,
        tuple(textless_pages),
        source_pages=None if source_pages == pages else source_pages,
        is_typeset=all(part.is_typeset for part in parts),
    )
