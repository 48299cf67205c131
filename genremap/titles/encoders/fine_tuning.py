"""One training run, from a pretrained encoder to a fine-tuned scorer."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from genremap.core.array_types import IntArray
from genremap.core.errors import ModelError
from genremap.core.messages import ProgressCallback
from genremap.titles.dataset import LabelledTitles
from genremap.titles.encoders.inputs import read_word_vectors
from genremap.titles.encoders.masked_lm import pretrain_encoder
from genremap.titles.encoders.pretrained import (
    DEVICE,
    create_autocast_context,
    extract_backend_tokenizer,
    load_encoder,
    load_tokenizer,
)
from genremap.titles.encoders.scorer import EncoderScorer
from genremap.titles.encoders.training_loop import run_training_loop
from genremap.titles.training_config import TrainingConfig

# The classification head is randomly initialized, so its learning rate exceeds the encoder's.
_HEAD_RATE_FACTOR, _FROZEN_HEAD_RATE_FACTOR = 10, 50


def fine_tune_encoder(
    training: LabelledTitles, settings: TrainingConfig, directory: Path, progress: ProgressCallback
) -> tuple[EncoderScorer, TrainingConfig]:
    """Fine-tune on `training`, with checkpoints in `directory`.

    Return the scorer, and `settings` with its default learning rate and epochs resolved.
    """
    categories = training.get_categories()
    vectors_path = settings.word_vectors
    word_vectors = read_word_vectors(Path(vectors_path).expanduser()) if vectors_path else None
    source = settings.encoder
    if settings.mlm_epochs:
        source = pretrain_encoder(training.titles, settings, directory, progress)
    torch.manual_seed(settings.seed)
    encoder = load_encoder(source)
    network = EncoderScorer(
        encoder, extract_backend_tokenizer(load_tokenizer(source)), len(categories), word_vectors
    )
    learning_rate = settings.get_learning_rate(encoder.config.hidden_size)
    settings = replace(
        settings, learning_rate=learning_rate, epochs=settings.get_epoch_count(len(training))
    )

    tokenized = network.tokenize(training.titles)
    labels = torch.from_numpy(training.encode_labels(categories)).to(DEVICE)
    class_weights = torch.tensor(
        training.compute_class_weights(categories, settings.balance), device=DEVICE
    )

    def compute_loss(indices: IntArray) -> Tensor:
        with create_autocast_context():
            embeddings = network(tokenized.get_batch(indices))
        scores = network.head(nn.functional.dropout(embeddings, settings.dropout))
        loss = nn.functional.cross_entropy(
            scores, labels[indices], class_weights, reduction="none"
        ).mean()
        if settings.contrastive:
            contrastive_loss = compute_contrastive_loss(
                embeddings, labels[indices], settings.temperature
            )
            loss = loss + settings.contrastive * contrastive_loss
        return loss

    encoder.requires_grad_(False).train(not settings.frozen)
    if not settings.frozen:
        _get_trainable_module(encoder, settings.tuned_layers).requires_grad_(True)
    encoder_parameters = [
        parameter for parameter in encoder.parameters() if parameter.requires_grad
    ]
    encoder_parameters += network.projection.parameters() if word_vectors else []
    head_rate = learning_rate * (_FROZEN_HEAD_RATE_FACTOR if settings.frozen else _HEAD_RATE_FACTOR)
    if settings.optimiser == "sgd":
        head_rate = learning_rate
    parameter_groups = [{"params": list(network.head.parameters()), "lr": head_rate}]
    parameter_groups += (
        [{"params": encoder_parameters, "lr": learning_rate}] if encoder_parameters else []
    )
    run_training_loop(
        network,
        parameter_groups,
        compute_loss,
        tokenized,
        settings,
        directory / "fine-tuning.pt",
        progress,
    )
    return network, settings


def _get_trainable_module(encoder: Any, layer_count: int | None) -> Any:
    if layer_count is None:
        return encoder
    # Each architecture has its own name for the stack of layers.
    for module in encoder.modules():
        if isinstance(module, nn.ModuleList) and len(module) == encoder.config.num_hidden_layers:
            return module[-layer_count:]
    raise ModelError(
        f"tuned_layers={layer_count} is unsupported: the encoder's layers share weights"
    )


def compute_contrastive_loss(embeddings: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Return the supervised contrastive loss of Khosla and others (2020).

    It is averaged over the titles that share their label with another in the batch.
    """
    normalized = torch.nn.functional.normalize(embeddings, dim=1)
    diagonal_mask = torch.eye(len(normalized), dtype=torch.bool, device=normalized.device)
    similarities = (normalized @ normalized.T / temperature).masked_fill(
        diagonal_mask, torch.finfo(normalized.dtype).min
    )
    positive_mask = (labels[:, None] == labels) & ~diagonal_mask
    positive_counts = positive_mask.sum(1)
    losses = -similarities.log_softmax(1).masked_fill(~positive_mask, 0).sum(
        1
    ) / positive_counts.clamp(min=1)
    return losses.sum() / positive_counts.count_nonzero().clamp(min=1)
