"""Split transcoded text into tokens, classify numerals and names, and repair misread words."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray, FloatArray, HashArray
from genremap.core.counts import OTHER_WORDS, WORD_COLUMN
from genremap.extraction.character_encoding import (
    CHARACTER_FLAGS,
    CONDITIONAL_SEPARATOR,
    CURRENCY,
    DIGIT,
    HYPHEN,
    LETTER,
    LOWER,
    NON_LETTER,
    SEPARATOR,
    STRIPPABLE,
    TO_LOWERCASE,
    UPPER,
)
from genremap.extraction.jit import jit_inline, jit_subroutine
from genremap.extraction.lexicon import (
    AMBIGUOUS,
    COLUMN_MASK,
    CORRECTED,
    EMPTY_HASH,
    ENDS_PAIR,
    NAME,
    PLACE,
    ROMAN,
    STARTS_PAIR,
    WEIGHT_OFFSET,
    WORD,
    Lexicon,
    hash_character,
    hash_text,
    look_up_value,
)

LOWER_CASE, TITLE_CASE, UPPER_CASE, MIXED_CASE = range(4)
_COMMA, _HYPHEN, _APOSTROPHE, _SPACE, _S, _D = b",-' sd"

_OTHER, _PROPER_NOUN, _NAME, _PLACE, _ROMAN, _PRICE, _ONE_DIGIT = (
    WORD_COLUMN[name]
    for name in (
        OTHER_WORDS,
        "propernoun",
        "personalname",
        "placename",
        "romannumeral",
        "arabicprice",
        "arabic1digit",
    )
)
_KNOWN = WORD | CORRECTED

# The repairs that `repair_token` reports.
NO_REPAIR = 0
(
    FUSED,  # with the next token, as a listed pair such as `any thing`
    JOINED,  # with the next token, as the halves of one word
    LONG_S,  # read with s for f
    SPLIT,  # at its hyphens; the caller handles each part
    LETTERS_ONLY,  # stripped of other characters
) = (1 << bit for bit in range(5))
CONSUMES_NEXT_TOKEN = FUSED | JOINED


class Token(NamedTuple):
    """A token's range in the text, with its hash, character flags and letter case."""

    start: int  # text[start:end] is the token, stripped of outer punctuation and a final 's
    end: int
    next_offset: int  # the offset at which to resume scanning
    hash_value: np.uint64
    character_flags: int  # the union of the characters' flags; 0 at the end of the text
    case: int


@jit_inline
def get_character_flags(text: ByteArray, offset: int) -> int:
    """Return the CHARACTER_FLAGS of `text[offset]`."""
    # An unsigned index avoids numba's wraparound check for negative indices.
    return np.int64(CHARACTER_FLAGS[text[np.uint64(offset)]])  # type: ignore[return-value]


@jit_inline
def _is_separator(text: ByteArray, offset: int, split_hyphens: bool) -> bool:
    """Return whether the comma or hyphen at `offset` ends a token.

    The text ends with a newline, so `offset + 1` is in bounds.
    """
    if text[offset] == _COMMA:
        return not get_character_flags(text, offset + 1) & DIGIT
    return bool(
        split_hyphens or text[offset + 1] == _HYPHEN or (offset > 0 and text[offset - 1] == _HYPHEN)
    )


@jit_subroutine
def read_next_token(text: ByteArray, offset: int, stop: int, split_hyphens: bool) -> Token:
    """Return the first token in `text[offset:stop]` that contains a letter or a digit."""
    while offset < stop:
        flags = get_character_flags(text, offset)
        if flags & (SEPARATOR | STRIPPABLE) or (
            flags & CONDITIONAL_SEPARATOR and _is_separator(text, offset, split_hyphens)
        ):
            offset += 1
            continue
        start = end = offset
        hash_value = running_hash = EMPTY_HASH
        character_flags = running_flags = capital_count = 0
        while offset < stop:
            flags = get_character_flags(text, offset)
            if flags & (SEPARATOR | CONDITIONAL_SEPARATOR) and (
                flags & SEPARATOR or _is_separator(text, offset, split_hyphens)
            ):
                break
            running_hash = hash_character(running_hash, text[np.uint64(offset)])
            running_flags |= flags
            capital_count += flags & UPPER > 0
            offset += 1
            # Trailing punctuation is excluded until a non-strippable character follows it.
            if not flags & STRIPPABLE:
                end, hash_value, character_flags = offset, running_hash, running_flags
        if not character_flags & (LETTER | DIGIT):
            continue

        if not capital_count:
            case = LOWER_CASE
        elif not character_flags & LOWER:
            case = UPPER_CASE
        elif capital_count == 1 and get_character_flags(text, start) & UPPER:
            case = TITLE_CASE
        else:
            case = MIXED_CASE
        if (
            character_flags & STRIPPABLE
            and end - start > 2
            and text[end - 2] == _APOSTROPHE
            and TO_LOWERCASE[text[end - 1]] == _S
        ):
            end -= 2
            hash_value = hash_text(EMPTY_HASH, text, start, end)
        return Token(start, end, offset, hash_value, character_flags, case)
    return Token(stop, stop, stop, EMPTY_HASH, 0, LOWER_CASE)


