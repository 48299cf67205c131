import json
import runpy

import pytest
from factories.maps import create_map
from factories.paths import STORED_DIRECTORY
from factories.volumes import build_extracted_features, write_json
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import genremap
from genremap.core.errors import GenremapError, InputError
from genremap.corpus.export.term_matrix import TermMatrixBuilder, get_default_min_df

PAGES = ["TITLE", "Tbe whale loved the sea in 1851.", "The colour of the whale was white.", "INDEX"]
GENRES = ["front", "fic", "fic", "back"]


@pytest.fixture
def build_corpus(tmp_path, write_zip):
    """Return a function that builds a corpus of two texts and one Extracted Features file."""
    books = tmp_path / "books"
    write_zip(books / "z" / "a.text.zip", PAGES)
    write_zip(books / "0042.zip", ["", "The ship sailed on.", "The ship sank.", ""])
    write_json(books / "mdp.1.json", build_extracted_features(PAGES))
    maps = [
        create_map(counts.id, GENRES, fingerprint=counts.fingerprint, year=year)
        for year, counts in enumerate(map(genremap.extract, sorted(books.rglob("*.*"))), 1850)
    ]
    return lambda **options: genremap.build_corpus(
        maps, "fiction", tmp_path / "corpus", sources=books, keep="all", jobs=1, **options
    )


def get_row_counts(matrix, terms, row):
    return {term: count for term, count in zip(terms, matrix.toarray()[row], strict=True) if count}


def test_text_and_tokens_give_the_same_row(build_corpus):
    corpus = build_corpus(matrix=True)
    matrix, volumes, terms = genremap.read_document_term_matrix(corpus)
    assert isinstance(matrix, sparse.sparray) and list(terms) == sorted(terms)
    assert volumes[["htid", "inferreddate", "sourcetype", "totalterms"]].values.tolist() == [
        ["0042", 1850, "text", 7],
        ["a.text", 1852, "text", 14],
        ["mdp.1", 1851, "tokens", 14],
    ]
    single_terms = ["loved", "sea", "in", "arabic4digit", "colour", "of", "was", "white"]
    expected = {"the": 4, "whale": 2, **dict.fromkeys(single_terms, 1)}
    assert get_row_counts(matrix, terms, 1) == get_row_counts(matrix, terms, 2) == expected


def test_mixed_sources_are_reported(build_corpus):
    corpus = build_corpus()
    assert "1 volume of unordered tokens (Extracted Features), 33% of the words" in repr(corpus)
    manifest = json.loads((corpus.folder / "manifest.json").read_text())
    assert manifest["counts"]["sources"]["tokens"] == {"volumes": 1, "words": 200}
    with pytest.raises(InputError, match="has no matrix"):
        genremap.read_document_term_matrix(corpus)


def test_rows_stay_aligned_after_the_table_is_sorted(build_corpus):
    corpus = build_corpus(matrix=True, min_df=3)
    header, *rows = (corpus.folder / "volumes.csv").read_text().splitlines()
    (corpus.folder / "volumes.csv").write_text("\n".join([header, *reversed(rows)]))
    matrix, volumes, terms = genremap.read_document_term_matrix(corpus.folder)
    assert (list(terms), matrix.toarray().tolist()) == (["the"], [[2], [4], [4]])
    assert volumes["inferreddate"].tolist() == [1850, 1852, 1851]


def test_the_table_can_be_saved_by_a_spreadsheet(build_corpus):
    corpus = build_corpus(matrix=True)
    table = corpus.to_frame().assign(author="Brontë").replace({"0042": "42"})
    table.to_csv(
        corpus.folder / "volumes.csv", sep=";", decimal=",", encoding="cp1252", index=False
    )
    _, volumes, _ = genremap.read_document_term_matrix(corpus)
    columns = ["htid", "author", "inferreddate", "prob80precise"]
    assert volumes.loc[0, columns].tolist() == ["0042", "Brontë", 1850, 0.9]


def test_an_empty_corpus_has_an_empty_matrix(build_corpus):
    matrix, volumes, terms = genremap.read_document_term_matrix(build_corpus(matrix=True, ids=[]))
    assert (matrix.shape, len(volumes), len(terms)) == ((0, 0), 0, 0)


def test_a_stored_matrix_opens_and_gives_the_example_its_frequencies(sample):
    directory = STORED_DIRECTORY / "matrix_format_1"
    matrix, volumes, terms = genremap.read_document_term_matrix(directory)
    assert (matrix.toarray().tolist(), list(terms)) == ([[1, 6], [1, 3]], ["café", "the"])
    assert volumes[["htid", "totalterms"]].values.tolist() == [["007", 10], ["a.2", 4]]
    example = runpy.run_path(str(sample.with_name("word_over_time.py")))
    frequencies = example["compute_frequencies"](directory, "café")
    assert frequencies[["decade", "frequency"]].values.tolist() == [[1850, 1000], [1860, 2500]]


def test_the_matrix_needs_sources(tmp_path):
    with pytest.raises(GenremapError, match="give --sources"):
        genremap.build_corpus([create_map("a")], "fiction", tmp_path / "corpus", matrix=True)


def test_the_default_min_df_grows_with_the_corpus():
    assert list(map(get_default_min_df, (0, 100, 101, 10_000))) == [1, 1, 2, 5]


@settings(max_examples=20)
@given(
    st.lists(st.dictionaries(st.text("abé", min_size=1, max_size=2), st.integers(1, 9))),
    st.integers(1, 3),
)
def test_the_builder_equals_direct_counting(rows, min_df):
    with TermMatrixBuilder() as builder:
        for index, row in reversed(list(enumerate(rows))):
            builder.add_row(str(index), row)
        matrix, terms = builder.build_matrix(list(map(str, range(len(rows)))), min_df)
    expected = sorted(
        {term for row in rows for term in row if sum(term in other for other in rows) >= min_df}
    )
    assert list(terms) == expected
    assert matrix.toarray().tolist() == [[row.get(term, 0) for term in expected] for row in rows]
