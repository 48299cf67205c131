"""Training and measuring, on small collections derived from the sample volume."""

import io
import json
import shutil
import zipfile
from itertools import groupby, pairwise

import numpy as np
import pytest
from factories.maps import write_map

import genremap
from genremap.core.errors import InputError, ModelError
from genremap.core.genres import GENRES
from genremap.labels.store import LabelStore
from genremap.metrics.accuracy import Accuracy, compute_calibration_error
from genremap.readers.page_counts import encode_binary_counts
from genremap.training.pages.dataset import load_labelled_volumes
from genremap.training.pages.folds import assign_folds
from genremap.training.pages.recipes import Recipe


@pytest.fixture(scope="module")
def training_directory(tmp_path_factory, write_zip, sample_pages, sample_labels):
    directory = tmp_path_factory.mktemp("labelled")
    (directory / "genremaps").mkdir()
    for book in range(6):
        pages = [page for page in range(len(sample_pages)) if page != 2 * book + 7]
        write_zip(directory / f"test.b{book}.zip", [sample_pages[page] for page in pages])
        rows = [f"{index}\t{sample_labels[page]}\n" for index, page in enumerate(pages)]
        (directory / "genremaps" / f"test.b{book}.map").write_text("".join(rows))
    return directory


@pytest.fixture(scope="module")
def model(training_directory):
    return genremap.train(training_directory, "paper", folds=2, jobs=1)


def rewrite_model(model, path, mutation):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    mutation(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)
    return path


def test_a_saved_model_gives_the_same_map(model, sample, tmp_path):
    model.save(tmp_path / "mine.model")
    before, after = (
        genremap.classify(sample, model),
        genremap.classify(sample, tmp_path / "mine.model"),
    )
    assert (before.genres, before.confidence) == (after.genres, after.confidence)
    assert (after.model_name, after.model_hash) == ("mine", model.hash)
    assert {"fic", "poe", "dra"} <= set(after.genres)


def test_models_that_cannot_be_used_are_refused(model, tmp_path):
    def add_pickle(manifest, members):
        np.save(stream := io.BytesIO(), np.array([{}], object))
        members[manifest["scorer"]["weights"]] = stream.getvalue()

    mutations = {
        "format 2": lambda manifest, _: manifest.update(format=2),
        "such as 'xyzzy'": lambda manifest, _: manifest["scorer"]["vocabulary"].append("xyzzy"),
        "allow_pickle": add_pickle,
    }
    for index, (cause, mutation) in enumerate(mutations.items()):
        with pytest.raises(ModelError, match=cause):
            genremap.load_model(rewrite_model(model, tmp_path / f"{index}.model", mutation))


def test_the_upstream_layout_counts_each_volume_once(run, training_directory, tmp_path):
    for period, books in {"1700-1899features": "0123", "1900-1922features": "2345"}.items():
        directory = tmp_path / "genre" / "data" / period
        zips = [training_directory / f"test.b{book}.zip" for book in books]
        run("extract", *zips, "-o", directory / "pagefeatures", "--jobs", 1)
        (directory / "genremaps").mkdir()
        for book in books:
            shutil.copy(
                training_directory / "genremaps" / f"test.b{book}.map", directory / "genremaps"
            )
    for subdirectory, suffix in {"pagefeatures": "pg.tsv", "genremaps": "map"}.items():
        shutil.copy(
            directory / subdirectory / f"test.b5.{suffix}",
            directory / subdirectory / f"test.copy.{suffix}",
        )

    periods, json_path = sorted(directory.parent.iterdir()), tmp_path / "json_path.json"
    for data, volumes in [(periods, 6), (periods[:1], 4), ([tmp_path / "genre"], 6)]:
        output = run(
            "cross-validate", *data, "--recipe", "paper", "--folds", 2, "--json", json_path
        ).output
        result = json.loads(json_path.read_text())
        assert result["volumes"] == volumes
        assert np.sum(result["by_pages"]["confusion"]) == volumes * 26
        assert f"{result['word_accuracy']:.1%} of words" in output


