"""The line model's input: one row of features and one of embedding ids per non-empty line."""

from dataclasses import dataclass, replace

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.errors import InputError
from genremap.core.genres import BROAD_GENRES, TO_BROAD
from genremap.core.volume import Record, Volume
from genremap.extraction.character_encoding import CHARACTER_FLAGS, LOWER, NEWLINE, transcode_texts
from genremap.extraction.extractor import count_pages
from genremap.extraction.line_counts import find_headers, find_lines
from genremap.lines import scanner
from genremap.lines.scanner import LineScan, scan_lines, sum_matching_weights
from genremap.pages.model import load_model

FEATURE_VERSION = 1
MAX_LINES = 3_000_000  # in one volume, including empty lines; each takes about 1 kB of memory
# The last feature columns: the page's genre probabilities, before and after smoothing.
GENRE_FEATURE_COUNT = 2 * len(BROAD_GENRES)

_EDGE_LINES = 3  # a line this close to the top or bottom of its page may be a running header
_MIN_WRAPPED_LINES = 20
_RHYME_DISTANCES = (1, 2, 3)


@dataclass(frozen=True)
class LineFeatures:
    """The non-empty lines of a volume, in order."""

    pages: IntArray
    line_indices: IntArray  # into the page's text split at newlines
    features: FloatArray
    embedding_ids: IntArray


@dataclass(frozen=True)
class _PageLayout:
    """Where each non-empty line is on its page."""

    pages: IntArray
    page_starts: IntArray  # the first row of each page that has a line
    page_rows: IntArray  # each line's index into `page_starts`
    from_top: IntArray
    from_bottom: IntArray

    @classmethod
    def from_pages(cls, pages: IntArray) -> _PageLayout:
        is_first = np.diff(pages, prepend=-1) > 0
        starts, page_rows = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        rows, stops = np.arange(len(pages)), np.r_[starts[1:], len(pages)]
        return cls(pages, starts, page_rows, rows - starts[page_rows], stops[page_rows] - 1 - rows)

    def compute_page_means(self, values: FloatArray, weights: BoolArray) -> FloatArray:
        """Return, for each line, the weighted mean of `values` on its page; 0 without weights."""
        totals = np.add.reduceat(values * weights, self.page_starts)
        counts = np.add.reduceat(weights, self.page_starts, dtype=np.float32)
        return np.asarray((totals / np.maximum(counts, 1))[self.page_rows])


def compute_line_features(volume: Volume) -> LineFeatures:
    """Compute the features of every non-empty line of `volume`."""
    text, bounds = transcode_texts(volume.pages)
    if (line_count := np.count_nonzero(text == NEWLINE)) > MAX_LINES:
        raise InputError(f"the volume has {line_count:,} lines, and the limit is {MAX_LINES:,}")
    # `find_lines` skips lines in angle brackets, but here every line needs a row.
    text[text == ord("<")] = ord("{")
    lines = find_lines(text, bounds)
    all_starts, all_ends, first_lines = lines
    rows = np.flatnonzero(all_ends > all_starts)
    starts, ends = all_starts[rows], all_ends[rows]
    pages = np.repeat(np.arange(len(volume.pages)), np.diff(first_lines))[rows]
    line_indices = rows - first_lines[pages]
    scan = scan_lines(text, starts, ends)
    if not len(rows):
        return LineFeatures(pages, line_indices, np.zeros((0, 0), np.float32), scan.embedding_ids)

    layout = _PageLayout.from_pages(pages)
    follows_blank = (np.diff(rows, prepend=rows[0]) > 1) & (layout.from_top > 0)
    # A single leading space is an artifact of some OCR engines, not an indentation.
    is_indented = (text[starts - 1] != NEWLINE) & (text[np.maximum(starts - 2, 0)] != NEWLINE)
    is_wrapped = _shift_rows(CHARACTER_FLAGS[text[starts]] & LOWER > 0, -1) & (
        layout.from_bottom > 0
    )
    counts = np.ascontiguousarray(scan.counts.T, np.float32)
    columns = [
        *_compute_content_features(counts, (ends - starts).astype(np.float32)),
        *_compute_width_features(counts, is_wrapped, layout),
        *_compute_position_features(layout, follows_blank),
        *_compute_recurrence_features(scan, counts, find_headers(text, lines)[rows], layout),
        _compute_rhyme_feature(scan),
        is_indented,
        np.full(len(rows), volume.pagination.line_ranges is not None),
        *_compute_genre_probabilities(volume).T[:, pages],
    ]
    features = np.array(columns, np.float32).T
    return LineFeatures(pages, line_indices, features, scan.embedding_ids)


