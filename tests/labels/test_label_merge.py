"""Merging several annotators' labels."""

import csv

import pytest

import genremap
from genremap.labels.merge import resolve_label_votes
from genremap.labels.store import LabelStore


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("lyr lyr", "lyr"),
        ("non fic fic", "fic"),
        ("poe lyr lyr", "lyr"),
        ("lyr nar", "poe"),
        ("toc front", "front"),
        ("aut bio", "bio"),
        ("aut trv", "trv"),
        ("bio non", "non"),
        ("non aut let", "bio"),
        ("dra lyr nar", "poe"),
        ("fic bio non", "non"),
        ("vdr lyr", "vdr"),
        ("lyr vdr", "lyr"),
        ("index ads", "index"),
        ("fic poe dra", "fic"),
    ],
)
def test_votes_resolve_by_majority_then_generality_then_order(codes, expected):
    assert resolve_label_votes(codes.split()) == expected


@pytest.fixture
def annotator_directories(tmp_path):
    first, second = LabelStore(tmp_path / "first"), LabelStore(tmp_path / "second")
    first.write("both", ["title", "lyr", "lyr", "bio", "fic"], "f0")
    second.write("both", ["title", "nar", "nar", "non", "poe"], "f0")
    first.write("single", ["fic", "fic"], "f1")
    second.write("single", ["poe", None], "f1")
    return first.path, second.path


def test_merging_writes_labels_and_disputes_and_reports_agreement(
    run, annotator_directories, tmp_path
):
    output = run("merge-labels", *annotator_directories, "-o", tmp_path / "merged").output
    merged = LabelStore(tmp_path / "merged")
    assert merged.read("both").labels == ["title", "poe", "poe", "non", "fic"]
    assert (merged.read("single").labels, merged.read("single").fingerprint) == (
        ["fic", "fic"],
        "f1",
    )
    # Chance agreement is (1*1 + 2*3 + 1*1) / 25, so kappa is (0.8 - 0.32) / 0.68.
    assert "80.0% by broad genre (kappa 0.71), 60.0% by genre, 20.0% by fine code" in output
    assert "single.review" in output
    assert "Pages in dispute: 4" in output
    rows = list(csv.reader((merged.path / "disagreements.csv").read_text().splitlines()))
    assert rows[1:3] == [
        ["both", "1", "2", "poe", "lyr", "nar"],
        ["both", "3", "3", "non", "bio", "non"],
    ]


def test_kappa_is_none_for_a_single_genre(tmp_path):
    for annotator in "ab":
        LabelStore(tmp_path / annotator).write("novel", ["fic", "fic"], None)
    (pair,) = genremap.merge_labels([tmp_path / "a", tmp_path / "b"], tmp_path / "c").agreements
    assert (pair.broad_genre_agreement, pair.kappa) == (1, None)


@pytest.mark.parametrize(
    ("labels", "fingerprint", "cause"),
    [(["fic"] * 3, "f1", "labels 3 pages"), (["fic"] * 2, "f2", "another scan")],
)
def test_labels_of_different_pages_are_not_merged(
    run, annotator_directories, tmp_path, labels, fingerprint, cause
):
    LabelStore(annotator_directories[1]).write("single", labels, fingerprint)
    assert (
        cause
        in run("merge-labels", *annotator_directories, "-o", tmp_path / "merged", status=2).output
    )
    assert not (tmp_path / "merged").exists()


def test_invalid_arguments_are_rejected(run, annotator_directories, tmp_path):
    output = tmp_path / "merged"
    (empty := tmp_path / "empty").mkdir()
    assert (
        "not empty"
        in run(
            "merge-labels", *annotator_directories, "-o", annotator_directories[0], status=2
        ).output
    )
    assert (
        "each once"
        in run(
            "merge-labels", *annotator_directories, annotator_directories[0], "-o", output, status=2
        ).output
    )
    assert (
        "no finished"
        in run("merge-labels", *annotator_directories, empty, "-o", output, status=2).output
    )
