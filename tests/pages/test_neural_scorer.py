"""The context recipe, explanations and adapting."""

import re
import subprocess
import sys

import numpy as np
import pytest
from factories.paths import STORED_DIRECTORY

import genremap
from genremap.core.counts import MISSING_FEATURES_BY_SOURCE
from genremap.core.errors import InputError, MissingExtraError, ModelError
from genremap.core.genres import BROAD_GENRES, BROAD_OF, GENRES, TO_BROAD
from genremap.labels.parser import parse_label_rows
from genremap.pages.neural_scorer import compute_page_weights
from genremap.pages.prediction import compute_sigmoid
from genremap.training.pages import recipes
from genremap.training.pages.dataset import LabelledVolume
from genremap.training.pages.neural import augmentation
from genremap.training.pages.neural.augmentation import ExampleSampler

FORMAT_1_MODEL = STORED_DIRECTORY / "format_1" / "context.model"
FORMAT_2_MODEL = STORED_DIRECTORY / "page_model_format_2" / "context.model"


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="needs the train extra")


@pytest.fixture(scope="module")
def miscellany(sample, sample_labels):
    labels = parse_label_rows(f"{page} {code}" for page, code in enumerate(sample_labels))
    return LabelledVolume.from_page_labels(genremap.extract(sample), labels)


def import_shipped_ensemble():
    from genremap.training.pages.neural.onnx_export import import_ensemble

    return import_ensemble(genremap.load_model("context").pages.scorer)


def standardize_words(standardizer, words):
    word_count = words.shape[1]
    return (words - standardizer.means[:word_count]) * standardizer.scales[:word_count]


@pytest.mark.parametrize(
    "model", ["context", FORMAT_1_MODEL, FORMAT_2_MODEL], ids=["shipped", "format_1", "format_2"]
)
def test_inference_computes_what_the_dense_network_does(torch, sample_pages, model):
    from genremap.training.pages.neural.onnx_export import import_ensemble

    scorer = genremap.load_model(model).pages.scorer
    ensemble = import_ensemble(scorer)
    for page_count in (1, 2, 27):
        counts = genremap.extract(sample_pages[-page_count:])
        counts = counts.mask_features(MISSING_FEATURES_BY_SOURCE["ef"])
        features = scorer.compute_features(counts)
        words, layout = torch.tensor(features).tensor_split([len(scorer.vocabulary)], dim=1)
        words = standardize_words(ensemble.standardiser, words)
        weights = torch.tensor(compute_page_weights(counts.page_word_counts))[:, None]
        with torch.no_grad():
            embeddings = torch.cat([network.words(words) for network in ensemble.networks], -1)
            in_context, alone = ensemble(embeddings[None], layout[None], weights[None])
        np.testing.assert_allclose(scorer.score_pages(counts), in_context[0], atol=1e-4)
        isolated_log_odds = scorer.compute_isolated_log_odds(features)
        np.testing.assert_allclose(isolated_log_odds, alone[0].logit(), atol=1e-2)


def test_a_stored_model_with_a_word_layer_loads_and_can_be_adapted(torch, sample, miscellany):
    from genremap.training.pages.neural.fitting import adapt_networks

    model = genremap.load_model(FORMAT_2_MODEL)
    assert (model.hash, model.trained_on) == ("7daf32dd34146732", ("test.b0", "test.b1"))
    assert model.is_trained_on("renamed", model.training_fingerprints[0])
    volume = genremap.classify(sample, model)
    assert volume.genres[7:21] == ["fic"] * 4 + ["poe"] * 5 + ["dra"] * 5
    assert volume.probabilities.max(axis=1).mean() == pytest.approx(0.968, abs=0.005)
    assert volume.confidence["poetry"].probability == 0.75
    adapted = adapt_networks(model.pages.scorer, [miscellany], seed=0)
    scores = adapted.score_pages(miscellany.counts.to_dense())
    assert np.mean(scores.argmax(axis=1) == miscellany.genres) > 0.8


def test_training_learns_and_is_deterministic(torch, miscellany, monkeypatch):
    from genremap.training.pages.neural import fitting

    monkeypatch.setattr(fitting, "_MIN_STEPS", 40)
    counts = miscellany.counts.to_dense()
    one, other = (fitting.fit_network([miscellany], jobs, seed=0) for jobs in (1, 2))
    assert np.mean(one.score_pages(counts).argmax(axis=1) == miscellany.genres) > 0.8
    np.testing.assert_allclose(one.score_pages(counts), other.score_pages(counts))
    assert b".py" not in one.networks.content


def test_a_packed_batch_computes_what_separate_volumes_do(torch, miscellany, monkeypatch):
    """Without noise, training's sparse input layer and masks equal the inference path."""
    from genremap.training.pages.neural import batches, network

    for name in ("_WORD_DROPOUT", "_WORD_JITTER", "_LAYOUT_JITTER"):
        monkeypatch.setattr(batches, name, 0)
    ensemble = import_shipped_ensemble()
    model, standardizer, rng = ensemble.networks[0], ensemble.standardiser, np.random.default_rng(0)
    batch = batches.assemble_batch(ExampleSampler([miscellany]).sample_examples(rng), rng)
    words = standardize_words(standardizer, torch.from_numpy(batch.words.toarray()))
    layout = standardizer.standardize_layout(torch.from_numpy(batch.layout))
    weights = torch.from_numpy(compute_page_weights(batch.word_counts))[:, None]
    with torch.no_grad():
        packed, *_ = batches.NoisyBatch(batch, standardizer, rng).run_network(model)
        for index in (0, 1, 10, 11):
            pages = batch.example_indices == index
            context = network.SingleVolumeContext(weights[pages])
            expected, *_ = model(model.words(words[pages]), layout[pages], context)
            np.testing.assert_allclose(packed[pages], expected, atol=1e-3)


