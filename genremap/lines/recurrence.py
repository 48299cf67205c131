"""Counting how often a line's hash key recurs on the pages around it."""

import numpy as np

from genremap.core.array_types import FloatArray, HashArray, IntArray
from genremap.extraction.jit import jit_cached

_TABLE_BITS = 13
# Weight of a match by its distance in pages. Nothing further counts, so the result does not
# depend on the length of the volume.
_DECAY = (0.8 ** np.arange(12)).astype(np.float32)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@jit_cached
def sum_matching_weights(keys: HashArray, pages: IntArray, weights: FloatArray) -> FloatArray:
    """For each line, sum the weights of the other lines with its key, decayed by page distance.

    `pages` is ascending. Key 0 matches nothing. The hash table overwrites on collision, which
    keeps the time linear and occasionally loses a distant match.
    """
    sums = np.zeros(len(keys), np.float32)
    for direction in (1, -1):
        slot_keys = np.zeros(1 << _TABLE_BITS, np.uint64)
        slot_pages = np.zeros(1 << _TABLE_BITS, np.int64)
        slot_sums = np.zeros(1 << _TABLE_BITS, np.float32)
        for index in range(len(keys)):
            line = index if direction > 0 else len(keys) - 1 - index
            if not keys[line]:
                continue
            slot = keys[line] * _HASH_MULTIPLIER >> np.uint64(64 - _TABLE_BITS)
            distance = abs(pages[line] - slot_pages[slot])
            total = np.float32(0)
            if slot_keys[slot] == keys[line] and distance < len(_DECAY):
                total = slot_sums[slot] * _DECAY[distance]
            sums[line] += total
            if weights[line] or total:
                slot_keys[slot], slot_pages[slot] = keys[line], pages[line]
                slot_sums[slot] = total + weights[line]
    return sums
