import json
import math

import numpy as np
import pytest
from factories.titles import (
    DEV_TEMPLATES,
    TRAINING_TEMPLATES,
    create_labelled_rows,
    write_encoder,
    write_table,
)

from genremap import GenremapError, titles

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from genremap.titles.encoders import masked_lm, training_loop  # noqa: E402
from genremap.titles.encoders.fine_tuning import compute_contrastive_loss  # noqa: E402
from genremap.titles.encoders.inputs import Batch, read_word_vectors  # noqa: E402
from genremap.titles.encoders.training_loop import compute_sam_gradient  # noqa: E402

TRAINING, DEV = create_labelled_rows(TRAINING_TEMPLATES), create_labelled_rows(DEV_TEMPLATES)
FAST_SETTINGS = {"epochs": 12, "batch_size": 15, "learning_rate": 0.003, "jobs": 1}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def train(encoder, tmp_path):
    def invoke(rows=TRAINING, dev=DEV, **settings):
        table, dev_path = (
            write_table(tmp_path / "t.csv", rows),
            write_table(tmp_path / "d.csv", dev),
        )
        arguments = {
            "encoder": encoder,
            "dev": dev_path,
            "ngrams": False,
            **FAST_SETTINGS,
            **settings,
        }
        return titles.train(table, tmp_path / "out.model", **arguments)

    return invoke


def compute_dev_scores(model):
    return model.scorer.compute_scores([title for title, _ in DEV])


def test_contrastive_loss_matches_reference_value():
    # Titles 0 and 1 are a positive pair, with cosine 0.6.
    # Title 2 has cosines 0 and 0.8, and no positive.
    vectors, labels = torch.tensor([[2.0, 0], [3, 4], [0, 7]]), torch.tensor([5, 5, 1])
    first = -math.log(math.exp(1.2) / (math.exp(1.2) + math.exp(0)))
    second = -math.log(math.exp(1.2) / (math.exp(1.2) + math.exp(1.6)))
    assert compute_contrastive_loss(vectors, labels, 0.5) == pytest.approx((first + second) / 2)
    # Each of three equal vectors has two positives among two others.
    assert compute_contrastive_loss(torch.ones(3, 2), torch.zeros(3), 0.1) == pytest.approx(
        math.log(2)
    )


@pytest.mark.parametrize("labels", [[0], [0, 1]])
def test_contrastive_loss_is_zero_without_positive_pairs(labels):
    vectors = torch.ones(len(labels), 2, requires_grad=True)
    (loss := compute_contrastive_loss(vectors, torch.tensor(labels), 0.1)).backward()
    assert loss == 0 and not vectors.grad.any()


def test_sam_step_matches_reference_value():
    # The loss is 1.5a² + b². At (1, 2) its gradient is (3, 4), of length 5, so a radius of 0.5
    # evaluates at (1.3, 2.4), where the gradient is (3.9, 4.8).
    a, b = torch.tensor(1.0, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    compute_sam_gradient([a, b], lambda: (1.5 * a**2 + b**2).backward(), 0.5)
    torch.optim.SGD([a, b], lr=0.1).step()
    assert [a.item(), b.item()] == pytest.approx([0.61, 1.52])


def test_mask_tokens_uses_bert_proportions():
    torch.manual_seed(0)
    tokens = torch.full((2000, 101), 7)
    content_mask = torch.arange(101).expand(2000, 101) > 0
    changed, target_mask = masked_lm.mask_tokens(Batch(tokens, None, content_mask, None), 4, 10**6)
    assert not target_mask[:, 0].any() and (changed[~target_mask] == 7).all()
    assert target_mask.sum() / 200_000 == pytest.approx(0.15, abs=0.005)
    fractions = [(changed[target_mask] == token).float().mean() for token in (4, 7)]
    assert fractions == pytest.approx([0.8, 0.1], abs=0.01)


@pytest.mark.parametrize(
    "step",
    [
        {"mlm_epochs": 2},
        {"contrastive": 0.3},
        {"optimiser": "sam"},
        {"optimiser": "sgd", "learning_rate": 0.1},
        {"frozen": True},
    ],
    ids=str,
)
def test_each_step_changes_the_model_and_still_learns(train, step):
    model = train(**step)
    assert model.dev_accuracy > 0.6  # chance is a third
    assert not np.allclose(compute_dev_scores(model), compute_dev_scores(train()), atol=1e-3)


def test_ngrams_are_added_and_saved(train, tmp_path):
    encoder_only, ensemble = train(epochs=1), train(epochs=1, ngrams=True)
    assert ensemble.dev_accuracy > encoder_only.dev_accuracy
    assert np.array_equal(
        compute_dev_scores(titles.load_model(tmp_path / "out.model")), compute_dev_scores(ensemble)
    )


def test_a_frozen_encoder_is_unchanged(train, encoder):
    before = transformers.AutoModel.from_pretrained(encoder).state_dict()
    after = train(frozen=True).scorer.encoder.state_dict()
    assert all(torch.equal(before[name], after[name].cpu()) for name in before)


def test_only_the_top_layers_are_tuned(train, tmp_path):
    encoder = write_encoder(tmp_path / "deeper", layer_count=3)
    before = transformers.AutoModel.from_pretrained(encoder).state_dict()
    after = train(encoder=encoder, tuned_layers=2, epochs=1).scorer.encoder.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name].cpu())]
    assert {name[:15] for name in changed} == {"encoder.layer.1", "encoder.layer.2"}


def test_pretraining_sees_only_training_titles(train, monkeypatch):
    pretraining_titles, tokenized = [], masked_lm.TokenizedTitles
    monkeypatch.setattr(
        masked_lm, "TokenizedTitles", lambda t, *a: pretraining_titles.extend(t) or tokenized(t, *a)
    )
    train(mlm_epochs=1, epochs=1)
    assert pretraining_titles == [title for title, _ in TRAINING]


