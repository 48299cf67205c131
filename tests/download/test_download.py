"""Downloads, from a loopback server that each test starts."""

import bz2
import csv
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest

import genremap
from genremap.core.errors import InputError
from genremap.core.ids import unclean_id
from genremap.download import client, runner

FIRST_PATH, SECOND_PATH = "/ab/14/ab.1234.json.bz2", "/ab/58/ab.5678.json.bz2"
LINE = "<LINE><WORD>She</WORD><WORD>said</WORD><WORD>that</WORD><WORD>he</WORD></LINE>"
DJVU = f"<DjVuXML><BODY>{f'<OBJECT>{LINE}</OBJECT>' * 3}</BODY></DjVuXML>".encode()
MARC = (
    b'<record xmlns="http://www.loc.gov/MARC21/slim"><datafield tag="245" ind1="1" ind2="0">'
    b'<subfield code="a">The Mill</subfield></datafield></record>'
)


def encode_features(volume_id, pages=({"seq": 1},)):
    return bz2.compress(json.dumps({"htid": volume_id, "features": {"pages": pages}}).encode())


FEATURES, SECOND_FEATURES = encode_features("ab.1234"), encode_features("ab.5678")


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    missing_byte_count: int = 0  # declared in Content-Length, but not sent


class Request(NamedTuple):
    target: str
    headers: dict
    time: float


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(Request(self.path, self.headers, self.server.clock.monotonic()))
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


class FakeClock:
    """Replaces the module `time`. It advances only by sleeping."""

    seconds = 0

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(client, "time", clock := FakeClock())
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.routes, server.requests, server.clock = {}, [], clock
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
    server.routes[SECOND_PATH] = [Reply(SECOND_FEATURES)]
    assert "ab.1234: the server has no such file (HTTP 404)" in run(*command, status=1).output
    assert list_names(output) == ["ab.5678.json.bz2", "failures.tsv"]
    assert read_failed_ids(output / "failures.tsv") == ["ab.1234"]

    server.routes[FIRST_PATH], server.requests = [Reply(FEATURES)], []
    assert "Already there: 1." in run(*command).output
    assert [request.target for request in server.requests] == [FIRST_PATH]
    assert server.requests[0].headers["User-Agent"].startswith("genremap/")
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
        ("xy.a.b", "/xy/a/xy.a,b", "xy.a.b"),
        ("ab.1234.zip", "/ab/14/ab.1234", "ab.1234"),
    ],
)
def test_each_form_of_an_id_is_found(server, download, output, entry, remote_path, expected_name):
    server.routes[f"/release{remote_path}.json.bz2"] = [
        Reply(encode_features(unclean_id(expected_name)))
    ]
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
    wait_reply = Reply(status=429, headers=[("Retry-After", "100")])
    server.routes[FIRST_PATH] = [wait_reply, *[Reply(status=503)] * 3, wait_reply]
    download("ab.1234", "ab.5678")
    assert server.requests[-1].target == SECOND_PATH
    assert [request.time for request in server.requests] == [0, 100, 102, 106, 114, 214]


@pytest.mark.parametrize(
    ("reply", "request_count"),
    [
        (Reply(status=404), 2),
        (Reply(status=503), 6),
        (Reply(status=429, headers=[("Retry-After", "1")]), 6),
        (Reply(FEATURES, missing_byte_count=1), 4),
    ],
)
def test_requests_and_retries_are_spaced_by_the_delay(server, download, reply, request_count):
    server.routes[FIRST_PATH] = [reply]
    download("ab.1234", "ab.5678", delay=30)
    assert [request.time for request in server.requests] == list(range(0, 30 * request_count, 30))


def test_dropped_connection_is_retried_after_the_delay(server, download, monkeypatch):
    monkeypatch.setattr(RequestHandler, "do_GET", lambda handler: None)
    (failure,) = download("ab.1234", delay=30).failures
    assert failure.cause.startswith("the request failed")
    assert server.clock.seconds == 4 * 30


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(status=403), "restricted"),
        (Reply(status=503), "HTTP 503 to every retry"),
        (Reply(FEATURES, missing_byte_count=1), "interrupted"),
        (Reply(b"<html>Sign in</html>"), "not Extracted Features"),
        (Reply(FEATURES[:10] + bytes(4) + FEATURES[14:]), "failed verification"),  # the block CRC
        (Reply(SECOND_FEATURES), "has the id 'ab.5678', not ab.1234"),
        (Reply(encode_features("")), "has the id ''"),
        (Reply(encode_features("ab.1234", [])), "not Extracted Features"),
        (Reply(bz2.compress(b'{"htid": "ab.1234", "features": null}')), "not Extracted Features"),
        (Reply(status=302, headers=[("Location", "file:///a")]), "a redirect"),
        (Reply(FEATURES * 100), "exceeds the limit"),
        (Reply(status=302, headers=[("Location", FIRST_PATH)]), "too many redirects"),
    ],
)
def test_a_permanent_error_leaves_no_file(server, download, output, monkeypatch, reply, expected):
    monkeypatch.setattr(client, "MAX_VOLUME_BYTES", 1000)
    server.routes = {FIRST_PATH: [reply], SECOND_PATH: [Reply(SECOND_FEATURES)]}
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


