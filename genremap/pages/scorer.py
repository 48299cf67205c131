"""The interface of a page scorer, the part of a model that differs between recipes."""

from typing import ClassVar, Protocol

from genremap.core.array_types import FloatArray
from genremap.core.counts import PageCounts


class PageScorer(Protocol):
    """Implemented by a msgspec.Struct, whose fields are stored in the model file.

    Prediction needs only `score_pages`. The other members support explanations.
    """

    recipe: ClassVar[str]

    def score_pages(self, counts: PageCounts) -> FloatArray:
        """Return pages x GENRES: the evidence for each genre, from 0 to 1."""

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """The names of the word features, which come first."""

    @property
    def structural_names(self) -> tuple[str, ...]:
        """The names of the remaining features."""

    @property
    def means(self) -> FloatArray:
        """Each feature's mean over the training pages."""

    @property
    def standard_deviations(self) -> FloatArray:
        """Each feature's standard deviation over the training pages."""

    def compute_features(self, counts: PageCounts) -> FloatArray:
        """Return pages x features, with NaN where the source lacks a required count."""

    def compute_isolated_log_odds(self, features: FloatArray) -> FloatArray:
        """Return rows x GENRES, scoring each row of `features` without any volume context."""
