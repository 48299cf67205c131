"""The training recipes. One model ships for each, under the recipe's name."""

from genremap.io.model_archive import ModelType

RECIPES = ("paper", "context")
DEFAULT_RECIPE = "context"
PAGE_MODELS = ModelType(
    "a page model", "scorer", "train", {name: f"{name}.model" for name in RECIPES}, DEFAULT_RECIPE
)
