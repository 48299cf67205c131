"""Reversing the Penn Treebank tokenisation of Extracted Features."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from genremap.core.array_types import ByteArray, IntArray
from genremap.core.volume import StringCounts
from genremap.extraction.jit import jit_cached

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
