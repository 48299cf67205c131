"""Static word vectors in GloVe's text format: a word and its components on each line."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.errors import InputError, prefix_input_errors
from genremap.io.csv_reader import open_lines

_MAX_WORDS = 400_000  # GloVe files are sorted by descending frequency


@dataclass(frozen=True)
class WordVectors:
    """A matrix of word vectors and its vocabulary."""

    rows: dict[str, int]  # by lower-cased word; row 0 is zeros, for a word that has no vector
    vectors: FloatArray


def read_word_vectors(path: Path) -> WordVectors:
    """Read at most `_MAX_WORDS` vectors from `path`, lowercasing the words."""
    vector_by_word: dict[str, FloatArray] = {}
    dimension = 0
    with prefix_input_errors(path), open_lines(path) as lines:
        for line_number, line in enumerate(lines, 1):
            fields = line.rstrip().replace("\t", " ").split(" ")
            # word2vec's text format starts with a line of two counts.
            if fields == [""] or (
                not dimension and len(fields) == 2 and "".join(fields).isdecimal()
            ):
                continue
            dimension = dimension or len(fields) - 1
            try:
                vector = np.array(fields[-dimension:], np.float16)
                if not 0 < dimension < len(fields) or not np.isfinite(vector).all():
                    raise ValueError
            except ValueError:
                raise InputError(
                    f"line {line_number} is not a word and {dimension or 'its'} numbers"
                ) from None
            # A few GloVe words contain spaces.
            vector_by_word.setdefault(" ".join(fields[:-dimension]).lower(), vector)
            if len(vector_by_word) == _MAX_WORDS:
                break
        if not vector_by_word:
            raise InputError("the file contains no word vectors")
    rows = {word: row for row, word in enumerate(vector_by_word, 1)}
    return WordVectors(rows, np.stack([np.zeros(dimension, np.float16), *vector_by_word.values()]))
