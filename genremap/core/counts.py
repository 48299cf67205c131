"""The per-page word counts and structural counts that models take as input."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.package_data import get_data_path
from genremap.core.volume import Pagination, Record

if TYPE_CHECKING:
    import pandas as pd


def read_feature_list(name: str) -> tuple[str, ...]:
    """Return the feature names in the file `name` under features/."""
    return tuple(get_data_path("features", name).read_text("utf-8").split())


OTHER_WORDS = "wordNotInVocab"
WORD_CLASSES = (
    OTHER_WORDS,
    "propernoun",
    "personalname",
    "placename",
    "romannumeral",
    "arabicprice",
    "arabic1digit",
    "arabic2digit",
    "arabic3digit",
    "arabic4digit",
    "arabic5+digit",
)
# The columns of PageCounts.words. The labelled volumes were counted with these words alone.
COUNTED_WORDS = WORD_CLASSES + read_feature_list("counted_words.txt")
WORD_COLUMN = {word: column for column, word in enumerate(COUNTED_WORDS)}

# The columns of PageCounts.structure; docs/counting.md defines them.
STRUCTURE = (
    "#lines",
    "#textlines",
    "#caplines",
    "#maxinitial",
    "#maxpair",
    "#sequentialcaps",
    "#commas",
    "#periods",
    "#exclamationpoints",
    "#questionmarks",
    "#quotations",
    "#endwpunct",
    "#endwnumeral",
    "#startwname",
    "#startwrubric",
    "#allcapswords",
    "#stdev",
)
STRUCTURE_COLUMN = {name: column for column, name in enumerate(STRUCTURE)}

# Extracted Features have only the first and last character of each line, and a "basic" file of
# release 1.2 lacks those too.
_FULL_LINE_COUNTS = ("#startwname", "#startwrubric", "#stdev")
_LINE_EDGE_COUNTS = (
    "#caplines",
    "#maxinitial",
    "#maxpair",
    "#sequentialcaps",
    "#endwpunct",
    "#endwnumeral",
)
MISSING_FEATURES_BY_SOURCE = {
    "ef": _FULL_LINE_COUNTS,
    "ef-basic": _FULL_LINE_COUNTS + _LINE_EDGE_COUNTS,
}

# The catalogue flags in a .pg.tsv file, and the genre tags that set each. Reading a flag back
# yields its first tag.
CATALOGUE_FLAGS = {
    "#metaBiography": ("Biography", "Autobiography"),
    "#metaFiction": ("Fiction", "Novel"),
    "#metaPoetry": ("Poetry", "Poems"),
    "#metaDrama": ("Drama", "Tragedies", "Comedies"),
}


@dataclass(frozen=True, repr=False)
class PageCounts:
    """One row per page, in float32. A structural count that the source lacks is NaN."""

    id: str
    words: FloatArray  # pages x COUNTED_WORDS
    structure: FloatArray  # pages x STRUCTURE
    fingerprint: str
    record: Record = field(default_factory=Record)
    pagination: Pagination = field(default_factory=Pagination)
    known_genres: dict[int, str] = field(default_factory=dict)  # as in Volume

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        word_count = self.page_word_counts.sum(dtype=float)
        return f"<PageCounts {self.id!r}: {len(self):,} pages, {word_count:,.0f} words>"

    @cached_property
    def page_word_counts(self) -> FloatArray:
        """The number of words on each page."""
        return self.words @ np.ones(len(COUNTED_WORDS), np.float32)

    @property
    def flags(self) -> dict[str, bool]:
        """The value of each of CATALOGUE_FLAGS."""
        genre_tags = self.record.genre_tags
        return {flag: not genre_tags.isdisjoint(tags) for flag, tags in CATALOGUE_FLAGS.items()}

    def mask_features(self, names: tuple[str, ...]) -> PageCounts:
        """Return a copy in which the structural counts in `names` are missing."""
        structure = self.structure.copy()
        structure[:, [STRUCTURE_COLUMN[name] for name in names]] = np.nan
        return replace(self, structure=structure)

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per page, and one column per word, word class and `#` structural count."""
        import pandas as pd

        return pd.DataFrame(
            np.hstack([self.words, self.structure]),
            pd.RangeIndex(len(self), name="page"),
            [*COUNTED_WORDS, *STRUCTURE],
        )
