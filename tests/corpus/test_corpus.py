import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest
from factories.lines import create_play, get_page_texts
from factories.maps import NOVEL, create_map, read_csv_rows, write_map
from factories.volumes import number_pages, write_directory

import genremap
from genremap.core.errors import Failure, GenremapError, OutputError
from genremap.core.volume import Record, compute_fingerprint
from genremap.corpus.output_directory import create_directory_atomically
from genremap.corpus.selection.filtering import parse_years
from genremap.extraction.term_counts import count_terms

PAGES = ["TITLE", "Once upon a time.", "They met.", "A verse", "They parted.", "INDEX"]


@pytest.fixture
def maps(tmp_path):
    return tmp_path / "maps"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "corpus"


def test_the_table_archive_and_manifest_describe_the_selected_volumes(run, maps, output_directory):
    title = '=HYPERLINK("x"), a tale'
    selected_map = write_map(maps / "a" / "b", "a.1", title=title)
    write_map(maps, "a.2", confidence=0.69)
    write_map(maps, "a.3", ["non"] * 3)
    write_map(maps, "a.4", out_of_scope="no text")
    assert (
        "precision 99.0%"
        in run("corpus", maps, "--genre", "fiction", "-o", output_directory).output
    )
    (row,) = read_csv_rows(output_directory / "volumes.csv")
    assert next(iter(row.items())) == ("htid", "a.1")
    assert (row["prob80precise"], row["genrepages"], row["totalpages"]) == ("0.9", "3", "6")
    assert (row["title"], row["pageranges"]) == (f"'{title}", "1..2 4..4")
    with tarfile.open(output_directory / "maps.tar.gz") as archive:
        assert [archive.extractfile(member).read() for member in archive] == [
            selected_map.read_bytes()
        ]
    manifest = json.loads((output_directory / "manifest.json").read_text())
    assert manifest["models"] == [{"name": "mine", "hash": "0", "volumes": 1}]
    expected_counts = {"below the threshold": 1, "out of scope": 1, "without fiction": 1}
    assert manifest["counts"]["left_out"] == expected_counts
    assert pd.read_parquet(output_directory / "pages.parquet")["page"].tolist() == [1, 2, 4]
    assert [volume.id for volume in genremap.read_maps(output_directory)] == ["a.1"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--years", "1800-1850"], "12"),
        (["--years", "1850-"], "23"),
        (["--years", "1851"], "3"),
        (["--min-pages", "4"], "3"),
        (["--threshold", "0.91"], ""),
        (["--exclude", "list.csv"], "234"),
        (["--ids", "list.csv"], "1"),
    ],
)
def test_filters_select_volumes(run, maps, output_directory, monkeypatch, options, expected):
    monkeypatch.chdir(maps.parent)
    (maps.parent / "list.csv").write_bytes(b"\xef\xbb\xbftitle;HTID\r\nx;aa.ark:/1\r\n")
    for index, year in enumerate((1800, 1850, 1851, 0), 1):
        write_map(maps, f"aa.ark+={index}", NOVEL + ["fic"] * (index == 3), year=year)
    run("corpus", maps, "--genre", "fiction", "-o", output_directory, *options)
    assert (
        "".join(row["htid"][-1] for row in read_csv_rows(output_directory / "volumes.csv"))
        == expected
    )


def test_published_maps_use_their_recorded_curve(run, maps, output_directory, tmp_path):
    for index, confidence in enumerate((0.2, 0.6, 0.8)):
        write_map(maps, f"a.{index}", confidence=confidence, published=True)
    archive = shutil.make_archive(tmp_path / "all", "gztar", maps)
    corpus = genremap.build_corpus([archive, maps], "fiction", output_directory, precision=0.96)
    assert (corpus.ids, corpus.failures) == (["a.1", "a.2"], [])
    assert (corpus.expected.precision, corpus.expected.recall) == pytest.approx((0.96, 0.7))
    other_directory = tmp_path / "other"
    result = run(
        "corpus", archive, "--genre=fiction", "--precision=.99", "-o", other_directory, status=2
    )
    assert "cannot be reached" in result.output and "98.0%" in result.output
    assert not other_directory.exists()


