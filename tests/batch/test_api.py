"""The arguments that classify, extract and explain accept from Python."""

import inspect
import io

import pandas as pd
import pytest
from factories.volumes import number_pages, write_directory, write_file

import genremap
from genremap import GenremapError
from genremap.core.messages import InputWarning
from genremap.core.volume import Record, Volume


@pytest.fixture
def paths(tmp_path, write_zip, sample_pages):
    return [
        write_zip(tmp_path / "books" / "a.zip", sample_pages),
        write_zip(tmp_path / "books" / "b.zip", sample_pages[:9]),
    ]


def test_all_input_forms_give_the_same_map(tmp_path, sample, sample_pages):
    expected = genremap.classify(str(sample))
    directory = write_directory(tmp_path / "a", number_pages(sample_pages, "{}.txt"))
    volume = Volume("a", [page.encode() for page in sample_pages])
    page_lists = list(sample_pages), iter(sample_pages), pd.Series(sample_pages)
    for book in (directory, *page_lists, volume, genremap.extract(sample)):
        result = genremap.classify(book)
        assert (result.genres, result.fingerprint) == (expected.genres, expected.fingerprint)


def test_list_of_volumes_gives_a_list_of_maps(paths, sample_pages):
    page_lists = [sample_pages, sample_pages[:9]]
    for volumes in (paths, map(str, paths), genremap.extract(paths), page_lists):
        assert list(map(len, genremap.classify(volumes))) == [len(sample_pages), 9]


def test_short_page_strings_are_not_paths():
    assert len(genremap.classify(["First page", ".", "", "See notes.txt"])) == 4


@pytest.mark.parametrize(
    ("volume", "message"),
    [
        (["missing.txt", "missing.zip"], "'missing.txt' does not exist"),
        ("One line\nand another", "pass text as a list"),
        ("One line of text", "pass a list with one string for each page"),
        (io.StringIO("One line\nand another"), "volume is a StringIO"),
        (None, "expected a path, got NoneType"),
        (b"bytes", "expected a path, got bytes"),
        (pd.DataFrame({"text": ["a"]}), "volume is a DataFrame"),
    ],
)
def test_invalid_volume_argument_is_named(volume, message):
    with pytest.raises(GenremapError, match=message):
        genremap.extract(volume)


def test_functions_for_one_volume_reject_several(paths):
    with pytest.raises(GenremapError, match="several volumes, such as a and b"):
        genremap.classify(paths[0].parent)
    with pytest.raises(GenremapError, match="names one volume"):
        genremap.classify(paths, id="a")
    with pytest.raises(GenremapError, match="takes one volume"):
        genremap.explain(paths, 0)
    with pytest.raises(GenremapError, match="takes one volume"):
        genremap.PageGenreClassifier("paper").fit([list(map(str, paths))], [["fic", "fic"]])


def test_metadata_forms(tmp_path):
    table = write_file(tmp_path / "m.csv", "id,title,genre\nmdp.1,T,Fiction\n")
    frame, expected = pd.read_csv(table), Record("T", "", 0, frozenset({"Fiction"}))
    fields = {"Title": "T", "genre": ["fiction"]}
    for metadata in (table, [str(table)], frame, fields):
        assert genremap.extract(["A page"], metadata=metadata, id="mdp.1").record == expected
    with pytest.warns(InputWarning, match="0 of 1 volume matched") as caught:
        genremap.extract(["A page"], metadata=frame)
    assert caught[0].filename == __file__
    with pytest.warns(InputWarning, match="Columns ignored: gnere"):
        genremap.extract(["A page"], metadata={"gnere": "Fiction"})


def test_batch_functions_take_data_frames_and_lists_of_ids(paths):
    frame = pd.DataFrame({"id": ["a", "b"], "year": [1850, 1860]})
    for ids in (["b"], {"b"}, "b", frame.id[1:], frame[frame.year > 1855]):
        (result,) = genremap.classify_each(paths, ids=ids, metadata=frame, jobs=1)
        assert (result.id, result.record.inferred_date) == ("b", 1860)
    with pytest.raises(GenremapError, match="ids is empty"):
        genremap.classify_each(paths, ids=[])


def test_marc_file_beside_an_internet_archive_text_is_read(tmp_path, sample_pages):
    write_file(tmp_path / "ferry00_djvu.txt", "\f".join(sample_pages))
    title = '<datafield tag="245"><subfield code="a">The Ferry /</subfield></datafield>'
    write_file(tmp_path / "ferry00_marc.xml", f"<record>{title}</record>")
    results = genremap.classify_each(tmp_path, jobs=1)
    assert [result.record.title for result in results] == ["The Ferry"]
    assert not results.summary.skipped


@pytest.mark.parametrize(
    "name",
    [
        "classify",
        "classify_all",
        "classify_each",
        "extract",
        "extract_all",
        "explain",
        "explain_model",
    ],
)
def test_signature_can_be_inspected(name):
    assert inspect.signature(getattr(genremap, name)).parameters
