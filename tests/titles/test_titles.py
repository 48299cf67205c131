import gzip
import inspect
import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pymarc
import pytest
from factories.paths import STORED_DIRECTORY
from factories.titles import (
    DEV_TEMPLATES,
    TRAINING_TEMPLATES,
    create_labelled_rows,
    read_rows,
    write_table,
)
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from genremap import GenremapError, titles
from genremap.core.messages import InputWarning
from genremap.titles.dataset import load_training_and_dev, read_labelled_titles
from genremap.titles.evaluation import compute_metrics
from genremap.titles.ngram_scorer import fit_linear_weights

COOKERY, COMPUTERS = "Cookbooks, Food & Wine", "Computers & Technology"
RECIPES, PYTHON = "Soups and Stews: 100 Easy Recipes", "Programming Linux Servers in Python"
ADDED_COLUMNS = ["genre", "probability", "genre_2", "probability_2", "genre_3", "probability_3"]


@pytest.fixture
def predict(run, tmp_path):
    def invoke(content, *options):
        (table := tmp_path / "in.csv").write_bytes(content)
        run("titles", "predict", table, "-o", tmp_path / "out.csv", *options)
        return read_rows(tmp_path / "out.csv")

    return invoke


def test_the_shipped_model_is_small_and_needs_no_pytorch():
    assert len((files("genremap.models") / "titles.model").read_bytes()) <= 10_000_000
    code = f"""if True:
        import sys; sys.modules.update(torch=None, transformers=None)
        from genremap.cli import main; main(["titles", "predict", {RECIPES!r}])"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert COOKERY in result.stdout.splitlines()[1]


# Each floor is the figure in docs/titles.md, rounded down to a whole percentage.
@pytest.mark.parametrize(
    ("model", "table", "min_accuracy", "min_f1"),
    [
        ("bookseller", "titles/test.csv.gz", 0.70, 0.60),
        ("library", "library-titles/test.csv.gz", 0.79, 0.70),
    ],
)
def test_shipped_model_meets_its_documented_accuracy(data, model, table, min_accuracy, min_f1):
    result = titles.evaluate(data / table, model)
    assert result.accuracy >= min_accuracy and result.f1 >= min_f1
    assert result.calibration_error <= 0.03


def test_library_model_predicts_library_categories(run):
    expected = {
        "The Heiress of Thornfield Grange: a novel": "fiction",
        "Sonnets and other poems": "poetry",
        "The Usurper: a tragedy in five acts": "drama",
        "Memoirs of the life of Sarah Whitcombe": "biography",
        "A treatise on the drainage of land": "nonfiction",
    }
    lines = run(
        "titles", "predict", "--model", "library", "--top", 1, *expected
    ).stdout.splitlines()
    assert [line.split()[-1] for line in lines[1::2]] == list(expected.values())


def test_adagrad_reproduces_soft_targets():
    # The squared hinge loss is minimized where the score is 2 * (p - 1 / category_count).
    features = csr_array(np.repeat(np.eye(2, dtype=np.float32), 500, axis=0))
    expected = np.array([[0.8, 0.2, 0], [0.3, 0.7, 0]], np.float32)
    weights, intercepts = fit_linear_weights(features, np.repeat(expected, 500, axis=0), 0)
    assert (weights + intercepts) / 2 + 1 / 3 == pytest.approx(expected, abs=0.03)


def test_balance_favors_the_rare_category(run, tmp_path):
    # "emma" is Law in 2 of 5 rows, but balance=1 gives each Law row 12 times a Travel row's weight.
    rows = [("emma", "Law")] * 2 + [("emma", "Travel")] * 3 + [("peru", "Travel")] * 21
    table = write_table(tmp_path / "in.csv", rows * 10)
    dev = write_table(tmp_path / "dev.csv", [("in peru", "Travel")])
    for balance, expected in ((0, "Travel"), (1, "Law")):
        model = tmp_path / f"{balance}.model"
        run("titles", "distil", table, "--dev", dev, "--balance", balance, "-o", model)
        assert titles.predict("emma", model).genre[0] == expected
    with pytest.raises(GenremapError, match="balance must be from 0 to 1, not 2"):
        titles.distil(table, balance=2)


def test_category_without_titles_gets_the_rarest_class_weight():
    labelled = read_labelled_titles([("emma", "Law")] + [("peru", "Travel")] * 3)
    weights = labelled.compute_class_weights(("Law", "Travel", "Cookery"), 1)
    assert weights == pytest.approx([2, 2 / 3, 2])


def test_stored_model_with_intercepts_loads():
    """The fixture must never be rebuilt."""
    path = STORED_DIRECTORY / "title_format_2" / "title-ngrams.model"
    prediction = titles.predict("all of the wills", path).iloc[0]
    assert (prediction.genre, prediction.probability) == ("Law", pytest.approx(0.9472, abs=0.002))


def test_every_row_and_column_is_kept(predict):
    rows = predict(
        b'Id,Title,note,note,Genre\n007,"%s","two\nlines ",-1.5,old\n'
        b"8,,,x,\n,,,,\n9, ? ,,,\n10,%s\n" % (RECIPES.encode(), PYTHON.encode())
    )
    assert rows[0] == ["Id", "Title", "note", "note", "Genre_original", *ADDED_COLUMNS]
    assert rows[1][:6] == ["007", RECIPES, "two\nlines ", "-1.5", "old", COOKERY]
    assert float(rows[1][6]) > float(rows[1][8]) >= float(rows[1][10])
    assert [row[5:] for row in rows[2:5]] == [[""] * 6] * 3
    assert rows[5][:6] == ["10", PYTHON, "", "", "", COMPUTERS] and len(rows) == 6


def test_single_column_table_keeps_commas_and_blank_rows(predict):
    rows = predict(b"title\nSoups, Stews, and Other Recipes\n\nPython\n", "--top", "1")
    assert [row[0] for row in rows] == ["title", "Soups, Stews, and Other Recipes", "", "Python"]
    assert rows[1][1] == COOKERY and rows[2][1:] == ["", ""]


@pytest.mark.parametrize(
    "template",
    ["\ufeffID;TITLE\r\n1;{}\r\n", "My books\n\nid\ttitle\n\n1\t{}", 'id, Title\n1, "{}"\n'],
)
def test_table_dialects_give_identical_results(predict, template):
    expected = predict(f"id,title\n1,{RECIPES}\n".encode())
    assert predict(template.format(RECIPES).encode())[1:] == expected[1:]


def test_a_hathifile_gets_a_header_and_its_authors_are_not_read(predict):
    cells = ["mdp.1", "allow", *[""] * 9, f'"{RECIPES}" / by Python Linux.', *[""] * 14]
    header, row = predict(gzip.compress("\t".join(cells).encode() + b"\n"))
    assert row[:26] == cells and header[11] == "title"
    assert float(row[27]) == pytest.approx(titles.predict(RECIPES).probability[0])


def test_no_cell_becomes_a_formula(predict):
    rows = predict(b"title,@x\n=1+1,-3\n'=SUM(1),+a()\n")
    assert [row[:2] for row in rows] == [["title", "'@x"], ["'=1+1", "-3"], ["'=SUM(1)", "'+a()"]]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"<TEI><title>Emma</title></TEI>", "contains no MARC records"),
        (b'["mdp.1", "mdp.2"]', "no record has a title"),
        (b"name\nEmma\n", "no column is named title"),
        (b"", "no column is named title"),
        (b"id,title\n" + b"1,a\n" * 5000 + b"2,Salt, Fat\n", "line 5002 has more cells"),
    ],
    ids=["not-marc", "no-titles", "unnamed", "empty", "late"],
)
def test_invalid_table_leaves_earlier_output_unchanged(run, tmp_path, content, expected_message):
    table, output = write_table(tmp_path / "in.csv", [(RECIPES, "Law")]), tmp_path / "out.csv"
    titles.predict_file(table, output)
    earlier_output, earlier_paths = output.read_bytes(), sorted(tmp_path.iterdir())
    table.write_bytes(content)
    assert expected_message in run("titles", "predict", table, "-o", output, status=2).output
    assert (output.read_bytes(), sorted(tmp_path.iterdir())) == (earlier_output, earlier_paths)


@pytest.mark.parametrize(
    ("command", "option"), [("predict", "-o"), ("distil", "-o"), ("evaluate", "--json")]
)
def test_output_never_replaces_a_users_file(run, tmp_path, command, option):
    table = write_table(tmp_path / "in.csv", [("Emma", "Romance")])
    other = write_table(tmp_path / "other.csv", [("Emma", "Novel")], header=("title", "genre"))
    for output in (table, other):
        before = output.read_bytes()
        assert "cannot write" in run("titles", command, table, option, output, status=2).output
        assert output.read_bytes() == before


def test_rerun_replaces_predictions_unless_they_were_edited(run, tmp_path):
    table, output = write_table(tmp_path / "in.csv", [(RECIPES, "Law")]), tmp_path / "out.csv"
    for _ in range(2):
        run("titles", "predict", table, "-o", output)
    output.write_bytes(edited := output.read_bytes().replace(COOKERY.encode(), b"Cookery"))
    assert "cannot write" in run("titles", "predict", table, "-o", output, status=2).output
    assert output.read_bytes() == edited


def test_default_model_is_named_on_stderr(run, tmp_path):
    table = write_table(tmp_path / "in.csv", [("Emma", "Romance")])
    command = ("titles", "predict", table, "-o", tmp_path / "out.csv")
    assert "add --model library" in run(*command).stderr
    assert "add --model library" not in run(*command, "--model", "bookseller").stderr


@pytest.mark.parametrize("name", ["books.csv", "records.xml", "a.mrc", "emma.zip", "exports", "."])
def test_a_path_is_not_classified_as_a_title(run, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exports").write_text("title\nEmma\n")
    assert "-o OUT.csv" in run("titles", "predict", "Emma", name, status=2).output
    for argument in (name, [name], tmp_path / name):
        with pytest.raises(GenremapError, match="use predict_file"):
            titles.predict(argument)
    assert titles.predict([name, "Either/Or"]).title.tolist() == [name, "Either/Or"]


def build_marc_record(control_number, title):
    record = pymarc.Record(force_utf8=True)
    record.add_field(
        pymarc.Field("001", data=control_number),
        pymarc.Field("008", data="901025s1882"),
        pymarc.Field("100", subfields=[pymarc.Subfield("a", "Brontë, Anne,")]),
        pymarc.Field("245", subfields=[pymarc.Subfield("a", f"{title} /")]),
    )
    return record


@pytest.mark.parametrize("form", ["marcxml", "marc", "marc-in-json", "json-lines"])
def test_a_catalogue_gives_a_row_for_each_record(predict, form):
    cells = [["01", RECIPES, "Brontë, Anne", "1882"], ["02", PYTHON, "Brontë, Anne", "1882"]]
    columns = ["id", "title", "author", "year"]
    records = [build_marc_record(*row[:2]) for row in cells]
    content = {
        "marcxml": b"<collection>%s</collection>" % b"".join(map(pymarc.record_to_xml, records)),
        "marc": b"".join(record.as_marc() for record in records),
        "marc-in-json": json.dumps([record.as_dict() for record in records]).encode(),
        "json-lines": pd.DataFrame(cells, columns=columns)
        .to_json(orient="records", lines=True)
        .encode(),
    }[form]
    header, *rows = predict(content)
    assert header == columns + ADDED_COLUMNS
    assert [row[:5] for row in rows] == [[*cells[0], COOKERY], [*cells[1], COMPUTERS]]


def test_an_invalid_record_is_reported_and_the_others_are_read(tmp_path):
    content = build_marc_record("01", RECIPES).as_marc()
    (catalogue := tmp_path / "records.mrc").write_bytes(content + content[:40])
    with pytest.warns(InputWarning, match="record 2 is not valid MARC"):
        assert titles.predict_file(catalogue, tmp_path / "out.csv") == 1


def test_output_format_follows_the_extension(run, tmp_path):
    table = write_table(tmp_path / "in.csv", [(RECIPES, "a"), ("", "b")])
    result = run("titles", "predict", table, "-o", tmp_path / "out.xlsx", status=2)
    assert "use the extension" in result.output and not (tmp_path / "out.xlsx").exists()
    titles.predict_file(table, tmp_path / "out.parquet")
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame.genre[0] == COOKERY and frame.probability.isna().tolist() == [False, True]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "xlsx"])
def test_excel_formats_are_read(tmp_path, encoding):
    frame = pd.DataFrame({"Title": ["Crème brûlée’s recipes"], "Category": [COOKERY]})
    if encoding == "xlsx":
        with pd.ExcelWriter(table := tmp_path / "in.xlsx") as workbook:
            pd.DataFrame({"notes": ["another sheet"]}).to_excel(workbook, sheet_name="Notes")
            frame.to_excel(workbook, sheet_name="Books", index=False)
    else:
        frame.to_csv(table := tmp_path / "in.csv", encoding=encoding, index=False)
    titles.predict_file(table, tmp_path / "out.csv")
    assert read_rows(tmp_path / "out.csv")[1][:3] == [frame.Title[0], COOKERY, COOKERY]
    assert read_labelled_titles(table).titles == [frame.Title[0]]


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        iter,
        lambda texts: np.array(texts)[:, None],
        lambda texts: dict(enumerate(texts)),
        lambda texts: pd.DataFrame({"id": [1, 2], "Title": texts}),
    ],
)
def test_predict_accepts_common_containers(convert):
    assert titles.predict(convert([RECIPES, PYTHON])).genre.tolist() == [COOKERY, COMPUTERS]


def test_predict_rejects_values_that_are_not_titles():
    with pytest.raises(GenremapError, match="must be a str, not tuple"):
        titles.predict([(RECIPES, COOKERY)])
    with pytest.raises(GenremapError, match="no column named title"):
        titles.predict(pd.DataFrame({"id": [1], "name": [RECIPES]}))
    with pytest.raises(GenremapError, match="not a model file, nor one of library"):
        titles.predict(RECIPES, "libary")


def test_public_api_has_signatures_and_short_reprs():
    assert all(inspect.signature(getattr(titles, name)).parameters for name in dir(titles))
    evaluation = titles.evaluate([(RECIPES, COOKERY)])
    assert evaluation.accuracy == 1
    assert len(repr(evaluation)) < 200 and len(repr(titles.load_model())) < 200


def test_estimator_works_with_model_selection():
    rows = create_labelled_rows([*TRAINING_TEMPLATES, *DEV_TEMPLATES])
    texts, labels = zip(*rows, strict=True)
    folds = PredefinedSplit([0 if title.startswith("all of") else -1 for title in texts])
    search = GridSearchCV(titles.TitleClassifier(), {"random_state": [0, 1]}, cv=folds)
    assert search.fit(texts, labels).best_score_ == 1
    assert search.predict(["old wills"]).tolist() == ["Law"]
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(["old wills"])


def test_estimator_orders_probabilities_by_classes(tmp_path):
    texts, genres = zip(*create_labelled_rows(TRAINING_TEMPLATES), strict=True)
    # As strings, these labels sort in another order.
    labels = [{"Cookery": 2, "Law": 10, "Travel": 100}[genre] for genre in genres]
    estimator = titles.TitleClassifier().fit(texts, labels)
    assert estimator.predict(["soup", "wills", "peru"]).tolist() == [2, 10, 100]
    assert estimator.predict_proba([None])[0] == pytest.approx([1 / 3] * 3)
    estimator.model_.save(tmp_path / "own.model")
    assert titles.TitleClassifier.from_model(tmp_path / "own.model").predict("wills") == ["10"]
    with pytest.raises(ValueError, match="2 labels but 1 categories"):
        estimator.fit(["torts", "wills"], ["Law", "LAW"])


def test_series_keeps_index_and_missing_values():
    predictions = titles.predict(
        pd.Series(
            [RECIPES.upper(), None, "Crème brûlée", "CREME BRULEE", 1984, "1984"], list("abcdef")
        )
    )
    assert predictions.genre["a"] == COOKERY and predictions.loc["b"].isna().all()
    assert predictions.probability["c"] == predictions.probability["d"]
    assert predictions.probability["e"] == predictions.probability["f"]


def test_metrics_match_reference_values():
    probabilities = np.array(
        [[0.7, 0.2, 0.1, 0], [0.7, 0.2, 0.1, 0], [0, 0.9, 0.05, 0.05], [0.1, 0.5, 0, 0.4]]
    )
    result = compute_metrics(probabilities, np.array([0, 1, 1, 2]), ("a", "b", "c", "d"))
    assert (result.accuracy, result.top_3) == (0.5, 0.75)
    assert [result.precision, result.recall] == pytest.approx([1 / 3, 1 / 2])
    assert result.f1 == pytest.approx((2 / 3 + 1 / 2) / 3)
    assert result.calibration_error == pytest.approx((0.4 + 0.1 + 0.5) / 4)
    assert list(result.genres.false_positives) == [1, 1, 0, 0]
    assert list(result.genres.false_negatives) == [0, 1, 1, 0]


def test_custom_categories_are_learned_and_training_titles_are_not_scored(tmp_path):
    rows = [
        *create_labelled_rows(TRAINING_TEMPLATES),
        ("torts again", " LAW "),
        ("wills again", "Ｌaw."),
        ("", "Law"),
        ("untold", ""),
    ]
    table = pd.DataFrame(rows, columns=["Title", "Genre"])
    dev = write_table(tmp_path / "dev.csv", create_labelled_rows(DEV_TEMPLATES))
    titles.distil(table, model := tmp_path / "own.model", dev=dev)
    assert titles.load_model(model).categories == ("Cookery", "Law", "Travel")
    mixed = [("SOUP", "Cookery"), ("old soup", "cookery"), ("old psalms", "Religion")]
    result = titles.evaluate(write_table(tmp_path / "mixed.csv", mixed), model)
    assert (result.titles, result.left_out, result.accuracy) == (2, 1, 0.5)
    with pytest.raises(GenremapError, match="trained on every one"):
        titles.evaluate(table[:9], model)


def test_held_out_titles_are_excluded_from_training(tmp_path):
    rows = create_labelled_rows(TRAINING_TEMPLATES)
    table = write_table(tmp_path / "t.csv", rows + [(title.upper(), g) for title, g in rows])
    training, dev = load_training_and_dev(table, None)
    assert len(dev) and len(training) + len(dev) == len(read_labelled_titles(table))
    assert not {t.lower() for t in training.titles} & {t.lower() for t in dev.titles}