def test_no_model_or_calibration_sees_the_fold_that_it_scores(training_directory, monkeypatch):
    """Traces each prediction to the training volumes of its model."""
    fit, calibrate = Recipe.fit_page_model, Recipe.fit_calibration
    trained_on, calibrated_on = {}, []

    def record_fit(self, volumes, *settings):
        model, seen = fit(self, volumes, *settings), {volume.id for volume in volumes}

        class RecordingModel:
            def predict(self, counts):
                assert counts.id not in seen
                prediction = model.predict(counts)
                trained_on[id(prediction)] = seen, prediction
                return prediction

        return RecordingModel()

    def record_calibration(self, predicted):
        calibrated_on.append(set().union(*({v.id} | trained_on[id(p)][0] for v, p in predicted)))
        return calibrate(self, predicted)

    monkeypatch.setattr(Recipe, "fit_page_model", record_fit)
    monkeypatch.setattr(Recipe, "fit_calibration", record_calibration)
    result = genremap.cross_validate(training_directory, "paper", folds=3, confidence=True, jobs=1)
    ids = result.accuracy.ids
    assert calibrated_on == [set(ids) - set(ids[start : start + 2]) for start in (0, 2, 4)]


def test_folds_from_a_table(training_directory, tmp_path):
    volumes = load_labelled_volumes([training_directory])
    rows = [f"test.b{book};{'AB'[book > 3]}" for book in range(6)]
    (table := tmp_path / "folds.csv").write_text("\n".join(["My folds", "HTID;Fold", *rows]))
    assert assign_folds(volumes, table, 0).tolist() == [0, 0, 0, 0, 1, 1]
    table.write_text("\n".join(["htid;fold", *(row.replace(";", ".zip;").upper() for row in rows)]))
    assert assign_folds(volumes, table, 0).tolist() == [0, 0, 0, 0, 1, 1]
    table.write_text("\n".join(["htid;fold", *rows[1:]]))
    with pytest.raises(InputError, match=r"no fold for 1 volumes, such as test\.b0"):
        assign_folds(volumes, table, 0)


def test_labels_for_another_page_count_are_refused(training_directory, tmp_path):
    shutil.copytree(training_directory, tmp_path / "data")
    (tmp_path / "data" / "genremaps" / "test.b1.map").write_text("0\tfic\n1\tfic\n")
    with pytest.raises(InputError, match=r"labels 2 pages, but .* has 26"):
        load_labelled_volumes([tmp_path / "data"])


def test_labels_made_for_another_scan_are_refused(training_directory, tmp_path):
    LabelStore(tmp_path).write("test.b1", ["fic"] * 26, fingerprint="another scan")
    with pytest.raises(InputError, match="made for another scan"):
        load_labelled_volumes([tmp_path, training_directory / "test.b1.zip"])


def test_score_compares_maps_with_labels(run, sample, tmp_path):
    run("classify", sample, "-o", tmp_path / "maps")
    volume_map = genremap.read_map(tmp_path / "maps" / "sample.miscellany.json")
    labels = ["dra", "dra", *volume_map.genres[2:]]
    (tmp_path / "sample.miscellany.map").write_text(
        "\n".join(map("{0[0]}\t{0[1]}".format, enumerate(labels)))
    )
    result = genremap.score(tmp_path / "maps", tmp_path)
    assert result.page_accuracy == pytest.approx(25 / 27)
    assert result.word_accuracy == pytest.approx(
        1 - sum(volume_map.words[:2]) / sum(volume_map.words)
    )
    assert "92.6% of pages" in run("score", tmp_path / "maps", tmp_path).output


