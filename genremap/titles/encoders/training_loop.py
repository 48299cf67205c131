"""The training loop. An interrupted run resumes from its checkpoint to an identical result."""

import io
import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from genremap.core.array_types import IntArray
from genremap.core.errors import ModelError
from genremap.core.messages import ProgressCallback
from genremap.io.outputs import write_bytes_atomically
from genremap.titles.encoders.inputs import TokenizedTitles
from genremap.titles.training_config import TrainingConfig

SECONDS_BETWEEN_CHECKPOINTS = 300.0
_WARMUP_FRACTION = 0.06


def run_training_loop(
    network: nn.Module,
    parameter_groups: list[dict[str, Any]],
    compute_loss: Callable[[IntArray], Tensor],
    titles: TokenizedTitles,
    settings: TrainingConfig,
    checkpoint: Path,
    progress: ProgressCallback,
) -> None:
    """Train `network` with linear warmup and decay, resuming from `checkpoint` if it exists.

    Each of `parameter_groups` has `params` and their peak `lr`. `compute_loss` takes the indices
    of a batch of `titles`.
    """
    rng = np.random.default_rng(settings.seed)
    epochs = range(settings.get_epoch_count(len(titles)))
    batches = [
        batch for _ in epochs for batch in titles.create_epoch_batches(settings.batch_size, rng)
    ]
    seeds = rng.integers(1 << 62, size=len(batches))
    peak_rates = [group["lr"] for group in parameter_groups]
    parameters = [parameter for group in parameter_groups for parameter in group["params"]]
    optimizer = (
        torch.optim.SGD(parameter_groups, momentum=0.9, fused=True)
        if settings.optimiser == "sgd"
        else torch.optim.AdamW(parameter_groups, fused=True)
    )

    def run_backward(step: int) -> None:
        # A seed per step gives both SAM passes, and a resumed run, the same dropout masks.
        torch.manual_seed(seeds[step])
        if not math.isfinite((loss_value := compute_loss(batches[step])).item()):
            raise ModelError(f"the loss is not finite at step {step}: lower learning_rate")
        torch.autograd.backward(loss_value)

    completed_steps = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimiser"])
        completed_steps = state["done"]
    last_save_time = time.monotonic()
    for step in range(completed_steps, len(batches)):
        completed_fraction = (step + 0.5) / len(batches)
        for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * min(
                completed_fraction / _WARMUP_FRACTION,
                (1 - completed_fraction) / (1 - _WARMUP_FRACTION),
            )
        if settings.optimiser == "sam":
            compute_sam_gradient(parameters, partial(run_backward, step), settings.sam_radius)
        else:
            run_backward(step)
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if time.monotonic() - last_save_time >= SECONDS_BETWEEN_CHECKPOINTS:
            state = {"network": network.state_dict(), "optimiser": optimizer.state_dict()}
            torch.save({**state, "done": step + 1}, stream := io.BytesIO())
            write_bytes_atomically(checkpoint, stream.getvalue())
            last_save_time = time.monotonic()
        progress(step + 1, len(batches))
    checkpoint.unlink(missing_ok=True)


def compute_sam_gradient(
    parameters: Iterable[Tensor], backward: Callable[[], object], radius: float
) -> None:
    """Set each `grad` to the gradient at distance `radius` along the ascent direction.

    This is sharpness-aware minimisation (Foret and others, 2020). `backward` is called twice, and
    the parameters' values are restored.
    """
    backward()
    gradients = [
        (parameter, parameter.grad) for parameter in parameters if parameter.grad is not None
    ]
    original_values = [parameter.detach().clone() for parameter, _ in gradients]
    norm = torch.nn.utils.get_total_norm([gradient for _, gradient in gradients])
    scale = radius / max(float(norm), 1e-12)
    for parameter, gradient in gradients:
        parameter.detach().add_(gradient, alpha=scale)
        parameter.grad = None
    backward()
    for (parameter, _), original in zip(gradients, original_values, strict=True):
        parameter.detach().copy_(original)
