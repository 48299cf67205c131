"""Labelling lines with the shipped model, from Python and from the command line."""

import csv
import gzip
import json
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from factories.lines import create_novel, create_play, create_poems, create_volume, get_page_texts
from factories.paths import ROOT, STORED_DIRECTORY
from factories.volumes import build_extracted_features, write_json
from hypothesis import given, settings
from hypothesis import strategies as st

import genremap
from genremap.core.errors import GenremapError, InputError, ModelError
from genremap.io.model_archive import MANIFEST
from genremap.lines import model as line_model
from genremap.lines.features import compute_line_features
from genremap.lines.line_types import FOOTNOTE, LINE_TYPES, RUNNING_HEADER
from genremap.lines.model import LineLabels, label_lines
from genremap.lines.scanner import sum_matching_weights
from genremap.lines.selection import KEPT, TEXT_TYPE_BY_GENRE, find_dropped_types

FORMAT_FIXTURE = STORED_DIRECTORY / "line_format_1"
COLUMNS = ["htid", "page", "line", "type", "probability", "text"]


@pytest.fixture
def books(tmp_path, write_zip):
    write_zip(tmp_path / "books/novel.zip", get_page_texts(create_novel()))
    write_zip(tmp_path / "books/play.zip", get_page_texts(create_play()))
    return tmp_path / "books"


@pytest.mark.parametrize("create_book", [create_novel, create_play, create_poems])
def test_shipped_model_labels_each_type_of_a_clean_book(create_book):
    book = create_book()
    frame = genremap.classify_lines(get_page_texts(book))
    expected = pd.Series([line_type for page in book for line_type, text in page if text])
    assert list(frame.columns) == COLUMNS
    assert (frame["type"] == expected).groupby(expected).mean().min() > 0.9
    assert frame["probability"].between(1 / len(LINE_TYPES), 1).all()


@settings(max_examples=40)
@given(
    st.lists(
        st.text("aB1 .-<>\n\n\t\f\xa0\u2003\u2028\x1c—ſ中😀", max_size=40), min_size=1, max_size=4
    )
)
def test_rows_are_exactly_the_non_empty_lines(pages):
    frame = genremap.classify_lines(pages)
    expected = [
        (page, index, line)
        for page, text in enumerate(pages)
        for index, line in enumerate(text.split("\n"))
        if line.strip()
    ]
    assert list(frame[["page", "line", "text"]].itertuples(index=False)) == expected
    assert frame["probability"].notna().all()


def test_volume_with_too_many_lines_is_refused():
    with pytest.raises(InputError, match="the limit is 3,000,000"):
        genremap.classify_lines(["a\n" * 1_000_001] * 3)


def test_get_page_lines_agrees_with_the_table():
    volume = create_volume(create_poems(4))
    rows = genremap.classify_lines(volume).query("page == 2")
    lines = label_lines(volume).get_page_lines(2)
    assert [line[:2] for line in lines] == list(zip(rows["line"], rows["type"], strict=True))


def test_windows_give_the_result_of_one_long_sequence(monkeypatch):
    features = compute_line_features(create_volume(create_novel(140)))
    model = line_model.load_line_model()
    windowed = model.predict_probabilities(features)
    assert len(windowed) > line_model._WINDOW_LINES * line_model._BATCH_WINDOWS
    monkeypatch.setattr(line_model, "_WINDOW_LINES", len(windowed))
    assert np.abs(windowed - model.predict_probabilities(features)).mean() < 1e-3


def test_matching_weights_decay_with_page_distance():
    keys, pages = np.array([7, 0, 7, 9, 0, 7], np.uint64), np.array([0, 0, 2, 2, 2, 40])
    weights = np.array([1, 1, 2, 1, 1, 1], np.float32)
    expected = [2 * 0.8**2, 0, 0.8**2, 0, 0, 0]
    assert sum_matching_weights(keys, pages, weights) == pytest.approx(expected)


