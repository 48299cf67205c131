"""Feature attributions for one page, and feature effects for a whole model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.counts import PageCounts
from genremap.core.errors import InputError
from genremap.core.genres import BROAD_GENRES, GENRES, TO_BROAD, parse_genre_name
from genremap.pages.model import Model
from genremap.pages.prediction import PageScorer, compute_sigmoid

if TYPE_CHECKING:
    import pandas as pd


class Reason(NamedTuple):
    """One feature's contribution to a page's genre."""

    feature: str
    kind: str  # "word" or "structure"
    level: str  # "high", "low" or "absent", relative to the training mean
    effect: float  # on the genre's log odds


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a page does or does not have `genre`."""

    page: int
    genre: str
    probability: float  # as in the map
    probability_alone: float  # from this page's features, without the rest of the volume
    reasons: list[Reason]  # by decreasing effect
    context_note: str | None = None  # one sentence, if other pages decided the page's genre

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per feature, by decreasing effect."""
        import pandas as pd

        return pd.DataFrame(self.reasons)

    def __repr__(self) -> str:
        strongest = ", ".join(f"{reason.feature} ({reason.level})" for reason in self.reasons[:5])
        return (
            f"<Explanation: page {self.page} is {self.genre} with probability "
            f"{self.probability:.2f}; strongest features: {strongest}>"
        )


def explain_page(
    counts: PageCounts, page: int, model: Model, genre: str | None = None
) -> Explanation:
    """Attribute to each feature the drop in log odds when it is replaced by its training mean."""
    if page not in range(len(counts)):
        raise InputError(f"{counts.id} has pages 0 to {len(counts) - 1}, and no page {page!r}")
    genre_code = genre and parse_genre_name(genre)
    if genre and not genre_code:
        raise InputError(f"genre={genre!r} is not one of {', '.join(GENRES)}")
    scorer, prediction = model.pages.scorer, model.pages.predict(counts)
    genre_index = GENRES.index(genre_code) if genre_code else int(prediction.genres[page])
    features = scorer.compute_features(counts)[page]
    ablated = np.where(np.eye(len(features), dtype=bool), scorer.means, features)
    all_log_odds = scorer.compute_isolated_log_odds(np.vstack([features, ablated]))
    log_odds = all_log_odds[:, genre_index]

    names = _get_feature_names(scorer)
    reasons = [
        Reason(
            names[index],
            "word" if index < len(scorer.vocabulary) else "structure",
            "absent" if value == 0 else "high" if value > scorer.means[index] else "low",
            float(log_odds[0] - log_odds[1 + index]),
        )
        for index, value in enumerate(features)
        if not np.isnan(value)
    ]
    probabilities = prediction.calibrate_probabilities(model.calibration.inverse_temperature)
    return Explanation(
        page,
        GENRES[genre_index],
        float(probabilities[page, genre_index]),
        float(compute_sigmoid(log_odds[0])),
        sorted(reasons, key=lambda reason: -reason.effect),
        None
        if page in counts.known_genres
        else _describe_context(all_log_odds[0], prediction.broad_genres[page]),
    )


def _describe_context(isolated_log_odds: FloatArray, broad_index: int) -> str | None:
    """Return a sentence if the page alone would not have the broad genre that it is given."""
    isolated_index = (compute_sigmoid(isolated_log_odds) @ TO_BROAD).argmax()
    if isolated_index == broad_index:
        return None
    return (
        f"On its own this page reads as {BROAD_GENRES[isolated_index]}; "
        f"the pages around it made it {BROAD_GENRES[broad_index]}."
    )


def compute_feature_effects(model: Model) -> "pd.DataFrame":
    """Return features x GENRES: the change in log odds per standard deviation, at the mean."""
    import pandas as pd

    scorer = model.pages.scorer
    half_steps = np.diag(scorer.standard_deviations) / 2
    upper, lower = (
        scorer.compute_isolated_log_odds(scorer.means + sign * half_steps) for sign in (1, -1)
    )
    index = pd.Index(_get_feature_names(scorer), name="feature")
    return pd.DataFrame(upper - lower, index, list(GENRES))


def _get_feature_names(scorer: PageScorer) -> tuple[str, ...]:
    return scorer.vocabulary + scorer.structural_names
