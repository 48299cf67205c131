"""The shipped models, on books that they were not trained on."""

import json
import random
import runpy
import subprocess
import sys

import pytest
from factories.paths import ROOT

import genremap
from genremap.core.counts import read_feature_list
from genremap.core.genres import BROAD_OF, GENRE_OF
from genremap.pages.registry import PAGE_MODELS, RECIPES

every_model = pytest.mark.parametrize("model", RECIPES)


def test_the_listed_vocabulary_is_the_paper_models():
    vocabulary = genremap.load_model("paper").pages.scorer.vocabulary
    assert vocabulary == read_feature_list("vocabulary.txt")
    assert len(vocabulary) == 1036
    assert {"8vo", "ibid", "propernoun", "arabic5+digit"} <= set(vocabulary)


def test_the_models_are_small():
    assert sum(PAGE_MODELS.resolve_path(name).stat().st_size for name in RECIPES) < 15e6


@every_model
def test_the_sample_is_mapped_as_labelled(sample, sample_labels, model):
    pages = genremap.classify(sample, model).to_frame()
    pages["label"] = [BROAD_OF[GENRE_OF[code]] for code in sample_labels]
    text_pages = pages[pages.words > 20]
    assert text_pages.broad_genre.tolist() == text_pages.label.tolist()


def test_the_map_file_keeps_the_published_format(run, sample, tmp_path):
    run("classify", sample, "-o", tmp_path)
    document = json.loads((tmp_path / "sample.miscellany.json").read_text())
    genres = [document["page_genres"][str(page)] for page in range(27)]
    assert document["added_metadata"]["totalpages"] == len(document["page_genres"]) == 27
    assert document["hathi_metadata"] == {
        "author": "",
        "genre_tags": "",
        "htid": "sample.miscellany",
        "inferred_date": "",
        "title": "",
    }
    assert set(document["volume_accuracy"]) == {"prob>95acc", "precision@prob", "recall@prob"}
    poetry = document["poetry"]
    assert poetry.pop("pages_poe") == genres.count("poe")
    assert poetry.pop("pct_poe") == round(genres.count("poe") / 27, 2)
    assert set(poetry) == {"prob_poe>80precise", "poe_precision@prob", "poe_recall@prob"}
    assert poetry["prob_poe>80precise"] in [hundredths / 100 for hundredths in range(100)]
    extension = document["genremap"]
    assert (extension["format"], extension["model"]["name"], extension["out_of_scope"]) == (
        1,
        "context",
        None,
    )
    for page in zip(*extension["pages"]["probabilities"].values(), strict=True):
        assert sum(page) == pytest.approx(1, abs=0.005)


def generate_noise():
    rng = random.Random(0)
    return ["".join(rng.choices("etaoinshrdl^*.,;-   \n", k=1500)) for _ in range(20)]


FRENCH = """Le vieux passeur attendait au bord de la rivière, une lanterne à la main.
Il ne savait pas que la jeune fille avait quitté la maison de son père,
et que personne dans le village ne devait la revoir avant le printemps.
"""


@every_model
@pytest.mark.parametrize(
    ("pages", "reason"),
    [([FRENCH * 8] * 20, "not English"), (generate_noise(), "unreadable"), (["", "12"], "no text")],
    ids=["french", "noise", "blank"],
)
def test_what_is_not_readable_english_gets_no_confidence(model, pages, reason):
    volume = genremap.classify(pages, model)
    assert reason in volume.out_of_scope
    assert {value.probability for value in volume.confidence.values()} == {0}


def test_classifying_needs_no_training_library(sample):
    script = "import sys, genremap; genremap.classify(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, sample], text=True).split()
    assert "onnxruntime" in modules
    assert not {"torch", "onnx"} & set(modules)


def test_counts_match_the_original_extractors(data):
    counting = runpy.run_path(ROOT / "benchmarks" / "counting.py")
    pairs = counting["load_count_pairs"](data)
    assert len(pairs) == 21
    for name, ratio in counting["compute_count_ratios"](pairs).items():
        assert ratio == pytest.approx(1, abs=0.05), name
    assert min(counting["compute_agreement"](pairs, "paper")) >= 0.985
    assert counting["compute_agreement"](pairs, "context")[0] >= 0.99


def test_accuracy_from_raw_text(data, tmp_path):
    assert not genremap.classify_all([data / "hathi-zips", data / "other-text"], tmp_path).failures
    result = genremap.score(tmp_path, data / "model-labelled")
    assert (len(result.accuracy.ids), result.trained_on) == (11, [])
    assert result.page_accuracy >= 0.974
    assert result.word_accuracy >= 0.977
    out_of_scope_ids = [
        path.stem for path in tmp_path.glob("*.json") if genremap.read_map(path).out_of_scope
    ]
    assert out_of_scope_ids == ["gri.ark+=13960=t8x92pw05"]


def test_stories_are_found_among_the_essays_of_real_magazines(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    benchmark = runpy.run_path(ROOT / "benchmarks" / "mixed_volumes.py")
    result = benchmark["measure_magazines"](
        benchmark["load_magazines"](data), genremap.load_model()
    )
    assert (result["volumes"], result["trained on"]) == (17, 0)
    assert result["words correct"] >= 92.4
    assert result["fiction corpus, precision"] >= 91.8
    assert result["fiction corpus, recall"] >= 80
    assert result["of which confident"] <= 1
