from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genremap.core.counts import COUNTED_WORDS
from genremap.core.volume import Volume
from genremap.extraction.extractor import count_pages
from genremap.extraction.term_counts import count_terms, detect_long_s


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The ﬁrst, THE Emma's", "the first the emma"),
        ("any thing con-\ntinued", "anything continued"),
        ("tbe lov'd h.ouse color", "the loved house colour"),
        ("1848 xiv well-known-22", "arabic4digit romannumeral well known arabic2digit"),
        ("manœuvre λόγος λόγοι cafe\u0301s 😀", "manœuvre λόγος λόγοι cafés"),
        ("", ""),
    ],
)
def test_text_is_tokenized_and_repaired(text, expected):
    assert count_terms([text]) == Counter(expected.split())


def test_token_counts_give_the_same_terms_as_text():
    tokens = {"Tbe": 2, "whale": 2, ",": 1, "sea-side": 1, "1851": 1, "unused": 0}
    assert count_terms([tokens]) == count_terms(["Tbe whale, Tbe whale sea-side 1851"])
    assert count_terms([tokens, "the"])["the"] == 3


def test_long_s_is_repaired_only_in_volumes_that_have_it():
    text = "at the fame time they fay fuch things"
    assert detect_long_s(Volume("a", [text.encode()]))
    assert not detect_long_s(Volume("a", [b"the same fame, they say"]))
    assert count_terms([text], True)["same"] == count_terms([text], False)["fame"] == 1


def test_terms_agree_with_the_extractor(sample_pages):
    text = "\n".join(sample_pages)
    # A single page has no running header, which the extractor would weight.
    (expected,) = count_pages(Volume("a", [text.encode()])).words
    terms = count_terms([text])
    assert terms.total() == expected.sum()
    for word in ("the", "and", "which", "arabic2digit"):
        assert terms[word] == expected[COUNTED_WORDS.index(word)] > 0


@given(st.text("ab1-' .\nIİſﬃé中😀") | st.text())
def test_any_text_gives_terms_without_spaces(text):
    assert all(term and " " not in term and "\n" not in term for term in count_terms([text]))
