"""Count words. Most are counted from the cached summary of a chunk, and the rest in context.

A chunk is a run of characters between separators, such as `house,` or `"Well--no`. Its tokens do
not depend on the text around it, and about nine chunks in ten have occurred recently.

The cache is direct-mapped. A slot is two uint64: the first 8 bytes of a chunk, then its next 4
bytes and a 32-bit value. Keys are compared in full, so results never depend on earlier texts.
"""

import threading
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import BoolArray, ByteArray, FloatArray, HashArray, IntArray
from genremap.core.counts import COUNTED_WORDS, STRUCTURE, STRUCTURE_COLUMN
from genremap.extraction.character_encoding import CHARACTER_FLAGS, SEPARATOR
from genremap.extraction.jit import jit_in_place, jit_inline, jit_subroutine
from genremap.extraction.lexicon import (
    AMBIGUOUS,
    COLUMN_MASK,
    EMPTY_HASH,
    ENDS_PAIR,
    LONG_S_INDICATOR_F,
    LONG_S_INDICATOR_S,
    STARTS_PAIR,
    Lexicon,
    load_lexicon,
)
from genremap.extraction.memory_access import (
    BLOCK_BYTES,
    find_true_indices,
    load_block,
    prefetch_item,
)
from genremap.extraction.tokenizer import (
    CONSUMES_NEXT_TOKEN,
    NO_REPAIR,
    SPLIT,
    UPPER_CASE,
    Token,
    count_hyphenated_parts,
    get_number_column,
    get_word_column,
    is_word_or_name,
    look_up_entry,
    read_next_token,
    repair_token,
)

_ALL_CAPS_COLUMN = STRUCTURE_COLUMN["#allcapswords"]
# A chunk's summary is the lexicon entry of its token, with the column to count and these flags.
_ALL_CAPS, _NEEDS_CONTEXT, _IS_SUMMARY = 1 << 24, 1 << 25, 1 << 26
_ENTRY_MASK = (1 << 24) - 1
_PREFETCH_DISTANCE = 32  # chunks

