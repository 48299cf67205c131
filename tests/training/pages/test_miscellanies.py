"""Recognizing miscellanies among labelled volumes, and synthesizing them for training."""

from dataclasses import replace

import numpy as np
import pytest

import genremap
from genremap.core.counts import MISSING_FEATURES_BY_SOURCE
from genremap.core.genres import GENRES
from genremap.labels.parser import parse_label_rows
from genremap.pages.neural_scorer import LAYOUT_FEATURES
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.neural.augmentation import ExampleSampler, ExampleType
from genremap.training.pages.scored_volumes import (
    ScoredVolume,
    compute_accuracy,
    compute_sample_weights,
)


@pytest.fixture(scope="module")
def create_volume(sample_pages):
    counts = genremap.extract([sample_pages[8]] * 60)

    def create(volume_id, labels, scale=1, missing=()):
        scaled = replace(counts, words=counts.words * scale, structure=counts.structure * scale)
        scaled = replace(scaled.mask_features(missing), id=volume_id)
        return LabelledVolume.from_page_labels(scaled, parse_label_rows(labels.split(";")))

    return create


def sample_miscellanies(volumes):
    sampler, rng = ExampleSampler(volumes), np.random.default_rng(0)
    examples = [example for _ in range(8) for example in sampler.sample_examples(rng)]
    return [example for example in examples if example.type == ExampleType.SYNTHETIC_MISCELLANY]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("0-19 non|bio; 20-29 fic; 30-59 non", True),
        ("0-19 fic; 20-21 ?; 22-29 bio; 30-31 poe; 32-59 fic", True),
        ("0-19 pref; 20-59 fic", False),
        ("0 pref; 1-58 fic; 59 notes", False),
        ("0-19 fic; 20-29 poe; 30-59 fic", False),
        ("0-19 non; 20-29 non|fic; 30-59 non", False),
    ],
)
def test_a_miscellany_alternates_fiction_and_nonfiction(create_volume, labels, expected):
    assert create_volume("a", labels).is_miscellany is expected


def test_synthetic_miscellanies_mix_books_with_a_similar_layout(create_volume):
    volumes = [
        create_volume(f"{genre}{scale}", f"0-59 {genre}", scale)
        for genre in ("fic", "non")
        for scale in (1, 5)
    ]
    examples = sample_miscellanies(volumes)
    ids = {frozenset(piece.volume.id for piece in example.slices) for example in examples}
    assert {frozenset({"fic1", "non1"}), frozenset({"fic5", "non5"})} <= ids
    assert all(len({volume_id[-1] for volume_id in group}) == 1 for group in ids)
    for example in examples:
        assert sum(len(piece.pages) for piece in example.slices) == len(example.page_indices)


def test_nothing_is_synthesized_from_one_genre_of_prose(create_volume):
    assert not sample_miscellanies([create_volume(name, "0-59 fic") for name in "ab"])


def test_layout_does_not_reveal_the_joins(create_volume):
    pytest.importorskip("torch", reason="needs the train extra")
    from genremap.training.pages.neural.batches import assemble_batch

    essays = create_volume("essays", "0-59 non", 2, MISSING_FEATURES_BY_SOURCE["ef"])
    examples = sample_miscellanies([create_volume("novel", "0-59 fic"), essays])
    batch = assemble_batch(examples, np.random.default_rng(0))
    columns = [LAYOUT_FEATURES.index(name) for name in ("totalWords", "textLines", "startWithName")]
    mixed_count = 0
    for index in range(len(examples)):
        pages = batch.example_indices == index
        mixed_count += len(set(batch.targets[pages, GENRES.index("fic")])) == 2
        layout = batch.layout[pages][:, columns]
        np.testing.assert_allclose(layout, np.broadcast_to(layout[0], layout.shape), atol=1e-4)
    assert mixed_count > 5


def test_a_few_miscellanies_have_weight_in_the_calibration(create_volume):
    novel = create_volume("novel", "0-58 fic; 59 ?")
    magazine = create_volume("magazine", "0-19 fic; 20-29 non; 30-58 fic; 59 ?")
    prediction = genremap.load_model().pages.predict(novel.counts.to_dense())
    scored = [ScoredVolume(volume, prediction) for volume in [magazine, *[novel] * 199]]
    weights = compute_sample_weights(scored, compute_accuracy(scored).confusions["words"])
    assert weights[0] / weights.sum() == pytest.approx(0.075, abs=0.005)
