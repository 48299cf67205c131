import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from factories.lines import create_novel, get_page_texts
from factories.maps import create_map, read_csv_rows
from factories.paths import STORED_DIRECTORY
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import genremap
from genremap import tags
from genremap.catalogue.records import get_author_key
from genremap.core.errors import InputError, ModelError
from genremap.tags.classifier import create_splits, predict_out_of_fold, score_tag
from genremap.tags.training import read_tag_table

STORED_MODEL = STORED_DIRECTORY / "tag_format_1" / "tags.model"
SENTENCE_BY_TAG = {
    "detective": "Our inspector suspects murder, for revolvers leave clues.",
    "sea": "Every captain hunts whales, so sailors carry one harpoon.",
}


def create_counts(row_count, signal, seed=0):
    """Return counts in which terms 0-4 and 5-9 indicate two independent tags, and the tags."""
    rng = np.random.default_rng(seed)
    labels = rng.random((row_count, 2)) < (0.5, 0.25)
    rates = np.full((row_count, 40), 5.0)
    rates[:, :10] += signal * np.repeat(labels, 5, axis=1)
    return sparse.csr_array(rng.poisson(rates)), labels.astype(int)


def test_overlapping_tags_get_calibrated_probabilities():
    classifier = tags.TagClassifier().fit(*create_counts(400, 2))
    counts, labels = create_counts(5000, 2, seed=1)
    probabilities = classifier.predict_proba(counts)
    assert (classifier.predict(counts) == labels).mean() > 0.78
    for low in (0, 0.25, 0.5, 0.75):
        is_in_bin = (low <= probabilities) & (probabilities < low + 0.25)
        assert labels[is_in_bin].mean() == pytest.approx(probabilities[is_in_bin].mean(), abs=0.07)
    assert set(np.argsort(-classifier.standardized_coef_[1])[:5]) == set(range(5, 10))


def test_the_classifier_works_in_model_selection():
    counts, labels = create_counts(60, 8)
    classifier = clone(tags.TagClassifier(weight_powers=(1.0,), cv=2))
    assert cross_val_score(classifier, counts, labels[:, 0], cv=2, scoring="roc_auc").mean() > 0.95
    search = GridSearchCV(classifier, {"max_terms": [1, 40]}, cv=2).fit(counts.toarray(), labels)
    assert search.best_params_ == {"max_terms": 40}


def test_folds_by_author_do_not_reward_memorizing_authors():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    counts = sparse.csr_array(rng.poisson(rng.gamma(2, 10, (40, 200))[groups]))
    labels, classifier = groups % 2 == 0, tags.TagClassifier(cv=2)

    def compute_accuracy(groups):
        splits = create_splits(labels, groups, 4, 0)
        probabilities = predict_out_of_fold(classifier, counts, labels, groups, splits)
        return score_tag("tag", labels, probabilities, [0] * len(labels), splits).accuracy

    assert compute_accuracy(groups) < 0.7 < 0.9 < compute_accuracy(np.arange(len(labels)))


@pytest.mark.parametrize(("period", "is_confounded"), [((1830, 1870), True), (None, False)])
def test_a_tag_that_date_predicts_gets_a_warning(period, is_confounded):
    years = np.arange(1800, 1900)
    labels = (period[0] <= years) & (years < period[1]) if period else years % 2 == 0
    splits = create_splits(labels, None, 5, 0)
    warnings = list(score_tag("gothic", labels, labels * 0.9, years, splits).iter_warnings())
    assert [text[:26] for text in warnings] == ["date alone predicts gothic"] * is_confounded


def test_the_table_is_read_as_a_spreadsheet_saves_it(tmp_path):
    text = 'My tags;;\r\nHTID;Tags;Author\r\na;"Gothic ; sea;";Brontë\r\nb;gothic;\r\nc;;\r\n;;\r\n'
    (path := tmp_path / "tags.csv").write_bytes(text.encode("utf-16"))
    assert [(row.entry, row.tags, row.record.author) for row in read_tag_table(path)] == [
        ("a", {"Gothic", "sea"}, "Brontë"),
        ("b", {"Gothic"}, ""),
        ("c", set(), ""),
    ]
    assert get_author_key("Brontë, Anne, 1820-1849") == get_author_key("anne bronte")
    assert get_author_key("Author 1") != get_author_key("Author 2")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"htid": ["a"], "genre": ["sea"]}, "no header names the columns htid and tags"),
        ({"htid": ["a", "b"], "tags": ["sea", "sea, gothic"]}, "separate them with semicolons"),
        ({"htid": ["a", None], "tags": ["sea", "gothic"]}, "gothic has no id"),
        ({"htid": ["a"], "tags": [None]}, "tags column is empty"),
    ],
)
def test_an_invalid_table_is_rejected(columns, message):
    with pytest.raises(InputError, match=message):
        read_tag_table(pd.DataFrame(columns))


