"""What each recipe fits: a page scorer, an HMM and confidence models."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

from genremap.core.array_types import IntArray
from genremap.core.errors import MissingExtraError, ModelError
from genremap.pages.confidence import (
    Calibration,
    get_context_feature_names,
    get_paper_feature_names,
)
from genremap.pages.hmm import Smoother
from genremap.pages.prediction import PageModel, PageScorer
from genremap.pages.registry import RECIPES
from genremap.training.pages.calibration import fit_calibration
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.logistic import fit_logistic
from genremap.training.pages.scored_volumes import ScoredVolume

# The networks already use the neighbouring pages. An HMM at full strength would count that
# evidence twice, and erase short poems and the genre of a short excerpt.
_CONTEXT_SMOOTHING = 0.15
# A poem of one or two pages inside a prose book needs two changes of state.
_CONTEXT_VERSE_SWITCH_FACTOR = 2.0


@dataclass(frozen=True)
class Recipe:
    """The functions and hyperparameters that distinguish one recipe from another."""

    name: str
    fit_scorer: Callable[[Sequence[LabelledVolume], int, int], PageScorer]  # volumes, jobs, seed
    fit_smoother: Callable[[Iterable[IntArray]], Smoother]
    get_confidence_feature_names: Callable[[str], tuple[str, ...]]
    confidence_penalty: float

    def fit_page_model(self, volumes: Sequence[LabelledVolume], jobs: int, seed: int) -> PageModel:
        """Fit the page scorer and the HMM."""
        with threadpool_limits(1):
            scorer = self.fit_scorer(volumes, jobs, seed)
        genre_sequences = (volume.genres for volume in volumes if volume.is_fully_labelled)
        return PageModel(scorer, self.fit_smoother(genre_sequences))

    def fit_calibration(self, scored_volumes: Sequence[ScoredVolume]) -> Calibration:
        """Fit the temperature and the confidence models on out-of-fold predictions."""
        with threadpool_limits(1):
            return fit_calibration(
                scored_volumes, self.get_confidence_feature_names, self.confidence_penalty
            )


def get_recipe(name: str, smoothing: float | None = None) -> Recipe:
    """Return one of RECIPES. `smoothing` overrides the strength of its HMM."""
    if name == "paper":
        fit_smoother = partial(Smoother.fit, strength=1 if smoothing is None else smoothing)
        return Recipe(name, fit_logistic, fit_smoother, get_paper_feature_names, 10)
    if name == "context":
        if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
            raise MissingExtraError("Training with the context recipe", "train")
        from genremap.training.pages.neural.fitting import fit_network

        strength = _CONTEXT_SMOOTHING if smoothing is None else smoothing
        fit_smoother = partial(
            Smoother.fit, strength=strength, verse_switch_factor=_CONTEXT_VERSE_SWITCH_FACTOR
        )
        return Recipe(name, fit_network, fit_smoother, get_context_feature_names, 1 / 0.3)
    raise ModelError(f"recipe={name!r} is not one of {', '.join(RECIPES)}")
