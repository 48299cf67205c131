"""Training the networks of the `context` recipe, and fine-tuning those of an existing model."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from joblib import Parallel, delayed

from genremap.core.array_types import FloatArray
from genremap.core.counts import COUNTED_WORDS
from genremap.core.genres import BROAD_OF, GENRES
from genremap.pages.neural_scorer import ContextScorer
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.neural.augmentation import BatchSampler
from genremap.training.pages.neural.network import Ensemble, Network, Standardizer
from genremap.training.pages.neural.onnx_export import export_ensemble, import_ensemble
from genremap.training.pages.neural.training_loop import (
    TrainingConfig,
    compute_distillation_loss,
    compute_label_loss,
    train_network,
)

# An ensemble is steadier than one network on whole books, but each member adds to the time per
# page. So the teachers are distilled into one network.
_TEACHER_COUNT = 4
_LABELLED_PAGES_PER_STEP = 145
_MIN_STEPS, _MAX_STEPS = 100, 2000
_DISTILLATION_STEP_FRACTION = 0.6
_MOMENT_BATCH_COUNT = 16
# Added to the logits after training. Paratext harms a corpus out of proportion to its word count,
# and a library has far more nonfiction to mistake for fiction than the training set has.
_LOGIT_BIAS = {"paratext": 0.5, "fiction": -0.5, "poetry": 0.5}
# Fine-tuning trusts every label. The weights are then interpolated with their initial values, so
# that the model does not forget genres that the new volumes lack.
_FINE_TUNING_CONFIG = TrainingConfig(
    partial(compute_label_loss, fine_code_weight=0, epsilon=1e-6),
    step_count=40,
    learning_rate=8e-4,
    weight_decay=0.05,
)
_FINE_TUNING_INTERPOLATION = 0.5


def fit_networks(volumes: Sequence[LabelledVolume], jobs: int, seed: int) -> ContextScorer:
    """Train the teachers, and return their student. The result does not depend on `jobs`."""
    sampler = BatchSampler(volumes)
    means, standard_deviations = _estimate_moments(sampler, seed)
    labelled_page_count = sum(int(volume.is_page_labelled.sum()) for volume in volumes)
    step_count = min(max(labelled_page_count // _LABELLED_PAGES_PER_STEP, _MIN_STEPS), _MAX_STEPS)
    standardizer = Standardizer(means, standard_deviations)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        teachers = [Network() for _ in range(_TEACHER_COUNT)]
    teacher_rng, student_rng = np.random.default_rng(seed).spawn(2)
    label_loss = partial(compute_label_loss, fine_code_weight=0.2, epsilon=0.03)
    config = TrainingConfig(label_loss, step_count, learning_rate=4e-3, weight_decay=0.6)
    _train_ensemble(Ensemble(standardizer, teachers), sampler, config, jobs, teacher_rng)

    ensemble = Ensemble(standardizer, [deepcopy(teachers[0])])
    config = TrainingConfig(
        partial(compute_distillation_loss, teachers=teachers),
        int(_DISTILLATION_STEP_FRACTION * step_count),
        learning_rate=3e-3,
        weight_decay=0.05,
    )
    _train_ensemble(ensemble, sampler, config, 1, student_rng)
    ensemble.add_logit_bias([_LOGIT_BIAS.get(BROAD_OF[genre], 0.0) for genre in GENRES])
    return ContextScorer(COUNTED_WORDS, means, standard_deviations, *export_ensemble(ensemble))


def adapt_networks(
    scorer: ContextScorer, volumes: Sequence[LabelledVolume], jobs: int, seed: int
) -> ContextScorer:
    """Return a copy of `scorer` that is fine-tuned on `volumes`."""
    ensemble = import_ensemble(scorer)
    initial_values = [parameter.detach().clone() for parameter in ensemble.parameters()]
    _train_ensemble(
        ensemble, BatchSampler(volumes), _FINE_TUNING_CONFIG, jobs, np.random.default_rng(seed)
    )
    for parameter, initial_value in zip(ensemble.parameters(), initial_values, strict=True):
        parameter.detach().lerp_(initial_value, _FINE_TUNING_INTERPOLATION)
    graph, word_layer = export_ensemble(ensemble, scorer.networks if scorer.word_layer else None)
    return ContextScorer(COUNTED_WORDS, scorer.means, scorer.standard_deviations, graph, word_layer)


def _train_ensemble(
    ensemble: Ensemble,
    sampler: BatchSampler,
    config: TrainingConfig,
    jobs: int,
    rng: np.random.Generator,
) -> None:
    rngs = rng.spawn(len(ensemble.networks))
    thread_count = torch.get_num_threads()
    try:
        Parallel(jobs, prefer="threads")(
            delayed(train_network)(network, ensemble.standardiser, sampler, config, network_rng)
            for network, network_rng in zip(ensemble.networks, rngs, strict=True)
        )
    finally:
        torch.set_num_threads(thread_count)


def _estimate_moments(sampler: BatchSampler, seed: int) -> tuple[FloatArray, FloatArray]:
    """Return each feature's mean and standard deviation, ignoring missing values."""
    rng = np.random.default_rng(seed)
    batches = [sampler.sample_batch(rng) for _ in range(_MOMENT_BATCH_COUNT)]
    features = np.ma.masked_invalid(
        np.vstack([np.hstack([batch.words[::2].toarray(), batch.layout[::2]]) for batch in batches])
    )
    means, standard_deviations = features.mean(axis=0).filled(0), features.std(axis=0).filled(0)
    return means.astype(np.float32), standard_deviations.astype(np.float32)