def test_score_leaves_out_what_the_model_trained_on(
    run, model, training_directory, sample, tmp_path
):
    maps, labels = (
        tmp_path / "maps",
        shutil.copytree(training_directory / "genremaps", tmp_path / "labels"),
    )
    genremap.classify_all([training_directory, sample], maps, model, jobs=1)
    assert "trained on every one" in run("score", maps, labels, status=2).output
    assert "over 6 volumes" in run("score", maps, labels, "--include-trained").output
    shutil.copy(sample.with_suffix(".map"), labels)
    result = genremap.score(maps, labels)
    assert (result.accuracy.ids, len(result.trained_on)) == (["sample.miscellany"], 6)


def test_accuracy_merges_genres_and_weighs_words():
    non, bio, fic, front, ads = 0, 1, 2, 5, 7
    true, predicted = np.array([non, bio, fic, front]), np.array([bio, fic, fic, ads])
    accuracy = Accuracy.from_predictions([("a", true, predicted, np.array([10, 30, 50, 10]))])
    assert (accuracy.page_accuracy, accuracy.word_accuracy) == (0.75, 0.7)
    assert accuracy.compute_precision("words")["fiction"] == 50 / 80
    assert accuracy.compute_recall("words")["nonfiction"] == 10 / 40
    assert accuracy.compute_recall("pages")["drama"] is None


def test_calibration_error():
    probabilities, is_correct = np.array([0.9] * 4 + [0.5] * 4), np.array([1, 1, 1, 0, 1, 1, 0, 0])
    assert compute_calibration_error(probabilities, is_correct) == pytest.approx(0.15 / 2)


def test_the_paper_recipe_keeps_its_accuracy(data):
    directory = data / "training"
    result = genremap.cross_validate(directory, "paper", folds=directory / "folds.tsv")
    assert len(result.accuracy.ids) == 350
    assert result.word_accuracy >= 0.935
    assert result.page_accuracy >= 0.928


def get_allowed_genres(volume):
    """Return each page's allowed genres as `a|b`, or `?` if the page is unlabelled."""
    return ["?" if row.all() else "|".join(np.array(GENRES)[row]) for row in volume.targets]


def test_a_map_file_may_label_only_some_pages(sample, tmp_path):
    (tmp_path / "sample.miscellany.map").write_text("0 title\n2-3 non|BIO\n4 ?\n6..7 lyr\n")
    (volume,) = load_labelled_volumes([tmp_path, sample])
    expected = ["front", "?", "non|bio", "non|bio", "?", "?", "poe", "poe", *["?"] * 19]
    assert (get_allowed_genres(volume), volume.is_fully_labelled) == (expected, False)
    (tmp_path / "sample.miscellany.map").write_text("1-27 fic\n")
    with pytest.raises(InputError, match="page 27 has a label, but the volume has pages 0 to 26"):
        load_labelled_volumes([tmp_path, sample])


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("Genre", "Biography", dict.fromkeys([4, 5, 7, 8, 9, 10], "bio")),
        ("poem_sequences", "12-13 16", dict.fromkeys([11, 12, 15], "poe")),
        ("page_labels", '"0-1 front; 9 non|fic"', {0: "front", 1: "front", 9: "non|fic"}),
    ],
)
def test_a_table_row_labels_only_the_pages_that_it_describes(
    sample, tmp_path, column, cell, expected
):
    (tmp_path / "labels.csv").write_text(f"HTID;{column}\nsample.miscellany;{cell}\n")
    (volume,) = load_labelled_volumes([tmp_path, sample])
    assert get_allowed_genres(volume) == [expected.get(page, "?") for page in range(27)]


def test_binary_counts_give_the_same_map_as_their_source(sample, tmp_path):
    (path := tmp_path / "a.pg.npz").write_bytes(encode_binary_counts(genremap.extract(sample)))
    assert genremap.extract(path).to_frame().equals(genremap.extract(sample).to_frame())
    assert genremap.classify(path).fingerprint == genremap.classify(sample).fingerprint
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"invalid \.pg\.npz"):
        genremap.classify(path)


