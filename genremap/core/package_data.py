"""Locating the feature lists and rulesets."""

from pathlib import Path
from typing import Literal

_PACKAGE_DIRECTORY = Path(__file__).parent.parent


def get_data_path(directory: Literal["features", "rulesets"], filename: str) -> Path:
    """Return the path of a data file: inside the package in a wheel, beside it in a clone."""
    installed = _PACKAGE_DIRECTORY / directory
    return (installed if installed.is_dir() else _PACKAGE_DIRECTORY.parent / directory) / filename
