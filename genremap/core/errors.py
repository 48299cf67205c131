"""The exceptions that genremap raises. Each message names the input and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Failure:
    """A volume that could not be processed, in a run that continues without it."""

    id: str
    path: Path | None
    cause: str

    def __str__(self) -> str:
        return f"{self.path or self.id}: {self.cause}"


class GenremapError(Exception):
    """The base class of errors that the user can correct."""


class InputError(GenremapError):
    """An input file or argument is invalid."""


class ModelError(GenremapError):
    """A model cannot be found, opened or trained."""


class OutputError(GenremapError):
    """An output cannot be written."""


class MissingExtraError(GenremapError):
    """A feature needs an optional dependency group that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        from importlib.metadata import requires

        feature, extra = self.args
        lines = [line for line in requires("genremap") or () if line.endswith(f'"{extra}"')]
        packages = " ".join(f'"{line.partition(";")[0].strip()}"' for line in lines)
        return (
            f"{feature} needs more packages. In a clone, run uv sync --extra {extra}, "
            f'or pip install ".[{extra}]"\n'
            f"or, from anywhere, pip install {packages}"
        )


@contextmanager
def prefix_input_errors(prefix: object) -> Iterator[None]:
    """Put `prefix`, usually a file name, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from error
