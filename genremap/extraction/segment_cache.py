"""Split text into segments, and cache an integer for each distinct segment.

A segment is a run of characters between separators, such as `house,` or `"Well--no`. Its tokens do
not depend on the text around it, and about nine segments in ten have occurred recently.

The cache is direct-mapped. A slot is two uint64: the first 8 bytes of a segment, then its next 4
bytes and a 32-bit value. Keys are compared in full, so results never depend on earlier texts.
"""

import threading

import numpy as np

from genremap.core.array_types import BoolArray, ByteArray, HashArray, IntArray
from genremap.extraction.character_encoding import CHARACTER_FLAGS, SEPARATOR
from genremap.extraction.jit import jit_in_place, jit_inline
from genremap.extraction.mask_indices import find_true_indices
from genremap.extraction.memory_access import BLOCK_BYTES, load_block, prefetch_item

_SLOT_BITS = 18
_MAX_KEY_BYTES = 12
_ONE = np.uint64(1)
_VALUE_SHIFT = np.uint64(32)
_KEY_MASK = np.uint64((1 << 32) - 1)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A key is XORed with spaces, which no segment contains, so its zero padding is unambiguous.
_SPACES = np.uint64(int.from_bytes(b" " * BLOCK_BYTES))
_MASKS_BY_LENGTH = np.array(
    [divmod((1 << 8 * length) - 1, 1 << 64)[::-1] for length in range(_MAX_KEY_BYTES + 1)],
    np.uint64,
)
_SEPARATORS = np.flatnonzero(CHARACTER_FLAGS & SEPARATOR).astype(np.uint8)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.cache = np.zeros(2 << _SLOT_BITS, np.uint64)


_thread_state = _ThreadState()


def get_segment_cache() -> HashArray:
    """Return this thread's cache. Threads cannot share one, since the scanner releases the GIL."""
    return _thread_state.cache


def find_segments(text: ByteArray) -> IntArray:
    """Return the start and the end of each segment, alternately. `text` ends with a separator."""
    is_in_segment = np.empty(len(text) + 1, np.bool_)
    is_in_segment[0] = False
    _mark_segments(text, is_in_segment[1:])
    return find_true_indices(is_in_segment[1:] != is_in_segment[:-1])


@jit_in_place
def _mark_segments(text: ByteArray, is_in_segment: BoolArray) -> None:
    # Comparisons are vectorized, but a table lookup is not.
    for offset in range(len(text)):
        is_different = True
        for index in range(len(_SEPARATORS)):
            is_different &= text[offset] != _SEPARATORS[index]
        is_in_segment[offset] = is_different


@jit_inline
def get_segment(edges: IntArray, index: int) -> tuple[int, int]:
    """Return the start and the end of segment `index` in the result of `find_segments`."""
    return np.int64(edges[np.uint64(2 * index)]), np.int64(edges[np.uint64(2 * index + 1)])  # type: ignore[return-value]


@jit_inline
def prefetch_cached_value(cache: HashArray, text: ByteArray, start: int, end: int) -> None:
    """Hide the memory latency of a later `get_cached_value` with these arguments."""
    if _is_cacheable(text, start, end):
        prefetch_item(cache, _read_key(text, start, end)[0])


@jit_inline
def get_cached_value(cache: HashArray, text: ByteArray, start: int, end: int) -> int:
    """Return the value cached for the segment `text[start:end]`, or 0."""
    if not _is_cacheable(text, start, end):
        return 0
    slot, head, tail = _read_key(text, start, end)
    if (cache[slot] ^ head) | (cache[slot + _ONE] & _KEY_MASK ^ tail):
        return 0
    return np.int64(cache[slot + _ONE] >> _VALUE_SHIFT)  # type: ignore[return-value]


@jit_inline
def set_cached_value(cache: HashArray, text: ByteArray, start: int, end: int, value: int) -> None:
    """Cache `value` for the segment `text[start:end]` if it fits, evicting any other."""
    if _is_cacheable(text, start, end):
        slot, head, tail = _read_key(text, start, end)
        cache[slot], cache[slot + _ONE] = head, tail | np.uint64(value) << _VALUE_SHIFT


@jit_inline
def _is_cacheable(text: ByteArray, start: int, end: int) -> bool:
    return end <= start + _MAX_KEY_BYTES and start + 2 * BLOCK_BYTES <= len(text)


@jit_inline
def _read_key(text: ByteArray, start: int, end: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Return the index of the segment's slot, and the two parts of its key."""
    length = np.uint64(end - start)
    head = (load_block(text, start) ^ _SPACES) & _MASKS_BY_LENGTH[length, 0]
    tail = (load_block(text, start + BLOCK_BYTES) ^ _SPACES) & _MASKS_BY_LENGTH[length, 1]
    return (head + tail) * _MULTIPLIER >> np.uint64(64 - _SLOT_BITS) << _ONE, head, tail
