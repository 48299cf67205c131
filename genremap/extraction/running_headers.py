"""Detect running headers: lines at the top of a page that recur on nearby pages."""

import numpy as np

from genremap.core.array_types import BoolArray, ByteArray, FloatArray, HashArray, IntArray
from genremap.extraction.character_encoding import DIGIT, SPACE
from genremap.extraction.hash_table import look_up_value
from genremap.extraction.jit import jit_in_place, jit_inline
from genremap.extraction.lexicon import COLUMN_MASK, HEADING
from genremap.extraction.line_counts import Lines
from genremap.extraction.tokenizer import get_character_flags, read_next_token

_MAX_LINES_SEARCHED = 5
_CANDIDATES_PER_PAGE = 2
_MIN_HEADER_LENGTH = 5
_MAX_PAGE_DISTANCE = 2
_SIMILARITY_THRESHOLD = 0.8
_HEADING_BONUS = 2
# The bit-parallel comparison uses one bit of a uint64 per character.
_MAX_COMPARED_LENGTH = 64
_ONE = np.uint64(1)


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
