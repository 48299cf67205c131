"""No output replaces a user's file or an edited one, or disturbs another command's."""

import gzip
import subprocess
import sys

import pytest
from factories.paths import STORED_DIRECTORY

import genremap
from genremap.core.errors import OutputError
from genremap.io.outputs import (
    HTML_REPORT,
    JSON_FIGURES,
    check_output_directory,
    check_output_file,
    open_output,
    remove_partial_files,
    write_bytes_atomically,
)
from genremap.io.table_writer import TABLE

TAG_MODEL = STORED_DIRECTORY / "tag_format_1" / "tags.model"
FORMAT_BY_NAME = {"a.json": JSON_FIGURES, "a.html": HTML_REPORT, "a.csv.gz": TABLE}


@pytest.mark.parametrize("command", ["lines", "table", "tags", "report"])
def test_command_replaces_only_its_unedited_output(command, run, sample, tmp_path):
    genremap.classify(sample).save(map_path := tmp_path / "map.json")
    output = tmp_path / ("output.html" if command == "report" else "output.csv")
    arguments = {
        "lines": [sample, "-j", 1],
        "tags": ["predict", sample, "--model", TAG_MODEL, "-j", 1],
    }.get(command, [map_path])
    for _ in range(2):
        run(command, *arguments, "-o", output)
    header, rows = output.read_bytes().split(b"\n", 1)
    for path, message in ((output, "has been edited"), (output.with_stem("mine"), "no checksum")):
        path.write_bytes(edited := header + b"\n" + rows.upper())
        assert message in run(command, *arguments, "-o", path, status=2).stderr
        assert path.read_bytes() == edited


@pytest.mark.parametrize("name", FORMAT_BY_NAME)
def test_earlier_output_and_empty_file_are_replaced(tmp_path, name):
    (path := tmp_path / name).touch()
    for content in (b"first", b"second"):
        assert check_output_file(path, FORMAT_BY_NAME[name], tmp_path) == path
        write_bytes_atomically(path, content, FORMAT_BY_NAME[name])
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "output_format", "content"),
    [
        ("a.json", JSON_FIGURES, b'{"page_accuracy": 1, "by_pages": []}'),
        ("notes", JSON_FIGURES, b"\xff notes"),
        ("a.html", HTML_REPORT, b'<meta name="generator" content="genremap">My notes'),
        ("a.csv", TABLE, b"htid,page,line,type,probability,text\n"),
        ("a.csv.gz", TABLE, gzip.compress(b"id,genre\n", mtime=0)[:12]),
    ],
)
def test_user_file_is_refused_whatever_its_content(tmp_path, name, output_format, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OutputError, match=r"has no checksum to show that it is .* genremap wrote"):
        check_output_file(tmp_path / name, output_format)


@pytest.mark.parametrize("has_earlier_output", [False, True])
def test_file_that_is_written_during_a_run_survives_with_the_result(tmp_path, has_earlier_output):
    path = tmp_path / "a.csv"
    if has_earlier_output:
        write_bytes_atomically(path, b"old", TABLE)
    with (
        pytest.raises(OutputError, match="The new output is in") as caught,
        open_output(path, TABLE) as partial_path,
    ):
        partial_path.write_bytes(b"new")
        path.write_bytes(b"edited")
    (new_path,) = tmp_path.glob("new-*-a.csv")
    assert (path.read_bytes(), new_path.read_bytes()) == (b"edited", b"new")
    assert str(new_path) in str(caught.value)


def test_partial_file_is_removed_only_after_its_process_has_ended(run, sample, tmp_path):
    script = (
        "import os, pathlib, sys, genremap.io.outputs as outputs\n"
        "with outputs.open_output(pathlib.Path(sys.argv[1]), None) as path:\n"
        "    path.touch(); os._exit(0)"
    )
    with open_output(tmp_path / "live", None) as partial_path:
        partial_path.write_text("complete")
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed"], check=True)
        assert len(list(tmp_path.glob(".*partial"))) == 2
        run("classify", sample, "-o", tmp_path)
    assert (tmp_path / "live").read_text() == "complete"
    assert not [*tmp_path.glob(".*partial"), *tmp_path.glob(".*lock")]


def test_partial_file_of_another_host_is_kept(tmp_path):
    (directory := tmp_path / ".0123@another-host.genremap-partial").mkdir()
    remove_partial_files(tmp_path)
    assert list(tmp_path.iterdir()) == [directory]


def test_input_under_another_name_is_refused(tmp_path):
    write_bytes_atomically(tmp_path / "a.json", b"{}", JSON_FIGURES)
    (tmp_path / "link.json").symlink_to(tmp_path / "a.json")
    with pytest.raises(OutputError, match="is an input"):
        check_output_file(tmp_path / "a.json", JSON_FIGURES, None, [str(tmp_path / "link.json")])


def test_extension_and_location_are_checked_without_creating_files(tmp_path):
    (tmp_path / "file").write_text("text")
    for name, output_format, message in [
        ("a.csv", JSON_FIGURES, r"use the extension \.json"),
        ("a.xlsx", TABLE, r"use the extension \.csv, \.tsv"),
        ("a.dat", TABLE, r"use the extension \.csv"),
        ("file/new/a.json", JSON_FIGURES, "file is not a directory"),
        ("a" * 300 + ".json", JSON_FIGURES, "too long"),
        ("", JSON_FIGURES, "is a directory"),
    ]:
        with pytest.raises(OutputError, match=message):
            check_output_file(tmp_path / name, output_format)
    with pytest.raises(OutputError, match="file is not a directory"):
        check_output_directory(tmp_path / "file")
    check_output_file(tmp_path / "new/scores", JSON_FIGURES)
    check_output_directory(tmp_path / "new/maps")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