def _shift_rows[Array: np.ndarray](values: Array, distance: int) -> Array:
    """Return the value `distance` lines earlier, wrapping around at the ends of the volume."""
    return np.roll(values, distance)  # type: ignore[no-any-return]


def _compute_content_features(counts: FloatArray, lengths: FloatArray) -> list[FloatArray]:
    word_counts = np.maximum(counts[scanner.WORDS], 1)
    return [
        np.log(lengths) - 3.5,
        np.log1p(counts[scanner.WORDS]) - 2,
        *2 * np.sqrt(counts[scanner.SPACES : scanner.SYMBOLS + 1] / lengths),
        *counts[scanner.KNOWN_WORDS : scanner.NAMES + 1] / word_counts,
    ]


def _compute_width_features(
    counts: FloatArray, is_wrapped: BoolArray, layout: _PageLayout
) -> list[FloatArray]:
    """Compare each line's width with the full lines of its page and of its volume.

    A line is wrapped, and so probably full, if the next line starts in lower case.
    """
    widths = np.log(counts[scanner.WIDTH])
    has_wrapped_lines = np.count_nonzero(is_wrapped) >= _MIN_WRAPPED_LINES
    full_widths = widths[is_wrapped] if has_wrapped_lines else widths[widths >= np.median(widths)]
    narrow, typical, wide = np.quantile(full_widths, [0.2, 0.5, 0.85]).astype(np.float32)
    page_means = layout.compute_page_means(widths, np.ones(len(widths), bool))
    page_widths = layout.compute_page_means(widths, widths >= page_means - 1e-3)
    page_widths = layout.compute_page_means(widths, widths >= page_widths - 0.05)
    with_next_word = np.log(
        counts[scanner.WIDTH] + _shift_rows(counts[scanner.FIRST_WORD_WIDTH], -1)
    )
    return [
        np.clip(widths - typical, -3, 1),
        np.tanh(6 * (widths - narrow)),
        np.tanh(6 * (widths - typical)),
        np.tanh(6 * (widths - wide)),
        np.tanh(4 * (widths - page_widths)),
        np.tanh(4 * (page_widths - typical)),
        np.tanh(6 * (widths - _shift_rows(widths, 1))),
        np.tanh(12 * np.abs(widths - _shift_rows(widths, 1))),
        np.tanh(8 * (with_next_word - page_widths)),
        2 * layout.compute_page_means(is_wrapped.astype(np.float32), np.ones(len(widths), bool)),
    ]


def _compute_position_features(layout: _PageLayout, follows_blank: BoolArray) -> list[np.ndarray]:
    from_top, from_bottom = np.array([layout.from_top, layout.from_bottom], np.float32)
    line_counts = from_top + from_bottom + 1
    return [
        from_top == 0,
        from_top == 1,
        from_bottom == 0,
        np.exp(-from_top / 3),
        np.exp(-from_bottom / 3),
        2 * (from_top + 0.5) / line_counts - 1,
        np.log(line_counts / 32).clip(-2, 1),
        follows_blank,
        _shift_rows(follows_blank, -1),
        layout.compute_page_means(follows_blank.astype(np.float32), from_top > 0),
    ]


