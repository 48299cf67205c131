"""Extracted Features and page counts."""

import bz2
import json
import re

import numpy as np
import pytest
from factories.volumes import (
    RELEASES,
    build_extracted_features,
    build_features_section,
    get_read_error,
    read_volume,
    write_file,
    write_json,
)
from hypothesis import given
from hypothesis import strategies as st

import genremap
from genremap.core.counts import (
    MISSING_FEATURES_BY_SOURCE,
    STRUCTURE,
    STRUCTURE_COLUMN,
    WORD_COLUMN,
)
from genremap.core.volume import Record
from genremap.io.limits import MAX_PAGES
from genremap.readers.page_counts import format_page_counts
from genremap.sources.loader import read_content

PAGES = [
    "“I'll go,” said Mary's FRIEND (in London) — “and you?”\n\nWe don't know. I'm sure we can't!\n",
    "",
    "So he won't, and did not,\nand so on for 12\nAnd we've done\n",
]


def get_missing_features(counts):
    missing = np.isnan(counts.structure).any(axis=0)
    return {name for name, is_missing in zip(STRUCTURE, missing, strict=True) if is_missing}


@pytest.mark.parametrize("release", RELEASES)
def test_features_count_as_their_text_does(tmp_path, release):
    counts = genremap.extract(
        write_json(tmp_path / "a.json.bz2", build_extracted_features(PAGES, release))
    )
    expected = genremap.extract(PAGES).mask_features(MISSING_FEATURES_BY_SOURCE["ef"])
    np.testing.assert_array_equal(counts.words, expected.words)
    np.testing.assert_array_equal(counts.structure, expected.structure)
    assert (counts.id, counts.words[0, WORD_COLUMN["don't"]]) == ("mdp.1", 1)


def test_tokens_are_as_printed_without_headers(tmp_path):
    document = build_extracted_features(["(I don't) do “it”"])
    page = document["features"]["pages"][0]
    page["header"], page["footer"] = (
        build_features_section("INDEX Index"),
        build_features_section("7"),
    )
    page["body"]["capAlphaSeq"] = 3
    path = write_json(tmp_path / "a.json", document)
    assert read_volume(path).get_tokens(0) == {
        "(": 1,
        "I": 1,
        "don't": 1,
        ")": 1,
        "do": 1,
        '"': 2,
        "it": 1,
    }
    counts = genremap.extract(path)
    assert counts.words[0, WORD_COLUMN["index"]] == 2 + 2
    assert counts.words[0, WORD_COLUMN["arabic1digit"]] == 1
    assert counts.structure[0, STRUCTURE_COLUMN["#sequentialcaps"]] == 2
    assert counts.structure[0, STRUCTURE_COLUMN["#caplines"]] == 1


@given(
    st.dictionaries(
        st.text('ab"\\{}:,1 é😀\t'), st.dictionaries(st.text('N"1'), st.integers(1, 999))
    ),
    st.booleans(),
    st.sampled_from([None, 1]),
)
def test_any_token_is_read_as_json_has_it(tmp_path_factory, token_counts, ascii_only, indent):
    document = build_extracted_features(["x"])
    document["features"]["pages"][0]["body"]["tokenPosCount"] = token_counts
    path = tmp_path_factory.getbasetemp() / "tokens.json"
    write_json(path, document, ensure_ascii=ascii_only, indent=indent)
    assert read_volume(path).get_tokens(0) == {
        key: sum(tags.values()) for key, tags in token_counts.items() if tags
    }


