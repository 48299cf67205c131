"""Stochastic gradient descent for one network, on labels or on the outputs of teachers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from genremap.core.array_types import FloatArray
from genremap.core.genres import TO_BROAD
from genremap.pages.neural_scorer import FULL_PAGE_WORDS
from genremap.training.pages.neural.augmentation import UNKNOWN_CODE, Batch, BatchSampler
from genremap.training.pages.neural.network import Network, Standardizer
from genremap.training.pages.neural.noisy_batch import NoisyBatch

type LossFunction = Callable[[Network, NoisyBatch], Tensor]  # summed over the pages

_UNIT_DROPOUT = 0.15
_ISOLATED_LOSS_WEIGHT = 0.5
_LABEL_SMOOTHING = 0.02
_IS_SAME_BROAD_GENRE = torch.from_numpy(TO_BROAD @ TO_BROAD.T)


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters that differ between training, distillation and fine-tuning."""

    compute_loss: LossFunction
    step_count: int
    learning_rate: float
    weight_decay: float


def train_network(
    network: Network,
    standardizer: Standardizer,
    sampler: BatchSampler,
    config: TrainingConfig,
    rng: np.random.Generator,
) -> None:
    """Train `network` in place on one thread. All randomness comes from `rng`."""
    torch.set_num_threads(1)
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=config.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, config.learning_rate, config.step_count, pct_start=0.15
    )
    for _ in range(config.step_count):
        batch = sampler.sample_batch(rng)
        loss = config.compute_loss(network, NoisyBatch(batch, standardizer, rng))
        optimizer.zero_grad()
        torch.autograd.backward(loss / len(batch.weights))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        scheduler.step()


def compute_label_loss(
    network: Network, inputs: NoisyBatch, *, fine_code_weight: float, epsilon: float
) -> Tensor:
    """Return the loss on the labels. `epsilon` bounds the loss of a wrong label."""
    in_context, isolated, fine = inputs.run_network(network, _UNIT_DROPOUT)
    fine_codes = torch.from_numpy(inputs.batch.fine_codes)
    fine_code_loss = cross_entropy(fine, fine_codes, ignore_index=UNKNOWN_CODE, reduction="sum")
    return (
        _compute_genre_loss(in_context, inputs.batch, epsilon)
        + _ISOLATED_LOSS_WEIGHT * _compute_genre_loss(isolated, inputs.batch, epsilon)
        + fine_code_weight * fine_code_loss
    )


def compute_distillation_loss(
    network: Network, inputs: NoisyBatch, *, teachers: Sequence[Network]
) -> Tensor:
    """Return the cross-entropy with the teachers' mean logits, on unlabelled pages too."""
    with torch.no_grad():
        teacher_outputs = [inputs.run_network(teacher) for teacher in teachers]
    outputs = inputs.run_network(network)
    in_context_losses, isolated_losses = (
        cross_entropy(
            outputs[head],
            torch.stack([output[head] for output in teacher_outputs]).mean(0).softmax(-1),
            reduction="none",
        )
        for head in (0, 1)
    )
    weights = np.maximum(inputs.batch.weights, 0.5) * _compute_length_weights(inputs.batch)
    return (in_context_losses + _ISOLATED_LOSS_WEIGHT * isolated_losses) @ torch.from_numpy(weights)


def _compute_genre_loss(logits: Tensor, batch: Batch, epsilon: float) -> Tensor:
    """Sum the negative log probability of the allowed genres and of their broad genres."""
    log_probabilities = logits.log_softmax(-1)
    probabilities, targets = log_probabilities.exp(), torch.from_numpy(batch.targets).float()
    losses = -_LABEL_SMOOTHING * log_probabilities.mean(-1)
    for allowed in (targets, (targets @ _IS_SAME_BROAD_GENRE).clamp(max=1)):
        losses = losses - 0.5 * ((probabilities * allowed).sum(-1) + epsilon).log()
    return losses @ torch.from_numpy(batch.weights * _compute_length_weights(batch))


def _compute_length_weights(batch: Batch) -> FloatArray:
    """Weight pages half equally and half by their word counts."""
    return 0.5 + 0.5 * np.minimum(batch.word_counts / FULL_PAGE_WORDS, 3)
