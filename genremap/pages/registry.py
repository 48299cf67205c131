"""The training recipes. One model ships for each, under the recipe's name."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

from genremap.core.errors import ModelError

RECIPES = ("paper", "context")
DEFAULT_RECIPE = "context"


def resolve_model_path(model: str | Path | None) -> Path:
    """Return the file of a shipped model, given its name, or the absolute form of a path."""
    model = DEFAULT_RECIPE if model is None else model
    if not isinstance(model, str | PathLike):
        raise ModelError(f"model={model!r} is not a model, a model's name or a path")
    path = Path(str(files("genremap.models") / f"{model}.model") if model in RECIPES else model)
    if not path.expanduser().is_file():
        raise ModelError(f"{model} is not a model file, nor one of {', '.join(RECIPES)}")
    return path.expanduser().absolute()
