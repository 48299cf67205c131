"""The review server's HTTP API."""

import gzip
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from urllib.request import Request, urlopen

import pandas as pd
import psutil
import pytest

import genremap
from genremap.batch.input_selection import InputSelection
from genremap.core.errors import OutputError
from genremap.core.volume import compute_fingerprint
from genremap.labels import store
from genremap.labels.store import LabelStore
from genremap.pages.registry import RECIPES
from genremap.review import volume_list, volume_repository
from genremap.review.descriptions import describe_feature
from genremap.review.server import create_app
from genremap.review.volume_repository import VolumeRepository

PAGES = ["A page of the book, and it was number one.", "The second page.", "The end."]


class ApiClient:
    def __init__(self, inputs, labels, maps=None, wait=True, **selection_options):
        selection = InputSelection.from_arguments(inputs, **selection_options)
        label_store = LabelStore(labels)
        self.repository = VolumeRepository(selection, genremap.load_model(), label_store, maps)
        self.http = create_app(self.repository, label_store).test_client()
        if wait:
            self.repository.wait_until_mapped()

    def get(self, path, status_code=200, **query):
        response = self.http.get(f"/api/{path}", query_string=query)
        assert response.status_code == status_code, response.text
        return response.json

    def get_state(self, id="book"):
        return self.get("volume", id=id)["labels"]

    def get_labels(self):
        return list(self.get_state()["values"].values())

    def save_labels(self, codes, state=None, status_code=200, id="book", **headers):
        """Send `codes`, by page, as a tab that loaded `state` would."""
        state = state or self.get_state(id)
        changes = [
            {"key": str(page), "value": code, "expected": state["values"].get(str(page), "")}
            for page, code in (codes.items() if isinstance(codes, dict) else enumerate(codes))
        ]
        body = {"target": state["target"], "changes": changes}
        response = self.http.patch(
            "/api/labels", query_string={"id": id}, json=body, headers=headers
        )
        assert response.status_code == status_code, response.text
        return response.json

    def list_keys(self, **query):
        return [row["key"] for row in self.get("volumes", **query)["rows"]]


@pytest.fixture
def books(tmp_path, write_zip):
    return write_zip(tmp_path / "books" / "book.zip", PAGES).parent


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels"


@pytest.fixture
def client(books, labels):
    return ApiClient(books, labels)


@pytest.fixture
def library(books, write_zip, sample_pages):
    for name, first, last in (("tale", 7, 11), ("poems", 11, 16), ("all", 0, 27)):
        write_zip(books / f"{name}.zip", sample_pages[first:last] * 3)
    return books


@pytest.fixture
def mapped_ids(monkeypatch):
    """The ids of the volumes that the repository maps."""
    ids, map_volume = [], volume_repository.map_volume

    def record_and_map(counts, model):
        ids.append(counts.id)
        return map_volume(counts, model)

    monkeypatch.setattr(volume_repository, "map_volume", record_and_map)
    return ids


def test_a_volume_comes_with_its_text_and_the_map_that_classify_gives(sample, sample_pages, labels):
    client, expected = ApiClient(sample, labels), genremap.classify(sample)
    volume = client.get("volume", id=expected.id)
    assert volume["pages"] == list(sample_pages)
    assert volume["genres"] == expected.genres
    assert volume["probabilities"][8] == pytest.approx(expected.probabilities[8], abs=1e-3)


def test_reasons_are_those_of_explain_with_synonyms_summed(sample, labels):
    response = ApiClient(sample, labels).get("reasons", id="sample.miscellany", page=8)
    reasons = genremap.explain(sample, 8).reasons
    for side, sign in (("supporting", 1), ("opposing", -1)):
        effects = [sign * item["effect"] for item in response[side]]
        assert effects == sorted(effects, reverse=True)
        assert min(effects) > 0
        for item in response[side]:
            expected = sum(
                reason.effect
                for reason in reasons
                if describe_feature(reason.feature, reason.level) == item["description"]
            )
            assert item["effect"] == pytest.approx(expected)


