"""Extract per-page counts by the rules used for the labelled volumes (docs/counting.md)."""

from typing import Any, NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray, FloatArray, IntArray
from genremap.core.counts import MISSING_FEATURES_BY_SOURCE, STRUCTURE_COLUMN, PageCounts
from genremap.core.volume import HEADER, SECTIONS, StringCounts, TokenCounts, Volume
from genremap.extraction.character_encoding import (
    CHARACTER_FLAGS,
    DIGIT,
    LINE_END_PUNCTUATION,
    NEWLINE,
    TO_LOWERCASE,
    UPPER,
    transcode_texts,
)
from genremap.extraction.jit import jit_in_place
from genremap.extraction.lexicon import load_lexicon
from genremap.extraction.line_counts import count_lines, find_headers, find_lines, weight_headings
from genremap.extraction.word_counts import count_words

_PUNCTUATION_BY_FEATURE = {
    "#commas": ",",
    "#periods": ".",
    "#exclamationpoints": "!",
    "#questionmarks": "?",
    "#quotations": '"“”',
}
_IS_LETTER = (TO_LOWERCASE[:, None] == np.arange(ord("a"), ord("z") + 1)).astype(np.float32)


def count_pages(volume: Volume) -> PageCounts:
    """Return the word counts and structural counts of each page of text in `volume`."""
    table = load_lexicon().entries
    page_count = len(volume.pages)
    text, bounds = transcode_texts(volume.pages)
    lines = find_lines(text, bounds)
    words, structure, _ = count_words(
        text, bounds, np.arange(page_count), np.ones(page_count, np.float32), page_count
    )
    count_lines(text, bounds, lines, table, structure)

    header_indices = np.flatnonzero(find_headers(text, lines))
    pages = np.searchsorted(lines.page_offsets, header_indices, side="right") - 1
    weight_headings(
        text, lines.starts[header_indices], lines.ends[header_indices], pages, table, words
    )
    return PageCounts(
        volume.id,
        words,
        structure,
        volume.fingerprint,
        volume.record,
        volume.pagination,
        volume.known_genres,
    )


def count_tokens(volume: TokenCounts) -> PageCounts:
    """Return per-page counts for a tokenized `volume`. Unavailable structural counts are NaN."""
    text, bounds, pages, _ = tokens = convert_to_spans(volume.string_counts)
    words, structure, _ = count_words(*tokens, len(volume))
    count_structure(volume, tokens, structure)

    header_indices = np.flatnonzero(volume.string_counts.sections == pages * len(SECTIONS) + HEADER)
    table = load_lexicon().entries
    weight_headings(
        text,
        bounds[header_indices],
        bounds[header_indices + 1],
        pages[header_indices],
        table,
        words,
    )
    counts = PageCounts(
        volume.id, words, structure, volume.fingerprint, volume.record, volume.pagination
    )
    return counts.mask_features(
        MISSING_FEATURES_BY_SOURCE["ef" if volume.line_ends else "ef-basic"]
    )


def extract_counts(content: Volume | TokenCounts | PageCounts) -> PageCounts:
    """Return the per-page counts for any type of `content` that a reader returns."""
    if isinstance(content, TokenCounts):
        return count_tokens(content)
    return content if isinstance(content, PageCounts) else count_pages(content)


class Spans(NamedTuple):
    """Ranges of transcoded text, each with a page index and an occurrence count."""

    text: ByteArray
    bounds: IntArray  # token n is text[bounds[n]:bounds[n + 1]], with a newline
    pages: IntArray
    weights: FloatArray


def convert_to_spans(string_counts: StringCounts) -> Spans:
    """Return one span for each string in `string_counts`."""
    text, _ = transcode_texts([string_counts.text])
    bounds = np.append(0, np.flatnonzero(text == NEWLINE) + 1)
    pages = string_counts.sections.astype(np.int64) // len(SECTIONS)
    return Spans(text, bounds, pages, string_counts.counts.astype(np.float32))


def count_structure(volume: TokenCounts, tokens: Spans, structure: FloatArray) -> None:
    """Write to `structure` the counts derivable from tokens and line boundaries."""
    counts: dict[str, Any] = {"#lines": volume.line_counts, "#textlines": volume.text_line_counts}
    character_counts = _count_characters(tokens, len(volume))
    for name, characters in _PUNCTUATION_BY_FEATURE.items():
        counts[name] = character_counts[:, transcode_texts([characters.encode()])[0][:-1]].sum(
            axis=1
        )
    if line_ends := volume.line_ends:
        initials = _count_characters(convert_to_spans(line_ends.initials), len(volume))
        finals = _count_characters(convert_to_spans(line_ends.finals), len(volume))
        letters = initials @ _IS_LETTER
        counts |= {
            "#caplines": initials[:, CHARACTER_FLAGS & UPPER > 0].sum(axis=1),
            "#maxinitial": letters.max(axis=1),
            "#maxpair": (letters[:, 1:] + letters[:, :-1]).max(axis=1),
            # The source gives a run's line count; the feature is its number of transitions.
            "#sequentialcaps": np.maximum(line_ends.capital_runs, 1) - 1,
            "#endwpunct": finals[:, CHARACTER_FLAGS & LINE_END_PUNCTUATION > 0].sum(axis=1),
            "#endwnumeral": finals[:, CHARACTER_FLAGS & DIGIT > 0].sum(axis=1),
        }
    for name, values in counts.items():
        structure[:, STRUCTURE_COLUMN[name]] = values


def _count_characters(spans: Spans, page_count: int) -> FloatArray:
    """Return the weighted count of each character code on each page, newlines included."""
    counts = np.zeros((page_count, len(CHARACTER_FLAGS)), np.float32)
    _add_characters(spans.text, spans.pages, spans.weights, counts)
    return counts


@jit_in_place
def _add_characters(
    text: ByteArray, pages: IntArray, weights: FloatArray, counts: FloatArray
) -> None:
    # Tokens have unpredictable lengths, so one loop over the text is faster than one per token.
    span = np.uint64(0)
    for offset in range(len(text)):
        counts[np.uint64(pages[span]), text[offset]] += weights[span]
        span += np.uint64(text[offset] == NEWLINE)