def test_grouped_volumes_share_a_fold(training_directory, write_zip, sample_pages, tmp_path):
    """The label table has fold 2 but not fold 1, so renumbering its folds would shift them."""
    for book in range(4):
        write_zip(tmp_path / f"test.c{book}.zip", sample_pages[book + 1 :])
    (tmp_path / "labels.csv").write_text(
        "htid,genre,fold,author\ntest.c0,fic,2,\ntest.c1,fic,2.0,\n"
        "test.c2,fic,,Anon\ntest.c3,poe,NA,ANON.\ntest.b0,,,Anon\n"
    )
    volumes = load_labelled_volumes([training_directory, tmp_path])
    rows = "".join(f"test.b{book},{1 + book // 2}\n" for book in range(6))
    (table := tmp_path / "folds.csv").write_text("htid,fold\n" + rows)
    assert assign_folds(volumes, table, 0).tolist() == [0, 0, 1, 1, 2, 2, 1, 1, 0, 0]
    for seed in range(5):
        folds = assign_folds(volumes, 3, seed)
        assert folds[6] == folds[7] and folds[0] == folds[8] == folds[9]
        assert set(folds[:6]) == {0, 1, 2}


def test_score_recognizes_a_renamed_training_volume(model, training_directory, tmp_path):
    shutil.copy(training_directory / "genremaps/test.b0.map", tmp_path / "copy.map")
    book = shutil.copy(training_directory / "test.b0.zip", tmp_path / "copy.zip")
    genremap.classify_all(book, tmp_path / "maps", model)
    assert genremap.score(tmp_path / "maps", tmp_path, include_trained=True).trained_on == ["copy"]


def test_score_reports_unfinished_volumes_and_unknown_word_accuracy(run, tmp_path):
    write_map(tmp_path / "maps", "a", ["fic", "fic"], published=True)
    LabelStore(tmp_path).write("a", ["fic", "poe"], None)
    LabelStore(tmp_path).write("b", ["fic", None], None)
    output = run("score", tmp_path / "maps", tmp_path, "--json", tmp_path / "score.json").output
    assert "they are unfinished: b" in output and "by words is unknown" in output
    result = json.loads((tmp_path / "score.json").read_text())
    assert (result["page_accuracy"], result["word_accuracy"]) == (0.5, None)


@pytest.mark.parametrize(
    "arguments",
    [
        ("train", "-o"),
        ("cross-validate", "--json"),
        ("cross-validate", "--html"),
        ("score", "--json"),
    ],
)
def test_no_output_replaces_a_label_file(run, training_directory, arguments):
    command, option = arguments
    path = training_directory / "genremaps" / "test.b0.map"
    content, inputs = path.read_bytes(), [training_directory] * (1 + (command == "score"))
    assert "cannot write" in run(command, *inputs, option, path, status=2).stderr
    assert path.read_bytes() == content


def test_a_model_has_a_short_repr(model):
    assert (
        repr(model) == f"<Model 'paper': recipe 'paper', trained on 6 volumes, hash {model.hash}>"
    )


def test_tei_markup_labels_the_rendered_pages(sample_pages, tmp_path):
    prose = f"<p>{' '.join(sample_pages[8].split()[5:])}</p>" * 40
    stanza = f"<lg>{'<l>The lantern burns upon the winter hill,</l>' * 4}</lg>" * 100
    (tmp_path / "book.xml").write_text(
        f'<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/><text><body><div>{prose}</div>'
        f"<div>{stanza}</div></body></text></TEI>"
    )

    def get_label_runs():
        (volume,) = load_labelled_volumes(tmp_path)
        return [label for label, _ in groupby(filter("?".__ne__, get_allowed_genres(volume)))]

    assert ("non|bio|fic", "poe") in pairwise(get_label_runs())
    (tmp_path / "labels.tsv").write_text("htid\tprose_genre\nbook\tfiction\n")
    assert ("fic", "poe") in pairwise(get_label_runs())