def test_reasons_say_when_other_pages_decided_the_genre(tmp_path, labels, write_zip, sample_pages):
    book = write_zip(tmp_path / "book.zip", [*sample_pages[7:11] * 3, "", *sample_pages[7:11] * 3])
    client = ApiClient(book, labels)
    notes = [client.get("reasons", id="book", page=page)["context_note"] for page in range(25)]
    assert notes == [genremap.explain(book, page).context_note for page in range(25)]
    assert None in notes and any(notes)


@pytest.mark.parametrize(
    ("feature", "level", "expected"),
    [
        ("typeTokenSqrd", "high", "a varied vocabulary"),
        ("posInVol", "absent", "early in the book"),
        ("quotationsNorm", "absent", "no quotation marks"),
        ("doth", "high", "“doth” more than usual"),
    ],
)
def test_features_are_described_in_plain_english(feature, level, expected):
    assert describe_feature(feature, level) == expected


@pytest.mark.parametrize("name", RECIPES)
def test_every_structural_feature_has_a_description(name):
    for feature in genremap.load_model(name).pages.scorer.structural_names:
        # A feature without a description is quoted as a word.
        assert f"“{feature}”" not in describe_feature(feature, "high")


def test_page_counts_are_shown_as_words(books, labels, tmp_path):
    genremap.extract_all(books, tmp_path / "counts", jobs=1)
    client = ApiClient(tmp_path / "counts", labels)
    volume = client.get("volume", id="book")
    assert {"the": 1, "was": 1}.items() <= dict(volume["pages"][0]).items()
    assert not volume["has_lines"]
    assert "no lines" in client.get("lines", 400, id="book")["error"]


def test_extracted_features_are_shown_as_word_counts(data, labels):
    path = next(data.glob("extracted-features/**/nyp.33433074811310*"))
    page = ApiClient(path, labels).get("volume", id="nyp.33433074811310")["pages"][100]
    counts = [count for _, count in page]
    assert dict(page)["the"] > 1
    assert counts == sorted(counts, reverse=True)


def test_only_a_volume_with_every_page_confirmed_has_a_map_file(client, labels):
    assert client.get_labels() == [""] * 3
    client.save_labels(["title", "fic"])
    assert not list(labels.rglob("*.map"))
    client.save_labels({2: "ads"})
    assert (labels / "book.map").read_text() == "0\ttitle\n1\tfic\n2\tads\n"
    client.save_labels({1: ""})
    assert not list(labels.rglob("*.map"))
    assert client.get_labels() == ["title", "", "ads"]


def test_changes_merge_by_page_and_a_conflict_refuses_the_whole_edit(client, labels):
    stale_state = client.get_state()
    client.save_labels({0: "fic"})
    response = client.save_labels({0: "dra", 2: "dra"}, stale_state, status_code=409)
    assert "(pages: 0)" in response["error"]
    state = client.save_labels({1: "poe"}, stale_state)
    assert list(state["values"].values()) == client.get_labels() == ["fic", "poe", ""]
    (labels / "book.map").write_text("0 non\n1 non\n2 non")
    client.save_labels({0: "", 1: "dra", 2: "dra"}, state, status_code=409)
    assert client.get_labels() == ["non"] * 3


def test_changes_apply_after_a_restart_with_the_same_directory_only(
    client, books, labels, tmp_path
):
    state = client.get_state()
    ApiClient(books, tmp_path / "other").save_labels(["fic"] * 3, state, status_code=409)
    ApiClient(books, labels).save_labels(["poe"], state)
    assert client.get_labels() == ["poe", "", ""]


@pytest.mark.parametrize(
    ("codes", "status_code"),
    [(["fic", "novel"], 400), ([1], 400), ([None], 400), ({3: "fic", -1: "fic"}, 409)],
)
def test_invalid_codes_and_pages_are_not_saved(client, labels, codes, status_code):
    client.save_labels(codes, status_code=status_code)
    assert not list(labels.glob("book*"))


