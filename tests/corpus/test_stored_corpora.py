"""Stored corpora and page counts must load completely. These fixtures must never be rebuilt."""

import json
import shutil

import pandas as pd
import pytest
from factories.paths import STORED_DIRECTORY

import genremap
from genremap.corpus.reader import read_corpus_table

FINGERPRINT = "1fa1d0022f492c0fb851434e7946435e"
POETRY_PAGES = {"corpus_format_1": [11, 12, 13, 14, 15], "corpus_format_2": [6, 11, 12, 13, 14, 15]}


@pytest.fixture(params=POETRY_PAGES)
def corpus(request, tmp_path):
    """A copy of a corpus of release 0.1.0 or 0.2.0."""
    return shutil.copytree(STORED_DIRECTORY / request.param, tmp_path / request.param)


def test_maps_and_tables_are_read(corpus):
    (volume,), expected = genremap.read_maps(corpus), POETRY_PAGES[corpus.name]
    assert (volume.fingerprint, volume.pages_of("poetry")) == (FINGERPRINT, expected)
    assert read_corpus_table(corpus / "volumes.csv")["genrepages"].tolist() == [len(expected)]


def test_the_sample_is_audited(corpus):
    table = pd.read_csv(corpus / "sample.csv")
    table["true_genre"] = ["fiction"] + ["poetry"] * (len(table) - 1)
    table.to_csv(corpus / "sample.csv", index=False)
    overall, page_count = genremap.audit(corpus).overall, len(POETRY_PAGES[corpus.name])
    assert overall[:2] == (page_count, pytest.approx(1 - 1 / page_count))


def test_the_manifest_verifies_and_keeps_its_keys(corpus, sample):
    stored = json.loads((corpus / "manifest.json").read_text())
    maps = list(genremap.read_maps(corpus))
    # Overwriting requires that every stored checksum still matches.
    genremap.build_corpus(maps, "poetry", corpus, sources=sample, overwrite=True, jobs=1)
    rebuilt = json.loads((corpus / "manifest.json").read_text())
    assert rebuilt["counts"]["pages"] == stored["counts"]["pages"]
    assert stored.keys() <= rebuilt.keys()
    for section in ("expected", "options", "counts", "sha256"):
        assert stored[section].keys() <= rebuilt[section].keys()


def test_binary_page_counts_are_read():
    path = STORED_DIRECTORY / "counts_format_1" / "sample.miscellany.pg.npz"
    counts = genremap.extract(path)
    assert (len(counts), counts.words.sum(), counts.fingerprint) == (27, 2770, FINGERPRINT)
    expected = {"and": 6, "the": 9, "works": 1, "wordNotInVocab": 23, "#lines": 22, "#stdev": 750}
    assert counts.to_frame().loc[12, list(expected)].to_dict() == expected
