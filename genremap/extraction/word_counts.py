"""Count words. Most are counted from a cached summary, and the rest by the rules in context."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray, FloatArray, HashArray, IntArray
from genremap.core.counts import COUNTED_WORDS, STRUCTURE, STRUCTURE_COLUMN
from genremap.extraction.hash_table import EMPTY_HASH
from genremap.extraction.jit import jit_in_place, jit_inline, jit_subroutine
from genremap.extraction.lexicon import (
    AMBIGUOUS,
    COLUMN_MASK,
    ENDS_PAIR,
    LONG_S_INDICATOR_F,
    LONG_S_INDICATOR_S,
    STARTS_PAIR,
    Lexicon,
    load_lexicon,
)
from genremap.extraction.segment_cache import (
    find_segments,
    get_cached_value,
    get_segment,
    get_segment_cache,
    prefetch_cached_value,
    set_cached_value,
)
from genremap.extraction.tokenizer import UPPER_CASE, Token, read_next_token
from genremap.extraction.word_rules import (
    CONSUMES_NEXT_TOKEN,
    NO_REPAIR,
    SPLIT,
    count_hyphenated_parts,
    get_number_column,
    get_word_column,
    is_word_or_name,
    look_up_entry,
    repair_token,
)

_ALL_CAPS_COLUMN = STRUCTURE_COLUMN["#allcapswords"]
# A segment's summary is the lexicon entry of its token, with the column to count and these flags.
_ALL_CAPS, _NEEDS_CONTEXT, _IS_SUMMARY = 1 << 24, 1 << 25, 1 << 26
_ENTRY_MASK = (1 << 24) - 1
_PREFETCH_DISTANCE = 32  # segments


class WordCounts(NamedTuple):
    """The result of `count_words`."""

    words: FloatArray  # pages x COUNTED_WORDS
    structure: FloatArray  # pages x STRUCTURE, with only #allcapswords set
    has_long_s: bool  # whether the OCR misread long s as f


def count_words(
    text: ByteArray, bounds: IntArray, pages: IntArray, weights: FloatArray, page_count: int
) -> WordCounts:
    """Count each span `text[bounds[n]:bounds[n + 1]]`, times `weights[n]`, on page `pages[n]`.

    A span is a whole page, or one token of a source that provides only token counts.
    """
    lexicon, cache, edges = load_lexicon(), get_segment_cache(), find_segments(text)
    summaries = np.zeros(len(edges) // 2 + 1, np.int32)  # The last is read as a lookahead.
    _summarize_segments(text, edges, lexicon.entries, cache, summaries)
    # The first pass detects long s; only such volumes need the correcting pass.
    for has_long_s in (False, True):
        words = np.empty((page_count, len(COUNTED_WORDS)), np.float32)
        structure = np.zeros((page_count, len(STRUCTURE)), np.float32)
        long_s_margin = _count_segments(
            text, bounds, pages, weights, edges, summaries, lexicon, has_long_s, words, structure
        )
        if long_s_margin <= 0:
            break
    return WordCounts(words, structure, has_long_s)


@jit_in_place
def _summarize_segments(
    text: ByteArray, edges: IntArray, table: HashArray, cache: HashArray, summaries: IntArray
) -> None:
    segment_count = len(edges) // 2
    for index in range(segment_count):
        start, end = get_segment(edges, min(index + _PREFETCH_DISTANCE, segment_count - 1))
        prefetch_cached_value(cache, text, start, end)
        start, end = get_segment(edges, index)
        summary = get_cached_value(cache, text, start, end)
        if not summary:
            summary = _summarize_segment(text, start, end, table) | _IS_SUMMARY
            set_cached_value(cache, text, start, end, summary)
        summaries[index] = summary


@jit_subroutine
def _summarize_segment(text: ByteArray, start: int, end: int, table: HashArray) -> int:
    token = read_next_token(text, start, end, False)
    if not token.character_flags:
        return _NEEDS_CONTEXT | ENDS_PAIR  # The token after it may end a pair.
    entry = look_up_entry(table, token)
    number_column = get_number_column(text, token, entry)
    has_one_token = token.next_offset + 1 >= end  # A token ends at a comma or a hyphen.
    if not has_one_token or not (number_column or is_word_or_name(token, entry)):
        return _NEEDS_CONTEXT | entry
    column = number_column or get_word_column(token, entry)
    return entry & ~COLUMN_MASK | column | _ALL_CAPS * (token.case == UPPER_CASE)


@jit_in_place
def _count_segments(
    text: ByteArray,
    bounds: IntArray,
    pages: IntArray,
    weights: FloatArray,
    edges: IntArray,
    summaries: IntArray,
    lexicon: Lexicon,
    has_long_s: bool,
    words: FloatArray,
    structure: FloatArray,
) -> float:
    """Fill `words` and add to `structure`. Return the count of F indicators minus that of S."""
    context_flags = _NEEDS_CONTEXT | AMBIGUOUS * has_long_s
    index, cleared_row_count, long_s_margin = 0, 0, 0.0
    for span in range(len(pages)):
        # A row that is cleared just before its use is still in the CPU's cache.
        cleared_row_count = _clear_rows(words, cleared_row_count, pages[span] + 1)
        row, weight, stop = words[pages[span]], weights[span], bounds[span + 1]
        all_caps_count = span_margin = 0
        offset = bounds[span]  # Everything before it has been counted.
        previous_start = stop  # of the last token that was counted
        while 2 * index < len(edges) and edges[2 * index] < stop:
            if offset <= edges[2 * index]:
                run_end, run_all_caps_count, run_margin = _count_summaries(
                    edges, summaries, index, stop, context_flags, row, weight
                )
                if run_end > index:
                    index, previous_start = run_end, edges[2 * run_end - 2]
                    all_caps_count += run_all_caps_count
                    span_margin += run_margin
                    continue
                offset = edges[2 * index]
            _, end = get_segment(edges, index)
            token = read_next_token(text, offset, end, False)
            if token.character_flags:
                # A lookup would probably miss the CPU's cache, so a summary's entry is reused.
                if offset == edges[2 * index] and summaries[index] & _NEEDS_CONTEXT:
                    entry = summaries[index] & _ENTRY_MASK
                else:
                    entry = look_up_entry(lexicon.entries, token)
                offset = _count_token(
                    text, previous_start, token, entry, stop, lexicon, has_long_s, row, weight
                )
                all_caps_count += token.case == UPPER_CASE
                span_margin += _get_long_s_margin(entry)
                previous_start = token.start
            index += not token.character_flags or offset >= end
        structure[pages[span], _ALL_CAPS_COLUMN] += all_caps_count * weight
        long_s_margin += span_margin * weight
    _clear_rows(words, cleared_row_count, len(words))
    return long_s_margin


@jit_inline
def _clear_rows(table: FloatArray, start: int, stop: int) -> int:
    """Zero `table[start:stop]`, and return the larger of `start` and `stop`."""
    for row in range(start, stop):
        for column in range(table.shape[1]):
            table[np.uint64(row), column] = 0
    return max(start, stop)


@jit_inline
def _count_summaries(
    edges: IntArray,
    summaries: IntArray,
    index: int,
    stop: int,
    context_flags: int,
    row: FloatArray,
    weight: float,
) -> tuple[int, int, int]:
    """Add segments to `row`, from `index` until one needs its context or starts after `stop`.

    Return that segment's index, and the all-caps count and long-s margin of those before it.
    """
    all_caps_count = long_s_margin = 0
    while 2 * index < len(edges) and edges[np.uint64(2 * index)] < stop:
        summary, next_summary = summaries[np.uint64(index)], summaries[np.uint64(index + 1)]
        if summary & (context_flags | STARTS_PAIR * (next_summary & ENDS_PAIR > 0)):
            break
        row[np.uint64(summary & COLUMN_MASK)] += weight
        all_caps_count += summary & _ALL_CAPS > 0
        long_s_margin += _get_long_s_margin(summary)
        index += 1
    return index, all_caps_count, long_s_margin


@jit_inline
def _get_long_s_margin(entry: int) -> int:
    return (entry & LONG_S_INDICATOR_F > 0) - (entry & LONG_S_INDICATOR_S > 0)


@jit_subroutine
def _count_token(
    text: ByteArray,
    previous_start: int,
    token: Token,
    entry: int,
    stop: int,
    lexicon: Lexicon,
    has_long_s: bool,
    row: FloatArray,
    weight: float,
) -> int:
    """Add `token` to `row`. Return the offset after it, or after the token that it consumes."""
    offset = token.next_offset
    column, repair = get_number_column(text, token, entry), NO_REPAIR
    if not column:
        previous_hash = EMPTY_HASH
        if has_long_s:
            previous_hash = read_next_token(text, previous_start, stop, False).hash_value
        next_token = read_next_token(text, offset, stop, False)
        entry, repair = repair_token(
            text, previous_hash, token, entry, next_token, lexicon, has_long_s
        )
        column = get_word_column(token, entry)
        if repair & CONSUMES_NEXT_TOKEN:
            offset = next_token.next_offset
    if repair == SPLIT:
        count_hyphenated_parts(text, token, lexicon.entries, row, weight)
    else:
        row[np.uint64(column)] += weight
    return offset