def find_dropped_texts(lines, genre, keep=()):
    """`lines` holds each line's text, most probable type, its probability, and the other type."""
    probabilities = np.zeros((len(lines), len(LINE_TYPES)))
    for row, (_, line_type, probability, other_type) in zip(probabilities, lines, strict=True):
        row[LINE_TYPES.index(other_type)] = 1 - probability
        row[LINE_TYPES.index(line_type)] = probability
    volume = create_volume([[("", line[0]) for line in lines]])
    labels = LineLabels(np.zeros(len(lines), int), np.arange(len(lines)), probabilities)
    dropped_types = find_dropped_types(volume, labels, genre, keep)
    return [lines[row][0] for row in np.flatnonzero(dropped_types != KEPT)]


def test_doubtful_line_is_kept():
    lines = [("doubtful", "footnote", 0.7, "drama"), ("certain", "footnote", 0.999, "drama")]
    assert find_dropped_texts(lines, "drama") == ["certain"]
    assert find_dropped_texts(lines, "drama", ["footnote"]) == []


@pytest.mark.parametrize(
    ("text", "probability", "is_dropped"),
    [("GILES.", 0.95, False), ("GILES.", 0.999, True), ("THE KEY.", 0.95, True)],
)
def test_header_that_is_also_a_speaker_needs_certainty(text, probability, is_dropped):
    lines = [(text, "running_header", probability, "drama"), *[("GILES.", "drama", 1, "other")] * 3]
    assert find_dropped_texts(lines, "drama") == [text] * is_dropped


def test_line_that_introduces_verse_is_kept_with_the_prose():
    verse = [(text, "verse", 1, "prose") for text in ("She sang : —", "O stay:", "O go!")]
    lines = [("It was late.", "prose", 1, "verse"), *verse]
    assert find_dropped_texts(lines, "fiction") == ["O stay:", "O go!"]


@pytest.mark.parametrize(
    ("name", "read_frame"),
    [
        ("lines.csv", pd.read_csv),
        ("lines.tsv.gz", lambda path: pd.read_csv(path, sep="\t")),
        ("lines.parquet", pd.read_parquet),
    ],
)
def test_command_writes_the_rows_of_classify_lines(books, tmp_path, run, name, read_frame):
    for _ in range(2):  # A second run replaces the first one's table.
        result = run("lines", books, "-o", tmp_path / name, "-j", 1)
    assert "Wrote the lines of 2 volumes" in result.output
    expected = pd.concat(map(genremap.classify_lines, sorted(books.iterdir())), ignore_index=True)
    pd.testing.assert_frame_equal(read_frame(tmp_path / name), expected, check_dtype=False)


def test_list_of_paths_is_read_as_volumes(books):
    paths = sorted(books.iterdir())
    expected = pd.concat(map(genremap.classify_lines, paths), ignore_index=True)
    for volumes in (paths, list(map(str, paths)), map(str, paths)):
        pd.testing.assert_frame_equal(genremap.classify_lines(volumes), expected)
    with pytest.raises(InputError, match=r"'missing\.txt' does not exist"):
        genremap.classify_lines(["missing.txt"])


def test_type_filter_in_parallel(books, tmp_path, run):
    output = tmp_path / "lines.csv"
    run("lines", books, "-o", output, "--type", "verse", "--type", "Footnote", "-j", 2)
    frame = pd.read_csv(output)
    assert set(zip(frame["htid"], frame["type"], strict=True)) == {
        ("novel", "verse"),
        ("play", "footnote"),
    }


@pytest.mark.parametrize("name", ["lines.csv", "lines.parquet"])
def test_filter_without_matches_writes_the_header(tmp_path, write_zip, name):
    book = write_zip(tmp_path / "poems.zip", get_page_texts(create_poems()))
    genremap.write_lines(book, tmp_path / name, types="drama", jobs=1)
    frame = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert (list(frame.columns), len(frame)) == (COLUMNS, 0)


def test_failures_are_reported_and_the_other_volumes_written(books, tmp_path, run):
    (books / "broken.zip").write_bytes(b"PK\3\4 truncated")
    features = write_json(books / "mdp.1.json", build_extracted_features(["Some words here."]))
    result = run("lines", books, "-o", tmp_path / "lines.csv", "-j", 1, status=1)
    assert "mdp.1 has no lines" in result.output
    assert set(pd.read_csv(tmp_path / "lines.csv")["htid"]) == {"novel", "play"}
    failures = pd.read_csv(tmp_path / "lines.csv.failures.tsv", sep="\t")
    assert set(failures["id"]) == {"broken", "mdp.1"}
    with pytest.raises(InputError, match="only word counts"):
        genremap.classify_lines(features)


