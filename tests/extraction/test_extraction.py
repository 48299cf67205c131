"""Test each rule of docs/counting.md on short texts with known counts."""

import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genremap.core.counts import COUNTED_WORDS, STRUCTURE
from genremap.core.volume import Volume
from genremap.extraction.extractor import count_pages


def count_texts(*pages):
    encoded = [page.encode() if isinstance(page, str) else page for page in pages]
    return count_pages(Volume("test.book", encoded))


def count_page_words(*pages, page=0):
    row = count_texts(*pages).words[page]
    return Counter({COUNTED_WORDS[column]: int(row[column]) for column in np.flatnonzero(row)})


def count_page_structure(text):
    return dict(zip(STRUCTURE, count_texts(text).structure[0].tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("king;queen:lord,lady”man", "king queen lord lady man"),
        ("king—queen--lord_lady", "king queen lord lady"),
        ("* -- ... king & (queen)!", "king queen"),
        ("The THE the tHe", "the the the wordNotInVocab"),
        ("“[King's]” 'tis don't don’t", "king tis don't don't"),
        ("LL.D. d.d", "ll.d. d.d."),
        ("I ii XIV cdXcix d", "i romannumeral romannumeral romannumeral d"),
        (
            "7 42 365 1851 10,000",
            "arabic1digit arabic2digit arabic3digit arabic4digit arabic5+digit",
        ),
        ("$1.50 £5 3s. 6d.", "arabicprice arabicprice arabicprice arabicprice"),
        ("8vo 4to 1st 12th", "8vo 4to wordNotInVocab arabic2digit"),
        ("any thing him self any man", "anything himself any man"),
        ("Govern-\nment and parlia ment", "government and parliament"),
        ("faid fhall tbe v/as Avhich", "said shall the was which"),
        ("ſhall ﬁrﬅ oﬃce", "shall first office"),
        ("lov'd o'er heav'n", "loved over heaven"),
        ("sword-hand xqz-zqx", "sword hand wordNotInVocab"),
        ("ki^ng", "king"),
        ("honor favor shew", "honour favour show"),
        ("Margaret THOMAS Will May Mark", "personalname personalname will may mark"),
        ("London ENGLAND london", "placename placename wordNotInVocab"),
        ("Zorbulent Zorb ZORBULENT Lantern", "propernoun" + " wordNotInVocab" * 3),
        ("<div class=king>\nqueen", "queen"),
        ("с С", "с с"),
        ("any * thing any ;thing,king", "anything anything king"),
        ("king,Govern-\n\n. ment,queen", "king government queen"),
    ],
)
def test_word_counts(text, expected):
    assert count_page_words(text) == Counter(expected.split())


def test_long_s_is_corrected_by_context_only_if_detected():
    phrase = "at the fame time they left"
    assert count_page_words(phrase, "I fay, I fee")["same"] == 1
    assert count_page_words(phrase, "I fay, I fee")["left"] == 1
    assert count_page_words(phrase, "I say, I see")["fame"] == 1
    assert count_page_words("a loud found and they found", "I fay").keys() >= {"found"}
    assert count_page_words("wealth and fame and power", "I fay")["fame"] == 1


def test_heading_bonus_is_added_once_per_page():
    pages = [
        "12 INDEX. INDEX.\nalpha beta",
        "nothing alike here\nwhatever",
        "INDEX. lNDEX. 14\ngamma",
    ]
    assert count_page_words(*pages)["index"] == 2 + 2
    assert count_page_words(*pages, page=2)["index"] >= 1 + 2
    distant_pages = [pages[0], "first filler", "another kind of page", pages[2]]
    assert count_page_words(*distant_pages)["index"] == 2
    low_header_pages = ["one line of text\nand a second\nINDEX OF NAMES", "INDEX OF NAMES"]
    assert count_page_words(*low_header_pages)["index"] == 1


def test_structural_counts():
    lines = ["Ant. Is it so?", "Adam, I say!", "", "Cat and “dog”", 'Bread, "12",', "x", "be A 7"]
    lengths = [len(line) for line in lines if line]
    assert count_page_structure("\n".join(f"  {line} " for line in [*lines, "<pb>"])) == {
        "#lines": 7,
        "#textlines": 5,
        "#caplines": 4,
        "#maxinitial": 2,
        "#maxpair": 4,
        "#sequentialcaps": 2,
        "#commas": 3,
        "#periods": 1,
        "#exclamationpoints": 1,
        "#questionmarks": 1,
        "#quotations": 4,
        "#endwpunct": 4,
        "#endwnumeral": 1,
        "#startwname": 1,
        "#startwrubric": 1,
        "#allcapswords": 2,
        "#stdev": int(100 * statistics.pstdev(lengths)),
    }


def test_startwname_counts_initial_names():
    assert (
        count_page_structure("Sir John\nMrs. Grey\nZorb. Yes\nMary\nThe end\nzorb")["#startwname"]
        == 4
    )


EDGE_CASE_TEXT = st.text("abfsSIAV'-,.;:<>_—”ſﬃ é中1$\n\t\0", max_size=60)


@given(st.lists(st.binary(max_size=80) | EDGE_CASE_TEXT.map(str.encode), min_size=1, max_size=5))
def test_any_bytes_are_counted_within_their_own_page(pages):
    counts = count_texts(*pages)
    assert np.isfinite(counts.structure).all()
    for page, total, row in zip(pages, counts.page_word_counts, counts.structure, strict=True):
        assert total <= len(page)
        assert np.array_equal(row, count_texts(page).structure[0])


@given(EDGE_CASE_TEXT)
def test_punctuation_and_line_counts_match_str_methods(text):
    lines = [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []
    lines = [line for line in lines if not (line.startswith("<") and line.endswith(">"))]
    structure = count_page_structure(text)
    assert structure["#lines"] == len(lines)
    assert structure["#commas"] == "".join(lines).count(",")
    assert structure["#caplines"] == sum(line[:1].isupper() for line in lines)


@given(EDGE_CASE_TEXT)
def test_spacing_does_not_change_words(text):
    assert count_page_words(text.replace(" ", " \u00a0\t")) == count_page_words(text)


def test_chunks_that_start_alike_are_cached_separately():
    text = "12 12\0\0\0\0 government governments12345678 government7 London london\n"
    expected = Counter(arabic2digit=1, government=2, placename=1, wordNotInVocab=2)
    expected["arabic5+digit"] = 1
    assert count_page_words(text * 3) == expected + expected + expected


def test_threads_count_independently():
    pages = [" ".join(COUNTED_WORDS[start::7] * 20) for start in range(7)] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_page_words, pages)) == list(map(count_page_words, pages))
