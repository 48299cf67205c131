"""Assigning whole volumes to cross-validation folds."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from genremap.catalogue.id_matching import IdMatcher
from genremap.core.array_types import IntArray
from genremap.core.errors import InputError
from genremap.io.table_reader import read_table
from genremap.labels.discovery import normalize_fold_name
from genremap.training.pages.dataset import LabelledVolume

_UNASSIGNED = -1


def assign_folds(volumes: Sequence[LabelledVolume], folds: int | str | Path, seed: int) -> IntArray:
    """Return each volume's fold index. `folds` is a count, or a table with htid and fold columns.

    Volumes that share a `fold` in a label table, or else an `author`, are never separated. Those
    that `folds` does not place are stratified by dominant genre.
    """
    groups = _find_groups(volumes)
    is_fully_labelled = np.array([volume.is_fully_labelled for volume in volumes])
    group_count = len(set(groups[is_fully_labelled]))
    if group_count < 2:
        raise InputError(
            "at least 2 volumes with a label on every page are needed, by different authors if "
            f"authors are given, and there are {group_count}"
        )
    group_folds = np.full(len(volumes), _UNASSIGNED)
    if isinstance(folds, str | Path):
        fold_count = _apply_fold_table(Path(folds).expanduser(), volumes, groups, group_folds)
    elif (fold_count := min(folds, group_count)) < 2:
        raise InputError(f"folds={folds}, but there must be at least 2 folds")

    # Fully labelled volumes are split on their own, so that every fold has some.
    strata = np.array([volume.dominant_genre or "" for volume in volumes])
    for is_selected in (is_fully_labelled, ~is_fully_labelled):
        indices = np.flatnonzero(is_selected & (group_folds[groups] == _UNASSIGNED))
        group_folds[groups[indices]] = _split_groups(
            strata[indices], groups[indices], fold_count, seed
        )
    return group_folds[groups]


def _find_groups(volumes: Sequence[LabelledVolume]) -> IntArray:
    """Return, for each volume, the index of the volume that represents its group."""
    first_indices: dict[tuple[str, str], int] = {}
    groups = np.arange(len(volumes))
    for index, volume in enumerate(volumes):
        if volume.fold or volume.author:
            key = ("fold", volume.fold) if volume.fold else ("author", volume.author)
            groups[index] = first_indices.setdefault(key, index)
    return groups


def _split_groups(strata: IntArray, groups: IntArray, fold_count: int, seed: int) -> IntArray:
    distinct_groups, fold_indices = np.unique(groups, return_inverse=True)
    if len(distinct_groups) <= fold_count:
        return fold_indices
    # The stratified splitter requires one stratum with a volume for every fold.
    can_stratify = np.unique_counts(strata).counts.max() >= fold_count
    splitter_type = StratifiedGroupKFold if can_stratify else GroupKFold
    splitter = splitter_type(fold_count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, test_indices) in enumerate(splitter.split(groups, strata, groups)):
            fold_indices[test_indices] = fold
    return fold_indices


def _apply_fold_table(
    path: Path, volumes: Sequence[LabelledVolume], groups: IntArray, group_folds: IntArray
) -> int:
    """Fill in `group_folds` from the table at `path`, and return its number of folds."""
    matcher = IdMatcher(volume.id for volume in volumes)
    names_by_id: dict[str, str] = {}
    for row in read_table(path, ("htid", "fold")):
        name, volume_id = normalize_fold_name(row["fold"]), matcher.find_id(row["htid"])
        if name and volume_id and names_by_id.setdefault(volume_id, name) != name:
            raise InputError(f"{path} puts {row['htid']} in two folds")
    required_ids = [volume.id for volume in volumes if volume.is_fully_labelled]
    if missing_ids := [volume_id for volume_id in required_ids if volume_id not in names_by_id]:
        raise InputError(
            f"{path} gives no fold for {len(missing_ids)} volumes, such as {missing_ids[0]}"
        )
    if len({names_by_id[volume_id] for volume_id in required_ids}) < 2:
        raise InputError(f"{path} puts all the fully labelled volumes in one fold")

    names = sorted({names_by_id[volume.id] for volume in volumes if volume.id in names_by_id})
    for volume, group in zip(volumes, groups, strict=True):
        if volume.id in names_by_id:
            fold = names.index(names_by_id[volume.id])
            if group_folds[group] not in (_UNASSIGNED, fold):
                raise InputError(
                    f"{path} separates {volume.id} from a volume with the same fold or author in "
                    "the label table"
                )
            group_folds[group] = fold
    # A label table's fold that has the name of one of these folds is that fold.
    for volume, group in zip(volumes, groups, strict=True):
        if group_folds[group] == _UNASSIGNED and volume.fold in names:
            group_folds[group] = names.index(volume.fold)
    return len(names)
