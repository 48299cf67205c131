"""Answering a corpus's sample through the review server."""

from contextlib import closing

import pandas as pd
import pytest
from factories.maps import write_map
from factories.paths import STORED_DIRECTORY

import genremap
from genremap.batch.input_selection import InputSelection
from genremap.core.errors import InputError, OutputError
from genremap.core.volume import compute_fingerprint
from genremap.corpus.audit.answer_log import BrowserAnswer
from genremap.labels.store import LabelStore
from genremap.review.audit_session import AuditSession
from genremap.review.editing import Change, ChangeRequest, ConflictError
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


def save_answer(session, key, genre, expected=None):
    changes = [Change(key, BrowserAnswer(genre, ""), expected and BrowserAnswer(expected, ""))]
    return session.apply_changes(ChangeRequest(session.get_state()["target"], changes))


def test_an_answer_replaces_only_the_expected_answer_and_leaves_the_table(corpus):
    session, original = AuditSession(corpus), (corpus / "sample.csv").read_bytes()
    save_answer(session, "7/1", "poetry")
    assert save_answer(session, "7/2", "fiction")["estimate"]["precision"] == 0.5
    for key in ("7/1", "7/9"):
        with pytest.raises(ConflictError, match="Another tab"):
            save_answer(session, key, "drama")
    with pytest.raises(InputError, match="not a valid answer"):
        save_answer(session, "7/0", "=1+1")
    with pytest.raises(ConflictError, match="another sample"):
        session.apply_changes(ChangeRequest("another sample", []))
    save_answer(session, "7/1", "", expected="poetry")
    assert genremap.audit(corpus).overall[:2] == (1, 1)
    assert (corpus / "sample.csv").read_bytes() == original


def test_overwriting_the_corpus_never_deletes_the_log(corpus, tmp_path):
    save_answer(AuditSession(corpus), "7/1", "poetry")
    with pytest.raises(OutputError, match=r"sample\.answers\.jsonl"):
        genremap.build_corpus(tmp_path / "maps", "fiction", corpus, overwrite=True)
    assert genremap.audit(corpus).overall.checked_count == 1


@pytest.mark.parametrize("content", ['{"format":2}\n', '{"format":1,"htid":"00'])
def test_an_unreadable_log_is_never_overwritten(corpus, content):
    session = AuditSession(corpus)
    request = ChangeRequest(session.get_state()["target"], [Change("7/1", None, None)])
    session.log_path.write_text(content)
    with pytest.raises(InputError, match=r"answers\.jsonl cannot be read"):
        session.apply_changes(request)
    assert session.log_path.read_text() == content


@pytest.mark.parametrize(
    ("encoding", "delimiter", "newline"),
    [
        ("utf-8-sig", ",", "\r\n"),
        ("cp1252", ";", "\r\n"),
        ("utf-16", "\t", "\r\n"),
        ("utf-8", ",", "\r"),
    ],
)
def test_a_sheet_is_merged_however_it_was_saved(tmp_path, encoding, delimiter, newline):
    def encode_sheet():
        lines = [
            "Thérèse's audit",
            "HTID,Page,genre,True Genre,period,period_pages,,notes,",
            "",
            'a,1.204,fiction,,undated,9,café,"faint\nand ""torn""",=A1',
            'a,2,fiction,yes,undated,9,"naïve",,',
            "Total,2",
            "a,3,fiction,,undated,9,,,œuvre",
        ]
        return newline.join(lines).replace(",", delimiter).encode(encoding)

    (path := tmp_path / "sample.csv").write_bytes(encode_sheet())
    session = AuditSession(path)
    save_answer(session, "a/1204", "drama")
    save_answer(session, "a/3", "poetry")
    assert genremap.audit(path).to_frame()["true_genre"].tolist() == ["drama", "fiction", "poetry"]
    assert path.read_bytes() == encode_sheet()


def test_invalid_cells_are_warnings_and_block_no_answer(tmp_path):
    rows = ["a,1,poetry,perhaps,early,9", "a,2,poetry,,early,9", "b,5,poetry,,late,9"]
    (path := tmp_path / "sample.csv").write_text("\n".join([HEADER, *rows]))
    state = save_answer(AuditSession(path), "a/2", "poetry")
    assert [row["answer"] for row in state["rows"]] == ["perhaps", "poetry", ""]
    assert state["estimate"]["precision"] == 1
    assert "does not cover late" in state["warnings"][0]
    assert "a, page 1: true_genre is 'perhaps'" in state["warnings"][1]


@pytest.mark.parametrize(("last_column", "expected"), [("draw_order", [8, 9, 7]), ("x", [7, 8, 9])])
def test_rows_are_in_drawn_order_or_else_file_order(tmp_path, last_column, expected):
    rows = [f"a,{page},poetry,,early,9,{order}" for page, order in ((7, 10), (8, 1), (9, 2))]
    (path := tmp_path / "sample.csv").write_text("\n".join([f"{HEADER},{last_column}", *rows]))
    assert [row["page"] for row in AuditSession(path).get_state()["rows"]] == expected


def test_a_sample_saved_as_a_workbook_shares_the_log(corpus):
    save_answer(AuditSession(corpus), "7/1", "poetry")
    pd.read_csv(corpus / "sample.csv").to_excel(workbook := corpus / "sample.xlsx", index=False)
    assert save_answer(AuditSession(workbook), "7/2", "fiction")["estimate"]["precision"] == 0.5


@pytest.mark.parametrize("name", ["corpus_format_1", "corpus_format_2"])
def test_an_audit_begun_in_an_earlier_release_continues(tmp_path, name):
    # Earlier releases stored the browser's answers in the table.
    path = (STORED_DIRECTORY / name).copy_into(tmp_path) / "sample.csv"
    path.write_text(path.read_text("utf-8").replace("poetry,,", "poetry,drama,", 1), "utf-8")
    session = AuditSession(path.parent)
    first_row, second_row, *_ = session.get_state()["rows"]
    assert first_row["true_genre"] == "drama"
    save_answer(session, second_row["key"], "poetry")
    assert genremap.audit(path).overall[:2] == (2, 0.5)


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