def test_balance_favours_a_rare_category(train):
    rows = [("the book", "Common")] * 9 + [("the book", "Rare")]
    dev = [("a book", "Common"), ("new book", "Rare")]
    logit_differences = [
        np.diff(train(rows, dev, balance=b, epochs=40).scorer.compute_scores(["the book"]))[0, 0]
        for b in (0, 1)
    ]
    assert logit_differences == pytest.approx([-math.log(9), 0], abs=0.4)


def test_word_vectors_distinguish_out_of_vocabulary_words(train, tmp_path):
    vectors = tmp_path / "glove.txt"
    vectors.write_text("stew 1 0\nbroth 0.9 0.1\nlease 0 1\ndeed 0.1 0.9\n. . . 0 0\n")
    rows = [
        (template.format(word), genre)
        for template in TRAINING_TEMPLATES
        for word, genre in [("stew", "Cookery"), ("lease", "Law")]
    ]
    dev = [("the new Broth", "Cookery"), ("the new Deed", "Law")]
    assert train(rows, dev).dev_accuracy == 0.5
    assert train(rows, dev, word_vectors=vectors, epochs=40).dev_accuracy == 1
    vectors.unlink()
    predictions = titles.predict(["broth", "deed"], tmp_path / "out.model")
    assert list(predictions.genre) == ["Cookery", "Law"]


@pytest.mark.parametrize("text", ["a 1 2\nb 1\n", "a 1 2\nb x y\n", "a 1 2\nb nan 1\n"])
def test_invalid_vector_line_is_reported(tmp_path, text):
    (path := tmp_path / "glove.txt").write_text(text)
    with pytest.raises(GenremapError, match="line 2 is not a word and 2 numbers"):
        read_word_vectors(path)


@pytest.mark.parametrize("interrupt_step", [3, 20])
def test_interrupted_run_resumes_to_identical_model(train, tmp_path, monkeypatch, interrupt_step):
    uninterrupted = train(mlm_epochs=2)
    monkeypatch.setattr(training_loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    steps = []

    def interrupt(completed_count, total):
        steps.append(completed_count)
        if len(steps) == interrupt_step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(mlm_epochs=2, progress=interrupt)
    resumed = train(mlm_epochs=2, progress=interrupt)
    assert steps == [*range(1, 9), *range(1, 49)]
    assert np.array_equal(compute_dev_scores(resumed), compute_dev_scores(uninterrupted))
    assert not list(tmp_path.glob("*.checkpoints"))


def test_a_search_keeps_its_best_trial(train, tmp_path):
    trials = []
    best = train(search=4, epochs=3, learning_rate=0.001, on_trial=trials.append)
    assert len({trial.settings["learning_rate"] for trial in trials}) == 4
    assert (
        best.dev_accuracy
        == max(t.dev_accuracy for t in trials)
        > min(t.dev_accuracy for t in trials)
    )
    assert np.array_equal(
        compute_dev_scores(titles.load_model(tmp_path / "out.model")), compute_dev_scores(best)
    )


def test_the_commands_train_evaluate_distil_and_predict(run, encoder, tmp_path):
    table, dev = write_table(tmp_path / "t.csv", TRAINING), write_table(tmp_path / "d.csv", DEV)
    large, small, json_path = tmp_path / "large", tmp_path / "small", tmp_path / "figures.json"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in FAST_SETTINGS.items()]
    run("titles", "train", table, "-o", large, "--encoder", encoder, *flags)
    run("titles", "evaluate", dev, "--model", large, "--json", json_path, "-j", 1)
    assert json.loads(json_path.read_text())["accuracy"] >= 0.8
    run("titles", "distil", table, "-o", small, "--teacher", large, "-j", 1)
    assert run("titles", "predict", "Wills", "--model", small).output.split()[2] == "Law"
    assert "is not a page model" in run("explain", "--model", large, status=2).output


def test_missing_encoder_and_invalid_settings_are_reported(train, tmp_path):
    with pytest.raises(GenremapError, match="cannot load the encoder"):
        train(encoder=tmp_path)
    with pytest.raises(GenremapError, match="epochs must be above 0"):
        train(epochs=0)
    with pytest.raises(GenremapError, match="epoch is not a training setting"):
        train(epoch=1)


def test_train_and_distil_do_not_overwrite_their_inputs(run, encoder, tmp_path):
    table = write_table(tmp_path / "t.csv", TRAINING)
    titles.distil(table, teacher := tmp_path / "teacher.model")
    before = table.read_bytes(), teacher.read_bytes()
    for arguments in (
        ["train", table, "-o", table, "--encoder", encoder],
        ["distil", table, "-o", teacher, "--teacher", teacher],
    ):
        assert "is an input" in run("titles", *arguments, status=2).output
    assert (table.read_bytes(), teacher.read_bytes()) == before


@pytest.mark.parametrize(
    ("recipe", "expected_scorer"), [("encoder", "title-encoder"), ("distilled", "title-ngrams")]
)
def test_estimator_fits_an_encoder(encoder, recipe, expected_scorer):
    estimator = titles.TitleClassifier(recipe, encoder=encoder, settings=FAST_SETTINGS)
    estimator.fit(*zip(*TRAINING, strict=True))
    assert estimator.model_.scorer.recipe == expected_scorer
    assert estimator.score(*zip(*DEV, strict=True)) >= 0.8


def test_hub_telemetry_is_disabled():
    assert transformers.utils.hub.http_user_agent().endswith("telemetry/off")
