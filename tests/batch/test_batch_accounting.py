"""Every input file is accounted for, and no output replaces a user's file or another map."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from factories.paths import STORED_DIRECTORY
from factories.volumes import write_file

import genremap
from genremap.batch.output_store import is_same_volume
from genremap.batch.run_tables import read_failures, read_skipped
from genremap.core.errors import Failure
from genremap.core.messages import InputWarning
from genremap.io.source_log import SourceLog
from genremap.labels.store import LabelStore
from genremap.sources.source import Skipped


@pytest.fixture
def books(tmp_path, sample_pages):
    directory = tmp_path / "books"
    write_file(directory / "emma.txt", "\f".join(sample_pages))
    write_file(directory / "broken.zip", "not a zip")
    write_file(directory / "letter.wpd", "A word processor's file")
    write_file(directory / "cover.jpg", b"\xff\xd8")
    return directory


def test_summary_and_tables_account_for_every_file(run, books, tmp_path):
    maps = tmp_path / "maps"
    assert run("classify", books, "-o", maps, "-j", 1, status=1).stdout.splitlines() == [
        f"Wrote 1 map to {maps}. Failed: 1, listed in {maps / 'failures.tsv'}. "
        f"Skipped: 1 (letter.wpd), listed in {maps / 'skipped.tsv'}.",
        "Ignored: images (1).",
    ]
    assert [item.path for item in read_skipped(maps)] == [books / "letter.wpd"]

    run("classify", books / "emma.txt", "-o", maps)
    assert len(list(read_skipped(maps))) == 1
    (books / "letter.wpd").unlink()
    run("classify", books, "-o", maps, "-j", 1, status=1)
    assert not (maps / "skipped.tsv").exists()


def test_skipped_files_are_reported_without_an_output_directory(run, books):
    messages = run("classify", books, "-j", 1, status=1).stderr
    assert f"Skipped: {books / 'letter.wpd'} (" in messages
    assert "Mapped 1 volume. Failed: 1. Skipped: 1 (letter.wpd)." in messages

    results = genremap.classify_each(books, jobs=1)
    with pytest.warns(InputWarning, match=r"letter\.wpd"):
        assert [result.id for result in results] == ["broken", "emma"]
    assert (results.summary.succeeded, results.summary.ignored) == (1, {"images": 1})


def test_each_skipped_file_belongs_to_one_shard(run, books, tmp_path):
    (books / "broken.zip").unlink()
    for index in range(3):
        run("classify", books, "-o", tmp_path / "maps", "-j", 1, "--shard", f"{index}/3")
    assert [item.path.name for item in read_skipped(tmp_path / "maps")] == ["letter.wpd"]


def test_directory_without_volumes_names_its_skipped_files(run, tmp_path):
    write_file(tmp_path / "letter.wpd", "text")
    assert "letter.wpd (" in run("classify", tmp_path, status=2).stderr


@pytest.mark.parametrize("command", ["classify", "extract"])
def test_user_tables_in_the_output_directory_are_kept(run, books, tmp_path, command):
    names = ["failures.tsv", "skipped.tsv"]
    paths = [write_file(tmp_path / "out" / name, "id\tmy notes\n") for name in names]
    for _ in range(2):
        result = run(command, books, "-o", tmp_path / "out", "-j", 1, status=1)
    assert "failures.genremap.tsv" in result.stdout
    assert [path.read_text() for path in paths] == ["id\tmy notes\n"] * 2
    assert [failure.id for failure in read_failures(tmp_path / "out")] == ["broken"]


@pytest.mark.parametrize(("command", "name"), [("classify", "a.json"), ("extract", "a.pg.tsv")])
def test_second_run_keeps_the_output_of_another_volume(run, tmp_path, sample_pages, command, name):
    first = write_file(tmp_path / "first" / "a.txt", "\f".join(sample_pages))
    second = write_file(tmp_path / "second" / "a.txt", "\f".join(reversed(sample_pages)))
    output = tmp_path / "out"
    run(command, first, "-o", output)
    expected = (output / name).read_bytes()
    assert f"was built from {first}" in run(command, second, "-o", output, status=1).stderr
    assert (output / name).read_bytes() == expected

    # The failure remains on record when the other volume succeeds, in either order.
    run(command, first, "-o", output)
    assert [failure.path for failure in read_failures(output)] == [second]
    run(command, second, first, "-o", output, "-j", 1, status=1)
    assert [failure.path for failure in read_failures(output)] == [second]

    run(command, second, "-o", output, "--overwrite")
    assert (output / name).read_bytes() != expected
    assert not list(read_failures(output))
    run(command, first, "-o", output, status=1)


def test_edited_source_or_corrected_copy_updates_its_map(run, tmp_path, sample_pages):
    project = tmp_path / "project"
    source = write_file(project / "a.txt", "\f".join(sample_pages[:9]))
    run("classify", source, "-o", project / "maps")
    project = project.rename(tmp_path / "moved")
    source = write_file(project / "a.txt", "\f".join(sample_pages))
    assert "Wrote 1 map" in run("classify", source, "-o", project / "maps").stdout

    corrected_pages = ["A new cover", *(page.replace(" of ", " of a ", 1) for page in sample_pages)]
    copy = write_file(tmp_path / "corrected" / "a.txt", "\f".join(corrected_pages))
    run("classify", copy, "-o", project / "maps")
    stored = genremap.read_map(project / "maps" / "a.json")
    assert stored.fingerprint == genremap.extract(copy).fingerprint


@pytest.mark.parametrize(
    ("command", "name", "old", "new"),
    [("classify", "a.json", b'"0":"', b'"0": "'), ("extract", "a.pg.tsv", b"\tthe\t", b"\tthe\t1")],
)
def test_edited_output_is_replaced_only_with_overwrite(
    run, tmp_path, sample_pages, command, name, old, new
):
    source, output = (
        write_file(tmp_path / "a.txt", "\f".join(sample_pages)),
        tmp_path / "out" / name,
    )
    run(command, source, "-o", output.parent)
    output.write_bytes(edited := output.read_bytes().replace(old, new, 1))
    write_file(source, "\f".join([*sample_pages, "One more page"]))
    assert "has been edited" in run(command, source, "-o", output.parent, status=1).stderr
    assert output.read_bytes() == edited
    run(command, source, "-o", output.parent, "--overwrite")
    assert output.read_bytes() != edited


@pytest.mark.parametrize(
    "command",
    [["lines"], ["tags", "predict", "--model", STORED_DIRECTORY / "tag_format_1/tags.model"]],
)
def test_run_in_which_every_volume_fails_keeps_the_earlier_table(run, books, tmp_path, command):
    run(*command, books / "emma.txt", "-o", table := tmp_path / "table.csv")
    expected = table.read_bytes()
    result = run(*command, books / "broken.zip", "-o", table, status=1)
    assert result.stdout.startswith(f"Wrote nothing. Failed: 1, listed in {table}.failures.tsv")
    assert table.read_bytes() == expected


def test_shard_without_volumes_writes_an_empty_table(run, sample, tmp_path):
    for index in range(2):
        run("lines", sample, "-o", tmp_path / f"{index}.csv", "--shard", f"{index}/2")
    assert min(len(path.read_text().splitlines()) for path in tmp_path.glob("?.csv")) == 1
    assert len(list(tmp_path.glob("?.csv"))) == 2


def test_stored_source_log_and_tables_are_read():
    directory = STORED_DIRECTORY / "run_format_1"
    with closing(SourceLog(directory, "")) as log:
        expected = (directory.parent / "books" / "Brontë.txt").resolve()
        assert log.find_sources("Brontë", b"{}") == [expected]
        assert log.find_sources("Brontë", b"[]") == []
    assert list(read_skipped(directory)) == [Skipped(Path("/books/1.doc"), "unknown format", 2)]
    assert list(read_failures(directory)) == [Failure("=a", Path("/books/=a.zip"), "truncated")]


def test_map_and_labels_stored_under_an_id_with_commas_are_found(run, tmp_path, sample_pages):
    source = write_file(tmp_path / "in.dli.1.txt", "\f".join(sample_pages))
    stored = replace(genremap.classify(source), id="in.dli,1")
    stored.save(tmp_path / "maps")
    assert "Already up to date: 1" in run("classify", source, "-o", tmp_path / "maps").stdout
    run("classify", source, "-o", tmp_path / "maps", "--model", "paper")
    assert [volume.id for volume in genremap.read_maps(tmp_path / "maps")] == ["in.dli.1"]

    for labels in (["fic", None], ["fic", "poe"]):
        LabelStore(directory := tmp_path / str(labels[1])).write("in.dli,1", labels, "0123")
        store = LabelStore(directory)
        assert store.list_volume_ids() == {"in.dli.1"}
        assert (store.read("in.dli.1").labels, store.read_fingerprint("in.dli.1")) == (
            labels,
            "0123",
        )


@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_failure_table_is_read_as_a_spreadsheet_saves_it(tmp_path, newline):
    lines = ["id\tpath\tcause", 'Brontë\t\t"empty, or truncated"', "\t\t"]
    write_file(tmp_path / "failures.tsv", newline.join(lines).encode("utf-8-sig"))
    assert list(read_failures(tmp_path)) == [Failure("Brontë", None, "empty, or truncated")]


def test_uniform_pages_are_no_evidence_of_the_same_volume():
    first = [0, 0, *(300 + index * 7 % 11 for index in range(60)), 20]
    second = [0, 0, *(300 + index * 5 % 13 for index in range(60)), 20]
    assert not is_same_volume(first, second)
    assert not is_same_volume([300] * 60, [300] * 60)
    assert is_same_volume(first, [count + 2 for count in first[2:]])


def test_extract_keeps_page_counts_from_another_program(run, sample, tmp_path):
    path = write_file(tmp_path / "sample.miscellany.pg.tsv", "0\tzebra\t3\n")
    for source in (sample, path):
        result = run("extract", source, "-o", tmp_path, "--overwrite", status=1)
        assert "genremap did not write" in result.stderr
    assert path.read_text() == "0\tzebra\t3\n"


def test_unwritable_output_is_rejected_before_any_work(run, books):
    result = run("classify", books, "-o", books / "emma.txt" / "maps", status=2)
    assert result.stderr.endswith("emma.txt is not a directory\n")
    assert "Failed" not in result.stderr


def test_control_characters_in_file_names_are_escaped(run, books, tmp_path):
    write_file(books / "a\x1b[2J\n.zip", "not a zip")
    write_file(books / "b\x9b\u202e.wpd", "text")
    for arguments in ([], ["-o", tmp_path / "maps"]):
        output = run("classify", books, "-j", 1, *arguments, status=1).output
        assert r"a\x1b[2J\n.zip" in output and r"b\x9b\u202e.wpd" in output
        assert set(output).isdisjoint("\x1b\x9b\u202e")


def test_id_list_matches_inexactly_and_reports_each_missing_entry(run, tmp_path, sample_pages):
    for name in ("Bronte\u0308", "000123", "uc1.$b1", "unlisted"):
        write_file(tmp_path / "books" / f"{name}.txt", "\f".join(sample_pages))
    write_file(tmp_path / "books" / "letter.wpd", "text")
    entries = ["north and south", "brontë.txt", "123", "uc1.%24b1", "uc1.b1", "letter.wpd"]
    ids = write_file(tmp_path / "books" / "ids.txt", "\n".join(entries))
    notices = []
    results = genremap.classify_each(tmp_path / "books", ids=ids, jobs=1, on_notice=notices.append)
    assert [result.id for result in results][:3] == ["000123", "Bronte\u0308", "uc1.$b1"]
    causes = {failure.id: failure.cause for failure in results.summary.failures}
    assert list(causes) == ["north and south", "uc1.b1", "letter.wpd"]
    assert "but uc1.$b1 is" in causes["uc1.b1"] and "was skipped" in causes["letter.wpd"]
    assert results.summary.ignored == {
        "volumes not in the id list": 1,
        "catalogues and id lists": 1,
    }


def test_catalogue_report_is_printed(run, books, tmp_path):
    table = write_file(tmp_path / "cat.csv", "id,Publication Year\nEmma.txt,1815\nIvanhoe,1819\n")
    result = run("classify", books / "emma.txt", "--metadata", table, "-o", tmp_path / "maps")
    assert "1 of 1 volume matched" in result.stderr and "no volume: Ivanhoe" in result.stderr
    assert genremap.read_map(tmp_path / "maps" / "emma.json").record.inferred_date == 1815
