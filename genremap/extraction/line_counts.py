"""Split pages into lines, count their structure, and detect running headers among them."""

from typing import NamedTuple

import numpy as np

from genremap.core.array_types import BoolArray, ByteArray, FloatArray, HashArray, IntArray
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
from genremap.extraction.jit import jit_in_place, jit_inline
from genremap.extraction.lexicon import (
    COLUMN_MASK,
    HEADING,
    HONORIFIC,
    NAME,
    ROMAN,
    WORD,
    look_up_value,
)
from genremap.extraction.memory_access import find_true_indices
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

_MAX_LINES_SEARCHED = 5
_CANDIDATES_PER_PAGE = 2
_MIN_HEADER_LENGTH = 5
_MAX_PAGE_DISTANCE = 2
_SIMILARITY_THRESHOLD = 0.8
_HEADING_BONUS = 2
# The bit-parallel comparison uses one bit of a uint64 per character.
_MAX_COMPARED_LENGTH = 64
_ONE = np.uint64(1)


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


def find_headers(text: ByteArray, lines: Lines) -> BoolArray:
    """Return a mask over `lines` that is true for running headers."""
    slot_count = (len(lines.page_offsets) - 1) * _CANDIDATES_PER_PAGE
    line_indices, lengths = np.zeros((2, slot_count), np.int64)
    candidates = np.zeros((slot_count, _MAX_COMPARED_LENGTH), np.uint8)
    _copy_candidates(text, lines, candidates, lengths, line_indices)
    is_header = np.zeros(len(lines.starts), np.bool_)
    _match_candidates(candidates, lengths, line_indices, np.zeros(256, np.uint64), is_header)
    return is_header


@jit_in_place
def _copy_candidates(
    text: ByteArray, lines: Lines, candidates: ByteArray, lengths: IntArray, line_indices: IntArray
) -> None:
    """Fill each page's slots with its first lines that are long enough to be headers."""
    for page in range(len(lines.page_offsets) - 1):
        slot, first_line = page * _CANDIDATES_PER_PAGE, lines.page_offsets[page]
        for line in range(
            first_line, min(first_line + _MAX_LINES_SEARCHED, lines.page_offsets[page + 1])
        ):
            length = _copy_without_digits(
                text, lines.starts[line], lines.ends[line], candidates[slot]
            )
            if length >= _MIN_HEADER_LENGTH:
                line_indices[slot], lengths[slot] = line, length
                slot += 1
                if slot % _CANDIDATES_PER_PAGE == 0:
                    break


@jit_in_place
def _match_candidates(
    candidates: ByteArray,
    lengths: IntArray,
    line_indices: IntArray,
    position_masks: HashArray,
    is_header: BoolArray,
) -> None:
    """Set `is_header` for each candidate that resembles one on a nearby page."""
    slot_count = len(lengths)
    for slot in range(slot_count):
        for offset in range(lengths[slot]):
            position_masks[candidates[slot, offset]] |= _ONE << np.uint64(offset)
        next_page_slot = (slot // _CANDIDATES_PER_PAGE + 1) * _CANDIDATES_PER_PAGE
        for other_slot in range(
            next_page_slot,
            min(next_page_slot + _MAX_PAGE_DISTANCE * _CANDIDATES_PER_PAGE, slot_count),
        ):
            lcs_length = _compute_lcs_length(
                position_masks, candidates[other_slot], lengths[other_slot]
            )
            if 2 * lcs_length > _SIMILARITY_THRESHOLD * (lengths[slot] + lengths[other_slot]):
                is_header[line_indices[slot]] = is_header[line_indices[other_slot]] = True
        for offset in range(lengths[slot]):
            position_masks[candidates[slot, offset]] = 0


@jit_inline
def _copy_without_digits(text: ByteArray, start: int, end: int, output: ByteArray) -> int:
    """Copy `text[start:end]` to `output` without digits. Return the trimmed length."""
    length = trimmed_length = 0
    for offset in range(start, end):
        flags = get_character_flags(text, offset)
        if length < _MAX_COMPARED_LENGTH and not flags & DIGIT and (length or not flags & SPACE):
            output[length] = text[offset]
            length += 1
            if not flags & SPACE:
                trimmed_length = length
    return trimmed_length


@jit_inline
def _compute_lcs_length(position_masks: HashArray, second_line: ByteArray, length: int) -> int:
    """Return the length of the longest common subsequence (bit-parallel, after Allison and Dix).

    Bit n of `position_masks[c]` is set where the first line has character c at index n.
    """
    unmatched = ~np.uint64(0)
    for offset in range(length):
        matches = unmatched & position_masks[second_line[offset]]
        unmatched = (unmatched + matches) | (unmatched - matches)
    matched, lcs_length = ~unmatched, 0
    while matched:
        matched &= matched - _ONE
        lcs_length += 1
    return lcs_length


def weight_headings(
    text: ByteArray,
    starts: IntArray,
    ends: IntArray,
    pages: IntArray,
    table: HashArray,
    words: FloatArray,
) -> None:
    """Add `_HEADING_BONUS` to `words` for each heading word in the spans, at most once per page.

    The spans `text[starts[n]:ends[n]]` must be sorted by `pages`.
    """
    _weight_headings(text, starts, ends, pages, table, np.full(words.shape[1], -1), words)


@jit_in_place
def _weight_headings(
    text: ByteArray,
    starts: IntArray,
    ends: IntArray,
    pages: IntArray,
    table: HashArray,
    last_page: IntArray,
    words: FloatArray,
) -> None:
    for span in range(len(pages)):
        token = read_next_token(text, starts[span], ends[span], False)
        while token.character_flags:
            entry = look_up_value(table, token.hash_value)
            if entry & HEADING and last_page[entry & COLUMN_MASK] != pages[span]:
                last_page[entry & COLUMN_MASK] = pages[span]
                words[pages[span], entry & COLUMN_MASK] += _HEADING_BONUS
            token = read_next_token(text, token.next_offset, ends[span], False)