def test_fingerprint_ignores_page_order_and_json_layout(tmp_path):
    document = build_extracted_features(PAGES * 4)
    original = read_volume(write_json(tmp_path / "a.json.bz2", document))
    document["features"]["pages"].reverse()
    path = write_json(tmp_path / "a.json", document, indent=2, ensure_ascii=False)
    reread = read_volume(
        write_file(path, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    )
    assert reread.fingerprint == original.fingerprint
    assert reread.pagination.sequence == list(range(1, 13))
    assert (
        read_volume(write_json(path, build_extracted_features(PAGES[::-1] * 4))).fingerprint
        != original.fingerprint
    )


def test_api_reply_is_unwrapped(tmp_path):
    document = build_extracted_features(PAGES, title="T")
    expected = read_content("a.json", json.dumps(document).encode())
    write_json(tmp_path / "reply.json", {"code": 200, "data": document})
    volume = read_volume(tmp_path)
    assert (volume.id, volume.record.title) == ("mdp.1", "T")
    assert volume.fingerprint == expected.fingerprint


@pytest.mark.parametrize("escape", ["\\n", "\\u000A"])
def test_newline_in_a_token_becomes_a_space(escape):
    text = json.dumps(build_extracted_features(["first second"]))
    text = text.replace("first", f"a{escape}b").replace("second", "c\\\\n")
    assert read_content("a.json", text.encode()).get_tokens(0) == {"a b": 1, "c\\n": 1}


@pytest.mark.parametrize("padding", [b"", b"\0" * 5000, b"BZh9", b"\n"], ids=range(4))
def test_bzip2_padding_is_ignored_silently(capfd, padding):
    # The end marker of a stream can be at any of eight bit offsets.
    for page_count in range(1, 20):
        text = json.dumps(build_extracted_features(["a"] * page_count)).encode()
        streams = bz2.compress(text[:50]) + bz2.compress(text[50:])
        assert len(read_content("a.json.bz2", streams + padding)) == page_count
    assert capfd.readouterr().err == ""


def test_truncated_second_bzip2_stream_is_refused(tmp_path):
    path = tmp_path / "a.txt.bz2"
    path.write_bytes(bz2.compress(b"one half") + bz2.compress(b"the other half")[:-12])
    assert "truncated" in get_read_error(path)


def test_real_features_of_release_2_5(data):
    volumes = [read_volume(path) for path in sorted(data.glob("format-samples/*.json.bz2"))]
    assert [volume.id for volume in volumes] == ["mdp.39015046852540", "mdp.39015078788448"]
    for volume in volumes:
        assert volume.record.title and volume.line_ends
        assert genremap.extract(volume).words[:, WORD_COLUMN["the"]].sum() > len(volume)


def test_volume_of_null_sections(tmp_path):
    assert genremap.classify(
        write_json(tmp_path / "a.json", build_extracted_features(["", ""]))
    ).out_of_scope


def build_partial_features(keys):
    document = build_extracted_features(PAGES, "1.2")
    for page in document["features"]["pages"]:
        for name in ("header", "body", "footer"):
            page[name] = {key: page[name][key] for key in keys}
    return document


def test_basic_with_and_without_advanced(tmp_path):
    expected = genremap.extract(
        write_json(tmp_path / "whole.json", build_extracted_features(PAGES, "1.2"))
    )
    line_ends = build_partial_features(["beginLineChars", "endLineChars"])
    line_ends["features"]["pages"].reverse()
    advanced = write_json(tmp_path / "a" / "mdp.1.advanced.json.bz2", line_ends)
    assert "put its basic file beside it" in get_read_error(advanced)
    tokens = build_partial_features(["lineCount", "emptyLineCount", "tokenPosCount"])
    basic = write_json(tmp_path / "a" / "mdp.1.basic.json.bz2", tokens)
    for path in (basic, advanced, tmp_path / "a"):
        np.testing.assert_array_equal(genremap.extract(path).structure, expected.structure)
    line_ends["features"]["pages"].pop()
    assert "same pages" in get_read_error(write_json(advanced, line_ends))
    advanced.unlink()
    assert get_missing_features(genremap.extract(basic)) == set(
        MISSING_FEATURES_BY_SOURCE["ef-basic"]
    )
    assert get_missing_features(expected) == set(MISSING_FEATURES_BY_SOURCE["ef"])


def test_metadata_of_old_and_new_releases(tmp_path):
    old = build_extracted_features(
        PAGES, "1.5", title="T", names=["A ", "B"], pubDate="1891", genre=["not fiction"]
    )
    assert read_volume(write_json(tmp_path / "a.json", old)).record == Record(
        "T", "A", 1891, frozenset({"NotFiction"}), startdate="1891"
    )
    uris = [f"http://id.loc.gov/vocabulary/marcgt/{code}" for code in ("doc", "nov")]
    for genre in (uris[1], [*uris, "urn:uuid:1"]):
        new = build_extracted_features(PAGES, contributor={"name": "A"}, pubDate=9999, genre=genre)
        assert read_volume(write_json(tmp_path / "a.json", new)).record == Record(
            "", "A", 0, frozenset({"Novel"}), startdate="9999"
        )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("_v_3.0", "_v_4.0", "_v_4.0, is not one that genremap knows"),
        ('"features"', '"other"', "not Extracted Features"),
        ("00000002", "00000001", "same sequence number"),
        ("00000002", "two", "not Extracted Features"),
        *[('"NN": 1', f'"NN": {n}', "not a whole number") for n in (-1, 1.5, '"1"', 10**30, [1])],
        ("]}}", "", "truncated"),
        ('"pages": [', '"pages": [' + '{"seq": 1},' * MAX_PAGES, "30,000 pages"),
        ("mdp.1", "mdp." + "1" * 300, "longer than 200 bytes"),
    ],
    ids=range(12),
)
def test_invalid_features_are_refused(tmp_path, old, new, cause):
    path = write_json(tmp_path / "a.json", build_extracted_features(PAGES))
    assert cause in get_read_error(write_file(path, path.read_text().replace(old, new)))


