"""Fine-tune an encoder on titles, in one run or in a random hyperparameter search."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from genremap.core.arguments import resolve_job_count
from genremap.core.errors import GenremapError
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.titles.dataset import Table, hash_titles, load_training_and_dev
from genremap.titles.model import (
    TITLE_MODELS,
    TitleModel,
    add_ngram_scorer,
    calibrate_model,
    load_model,
    require_encoder_packages,
)
from genremap.titles.training_config import TrainingConfig


def train(
    table: Table,
    output: str | Path | None = None,
    *,
    dev: Table | None = None,
    search: int = 1,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    on_trial: Callable[[TitleModel], None] | None = None,
    **settings: Any,
) -> TitleModel:
    """Fine-tune `search` encoders on `table`, and return the one most accurate on `dev`.

    If `output` is given, the model is saved there, and an identical call resumes an interrupted
    run. `settings` are the fields of `TrainingConfig`.
    """
    setting_names = [field.name for field in fields(TrainingConfig)]
    if unknown_names := sorted(settings.keys() - setting_names):
        raise GenremapError(
            f"{unknown_names[0]} is not a training setting: use {', '.join(setting_names)}"
        )
    config = TrainingConfig(**settings)
    if search < 1:
        raise GenremapError(f"search must be 1 or more, not {search}")
    require_encoder_packages()
    if output is not None:
        output = TITLE_MODELS.check_output(output, table, dev, config.word_vectors)
    training, dev_set = load_training_and_dev(table, dev)

    from genremap.titles.encoders.fine_tuning import fine_tune_encoder
    from genremap.titles.encoders.pretrained import get_hidden_size, limit_threads

    run_key = repr(
        (training, dev_set, config, _get_modification_times(config.encoder, config.word_vectors))
    )
    trial_configs = _iter_trial_configs(config, search, get_hidden_size(config.encoder))
    best_model = None
    with (
        limit_threads(resolve_job_count(jobs)),
        _open_checkpoint_directory(output, run_key) as directory,
    ):
        for index, trial_config in enumerate(trial_configs):
            if (trial_path := directory / f"trial-{index}.model").exists():
                model = load_model(trial_path)
            else:
                scorer, used_config = fine_tune_encoder(training, trial_config, directory, progress)
                categories, hashes = training.get_categories(), hash_titles(training.titles)
                model = calibrate_model(scorer, categories, dev_set, asdict(used_config), hashes)
                if used_config.ngrams:
                    model = add_ngram_scorer(model, training, dev_set)
                if output is not None:
                    model.save(trial_path)
            if on_trial:
                on_trial(model)
            if best_model is None or model.dev_accuracy > best_model.dev_accuracy:
                best_model, best_path = model, trial_path
        if output is not None:
            best_path.replace(output)
    assert best_model is not None
    return best_model


@contextmanager
def _open_checkpoint_directory(output: Path | None, run_key: str) -> Iterator[Path]:
    """Yield a directory specific to `run_key`, which survives a failure if there is an `output`."""
    if output is None:
        with tempfile.TemporaryDirectory() as temporary_directory:
            yield Path(temporary_directory)
        return
    parent = output.with_name(f"{output.name}.checkpoints")
    directory = parent / hashlib.sha256(run_key.encode()).hexdigest()[:16]
    yield directory
    shutil.rmtree(directory)
    with suppress(OSError):  # Other runs' checkpoints may remain.
        parent.rmdir()


def _iter_trial_configs(
    config: TrainingConfig, trial_count: int, hidden_size: int
) -> Iterator[TrainingConfig]:
    """Yield `config`, and then `trial_count - 1` random perturbations of it."""
    yield config
    rng = np.random.default_rng(config.seed)
    for _ in range(trial_count - 1):
        yield replace(
            config,
            learning_rate=config.get_learning_rate(hidden_size) * 3 ** rng.uniform(-1, 1),
            batch_size=max(1, round(config.batch_size * 2.0 ** rng.integers(-1, 2))),
            dropout=round(rng.uniform(0, 0.4), 2),
            temperature=config.temperature * 3 ** rng.uniform(-1, 1),
        )


def _get_modification_times(*names: str | Path | None) -> list[int]:
    """Return the modification times of the local files and directory entries in `names`."""
    paths = [Path(name).expanduser() for name in names if name]
    files = [file for path in paths for file in (path.glob("*") if path.is_dir() else [path])]
    return sorted(file.stat().st_mtime_ns for file in files if file.is_file())
