"""Compiled scan of each line's characters and words: counts, embedding ids and hash keys.

Stored models depend on these values. Raise `features.FEATURE_VERSION` with any change to them.
"""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray, FloatArray, HashArray, IntArray
from genremap.extraction.character_encoding import (
    CHARACTER_FLAGS,
    CLOSE_QUOTE,
    DIGIT,
    LETTER,
    LOWER,
    OPEN_QUOTE,
    SPACE,
    UPPER,
)
from genremap.extraction.jit import jit_cached, jit_inline
from genremap.extraction.lexicon import (
    CORRECTED,
    EMPTY_HASH,
    NAME,
    ROMAN,
    WORD,
    hash_character,
    load_lexicon,
    look_up_value,
)
from genremap.extraction.tokenizer import LOWER_CASE, TITLE_CASE, UPPER_CASE, read_next_token

# Columns of `LineScan.counts`. The first nine are character classes.
(
    SPACES,
    LOWERCASE_LETTERS,
    UPPERCASE_LETTERS,
    DIGITS,
    PERIODS,
    COMMAS,
    QUOTES,
    BRACKETS,
    SYMBOLS,
    WIDTH,
    FIRST_WORD_WIDTH,
    WORDS,
    KNOWN_WORDS,
    TITLE_CASE_WORDS,
    UPPER_CASE_WORDS,
    NAMES,
    EDGE_NUMBER,  # the number at the start or the end of the line, or 0
) = range(17)
# Columns of `LineScan.keys`: hashes that are compared between lines, or 0 if absent.
LETTERS_KEY, PREFIX_KEY, SUFFIX_KEY, SPEAKER_KEY, FIRST_WORD_KEY, LAST_WORD_KEY, RHYME_KEY = range(
    7
)

# Columns of `LineScan.embedding_ids`. Each slot has its own range of ids; id 0 is padding.
_EDGE_CHARACTERS = 3
_START_SHAPE, _END_SHAPE, _FIRST_WORD, _LAST_WORD, FIRST_BAG_SLOT = range(6, 11)
SLOT_COUNT = FIRST_BAG_SLOT + 9
_SLOT_SIZES = np.array([256] * 2 * _EDGE_CHARACTERS + [1024, 512, 1536, 768, 3072])
_SLOT_OFFSETS = np.cumsum(np.r_[1, _SLOT_SIZES])
EMBEDDING_COUNT = int(_SLOT_OFFSETS[-1])

_KEY_LETTERS = 6
_MAX_SPEAKER_LENGTH = 20
_SHAPE_RUNS = 4
_MAX_NUMBER_DIGITS = 4
_PERIOD, _COLON, _ZERO = b".:0"
_TABLE_BITS = 13
# Weight of a match by its distance in pages. Nothing further counts, so the result does not
# depend on the length of the volume.
_DECAY = (0.8 ** np.arange(12)).astype(np.float32)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _build_character_table(groups: dict[int, bytes], default: int) -> ByteArray:
    table = np.full(256, default, np.uint8)
    for value, characters in groups.items():
        table[list(characters)] = value
    return table


def _select_characters(flag: int) -> bytes:
    return bytes(np.flatnonzero(CHARACTER_FLAGS & flag).tolist())


_QUOTE_CHARACTERS = b"\"'`" + bytes([OPEN_QUOTE, CLOSE_QUOTE])
_CHARACTER_CLASSES = _build_character_table(
    {
        LOWERCASE_LETTERS: _select_characters(LETTER),
        UPPERCASE_LETTERS: _select_characters(UPPER),
        SPACES: _select_characters(SPACE),
        DIGITS: _select_characters(DIGIT),
        PERIODS: b".",
        COMMAS: b",;:!?",
        QUOTES: _QUOTE_CHARACTERS,
        BRACKETS: b"()[]{}",
    },
    SYMBOLS,
)
# Approximate widths in a roman typeface, in tenths of an average letter. Justified lines have a
# far more constant sum of these than character count, so a change of type size stands out.
_CHARACTER_WIDTHS = _build_character_table(
    {
        15: _select_characters(UPPER),
        20: b"MW",
        16: b"mw",
        9: b"acez",
        8: b"IJrs",
        6: b"fijlt .,;:!()[]-'",
    },
    11,
)


