"""Merging several annotators' labels, by the rules of Underwood (2015), section 4.3."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, groupby
from pathlib import Path
from typing import NamedTuple

from genremap.core.arguments import Paths, normalize_paths
from genremap.core.errors import InputError, OutputError
from genremap.core.genres import BROAD_OF, GENRE_OF, GENRES_OF
from genremap.io.outputs import check_output_directory
from genremap.io.table_writer import write_csv
from genremap.labels.store import Labels, LabelStore, StoredLabels

DISAGREEMENTS_FILE = "disagreements.csv"

type _Annotations = dict[Path, StoredLabels]  # one volume's labels, by annotator directory
type _CodeMapping = Callable[[str], str]  # from a fine code to the category that is compared


class Agreement(NamedTuple):
    """Two annotators' agreement, as fractions of the pages that both labelled."""

    annotators: tuple[str, str]
    volume_count: int
    page_count: int
    broad_genre_agreement: float  # on the five broad genres, as accuracy is scored
    kappa: float | None  # Cohen's, on broad genres; None if only one broad genre occurs
    genre_agreement: float  # on the eight genres
    fine_code_agreement: float


@dataclass(frozen=True)
class MergeResult:
    """The summary that `merge_labels` returns."""

    volume_count: int
    disputed_page_count: int
    unfinished_paths: list[Path]  # excluded from the merge
    agreements: list[Agreement]  # one per pair of annotators with a volume in common


def merge_labels(readers: Paths, output: str | Path) -> MergeResult:
    """Merge label directories into the new directory `output`, and measure their agreement.

    `readers` has one directory per annotator. Ties go to the earlier directory.
    """
    directories, output_directory = normalize_paths(readers), check_output_directory(output)
    if len(directories) < 2 or len({path.resolve() for path in directories}) < len(directories):
        raise InputError("give two or more label directories, each once")
    if any(output_directory.glob("[!.]*")):
        raise OutputError(f"{output_directory} is not empty: choose a new directory")
    volumes, unfinished_paths = _read_annotations(directories)
    volumes = {volume_id: _align_annotations(found) for volume_id, found in volumes.items()}

    store, disagreement_rows, disputed_page_count = LabelStore(output_directory), [], 0
    resolve_votes = cache(resolve_label_votes)
    for volume_id, annotations in sorted(volumes.items()):
        page_votes = list(zip(*(stored.labels for stored in annotations.values()), strict=True))
        labels: Labels = list(map(resolve_votes, page_votes))
        profile = _get_reference(annotations).find_page_profile()
        store.write(volume_id, labels, profile.fingerprint, profile)
        for pages in _find_disputed_ranges(page_votes):
            votes = dict(zip(annotations, page_votes[pages[0]], strict=True))
            disputed_page_count += len(pages)
            disagreement_rows.append(
                (volume_id, pages[0], pages[-1], labels[pages[0]], *map(votes.get, directories))
            )
    columns = ("htid", "first_page", "last_page", "merged", *(f"in {path}" for path in directories))
    write_csv(output_directory / DISAGREEMENTS_FILE, columns, disagreement_rows)
    agreements = [
        agreement
        for pair in combinations(directories, 2)
        if (agreement := _compute_agreement(list(volumes.values()), *pair))
    ]
    return MergeResult(len(volumes), disputed_page_count, unfinished_paths, agreements)


def resolve_label_votes(codes: Sequence[str]) -> str:
    """Return a page's label, given the annotators' codes in order of precedence.

    The vote is on the broad genre, then among its voters on the genre, then on the fine code.
    """
    broad_genre = _find_modes(codes, _get_broad_genre)[0]
    codes = [code for code in codes if _get_broad_genre(code) == broad_genre]
    tied_genres = _find_modes(codes, GENRE_OF.__getitem__)
    # `non` is more general than `bio`. The paratext genres have no such hierarchy.
    is_nonfiction_tie = {*tied_genres} == {*GENRES_OF["nonfiction"]}
    genre = GENRES_OF["nonfiction"][0] if is_nonfiction_tie else tied_genres[0]
    tied_codes = _find_modes([code for code in codes if GENRE_OF[code] == genre], str)
    return tied_codes[0] if len(tied_codes) == 1 else genre