def test_precision_requires_the_model_that_made_the_maps(run, maps, output_directory):
    model = genremap.load_model("paper")
    for index in range(50):  # One wrong volume would be too much of a smaller collection.
        write_map(maps, f"a.{index}", confidence=0.99, model_hash=model.hash)
    model.save(model_path := maps.parent / "mine.model")
    arguments = "corpus", maps, "--genre", "fiction", "--precision", "0.1", "-o", output_directory
    assert "--model" in run(*arguments, status=2).output
    assert "mix of genres in this collection" in run(*arguments, "--model", model_path).output


def test_damaged_and_conflicting_maps_are_failures(run, maps, output_directory):
    write_map(maps, "a.1")
    write_map(maps / "old", "a.2")
    write_map(maps / "new", "a.2", confidence=0.8)
    write_map(maps, "a.3", words=[1])
    (maps / "cut.tar.gz").write_bytes(b"\x1f\x8b\x08")
    run("corpus", maps, "--genre", "fiction", "-o", output_directory, status=1)
    assert [row["htid"] for row in read_csv_rows(output_directory / "volumes.csv")] == ["a.1"]
    assert {row["id"] for row in read_csv_rows(output_directory / "failures.csv")} == {
        "a.2",
        "a.3",
        "cut.tar",
    }


def test_only_the_source_that_was_mapped_is_exported(maps, output_directory, tmp_path, write_zip):
    fingerprint, books = compute_fingerprint(page.encode() for page in PAGES), tmp_path / "books"
    for name, pages in (("same", PAGES), ("shifted", PAGES[1:] + PAGES[:1]), ("short", PAGES[1:])):
        write_zip(books / f"{name}.zip", pages)
        write_map(maps, name, fingerprint=fingerprint, published=name == "short")
    write_map(maps, "absent")
    corpus = genremap.build_corpus(
        maps, "fiction", output_directory, sources=books, keep="all", jobs=1
    )
    assert corpus.to_frame()["htid"].tolist() == ["same"]
    assert {failure.id for failure in corpus.failures} == {"shifted", "short", "absent"}
    (text_path,) = (output_directory / "volumes").iterdir()
    assert text_path.read_text() == "Once upon a time.\n\fThey met.\n\fThey parted.\n"
    assert pd.read_parquet(output_directory / "pages.parquet")["text"].tolist() == [
        PAGES[page] for page in (1, 2, 4)
    ]


def test_sources_are_found_after_renaming_and_without_numbered_files(
    maps, output_directory, tmp_path, write_zip
):
    books = tmp_path / "books"
    for volume_id, names in (("tale", "tale{}.txt"), ("story", "story{}.txt")):
        pages = [f"{volume_id} {page}" for page in PAGES]
        write_directory(books / "texts", number_pages(pages, names))
        write_map(maps, volume_id, fingerprint=compute_fingerprint(map(str.encode, pages)))
    write_zip(books / "new name.zip", PAGES)
    write_map(maps, "old name", fingerprint=compute_fingerprint(map(str.encode, PAGES)))
    corpus = genremap.build_corpus(
        maps, "fiction", output_directory, sources=books, keep="all", jobs=1
    )
    assert (corpus.ids, corpus.failures) == (["old name", "story", "tale"], [])


def test_a_corpus_does_not_replace_its_own_input(maps, output_directory):
    write_map(maps, "a.1")
    corpus = genremap.build_corpus(maps, "fiction", output_directory)
    with pytest.raises(OutputError, match="would replace the input"):
        genremap.build_corpus(corpus, "drama", output_directory, overwrite=True)
    assert [volume.id for volume in genremap.read_maps(corpus)] == ["a.1"]


