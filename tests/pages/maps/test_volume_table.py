import inspect

import pandas as pd
import pytest
from factories.maps import create_map, read_csv_rows, write_map

import genremap
from genremap.core.errors import InputError
from genremap.core.volume import Record


@pytest.fixture
def maps(tmp_path):
    record = Record("=A Life", "Smith", 1850, frozenset({"Biography"}), oclc="007")
    genres, words = ["front", "bio", "bio", "non", "poe"], [1, 20, 300, 4000, 50000]
    write_map(tmp_path / "maps", "life", genres, 0.8, record=record, words=words)
    write_map(tmp_path / "maps", "foreign", out_of_scope="not English")
    write_map(tmp_path / "maps", "published", year=0, published=True)
    return tmp_path / "maps"


def test_a_row_has_catalogue_fields_counts_and_confidences(maps):
    table = genremap.read_volume_table(maps).set_index("htid")
    expected = {
        "title": "=A Life",
        "year": 1850,
        "oclc": "007",
        "genre_tags": "Biography",
        "main_genre": "nonfiction",
        "pages": 5,
        "words": 54321,
        "pages_nonfiction": 3,
        "pages_biography": 2,
        "words_nonfiction": 4320,
        "words_biography": 320,
        "words_fiction": 0,
        "words_paratext": 1,
        "confidence_poetry": 0.8,
    }
    assert table.loc["life", list(expected)].to_dict() == expected
    assert table.loc["published", ["year", "words", "confidence_drama"]].isna().all()
    assert table.loc["published", ["main_genre", "pages_fiction"]].tolist() == ["fiction", 3]
    assert table.loc["foreign", ["main_genre", "pages_fiction", "words_fiction"]].isna().all()
    assert genremap.read_volume_table(create_map("a"))["htid"].tolist() == ["a"]


def test_the_command_writes_csv_or_parquet(run, maps, tmp_path):
    for filename in ("table.csv", "table.csv", "table.parquet"):
        run("table", maps, "-o", tmp_path / filename)
    assert read_csv_rows(tmp_path / "table.csv")[1]["title"] == "'=A Life"
    expected = genremap.read_volume_table(maps)
    written = pd.read_parquet(tmp_path / "table.parquet").astype(expected.dtypes)
    pd.testing.assert_frame_equal(written, expected)


def test_the_command_does_not_replace_a_catalogue(run, maps, tmp_path):
    (catalogue := tmp_path / "catalogue.csv").write_text("htid,title\na,Emma\n")
    run("table", maps, "-o", catalogue, status=2)
    run("table", maps, "-o", tmp_path / "table.xlsx", status=2)
    assert catalogue.read_text() == "htid,title\na,Emma\n"


def test_a_damaged_map_is_reported(run, maps, tmp_path):
    (maps / "damaged.json").write_text("{")
    assert "damaged.json" in run("table", maps, "-o", tmp_path / "table.csv", status=1).output
    assert len(read_csv_rows(tmp_path / "table.csv")) == 3
    with pytest.raises(InputError, match=r"damaged\.json"):
        genremap.read_volume_table(maps)


@pytest.mark.parametrize(
    "name", ["read_volume_table", "read_document_term_matrix", "build_corpus", "write_report"]
)
def test_signatures_resolve(name):
    assert {"maps", "corpus"} & inspect.signature(getattr(genremap, name)).parameters.keys()
