"""Two tabs, a spreadsheet and server restarts, in any order, lose nothing that was acknowledged."""

from contextlib import closing, nullcontext
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import genremap
from genremap.batch.input_selection import InputSelection
from genremap.core.errors import InputError, OutputError
from genremap.corpus.audit import answer_log
from genremap.labels import store
from genremap.labels.store import LabelStore
from genremap.review.audit_session import AuditSession
from genremap.review.server import create_app
from genremap.review.volume_repository import VolumeRepository

PAGE_COUNT = 3
LABELS_URL, AUDIT_URL = "/api/labels?id=book", "/api/audit"
GENRE_BY_CELL = {"fic": "fiction", "yes": "poetry", "vdr": "drama", "hm": None, "": None}

tab_indices = st.integers(0, 1)
pages = st.integers(0, PAGE_COUNT - 1)
cell_edits = st.dictionaries(pages, st.sampled_from(list(GENRE_BY_CELL)), min_size=1)
faults = st.sampled_from([None, None, None, "lost response", "failed write"])


class ReviewMachine(RuleBasedStateMachine):
    """A tab is the state that it last received, with its undo stack, for each URL."""

    def __init__(self, directory, repository):
        super().__init__()
        self.repository = repository
        self.label_directory, self.sample_path = directory / "labels", directory / "sample.csv"
        self.acknowledged = {
            LABELS_URL: {str(page): "" for page in range(PAGE_COUNT)},
            AUDIT_URL: {f"book/{page}": None for page in range(PAGE_COUNT)},
        }
        self.saved_cells = dict.fromkeys(range(PAGE_COUNT), "")
        self.save_spreadsheet({}, range(PAGE_COUNT))
        self.restart_server()
        self.tab_states, self.undo_stacks = {}, {}

    @rule()
    def restart_server(self):
        session = AuditSession(self.sample_path)
        app = create_app(self.repository, LabelStore(self.label_directory), session)
        self.http = app.test_client()

    @rule(tab_index=tab_indices)
    def reopen_tab(self, tab_index):
        self.tab_states[tab_index, LABELS_URL] = self.http.get("/api/volume?id=book").json["labels"]
        self.tab_states[tab_index, AUDIT_URL] = self.http.get(AUDIT_URL).json
        self.undo_stacks |= {(tab_index, url): [] for url in self.acknowledged}

    @rule(tab_index=tab_indices)
    def poll_server(self, tab_index):
        for url, expected in self.acknowledged.items():
            body = {"target": self.tab_states[tab_index, url]["target"], "changes": []}
            self.tab_states[tab_index, url] = state = self.http.patch(url, json=body).json
            assert state["values"] == expected

    @rule(
        tab_index=tab_indices,
        edited_pages=st.just(range(PAGE_COUNT)) | st.sets(pages, min_size=1),
        code=st.sampled_from(["poe", "fic", ""]),
        fault=faults,
    )
    def label_pages(self, tab_index, edited_pages, code, fault):
        self.send_edit(tab_index, LABELS_URL, dict.fromkeys(map(str, edited_pages), code), fault)

    @rule(
        tab_index=tab_indices,
        page=pages,
        genre=st.sampled_from(["poetry", "fiction", ""]),
        fault=faults,
    )
    def answer_page(self, tab_index, page, genre, fault):
        rows = self.tab_states[tab_index, AUDIT_URL]["rows"]
        (row,) = (row for row in rows if row["page"] == page)
        answer = {"genre": genre, "replaces": row["cell"]}
        self.send_edit(tab_index, AUDIT_URL, {row["key"]: answer}, fault)

    @rule(tab_index=tab_indices, url=st.sampled_from([LABELS_URL, AUDIT_URL]), fault=faults)
    def undo_edit(self, tab_index, url, fault):
        if stack := self.undo_stacks[tab_index, url]:
            self.send_edit(tab_index, url, stack.pop(), fault)

    @initialize(typed_cells=cell_edits)
    def open_spreadsheet(self, typed_cells):
        self.save_spreadsheet(typed_cells, range(PAGE_COUNT))
        for tab_index in range(2):
            self.reopen_tab(tab_index)

    @rule(typed_cells=cell_edits, row_order=st.permutations(range(PAGE_COUNT)))
    def save_spreadsheet(self, typed_cells, row_order):
        """The spreadsheet was opened before any answer, and never reads the file again."""
        self.saved_cells |= typed_cells
        rows = (f"book,{page},poetry,{self.saved_cells[page]},early,9\n" for page in row_order)
        self.saved_text = "htid,page,genre,true_genre,period,period_pages\n" + "".join(rows)
        self.sample_path.write_text(self.saved_text)

    def send_edit(self, tab_index, url, values, fault):
        state = self.tab_states[tab_index, url]
        shown = {key: state["values"][key] for key in values}
        changes = [{"key": key, "value": values[key], "expected": shown[key]} for key in values]
        writer_module = store if url == LABELS_URL else answer_log
        failure = patch.object(
            writer_module, "write_bytes_atomically", side_effect=OutputError("x")
        )
        with failure if fault == "failed write" else nullcontext():
            response = self.http.patch(url, json={"target": state["target"], "changes": changes})
        if any(self.acknowledged[url][key] != shown[key] for key in values):
            assert response.status_code == 409
        elif fault == "failed write":
            assert response.status_code == 500
        else:
            assert response.status_code == 200
            self.acknowledged[url] |= values
            if fault != "lost response":
                state |= response.json | {"values": state["values"] | values}
                self.undo_stacks[tab_index, url].append(shown)

    @invariant()
    def check_labels(self):
        expected = [code or None for code in self.acknowledged[LABELS_URL].values()]
        stored = LabelStore(self.label_directory).read("book")
        assert (stored.labels if stored else [None] * PAGE_COUNT) == expected
        assert (self.label_directory / "book.map").exists() == (None not in expected)

    @invariant()
    def check_answers(self):
        assert self.sample_path.read_text() == self.saved_text
        rows = self.http.get(AUDIT_URL).json["rows"]
        for row in rows:
            cell, answer = self.saved_cells[row["page"]], self.acknowledged[AUDIT_URL][row["key"]]
            is_cell_new = cell and (not answer or cell != answer["replaces"])
            genres = {answer["genre"]} - {""} if answer else set()
            genres |= {GENRE_BY_CELL[cell]} if is_cell_new else set()
            if len(genres) > 1:
                assert f"“{cell}”" in row["conflict"] and answer["genre"] in row["conflict"]
            else:
                assert (row["conflict"], row["true_genre"]) == (None, next(iter(genres), None))
        self.check_audit_command(rows)

    def check_audit_command(self, rows):
        has_invalid_answer = any(row["answer"] == "hm" for row in rows)
        conflicts = [f"page {row['page']}: {row['conflict']}" for row in rows if row["conflict"]]
        outcomes = [row["is_correct"] for row in rows if row["is_correct"] is not None]
        if outcomes and not conflicts and not has_invalid_answer:
            expected = (len(outcomes), pytest.approx(sum(outcomes) / len(outcomes)))
            assert genremap.audit(self.sample_path).overall[:2] == expected
            return
        with pytest.raises(InputError) as error:
            genremap.audit(self.sample_path)
        assert has_invalid_answer or all(conflict in str(error.value) for conflict in conflicts)


def test_no_acknowledged_label_or_answer_is_lost_or_reverted(tmp_path, tmp_path_factory, write_zip):
    book = write_zip(tmp_path / "book.zip", [f"Page {page}." for page in range(PAGE_COUNT)])
    selection, model = InputSelection.from_arguments(book), genremap.load_model("paper")
    with closing(VolumeRepository(selection, model, LabelStore(tmp_path))) as repository:
        run_state_machine_as_test(
            lambda: ReviewMachine(tmp_path_factory.mktemp("review"), repository),
            settings=settings(max_examples=50, stateful_step_count=30),
        )
