"""The scanner's single-byte encoding, in which byte length equals character count.

Latin-1 characters keep their codes. The unused codes from 0x80 hold `_EXTRA_CHARACTERS`. Any other
character is replaced by a representative of its Unicode class (letter, digit, space or symbol).
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from genremap.core.array_types import ByteArray, IntArray
from genremap.extraction.jit import jit_in_place
from genremap.extraction.memory_access import BLOCK_BYTES, load_block, store_block

# The Cyrillic letters are frequent OCR errors in English books, and are in COUNTED_WORDS.
_EXTRA_CHARACTERS = "“”—•αΑ中٣аАгГпПсСтТ"
_CODE_BY_CHARACTER = {
    character: 0x80 + offset for offset, character in enumerate(_EXTRA_CHARACTERS)
}
OPEN_QUOTE, CLOSE_QUOTE = _CODE_BY_CHARACTER["“"], _CODE_BY_CHARACTER["”"]
_SYMBOL = _CODE_BY_CHARACTER["•"]
_SUBSTITUTIONS = {"‘": "'", "’": "'", "ſ": "s", "\xad": "-", "‐": "-", "‑": "-", "¬": "-", "―": "—"}
_LIGATURES = "ﬀﬁﬂﬃﬄﬅﬆ"
_FIRST_LIGATURE = ord(_LIGATURES[0])
_LIGATURE_LETTERS = np.array(
    [
        list(unicodedata.normalize("NFKC", ligature).encode().ljust(3, b"\0"))
        for ligature in _LIGATURES
    ],
    np.uint8,
)
_REPLACEMENT_CHARACTER = np.int64(0xFFFD)
_NON_ASCII_BITS = np.uint64(0x8080808080808080)
NEWLINE = ord("\n")


def _build_code_table() -> ByteArray:
    """Return the scanner's code for each code point of the Basic Multilingual Plane."""
    characters = np.arange(0x10000, dtype=np.uint32).view("U1")
    codes = np.full(len(characters), _SYMBOL, np.uint8)
    codes[np.strings.isalpha(characters)] = _CODE_BY_CHARACTER["中"]
    codes[np.strings.islower(characters)] = _CODE_BY_CHARACTER["α"]
    codes[np.strings.isupper(characters)] = _CODE_BY_CHARACTER["Α"]
    codes[np.strings.isdecimal(characters)] = _CODE_BY_CHARACTER["٣"]
    codes[np.strings.isspace(characters)] = ord(" ")
    preserved_codes = np.r_[0:0x80, 0xA1:0x100]
    codes[preserved_codes] = preserved_codes
    for character, code in _CODE_BY_CHARACTER.items():
        codes[ord(character)] = code
    for character, substitute in _SUBSTITUTIONS.items():
        codes[ord(character)] = codes[ord(substitute)]
    return codes


_CODES = _build_code_table()
_CHARACTERS = [
    *map(chr, range(0x80)),
    *_EXTRA_CHARACTERS.ljust(0x20, "•"),
    *map(chr, range(0xA0, 0x100)),
]

# The bits of CHARACTER_FLAGS.
(
    LOWER,
    UPPER,
    DIGIT,
    LETTER,
    SPACE,
    SEPARATOR,
    CONDITIONAL_SEPARATOR,
    STRIPPABLE,
    LINE_END_PUNCTUATION,
    CURRENCY,
    HYPHEN,
    NON_LETTER,
) = (1 << bit for bit in range(12))


def _compute_character_flags(character: str) -> int:
    conditions = {
        LOWER: character.islower(),
        UPPER: character.isupper(),
        DIGIT: character.isdecimal(),
        LETTER: character.isalpha(),
        SPACE: character.isspace(),
        SEPARATOR: character.isspace() or character in "”:;—_",
        CONDITIONAL_SEPARATOR: character in ",-",
        STRIPPABLE: character in ".,?!;:\"“”'()[]{}`—",
        LINE_END_PUNCTUATION: character in ".,?!;:\"“”'()[]{}`",
        CURRENCY: character in "$£¢",
        HYPHEN: character == "-",
        NON_LETTER: not character.isalpha(),
    }
    return sum(bit for bit, is_set in conditions.items() if is_set)


CHARACTER_FLAGS = np.array(
    [_compute_character_flags(character) for character in _CHARACTERS], np.uint16
)
TO_LOWERCASE = _CODES[[ord(character.lower()) for character in _CHARACTERS]]


def transcode_texts(texts: Sequence[bytes]) -> tuple[ByteArray, IntArray]:
    """Transcode UTF-8 `texts` and concatenate them. Return the result and the texts' offsets.

    Text `n` is `text[bounds[n]:bounds[n + 1]]`. Each non-empty text ends with a newline.
    """
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    utf8 = np.frombuffer(b"".join(texts), np.uint8)
    text, bounds = np.empty(len(utf8) + len(texts), np.uint8), np.zeros(len(texts) + 1, np.int64)
    _transcode_utf8(utf8, lengths, _CODES, text, bounds)
    return text[: bounds[-1]], bounds


@jit_in_place
def _transcode_utf8(
    utf8: ByteArray, lengths: IntArray, codes: ByteArray, text: ByteArray, bounds: IntArray
) -> None:
    offset = output_size = 0
    for text_index in range(len(lengths)):
        stop = offset + lengths[text_index]
        while offset < stop:
            if offset + BLOCK_BYTES <= stop:
                block = load_block(utf8, offset)
                if not block & _NON_ASCII_BITS:
                    store_block(text, output_size, block)
                    offset += BLOCK_BYTES
                    output_size += BLOCK_BYTES
                    continue
            code_point = np.int64(utf8[np.uint64(offset)])
            offset += 1
            if code_point >= 0x80:
                continuation_count = (
                    0
                    if code_point < 0xC2
                    else 1
                    if code_point < 0xE0
                    else 2
                    if code_point < 0xF0
                    else 3
                )
                code_point = (
                    code_point & (0x3F >> continuation_count)
                    if continuation_count
                    else _REPLACEMENT_CHARACTER
                )
                while continuation_count and offset < stop and utf8[offset] & 0xC0 == 0x80:
                    code_point = code_point << 6 | utf8[offset] & 0x3F
                    offset += 1
                    continuation_count -= 1
                if continuation_count or code_point > 0xFFFF:
                    code_point = _REPLACEMENT_CHARACTER
                if 0 <= code_point - _FIRST_LIGATURE < len(_LIGATURE_LETTERS):
                    # A 3-byte ligature expands to at most 3 letters, so the output buffer fits.
                    for letter in _LIGATURE_LETTERS[code_point - _FIRST_LIGATURE]:
                        text[output_size] = letter
                        output_size += letter > 0
                    continue
                code_point = np.int64(codes[code_point])
            text[np.uint64(output_size)] = code_point
            output_size += 1
        if lengths[text_index] and text[output_size - 1] != NEWLINE:
            text[output_size] = NEWLINE
            output_size += 1
        bounds[text_index + 1] = output_size
