"""Hash a title's words, word bigrams and character n-grams to feature indices.

Stored models depend on the exact hashes, so they must never change.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from genremap.core.array_types import FloatArray, IntArray
from genremap.extraction.jit import jit_cached, jit_inline

_MIN_NGRAM_LENGTH, _MAX_NGRAM_LENGTH = 3, 5  # characters, including the space around a word
_WORD_WEIGHT, _BIGRAM_WEIGHT = 3.0, 2.0  # a character n-gram has weight 1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _NEWLINE = ord(" "), ord("\n")
_PUNCTUATION_TOKENS = ":(&"  # treated as words: they indicate a subtitle, series or textbook


def vectorize_titles(titles: Sequence[str], feature_count: int) -> csr_array:
    """Return a sparse matrix of shape (titles, feature_count), with L2-normalized rows.

    `titles` must be results of `normalize_title`, which contain no newline.
    """
    text = unicodedata.normalize("NFKD", "\n".join([*titles, ""])).casefold()
    for symbol in _PUNCTUATION_TOKENS:
        text = text.replace(symbol, f" {symbol} ")
    code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    characters = code_points.view("U1")
    in_word = np.strings.isalnum(characters) | np.isin(characters, [*_PUNCTUATION_TOKENS, "\n"])
    # Combining accents and apostrophes are deleted; other punctuation separates words.
    keep_mask = ~((code_points >> 7 == 6) & (code_points < 0x370) | np.isin(characters, ["'", "’"]))
    csr_arrays = _hash_ngrams(
        np.where(in_word, code_points, _SPACE)[keep_mask], len(titles), feature_count
    )
    return csr_array(csr_arrays, shape=(len(titles), feature_count))


@jit_inline
def _update_hash(hash_value: np.uint64, value: int | np.uint64) -> np.uint64:
    hash_value = (hash_value ^ np.uint64(value)) * _MULTIPLIER
    return hash_value ^ hash_value >> np.uint64(32)


@jit_cached
def _hash_ngrams(
    text: IntArray, title_count: int, feature_count: int
) -> tuple[FloatArray, IntArray, IntArray]:
    max_entry_count = (_MAX_NGRAM_LENGTH - _MIN_NGRAM_LENGTH + 2) * len(text)
    weights, hashes = np.ones(max_entry_count, np.float32), np.empty(max_entry_count, np.uint64)
    row_offsets = np.zeros(title_count + 1, np.int32)
    title_index = entry_count = start = 0
    previous_hash = np.uint64(1)
    for end in range(len(text)):
        if text[end] != _SPACE and text[end] != _NEWLINE:
            continue
        if end > start:
            word_hash = np.uint64(2)
            for offset in range(start, end):
                word_hash = _update_hash(word_hash, text[offset])
            hashes[entry_count], weights[entry_count] = word_hash, _WORD_WEIGHT
            hashes[entry_count + 1], weights[entry_count + 1] = (
                _update_hash(_update_hash(previous_hash, 0), word_hash),
                _BIGRAM_WEIGHT,
            )
            entry_count, previous_hash = entry_count + 2, word_hash
            for ngram_start in range(start - 1, end):
                ngram_hash = np.uint64(3)
                for offset in range(ngram_start, min(ngram_start + _MAX_NGRAM_LENGTH, end + 1)):
                    ngram_hash = _update_hash(
                        ngram_hash, text[offset] if start <= offset < end else _SPACE
                    )
                    if offset - ngram_start + 1 >= _MIN_NGRAM_LENGTH:
                        hashes[entry_count] = ngram_hash
                        entry_count += 1
        start = end + 1
        if text[end] == _NEWLINE:
            title_weights = weights[row_offsets[title_index] : entry_count]
            title_weights /= np.sqrt((title_weights * title_weights).sum())
            title_index, previous_hash = title_index + 1, np.uint64(1)
            row_offsets[title_index] = entry_count
    return (
        weights[:entry_count],
        (hashes[:entry_count] % np.uint64(feature_count)).astype(np.int32),
        row_offsets,
    )
