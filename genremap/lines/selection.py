"""Deciding which lines a genre's export drops."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from genremap.core.array_types import IntArray
from genremap.core.volume import Volume
from genremap.lines.line_types import DRAMA, LINE_TYPES, PROSE, RUNNING_HEADER, VERSE
from genremap.lines.model import LineLabels

KEPT = -1
# The line type of each corpus genre's own text.
TEXT_TYPE_BY_GENRE = {
    "nonfiction": "prose",
    "fiction": "prose",
    "poetry": "verse",
    "drama": "drama",
}
# A line is dropped if the kept types together are less probable than this, by the type that it
# would be dropped as. Losing a line of the text is worse than keeping a stray one, so all are far
# below 0.5. They are lowest for the types that the text itself is most often mistaken for.
_THRESHOLDS = {
    "running_header": 0.2,
    "heading": 0.02,
    "prose": 0.02,
    "verse": 0.02,
    "drama": 0.005,
    "footnote": 0.1,
    "other": 0.02,
}
# For a running header whose text is also a line of drama this often, and so may be a speaker.
_SPEAKER_THRESHOLD = 0.005
_MIN_SPEAKER_COUNT = 3
_ENDS_IN_COLON = re.compile(r":[\s—–-]*$")


def find_dropped_types(
    volume: Volume, labels: LineLabels, genre: str, keep: Collection[str] = ()
) -> IntArray:
    """Return, for each row of `labels`, the type that `genre`'s export drops it as, or `KEPT`.

    The genre's own text, headings and the types in `keep` are kept.
    """
    is_kept = np.isin(LINE_TYPES, [TEXT_TYPE_BY_GENRE[genre], "heading", *keep])
    types = labels.types
    thresholds = np.array([_THRESHOLDS[name] for name in LINE_TYPES])[types]
    if is_kept[DRAMA]:
        texts = _get_texts(volume, labels, np.flatnonzero(types == DRAMA))
        counts, rows = Counter(texts), np.flatnonzero(types == RUNNING_HEADER)
        is_speaker = [counts[x] >= _MIN_SPEAKER_COUNT for x in _get_texts(volume, labels, rows)]
        thresholds[rows[np.array(is_speaker, bool)]] = _SPEAKER_THRESHOLD
    if is_kept[PROSE]:
        # The model often takes a short line that introduces a quotation for its first verse.
        rows = np.flatnonzero((types[:-1] == PROSE) & (types[1:] == VERSE)) + 1
        is_introduction = [bool(_ENDS_IN_COLON.search(x)) for x in _get_texts(volume, labels, rows)]
        thresholds[rows[np.array(is_introduction, bool)]] = 0
    is_dropped = ~is_kept[types] & (labels.probabilities @ is_kept < thresholds)
    return np.where(is_dropped, types, KEPT)


def _get_texts(volume: Volume, labels: LineLabels, rows: IntArray) -> list[str]:
    pages, line_indices = labels.pages[rows].tolist(), labels.line_indices[rows].tolist()
    page_lines = {page: volume.get_text(page).split("\n") for page in set(pages)}
    return [page_lines[page][line].strip() for page, line in zip(pages, line_indices, strict=True)]