def test_the_low_bound_of_a_small_corpus_is_explained(sample, output_directory, tmp_path):
    volume_map = genremap.classify(sample)
    corpus = genremap.build_corpus([volume_map], "poetry", output_directory, threshold=0)
    genremap.write_report([volume_map], report := tmp_path / "report.html", threshold=0)
    assert "so small a corpus" in repr(corpus) and "so small a corpus" in report.read_text()
    assert "No text was exported" in repr(corpus)
    assert "measured on few volumes" in corpus.expected.explain_low_bound(1000)
    assert not corpus.expected._replace(precision_lower_bound=0.95).explain_low_bound(1)


def test_extracted_features_are_exported_as_counts(maps, output_directory, tmp_path):
    pages = [
        {"seq": f"{page + 1:08}", "body": {"tokenPosCount": {"sea": {"NN": page + 1, "VB": 1}}}}
        for page in reversed(range(6))
    ]
    source = tmp_path / "aa.1.json"
    features = {"schemaVersion": "3.0", "pages": pages}
    source.write_text(json.dumps({"id": "aa.1", "metadata": {}, "features": features}))
    write_map(maps, "aa.1", published=True)
    genremap.build_corpus(maps, "poetry", output_directory, sources=source, layout="jsonl", jobs=1)
    expected = {"htid": "aa.1", "page": 3, "sequence": 4, "genre": "poe", "tokens": {"sea": 5}}
    assert json.loads((output_directory / "pages.jsonl").read_text()) == expected


def test_a_corpus_is_replaced_atomically(maps, output_directory):
    def read_directory():
        return {path.name: path.read_bytes() for path in output_directory.iterdir()}

    def raise_interrupt(done, total):
        if total:
            raise KeyboardInterrupt

    write_map(maps, "a.1")
    genremap.build_corpus(maps, "fiction", output_directory)
    original_files = read_directory()
    with pytest.raises(OutputError, match="already holds a corpus"):
        genremap.build_corpus(maps, "poetry", output_directory)
    with pytest.raises(KeyboardInterrupt):
        genremap.build_corpus(
            maps, "poetry", output_directory, overwrite=True, progress=raise_interrupt
        )
    assert read_directory() == original_files and set(output_directory.parent.iterdir()) == {
        maps,
        output_directory,
    }
    genremap.build_corpus(maps, "poetry", output_directory, overwrite=True, sample=0)
    assert "sample.csv" not in read_directory()
    genremap.build_corpus(maps, "fiction", output_directory, overwrite=True)
    assert read_directory() == original_files
    (output_directory / "sample.csv").write_text("checked")
    with pytest.raises(OutputError, match=r"modified or added files.*sample\.csv"):
        genremap.build_corpus(maps, "poetry", output_directory, overwrite=True)
    with pytest.raises(OutputError, match="not a corpus"):
        genremap.build_corpus(maps, "poetry", maps, overwrite=True)


def test_outliers_and_duplicates_are_listed_but_not_removed(maps, output_directory):
    rng = np.random.default_rng(0)
    lengths = rng.integers(200, 400, 300)
    rescanned = np.r_[0, 0, 0, lengths + rng.integers(-2, 3, 300)]
    for name, words in (("scan", lengths), ("rescan", rescanned), ("other", lengths[::-1])):
        confidence = 0.8 if name == "rescan" else 0.9
        write_map(maps, name, ["fic"] * len(words), confidence, words=words.tolist())
    write_map(maps, "huge", ["fic"] * 1200)
    write_map(maps, "words", title="A Dictionary of Slang")
    for name, part in (("emma1", "v.1"), ("emma1b", "V. 1"), ("emma2", "v.2")):
        write_map(maps, name, ["fic"] * 400, record=Record("Emma", "Austen", enumcron=part))
    assert len(genremap.build_corpus(maps, "fiction", output_directory).ids) == 8
    assert [row["htid"] for row in read_csv_rows(output_directory / "ringers.csv")] == [
        "huge",
        "words",
    ]
    pairs = [
        (row["htid"], row["same_as"]) for row in read_csv_rows(output_directory / "duplicates.csv")
    ]
    assert pairs == [("emma1b", "emma1"), ("rescan", "scan")]