@pytest.mark.parametrize("codes", [["fic"], ["fic"] * 3])
def test_labels_of_another_scan_are_refused(client, books, labels, write_zip, codes):
    state = client.save_labels(codes)
    before = {path: path.read_bytes() for path in labels.glob("book*")}
    write_zip(books / "book.zip", PAGES[::-1])
    assert "another scan" in client.get("volume", 400, id="book")["error"]
    assert "another scan" in client.get("volumes")["rows"][0]["error"]
    ApiClient(books, labels).save_labels(["poe"] * 3, state, status_code=409)
    assert {path: path.read_bytes() for path in labels.glob("book*")} == before


def test_labels_of_release_0_1_keep_their_page_division(tmp_path, labels):
    # That release cut unpaged text into pieces of at most 40 lines.
    piece = b"She went down to the ferry.\n" * 40
    (path := tmp_path / "tale.txt").write_bytes(piece * 3)
    LabelStore(labels).write("tale", ["fic", None, None], compute_fingerprint([piece] * 3))
    client = ApiClient(path, labels)
    assert client.get("volume", id="tale")["pages"] == [piece.decode()] * 3
    assert client.save_labels({1: "poe"}, id="tale")["values"] == {"0": "fic", "1": "poe", "2": ""}


def test_imported_labels_are_edited_in_their_subdirectory(books, labels):
    (path := labels / "genremaps" / "book.map.gz").parent.mkdir(parents=True)
    path.write_bytes(gzip.compress(b"book\r\n0\tFRONT\r\n1\tlyr\r\n2\tback"))
    client = ApiClient(books, labels)
    assert client.get_labels() == ["front", "lyr", "back"]
    client.save_labels(["front", "nar", "back"])
    assert list(labels.rglob("*.map*")) == [labels / ".maps", path]
    assert gzip.decompress(path.read_bytes()) == b"0\tfront\n1\tnar\n2\tback\n"
    client.save_labels({1: ""})
    assert ApiClient(books, labels).get_labels() == ["front", "", "back"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("book.map", "0 fic\n1 fic", "labels 2 pages, but the volume has 3"),
        ("book.review", '{"format": 2}', "has format 2"),
        ("book.review", '{"format": 1, "finger', "cannot be read"),
    ],
)
def test_invalid_label_files_are_never_overwritten(client, labels, name, content, cause):
    state = client.get_state()
    (labels / name).write_text(content)
    assert cause in client.save_labels(["fic"] * 3, state, status_code=400)["error"]
    assert (labels / name).read_text() == content


def test_format_1_of_unfinished_work_opens(labels):
    labels.mkdir()
    (labels / "a.review").write_text('{"format":1,"fingerprint":"f0","unfinished":["toc",null]}')
    stored = LabelStore(labels).read("a")
    assert (stored.labels, stored.fingerprint) == (["toc", None], "f0")


@pytest.mark.parametrize("old", [["fic", None], ["fic", "fic"]])
@pytest.mark.parametrize("new", [["poe", None], ["poe", "poe"]])
@pytest.mark.parametrize("write_count", [0, 1])
def test_an_interrupted_save_leaves_the_old_labels_or_the_new(
    labels, monkeypatch, old, new, write_count
):
    LabelStore(labels).write("a", old, "f0")
    write_bytes, allowed_writes = store.write_bytes_atomically, iter(range(write_count))

    def write_then_fail(path, content):
        if next(allowed_writes, None) is None:
            raise OutputError("killed")
        write_bytes(path, content)
        raise OutputError("killed")

    monkeypatch.setattr(store, "write_bytes_atomically", write_then_fail)
    with pytest.raises(OutputError):
        LabelStore(labels).write("a", new, "f0")
    stored = LabelStore(labels).read("a")
    assert stored.labels in (old, new)
    assert stored.fingerprint == "f0"


