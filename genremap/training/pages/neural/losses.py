"""The losses of the `context` network, each summed over a batch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from genremap.core.array_types import BoolArray
from genremap.core.genres import TO_BROAD
from genremap.pages.neural_scorer import FULL_PAGE_WORDS
from genremap.training.pages.neural.augmentation import ExampleType
from genremap.training.pages.neural.batches import UNKNOWN_CODE, Batch
from genremap.training.pages.neural.network import NetworkOutput

_ISOLATED_LOSS_WEIGHT = 0.5
_FINE_CODE_LOSS_WEIGHT = 0.2
_GATE_LOSS_WEIGHT = 8.0  # for each example, where the others are for each page
_WORK_START_LOSS_WEIGHT = 0.5
_LABEL_SMOOTHING = 0.02
_LABEL_NOISE = 0.03  # bounds the loss of a wrong label
_IS_SAME_BROAD_GENRE = torch.from_numpy(TO_BROAD @ TO_BROAD.T)


def compute_adaptation_loss(output: NetworkOutput, batch: Batch, epsilon: float = 1e-6) -> Tensor:
    """Return the loss of the genres in context and alone. By default every label is trusted."""
    isolated_loss = _compute_genre_loss(output.alone, batch, epsilon)
    loss = _compute_genre_loss(output.in_context, batch, epsilon)
    return loss + _ISOLATED_LOSS_WEIGHT * isolated_loss


def compute_training_loss(output: NetworkOutput, batch: Batch) -> Tensor:
    """Return the loss of every output of a MixtureNetwork. Each expert has its own examples."""
    _, _, fine_logits, book, miscellany, gate, starts = output
    assert fine_logits is not None and gate is not None and starts is not None
    assert book is not None and miscellany is not None
    types = batch.example_types
    page_types = types[batch.example_indices]
    is_miscellany_page = page_types >= ExampleType.REAL_MISCELLANY
    experts = torch.where(torch.from_numpy(is_miscellany_page)[:, None], miscellany, book)
    fine_codes = torch.from_numpy(batch.fine_codes)
    fine_loss = cross_entropy(fine_logits, fine_codes, ignore_index=UNKNOWN_CODE, reduction="sum")
    gate_loss = _compute_binary_loss(
        gate, types >= ExampleType.REAL_MISCELLANY, types != ExampleType.EXCERPT
    )
    # The labels of a real miscellany do not show where one work follows another of its genre.
    start_loss = _compute_binary_loss(
        starts, batch.is_slice_start, page_types != ExampleType.REAL_MISCELLANY
    )
    return (
        compute_adaptation_loss(output, batch, _LABEL_NOISE)
        + _compute_genre_loss(experts, batch, _LABEL_NOISE)
        + _FINE_CODE_LOSS_WEIGHT * fine_loss
        + _GATE_LOSS_WEIGHT * gate_loss
        + _WORK_START_LOSS_WEIGHT * start_loss
    )


def _compute_binary_loss(logits: Tensor, targets: BoolArray, is_known: BoolArray) -> Tensor:
    values, weights = (torch.from_numpy(array).float() for array in (targets, is_known))
    return binary_cross_entropy_with_logits(logits[:, 0], values, weights, reduction="sum")


def _compute_genre_loss(logits: Tensor, batch: Batch, epsilon: float) -> Tensor:
    """Sum the negative log probability of the allowed genres and of their broad genres."""
    log_probabilities = logits.log_softmax(-1)
    probabilities, targets = log_probabilities.exp(), torch.from_numpy(batch.targets).float()
    losses = -_LABEL_SMOOTHING * log_probabilities.mean(-1)
    for allowed in (targets, (targets @ _IS_SAME_BROAD_GENRE).clamp(max=1)):
        losses = losses - 0.5 * ((probabilities * allowed).sum(-1) + epsilon).log()
    # Pages are weighted half equally and half by their word counts.
    length_weights = 0.5 + 0.5 * np.minimum(batch.word_counts / FULL_PAGE_WORDS, 3)
    return losses @ torch.from_numpy(batch.weights * length_weights)
