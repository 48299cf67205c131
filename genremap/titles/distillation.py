"""Train a compact n-gram model on labelled titles and, optionally, a teacher's predictions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.core.errors import ModelError
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.core.package_data import get_data_path
from genremap.titles.dataset import (
    LabelledTitles,
    Table,
    hash_titles,
    load_training_and_dev,
    normalize_title,
)
from genremap.titles.model import (
    BATCH_SIZE,
    TITLE_MODELS,
    ModelSpec,
    TitleModel,
    calibrate_model,
    load_model,
)
from genremap.titles.ngram_scorer import NgramScorer
from genremap.titles.training_config import check_fraction

# The labelled titles are repeated so that the transfer set does not outweigh them.
_LABELLED_REPEAT_COUNT = 2
_MAX_PHRASE_WORDS = 5
_MAX_VARIANT_WORDS = 12
_REPLACEMENT_PROBABILITY = 0.35  # per word of a variant
_DICTIONARY_PROBABILITY = 0.3  # that a replacement is a dictionary word, not a word of the titles


def distil(
    table: Table,
    output: str | Path | None = None,
    *,
    teacher: ModelSpec = None,
    dev: Table | None = None,
    balance: float = 0.0,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> TitleModel:
    """Train a compact model on `table`, and save it to `output` if that is given.

    With a `teacher`, the model also fits the teacher's predictions for a generated transfer set.
    `balance` is the exponent of inverse-frequency class weights, from 0 to 1.
    """
    check_fraction("balance", balance)
    if output is not None:
        output = TITLE_MODELS.check_output(output, table, dev, teacher)
    if teacher is None:
        training, dev_set = load_training_and_dev(table, dev)
        categories = training.get_categories()
        texts, targets = training.titles, training.encode_one_hot(categories)
        training_hashes = hash_titles(texts)
    else:
        teacher = load_model(teacher)
        training, dev_set = load_training_and_dev(table, dev, teacher.training_hashes)
        categories = teacher.categories
        texts, targets = _build_distillation_set(training, teacher, seed, progress)
        training_hashes = np.union1d(hash_titles(training.titles), teacher.training_hashes)
    class_weights = training.compute_class_weights(categories, balance)
    scorer = NgramScorer.fit(texts, targets, seed, class_weights)
    settings = {"teacher": teacher.settings if teacher else None, "balance": balance, "seed": seed}
    model = calibrate_model(scorer, categories, dev_set, settings, training_hashes)
    if output is not None:
        model.save(output)
    return model


def _build_distillation_set(
    training: LabelledTitles, teacher: TitleModel, seed: int, progress: ProgressCallback
) -> tuple[list[str], FloatArray]:
    """Return the texts and targets of `training` and of a transfer set that `teacher` labels."""
    if (labels := training.encode_labels(teacher.categories)).min() < 0:
        raise ModelError(f"the teacher lacks the category {training.genres[labels.argmin()]!r}")
    transfer_set = generate_transfer_set(training.titles, seed)
    targets = _LABELLED_REPEAT_COUNT * [training.encode_one_hot(teacher.categories)]
    for start in range(0, len(transfer_set), BATCH_SIZE):
        progress(start, len(transfer_set))
        targets.append(teacher.predict_probabilities(transfer_set[start : start + BATCH_SIZE]))
    return _LABELLED_REPEAT_COUNT * training.titles + transfer_set, np.vstack(targets)


def generate_transfer_set(titles: Sequence[str], seed: int) -> list[str]:
    """Return dictionary words, and a random phrase and variant of each title."""
    rng = np.random.default_rng(seed)
    dictionary = get_data_path("rulesets", "dictionary.txt").read_text("utf-8").split()
    title_words = [title.split() for title in titles]
    texts = {dictionary[index] for index in rng.permutation(len(dictionary))[: 2 * len(titles)]}
    texts.update(_iter_phrases(title_words, rng), _iter_variants(title_words, dictionary, rng))
    # Sorting by length minimizes the teacher's padding.
    return sorted({*map(normalize_title, texts)} - {""}, key=lambda text: (len(text), text))


def _iter_phrases(title_words: list[list[str]], rng: np.random.Generator) -> Iterator[str]:
    """Yield a random run of consecutive words from each title."""
    word_counts = np.array([len(words) for words in title_words])
    lengths = rng.integers(np.minimum(word_counts, _MAX_PHRASE_WORDS)) + 1
    starts = rng.integers(word_counts - lengths + 1)
    for words, start, length in zip(title_words, starts, lengths, strict=True):
        yield " ".join(words[start : start + length])


def _iter_variants(
    title_words: list[list[str]], dictionary: list[str], rng: np.random.Generator
) -> Iterator[str]:
    """Yield the start of each title with some words replaced at random."""
    all_words = [word for words in title_words for word in words]
    for words in title_words:
        variant = words[:_MAX_VARIANT_WORDS]
        for index in np.flatnonzero(rng.random(len(variant)) < _REPLACEMENT_PROBABILITY):
            source = dictionary if rng.random() < _DICTIONARY_PROBABILITY else all_words
            variant[index] = source[rng.integers(len(source))]
        yield " ".join(variant)
