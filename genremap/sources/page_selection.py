"""Selecting the page files of a directory or an archive, and grouping them into volumes."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from genremap.core.ids import clean_id, is_hathi_id
from genremap.readers.input_format import FileTree, InputFile
from genremap.sources.auxiliary_files import is_hidden
from genremap.sources.mets import (
    METS_SUFFIX,
    MetsFile,
    create_mets_series,
    is_mets_name,
    is_sidecar,
    read_mets_file,
    resolve_page_files,
)
from genremap.sources.registry import split_name
from genremap.sources.series import (
    PageSeries,
    SeriesType,
    classify_series,
    find_series,
    is_library_id,
    strip_format_directory,
)
from genremap.sources.source import DUPLICATE_PAGE_FILES, NumberedFiles, Skipped

_NUMBER = re.compile(r"([0-9]+)")


@dataclass
class PagedVolume:
    """Page files that form one volume or, if `error` is set, that cannot be assigned."""

    series: list[PageSeries]
    mets: MetsFile | None = None
    error: str | None = None
    id: str = ""

    @property
    def names(self) -> list[str]:
        """The page files in order."""
        return [name for series in self.series for name in series.names]


@dataclass
class PageSelection:
    """The result of `select_pages`."""

    numbered_files: NumberedFiles | None  # as given, or as the requested ids imply
    volumes: list[PagedVolume] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    used_names: set[str] = field(default_factory=set)  # the files of `volumes` and `skipped`
    book_names: set[str] = field(default_factory=set)  # numbered files that are books


def select_pages(
    tree: FileTree,
    container_id: str,
    sidecar: Path | None = None,
    numbered_files: NumberedFiles | None = None,
    requested_ids: Collection[str] | None = None,
) -> PageSelection:
    """Find the volumes of `tree` that consist of several files.

    `container_id` is the id that the path of the tree implies, and `sidecar` a METS file beside it.
    `requested_ids` settles an ambiguous layout if it names the container, a series or a file.
    """
    selection = PageSelection(numbered_files)
    all_series = find_series(tree)
    mets_files = _read_mets_files(tree, sidecar, selection)
    candidates = _match_mets_files(tree, mets_files, all_series, selection)
    unmatched = [mets for mets in mets_files if all(mets is not each.mets for each in candidates)]
    listed_names = selection.used_names.union(*(volume.names for volume in candidates))
    for series in all_series:
        if series.names[0] not in listed_names:
            match _get_series_type(tree, series, container_id, unmatched, selection, requested_ids):
                case SeriesType.BOOKS:
                    selection.book_names.update(series.names)
                case SeriesType.PAGES:
                    candidates.append(PagedVolume([series]))
                case SeriesType.AMBIGUOUS:
                    candidates.append(PagedVolume([series], error=_describe_ambiguity(series)))

    volumes = list(_select_best_forms(tree, candidates, selection))
    if selection.numbered_files is None and requested_ids is not None:
        selection.numbered_files = _infer_mode(volumes, container_id, requested_ids)
    selection.volumes = _combine_series(volumes, selection.numbered_files)
    _attach_mets(tree, unmatched, selection)
    is_only_volume = sum(not volume.error for volume in selection.volumes) <= 1
    for volume in selection.volumes:
        selection.used_names.update(volume.names)
        has_container_id = len(selection.volumes) == 1 or (is_only_volume and not volume.error)
        if selection.numbered_files == "series" and tree.is_directory and not volume.mets:
            has_container_id = False
        volume.id = _get_volume_id(volume, container_id, has_container_id)
    return selection


def _read_mets_files(
    tree: FileTree, sidecar: Path | None, selection: PageSelection
) -> list[MetsFile]:
    files = [(InputFile.from_path(sidecar), sidecar.name)] if sidecar else []
    container_name = tree.path.name
    for name in tree.names:
        if name[-1] in "lL" and is_mets_name(name, container_name) and not is_hidden(name):
            if is_sidecar(tree, name):
                selection.used_names.add(name)
            else:
                files.append((tree.get_file(name), name))
    mets_files = [mets for file, name in files if (mets := read_mets_file(file, name))]
    if mets_files:
        resolve_page_files(mets_files, tree.names)
    selection.used_names.update(mets.name for mets in mets_files)
    return mets_files


def _match_mets_files(
    tree: FileTree,
    mets_files: list[MetsFile],
    all_series: list[PageSeries],
    selection: PageSelection,
) -> list[PagedVolume]:
    """Return a volume for each METS file that lists all the files of some series."""
    if not mets_files:
        return []
    series_by_name = {name: series for series in all_series for name in series.names}
    volumes = []
    for mets in mets_files:
        forms = [PagedVolume([series], mets) for series in create_mets_series(tree, mets)]
        if not forms:
            continue
        best = max(forms, key=lambda volume: _rank_form(tree, volume))
        overlapping = {
            id(found): found for name in best.names if (found := series_by_name.get(name))
        }
        is_complete = all(
            name in mets.pages_by_name for series in overlapping.values() for name in series.names
        )
        if is_complete and best.names[0] not in selection.used_names:
            volumes.append(best)
            selection.used_names.update(best.names)
            _skip_forms(tree, best, forms, selection)
    return volumes


def _get_series_type(
    tree: FileTree,
    series: PageSeries,
    container_id: str,
    mets_files: list[MetsFile],
    selection: PageSelection,
    requested_ids: Collection[str] | None,
) -> SeriesType:
    if any(len(mets.content.pages) == len(series.names) for mets in mets_files):
        return SeriesType.PAGES
    if selection.numbered_files == "books" and not is_library_id(container_id):
        return SeriesType.BOOKS
    if selection.numbered_files in ("pages", "series"):
        return SeriesType.PAGES
    if requested_ids is not None and container_id not in requested_ids:
        stems = (split_name(name.rpartition("/")[2])[0] for name in series.names)
        if any(clean_id(stem) in requested_ids for stem in stems):
            return SeriesType.BOOKS
    return classify_series(tree, series, container_id)


def _describe_ambiguity(series: PageSeries) -> str:
    return (
        f"the files {series.format_names()} could be the parts of one volume or "
        f"{len(series.names):,} books: use --numbered-files pages or --numbered-files books"
    )


def _rank_form(tree: FileTree, volume: PagedVolume) -> tuple[int, ...]:
    """Return a key by which the form of a volume's pages that should be read is the greatest."""
    series = volume.series[0]
    try:
        # Of the steps of an OCR workflow, those that have added text are larger.
        sample_size = sum(map(tree.get_size, series.sample_names))
    except OSError:
        sample_size = 0
    return (
        volume.error is None,
        series.format.is_plain_text or series.format.count_pages is not None,
        volume.mets is not None,
        len(series.names),
        series.format.is_plain_text,
        -(series.format.priority or 0),
        sample_size,
    )


