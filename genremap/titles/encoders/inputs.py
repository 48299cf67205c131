"""An encoder's inputs: tokenized titles in batches of similar length, and static word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from genremap.core.array_types import FloatArray, IntArray
from genremap.core.errors import InputError, prefix_input_errors
from genremap.io.table_reader import open_lines
from genremap.titles.encoders.pretrained import DEVICE

_BATCHES_PER_BUCKET = 50
_MAX_WORDS = 400_000  # GloVe files are sorted by descending frequency


class Batch(NamedTuple):
    """Tensors of shape (titles, tokens)."""

    token_ids: Tensor
    attention_mask: Tensor  # false for padding
    content_mask: Tensor  # false for padding and for special tokens such as [CLS]
    word_rows: Tensor  # the row in WordVectors.vectors of each token's word


class TokenizedTitles:
    """Tokenized titles, from which padded batches are built by index."""

    def __init__(
        self,
        titles: Sequence[str],
        tokenizer: Tokenizer,
        padding_id: int,
        word_rows: dict[str, int],
    ) -> None:
        self._padding_id = padding_id
        self._encoded_titles = []
        for title, encoding in zip(titles, tokenizer.encode_batch(list(titles)), strict=True):
            ones = np.ones(len(encoding), np.int32)
            rows = _get_word_vector_rows(title, encoding, word_rows) if word_rows else 0 * ones
            channels = [encoding.ids, ones, ones - encoding.special_tokens_mask, rows]
            self._encoded_titles.append(np.array(channels, np.int32))
        self._lengths = np.array([title.shape[1] for title in self._encoded_titles])

    def __len__(self) -> int:
        return len(self._encoded_titles)

    def get_batch(self, indices: IntArray) -> Batch:
        """Return the titles at `indices`, padded to the longest and moved to DEVICE."""
        channels = np.zeros((4, len(indices), max(1, self._lengths[indices].max())), np.int64)
        channels[0] = self._padding_id
        for row, index in enumerate(indices):
            channels[:, row, : self._lengths[index]] = self._encoded_titles[index]
        token_ids, attention_mask, content_mask, word_rows = torch.from_numpy(channels).to(DEVICE)
        return Batch(token_ids, attention_mask.bool(), content_mask.bool(), word_rows)

    def group_by_length(
        self, batch_size: int, candidates: IntArray | None = None
    ) -> list[IntArray]:
        """Sort the indices in `candidates` (default: all) by length and split them into batches."""
        candidates = np.arange(len(self)) if candidates is None else candidates
        order = candidates[np.argsort(self._lengths[candidates], kind="stable")]
        return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]

    def create_epoch_batches(self, batch_size: int, rng: np.random.Generator) -> list[IntArray]:
        """Return one epoch's batches of indices in random order, each of similar lengths."""
        order, bucket_size = rng.permutation(len(self)), batch_size * _BATCHES_PER_BUCKET
        batches = [
            batch
            for start in range(0, len(order), bucket_size)
            for batch in self.group_by_length(batch_size, order[start : start + bucket_size])
        ]
        return [batches[index] for index in rng.permutation(len(batches))]


def _get_word_vector_rows(title: str, encoding: Encoding, word_rows: dict[str, int]) -> list[int]:
    spans = [None if word is None else encoding.word_to_chars(word) for word in encoding.word_ids]
    return [word_rows.get(title[slice(*span)].strip().lower(), 0) if span else 0 for span in spans]


@dataclass(frozen=True)
class WordVectors:
    """A matrix of word vectors and its vocabulary."""

    rows: dict[str, int]  # by lower-cased word; row 0 is zeros, for a word that has no vector
    vectors: FloatArray


def read_word_vectors(path: Path) -> WordVectors:
    """Read at most `_MAX_WORDS` vectors in GloVe's text format, lowercasing the words."""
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
