"""Load a shipped or user-trained title model."""

from importlib.util import find_spec
from pathlib import Path

from genremap.core.errors import MissingExtraError, ModelError
from genremap.io.model_archive import Manifest, Members, decode_array
from genremap.titles.model import (
    TITLE_MODELS,
    TRAINING_HASHES_MEMBER,
    EnsembleScorer,
    Scorer,
    TitleModel,
)
from genremap.titles.ngram_scorer import NgramScorer

type ModelSpec = str | Path | TitleModel | None


def require_encoder_packages() -> None:
    """Raise MissingExtraError unless the `titles` extra is installed."""
    if not all(map(find_spec, ("torch", "transformers"))):
        raise MissingExtraError("Training or running an encoder of titles", "titles")


def load_model(model: ModelSpec = None) -> TitleModel:
    """Load `model`: "library", "bookseller" (the default), or a file from `train` or `distil`.

    An existing file takes precedence over a shipped model of the same name.
    """
    return model if isinstance(model, TitleModel) else TITLE_MODELS.load_model(model, _decode_model)


def _decode_model(path: Path, manifest: Manifest, members: Members) -> TitleModel:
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
