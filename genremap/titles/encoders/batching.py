"""Tokenize titles and batch them by length, which minimizes padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from genremap.core.array_types import IntArray
from genremap.titles.encoders.device import DEVICE

_BATCHES_PER_BUCKET = 50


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