def _select_best_forms(
    tree: FileTree, candidates: list[PagedVolume], selection: PageSelection
) -> Iterator[PagedVolume]:
    """Yield one form of pages that are present in several, such as `txt/` and `alto/`."""
    if len(candidates) > 1:
        candidates = sorted(candidates, key=lambda volume: _rank_form(tree, volume), reverse=True)
    best_by_parent: dict[str, PagedVolume] = {}
    best_by_prefix: dict[str, PagedVolume] = {}
    for volume in candidates:
        series = volume.series[0]
        best = best_by_parent.setdefault(strip_format_directory(series.directory), volume)
        is_duplicate = best.series[0].directory != series.directory
        if not is_duplicate:
            best = best_by_prefix.setdefault(series.prefix.lower(), volume)
            is_duplicate = best.series[0].format is not series.format
        if is_duplicate:
            _skip_forms(tree, best, [volume], selection)
        else:
            yield volume


def _skip_forms(
    tree: FileTree, best: PagedVolume, forms: Iterable[PagedVolume], selection: PageSelection
) -> None:
    for form in forms:
        if form is not best:
            names = form.names
            is_ignored = len(names) == len(best.names)
            reason = (
                DUPLICATE_PAGE_FILES
                if is_ignored
                else f"the files {form.series[0].format_names()} were taken for another form of "
                f"the pages {best.series[0].format_names()}"
            )
            selection.skipped.append(Skipped(tree.path / names[0], reason, len(names), is_ignored))
            selection.used_names.update(names)


def _infer_mode(
    volumes: list[PagedVolume], container_id: str, requested_ids: Collection[str]
) -> NumberedFiles | None:
    """Return the mode under which ambiguous `volumes` have a requested id, if there is one."""
    unlisted = [volume for volume in volumes if not volume.mets]
    if container_id in requested_ids:
        is_ambiguous = len(unlisted) > 1 or any(volume.error for volume in unlisted)
        return "pages" if is_ambiguous else None
    ids = (_get_volume_id(volume, container_id, False) for volume in unlisted)
    return "series" if any(volume_id in requested_ids for volume_id in ids) else None


def _combine_series(
    volumes: list[PagedVolume], numbered_files: NumberedFiles | None
) -> list[PagedVolume]:
    """Apply `numbered_files` to the volumes that no METS file defines."""
    volumes = sorted(volumes, key=lambda volume: _get_natural_key(volume.names[0]))
    listed = [volume for volume in volumes if volume.mets]
    unlisted = [volume for volume in volumes if not volume.mets]
    if numbered_files == "series":
        return listed + [replace(volume, error=None) for volume in unlisted]
    if numbered_files == "pages" and unlisted:
        return [*listed, PagedVolume([volume.series[0] for volume in unlisted])]
    page_series = [volume.series[0] for volume in unlisted if not volume.error]
    if len(page_series) > 1:
        error = (
            f"there are several series of pages, such as {page_series[0].format_names()} and "
            f"{page_series[1].format_names()}: use --numbered-files series if each is a volume, or "
            "--numbered-files pages if together they are one"
        )
        return [*listed, PagedVolume([volume.series[0] for volume in unlisted], error=error)]
    return volumes


def _get_natural_key(name: str) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in _NUMBER.split(name.lower())]


def _attach_mets(tree: FileTree, mets_files: list[MetsFile], selection: PageSelection) -> None:
    """Give a METS file that lists no series in full to the only volume, or else skip it."""
    volumes = [volume for volume in selection.volumes if not volume.error]
    for mets in mets_files:
        if len(volumes) == 1 and not volumes[0].mets:
            volumes[0].mets = mets
        elif mets.name in tree.names:
            reason = mets.error or "the METS file describes no page files that are read from here"
            selection.skipped.append(Skipped(tree.path / mets.name, reason))


def _get_volume_id(volume: PagedVolume, container_id: str, has_container_id: bool) -> str:
    mets = volume.mets
    if has_container_id and is_hathi_id(container_id):
        return container_id
    if mets and mets.content.volume_id:
        return clean_id(mets.content.volume_id)
    if has_container_id:
        return container_id
    name = METS_SUFFIX.sub("", mets.name) if mets else volume.series[0].prefix
    return clean_id(name.rpartition("/")[2].strip("-_. ") or container_id)
