"""An open-addressing hash table from word forms to 24-bit values. Only hashes of keys are stored.

A slot holds 40 bits of the key's hash and the value. Together with the bits that select the slot,
this gives fewer than one false match in 10^12 lookups.
"""

import numpy as np

from genremap.core.array_types import ByteArray, HashArray, IntArray
from genremap.extraction.character_encoding import NEWLINE, TO_LOWERCASE, transcode_texts
from genremap.extraction.jit import jit_in_place, jit_inline

EMPTY_HASH = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_VALUE_BITS = np.uint64(24)
_VALUE_MASK = np.uint64((1 << 24) - 1)
_TAB = ord("\t")


@jit_inline
def hash_character(hash_value: np.uint64, character: int) -> np.uint64:
    """Return `hash_value` extended by one character. The hash is case-insensitive."""
    return (hash_value ^ np.uint64(TO_LOWERCASE[character])) * _MULTIPLIER


@jit_inline
def hash_text(hash_value: np.uint64, text: ByteArray, start: int, end: int) -> np.uint64:
    """Return `hash_value` extended by `text[start:end]`."""
    for offset in range(start, end):
        hash_value = hash_character(hash_value, text[np.uint64(offset)])
    return hash_value


@jit_inline
def _find_slot(table: HashArray, hash_value: np.uint64) -> np.uint64:
    """Return the index of the slot that holds the key, or of the first empty slot probed."""
    slot_mask = np.uint64(len(table) - 1)
    slot = (hash_value >> np.uint64(40)) & slot_mask
    while table[slot] and table[slot] & ~_VALUE_MASK != hash_value << _VALUE_BITS:
        slot = (slot + np.uint64(1)) & slot_mask
    return slot


@jit_inline
def look_up_value(table: HashArray, hash_value: np.uint64) -> int:
    """Return the value stored for `hash_value`, or 0 if there is none."""
    return np.int64(table[_find_slot(table, hash_value)] & _VALUE_MASK)  # type: ignore[return-value]


def create_table(key_count: int) -> HashArray:
    """Return an empty table whose load factor stays below 0.5 with `key_count` keys."""
    return np.zeros(1 << (2 * key_count).bit_length(), np.uint64)


@jit_in_place
def store_values(table: HashArray, keys: HashArray, values: IntArray) -> None:
    """Store `values[n]` under the hash `keys[n]`, replacing any existing value."""
    for index in range(len(keys)):
        table[_find_slot(table, keys[index])] = keys[index] << _VALUE_BITS | np.uint64(
            values[index]
        )


def look_up_values(table: HashArray, keys: HashArray) -> IntArray:
    """Return the value stored for each hash in `keys`, or 0 where there is none."""
    values = np.empty(len(keys), np.int64)
    _look_up_values(table, keys, values)
    return values


@jit_in_place
def _look_up_values(table: HashArray, keys: HashArray, values: IntArray) -> None:
    for index in range(len(keys)):
        values[index] = look_up_value(table, keys[index])


def hash_fields(utf8: bytes) -> HashArray:
    """Return the hash of each tab- or newline-terminated field in `utf8`."""
    text, _ = transcode_texts([utf8])
    hashes = np.empty(len(text), np.uint64)
    return hashes[: _hash_fields(text, hashes)].copy()


@jit_in_place
def _hash_fields(text: ByteArray, hashes: HashArray) -> int:
    count, hash_value = 0, EMPTY_HASH
    for offset in range(len(text)):
        if text[offset] == _TAB or text[offset] == NEWLINE:
            hashes[count] = hash_value
            count, hash_value = count + 1, EMPTY_HASH
        else:
            hash_value = hash_character(hash_value, text[offset])
    return count
