"""Downloads, from a loopback server that each test starts."""

import bz2
import csv
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest

import genremap
from genremap.core.errors import InputError
from genremap.download import client, runner

FEATURES = bz2.compress(b'{"features": {"pages": []}}')
FIRST_PATH, SECOND_PATH = "/ab/14/ab.1234.json.bz2", "/ab/58/ab.5678.json.bz2"
LINE = "<LINE><WORD>She</WORD><WORD>said</WORD><WORD>that</WORD><WORD>he</WORD></LINE>"
DJVU = f"<DjVuXML><BODY>{f'<OBJECT>{LINE}</OBJECT>' * 3}</BODY></DjVuXML>".encode()
MARC = (
    b'<record xmlns="http://www.loc.gov/MARC21/slim"><datafield tag="245" ind1="1" ind2="0">'
    b'<subfield code="a">The Mill</subfield></datafield></record>'
)


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    missing_byte_count: int = 0  # declared in Content-Length, but not sent


class Request(NamedTuple):
    target: str
    user_agent: str
    time: float


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(
            Request(self.path, self.headers["User-Agent"], time.monotonic())
        )
        replies = self.server.routes.get(unquote(urlsplit(self.path).path), [Reply(status=404)])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]  # The last reply repeats.
        self.send_response(reply.status)
        self.send_header("Content-Length", len(reply.body) + reply.missing_byte_count)
        for name, value in reply.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(client, "BACKOFF_FACTOR_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.routes, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def output(tmp_path):
    return tmp_path / "books"


@pytest.fixture
def download(server, output):
    def download_ids(*ids, **options):
        options = {"base_url": server.url, "delay": 0} | options
        return genremap.download_volumes(list(ids), output, **options)

    return download_ids


def add_item(server, item_id, files, **fields):
    """`files` are (name, format, content), optionally followed by overrides of the listing."""
    listing = []
    for name, file_format, content, *overrides in files:
        server.routes[f"/download/{item_id}/{name}"] = [Reply(content)]
        checks = {"size": str(len(content)), "md5": hashlib.md5(content).hexdigest()}
        listing.append({"name": name, "format": file_format} | checks | dict(*overrides))
    server.routes[f"/metadata/{item_id}"] = [
        Reply(json.dumps({"files": listing} | fields).encode())
    ]


def list_names(directory):
    return sorted(path.name for path in directory.glob("*"))


def read_failed_ids(path):
    return [row["id"] for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")]


def test_the_command_continues_past_a_404_and_a_rerun_fetches_the_rest(
    run, server, output, tmp_path
):
    (ids := tmp_path / "ids.csv").write_text("title,htid\nA,ab.1234\nB,ab.5678\n")
    command = ("download", ids, "-o", output, "--base-url", server.url, "--delay", 0)
    server.routes[SECOND_PATH] = [Reply(FEATURES)]
    assert "ab.1234: the server has no such file (HTTP 404)" in run(*command, status=1).output
    assert list_names(output) == ["ab.5678.json.bz2", "failures.tsv"]
    assert read_failed_ids(output / "failures.tsv") == ["ab.1234"]

    server.routes[FIRST_PATH], server.requests = [Reply(FEATURES)], []
    assert "Already there: 1." in run(*command).output
    assert [request.target for request in server.requests] == [FIRST_PATH]
    assert server.requests[0].user_agent.startswith("genremap/")
    assert list_names(output) == ["ab.1234.json.bz2", "ab.5678.json.bz2"]


@pytest.mark.parametrize(
    ("entry", "remote_path", "expected_name"),
    [
        (
            "https://hdl.handle.net/2027/loc.ark:/13960/t6",
            "/loc/a+306/loc.ark+=13960=t6",
            "loc.ark+=13960=t6",
        ),
        ("uc1.b650839", "/uc1/$53/uc1.$b650839", "uc1.$b650839"),
        ("miun.afa.01", "/miun/a,/miun.afa,01", "miun.afa,01"),
        ("miun.afa.01", "/miun/a./miun.afa.01", "miun.afa,01"),
        ("ab.1234.zip", "/ab/14/ab.1234", "ab.1234"),
    ],
)
def test_each_form_of_an_id_is_found(server, download, output, entry, remote_path, expected_name):
    server.routes[f"/release{remote_path}.json.bz2"] = [Reply(FEATURES)]
    summary = download(entry, base_url=f"{server.url}/release/")
    assert list_names(output) == [f"{expected_name}.json.bz2"]
    assert bool(summary.notes) == ("$" in expected_name)
    assert download(entry).existing_count == 1


@pytest.mark.parametrize(
    "first_reply",
    [
        Reply(status=503),
        Reply(status=429, headers=[("Retry-After", "soon")]),
        Reply(FEATURES[:20], missing_byte_count=len(FEATURES) - 20),
        Reply(FEATURES[:20]),
        Reply(status=302, headers=[("Location", "/node")]),
    ],
)
def test_transient_errors_are_retried_and_redirects_followed(server, download, output, first_reply):
    server.routes = {FIRST_PATH: [first_reply, Reply(FEATURES)], "/node": [Reply(FEATURES)]}
    assert download("ab.1234").downloaded_count == 1
    assert len(server.requests) == 2
    assert (output / "ab.1234.json.bz2").read_bytes() == FEATURES


def test_retry_after_is_honored_also_by_the_next_volume(server, download):
    wait_reply = Reply(status=429, headers=[("Retry-After", "1")])
    server.routes[FIRST_PATH] = [wait_reply, *[Reply(status=503)] * 3, wait_reply]
    download("ab.1234", "ab.5678")
    first, second, *_, last_retry, next_volume = server.requests
    assert next_volume.target == SECOND_PATH
    assert min(second.time - first.time, next_volume.time - last_retry.time) >= 1


def test_requests_are_spaced_by_the_delay(server, download):
    start_time = time.monotonic()
    download("ab.1234", "ab.5678", delay=0.3)
    assert server.requests[1].time - start_time >= 0.3


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(status=403), "restricted"),
        (Reply(status=503), "HTTP 503 to every retry"),
        (Reply(FEATURES, missing_byte_count=1), "interrupted"),
        (Reply(b"<html>Sign in</html>"), "not Extracted Features"),
        (Reply(FEATURES[:10] + bytes(4) + FEATURES[14:]), "failed verification"),  # the block CRC
        (Reply(FEATURES * 100), "exceeds the limit"),
        (Reply(status=302, headers=[("Location", FIRST_PATH)]), "too many redirects"),
    ],
)
def test_a_permanent_error_leaves_no_file(server, download, output, monkeypatch, reply, expected):
    monkeypatch.setattr(client, "MAX_VOLUME_BYTES", 1000)
    server.routes = {FIRST_PATH: [reply], SECOND_PATH: [Reply(FEATURES)]}
    (failure,) = download("ab.1234", "ab.5678").failures
    assert expected in failure.cause
    assert failure.url == server.url + FIRST_PATH
    assert list_names(output) == ["ab.5678.json.bz2", "failures.tsv"]