def test_text_cannot_become_a_spreadsheet_formula(tmp_path, write_zip):
    lines = ["=1+1", " @SUM(A1)", '- "so", he said', "-12", "plain"]
    book = write_zip(tmp_path / "book.zip", ["\n".join(lines), "Text."])
    genremap.write_lines(book, tmp_path / "lines.csv.gz", jobs=1)
    with gzip.open(tmp_path / "lines.csv.gz", "rt", encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    assert texts[:-1] == ["'=1+1", "' @SUM(A1)", '\'- "so", he said', "-12", "plain"]


def test_wrong_calls_are_refused_before_any_work(books, tmp_path, run):
    (user_file := tmp_path / "notes.csv").write_text("title,year\nEmma,1815\n")
    assert (
        "has no checksum to show that it is a table that genremap wrote"
        in run("lines", books, "-o", user_file, status=2).output
    )
    assert user_file.read_text() == "title,year\nEmma,1815\n"
    output = tmp_path / "lines.csv"
    assert "not one of" in run("lines", books, "-o", output, "--type", "poem", status=2).output
    page_model = Path(genremap.__file__).parent / "models/paper.model"
    result = run("lines", books, "-o", output, "--model", page_model, status=2)
    assert "is not a line model" in result.output
    assert not output.exists()
    with pytest.raises(GenremapError, match="not one of"):
        genremap.classify_lines(["Text."], types="all")


def test_classify_does_not_load_the_line_model_nor_lines_pytorch(sample):
    script = (
        "import sys, genremap, genremap.cli\n"
        "genremap.classify(sys.argv[1])\n"
        "assert 'genremap.lines.features' not in sys.modules\n"
        "genremap.classify_lines(sys.argv[1])\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, sample], check=True)


def test_stored_model_gives_its_recorded_probabilities():
    """The fixture has fixed random weights, so any change to a feature changes its output."""
    stored = json.loads((FORMAT_FIXTURE / "expected.json").read_text("utf-8"))
    frame = genremap.classify_lines(stored["pages"], FORMAT_FIXTURE / "lines.model")
    assert frame["type"].tolist() == stored["types"]
    assert frame["probability"].tolist() == pytest.approx(stored["probabilities"], abs=0.002)


def test_model_with_other_features_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer.model", "w") as archive:
        archive.writestr(MANIFEST, '{"format": 1, "line_types": [], "feature_version": 99}')
    with pytest.raises(ModelError, match="version 99"):
        genremap.classify_lines(["Text."], tmp_path / "newer.model")


def test_shipped_model_was_not_trained_on_the_scored_books(data):
    scored_ids = set(pd.read_csv(data / "line-labels.tsv", sep="\t", dtype=str)["htid"])
    trained_on = set(line_model.load_line_model().trained_on)
    assert len(trained_on) > 500
    assert not scored_ids & trained_on


def test_accuracy_on_real_books(data):
    """The floors are about half a point, or one line, under the figures in docs/lines.md."""
    benchmark = runpy.run_path(ROOT / "benchmarks" / "lines.py")
    _, genres, expected, predicted, *drops = benchmark["predict_labelled_lines"](
        data, line_model.load_line_model()
    )
    assert len(expected) == 4050
    assert (predicted == expected).mean() >= 0.952
    is_dropped = dict(zip(TEXT_TYPE_BY_GENRE, drops, strict=True))
    text_drops = [
        is_dropped[genre][expected == t] for t, genre in benchmark["GENRE_BY_TYPE"].items()
    ]
    assert np.concatenate(text_drops).mean() <= 0.005
    for line_type, floor in {RUNNING_HEADER: 0.937, FOOTNOTE: 0.896}.items():
        type_drops = [is_dropped[g][(genres == g) & (expected == line_type)] for g in is_dropped]
        assert np.concatenate(type_drops).mean() >= floor, LINE_TYPES[line_type]