def test_the_list_puts_the_least_confident_first_and_the_unreadable_last(library, labels):
    (library / "broken.zip").write_text("not a zip")
    *rows, broken = ApiClient(library, labels).get("volumes")["rows"]
    maps = {row["key"]: genremap.classify(library / f"{row['key']}.zip") for row in rows}
    ranks = [
        (bool(volume.out_of_scope), volume.confidence["overall"].probability)
        for volume in maps.values()
    ]
    assert len(set(ranks)) > 2
    assert ranks == sorted(ranks)
    assert (broken["key"], bool(broken["error"])) == ("broken", True)


def test_the_list_shows_and_filters_what_is_reviewed(library, labels, monkeypatch):
    client = ApiClient(library, labels)
    client.save_labels(["title", "lyr", "nar"])
    client.save_labels(["fic"], id="tale")
    assert client.get("volumes")["status_counts"] == {"finished": 1, "started": 1, "new": 2}
    (row,) = client.get("volumes", status="finished")["rows"]
    assert (row["confirmed_count"], row["sections"]) == (3, [[0, 0, "front"], [1, 2, "poe"]])
    assert client.list_keys(status="started") == ["tale"]
    assert client.list_keys(q="POEM") == ["poems"]
    assert client.http.get("/next?id=all&order=id").location == "/volume?id=poems&order=id"
    monkeypatch.setattr(volume_list, "ROW_LIMIT", 2)
    assert client.list_keys(order="id", offset=1) == ["book", "poems"]


def test_the_list_opens_before_the_volumes_are_mapped(library, labels, monkeypatch):
    started, released = threading.Event(), threading.Event()
    map_volume = volume_repository.map_volume

    def wait_and_map(counts, model):
        started.set()
        released.wait()
        return map_volume(counts, model)

    monkeypatch.setattr(volume_repository, "map_volume", wait_and_map)
    client = ApiClient(library, labels, wait=False)
    started.wait()
    response = client.get("volumes")
    released.set()
    client.repository.wait_until_mapped()
    assert (len(response["rows"]), response["mapped_count"], response["is_mapping"]) == (4, 0, True)
    assert client.get("volumes")["mapped_count"] == 4


def test_a_second_start_maps_only_what_has_changed(library, labels, mapped_ids):
    ApiClient(library, labels)
    mapped_ids.clear()
    later_mtime = (labels / ".maps" / "tale.json").stat().st_mtime + 5
    os.utime(library / "tale.zip", (later_mtime, later_mtime))
    assert ApiClient(library, labels).get("volumes")["mapped_count"] == 4
    assert mapped_ids == ["tale"]


def test_existing_maps_of_the_same_model_are_reused(library, labels, tmp_path, mapped_ids):
    (table := tmp_path / "titles.csv").write_text(
        "htid,title\ntale,A Tale\npoems,Poems\nall,All\nbook,Book\n"
    )
    genremap.classify_all(library, maps := tmp_path / "maps", metadata=table, jobs=1)
    other = (maps / "poems.json").read_text().replace(genremap.load_model().hash, "other")
    (maps / "poems.json").write_text(other)
    client = ApiClient(library, labels, maps)
    assert mapped_ids == ["poems"]
    assert (maps / "poems.json").read_text() == other
    assert client.get("volume", id="tale")["title"] == "A Tale"


def test_a_second_volume_with_one_id_is_reported(books, labels, write_zip):
    write_zip(books / "more" / "BOOK.zip", PAGES[:2])
    listed = ApiClient(books, labels).get("volumes")
    assert listed["volume_count"] == 1
    assert "same id" in listed["unlisted"]["messages"][0]


