"""Deciding whether each file that is not a page is a book, or why it is skipped."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from genremap.catalogue.marc import SIDECAR_SUFFIX as MARC_SUFFIX
from genremap.core.errors import InputError
from genremap.core.ids import clean_id
from genremap.io.compression import HEAD_BYTES
from genremap.layout.cutting import MAX_PAGE_LENGTH
from genremap.readers.input_format import FileTree, InputFormat
from genremap.readers.plain_text import has_page_breaks
from genremap.sources.auxiliary_files import find_ignore_reason, is_auxiliary_name, is_own_output
from genremap.sources.page_selection import PageSelection
from genremap.sources.registry import describe_mismatch, detect_format, split_name
from genremap.sources.series import is_library_id, strip_format_directory
from genremap.sources.source import DUPLICATE_PAGE_FILES, OWN_OUTPUTS, Skipped

_WHOLE_TEXT_STEM = re.compile(r"(?:whole|full|all|combined|merged)(?:[-_ ]?(?:text|book))?", re.I)


@dataclass(frozen=True, slots=True)
class BookFile:
    """A file that is one volume."""

    name: str
    format: InputFormat


def iter_books(
    tree: FileTree, selection: PageSelection, requested_ids: Collection[str] | None = None
) -> Iterator[BookFile | Skipped]:
    """Account for every file of `tree` that is not part of a volume of `selection`.

    Ignored files come last, as one record for each reason.
    """
    ignored: dict[str, Skipped] = {}
    for results in ([selection.skipped], _iter_groups(tree, selection, requested_ids or ())):
        for result in (result for group in results for result in group):
            if not (isinstance(result, Skipped) and result.is_ignored):
                yield result
            elif first := ignored.get(result.reason):
                file_count = first.file_count + result.file_count
                ignored[result.reason] = replace(first, file_count=file_count)
            else:
                ignored[result.reason] = result
    yield from ignored.values()


def _iter_groups(
    tree: FileTree, selection: PageSelection, requested_ids: Collection[str]
) -> Iterator[list[BookFile | Skipped]]:
    """Yield the results for each group of files that share a stem, and so may be one book."""
    ignored_names: dict[str, list[str]] = {}
    names: list[str] = []
    for name in tree.names:
        if name not in selection.used_names:
            reason = find_ignore_reason(name)
            (ignored_names.setdefault(reason, []) if reason else names).append(name)
    yield [
        Skipped(tree.path / group[0], reason, len(group), is_ignored=True)
        for reason, group in ignored_names.items()
    ]

    @cache
    def get_page_keys() -> set[str]:
        return {_get_page_key(name) for volume in selection.volumes for name in volume.names}

    volume_names = _get_volume_names(tree, selection) if names else set()
    is_beside_pages = any(not volume.error for volume in selection.volumes)
    names.sort(key=_get_book_key)
    for key, group in groupby(names, _get_book_key):
        stem = key.rpartition("/")[2]
        is_paged_volume = _is_volume_name(stem, volume_names)
        results: list[BookFile | Skipped] = []
        marc_names = []
        for name in group:
            is_known_book = (
                name in selection.book_names
                or (is_library_id(stem) and not selection.volumes)
                or (bool(requested_ids) and clean_id(stem) in requested_ids)
            )
            if tree.is_directory and name.endswith(MARC_SUFFIX):
                marc_names.append(name)
            elif is_auxiliary_name(name) and not is_known_book:
                results.append(Skipped(tree.path / name, "the name is that of an auxiliary file"))
            elif selection.volumes and _get_page_key(name) in get_page_keys():
                results.append(Skipped(tree.path / name, DUPLICATE_PAGE_FILES, is_ignored=True))
            elif result := _classify_file(tree, name, stem, is_known_book, is_beside_pages):
                results.append(result)
        results = _skip_duplicate_forms(tree, results, is_paged_volume)
        if not (is_paged_volume or any(isinstance(result, BookFile) for result in results)):
            reason = "the catalogue record has no volume of the same name beside it"
            results += [Skipped(tree.path / name, reason) for name in marc_names]
        yield results


def _get_book_key(name: str) -> str:
    directory, _, base = name.rpartition("/")
    stem = base.removesuffix(MARC_SUFFIX) if base.endswith(MARC_SUFFIX) else split_name(base)[0]
    return f"{strip_format_directory(directory)}/{stem}" if directory else f"/{stem}"


def _get_page_key(name: str) -> str:
    directory, _, base = name.rpartition("/")
    return f"{strip_format_directory(directory)}/{base.rpartition('.')[0]}"


def _get_volume_names(tree: FileTree, selection: PageSelection) -> set[str]:
    """Return the stems that a copy of the whole text of a paged volume could have."""
    names = set()
    for volume in selection.volumes:
        series = volume.series[0]
        local_id = volume.id.partition(".")[2]
        prefix = series.prefix.rpartition("/")[2].rstrip("-_. ")
        if not volume.error:
            names |= {tree.path.name, volume.id, local_id, series.directory, prefix}
    return names


def _is_volume_name(stem: str, volume_names: set[str]) -> bool:
    if not volume_names:
        return False
    local_id = stem.partition(".")[2] if is_library_id(stem) else stem
    return bool({stem, local_id} & volume_names or _WHOLE_TEXT_STEM.fullmatch(stem))


def _classify_file(
    tree: FileTree, name: str, stem: str, is_known_book: bool, is_beside_pages: bool
) -> BookFile | Skipped | None:
    """Return None for a file that is part of another file's volume.

    If `is_known_book`, the file is not skipped for being short or resembling a table.
    """
    candidates = split_name(name)[1]
    if not candidates:
        return Skipped(tree.path / name, describe_mismatch(candidates))
    input_format: InputFormat | None = candidates[0]
    has_library_id = is_library_id(stem)
    # Detection would decompress most of a bzip2 file, whose blocks are 900 KB.
    is_trusted = len(candidates) == 1 and has_library_id and name.lower().endswith(".bz2")
    if not is_trusted and any(entry.matches or entry.find_skip_reason for entry in candidates):
        try:
            head = tree.get_file(name).read_utf8_head()
        except InputError:
            return BookFile(name, candidates[0])  # Reading it reports the error.
        if is_own_output(head):
            return Skipped(tree.path / name, OWN_OUTPUTS, is_ignored=True)
        if not head and (has_library_id or name.lower().endswith(".bz2")):
            return BookFile(name, candidates[0])  # a failed download, to be reported as a failure
        input_format = detect_format(candidates, head)
        if not input_format or not head:
            reason = describe_mismatch(candidates) if head else "the file is empty"
            return Skipped(tree.path / name, reason)
        if is_beside_pages and not is_known_book and _is_one_page(input_format, head):
            return Skipped(tree.path / name, "the file is not in the series of pages beside it")
        find_skip_reason = None if is_known_book else input_format.find_skip_reason
        if find_skip_reason and (skip_reason := find_skip_reason(head)):
            return Skipped(tree.path / name, skip_reason)
    assert input_format
    find_primary_file = input_format.find_primary_file if tree.is_directory else None
    if find_primary_file and find_primary_file(tree.path / name) != tree.path / name:
        return None
    return BookFile(name, input_format)


def _is_one_page(input_format: InputFormat, head: bytes) -> bool:
    if input_format.count_pages:
        return len(head) < HEAD_BYTES and input_format.count_pages(head) == 1
    return input_format.is_plain_text and len(head) < MAX_PAGE_LENGTH and not has_page_breaks(head)


def _skip_duplicate_forms(
    tree: FileTree, results: list[BookFile | Skipped], is_paged_volume: bool
) -> list[BookFile | Skipped]:
    """Keep the preferred form of one book, or none if its pages are present as files."""
    forms = [
        result
        for result in results
        if isinstance(result, BookFile) and result.format.priority is not None
    ]
    if not forms:
        return results
    best = None if is_paged_volume else min(forms, key=lambda form: form.format.priority or 0)
    reason = f"the book is read from {best.name if best else 'the page files beside it'}"
    return [
        Skipped(tree.path / result.name, reason)
        if isinstance(result, BookFile) and result in forms and result is not best
        else result
        for result in results
    ]