class LineScan(NamedTuple):
    """One row per line."""

    counts: IntArray
    keys: HashArray
    embedding_ids: IntArray


def scan_lines(text: ByteArray, starts: IntArray, ends: IntArray) -> LineScan:
    """Scan the non-empty, trimmed lines `text[starts[n]:ends[n]]` of a transcoded text."""
    scan = LineScan(
        np.zeros((len(starts), EDGE_NUMBER + 1), np.int32),
        np.zeros((len(starts), RHYME_KEY + 1), np.uint64),
        np.zeros((len(starts), SLOT_COUNT), np.int32),
    )
    _scan_lines(text, starts, ends, load_lexicon().entries, *scan)
    return scan


@jit_cached
def _scan_lines(
    text: ByteArray,
    starts: IntArray,
    ends: IntArray,
    lexicon: HashArray,
    counts: IntArray,
    keys: HashArray,
    ids: IntArray,
) -> None:
    for line in range(len(starts)):
        start, end = starts[line], ends[line]
        _scan_characters(text[start:end], counts[line], keys[line])
        _scan_edges(text[start:end], counts[line], keys[line], ids[line])
        _scan_words(text, start, end, lexicon, counts[line], keys[line], ids[line])


@jit_inline
def _scan_characters(line: ByteArray, counts: IntArray, keys: HashArray) -> None:
    letters_hash, width = EMPTY_HASH, 0
    for offset in range(len(line)):
        character = line[offset]
        character_class = _CHARACTER_CLASSES[character]
        counts[character_class] += 1
        width += _CHARACTER_WIDTHS[character]
        if LOWERCASE_LETTERS <= character_class <= UPPERCASE_LETTERS:
            letters_hash = hash_character(letters_hash, character)
        elif offset <= _MAX_SPEAKER_LENGTH:
            if character_class == SPACES and not counts[FIRST_WORD_WIDTH]:
                counts[FIRST_WORD_WIDTH] = width
            elif character in (_PERIOD, _COLON) and letters_hash != EMPTY_HASH:
                keys[SPEAKER_KEY] = keys[SPEAKER_KEY] or letters_hash
    counts[WIDTH] = width
    if letters_hash != EMPTY_HASH:
        keys[LETTERS_KEY] = letters_hash


@jit_inline
def _scan_edges(line: ByteArray, counts: IntArray, keys: HashArray, ids: IntArray) -> None:
    reversed_line = line[::-1]
    for offset in range(min(_EDGE_CHARACTERS, len(line))):
        ids[offset] = _SLOT_OFFSETS[offset] + line[offset]
        slot = _EDGE_CHARACTERS + offset
        ids[slot] = _SLOT_OFFSETS[slot] + reversed_line[offset]
    ids[_START_SHAPE] = _get_embedding_id(_START_SHAPE, _hash_shape(line, 1))
    ids[_END_SHAPE] = _get_embedding_id(_END_SHAPE, _hash_shape(line, -1))
    keys[PREFIX_KEY] = _hash_letters(line, 1, _KEY_LETTERS)
    keys[SUFFIX_KEY] = _hash_letters(line, -1, _KEY_LETTERS)
    keys[RHYME_KEY] = _hash_letters(line, -1, 2)
    if counts[DIGITS]:
        counts[EDGE_NUMBER] = _parse_edge_number(line, 1) or _parse_edge_number(line, -1)


@jit_inline
def _get_character(line: ByteArray, step: int, index: int) -> int:
    """Return character `index`, counted from the start if `step` is 1 and the end if it is -1."""
    return line[index if step > 0 else len(line) - 1 - index]  # type: ignore[no-any-return]