def test_real_duplicate_scans_are_found(data, maps, output_directory):
    names = ("t08w40m19", "t8w951b6v", "t8ff3w38m", "fk3hx15z7z", "t92808z9v")
    books = [next((data / "hathi-zips").glob(f"*{name}.zip")) for name in names]
    for counts in map(genremap.extract, books):
        write_map(
            maps,
            counts.id,
            ["non"] * len(counts),
            words=counts.page_word_counts.astype(int).tolist(),
        )
    duplicates = genremap.build_corpus(maps, "nonfiction", output_directory).duplicates
    pairs = [
        (copy.preferred_id.rpartition("=")[2], copy.id.rpartition("=")[2]) for copy in duplicates
    ]
    assert pairs == [names[:2], names[2:4]]


@pytest.mark.parametrize(
    ("years", "expected"),
    [
        ("1800-1900", (1800, 1900)),
        (" 1800 – 1900", (1800, 1900)),
        ("1800 to 1900", (1800, 1900)),
        ("-1850", (None, 1850)),
        ("1850s", (1850, 1859)),
        (1850, (1850, 1850)),
        (np.int64(1850), (1850, 1850)),
        (range(1800, 1900), (1800, 1899)),
        (["1800", None], (1800, None)),
        (None, (None, None)),
    ],
)
def test_years_accept_natural_forms(years, expected):
    assert parse_years(years) == expected


@pytest.mark.parametrize(
    "years", ["18", "-", "1800s", "1900-1800", (1800, 1850, 1900), range(1800, 1900, 10), 1850.5]
)
def test_invalid_years_are_rejected(years):
    with pytest.raises(GenremapError, match="years="):
        parse_years(years)


def test_maps_and_ids_can_be_python_objects(output_directory):
    years = {"a": 1850, "b": 1860, "c": 1950, "d": 1870}
    maps = [create_map(name, year=year) for name, year in years.items()]
    results = iter([*maps, Failure("e", None, "truncated")])
    corpus = genremap.build_corpus(
        results, "fic", output_directory, years="1800-1900", ids=["a", "b", "c"], exclude={"B"}
    )
    assert (corpus.genre, corpus.ids) == ("fiction", ["a"])
    assert [volume_map.id for volume_map in genremap.read_maps(corpus)] == ["a"]
    reasons = {row["htid"]: row["reason"] for row in read_csv_rows(corpus.folder / "excluded.csv")}
    assert reasons == {
        "b": "excluded",
        "c": "of other years",
        "d": "not in the list of ids",
        "e": "failed",
    }
    assert not genremap.build_corpus(maps, "fic", output_directory, ids=[], overwrite=True).ids


def test_excluded_volumes_are_listed_with_reason_and_confidence(maps, output_directory):
    write_map(maps, "included")
    write_map(maps, "low", confidence=0.2)
    write_map(maps, "borderline", confidence=0.69, title="A Memoir")
    write_map(maps, "essays", ["non"])
    genremap.build_corpus(maps, "fiction", output_directory)
    assert [list(row.values())[:6] for row in read_csv_rows(output_directory / "excluded.csv")] == [
        ["borderline", "below the threshold", "0.69", "3", "6", "A Memoir"],
        ["low", "below the threshold", "0.2", "3", "6", ""],
        ["essays", "without fiction", "", "0", "1", ""],
    ]