@pytest.fixture(scope="module")
def library(tmp_path_factory, write_zip):
    """Return a directory with 12 novels in books/, three per tag combination, and tags.csv."""
    directory, rows = tmp_path_factory.mktemp("library"), []
    pages = get_page_texts(create_novel(12), "prose")
    for index in range(12):
        names = [name for bit, name in enumerate(SENTENCE_BY_TAG) if index >> bit & 1]
        lines = [SENTENCE_BY_TAG[name] for name in names]
        texts = ["\n".join([page, *lines]) for page in pages]
        write_zip(directory / "books" / f"book{index}.zip", texts)
        rows.append((f"Book{index}.zip", ";".join(names + ["rare"] * (index == 0)), f"A{index}"))
    pd.DataFrame(rows, columns=["htid", "tags", "author"]).to_csv(
        directory / "tags.csv", index=False
    )
    return directory


def test_train_then_predict_then_select_a_corpus(run, library, tmp_path, write_zip):
    model_path, table, books = tmp_path / "tags.model", tmp_path / "out.csv", library / "books"
    output = run("tags", "train", library / "tags.csv", books, "-o", model_path, "--folds=3", "-j1")
    lines = {line.split(":")[0].split("  ")[0]: line for line in output.output.splitlines()}
    assert lines["detective"].split()[1:3] == lines["sea"].split()[1:3] == ["6", "100.0%"]
    assert "harpoon" in lines["Strongest words for sea"]
    assert "rare was not learnt" in output.output
    with zipfile.ZipFile(model_path) as archive:
        assert sorted(archive.namelist()) == ["intercepts.npy", "manifest.json", "weights.npy"]

    foreign = write_zip(tmp_path / "foreign.zip", ["Der Wal schwamm weit über das Meer. " * 30] * 3)
    output = run(
        "tags", "predict", books, foreign, "--model", model_path, "-o", table, "-j1"
    ).output
    assert "No probabilities: foreign (the volume is out of scope" in output
    assert read_csv_rows(table)[-1] == {"htid": "foreign", "detective": "", "sea": ""}
    frame = pd.read_csv(table)
    selected = frame[(frame["detective"] > 0.5) & (frame["sea"] > 0.5)]
    assert set(selected["htid"]) == {"book3", "book7", "book11"}
    maps = [create_map(path.stem) for path in books.iterdir()]
    corpus = genremap.build_corpus(maps, "fiction", tmp_path / "corpus", ids=selected)
    assert set(corpus.ids) == set(selected["htid"])


def test_predict_prints_the_cause_of_a_failure(run, tmp_path):
    (book := tmp_path / "book.pdf").touch()
    options = ["--model", STORED_MODEL, "-o", tmp_path / "out.csv", "-j1"]
    assert "the file is empty" in run("tags", "predict", book, *options, status=1).stderr


def test_training_reports_volumes_that_it_cannot_use(library):
    table = pd.read_csv(library / "tags.csv")
    with pytest.raises(ModelError, match=r"from 0 volumes.*has no drama"):
        tags.train(table[:4], library / "books", genre="dra", jobs=1)
    table.loc[len(table)] = ["missing", "sea", "B"]
    result = tags.train(table[4:], library / "books", folds=2, jobs=1)
    assert [failure.id for failure in result.run_summary.failures] == ["missing"]
    assert result.volume_count == 8


def test_outputs_do_not_replace_the_tag_table(run, library, tmp_path):
    table = Path(shutil.copy(library / "tags.csv", tmp_path))
    run("tags", "train", table, library / "books", "-o", table, status=2)
    run("tags", "predict", library / "books", "--model", STORED_MODEL, "-o", table, status=2)
    assert table.read_bytes() == (library / "tags.csv").read_bytes()


def test_a_stored_model_opens_and_predicts(library):
    model = tags.load_model(STORED_MODEL)
    # Its log odds are 4 x the feature of `whale`, less 2; that feature is log(2) / (2**.5 log(2)).
    expected = 1 / (1 + np.exp(2 - 4 / 2**0.5))
    assert model.predict_probabilities({"whale": 1, "the": 1, "x": 9}) == pytest.approx([expected])
    assert (model.tags, model.genre) == (["sea"], "fiction")
    frame = tags.predict(library / "books" / "book0.zip", replace(model, genre=None), jobs=1)
    assert frame.values.tolist() == [["book0", 0.1192]]
    with pytest.raises(ModelError, match="not a tag model"):
        tags.load_model(STORED_DIRECTORY / "format_1" / "paper.model")


def test_accuracy_on_real_books(data):
    """The floors are one volume, and half a point of AUC, under the figures in docs/tags.md."""
    directory = data / "volume-labelled"
    table = pd.read_csv(directory / "labels.tsv", sep="\t").groupby("genre").head(66)
    table["tags"] = table["genre"].map({"bio": "biography"})
    books = sorted(directory.glob("*.tar.gz"))
    score = tags.train(table[["htid", "tags", "author"]], books, jobs=1).scores["biography"]
    assert (score.positive_count, score.negative_count) == (66, 66)
    assert score.accuracy >= 118 / 132
    assert score.auc >= 0.947