def _compute_recurrence_features(
    scan: LineScan, counts: FloatArray, is_header: BoolArray, layout: _PageLayout
) -> list[np.ndarray]:
    """Measure repetition across pages.

    A running header recurs only at the edges of pages. A speaker or a refrain recurs inside too.
    """
    is_top = layout.from_top < _EDGE_LINES
    is_edge = is_top | (layout.from_bottom < _EDGE_LINES)
    keys, ones = scan.keys.T.copy(), np.ones(len(is_edge), np.float32)

    def sum_matches(line_keys: np.ndarray, weights: np.ndarray) -> FloatArray:
        return sum_matching_weights(
            line_keys.astype(np.uint64, copy=False),
            layout.pages,
            weights.astype(np.float32, copy=False),
        )

    # A page number minus the page index is constant along a volume.
    numbers = scan.counts[:, scanner.EDGE_NUMBER]
    number_keys = (numbers - layout.pages + (1 << 32)) * (numbers > 0)
    number_matches = sum_matches(number_keys, is_edge)
    edge_matches = sum_matches(keys[scanner.LETTERS_KEY], is_edge)
    matches = [
        number_matches,
        edge_matches,
        sum_matches(keys[scanner.LETTERS_KEY], ~is_edge),
        sum_matches(keys[scanner.PREFIX_KEY] * is_edge, ones),
        sum_matches(keys[scanner.SUFFIX_KEY] * is_edge, ones),
        sum_matches(keys[scanner.SPEAKER_KEY], ~is_top),
    ]

    # What the lines at the same position on nearby pages are like.
    position_keys = np.where(is_top, 1 + layout.from_top, 100 + layout.from_bottom) * is_edge
    neighbor_counts = sum_matches(position_keys, ones) + 0.5
    is_recurring = is_header | (number_matches > 1) | (edge_matches > 1)
    is_short = counts[scanner.WORDS] <= 2
    is_upper_case = counts[scanner.UPPERCASE_LETTERS] > counts[scanner.LOWERCASE_LETTERS]
    return [
        *np.log1p(matches) / 1.5,
        *(
            sum_matches(position_keys, flags) / neighbor_counts
            for flags in (is_recurring, is_short, is_upper_case)
        ),
        is_header,
        _find_catchwords(scan, layout),
    ]


def _find_catchwords(scan: LineScan, layout: _PageLayout) -> BoolArray:
    """Mark the lines near the bottom whose last word starts a line near the next page's top."""
    rows = np.flatnonzero(layout.from_bottom < _EDGE_LINES)
    next_page_rows = (rows + layout.from_bottom[rows] + 1)[:, None] + np.arange(_EDGE_LINES)
    first_words = scan.keys[:, scanner.FIRST_WORD_KEY][next_page_rows % len(scan.keys)]
    is_catchword = np.zeros(len(scan.keys), bool)
    is_catchword[rows] = (first_words == scan.keys[rows, scanner.LAST_WORD_KEY, None]).any(axis=1)
    return is_catchword


def _compute_rhyme_feature(scan: LineScan) -> BoolArray:
    """Mark the lines that end in the same two letters as a nearby line, but in another word."""
    endings, words = scan.keys[:, [scanner.RHYME_KEY, scanner.LAST_WORD_KEY]].T.copy()
    rhymes = np.zeros(len(words), bool)
    for distance in _RHYME_DISTANCES:
        matches = (endings == _shift_rows(endings, distance)) & (
            words != _shift_rows(words, distance)
        )
        rhymes |= matches | _shift_rows(matches, -distance)
    return np.asarray(rhymes & (endings > 0))


def _compute_genre_probabilities(volume: Volume) -> FloatArray:
    """Run the shipped page model without a catalogue record, so that only the text matters."""
    counts = replace(count_pages(volume), record=Record())
    prediction = load_model().pages.predict(counts)
    return np.hstack([prediction.scores @ TO_BROAD, prediction.smoothed @ TO_BROAD])