def test_list_entries_match_despite_their_form_or_are_reported(run, maps, output_directory):
    for volume_id in ("emma", "ivanhoe", "000042", "Bronte\u0308"):
        write_map(maps, volume_id)
    (ids := maps.parent / "ids.txt").write_text("emma\nIvanhoe\n42\nBront\xeb\nwaverley\n", "utf-8")
    (exclude := maps.parent / "exclude.txt").write_text("emma.txt\npersuasion.txt\n")
    options = "--ids", ids, "--exclude", exclude, "-o", output_directory
    output = run("corpus", maps, "--genre=fiction", *options).output
    assert "from 3 volumes" in output and "1 excluded" in output
    assert "--ids that matched no map, listed in unmatched.csv: waverley." in output
    rows = read_csv_rows(output_directory / "unmatched.csv")
    expected = [("exclude", "persuasion.txt"), ("ids", "waverley")]
    assert [(row["option"], row["entry"]) for row in rows] == expected


def test_biography_uses_nonfiction_confidence_and_promises_no_precision(run, maps, tmp_path):
    write_map(maps, "life", ["front", "non", "bio", "bio"], confidence=0.8)
    write_map(maps, "history", ["non"] * 3)
    arguments = "corpus", maps, "--genre", "biography", "-o", tmp_path / "lives"
    assert "no precision has been measured" in run(*arguments, "--precision=.5", status=2).output
    output = run(*arguments).output
    assert "2 pages of biography from 1 volume" in output and "Expected" not in output
    (row,) = read_csv_rows(tmp_path / "lives" / "volumes.csv")
    assert (row["prob80precise"], row["pageranges"], row["genrewords"]) == ("0.8", "2..3", "200")
    assert json.loads((tmp_path / "lives" / "manifest.json").read_text())["expected"] is None


def test_a_killed_run_is_cleaned_up_but_a_live_run_is_not(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from genremap.corpus.output_directory import create_directory_atomically\n"
        "with create_directory_atomically(pathlib.Path(sys.argv[1]), False): os._exit(0)"
    )
    with create_directory_atomically(tmp_path / "live", False) as live_directory:
        (live_directory / "data").write_text("in progress")
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed"], check=True)
        assert len(list(tmp_path.glob(".*partial"))) == 2
        genremap.build_corpus([create_map("a")], "fiction", tmp_path / "next")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live", "next"]
    assert (tmp_path / "live" / "data").read_text() == "in progress"


def test_the_export_has_only_the_genre_lines_unless_others_are_kept(run, maps, tmp_path, write_zip):
    play = create_play()
    source = write_zip(tmp_path / "play.zip", get_page_texts(play))
    write_map(maps, "play", ["dra"] * len(play), published=True)

    def export_pages(name, *options):
        directory = tmp_path / name
        run("corpus", maps, "--genre=drama", "--sources", source, "-o", directory, *options)
        counts = json.loads((directory / "manifest.json").read_text())["counts"]["removed_words"]
        return pd.read_parquet(directory / "pages.parquet")["text"].tolist(), counts

    texts, removed_counts = export_pages("default", "--matrix")
    assert texts == get_page_texts(play, "drama")
    assert removed_counts.keys() == {"running_header", "footnote"}
    header_words = " ".join(get_page_texts(play, "running_header")).split()
    assert removed_counts["running_header"] == len(header_words)
    matrix, _, _ = genremap.read_document_term_matrix(tmp_path / "default")
    assert matrix.sum() == count_terms(texts).total()
    texts, removed_counts = export_pages("notes", "--keep=footnote")
    assert texts == get_page_texts(play, "drama", "footnote")
    assert removed_counts.keys() == {"running_header"}
    assert export_pages("all", "--keep=all") == (get_page_texts(play), {})


def test_a_run_in_which_every_volume_fails_replaces_nothing(tmp_path, maps, output_directory):
    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    write_map(maps, "a.1")
    (other_sources := tmp_path / "other").mkdir()
    genremap.build_corpus(maps, "fiction", output_directory)
    expected_files = read_files()
    with pytest.raises(OutputError, match=r"was not replaced.*a\.1: .*not among the sources"):
        genremap.build_corpus(
            maps, "fiction", output_directory, sources=other_sources, overwrite=True, jobs=1
        )
    assert read_files() == expected_files
