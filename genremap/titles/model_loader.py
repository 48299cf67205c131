"""Load a shipped or user-trained title model."""

from functools import lru_cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from genremap.core.errors import MissingExtraError, ModelError
from genremap.io.model_archive import decode_array, open_model
from genremap.titles.ensemble import EnsembleScorer
from genremap.titles.linear.scorer import NgramScorer
from genremap.titles.model import TRAINING_HASHES_MEMBER, Scorer, TitleModel

type ModelSpec = str | Path | TitleModel | None

_DEFAULT_MODEL = "bookseller"
_SHIPPED_MODEL_FILES = {"library": "library.model", _DEFAULT_MODEL: "titles.model"}


def require_encoder_packages() -> None:
    """Raise MissingExtraError unless the `titles` extra is installed."""
    if not all(map(find_spec, ("torch", "transformers"))):
        raise MissingExtraError("Training or running an encoder of titles", "titles")


def load_model(model: ModelSpec = None) -> TitleModel:
    """Load `model`: "library", "bookseller" (the default), or a file from `train` or `distil`.

    An existing file takes precedence over a shipped model of the same name.
    """
    if isinstance(model, TitleModel):
        return model
    if not isinstance(model, str | Path | None):
        raise ModelError(
            f"model must be a name, a path or a TitleModel, not {type(model).__name__}"
        )
    if model is None or not (path := Path(model).expanduser()).is_file():
        name = _DEFAULT_MODEL if model is None else str(model).lower()
        if name not in _SHIPPED_MODEL_FILES:
            raise ModelError(
                f"{model} is neither a model file nor one of {', '.join(_SHIPPED_MODEL_FILES)}"
            )
        path = Path(str(files("genremap.models") / _SHIPPED_MODEL_FILES[name]))
    status = path.stat()
    return _load_model_file(path.absolute(), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2)
def _load_model_file(path: Path, file_version: tuple[int, int]) -> TitleModel:
    """Load `path`. `file_version` only invalidates the cache when the file changes."""
    with open_model(path) as (manifest, members):
        scorer: Scorer
        categories = tuple(manifest["categories"])
        if manifest["recipe"] == "title-ngrams":
            scorer = NgramScorer.from_members(members, len(categories))
        elif manifest["recipe"] == "title-encoder":
            require_encoder_packages()
            from genremap.titles.encoders.scorer import EncoderScorer

            scorer = EncoderScorer.from_members(members, len(categories))
            if manifest["settings"].get("ngrams"):
                scorer = EnsembleScorer(scorer, NgramScorer.from_members(members, len(categories)))
        else:
            raise ModelError(f"{path} is not a title model: its recipe is {manifest['recipe']}")
        return TitleModel(
            scorer,
            categories,
            manifest["temperature"],
            manifest["dev_accuracy"],
            manifest["settings"],
            decode_array(members[TRAINING_HASHES_MEMBER]),
        )