def test_an_unaugmented_example_has_the_features_of_inference(torch, miscellany, monkeypatch):
    from genremap.training.pages.neural import batches

    for name in ("_CROPS_PER_BATCH", "_LONG_SPLICE_PROBABILITY", "_SHORT_SPLICE_PROBABILITY"):
        monkeypatch.setattr(augmentation, name, 0)
    monkeypatch.setattr(batches, "_MISSING_COLUMNS", [])
    rng = np.random.default_rng(0)
    batch = batches.assemble_batch(ExampleSampler([miscellany]).sample_examples(rng), rng)
    expected = genremap.load_model().pages.scorer.compute_features(miscellany.counts.to_dense())
    actual = np.hstack([batch.words.toarray(), batch.layout])[:27]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_adapting_learns_an_annotators_convention(
    torch, run, sample_pages, sample_labels, write_zip, tmp_path
):
    """This annotator calls the tale a biography."""
    (tmp_path / "labels").mkdir()
    for book in range(2):
        pages = [*sample_pages[book:7], *sample_pages[7:11] * 3, *sample_pages[21:]]
        labels = [*sample_labels[book:7], *["bio"] * 12, *sample_labels[21:]]
        write_zip(tmp_path / "books" / f"test.b{book}.zip", pages)
        rows = "".join(f"{page}\t{label}\n" for page, label in enumerate(labels))
        (tmp_path / "labels" / f"test.b{book}.map").write_text(rows)
    data, model = [tmp_path / "labels", tmp_path / "books"], tmp_path / "mine.model"
    output = run("train", *data, "--start-from", "context", "-o", model).output
    before, after = map(float, re.findall(r"([\d.]+)% of words", output))
    assert after > before + 30
    shipped, adapted = genremap.classify(sample_pages), genremap.classify(sample_pages, model)
    assert shipped.pages_of("fiction") and not adapted.pages_of("fiction")
    assert (adapted.genres[11:16], adapted.genres[17:21]) == (["poe"] * 5, ["dra"] * 4)
    # Two volumes cannot support a promise, whatever the base model's training volumes did.
    genremap.classify_all(tmp_path / "books", tmp_path / "maps", model, jobs=1)
    arguments = "--genre", "nonfiction", "--precision", 0.9, "--model", model, "-o", tmp_path / "c"
    assert "cannot be reached" in run("corpus", tmp_path / "maps", *arguments, status=2).stderr
    with pytest.raises(InputError, match="already trained on all"):
        genremap.adapt(data, model)
    with pytest.raises(ModelError, match="only a model of the context recipe"):
        genremap.adapt(data, "paper")


def test_a_process_that_has_trained_exits_without_output(torch):
    program = (
        "from genremap.core.process_setup import configure_garbage_collector\n"
        "configure_garbage_collector()\n"
        "import torch; torch.optim.AdamW([torch.zeros(1, requires_grad=True)])"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert process.stderr == b""


def test_training_without_pytorch_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(recipes, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[train\]"\n.*"torch>=.*"onnx>='):
        genremap.train(tmp_path, "context")


def test_the_logistic_models_reasons_add_up_to_its_score(sample):
    scorer, explanation = (
        genremap.load_model("paper").pages.scorer,
        genremap.explain(sample, 17, "paper"),
    )
    drama = GENRES.index("dra")
    score = scorer.score_pages(genremap.extract(sample))[17, drama]
    total = scorer.intercepts[drama] + sum(reason.effect for reason in explanation.reasons)
    assert total == pytest.approx(np.log(score / (1 - score)), abs=0.01)
    np.testing.assert_allclose(genremap.explain_model("paper"), scorer.weights, atol=1e-3)


@pytest.mark.parametrize("model", ["paper", "context"])
def test_explanations_name_the_evidence(run, sample, model):
    explanation = genremap.explain(sample, 17, model)
    assert explanation.genre == "dra"
    assert {"enter", "exit"} <= {reason.feature for reason in explanation.reasons[:15]}
    assert "exeunt" in run("explain", "--model", model, "--genre", "drama", "--top", 30).output
    assert "enter (high) +" in run("explain", sample, "--page", 17, "--model", model).output
    assert "no page 27" in run("explain", sample, "--page", 27, status=2).stderr


def test_explanations_say_when_other_pages_decided(run, sample):
    model = genremap.load_model()
    counts, genres = genremap.extract(sample), genremap.classify(sample).genres
    features = model.pages.scorer.compute_features(counts)
    isolated = compute_sigmoid(model.pages.scorer.compute_isolated_log_odds(features)) @ TO_BROAD
    pairs = [
        (BROAD_GENRES[index], BROAD_OF[genre])
        for index, genre in zip(isolated.argmax(axis=1), genres, strict=True)
    ]
    page = next(page for page, (alone, assigned) in enumerate(pairs) if alone != assigned)
    note = "On its own this page reads as {}; the pages around it made it {}.".format(*pairs[page])
    assert genremap.explain(sample, page).context_note == note
    assert note in run("explain", sample, "--page", page).output
    assert genremap.explain(sample, 17).context_note is None
