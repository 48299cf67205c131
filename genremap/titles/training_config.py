"""Hyperparameters for training an encoder, including each step of Chen and Wang's method."""

import math
from dataclasses import dataclass
from pathlib import Path

from genremap.core.errors import GenremapError

OPTIMIZERS = ("adamw", "sgd", "sam")
_POSITIVE_FIELDS = (
    "tuned_layers",
    "temperature",
    "sam_radius",
    "epochs",
    "batch_size",
    "learning_rate",
)


def check_fraction(name: str, value: float) -> None:
    """Raise GenremapError unless `value`, the setting `name`, is from 0 to 1."""
    if not 0 <= value <= 1:
        raise GenremapError(f"{name} must be from 0 to 1, not {value}")


@dataclass(frozen=True)
class TrainingConfig:
    """The field names are keywords of `titles.train` and keys in stored models."""

    encoder: str | Path = "sentence-transformers/all-MiniLM-L6-v2"
    frozen: bool = False
    tuned_layers: int | None = None  # the number of top layers to train; None trains all
    mlm_epochs: int = 0
    contrastive: float = 0.0  # the contrastive loss's weight, relative to cross-entropy
    temperature: float = 0.1  # of the contrastive loss
    optimiser: str = "adamw"
    sam_radius: float = 0.05
    word_vectors: str | Path | None = None
    balance: float = 0.0  # the exponent of inverse-frequency class weights
    ngrams: bool = True  # add an n-gram model's logits; Chen and Wang do not
    epochs: int | None = None
    batch_size: int = 64
    learning_rate: float | None = None
    dropout: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.optimiser not in OPTIMIZERS:
            raise GenremapError(f"optimiser must be one of {OPTIMIZERS}, not {self.optimiser!r}")
        if self.frozen and self.tuned_layers:
            raise GenremapError(f"frozen=True conflicts with tuned_layers={self.tuned_layers}")
        for name in _POSITIVE_FIELDS:
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise GenremapError(f"{name} must be above 0, not {value}")
        for name in ("mlm_epochs", "contrastive", "seed"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise GenremapError(f"{name} must be 0 or more, not {value}")
        for name in ("balance", "dropout"):
            check_fraction(name, getattr(self, name))

    def get_epoch_count(self, title_count: int) -> int:
        """Return `epochs`, or a default that gives a small training set enough steps."""
        return self.epochs or min(max(2, math.ceil(20_000 / title_count)), 30)

    def get_learning_rate(self, hidden_size: int) -> float:
        """Return the encoder's peak learning rate. The default decreases with `hidden_size`."""
        return self.learning_rate or (
            0.1 if self.optimiser == "sgd" else 2e-4 * 384 / max(hidden_size, 384)
        )
