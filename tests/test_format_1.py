"""Files stored in format 1 must load completely. These fixtures must never be rebuilt."""

import pytest
from factories.paths import STORED_DIRECTORY

import genremap
from genremap import titles
from genremap.labels.store import LabelStore

FIXTURE_DIRECTORY = STORED_DIRECTORY / "format_1"
FINGERPRINT = "1fa1d0022f492c0fb851434e7946435e"


def test_read_map():
    volume = genremap.read_map(FIXTURE_DIRECTORY / "sample.miscellany.json")
    assert (volume.id, len(volume), volume.model_name) == ("sample.miscellany", 27, "context")
    assert (volume.record.title, volume.record.inferred_date) == ("The Winter Lantern", 1824)
    assert volume.pages_of("poetry") == [11, 12, 13, 14, 15]
    poetry, page = volume.confidence["poetry"], volume.to_frame().loc[12]
    assert (poetry.probability, poetry.precision, poetry.recall) == (0.96, 0.987, 0.314)
    assert (page.words, page.poe) == (116, pytest.approx(0.987))
    assert volume.fingerprint == FINGERPRINT


@pytest.mark.parametrize(("directory", "confirmed_count"), [("finished", 27), ("unfinished", 4)])
def test_read_labels(directory, confirmed_count):
    stored_labels = LabelStore(FIXTURE_DIRECTORY / directory).read("sample.miscellany")
    assert stored_labels.labels[:4] == ["front", "title", "impri", "toc"]
    assert (len(stored_labels.labels), stored_labels.labels.count(None)) == (
        27,
        27 - confirmed_count,
    )
    assert stored_labels.fingerprint == FINGERPRINT


def test_fingerprint_matches_stored_labels(sample):
    assert genremap.classify(sample).fingerprint == FINGERPRINT


@pytest.mark.parametrize(("recipe", "mean_probability"), [("paper", 0.892), ("context", 0.898)])
def test_load_page_model(sample, recipe, mean_probability):
    volume = genremap.classify(sample, FIXTURE_DIRECTORY / f"{recipe}.model")
    assert volume.genres[7:21] == ["fic"] * 4 + ["poe"] * 5 + ["dra"] * 5
    assert volume.probabilities.max(axis=1).mean() == pytest.approx(mean_probability, abs=0.01)
    assert volume.confidence["poetry"].probability == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(("recipe", "probability"), [("ngrams", 0.9785), ("encoder", 0.9996)])
def test_load_title_model(recipe, probability):
    if recipe == "encoder":
        pytest.importorskip("transformers")
    prediction = titles.predict(
        "all of the wills", FIXTURE_DIRECTORY / f"title-{recipe}.model"
    ).iloc[0]
    assert (prediction.genre, prediction.probability) == (
        "Law",
        pytest.approx(probability, abs=0.002),
    )
