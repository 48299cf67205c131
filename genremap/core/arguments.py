"""Normalization of arguments that several public functions share."""

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from genremap.core.errors import GenremapError

type PathArgument = str | os.PathLike[str]
type Paths = PathArgument | Iterable[PathArgument]


def normalize_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list of Path objects, with `~` expanded."""
    is_collection = isinstance(paths, Iterable) and not isinstance(paths, str | os.PathLike)
    values: Iterable[object] = paths if is_collection else [paths]  # type: ignore[assignment]
    return [normalize_path(value) for value in values]


def normalize_path(value: object) -> Path:
    """Return `value` as a Path with `~` expanded, or raise GenremapError if it is not a path."""
    if not isinstance(value, str | os.PathLike):
        raise GenremapError(f"expected a path, got {type(value).__name__}: {value!r:.60}")
    # Path.expanduser raises on a name such as Excel's lock file, ~$books.xlsx.
    return Path(os.path.expanduser(value))  # noqa: PTH111


def resolve_job_count(jobs: int | None) -> int:
    """Return `jobs`, or the number of cores available to this process if it is None or -1."""
    if jobs is None or jobs == -1:
        from loky import cpu_count

        return int(cpu_count())
    if not isinstance(jobs, Integral) or jobs < 1:
        raise GenremapError(f"jobs must be 1 or more, not {jobs!r}")
    return jobs
