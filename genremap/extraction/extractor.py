"""Extract per-page counts by the rules used for the labelled volumes (docs/counting.md)."""

import numpy as np

from genremap.core.counts import MISSING_FEATURES_BY_SOURCE, PageCounts
from genremap.core.volume import HEADER, SECTIONS, TokenCounts, Volume
from genremap.extraction.character_encoding import transcode_texts
from genremap.extraction.lexicon import load_lexicon
from genremap.extraction.line_counts import count_lines, find_lines
from genremap.extraction.running_headers import find_headers, weight_headings
from genremap.extraction.token_counts import convert_to_spans, count_structure
from genremap.extraction.word_counts import count_words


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