@pytest.mark.parametrize(
    ("reply", "request_count"),
    [(Reply(status=500), 5), (Reply(status=429, headers=[("Retry-After", "86400")]), 1)],
)
def test_an_unavailable_server_gets_no_more_requests(
    server, download, monkeypatch, reply, request_count
):
    monkeypatch.setattr(runner, "MAX_CONSECUTIVE_OUTAGES", 1)
    server.routes[FIRST_PATH] = [reply]
    failures = download("ab.1234", "ab.5678").failures
    assert len(server.requests) == request_count
    assert failures[1].cause.startswith("not requested")


def test_invalid_ids_send_no_request(server, download):
    causes = [failure.cause for failure in download("001234567", "ferry00nobo", "../x").failures]
    assert "record number" in causes[0]
    assert "--source internet-archive" in causes[1]
    assert len(download("../up", ".hidden", "a b c", source="internet-archive").failures) == 3
    assert not server.requests


def test_the_proxy_setting_is_used(server, download, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", server.url)
    download("ab.1234")
    assert server.requests[0].target == server.url + FIRST_PATH  # absolute form, as to a proxy


@pytest.mark.parametrize("options", [{"source": "unknown"}, {"base_url": "books"}, {"delay": -1}])
def test_invalid_options_are_refused(download, output, options):
    with pytest.raises(InputError, match=next(iter(options))):
        download("ab.1234", **options)
    assert not output.exists()


def test_failures_of_other_lists_and_other_programs_are_kept(download, output):
    output.mkdir()
    (output / "failures.tsv").write_text("id\tpath\tcause\n")
    download("ab.1234")
    summary = download("ab.5678")
    assert summary.failure_table.name == "failures.download.tsv"
    assert read_failed_ids(summary.failure_table) == ["ab.1234", "ab.5678"]
    assert (output / "failures.tsv").read_text() == "id\tpath\tcause\n"


def test_an_archive_item_is_classified_with_its_record(run, server, download, output):
    files = [
        ("Mill #1_djvu.txt", "DjVuTXT", b"text"),
        ("Mill #1_djvu.xml", "Djvu XML", DJVU),
        ("x_marc.xml", "MARC", MARC),
    ]
    add_item(server, "Mill00anon", files)
    metadata = {"title": ["Thérèse", "Other"], "creator": "Zola", "date": "1867-01-01"}
    add_item(server, "in.dli.1867", files[1:2], metadata=metadata)
    ids = ("https://archive.org/details/Mill00anon/page/n5", "in.dli.1867", "absent")
    assert download(*ids, source="internet-archive").downloaded_count == 2
    assert server.requests[1].target == "/download/Mill00anon/Mill%20%231_djvu.xml?cnt=0"
    failure_table = (output / "failures.tsv").read_bytes()

    run("classify", output, "-o", output, "-j", 1)
    records = {volume.record.title: volume.record for volume in genremap.read_maps(output)}
    assert records.keys() == {"The Mill", "Thérèse"}
    assert records["Thérèse"].inferred_date == 1867
    assert (output / "failures.tsv").read_bytes() == failure_table

    (output / "Mill00anon_marc.xml").unlink()
    server.requests.clear()
    download(*ids[:2], source="internet-archive")
    expected = ["/metadata/Mill00anon", "/download/Mill00anon/x_marc.xml?cnt=0"]
    assert [request.target for request in server.requests] == expected


@pytest.mark.parametrize(
    ("overrides", "fields", "expected"),
    [
        ({}, {"is_dark": True}, "is_dark"),
        ({}, {"files": []}, "no such item"),
        ({}, {"error": "busy"}, "the error 'busy'"),
        ({}, {"files": "none"}, "not an item's metadata"),
        ({"private": "true"}, {}, "restricted"),
        ({"format": "Text PDF"}, {}, "no OCR file"),
        ({"md5": "0" * 32}, {}, "md5 checksum"),
        ({"size": "5"}, {}, "5 is listed"),
        ({"md5": "", "size": None}, {}, "no md5 or size"),
    ],
)
def test_an_unavailable_archive_item_is_a_failure(
    server, download, output, overrides, fields, expected
):
    add_item(server, "mill", [("mill_djvu.xml", "Djvu XML", DJVU, overrides)])
    item = json.loads(server.routes["/metadata/mill"][0].body) | fields
    server.routes["/metadata/mill"] = [Reply(json.dumps(item).encode())]
    (failure,) = download("mill", source="internet-archive").failures
    assert expected in failure.cause
    assert list_names(output) == ["failures.tsv"]


def test_each_book_of_an_item_gets_its_own_file(server, download, output):
    files = [
        ("v1_djvu.xml", "Djvu XML", DJVU),
        ("v2_hocr.html", "hOCR", b"2"),
        ("sub/V 3_djvu.txt", "DjVuTXT", b"3"),
        ("sub/v 3_djvu.txt", "DjVuTXT", b"4"),
        ("v5_djvu.xml", "Djvu XML", DJVU, {"private": "true"}),
    ]
    add_item(server, "set", files)
    (failure,) = download("set", source="internet-archive").failures
    assert "restricted for ['v5']" in failure.cause
    assert {path.read_bytes() for path in output.glob("set--*")} == {DJVU, b"2", b"3", b"4"}
    assert {"set--v1_djvu.xml", "set--v2_hocr.html"} < set(list_names(output))


@pytest.mark.parametrize(
    "stem", ["../up", "a/../../up", "..\\up", "{root}/up", "C:up", "a\0b", "x" * 300]
)
def test_a_listed_name_never_writes_outside_the_directory(server, download, output, tmp_path, stem):
    name = f"{stem.format(root=tmp_path)}_djvu.xml"
    add_item(server, "single", [(name, "Djvu XML", DJVU)])
    add_item(server, "pair", [("v1_djvu.xml", "Djvu XML", DJVU), (name, "Djvu XML", DJVU)])
    download("single", "pair", source="internet-archive")
    assert (output / "pair--v1_djvu.xml").exists()
    assert {path.parent for path in tmp_path.rglob("*")} == {tmp_path, output}
    assert list_names(tmp_path) == ["books"]
    assert all(name.startswith(("single_", "pair--", "failures")) for name in list_names(output))


def test_real_extracted_features_are_classified_after_download(data, run, server, download, output):
    root = data / "extracted-features" / "2.0"
    path = next(root.glob("loc/*/*.json.bz2"))
    server.routes[f"/{path.relative_to(root).as_posix()}"] = [Reply(path.read_bytes())]
    download("loc.ark:/13960/t6737fd9d")
    assert "drama" in run("classify", output, "-j", 1).output