_SLOT_BITS = 18
_MAX_KEY_BYTES = 12
_ONE = np.uint64(1)
_VALUE_SHIFT = np.uint64(32)
_KEY_MASK = np.uint64((1 << 32) - 1)
_SLOT_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A key is XORed with spaces, which no chunk contains, so its zero padding is unambiguous.
_SPACES = np.uint64(int.from_bytes(b" " * BLOCK_BYTES))
_MASKS_BY_LENGTH = np.array(
    [divmod((1 << 8 * length) - 1, 1 << 64)[::-1] for length in range(_MAX_KEY_BYTES + 1)],
    np.uint64,
)
_SEPARATORS = np.flatnonzero(CHARACTER_FLAGS & SEPARATOR).astype(np.uint8)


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
    lexicon, cache, edges = load_lexicon(), get_chunk_cache(), find_chunks(text)
    summaries = np.zeros(len(edges) // 2 + 1, np.int32)  # The last is read as a lookahead.
    _summarize_chunks(text, edges, lexicon.entries, cache, summaries)
    # The first pass detects long s; only such volumes need the correcting pass.
    for has_long_s in (False, True):
        words = np.empty((page_count, len(COUNTED_WORDS)), np.float32)
        structure = np.zeros((page_count, len(STRUCTURE)), np.float32)
        long_s_margin = _count_chunks(
            text, bounds, pages, weights, edges, summaries, lexicon, has_long_s, words, structure
        )
        if long_s_margin <= 0:
            break
    return WordCounts(words, structure, has_long_s)


@jit_in_place
def _summarize_chunks(
    text: ByteArray, edges: IntArray, table: HashArray, cache: HashArray, summaries: IntArray
) -> None:
    chunk_count = len(edges) // 2
    for index in range(chunk_count):
        start, end = get_chunk(edges, min(index + _PREFETCH_DISTANCE, chunk_count - 1))
        prefetch_cached_value(cache, text, start, end)
        start, end = get_chunk(edges, index)
        summary = get_cached_value(cache, text, start, end)
        if not summary:
            summary = _summarize_chunk(text, start, end, table) | _IS_SUMMARY
            set_cached_value(cache, text, start, end, summary)
        summaries[index] = summary


@jit_subroutine
def _summarize_chunk(text: ByteArray, start: int, end: int, table: HashArray) -> int:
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
def _count_chunks(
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
            _, end = get_chunk(edges, index)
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
    """Add chunks to `row`, from `index` until one needs its context or starts after `stop`.

    Return that chunk's index, and the all-caps count and long-s margin of those before it.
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


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.cache = np.zeros(2 << _SLOT_BITS, np.uint64)


_thread_state = _ThreadState()


def get_chunk_cache() -> HashArray:
    """Return this thread's cache. Threads cannot share one, since the scanner releases the GIL."""
    return _thread_state.cache


def find_chunks(text: ByteArray) -> IntArray:
    """Return the start and the end of each chunk, alternately. `text` ends with a separator."""
    is_in_chunk = np.empty(len(text) + 1, np.bool_)
    is_in_chunk[0] = False
    _mark_chunks(text, is_in_chunk[1:])
    return find_true_indices(is_in_chunk[1:] != is_in_chunk[:-1])


@jit_in_place
def _mark_chunks(text: ByteArray, is_in_chunk: BoolArray) -> None:
    # Comparisons are vectorized, but a table lookup is not.
    for offset in range(len(text)):
        is_different = True
        for index in range(len(_SEPARATORS)):
            is_different &= text[offset] != _SEPARATORS[index]
        is_in_chunk[offset] = is_different


@jit_inline
def get_chunk(edges: IntArray, index: int) -> tuple[int, int]:
    """Return the start and the end of chunk `index` in the result of `find_chunks`."""
    return np.int64(edges[np.uint64(2 * index)]), np.int64(edges[np.uint64(2 * index + 1)])  # type: ignore[return-value]


@jit_inline
def prefetch_cached_value(cache: HashArray, text: ByteArray, start: int, end: int) -> None:
    """Hide the memory latency of a later `get_cached_value` with these arguments."""
    if _is_cacheable(text, start, end):
        prefetch_item(cache, _read_key(text, start, end)[0])


@jit_inline
def get_cached_value(cache: HashArray, text: ByteArray, start: int, end: int) -> int:
    """Return the value cached for the chunk `text[start:end]`, or 0."""
    if not _is_cacheable(text, start, end):
        return 0
    slot, head, tail = _read_key(text, start, end)
    if (cache[slot] ^ head) | (cache[slot + _ONE] & _KEY_MASK ^ tail):
        return 0
    return np.int64(cache[slot + _ONE] >> _VALUE_SHIFT)  # type: ignore[return-value]


@jit_inline
def set_cached_value(cache: HashArray, text: ByteArray, start: int, end: int, value: int) -> None:
    """Cache `value` for the chunk `text[start:end]` if it fits, evicting any other."""
    if _is_cacheable(text, start, end):
        slot, head, tail = _read_key(text, start, end)
        cache[slot], cache[slot + _ONE] = head, tail | np.uint64(value) << _VALUE_SHIFT


@jit_inline
def _is_cacheable(text: ByteArray, start: int, end: int) -> bool:
    return end <= start + _MAX_KEY_BYTES and start + 2 * BLOCK_BYTES <= len(text)


@jit_inline
def _read_key(text: ByteArray, start: int, end: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Return the index of the chunk's slot, and the two parts of its key."""
    length = np.uint64(end - start)
    head = (load_block(text, start) ^ _SPACES) & _MASKS_BY_LENGTH[length, 0]
    tail = (load_block(text, start + BLOCK_BYTES) ^ _SPACES) & _MASKS_BY_LENGTH[length, 1]
    return (head + tail) * _SLOT_MULTIPLIER >> np.uint64(64 - _SLOT_BITS) << _ONE, head, tail
