"""Masked-language-model pretraining on titles."""

from pathlib import Path

import torch
import transformers
from torch import Tensor

from genremap.core.array_types import IntArray
from genremap.core.errors import ModelError
from genremap.core.messages import ProgressCallback
from genremap.titles.encoders.inputs import Batch, TokenizedTitles
from genremap.titles.encoders.pretrained import (
    DEVICE,
    create_autocast_context,
    extract_backend_tokenizer,
    load_encoder,
    load_tokenizer,
)
from genremap.titles.encoders.training_loop import run_training_loop
from genremap.titles.training_config import TrainingConfig


def mask_tokens(batch: Batch, mask_id: int, vocabulary_size: int) -> tuple[Tensor, Tensor]:
    """Return the corrupted token ids and a mask of the prediction targets.

    15% of the tokens are targets. Of those, 80% are masked, 10% randomized and 10% unchanged.
    """
    target_mask = (
        torch.rand_like(batch.token_ids, dtype=torch.float32) < 0.15
    ) & batch.content_mask
    draws = torch.rand_like(batch.token_ids, dtype=torch.float32)
    token_ids = batch.token_ids.masked_fill(target_mask & (draws < 0.8), mask_id)
    return torch.where(
        target_mask & (draws >= 0.9), torch.randint_like(token_ids, vocabulary_size), token_ids
    ), target_mask


def pretrain_encoder(
    titles: list[str], settings: TrainingConfig, directory: Path, progress: ProgressCallback
) -> Path:
    """Pretrain on `titles`, and return the subdirectory of `directory` that holds the result.

    An existing result is reused.
    """
    if (output_directory := directory / "pretrained").exists():
        return output_directory
    tokenizer = load_tokenizer(settings.encoder)
    if tokenizer.mask_token_id is None:
        raise ModelError(f"{settings.encoder} has no mask token, so it cannot be pre-trained")
    torch.manual_seed(settings.seed)
    network = load_encoder(settings.encoder, transformers.AutoModelForMaskedLM).to(DEVICE).train()
    tokenized = TokenizedTitles(
        titles, extract_backend_tokenizer(tokenizer), tokenizer.pad_token_id or 0, {}
    )

    def compute_loss(indices: IntArray) -> Tensor:
        batch = tokenized.get_batch(indices)
        token_ids, target_mask = mask_tokens(batch, tokenizer.mask_token_id, len(tokenizer))
        # The projection to the vocabulary is expensive, so apply it to the targets only.
        output_layer = network.get_output_embeddings()
        with (
            output_layer.register_forward_pre_hook(lambda _, inputs: inputs[0][target_mask]),
            create_autocast_context(),
        ):
            scores = network(input_ids=token_ids, attention_mask=batch.attention_mask.long()).logits
        if scores.dim() == 3:  # The architecture bypassed the hook by using the weights directly.
            scores = scores[target_mask]
        loss_sum = torch.nn.functional.cross_entropy(
            scores.float(), batch.token_ids[target_mask], reduction="sum"
        )
        return loss_sum / target_mask.sum().clamp(min=1)

    pretraining_config = TrainingConfig(
        epochs=settings.mlm_epochs, batch_size=settings.batch_size, seed=settings.seed
    )
    parameter_groups = [
        {
            "params": list(network.parameters()),
            "lr": pretraining_config.get_learning_rate(network.config.hidden_size),
        }
    ]
    run_training_loop(
        network,
        parameter_groups,
        compute_loss,
        tokenized,
        pretraining_config,
        directory / "pretraining.pt",
        progress,
    )
    network.save_pretrained(partial_directory := directory / "pretraining")
    tokenizer.save_pretrained(partial_directory)
    return partial_directory.rename(output_directory)
