"""Combine an encoder with an n-gram model, which is better on rare names and series."""

from collections.abc import Sequence
from dataclasses import dataclass

from genremap.core.array_types import FloatArray
from genremap.io.model_archive import Members
from genremap.titles.dataset import LabelledTitles
from genremap.titles.linear.scorer import NgramScorer
from genremap.titles.model import Scorer, TitleModel, calibrate_model


@dataclass(frozen=True)
class EnsembleScorer:
    """Sums the logits of an encoder and an n-gram model."""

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