@jit_inline
def repair_token(
    text: ByteArray,
    previous_hash: np.uint64,
    token: Token,
    entry: int,
    next_token: Token,
    lexicon: Lexicon,
    has_long_s: bool,
) -> tuple[int, int]:
    """Return the entry of the repaired `token`, which is not a numeral, and the repair applied."""
    table = lexicon.entries
    repair = NO_REPAIR
    if is_word_or_name(token, entry):
        if entry & STARTS_PAIR and look_up_entry(table, next_token) & ENDS_PAIR:
            pair_entry = look_up_value(table, _hash_bigram(token.hash_value, text, next_token))
            if pair_entry:
                entry, repair = pair_entry, FUSED
        if has_long_s and entry & AMBIGUOUS:
            entry = _resolve_long_s(text, previous_hash, token, next_token, entry, lexicon)
            repair |= NO_REPAIR if entry & AMBIGUOUS else LONG_S
    else:
        joined_entry = _look_up_joined(text, token, next_token, table)
        if joined_entry:
            entry, repair = joined_entry, JOINED
        elif not entry & _KNOWN and token.character_flags & NON_LETTER:
            if token.character_flags & HYPHEN and _has_known_part(text, token, table):
                repair = SPLIT
            else:
                letters_entry = _look_up_letters(text, token, table)
                if letters_entry:
                    entry, repair = letters_entry, LETTERS_ONLY
    return entry, repair


@jit_inline
def is_word_or_name(token: Token, entry: int) -> bool:
    """Return whether `token` needs no repair, unless its entry has STARTS_PAIR or AMBIGUOUS."""
    return entry & WORD > 0 or _get_name_column(token, entry) > 0


@jit_inline
def look_up_entry(table: HashArray, token: Token) -> int:
    """Return the lexicon entry of `token`. A mixed-case token can only be a Roman numeral."""
    entry = look_up_value(table, token.hash_value)
    return entry & ROMAN if token.case == MIXED_CASE else entry


@jit_inline
def get_number_column(text: ByteArray, token: Token, entry: int) -> int:
    """Return the column of a numeral, or 0."""
    if not token.character_flags & DIGIT:
        return _ROMAN if entry & ROMAN else 0
    digit_count = 0
    for offset in range(token.start, token.end):
        digit_count += get_character_flags(text, offset) & DIGIT > 0
    if 5 * digit_count < 2 * (token.end - token.start):
        return 0
    last_character = TO_LOWERCASE[text[token.end - 1]]
    if token.character_flags & CURRENCY or last_character in (_S, _D):
        return _PRICE
    return _ONE_DIGIT + min(digit_count, 5) - 1


@jit_inline
def _get_name_column(token: Token, entry: int) -> int:
    """Return the column of a capitalized personal name or place name, or 0."""
    if entry & (NAME | PLACE) and (token.case == TITLE_CASE or token.case == UPPER_CASE):
        return 0 if entry & CORRECTED else _NAME if entry & NAME else _PLACE
    return 0


@jit_inline
def get_word_column(token: Token, entry: int) -> int:
    """Return the column of a word, given its entry after any repair."""
    name_column = _get_name_column(token, entry & ~CORRECTED)
    if name_column:
        return name_column
    if not entry & _KNOWN and token.case == TITLE_CASE and token.end - token.start >= 5:
        return _PROPER_NOUN
    return entry & COLUMN_MASK


@jit_inline
def _hash_bigram(first_hash: np.uint64, text: ByteArray, second: Token) -> np.uint64:
    return hash_text(hash_character(first_hash, _SPACE), text, second.start, second.end)


@jit_inline
def _resolve_long_s(
    text: ByteArray,
    previous_hash: np.uint64,
    token: Token,
    next_token: Token,
    entry: int,
    lexicon: Lexicon,
) -> int:
    """Return the entry of the f or the s spelling (`fame`, `same`), by the bigram weights."""
    weight_sum = 0
    left_bigram = _hash_bigram(previous_hash, text, token)
    right_bigram = _hash_bigram(token.hash_value, text, next_token)
    for context in (token.hash_value, left_bigram, right_bigram):
        weight = look_up_value(lexicon.long_s_weights, context)
        weight_sum += weight - WEIGHT_OFFSET if weight else 0
    return look_up_value(lexicon.long_s_entries, token.hash_value) if weight_sum > 0 else entry


@jit_inline
def _look_up_joined(text: ByteArray, token: Token, next_token: Token, table: HashArray) -> int:
    """Return the entry of `token` concatenated with `next_token`, or 0 if that is not a word."""
    if not next_token.character_flags:
        return 0
    hash_value = token.hash_value
    if get_character_flags(text, token.end - 1) & HYPHEN:
        hash_value = hash_text(EMPTY_HASH, text, token.start, token.end - 1)
    entry = look_up_value(table, hash_text(hash_value, text, next_token.start, next_token.end))
    return entry if entry & _KNOWN else 0


@jit_inline
def _has_known_part(text: ByteArray, token: Token, table: HashArray) -> bool:
    """Return whether any part of a hyphenated token is a word."""
    part = read_next_token(text, token.start, token.end, True)
    while part.character_flags:
        if look_up_entry(table, part) & _KNOWN:
            return True
        part = read_next_token(text, part.next_offset, token.end, True)
    return False


@jit_inline
def count_hyphenated_parts(
    text: ByteArray, token: Token, table: HashArray, row: FloatArray, weight: float
) -> None:
    """Add each part of a hyphenated token to `row`."""
    part = read_next_token(text, token.start, token.end, True)
    while part.character_flags:
        entry = look_up_entry(table, part)
        row[get_number_column(text, part, entry) or get_word_column(part, entry)] += weight
        part = read_next_token(text, part.next_offset, token.end, True)


@jit_inline
def _look_up_letters(text: ByteArray, token: Token, table: HashArray) -> int:
    """Return the entry of the token's letters alone, or 0.

    At least 3 letters are required, so that `1st` does not match `St`.
    """
    hash_value, letter_count = EMPTY_HASH, 0
    for offset in range(token.start, token.end):
        if get_character_flags(text, offset) & LETTER:
            hash_value, letter_count = hash_character(hash_value, text[offset]), letter_count + 1
    entry = look_up_value(table, hash_value)
    return entry if entry & _KNOWN and letter_count > 2 else 0
