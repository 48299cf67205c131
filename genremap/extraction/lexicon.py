"""Compile the word lists and correction rules of rulesets/ into the scanner's hash tables.

A table uses open addressing, and stores only hashes of keys. A slot holds 40 bits of the hash and a
24-bit value. With the bits that select the slot, fewer than one lookup in 10^12 is a false match.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray, HashArray, IntArray
from genremap.core.counts import COUNTED_WORDS, WORD_CLASSES
from genremap.core.package_data import get_data_path
from genremap.core.volume import normalize_newlines
from genremap.extraction.character_encoding import NEWLINE, TO_LOWERCASE, transcode_texts
from genremap.extraction.jit import jit_in_place, jit_inline

# An entry holds the form's column in COUNTED_WORDS in its low bits, and these flags above them.
COLUMN_MASK = (1 << 11) - 1
(
    WORD,  # in the dictionary
    CORRECTED,  # an OCR error or a contraction; the other bits are the corrected word's
    NAME,
    PLACE,
    ROMAN,
    STARTS_PAIR,  # may fuse with the next word
    ENDS_PAIR,
    HONORIFIC,
    HEADING,  # gains weight in a running header
    AMBIGUOUS,  # a real word, but also another word with long s misread as f
    LONG_S_INDICATOR_F,  # such as `fame`
    LONG_S_INDICATOR_S,  # such as `same`; a volume with more F than S indicators has long s
) = (1 << bit for bit in range(11, 23))

HONORIFICS = "sir mr m miss mrs lord lady prince king queen"
HEADING_WORDS = (
    "index introduction introductory preface contents glossary notes poems ode stanzas catalog "
    "books volumes tale chapter canto advertisement argument book scene act comedy tragedy plays"
)
_LONG_S_INDICATOR_F_FORMS = "fame fay fee fays feem fet fuch fome"
_LONG_S_INDICATOR_S_FORMS = "same say see says seem set such some"
# Added to signed context weights, because the hash table stores only positive values.
WEIGHT_OFFSET = 1 << 10

EMPTY_HASH = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_VALUE_BITS = np.uint64(24)
_VALUE_MASK = np.uint64((1 << 24) - 1)
_TAB = ord("\t")


class Lexicon(NamedTuple):
    """The hash tables that the scanner queries."""

    entries: HashArray  # form, or "two words" -> entry
    long_s_entries: HashArray  # ambiguous form -> the entry of its spelling with s
    long_s_weights: HashArray  # ambiguous form, or a bigram with it -> weight for the s spelling


@cache
def load_lexicon() -> Lexicon:
    """Build the lexicon from the packaged rulesets, once per process."""
    dictionary = _load_hashes("dictionary.txt")
    names, places = _load_hashes("names.txt"), _load_hashes("places.txt")
    corrections = np.vstack([_load_hash_pairs("ocr.tsv"), _load_hash_pairs("contractions.tsv")])
    table = create_table(len(dictionary) + len(names) + len(places) + len(corrections))

    def set_flags(forms: HashArray, flags: int) -> None:
        store_values(table, forms, look_up_values(table, forms) | flags)

    def store_replacements(pairs: HashArray, flags: int) -> None:
        store_values(
            table,
            pairs[:, 0].copy(),
            look_up_values(table, pairs[:, 1].copy()) & inherited_bits | flags,
        )

    columns = np.arange(len(WORD_CLASSES), len(COUNTED_WORDS))
    store_values(table, _hash_words(" ".join(COUNTED_WORDS[len(WORD_CLASSES) :])), columns)
    set_flags(dictionary, WORD)
    set_flags(names, NAME)
    set_flags(places, PLACE)
    inherited_bits = COLUMN_MASK | WORD | NAME | PLACE
    store_replacements(_load_hash_pairs("spellings.tsv"), WORD)
    store_replacements(_load_hash_pairs("fused.tsv"), WORD)
    store_replacements(corrections, CORRECTED)

    pair_parts = _hash_words(" ".join(pair for pair, _ in load_ruleset_rows("fused.tsv")))
    set_flags(pair_parts[::2].copy(), STARTS_PAIR)
    set_flags(pair_parts[1::2].copy(), ENDS_PAIR)
    set_flags(_hash_words(" ".join(map(_format_roman_numeral, range(2, 500)))), ROMAN)
    set_flags(_hash_words(HONORIFICS), HONORIFIC)
    set_flags(_hash_words(HEADING_WORDS), HEADING)
    set_flags(_hash_words(_LONG_S_INDICATOR_F_FORMS), LONG_S_INDICATOR_F)
    set_flags(_hash_words(_LONG_S_INDICATOR_S_FORMS), LONG_S_INDICATOR_S)

    f_forms, s_forms = _load_hash_pairs("long_s.tsv").T.copy()
    long_s_entries = create_table(len(f_forms))
    store_values(long_s_entries, f_forms, look_up_values(table, s_forms))
    set_flags(f_forms, AMBIGUOUS)
    contexts = load_ruleset_rows("long_s_contexts.tsv")
    long_s_weights = create_table(len(contexts))
    weights = np.array([int(weight) for _, weight in contexts]) + WEIGHT_OFFSET
    store_values(long_s_weights, _load_hash_pairs("long_s_contexts.tsv")[:, 0].copy(), weights)
    return Lexicon(table, long_s_entries, long_s_weights)


def _read_ruleset(filename: str) -> bytes:
    return normalize_newlines(get_data_path("rulesets", filename).read_bytes())


def _load_hashes(filename: str) -> HashArray:
    return hash_fields(_read_ruleset(filename))


def _load_hash_pairs(filename: str) -> HashArray:
    return _load_hashes(filename).reshape(-1, 2)


def load_ruleset_rows(filename: str) -> list[list[str]]:
    """Return the tab-separated rows of a file in rulesets/."""
    return [line.split("\t") for line in _read_ruleset(filename).decode().splitlines()]


def _hash_words(words: str) -> HashArray:
    return hash_fields(words.replace(" ", "\n").encode())


def _format_roman_numeral(number: int) -> str:
    def format_digit(value: int, one: str, five: str, ten: str) -> str:
        return {4: one + five, 9: one + ten}.get(value, five * (value // 5) + one * (value % 5))

    return (
        format_digit(number // 100, *"cdm")
        + format_digit(number // 10 % 10, *"xlc")
        + format_digit(number % 10, *"ivx")
    )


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
