"""Answering a corpus's sample through the review server."""

from contextlib import closing

import pytest
from factories.maps import write_map

import genremap
from genremap.batch.input_selection import InputSelection
from genremap.core.errors import InputError, OutputError
from genremap.core.volume import compute_fingerprint
from genremap.labels.store import LabelStore
from genremap.review.audit_session import AuditSession
from genremap.review.editing import Change, ChangeRequest, TargetMismatchError
from genremap.review.volume_repository import VolumeRepository

PAGES = ["=It, was", "a dark", "night."]
HEADER = "htid,page,genre,true_genre,period,period_pages"


@pytest.fixture
def corpus(tmp_path):
    fingerprint = compute_fingerprint(page.encode() for page in PAGES)
    write_map(
        tmp_path / "maps", "007", ["fic"] * 3, title='="Née", a tale', fingerprint=fingerprint
    )
    genremap.build_corpus(tmp_path / "maps", "fiction", tmp_path / "corpus")
    return tmp_path / "corpus"


def save_answer(session, key, answer, expected=""):
    changes = [Change(key, answer, [expected])]
    return session.apply_changes(ChangeRequest(session.get_state()["target"], changes))


def test_an_answer_changes_one_cell_and_replaces_only_the_expected_answer(corpus):
    session, original = AuditSession(corpus), (corpus / "sample.csv").read_bytes()
    save_answer(session, "7/1", "poetry")
    assert save_answer(session, "7/2", "fiction")["estimate"]["precision"] == 0.5
    assert save_answer(session, "7/1", "drama")["values"]["7/1"] == "poetry"
    with pytest.raises(InputError, match="not a valid answer"):
        save_answer(session, "7/0", "=1+1")
    with pytest.raises(TargetMismatchError):
        session.apply_changes(ChangeRequest("another sample", [Change("7/0", "drama", [""])]))
    save_answer(session, "7/1", "", expected="poetry")
    save_answer(session, "7/2", "", expected="fiction")
    assert (corpus / "sample.csv").read_bytes() == original


@pytest.mark.parametrize(
    ("encoding", "delimiter", "newline"),
    [
        ("utf-8-sig", ",", "\r\n"),
        ("cp1252", ";", "\r\n"),
        ("utf-16", "\t", "\r\n"),
        ("utf-8", ",", "\r"),
    ],
)
def test_a_sheet_keeps_every_other_byte(tmp_path, encoding, delimiter, newline):
    def encode_sheet(first_answer, last_answer):
        lines = [
            "Thérèse's audit",
            "HTID,Page,genre,True Genre,period,period_pages,,notes,",
            "",
            f'a,1.204,fiction,{first_answer},undated,9,café,"faint\nand ""torn""",=A1',
            'a,2,fiction,yes,undated,9,"naïve",,',
            "Total,2",
            f"a,3,fiction,{last_answer},undated,9,,,œuvre",
        ]
        return newline.join(lines).replace(",", delimiter).encode(encoding)

    (path := tmp_path / "sample.csv").write_bytes(encode_sheet("", ""))
    session = AuditSession(path)
    save_answer(session, "a/1204", "drama")
    save_answer(session, "a/3", "poetry")
    assert path.read_bytes() == encode_sheet("drama", "poetry")
    assert list(tmp_path.iterdir()) == [path]


def test_invalid_cells_are_warnings_and_block_no_answer(tmp_path):
    rows = ["a,1,poetry,perhaps,early,9", "a,2,poetry,,early,9", "b,5,poetry,,late,9"]
    (path := tmp_path / "sample.csv").write_text("\n".join([HEADER, *rows]))
    state = save_answer(AuditSession(path), "a/2", "poetry")
    assert state["values"] == {"a/1": "perhaps", "a/2": "poetry", "b/5": ""}
    assert state["estimate"]["precision"] == 1
    assert "does not cover late" in state["warnings"][0]
    assert "a, page 1: true_genre is 'perhaps'" in state["warnings"][1]


@pytest.mark.parametrize(("last_column", "expected"), [("draw_order", [8, 9, 7]), ("x", [7, 8, 9])])
def test_rows_are_in_drawn_order_or_else_file_order(tmp_path, last_column, expected):
    rows = [f"a,{page},poetry,,early,9,{order}" for page, order in ((7, 10), (8, 1), (9, 2))]
    (path := tmp_path / "sample.csv").write_text("\n".join([f"{HEADER},{last_column}", *rows]))
    assert [row["page"] for row in AuditSession(path).get_state()["rows"]] == expected


def test_a_sample_with_another_extension_is_refused(corpus):
    with pytest.raises(OutputError, match="use the extension"):
        AuditSession((corpus / "sample.csv").copy(corpus / "sample.ods"))


def test_a_page_is_shown_only_from_the_sampled_scan(corpus, tmp_path, write_zip):
    def get_last_page(pages):
        path = write_zip(tmp_path / "007.zip", pages)
        selection = InputSelection.from_arguments(path, None, (), None)
        repository = VolumeRepository(
            selection, genremap.load_model(), LabelStore(tmp_path / "labels")
        )
        with closing(repository):
            # "7" is the id as a spreadsheet saves it.
            return AuditSession(corpus).get_page(repository, "7", 2)

    assert get_last_page(PAGES) == "night."
    with pytest.raises(InputError, match="another scan"):
        get_last_page(PAGES[::-1])
