from pathlib import Path, PurePosixPath, PureWindowsPath
from string import ascii_lowercase, digits
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genremap.core.ids import (
    clean_id,
    get_pairtree_directory,
    get_stubbytree_directory,
    is_hathi_id,
    is_record_number,
    unclean_id,
)

ALPHANUMERIC = ascii_lowercase + digits
ID_FORMS = [
    ("mdp.39015028036104", "mdp.39015028036104", "39/01/50/28/03/61/04", "31230"),
    ("uc1.$b650839", "uc1.$b650839", "$b/65/08/39", "$53"),
    (
        "loc.ark:/13960/t6737fd9d",
        "loc.ark+=13960=t6737fd9d",
        "ar/k+/=1/39/60/=t/67/37/fd/9d",
        "a+30679",
    ),
    ("miun.afa1796.0001.001", "miun.afa1796,0001,001", "af/a1/79/6,/00/01/,0/01", "a160,1"),
    ("ufl2.uf00103078_00001", "ufl2.uf00103078_00001", "uf/00/10/30/78/_0/00/01", "u03801"),
]
hathi_ids = st.builds(
    "{}{}.{}{}".format,
    st.sampled_from(ascii_lowercase),
    st.text(ALPHANUMERIC, min_size=1, max_size=3),
    st.text(ALPHANUMERIC + "$:/._-", max_size=20),
    st.sampled_from(ALPHANUMERIC),
)
name_fragments = st.sampled_from(
    [*'./\\:+=,^*%" \n\0é', "..", "mdp.", "^2b", "^20", "^c3", "^0a", "a", "hdl.handle.net/2027/"]
)
arbitrary_names = st.text() | st.lists(name_fragments, max_size=10).map("".join)


@pytest.mark.parametrize(("printed", "cleaned", "pairs", "stub"), ID_FORMS)
def test_id_forms_and_tree_directories(printed, cleaned, pairs, stub):
    namespace, _, local = cleaned.partition(".")
    assert (clean_id(printed), unclean_id(cleaned)) == (cleaned, printed)
    assert get_pairtree_directory(printed) == Path(namespace, "pairtree_root", pairs, local)
    assert get_stubbytree_directory(printed) == Path(namespace, stub)


def test_rare_characters_are_escaped():
    assert clean_id('abc.é"*') == "abc.^c3^a9^22^2a"
    assert unclean_id("abc.x^2by") == "abc.x+y"


@given(hathi_ids)
def test_all_forms_have_the_same_cleaned_id(printed):
    cleaned = clean_id(printed)
    assert unclean_id(cleaned) == printed
    for form in (
        cleaned,
        f" {printed}\r\n",
        f"https://hdl.handle.net/2027/{printed}?urlappend=%3Bseq=3",
        f"https://babel.hathitrust.org/cgi/pt?id={quote(printed)};seq=13",
        f"babel.hathitrust.org/cgi/pt?view=1up&id={printed}&seq=13",
    ):
        assert clean_id(form) == cleaned


@given(arbitrary_names | arbitrary_names.map("mdp.{}".format))
def test_clean_id_is_idempotent(name):
    assert clean_id(clean_id(name)) == clean_id(name)


@given(arbitrary_names | arbitrary_names.map("mdp.{}".format))
def test_cleaned_id_is_a_single_path_component(name):
    cleaned = clean_id(name)
    assert PurePosixPath(cleaned).parts == PureWindowsPath(cleaned).parts == (cleaned,)
    assert not cleaned.startswith(".") and "\0" not in cleaned
    assert ".." not in get_stubbytree_directory(name).parts


def test_non_hathitrust_names_are_unchanged():
    assert clean_id("Emma, vol. 2") == "Emma, vol. 2"
    assert not is_hathi_id("Emma, vol. 2")


def test_archive_id_keeps_its_dots():
    for form in ("in.ernet.dli.2015.1", "in.ernet,dli,2015,1"):
        assert clean_id(form) == "in.ernet.dli.2015.1"
    assert get_pairtree_directory("xy.a.b") == Path("xy", "pairtree_root", "a,/b", "a,b")


def test_record_numbers():
    assert is_record_number("008883512")
    assert is_record_number("https://catalog.hathitrust.org/Record/008883512?type=all")
    assert not is_record_number("39015028036104")
