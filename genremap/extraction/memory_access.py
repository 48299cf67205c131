"""Wide loads and stores and prefetching for compiled functions, and a mask scan built on them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from genremap.core.array_types import BoolArray, ByteArray, IntArray
from genremap.extraction.jit import jit_in_place, jit_inline

BLOCK_BYTES = 8

# Multiplying by this moves the lowest bit of each of a block's bytes into its highest byte.
_BIT_GATHERER = np.uint64(0x0102040810204080)
_HIGHEST_BYTE_SHIFT = np.uint64(56)
_BITS_BY_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BIT_COUNTS = _BITS_BY_BYTE.sum(axis=1, dtype=np.uint8)
# Each row starts with the indices of the byte's set bits.
_SET_BIT_INDICES = np.argsort(1 - _BITS_BY_BYTE, axis=1, stable=True).astype(np.uint32)


@jit_inline
def load_block(array: ByteArray, offset: int) -> np.uint64:
    """Return `array[offset : offset + BLOCK_BYTES]` as a little-endian integer, unchecked."""
    # LLVM compiles this loop to one load, and that of `store_block` to one store.
    block = np.uint64(0)
    for index in range(BLOCK_BYTES):
        block |= np.uint64(array[np.uint64(offset + index)]) << np.uint64(8 * index)
    return block


@jit_inline
def store_block(array: ByteArray, offset: int, block: np.uint64) -> None:
    """Write `block` to `array[offset : offset + BLOCK_BYTES]`, unchecked."""
    for index in range(BLOCK_BYTES):
        array[np.uint64(offset + index)] = block >> np.uint64(8 * index)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_item(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to load `array[index]` into the CPU's cache. Compiled code omits `typing_context`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.gep(data, [arguments[1]])
        # The flags select a read, into all cache levels, of data.
        values = [pointer, *map(ir.IntType(32), (0, 3, 1))]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        builder.call(function, values)

    return types.void(array, index), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def store_vector_sum(typing_context: Any, array: Any, index: Any, vector: Any, addend: Any) -> Any:
    """Write `vector[:8] + addend` to `array[index : index + 8]`, unchecked. All values are uint32.

    numba does not vectorize so short a loop.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type, zero = ir.VectorType(ir.IntType(32), 8), ir.IntType(32)(0)
        target = context.make_array(array)(context, builder, arguments[0]).data
        source = context.make_array(vector)(context, builder, arguments[2]).data
        source, target = (
            builder.bitcast(pointer, vector_type.as_pointer())
            for pointer in (source, builder.gep(target, [arguments[1]]))
        )
        addends = builder.insert_element(vector_type(None), arguments[3], zero)
        addends = builder.shuffle_vector(addends, addends, vector_type(None))
        builder.store(builder.add(builder.load(source, align=4), addends), target, align=4)

    return types.void(array, index, vector, types.uint32), generate_code


def find_true_indices(mask: BoolArray) -> IntArray:
    """Return the indices of the true items in a contiguous `mask`, as uint32."""
    indices = np.empty(len(mask), np.uint32)
    return indices[: write_true_indices(mask.view(np.uint8), indices)]


@jit_in_place
def write_true_indices(mask: ByteArray, indices: IntArray) -> int:
    """Write the indices of the 1s in `mask` to `indices`, which is as long. Return the count."""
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
