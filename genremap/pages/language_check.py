"""Detecting volumes that are not readable English, which no model supports."""

import numpy as np

from genremap.core.counts import COUNTED_WORDS, WORD_CLASSES, PageCounts

# Frequent in all English text, and rare in other languages and in OCR noise.
_FUNCTION_WORDS = (
    "the of and to that with for by from which this it his her he she they you not have had "
    "are were be but at or their been would my thy thou"
)
# Lists and tables have few function words, so the longer counted words are evidence too.
_LONG_WORDS = [word for word in COUNTED_WORDS if len(word) > 3 and word not in WORD_CLASSES]
_IS_ENGLISH = np.isin(COUNTED_WORDS, _FUNCTION_WORDS.split() + _LONG_WORDS).astype(np.float32)
_NUMBER_COLUMNS = np.flatnonzero([name.startswith("arabic") for name in WORD_CLASSES])
_MIN_PAGE_FRACTION = 0.08
_MIN_VOLUME_FRACTION = 0.4  # below 0.5, to accept a translation printed opposite its original


def get_out_of_scope_reason(counts: PageCounts) -> str | None:
    """Return why no map of this volume is reliable, or None if it is readable English."""
    english_counts = counts.words @ _IS_ENGLISH
    word_counts = counts.page_word_counts - counts.words[:, _NUMBER_COLUMNS].sum(axis=1)
    if not word_counts.any():
        return "no text"
    is_english_page = english_counts >= _MIN_PAGE_FRACTION * word_counts
    fraction = word_counts[is_english_page].sum() / word_counts.sum()
    if fraction < _MIN_VOLUME_FRACTION:
        return f"not English, or unreadable OCR: only {fraction:.0%} of the text reads as English"
    return None
