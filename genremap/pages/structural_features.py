"""The 26 structural features of Underwood (2015), section 4.4."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.counts import (
    CATALOGUE_FLAGS,
    COUNTED_WORDS,
    OTHER_WORDS,
    STRUCTURE,
    PageCounts,
    read_feature_list,
)
from genremap.pages.word_kernels import count_types

STRUCTURAL_FEATURES = read_feature_list("structural_features.txt")
# Every token of these word classes counts as a distinct type.
IS_OPEN_CLASS = np.isin(COUNTED_WORDS, [OTHER_WORDS, "propernoun", "placename"])
_TEXT_LINES = STRUCTURE.index("#textlines")


class PageStatistics(NamedTuple):
    """The inputs of the structural features. Every array has one row per page.

    Volume-level values are repeated on each page, so that pages of several volumes can be stacked.
    """

    structure: FloatArray  # pages x STRUCTURE
    word_counts: FloatArray
    type_counts: FloatArray
    catalogue_flags: BoolArray  # pages x CATALOGUE_FLAGS
    page_indices: IntArray
    page_counts: IntArray
    mean_word_counts: FloatArray
    mean_text_lines: FloatArray

    @classmethod
    def from_arrays(
        cls,
        structure: FloatArray,
        word_counts: FloatArray,
        type_counts: FloatArray,
        catalogue_flags: BoolArray,
    ) -> PageStatistics:
        """Treat the given pages as one complete volume with the given catalogue flags."""
        page_count = len(structure)
        return cls(
            structure,
            word_counts,
            type_counts,
            np.broadcast_to(catalogue_flags, (page_count, len(CATALOGUE_FLAGS))),
            np.arange(page_count),
            np.full(page_count, page_count),
            np.full(page_count, word_counts.mean()),
            np.full(page_count, structure[:, _TEXT_LINES].mean()),
        )

    @classmethod
    def from_counts(cls, counts: PageCounts, is_open_class: BoolArray) -> PageStatistics:
        """Summarize `counts`. Each token in an `is_open_class` column is a distinct type."""
        max_types = np.where(is_open_class, np.inf, 1).astype(np.float32)
        type_counts = count_types(counts.words, max_types)
        flags = np.array(list(counts.flags.values()))
        return cls.from_arrays(counts.structure, counts.page_word_counts, type_counts, flags)

    def get_flag(self, name: str) -> BoolArray:
        """Return the column of one of CATALOGUE_FLAGS."""
        return self.catalogue_flags[:, list(CATALOGUE_FLAGS).index(name)]


def compute_structural_features(pages: PageStatistics) -> FloatArray:
    """Return pages x STRUCTURAL_FEATURES, with NaN where the source lacks a required count."""
    count = dict(zip((name[1:] for name in STRUCTURE), pages.structure.T, strict=True))
    words, text_lines = pages.word_counts, count["textlines"]
    position = pages.page_indices / np.maximum(pages.page_counts - 1, 1)
    type_token = (pages.type_counts + 1) / (words + 1.5)
    word_ratio = _divide_by_count(words, pages.mean_word_counts)
    features = {
        "posInVol": position,
        "lineLengthRatio": _divide_by_count(text_lines, pages.mean_text_lines),
        "capRatio": _divide_by_count(count["caplines"], text_lines),
        "wordRatio": word_ratio,
        "distanceFromMid": np.abs(0.5 - position),
        "allCapRatio": _divide_by_count(count["allcapswords"], words),
        "maxInitialRatio": (count["maxinitial"] + 0.2) / (text_lines + 0.5),
        "maxPairRatio": (count["maxpair"] + 0.1) / (text_lines + 0.5),
        "wordsPerLine": _divide_by_count(words, text_lines),
        "totalWords": words,
        "typeToken": type_token,
        "commasNorm": _divide_by_count(count["commas"], words),
        "textLinesPerLine": _divide_by_count(text_lines, count["lines"]),
        "typeTokenSqrd": type_token**2,
        "exclamationsNorm": _divide_by_count(count["exclamationpoints"], words),
        "questionsNorm": _divide_by_count(count["questionmarks"], words),
        "endWithPunct": (count["endwpunct"] + 0.1) / (text_lines + 0.3),
        "endWithNum": (count["endwnumeral"] + 0.01) / (text_lines + 0.2),
        "startWithName": _divide_by_count(count["startwname"], text_lines),
        "startWithRubric": _divide_by_count(count["startwrubric"], text_lines),
        "capSequence": count["sequentialcaps"],
        "capSeqNorm": (count["sequentialcaps"] + 0.2) / (count["caplines"] + 2.0),
        "logTypeToken": type_token * np.log(words + 50.0),
        "absWordRatio": np.abs(word_ratio - 1),
        "metaBiography": pages.get_flag("#metaBiography"),
        "metaFiction": pages.get_flag("#metaFiction"),
    }
    return np.array([features[name] for name in STRUCTURAL_FEATURES], np.float32).T


def _divide_by_count(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide by a count, treating a denominator below 1 as 1."""
    return numerator / np.maximum(denominator, 1)
