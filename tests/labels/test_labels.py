import gzip

import pytest
from factories.volumes import write_zip

from genremap.core.errors import InputError
from genremap.core.genres import FINE_CODES
from genremap.labels.discovery import find_labelled_sources
from genremap.labels.parser import find_label_files, read_labels


@pytest.mark.parametrize(
    "text",
    [
        "0\ttitle\n1\tlet\n2\tfic\n",
        "0\ttitle\n1\tlet\n2\tfic",
        "\ufeff0\tTitle\r\n\r\n1\tLET \r\n2\tfic\r\n\t\r\n",
        "mdp.39015063872017\n0\ttitle\n1\tlet\n2\tfic",
        'My labels\npage;genre\n2;"fic"\n0;title\n1;let\n;\n',
        "0.0\ttitle\n1.0\tlet\n2.0\tfic\n",
        "0 title\r1,let\r2  fic\r",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    (plain := tmp_path / "a.map").write_bytes(text.encode())
    (compressed := tmp_path / "a.map.gz").write_bytes(gzip.compress(text.encode()))
    for path in (plain, compressed):
        assert [FINE_CODES[code] for code in read_labels(path)] == ["title", "let", "fic"]
    assert find_label_files(tmp_path) == {"a": plain}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("page,genre\n", "no line has"),
        ("0\tfic\n1\tnovel\n", "line 2: 'novel' is not one of"),
        ("1\tfic\n2\tfic\n", "page 0 has no label"),
        ("0\tfic|non\n", "page 0 has several labels"),
        ("0\tfront matter\n1\tfic\n", "line 1 is not a page number and a genre"),
        ("0\tfic\n0\tpoe\n", "second label"),
        ("0\tfic\n1\n", "line 2 is not a page number and a genre"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "a.map").write_text(text)
    with pytest.raises(InputError, match=f"a.map: .*{cause}"):
        read_labels(path)


def find_labels(directory, rows, volume_ids=("0042",)):
    for volume_id in volume_ids:
        (directory / f"{volume_id}.txt").write_text("A page.\fAnother page.")
    (directory / "labels.tsv").write_text("\n".join(["htid\tgenre\tfold", *rows]))
    return find_labelled_sources([directory], include_unlisted_tei=False)


@pytest.mark.parametrize("entry", ["0042", "42", "42.0", "0042.zip", "books/0042.txt"])
def test_a_label_table_matches_ids_as_a_catalogue_does(tmp_path, entry):
    ((label, source),) = find_labels(tmp_path, [f"{entry}\tNon-fiction\t1"])
    assert (label.id, label.genre, source.id) == ("0042", "non", "0042")


def test_an_inexact_row_is_merged_with_the_map_file_of_its_volume(tmp_path):
    (map_file := tmp_path / "0042.map").write_text("0 fic\n1 fic\n")
    ((label, _),) = find_labels(tmp_path, ["42\tfic\ta", "0042.zip\tfic\ta"])
    assert (label.path, label.fold) == (map_file, "a")


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        (["EMMA\tfic", "emma.zip\tpoe"], "two rows for emma that differ in genre"),
        (["42\tfic"], "ambiguous: it matches 0042 and 042"),
        (["ivanhoe\tfic"], "labels ivanhoe, but the id is not among the inputs"),
    ],
)
def test_conflicting_ambiguous_and_unmatched_rows_are_refused(tmp_path, rows, expected_message):
    for name, volume_id in (("a", "0042"), ("b", "042")):
        write_zip(tmp_path / name / f"{volume_id}.zip", {"00000001.txt": "A page."})
    with pytest.raises(InputError, match=expected_message):
        find_labels(tmp_path, rows, ["emma"])
