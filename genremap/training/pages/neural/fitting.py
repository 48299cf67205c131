"""Training the network of the `context` recipe, and fine-tuning that of an existing model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from genremap.core.array_types import FloatArray
from genremap.core.counts import COUNTED_WORDS
from genremap.core.genres import BROAD_OF, GENRES
from genremap.pages.neural_scorer import ContextScorer
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.neural.augmentation import ExampleSampler
from genremap.training.pages.neural.batches import Batch, NoisyBatch, assemble_batch
from genremap.training.pages.neural.losses import compute_adaptation_loss, compute_training_loss
from genremap.training.pages.neural.network import (
    Ensemble,
    MixtureNetwork,
    Network,
    NetworkOutput,
    Standardizer,
)
from genremap.training.pages.neural.onnx_export import export_ensemble, import_ensemble

_LABELLED_PAGES_PER_STEP = 100
_MIN_STEPS, _MAX_STEPS = 150, 4000
_MOMENT_BATCH_COUNT = 16
_UNIT_DROPOUT = 0.15
# Added to each expert's logits after training. A library has far more nonfiction to mistake for
# fiction or drama than the training set has, and a poem inside a book is easily overruled.
_BOOK_BIAS = {"fiction": -0.5, "poetry": 0.5, "drama": -1.0}
_MISCELLANY_BIAS = {"fiction": -0.6, "drama": -1.0}
# Fine-tuned weights are interpolated with their initial values, so that the model does not forget
# genres that the new volumes lack.
_FINE_TUNING_INTERPOLATION = 0.5


@dataclass(frozen=True)
class _TrainingConfig:
    """The hyperparameters that differ between training and fine-tuning."""

    compute_loss: Callable[[NetworkOutput, Batch], Tensor]
    step_count: int
    learning_rate: float
    weight_decay: float


_FINE_TUNING_CONFIG = _TrainingConfig(compute_adaptation_loss, 40, 8e-4, weight_decay=0.05)


def fit_network(volumes: Sequence[LabelledVolume], jobs: int, seed: int) -> ContextScorer:
    """Train one network, on one thread whatever `jobs` is."""
    sampler, rng = ExampleSampler(volumes), np.random.default_rng(seed)
    means, standard_deviations = _estimate_moments(sampler, rng)
    labelled_page_count = sum(int(volume.is_page_labelled.sum()) for volume in volumes)
    step_count = min(max(labelled_page_count // _LABELLED_PAGES_PER_STEP, _MIN_STEPS), _MAX_STEPS)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = MixtureNetwork()
    ensemble = Ensemble(Standardizer(means, standard_deviations), [network])
    config = _TrainingConfig(compute_training_loss, step_count, 4e-3, weight_decay=0.6)
    _train_ensemble(ensemble, sampler, config, rng)
    network.add_logit_bias(
        *([bias.get(BROAD_OF[g], 0.0) for g in GENRES] for bias in (_BOOK_BIAS, _MISCELLANY_BIAS))
    )
    return ContextScorer(COUNTED_WORDS, means, standard_deviations, *export_ensemble(ensemble))


def adapt_networks(
    scorer: ContextScorer, volumes: Sequence[LabelledVolume], seed: int
) -> ContextScorer:
    """Return a copy of `scorer` that is fine-tuned on `volumes`."""
    ensemble, rng = import_ensemble(scorer), np.random.default_rng(seed)
    initial_values = [parameter.detach().clone() for parameter in ensemble.parameters()]
    _train_ensemble(ensemble, ExampleSampler(volumes), _FINE_TUNING_CONFIG, rng)
    for parameter, initial_value in zip(ensemble.parameters(), initial_values, strict=True):
        parameter.detach().lerp_(initial_value, _FINE_TUNING_INTERPOLATION)
    graph, word_layer = export_ensemble(ensemble, scorer.networks if scorer.word_layer else None)
    return ContextScorer(COUNTED_WORDS, scorer.means, scorer.standard_deviations, graph, word_layer)


def _train_ensemble(
    ensemble: Ensemble, sampler: ExampleSampler, config: _TrainingConfig, rng: np.random.Generator
) -> None:
    """Train each network in place, on its own loss. All randomness comes from `rng`."""
    parameters = list(ensemble.parameters())
    optimizer = torch.optim.AdamW(parameters, weight_decay=config.weight_decay, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, config.learning_rate, config.step_count, pct_start=0.15
    )
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for _ in range(config.step_count):
            batch = assemble_batch(sampler.sample_examples(rng), rng)
            inputs = NoisyBatch(batch, ensemble.standardiser, rng)
            optimizer.zero_grad()
            for network in ensemble.networks:
                assert isinstance(network, Network)
                loss = config.compute_loss(inputs.run_network(network, _UNIT_DROPOUT), batch)
                torch.autograd.backward(loss / len(batch.weights))
            torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimizer.step()
            scheduler.step()
    finally:
        torch.set_num_threads(thread_count)


def _estimate_moments(
    sampler: ExampleSampler, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return each feature's mean and standard deviation, ignoring missing values."""
    batches = [
        assemble_batch(sampler.sample_examples(rng), rng) for _ in range(_MOMENT_BATCH_COUNT)
    ]
    features = np.ma.masked_invalid(
        np.vstack([np.hstack([batch.words[::2].toarray(), batch.layout[::2]]) for batch in batches])
    )
    means, standard_deviations = features.mean(axis=0).filled(0), features.std(axis=0).filled(0)
    return means.astype(np.float32), standard_deviations.astype(np.float32)
