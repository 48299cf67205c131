"""The line model's network, and its training loop."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import log_softmax, pad, relu

from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.lines.line_types import LINE_TYPES
from genremap.lines.scanner import EMBEDDING_COUNT
from genremap.training.lines.dataset import LineExamples, WindowSampler

_TYPE_BITS = 1 << torch.arange(len(LINE_TYPES))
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


@dataclass(frozen=True)
class TrainingConfig:
    """Hyperparameters. Each step has `real_windows` from labelled OCR and the rest rendered."""

    steps: int
    windows: int = 32
    real_windows: int = 10
    real_weight: float = 2.0  # of a line of real OCR in the loss; a rendered line's is 1
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    seed: int = 0


def fit_network(
    rendered: LineExamples | None,
    real: LineExamples | None,
    config: TrainingConfig,
    progress: ProgressCallback = ignore_progress,
) -> LineNetwork:
    """Train a network on one or both sets of examples. The result depends only on the arguments."""
    rng = np.random.default_rng(config.seed)
    window_counts = [config.windows - config.real_windows, config.real_windows]
    sources = [
        (WindowSampler(examples, rng), count if rendered and real else config.windows)
        for examples, count in zip((rendered, real), window_counts, strict=True)
        if examples
    ]
    window_weights = torch.ones(config.windows)
    if rendered and real:
        window_weights[window_counts[0] :] = config.real_weight
    feature_count = next(filter(None, (rendered, real))).features.shape[1]
    with torch.random.fork_rng([]):
        torch.manual_seed(config.seed)
        network = LineNetwork(feature_count)
        optimizer = torch.optim.AdamW(
            network.parameters(), weight_decay=config.weight_decay, fused=True
        )
        for step in range(config.steps):
            warmup, decay = min((step + 1) / 50, 1), min(1.5 * (1 - step / config.steps), 1)
            optimizer.param_groups[0]["lr"] = config.learning_rate * warmup * decay
            batches = [sampler.sample_windows(count) for sampler, count in sources]
            optimizer.zero_grad()
            _compute_loss(network, batches, window_weights).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            progress(step + 1, config.steps)
    return network.eval()


def _compute_loss(
    network: LineNetwork, batches: list[LineExamples], window_weights: Tensor
) -> Tensor:
    """Return the mean negative log probability of each labelled line's set of correct types."""
    features, embedding_ids, type_masks = (
        torch.from_numpy(np.concatenate([getattr(batch, name) for batch in batches], axis=1))
        for name in ("features", "embedding_ids", "type_masks")
    )
    is_labelled = type_masks > 0
    log_probabilities = log_softmax(network(features, embedding_ids)[is_labelled], -1)
    is_wrong = type_masks[is_labelled][:, None] & _TYPE_BITS == 0
    losses = -log_probabilities.masked_fill(is_wrong, -torch.inf).logsumexp(-1)
    return (losses * window_weights.expand_as(type_masks)[is_labelled]).mean()