def _get_broad_genre(code: str) -> str:
    return BROAD_OF[GENRE_OF[code]]


def _find_modes(codes: Sequence[str], map_code: _CodeMapping) -> list[str]:
    """Return the most frequent categories, in order of first occurrence."""
    vote_counts = Counter(map(map_code, codes))
    max_count = max(vote_counts.values())
    return [category for category, count in vote_counts.items() if count == max_count]


def _find_disputed_ranges(page_votes: Sequence[tuple[str, ...]]) -> Iterator[list[int]]:
    """Yield each run of consecutive pages that have the same non-unanimous votes."""
    for votes, pages in groupby(range(len(page_votes)), page_votes.__getitem__):
        if len({*votes}) > 1:
            yield list(pages)


def _read_annotations(directories: list[Path]) -> tuple[dict[str, _Annotations], list[Path]]:
    """Return the finished labels by volume id, and the paths of the unfinished labels."""
    volumes: dict[str, _Annotations] = defaultdict(dict)
    unfinished_paths = []
    for directory in directories:
        store = LabelStore(directory)
        for volume_id in sorted(store.list_volume_ids()):
            if (stored := store.read(volume_id)) and stored.is_finished:
                volumes[volume_id][directory] = stored
            elif stored:
                unfinished_paths.append(stored.path)
        if not any(directory in annotations for annotations in volumes.values()):
            raise InputError(f"{directory} has no finished volumes (.map files)")
    return volumes, unfinished_paths


def _get_reference(annotations: _Annotations) -> StoredLabels:
    """Return the labels whose pages the merged labels have, preferring a recent release's."""
    return max(
        annotations.values(),
        key=lambda stored: (bool(stored.fingerprint), bool(stored.pages)),
    )


def _align_annotations(annotations: _Annotations) -> _Annotations:
    """Raises InputError if the annotators labelled different scans of the volume."""
    reference = _get_reference(annotations)
    profile = reference.find_page_profile()
    # Labels do not record whether genremap chose their page breaks.
    pages = profile._replace(pagination=replace(profile.pagination, is_synthetic=True))
    try:
        return {key: stored.migrate(pages) for key, stored in annotations.items()}
    except InputError as error:
        raise InputError(f"{error}, according to {reference.path}") from error


def _compute_agreement(volumes: list[_Annotations], first: Path, second: Path) -> Agreement | None:
    from sklearn.metrics import accuracy_score, cohen_kappa_score

    shared_volumes = [volume for volume in volumes if first in volume and second in volume]
    if not shared_volumes:
        return None

    # Pages with the same two codes are scored once, with their count as the weight.
    pair_counts: Counter[tuple[str | None, str | None]] = Counter()
    for volume in shared_volumes:
        pair_counts.update(zip(volume[first].labels, volume[second].labels, strict=True))

    def compute_score(metric: Callable[..., float], map_code: _CodeMapping) -> float:
        columns = ([map_code(str(pair[index])) for pair in pair_counts] for index in (0, 1))
        return float(metric(*columns, sample_weight=list(pair_counts.values())))

    broad_genres = {_get_broad_genre(str(code)) for pair in pair_counts for code in pair}
    return Agreement(
        annotators=(str(first), str(second)),
        volume_count=len(shared_volumes),
        page_count=pair_counts.total(),
        broad_genre_agreement=compute_score(accuracy_score, _get_broad_genre),
        kappa=compute_score(cohen_kappa_score, _get_broad_genre) if len(broad_genres) > 1 else None,
        genre_agreement=compute_score(accuracy_score, GENRE_OF.__getitem__),
        fine_code_agreement=compute_score(accuracy_score, str),
    )