@jit_inline
def _hash_shape(line: ByteArray, step: int) -> np.uint64:
    """Hash the first runs of character classes: `Ham. To be` gives upper, lower, period, upper."""
    hash_value, previous_class, run_count = EMPTY_HASH, -1, 0
    for index in range(len(line)):
        character_class = _CHARACTER_CLASSES[_get_character(line, step, index)]
        if character_class != previous_class and character_class != SPACES:
            hash_value = hash_character(hash_value, character_class)
            run_count += 1
            if run_count == _SHAPE_RUNS:
                break
        previous_class = character_class
    return hash_value


@jit_inline
def _hash_letters(line: ByteArray, step: int, letter_count: int) -> np.uint64:
    """Hash the first `letter_count` letters. Return 0 if the line has fewer."""
    hash_value = EMPTY_HASH
    for index in range(len(line)):
        character = _get_character(line, step, index)
        if CHARACTER_FLAGS[character] & LETTER:
            hash_value = hash_character(hash_value, character)
            letter_count -= 1
            if not letter_count:
                return hash_value
    return np.uint64(0)


@jit_inline
def _parse_edge_number(line: ByteArray, step: int) -> int:
    """Return the first number if no letter precedes it and it could be a page number, else 0."""
    number = digit_count = 0
    for index in range(len(line)):
        character = _get_character(line, step, index)
        digit = character - _ZERO
        if 0 <= digit <= 9:
            number = number * 10 + digit if step > 0 else number + digit * 10**digit_count
            digit_count += 1
            if digit_count > _MAX_NUMBER_DIGITS:
                return 0
        elif digit_count or CHARACTER_FLAGS[character] & LETTER:
            break
    return number


@jit_inline
def _get_embedding_id(slot: int, hash_value: np.uint64) -> int:
    bucket = np.int64((hash_value >> np.uint64(32)) * np.uint64(_SLOT_SIZES[slot]) >> np.uint64(32))
    return _SLOT_OFFSETS[slot] + bucket  # type: ignore[no-any-return]


@jit_inline
def _scan_words(
    text: ByteArray,
    start: int,
    end: int,
    lexicon: HashArray,
    counts: IntArray,
    keys: HashArray,
    ids: IntArray,
) -> None:
    token = read_next_token(text, start, end, True)
    keys[FIRST_WORD_KEY] = token.hash_value
    while token.character_flags:
        entry = look_up_value(lexicon, token.hash_value)
        is_known = entry & (WORD | CORRECTED) > 0
        word_hash = token.hash_value
        if entry & ROMAN or not is_known:
            # Names, numbers and OCR errors are reduced to a class, so no book is memorized.
            flags = token.character_flags & (LOWER | UPPER | DIGIT)
            word_hash = hash_character(EMPTY_HASH, flags + 8 * (entry & ROMAN > 0))
            word_hash = hash_character(word_hash, min(token.end - token.start, 5))
        if not counts[WORDS]:
            ids[_FIRST_WORD] = _get_embedding_id(_FIRST_WORD, word_hash)
        elif FIRST_BAG_SLOT + counts[WORDS] <= SLOT_COUNT:
            ids[FIRST_BAG_SLOT + counts[WORDS] - 1] = _get_embedding_id(FIRST_BAG_SLOT, word_hash)
        ids[_LAST_WORD] = _get_embedding_id(_LAST_WORD, word_hash)
        keys[LAST_WORD_KEY] = token.hash_value
        counts[WORDS] += 1
        counts[KNOWN_WORDS] += is_known and token.end - token.start > 1
        counts[TITLE_CASE_WORDS] += token.case == TITLE_CASE
        counts[UPPER_CASE_WORDS] += token.case == UPPER_CASE and token.end - token.start > 1
        counts[NAMES] += entry & NAME > 0 and token.case != LOWER_CASE
        token = read_next_token(text, token.next_offset, end, True)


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
