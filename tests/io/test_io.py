"""Text decoding, the table writer and the output guard."""

import gzip
import zipfile

import pandas as pd
import pytest

from genremap.core.errors import OutputError
from genremap.io.output_guard import (
    HTML_GENERATOR_TAG,
    HTML_REPORT,
    check_output_directory,
    check_output_file,
    create_json_format,
    create_model_format,
    create_table_format,
)
from genremap.io.table_writer import TABLE_EXTENSIONS, open_table_writer, write_table

SCORES = create_json_format("a file of scores", "accuracy")
MODEL = create_model_format("a page model", "scorer")
TABLE = create_table_format("a genre table", lambda header: header == ["id", "genre"])


@pytest.mark.parametrize("extension", TABLE_EXTENSIONS)
def test_table_format_follows_the_extension(tmp_path, extension):
    path = tmp_path / f"table{extension}"
    with open_table_writer(path, ["title", "pages"], {"pages": int}) as write_rows:
        write_rows([("=1+1", 3)])
        write_rows([('Émile,\t"or"\nEducation', -4)])
    if extension == ".parquet":
        frame, expected_title = pd.read_parquet(path), "=1+1"
    else:
        frame, expected_title = pd.read_csv(path, sep="\t" if "tsv" in extension else ","), "'=1+1"
    assert frame.values.tolist() == [[expected_title, 3], ['Émile,\t"or"\nEducation', -4]]


def test_table_with_another_extension_is_refused(tmp_path):
    with pytest.raises(OutputError, match=r"\.csv, \.tsv"):
        write_table(tmp_path / "table.xlsx", ["id"], [])
    assert not list(tmp_path.iterdir())


def test_guard_accepts_earlier_output_of_the_same_format(tmp_path):
    (tmp_path / "a.json").write_text('{"accuracy": 1}')
    (tmp_path / "a.html").write_text(f"<html>{HTML_GENERATOR_TAG}")
    with zipfile.ZipFile(tmp_path / "a.model", "w") as archive:
        archive.writestr("manifest.json", '{"format": 1, "scorer": {}}')
    outputs = {"a.json": SCORES, "a.html": HTML_REPORT, "a.model": MODEL}
    for extension in TABLE_EXTENSIONS:
        write_table(tmp_path / f"a{extension}", ["id", "genre"], [])
        outputs[f"a{extension}"] = TABLE
    for name, output_format in outputs.items():
        assert check_output_file(tmp_path / name, output_format, tmp_path) == tmp_path / name


@pytest.mark.parametrize(
    ("name", "output_format", "content"),
    [
        ("a.json", SCORES, b'{"notes": 1}'),
        ("a.json", SCORES, b'["accuracy"]'),
        ("notes", SCORES, b"\xff notes"),
        ("a.html", HTML_REPORT, b"<html>My page</html>"),
        ("a.model", MODEL, b"another program's model"),
        ("a.csv", TABLE, b"id,genre,my notes\n"),
        ("a.csv.gz", TABLE, gzip.compress(b"id,genre\n", mtime=0)[:12]),
        ("a.parquet", TABLE, b"id,genre\n"),
    ],
)
def test_guard_refuses_a_user_file(tmp_path, name, output_format, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OutputError, match=r"exists and is not .* that genremap wrote"):
        check_output_file(tmp_path / name, output_format)


def test_guard_refuses_an_input_under_another_name(tmp_path):
    (tmp_path / "a.json").write_text('{"accuracy": 1}')
    (tmp_path / "link.json").symlink_to(tmp_path / "a.json")
    with pytest.raises(OutputError, match="is an input"):
        check_output_file(tmp_path / "a.json", SCORES, None, [str(tmp_path / "link.json")])


def test_guard_checks_extension_and_location_without_creating_files(tmp_path):
    (tmp_path / "file").write_text("text")
    for name, output_format, message in [
        ("a.csv", SCORES, r"use the extension \.json"),
        ("a.dat", TABLE, r"use the extension \.csv"),
        ("file/new/a.json", SCORES, "file is not a directory"),
        ("a" * 300 + ".json", SCORES, "too long"),
        ("", SCORES, "is a directory"),
    ]:
        with pytest.raises(OutputError, match=message):
            check_output_file(tmp_path / name, output_format)
    with pytest.raises(OutputError, match="file is not a directory"):
        check_output_directory(tmp_path / "file")
    check_output_file(tmp_path / "new/scores", SCORES)
    check_output_directory(tmp_path / "new/maps")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