def test_skipped_files_and_archive_members_are_reported_at_every_start(books, labels):
    (books / "thesis.docx").write_text("A thesis")
    (books / "cover.jpg").write_text("An image")
    with zipfile.ZipFile(books / "book.zip", "a") as archive:
        archive.writestr("book/letter.docx", "A letter")
    for _ in range(2):
        unlisted = ApiClient(books, labels).get("volumes")["unlisted"]
        assert (unlisted["count"], unlisted["ignored_counts"]) == (2, {"images": 1})
        assert "thesis.docx" in unlisted["messages"][0]
        assert "letter.docx" in unlisted["messages"][1]


def test_the_server_takes_a_data_frame_and_a_list_of_ids(library, labels):
    catalogue = pd.DataFrame({"htid": ["tale"], "title": ["A Tale"]})
    with (
        genremap.review_server(library, labels, metadata=catalogue, ids=["tale", "absent"]) as url,
        urlopen(f"{url}api/volume?id=tale") as volume_response,
    ):
        assert json.load(volume_response)["title"] == "A Tale"
    listed = ApiClient(library, labels, metadata=catalogue, ids=["tale", "absent"]).get("volumes")
    assert [row["title"] for row in listed["rows"]] == ["A Tale"]
    assert listed["unlisted"]["messages"][0].startswith("absent: ")
    assert "1 of 1" in listed["notices"][0]


def test_only_the_given_volumes_are_served(books, labels, write_zip):
    other = write_zip(books / "other.zip", PAGES)
    client = ApiClient(books / "book.zip", labels)
    for name in ("other", "other.zip", "../books/other.zip", str(other)):
        assert "not among the volumes" in client.get("volume", 400, id=name)["error"]
        client.save_labels(["fic"] * 3, client.get_state(), status_code=400, id=name)
    assert client.http.get("/static/../app.py").status_code == 404


@pytest.mark.parametrize("path", ["/", "/api/volume?id=book", "/static/list.js"])
def test_other_host_names_are_refused(client, path):
    assert client.http.get(path, headers={"Host": "books.example"}).status_code == 400
    with client.http.get(path, headers={"Host": "127.0.0.1:9000"}) as response:
        assert response.status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://books.example"},
        {"Origin": "http://localhost:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_cannot_write(client, labels, headers):
    client.save_labels(["fic"] * 3, status_code=403, **headers)
    assert not list(labels.glob("book*"))


def test_the_command_listens_on_loopback_and_labels_survive_a_kill(books, labels):
    command = [sys.executable, "-m", "genremap", "review", books, "--labels", labels]
    with subprocess.Popen(
        [*command, "--port", "0", "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = server.stdout.readline().split()[-1]
            connections = psutil.Process(server.pid).net_connections()
            assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}
            with urlopen(f"{url}api/volume?id=book") as response:
                target = json.load(response)["labels"]["target"]
            changes = [{"key": "0", "value": "toc", "expected": ""}]
            body = json.dumps({"target": target, "changes": changes}).encode()
            headers = {"Content-Type": "application/json"}
            urlopen(Request(f"{url}api/labels?id=book", body, headers, method="PATCH")).close()
        finally:
            server.kill()
    assert ApiClient(books, labels).get_labels() == ["toc", "", ""]


def test_the_command_opens_a_browser_and_stops_at_ctrl_c(run, books, labels, monkeypatch):
    responses = []

    def open_then_interrupt(url):
        with urlopen(url) as response:
            responses.append(response.read())
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("webbrowser.open", open_then_interrupt)
    run("review", books, "--labels", labels, "--port", 0)
    assert b"Least confident first" in responses[0]


def test_invalid_arguments_fail_at_startup(run, books, labels, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    assert "no volumes" in run("review", empty, "--labels", labels, "--port", 0, status=2).output
    path_below_file = books / "book.zip" / "labels"
    result = run("review", books, "--labels", path_below_file, "--port", 0, status=2)
    assert "cannot write" in result.output
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run(
            "review", books, "--labels", labels, "--port", listener.getsockname()[1], status=2
        )
    assert "--port" in result.output
