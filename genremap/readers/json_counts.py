"""Parsing JSON objects of counts directly into arrays.

Extracted Features have an object for every token on every page. Creating a Python object for each
would take longer than all the rest of mapping the volume.
"""

import re
from collections.abc import Sequence

import msgspec
import numpy as np

from genremap.core.array_types import ByteArray, IntArray
from genremap.core.errors import InputError
from genremap.core.volume import StringCounts
from genremap.extraction.jit import jit_in_place, jit_inline

_QUOTE, _BACKSLASH, _OPEN_BRACE, _CLOSE_BRACE, _COMMA, _SPACE, _ZERO, _N = b'"\\{}, 0n'
_MAX_COUNT = 1 << 24  # float32 represents integers exactly up to here
_ESCAPE = re.compile(rb"\\(?:(n|u000[aA])|.)")  # the group matches an escaped newline


def parse_string_counts(objects: Sequence[msgspec.Raw | bytes]) -> StringCounts:
    """Return the keys and summed values of one well-formed JSON object for each section.

    An object is `{"I": 2}` or `{"can": {"MD": 1, "NN": 1}}`. A newline in a key becomes a space.
    """
    lengths = np.fromiter(map(len, objects), np.int64, len(objects))
    json = np.frombuffer(b"".join(objects), np.uint8)
    keys = np.empty(len(json) + 2, np.uint8)
    counts, sections = np.empty((2, len(json) // 4 + 1), np.int32)
    keys_size, key_count = _scan_objects(json, lengths, keys, counts, sections)
    if not keys_size:
        raise InputError("the JSON is not Extracted Features: a count is not a whole number")
    try:
        text = msgspec.json.decode(keys[:keys_size].data, type=str).encode()
    except ValueError as error:
        raise InputError("the file is not JSON in UTF-8") from error
    if np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")) != key_count:
        return parse_string_counts([_replace_newlines(bytes(item)) for item in objects])
    return StringCounts(text, counts[:key_count].copy(), sections[:key_count].copy())


def _replace_newlines(json: bytes) -> bytes:
    return _ESCAPE.sub(lambda match: b" " if match[1] else match[0], json)


@jit_in_place
def _scan_objects(
    json: ByteArray, lengths: IntArray, keys: ByteArray, counts: IntArray, sections: IntArray
) -> tuple[int, int]:
    """Write the keys, their counts and object indices. Return the sizes of `keys` and `counts`.

    The keys form one JSON string, a line each, with their escapes unchanged. Both sizes are 0 if a
    value is not a count. Indices are unsigned to avoid numba's check for negative ones.
    """
    keys[0] = _QUOTE
    stop, keys_size, key_count = 0, 1, 0
    for section in range(len(lengths)):
        offset, stop = stop, stop + lengths[section]
        if offset == stop or json[offset] == _N:  # null
            continue
        if json[offset] != _OPEN_BRACE:
            return 0, 0
        while True:
            while offset < stop and json[np.uint64(offset)] != _QUOTE:
                offset += 1
            if offset == stop:
                break
            offset += 1
            while json[np.uint64(offset)] != _QUOTE:
                if json[np.uint64(offset)] == _BACKSLASH:
                    keys[np.uint64(keys_size)] = _BACKSLASH
                    offset, keys_size = offset + 1, keys_size + 1
                keys[np.uint64(keys_size)] = json[np.uint64(offset)]
                offset, keys_size = offset + 1, keys_size + 1
            keys[np.uint64(keys_size)], keys[np.uint64(keys_size + 1)] = _BACKSLASH, _N
            offset, count = _sum_value(json, offset + 1)
            if count < 0:
                return 0, 0
            counts[np.uint64(key_count)], sections[np.uint64(key_count)] = count, section
            keys_size, key_count = keys_size + 2, key_count + 1
    keys[keys_size] = _QUOTE
    return keys_size + 1, key_count


@jit_inline
def _sum_value(json: ByteArray, offset: int) -> tuple[int, int]:
    """Return the end of the value whose key ends at `offset`, and the sum of its counts or -1."""
    depth = total = 0
    while True:
        offset = _skip_space(json, _skip_space(json, offset) + 1)  # the colon
        byte = json[np.uint64(offset)]
        if byte == _OPEN_BRACE:
            depth, offset = depth + 1, _skip_space(json, offset + 1)
        else:
            number = 0
            while _ZERO <= byte <= _ZERO + 9 and number <= _MAX_COUNT:
                number, offset = number * 10 + np.int64(byte) - _ZERO, offset + 1  # type: ignore[assignment]
                byte = json[np.uint64(offset)]
            total += number
            offset = _skip_space(json, offset)
            byte = json[np.uint64(offset)]
            if total > _MAX_COUNT or (byte != _COMMA and byte != _CLOSE_BRACE):
                return offset, -1
        while depth and json[np.uint64(offset)] != _QUOTE:
            depth -= json[np.uint64(offset)] == _CLOSE_BRACE
            offset += 1
        if not depth:
            return offset, total
        offset += 1
        while json[np.uint64(offset)] != _QUOTE:
            offset += 2 if json[np.uint64(offset)] == _BACKSLASH else 1
        offset += 1


@jit_inline
def _skip_space(json: ByteArray, offset: int) -> int:
    while json[np.uint64(offset)] <= _SPACE:
        offset += 1
    return offset
