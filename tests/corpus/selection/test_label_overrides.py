"""Corpora in which an annotator's labels override predictions."""

import json

import pandas as pd
import pytest
from factories.maps import read_csv_rows, write_map

import genremap
from genremap.labels.store import LabelStore


@pytest.fixture
def labels(tmp_path):
    return LabelStore(tmp_path / "labels")


@pytest.fixture
def run_corpus(run, tmp_path, labels):
    def run_command(genre, status=0):
        options = ("--genre", genre, "--labels", labels.path, "-o", tmp_path / genre)
        return run("corpus", tmp_path / "maps", *options, status=status).output

    return run_command


@pytest.mark.parametrize("published", [False, True])
def test_labels_determine_the_selected_volumes_and_pages(run_corpus, tmp_path, labels, published):
    write_map(tmp_path / "maps", "missed", ["non"] * 3, confidence=0.1, published=published)
    write_map(tmp_path / "maps", "mistaken", ["fic"] * 3, published=published)
    write_map(tmp_path / "maps", "unlabeled", ["fic"] * 2, published=published)
    write_map(tmp_path / "maps", "foreign", ["non"], out_of_scope="not English")
    labels.write("missed", ["title", "epi", "fic"], "missed")
    labels.write("mistaken", ["aut"] * 3, None)
    labels.write("foreign", ["fic"], None)
    assert "corrected by --labels: 1" in run_corpus("fiction")
    output_directory = tmp_path / "fiction"
    rows = [
        (row["htid"], row["pageranges"], row["prob80precise"])
        for row in read_csv_rows(output_directory / "volumes.csv")
    ]
    assert rows == [("missed", "1..2", "1.0"), ("unlabeled", "0..1", "0.9")]
    assert next(genremap.read_maps(output_directory)).genres == ["front", "fic", "fic"]
    assert json.loads((output_directory / "manifest.json").read_text())["corrected"] == ["missed"]
    # The estimate uses only the recorded curve of the unlabeled volume.
    expected = json.loads((output_directory / "manifest.json").read_text())["expected"]
    assert (expected["precision"], expected["recall"]) == pytest.approx((0.99, 0.55))


def test_a_genre_with_unlabeled_pages_keeps_the_model_confidence(run_corpus, tmp_path, labels):
    write_map(tmp_path / "maps", "a", ["fic"] * 4, confidence=0.1)
    labels.write("a", [None, "lyr", "fic", None], "a")
    assert "1 below the threshold" in run_corpus("fiction")
    run_corpus("poetry")
    pages = pd.read_parquet(tmp_path / "poetry" / "pages.parquet")
    assert pages[["page", "probability"]].values.tolist() == [[1, 1]]


def test_labels_for_other_pages_are_a_failure(run_corpus, tmp_path, labels):
    write_map(tmp_path / "maps", "a", ["fic"] * 2)
    labels.path.mkdir()
    assert "no labels" in run_corpus("fiction", status=2)
    labels.write("a", ["fic"] * 2, "rescanned")
    assert "another scan" in run_corpus("fiction", status=1)
    assert not read_csv_rows(tmp_path / "fiction" / "volumes.csv")
