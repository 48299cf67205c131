"""Count every word of a text, with the extractor's tokenizer and repairs but an open vocabulary."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genremap.core.array_types import ByteArray, IntArray
from genremap.core.counts import COUNTED_WORDS
from genremap.core.volume import TokenCounts, Volume
from genremap.extraction.character_encoding import HYPHEN, LETTER, NEWLINE, transcode_texts
from genremap.extraction.extractor import convert_to_spans
from genremap.extraction.jit import jit_cached, jit_inline
from genremap.extraction.lexicon import EMPTY_HASH, Lexicon, load_lexicon, load_ruleset_rows
from genremap.extraction.tokenizer import (
    CONSUMES_NEXT_TOKEN,
    FUSED,
    JOINED,
    LETTERS_ONLY,
    LONG_S,
    NO_REPAIR,
    SPLIT,
    get_character_flags,
    get_number_column,
    look_up_entry,
    read_next_token,
    repair_token,
)
from genremap.extraction.word_counts import count_words

# The scanner writes one form per line. A form that contains a space cannot be a token, so spaces
# mark the special forms: "any thing" (a fused pair), "fame " (long s), and " " followed by one
# character (a numeral, whose column in COUNTED_WORDS is that character's offset from "a").
_SPACE, _FIRST_COLUMN_CODE = b" a"
_NUMERAL_PREFIXES = ("roman", "arabic")


def detect_long_s(content: Volume | TokenCounts) -> bool:
    """Return whether the OCR of `content` misreads long s as f, by the extractor's test."""
    if isinstance(content, TokenCounts):
        text, bounds, _, weights = convert_to_spans(content.string_counts)
    else:
        text, bounds = transcode_texts(content.pages)
        weights = np.ones(len(content.pages), np.float32)
    return count_words(text, bounds, np.zeros(len(weights), np.int64), weights, 1).has_long_s


def count_terms(pages: Iterable[str | Mapping[str, int]], has_long_s: bool = False) -> Counter[str]:
    """Return the frequency of each term in `pages`, which are texts or counts by token.

    A term is a repaired word in lower case, or a class of numerals such as `arabic4digit`.
    """
    texts: list[str] = []
    weights: list[int] = []
    for page in pages:
        weighted_texts = {page: 1} if isinstance(page, str) else page
        texts.extend(weighted_texts.keys())
        weights.extend(weighted_texts.values())
    # NFKC expands ligatures, so each character is transcoded to exactly one byte.
    lines = [unicodedata.normalize("NFKC", text) + "\n" for text in texts]
    bounds = np.cumsum([0, *map(len, lines)])
    joined = "".join(lines)
    text, _ = transcode_texts([joined.encode(errors="replace")])
    # The scanner's encoding is lossy outside ASCII, so forms are copied from the code points.
    code_points = np.frombuffer(joined.encode("utf-32-le", errors="replace"), np.uint32)
    code_points = np.where(text < 0x80, text, code_points)
    output, form_counts = _write_forms(text, code_points, bounds, load_lexicon(), has_long_s)

    form_lines = pa.array([output.tobytes().decode("utf-32-le").lower()], pa.large_string())
    forms = pc.split_pattern(form_lines, "\n").flatten()[:-1].dictionary_encode()
    counts = np.bincount(forms.indices.to_numpy(), np.repeat(weights, form_counts))
    term_by_form = _load_replacements()
    terms: Counter[str] = Counter()
    for form, count in zip(forms.dictionary.to_pylist(), counts.astype(int).tolist(), strict=True):
        if count:
            term = term_by_form.get(form, form)
            terms[term] = terms.get(term, 0) + count
    return terms


@cache
def _load_replacements() -> dict[str, str]:
    """Return the term of each form that has a rule, applied in the order of `load_lexicon`."""
    term_by_form = {
        f" {chr(_FIRST_COLUMN_CODE + column)}": name
        for column, name in enumerate(COUNTED_WORDS[: COUNTED_WORDS.index("arabic5+digit") + 1])
        if name.startswith(_NUMERAL_PREFIXES)
    }
    for filenames, suffix in (
        (["spellings.tsv"], ""),
        (["fused.tsv"], ""),
        (["ocr.tsv", "contractions.tsv"], ""),
        (["long_s.tsv"], " "),
    ):
        term_by_form |= {
            form.lower() + suffix: term_by_form.get(word.lower(), word.lower())
            for filename in filenames
            for form, word in load_ruleset_rows(filename)
        }
    return term_by_form


@jit_cached
def _write_forms(
    text: ByteArray, code_points: IntArray, bounds: IntArray, lexicon: Lexicon, has_long_s: bool
) -> tuple[IntArray, IntArray]:
    """Return the code points of the repaired forms, one per line, and each span's form count."""
    table = lexicon.entries
    # The worst case is a one-digit numeral and its separator: 2 characters in, 3 out.
    output = np.empty(2 * len(text) + 2, np.uint32)
    form_counts = np.zeros(len(bounds) - 1, np.int64)
    size = 0
    for span in range(len(form_counts)):
        stop, previous_hash = bounds[span + 1], EMPTY_HASH
        token = read_next_token(text, bounds[span], stop, False)
        while token.character_flags:
            next_token = read_next_token(text, token.next_offset, stop, False)
            entry, repair = look_up_entry(table, token), NO_REPAIR
            if not get_number_column(text, token, entry):
                _, repair = repair_token(
                    text, previous_hash, token, entry, next_token, lexicon, has_long_s
                )
            part = read_next_token(text, token.start, token.end, True) if repair == SPLIT else token
            while part.character_flags:
                column = get_number_column(text, part, look_up_entry(table, part))
                if column:
                    output[size], output[size + 1] = _SPACE, _FIRST_COLUMN_CODE + column
                    size += 2
                else:
                    size = _copy_form(text, code_points, part.start, part.end, repair, output, size)
                if repair & CONSUMES_NEXT_TOKEN:
                    start, end = next_token.start, next_token.end
                    size = _copy_form(text, code_points, start, end, NO_REPAIR, output, size)
                output[size] = NEWLINE
                size += 1
                form_counts[span] += 1
                part = read_next_token(text, part.next_offset, token.end, True)
            previous_hash = token.hash_value
            if repair & CONSUMES_NEXT_TOKEN:
                next_token = read_next_token(text, next_token.next_offset, stop, False)
            token = next_token
    return output[:size], form_counts


@jit_inline
def _copy_form(
    text: ByteArray,
    code_points: IntArray,
    start: int,
    end: int,
    repair: int,
    output: IntArray,
    size: int,
) -> int:
    """Append `code_points[start:end]` to `output[:size]` as `repair` requires. Return the size."""
    if repair == JOINED and get_character_flags(text, end - 1) & HYPHEN:
        end -= 1
    for offset in range(start, end):
        if repair != LETTERS_ONLY or get_character_flags(text, offset) & LETTER:
            output[size] = code_points[offset]
            size += 1
    if repair & (FUSED | LONG_S):
        output[size] = _SPACE
        size += 1
    return size
