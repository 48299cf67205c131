"""Training a model: one fit per fold for its calibration, then one on all the volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from genremap.core.arguments import Paths, resolve_job_count
from genremap.core.array_types import IntArray
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.pages.model import Model
from genremap.pages.prediction import PageModel
from genremap.pages.registry import DEFAULT_RECIPE
from genremap.training.pages.dataset import LabelledVolume, load_labelled_volumes
from genremap.training.pages.folds import assign_folds
from genremap.training.pages.recipes import Recipe, get_recipe
from genremap.training.pages.scored_volumes import ScoredVolume


@dataclass(frozen=True)
class FoldTrainer:
    """A recipe, and labelled volumes that are assigned to folds."""

    recipe: Recipe
    volumes: Sequence[LabelledVolume]
    volume_folds: IntArray
    jobs: int
    seed: int

    @classmethod
    def from_data(
        cls,
        data: Paths,
        recipe: Recipe,
        folds: int | str | Path,
        jobs: int | None,
        seed: int,
        *,
        include_unlisted_tei: bool = True,
    ) -> FoldTrainer:
        """Load the labelled volumes in `data`, and assign their folds."""
        job_count = resolve_job_count(jobs)
        volumes = load_labelled_volumes(data, job_count, include_unlisted_tei=include_unlisted_tei)
        return cls(recipe, volumes, assign_folds(volumes, folds, seed), job_count, seed)

    @property
    def folds(self) -> list[int]:
        """The distinct fold indices."""
        return list(np.unique(self.volume_folds).tolist())

    def fit_excluding(self, *folds: int) -> PageModel:
        """Fit a page model on the volumes outside `folds`."""
        indices = np.flatnonzero(~np.isin(self.volume_folds, folds)).tolist()
        return self.recipe.fit_page_model([self.volumes[i] for i in indices], self.jobs, self.seed)

    def predict_fold(self, model: PageModel, fold: int) -> list[ScoredVolume]:
        """Predict the volumes of one fold."""
        volumes = compress(self.volumes, self.volume_folds == fold)
        return [ScoredVolume(volume, model.predict(volume.counts.to_dense())) for volume in volumes]

    def fit_and_cross_predict(
        self, progress: ProgressCallback = ignore_progress
    ) -> tuple[PageModel, list[ScoredVolume]]:
        """Return a page model of all the volumes, and each volume's out-of-fold prediction."""
        fit_count = len(self.folds) + 1
        scored_volumes = []
        for completed_count, fold in enumerate(self.folds):
            progress(completed_count, fit_count)
            scored_volumes += self.predict_fold(self.fit_excluding(fold), fold)
        progress(fit_count - 1, fit_count)
        return self.fit_excluding(), scored_volumes

    def build_model(self, pages: PageModel, scored_volumes: Sequence[ScoredVolume]) -> Model:
        """Calibrate the results of `fit_and_cross_predict`."""
        return Model(
            self.recipe.name,
            pages,
            self.recipe.fit_calibration(scored_volumes),
            tuple(volume.id for volume in self.volumes),
            tuple(volume.fingerprint for volume in self.volumes),
        )


def train(
    data: Paths,
    recipe: str = DEFAULT_RECIPE,
    *,
    folds: int | str | Path = 5,
    jobs: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Model:
    """Train on all the labelled volumes in `data`. The folds are used to fit the confidence."""
    trainer = FoldTrainer.from_data(data, get_recipe(recipe), folds, jobs, seed)
    return trainer.build_model(*trainer.fit_and_cross_predict(progress))
