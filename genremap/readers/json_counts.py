"""The counts of Extracted Features: parsing them, and reversing their Penn Treebank tokenisation.

The JSON has an object for every token on every page. Creating a Python object for each would take
longer than all the rest of mapping the volume, so they are parsed directly into arrays.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from genremap.core.array_types import ByteArray, IntArray
from genremap.core.errors import InputError
from genremap.core.volume import StringCounts
from genremap.extraction.jit import jit_cached, jit_in_place, jit_inline

_QUOTE, _BACKSLASH, _OPEN_BRACE, _CLOSE_BRACE, _COMMA, _SPACE, _ZERO, _N = b'"\\{}, 0n'
_MAX_COUNT = 1 << 24  # float32 represents integers exactly up to here
_ESCAPE = re.compile(rb"\\(?:(n|u000[aA])|.)")  # the group matches an escaped newline

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
# Only for releases that rewrite punctuation. In earlier ones, two apostrophes were printed so.
_PUNCTUATION = {"``": '"', "''": '"', "`": "'", "--": "—"}

# Word order is lost, so each clitic is joined to the most probable host word on its page. A rate
# is how many of 1,000 occurrences of the host have the clitic, in a sample of novels and
# biographies.
_NEGATION_RATES = {
    **{"ca": 960, "wo": 960, "ai": 930, "sha": 900, "do": 254, "does": 132, "did": 107},
    **{"could": 39, "would": 34, "is": 21, "must": 18, "should": 15, "has": 12, "have": 11},
    **{"was": 6, "had": 4, "need": 4, "are": 4, "were": 2},
}
_RATES_BY_ENCLITIC = {
    "n't": _NEGATION_RATES,
    "'ll": {"we": 22, "i": 20, "you": 14, "they": 7, "he": 3, "she": 3, "it": 1},
    "'ve": {"i": 15, "you": 11, "we": 11, "they": 5},
    "'re": {"you": 16, "we": 14, "they": 8},
    "'m": {"i": 25},
    # Any word can host these, so they are dropped. A final 's is not counted in raw text either.
    "'s": {},
    "'d": {},
}
type _Hosts = list[tuple[str, str, int]]  # the host word, the contraction, and its rate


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


def _build_clitic_table() -> dict[str, _Hosts]:
    table = {}
    for clitic, rates in _RATES_BY_ENCLITIC.items():
        table[clitic] = [
            (word, word + clitic, rate)
            for host, rate in rates.items()
            for word in (host, host.capitalize())
        ]
        table[clitic.upper()] = [
            (host.upper(), (host + clitic).upper(), rate) for host, rate in rates.items()
        ]
    for proclitic in ("'t", "'T"):
        table[proclitic] = [("is", proclitic + "is", 34), ("was", proclitic + "was", 20)]
    # Release 2.5 keeps the apostrophe that was printed.
    return table | {clitic.replace("'", "’"): hosts for clitic, hosts in table.items()}


_HOSTS_BY_CLITIC = _build_clitic_table()
_AFFECTED_TOKENS = sorted(
    {*_BRACKETS, *_PUNCTUATION, *_HOSTS_BY_CLITIC}
    | {host for hosts in _HOSTS_BY_CLITIC.values() for host, _, _ in hosts},
    key=lambda token: token.encode(),
)
# No affected token has more than seven bytes, so each can be compared as one 64-bit integer.
_PACKED_TOKENS = np.array(
    [int.from_bytes(token.encode().ljust(8, b"\0")) for token in _AFFECTED_TOKENS], "u8"
)
_SLOT_COUNT = 8191  # a prime, many times the number of affected tokens
_NEWLINE = ord("\n")


def detokenize_counts(string_counts: StringCounts, has_treebank_punctuation: bool) -> StringCounts:
    """Return the counts of the printed words. A replaced token remains, with a count of 0."""
    text, counts, sections = string_counts
    section_count = int(sections.max(initial=0)) + 1
    positions, token_indices = _find_packed_tokens(np.frombuffer(text, np.uint8), _PACKED_TOKENS)
    table = np.zeros((len(_AFFECTED_TOKENS), section_count), np.int64)
    np.add.at(
        table.ravel(),
        token_indices * section_count + sections[positions],
        counts[positions].astype(np.int64),
    )
    # The count in every section, for each affected token that occurs.
    rows: dict[str, IntArray] = defaultdict(lambda: np.zeros(section_count, np.int64))
    rows |= {_AFFECTED_TOKENS[index]: table[index] for index in np.flatnonzero(table.any(axis=1))}

    for token, mark in (
        _BRACKETS | _PUNCTUATION if has_treebank_punctuation else _BRACKETS
    ).items():
        if token in rows:
            rows[mark] += rows.pop(token)
    for clitic, hosts in _HOSTS_BY_CLITIC.items():
        if clitic in rows:
            _join_clitic(rows, rows.pop(clitic), hosts)

    new_table = np.array(list(rows.values()), np.int32).reshape(len(rows), section_count)
    row_indices, new_sections = np.nonzero(new_table)
    lines = np.array([f"{token}\n".encode() for token in rows], object)
    counts = np.append(counts, new_table[row_indices, new_sections])
    counts[positions] = 0
    return StringCounts(
        text + b"".join(lines[row_indices].tolist()),
        counts,
        np.append(sections, new_sections.astype(np.int32)),
    )


@jit_cached
def _find_packed_tokens(
    text: ByteArray, packed_tokens: NDArray[np.uint64]
) -> tuple[IntArray, IntArray]:
    """Return the indices of the lines of `text` that are in `packed_tokens`, and their indices."""
    # A hash table with linear probing, whose values are indices into packed_tokens.
    slots = np.full(_SLOT_COUNT + len(packed_tokens), -1, np.int16)
    for index in range(len(packed_tokens)):
        slot = np.int64(packed_tokens[index] % np.uint64(_SLOT_COUNT))
        while slots[slot] >= 0:
            slot += 1
        slots[slot] = index
    matches = np.empty((2, len(text) // 2 + 1), np.int64)
    packed, length, position, match_count = np.uint64(0), 0, 0, 0
    for byte in text:
        if byte != _NEWLINE:
            packed, length = packed << np.uint64(8) | np.uint64(byte), length + 1
            continue
        if 0 < length < 8:
            packed <<= np.uint64(64 - 8 * length)
            slot = np.int64(packed % np.uint64(_SLOT_COUNT))
            while slots[slot] >= 0 and packed_tokens[slots[slot]] != packed:
                slot += 1
            if slots[slot] >= 0:
                matches[0, match_count], matches[1, match_count] = position, slots[slot]
                match_count += 1
        packed, length, position = np.uint64(0), 0, position + 1
    return matches[0, :match_count], matches[1, :match_count]


def _join_clitic(rows: dict[str, IntArray], clitic_counts: IntArray, hosts: _Hosts) -> None:
    """Distribute a clitic among its hosts in proportion to count times rate, highest rate first."""
    present_hosts = [host for host in hosts if host[0] in rows]
    total_weights = sum(rows[word] * rate for word, _, rate in present_hosts)
    for word, contraction, rate in sorted(present_hosts, key=lambda host: -host[2]):
        weights = rows[word] * rate
        shares = np.rint(clitic_counts * weights / np.maximum(total_weights, 1)).astype(int)
        shares = np.minimum(rows[word], shares)
        clitic_counts, total_weights = clitic_counts - shares, total_weights - weights
        rows[contraction] += shares
        rows[word] -= shares
