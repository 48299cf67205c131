"""Split transcoded text into tokens."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray
from genremap.extraction.character_encoding import (
    CHARACTER_FLAGS,
    CONDITIONAL_SEPARATOR,
    DIGIT,
    LETTER,
    LOWER,
    SEPARATOR,
    STRIPPABLE,
    TO_LOWERCASE,
    UPPER,
)
from genremap.extraction.hash_table import EMPTY_HASH, hash_character, hash_text
from genremap.extraction.jit import jit_inline, jit_subroutine

LOWER_CASE, TITLE_CASE, UPPER_CASE, MIXED_CASE = range(4)
_COMMA, _HYPHEN, _APOSTROPHE, _S = b",-'s"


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
