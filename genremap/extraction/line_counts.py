"""Split pages into lines, and compute the structural counts that depend on lines."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import ByteArray, FloatArray, HashArray, IntArray
from genremap.core.counts import STRUCTURE
from genremap.extraction.character_encoding import (
    CLOSE_QUOTE,
    DIGIT,
    LINE_END_PUNCTUATION,
    NEWLINE,
    OPEN_QUOTE,
    SPACE,
    TO_LOWERCASE,
    UPPER,
)
from genremap.extraction.hash_table import look_up_value
from genremap.extraction.jit import jit_in_place, jit_inline
from genremap.extraction.lexicon import HONORIFIC, NAME, ROMAN, WORD
from genremap.extraction.mask_indices import find_true_indices
from genremap.extraction.tokenizer import get_character_flags, read_next_token

(
    _LINES,
    _TEXT_LINES,
    _CAP_LINES,
    _MAX_INITIAL,
    _MAX_PAIR,
    _SEQUENTIAL_CAPS,
    _COMMAS,
    _PERIODS,
    _EXCLAMATIONS,
    _QUESTIONS,
    _QUOTATIONS,
    _END_PUNCTUATION,
    _END_NUMERAL,
    _START_NAME,
    _START_RUBRIC,
    _,
    _LENGTH_DEVIATION,
) = range(len(STRUCTURE))
_OPEN_TAG, _CLOSE_TAG, _SPACE_CHARACTER, _A, _COMMA, _PERIOD, _EXCLAMATION, _QUESTION, _QUOTE = (
    b'<> a,.!?"'
)


class Lines(NamedTuple):
    """The offsets of a volume's lines in its transcoded text."""

    starts: IntArray  # line n, trimmed, is text[starts[n]:ends[n]]
    ends: IntArray
    page_offsets: IntArray  # page p has lines page_offsets[p] to page_offsets[p + 1] - 1


def find_lines(text: ByteArray, bounds: IntArray) -> Lines:
    """Return the lines of each page. Markup lines are omitted, and blanked in place in `text`."""
    newlines = find_true_indices(text == NEWLINE)
    starts, ends = np.empty((2, len(newlines)), np.int64)
    page_offsets = np.zeros(len(bounds), np.int64)
    _trim_lines(text, bounds, newlines, starts, ends, page_offsets)
    return Lines(starts[: page_offsets[-1]], ends[: page_offsets[-1]], page_offsets)


@jit_in_place
def _trim_lines(
    text: ByteArray,
    bounds: IntArray,
    newlines: IntArray,
    starts: IntArray,
    ends: IntArray,
    page_offsets: IntArray,
) -> None:
    offset = newline_index = line_count = 0
    for page in range(len(bounds) - 1):
        while offset < bounds[page + 1]:
            start, end = offset, newlines[newline_index]
            offset, newline_index = end + 1, newline_index + 1
            while start < end and get_character_flags(text, start) & SPACE:
                start += 1
            while start < end and get_character_flags(text, end - 1) & SPACE:
                end -= 1
            if text[start] == _OPEN_TAG and text[end - 1] == _CLOSE_TAG:
                for markup_offset in range(start, end):
                    text[markup_offset] = _SPACE_CHARACTER
            else:
                starts[line_count], ends[line_count] = start, end
                line_count += 1
        page_offsets[page + 1] = line_count


def count_lines(
    text: ByteArray, bounds: IntArray, lines: Lines, table: HashArray, structure: FloatArray
) -> None:
    """Write each page's line and punctuation counts to its row of `structure`."""
    _count_lines(text, bounds, lines, table, np.zeros(26, np.int64), structure)