def test_no_password_is_sent_or_printed(server, download, monkeypatch, tmp_path):
    (netrc := tmp_path / "netrc").write_text("default login user password secret\n")
    monkeypatch.setenv("NETRC", str(netrc))
    server.routes[FIRST_PATH] = [Reply(status=302, headers=[("Location", "/node")])]
    download("ab.1234")
    assert [request.headers["Authorization"] for request in server.requests] == [None, None]
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "http://user:secret@127.0.0.1:port")
    (failure,) = download("ab.1234").failures
    assert "proxy" in failure.cause and "secret" not in failure.cause


def test_file_that_appears_during_a_transfer_is_kept(tmp_path):
    path = tmp_path / "ab.1234.json.bz2"
    client.save_download(path, [FEATURES], lambda partial_path: path.write_text("A user's file"))
    assert path.read_text() == "A user's file"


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
        ({}, {"metadata": {"identifier": "pond"}}, "the item 'pond', not mill"),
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


def test_backups_of_an_item_are_not_books(server, download, output):
    files = [
        ("history/files/mill_djvu.xml.~1~", "Djvu XML", b"old"),
        ("history/files/mill_marc.xml", "MARC", b"old"),
        ("mill_djvu.xml", "Djvu XML", DJVU),
        ("mill_marc.xml", "MARC", MARC),
    ]
    add_item(server, "mill", files)
    assert download("mill", source="internet-archive").notes == []
    contents = {path.name: path.read_bytes() for path in output.iterdir()}
    assert contents == {"mill_djvu.xml": DJVU, "mill_marc.xml": MARC}


def test_downloaded_list_selects_every_book_under_its_own_id(run, server, output, tmp_path):
    books = [(f"v{number}_djvu.xml", "Djvu XML", DJVU) for number in (1, 2)]
    add_item(server, "set", books)
    add_item(server, "in.dli.2015.7", books)
    add_item(server, "in.dli.2015.8", books[:1])
    (ids := tmp_path / "ids.txt").write_text("set\nin.dli.2015.7\nin.dli.2015.8\n")
    run("download", ids, "-o", output, "--source", "internet-archive", "--base-url", server.url)
    (output / "unlisted--v1_djvu.xml").write_bytes(DJVU)
    result = run("classify", output, "--ids", ids, "-o", maps := tmp_path / "maps", "-j", 1)
    expected = ["in.dli.2015.7--v1", "in.dli.2015.7--v2", "in.dli.2015.8", "set--v1", "set--v2"]
    assert [volume.id for volume in genremap.read_maps(maps)] == expected
    assert sorted(path.stem for path in maps.glob("*.json")) == expected
    assert "heading" not in result.stderr
    corpus = genremap.build_corpus(maps, "fiction", tmp_path / "corpus", exclude=ids)
    assert corpus.unmatched_entries == []


@pytest.mark.parametrize("marc_files", [[], [("mill_marc.xml", "MARC", MARC)]])
def test_volume_and_language_reach_the_record(server, download, output, marc_files):
    metadata = {"title": "The Mill", "volume": "v. 2", "language": ["English"]}
    add_item(server, "mill", [("mill_djvu.xml", "Djvu XML", DJVU), *marc_files], metadata=metadata)
    download("mill", source="internet-archive")
    record = genremap.extract(output / "mill_djvu.xml").record
    assert (record.title, record.enumcron, record.language) == ("The Mill", "v. 2", "English")
    assert (b'ind1="1"' in (output / "mill_marc.xml").read_bytes()) == bool(marc_files)


@pytest.mark.parametrize("content", [b"<record>", b"<a/>", b"<record><leader>1</leader></record>"])
def test_invalid_marc_file_is_saved_unchanged(server, download, output, content):
    files = [("mill_djvu.xml", "Djvu XML", DJVU), ("mill_marc.xml", "MARC", content)]
    add_item(server, "mill", files, metadata={"volume": "2"})
    assert download("mill", source="internet-archive").downloaded_count == 1
    assert (output / "mill_marc.xml").read_bytes() == content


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
