"""A trained title model: its scorers, its calibration and its file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy.special import log_softmax, softmax

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.errors import MissingExtraError, ModelError
from genremap.io.model_archive import (
    MANIFEST,
    Manifest,
    Members,
    ModelType,
    decode_array,
    encode_array,
    encode_manifest,
)
from genremap.titles.dataset import LabelledTitles, normalize_title
from genremap.titles.ngram_scorer import NgramScorer

TRAINING_HASHES_MEMBER = "trained_on.npy"
TITLE_MODELS = ModelType(
    "a title model",
    "categories",
    "titles train",
    {"library": "library.model", "bookseller": "titles.model"},
    "bookseller",
)
BATCH_SIZE = 4096  # titles scored at a time, which bounds memory use
type ModelSpec = str | Path | TitleModel | None


class Scorer(Protocol):
    """Computes uncalibrated logits from normalized titles."""

    @property
    def recipe(self) -> str:
        """The manifest value that selects this scorer's class on loading."""

    def compute_scores(self, titles: Sequence[str]) -> FloatArray:
        """Return logits of shape (titles, categories)."""

    def to_members(self) -> Members:
        """Serialize the scorer as model archive members."""


@dataclass(frozen=True, eq=False)
class TitleModel:
    """A calibrated classifier of titles, as `train`, `distil` and `load_model` return it."""

    scorer: Scorer
    categories: tuple[str, ...]
    temperature: float
    dev_accuracy: float
    settings: dict[str, Any]
    training_hashes: IntArray  # `hash_titles` of the training set, which evaluation excludes

    def __repr__(self) -> str:
        return (
            f"<TitleModel {self.scorer.recipe}: {len(self.categories)} categories, "
            f"dev accuracy {self.dev_accuracy:.1%}>"
        )

    def predict_probabilities(self, titles: Sequence[str]) -> FloatArray:
        """Return probabilities of shape (titles, categories) for normalized `titles`."""
        return np.asarray(softmax(self.scorer.compute_scores(titles) / self.temperature, axis=1))

    def iter_batch_probabilities(
        self, titles: Sequence[object]
    ) -> Iterator[tuple[list[int], FloatArray]]:
        """Normalize `titles`, and yield the indices and probabilities of the non-empty ones."""
        normalized = [normalize_title(title) for title in titles]
        nonempty_indices = [index for index, title in enumerate(normalized) if title]
        for start in range(0, len(nonempty_indices), BATCH_SIZE):
            indices = nonempty_indices[start : start + BATCH_SIZE]
            yield indices, self.predict_probabilities([normalized[index] for index in indices])

    def save(self, path: str | Path) -> None:
        """Write the model to `path` atomically. Only another title model is overwritten."""
        manifest = {
            "recipe": self.scorer.recipe,
            "categories": self.categories,
            "temperature": self.temperature,
            "dev_accuracy": self.dev_accuracy,
            "settings": self.settings,
        }
        members = {
            MANIFEST: encode_manifest(manifest, str),
            TRAINING_HASHES_MEMBER: encode_array(self.training_hashes),
        }
        TITLE_MODELS.save_members(path, members | self.scorer.to_members())


def calibrate_model(
    scorer: Scorer,
    categories: tuple[str, ...],
    dev: LabelledTitles,
    settings: dict[str, Any],
    training_hashes: IntArray,
) -> TitleModel:
    """Return a model of `scorer` with the temperature that maximizes the likelihood of `dev`."""
    from scipy.optimize import minimize_scalar

    scores = scorer.compute_scores(dev.titles).astype(np.float64)
    labels = dev.encode_labels(categories)

    def compute_negative_log_likelihood(log_temperature: float) -> float:
        log_probabilities = log_softmax(scores / np.exp(log_temperature), axis=1)
        # The Gaussian prior prevents overconfidence when a small dev set has no errors.
        penalty = 2 * log_temperature**2
        return float(penalty - log_probabilities[np.arange(len(labels)), labels].sum())

    temperature = float(np.exp(minimize_scalar(compute_negative_log_likelihood, bounds=(-3, 3)).x))
    accuracy = float(np.mean(scores.argmax(axis=1) == labels))
    return TitleModel(
        scorer, categories, temperature, accuracy, settings, np.unique(training_hashes)
    )


@dataclass(frozen=True)
class EnsembleScorer:
    """Sums the logits of an encoder and of an n-gram model, which is better on rare names."""

    encoder: Scorer
    ngram_scorer: NgramScorer

    @property
    def recipe(self) -> str:
        return self.encoder.recipe

    def compute_scores(self, titles: Sequence[str]) -> FloatArray:
        """Return logits of shape (titles, categories)."""
        return self.encoder.compute_scores(titles) + self.ngram_scorer.compute_scores(titles)

    def to_members(self) -> Members:
        """Serialize both scorers as model archive members."""
        return self.encoder.to_members() | self.ngram_scorer.to_members()


def add_ngram_scorer(
    model: TitleModel, training: LabelledTitles, dev: LabelledTitles
) -> TitleModel:
    """Return `model` combined with an n-gram model fitted on `training`, recalibrated on `dev`."""
    targets = training.encode_one_hot(model.categories)
    ngram_scorer = NgramScorer.fit(training.titles, targets, model.settings["seed"])
    scorer = EnsembleScorer(model.scorer, ngram_scorer)
    settings = {**model.settings, "ngrams": True}
    return calibrate_model(scorer, model.categories, dev, settings, model.training_hashes)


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