@pytest.mark.parametrize("volume_id", ["../../out", "mdp.../../out", "/out", "..\\out"])
def test_id_in_a_file_stays_in_the_output_directory(tmp_path, run, volume_id):
    path = write_json(tmp_path / "a.json", build_extracted_features(PAGES, volume_id=volume_id))
    run("extract", path, "-o", tmp_path / "a" / "b")
    assert [found.parent for found in tmp_path.rglob("*.pg.tsv")] == [tmp_path / "a" / "b"]


def test_page_counts_round_trip(tmp_path):
    path = write_json(tmp_path / "a.json", build_extracted_features(PAGES, genre="fiction"))
    counts = genremap.extract(path)
    reread = read_volume(write_file(tmp_path / "mdp.1.pg.tsv.gz", format_page_counts(counts)))
    np.testing.assert_array_equal(reread.words, counts.words)
    np.testing.assert_array_equal(reread.structure, counts.structure)
    assert reread.flags["#metaFiction"] and not reread.flags["#metaPoetry"]


COUNTS = '-1\t#metaDrama\t0\n0\tthe\t3\n0\tnull\t1\n0\t"\t1\n0\t#noise\t9\n1\t#textlines\t2\n'


@pytest.mark.parametrize(
    "text",
    [
        COUNTS,
        "\ufeff" + COUNTS.replace("\n", "\r\n"),
        COUNTS.encode("utf-16"),
        COUNTS.replace("\n", "\r"),
        COUNTS.replace("\n", "\n\n") + "\t\t\n",
        "My counts\npage\tfeature\tcount\n" + COUNTS,
        COUNTS.replace("\n", "\t\t\n"),
        COUNTS.replace("\t", " \t "),
        COUNTS.replace("the", '"the"').replace("#textlines", '"#textlines"'),
        re.sub(r"[^\t\n]+", lambda cell: '"' + cell[0].replace('"', '""') + '"', COUNTS),
    ],
    ids=range(10),
)
def test_page_counts_saved_by_editors_and_spreadsheets(tmp_path, text):
    counts = read_volume(write_file(tmp_path / "a.pg.tsv", text))
    assert counts.page_word_counts.tolist() == [5, 0]
    assert counts.words[0, WORD_COLUMN["the"]] == 3
    assert counts.structure[1, STRUCTURE_COLUMN["#textlines"]] == 2
    assert counts.record.genre_tags == {"Drama"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("-1\t#metaDrama\t0\n", "no pages"),
        ("0,the,3\n", "separated by tabs"),
        ("0\tthe\t3\n1\tthe", "separated by tabs"),
        ("7\t0\tthe\t3\n", "separated by tabs"),
        ("0\tthe\t3\t4\n", "separated by tabs"),
        ("0\tthe\t-3\n", "negative"),
        ("0\t#stdev\t1.200\n", "not whole"),
        ("−1\t#metaDrama\t0\n0\tthe\t3\n", "page number"),
        ("999999999\tthe\t3\n", "30,000 pages"),
    ],
)
def test_invalid_page_counts_are_refused(tmp_path, text, cause):
    assert cause in get_read_error(write_file(tmp_path / "a.pg.tsv", text))


def test_real_features_agree_with_the_labelled_counts(data):
    name = "mdp.39015063872017"
    ours = genremap.extract(data / "extracted-features" / "1.5" / f"{name}.json.bz2").words[:509]
    theirs = genremap.extract(data / "training" / "pagefeatures" / f"{name}.pg.tsv.gz").words
    assert np.minimum(ours, theirs).sum() / theirs.sum() > 0.9
    assert ours.sum() / theirs.sum() == pytest.approx(1, abs=0.05)
