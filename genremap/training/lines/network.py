"""The line model's network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

from genremap.lines.line_types import LINE_TYPES
from genremap.lines.scanner import EMBEDDING_COUNT

_EMBEDDING_SIZE = 24
_HIDDEN_SIZE = 64


class LineNetwork(nn.Module):
    """Embeddings and features per line, then a convolution and a bidirectional LSTM over lines.

    The sequence continues across page breaks, since notes and speeches do.
    """

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.embeddings = nn.EmbeddingBag(EMBEDDING_COUNT, _EMBEDDING_SIZE, mode="sum")
        nn.init.normal_(self.embeddings.weight, std=0.02)
        self.encoder = nn.Linear(feature_count + _EMBEDDING_SIZE, _HIDDEN_SIZE)
        self.convolution = nn.Linear(3 * _HIDDEN_SIZE, _HIDDEN_SIZE)
        self.lstm = nn.LSTM(_HIDDEN_SIZE, _HIDDEN_SIZE // 2, bidirectional=True)
        self.combiner = nn.Linear(2 * _HIDDEN_SIZE, _HIDDEN_SIZE)
        self.classifier = nn.Linear(_HIDDEN_SIZE, len(LINE_TYPES))

    def forward(self, features: Tensor, embedding_ids: Tensor) -> Tensor:
        """Return logits. Every tensor has the shape (line, window, column)."""
        embedded = self.embeddings(embedding_ids.flatten(0, 1)).unflatten(0, features.shape[:2])
        hidden = relu(self.encoder(torch.cat([features, embedded], -1)))
        padded = pad(hidden, (0, 0, 0, 0, 1, 1))
        hidden = hidden + relu(self.convolution(torch.cat([padded[:-2], hidden, padded[2:]], -1)))
        context, _ = self.lstm(hidden)
        logits: Tensor = self.classifier(relu(self.combiner(torch.cat([hidden, context], -1))))
        return logits