@jit_in_place
def _count_lines(
    text: ByteArray,
    bounds: IntArray,
    lines: Lines,
    table: HashArray,
    initial_counts: IntArray,
    structure: FloatArray,
) -> None:
    for page in range(len(bounds) - 1):
        start, stop = lines.page_offsets[page], lines.page_offsets[page + 1]
        starts, ends, row = lines.starts[start:stop], lines.ends[start:stop], structure[page]
        _count_punctuation(text[bounds[page] : bounds[page + 1]], row)
        _count_lengths(starts, ends, row)
        _count_initials(text, starts, ends, initial_counts, row)
        for line in range(len(starts)):
            if ends[line] > starts[line]:
                _count_line_boundaries(text, starts[line], ends[line], table, row)


@jit_inline
def _count_punctuation(page_text: ByteArray, row: FloatArray) -> None:
    # Wider counters would halve the characters per SIMD instruction.
    commas = periods = exclamations = questions = quotes = np.int32(0)
    for offset in range(len(page_text)):
        character = page_text[offset]
        commas = np.int32(commas + (character == _COMMA))
        periods = np.int32(periods + (character == _PERIOD))
        exclamations = np.int32(exclamations + (character == _EXCLAMATION))
        questions = np.int32(questions + (character == _QUESTION))
        is_quote = (character == _QUOTE) | (character == OPEN_QUOTE) | (character == CLOSE_QUOTE)
        quotes = np.int32(quotes + is_quote)
    row[_COMMAS], row[_PERIODS], row[_QUOTATIONS] = commas, periods, quotes
    row[_EXCLAMATIONS], row[_QUESTIONS] = exclamations, questions


@jit_inline
def _count_lengths(starts: IntArray, ends: IntArray, row: FloatArray) -> None:
    nonempty_count = text_line_count = length_sum = squared_length_sum = 0
    for line in range(len(starts)):
        length = ends[line] - starts[line]
        nonempty_count += length > 0
        text_line_count += length > 1
        length_sum += length
        squared_length_sum += length * length
    row[_LINES], row[_TEXT_LINES] = len(starts), text_line_count
    if nonempty_count:
        variance = max(
            squared_length_sum / nonempty_count - (length_sum / nonempty_count) ** 2, 0.0
        )
        row[_LENGTH_DEVIATION] = int(100 * np.sqrt(variance))


@jit_inline
def _count_initials(
    text: ByteArray, starts: IntArray, ends: IntArray, initial_counts: IntArray, row: FloatArray
) -> None:
    for letter in range(26):
        initial_counts[letter] = 0
    capital_count = run_length = longest_run = 0
    last_capital = 256
    for line in range(len(starts)):
        if ends[line] == starts[line]:
            continue
        initial = np.int64(TO_LOWERCASE[text[starts[line]]])
        if 0 <= initial - _A < 26:
            initial_counts[initial - _A] += 1
        if get_character_flags(text, starts[line]) & UPPER:
            capital_count += 1
            run_length = run_length + 1 if initial >= last_capital else 0
            longest_run, last_capital = max(longest_run, run_length), int(initial)
    row[_CAP_LINES], row[_SEQUENTIAL_CAPS] = capital_count, longest_run
    for letter in range(26):
        row[_MAX_INITIAL] = max(row[_MAX_INITIAL], initial_counts[letter])
        if letter:
            row[_MAX_PAIR] = max(
                row[_MAX_PAIR], initial_counts[letter - 1] + initial_counts[letter]
            )


@jit_inline
def _count_line_boundaries(
    text: ByteArray, start: int, end: int, table: HashArray, row: FloatArray
) -> None:
    final_flags = get_character_flags(text, end - 1)
    row[_END_PUNCTUATION] += final_flags & LINE_END_PUNCTUATION > 0
    row[_END_NUMERAL] += (final_flags | get_character_flags(text, max(start, end - 2))) & DIGIT > 0
    if get_character_flags(text, start) & UPPER:
        token = read_next_token(text, start, end, False)
        entry = look_up_value(table, token.hash_value)
        row[_START_NAME] += entry & (NAME | HONORIFIC) > 0 or not entry & (WORD | ROMAN)
        row[_START_RUBRIC] += text[token.next_offset - 1] == _PERIOD
