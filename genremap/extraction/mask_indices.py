"""A compiled `np.flatnonzero` that reads eight items at a time, and never branches on them."""

import numpy as np

from genremap.core.array_types import BoolArray, ByteArray, IntArray
from genremap.extraction.jit import jit_in_place
from genremap.extraction.memory_access import BLOCK_BYTES, load_block, store_vector_sum

# Multiplying by this moves the lowest bit of each of a block's bytes into its highest byte.
_BIT_GATHERER = np.uint64(0x0102040810204080)
_HIGHEST_BYTE_SHIFT = np.uint64(56)
_BITS_BY_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BIT_COUNTS = _BITS_BY_BYTE.sum(axis=1, dtype=np.uint8)
# Each row starts with the indices of the byte's set bits.
_SET_BIT_INDICES = np.argsort(1 - _BITS_BY_BYTE, axis=1, stable=True).astype(np.uint32)


def find_true_indices(mask: BoolArray) -> IntArray:
    """Return the indices of the true items in a contiguous `mask`, as uint32."""
    indices = np.empty(len(mask), np.uint32)
    return indices[: write_true_indices(mask.view(np.uint8), indices)]


@jit_in_place
def write_true_indices(mask: ByteArray, indices: IntArray) -> int:
    """Do as `find_true_indices` for 0s and 1s, into as many `indices`. Return the count."""
    count, tail_start = np.uint64(0), len(mask) - len(mask) % BLOCK_BYTES
    for offset in range(0, tail_start, BLOCK_BYTES):
        bits = load_block(mask, offset) * _BIT_GATHERER >> _HIGHEST_BYTE_SHIFT
        # The next block overwrites the surplus indices.
        store_vector_sum(indices, count, _SET_BIT_INDICES[bits], np.uint32(offset))
        count += _SET_BIT_COUNTS[bits]
    for offset in range(tail_start, len(mask)):
        indices[count] = offset
        count += np.uint64(mask[offset])
    return np.int64(count)  # type: ignore[return-value]
