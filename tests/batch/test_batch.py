"""Batch runs: failures, reruns, shards, interruptions and clusters."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

import genremap
from genremap.batch.executors import map_in_order
from genremap.io.source_log import SOURCE_LOG_PREFIX

COMMAND = [sys.executable, "-m", "genremap"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


def read_directory(directory):
    paths = [path for path in directory.rglob("*") if not path.name.startswith(SOURCE_LOG_PREFIX)]
    return {path.name: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def books(tmp_path, write_zip, sample_pages):
    for number in range(6):
        write_zip(tmp_path / "books" / f"test.b{number}.zip", sample_pages[number:])
    return tmp_path / "books"


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory, write_zip, sample_pages):
    """Return enough books for a run to be interrupted, and the maps of an uninterrupted run."""
    directory = tmp_path_factory.mktemp("reference_run")
    for number in range(240):
        write_zip(directory / "books" / f"test.b{number:03}.zip", (sample_pages * 8)[number % 27 :])
    genremap.classify_all(directory / "books", directory / "maps", jobs=1)
    return directory / "books", read_directory(directory / "maps")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def start_run(books, maps, *options):
    """Start a run in a new process group, and return its process once it has written a map."""
    command = [*COMMAND, "classify", books.name, "-o", maps, *options]
    process = subprocess.Popen(
        command, cwd=books.parent, start_new_session=True, stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: any(maps.glob("*.json")) or process.poll() is not None)
    return process


def test_failure_table_lists_a_bad_volume_and_serves_as_an_id_list(run, books, tmp_path):
    maps, damaged_path = tmp_path / "maps", books / "test.b3.zip"
    complete = damaged_path.read_bytes()
    damaged_path.write_bytes(complete[:500])
    result = run("classify", books, "-o", maps, "--jobs", 1, status=1)
    assert "test.b3.zip" in result.stderr
    assert len(list(maps.glob("*.json"))) == 5
    header, row = [line.split("\t") for line in (maps / "failures.tsv").read_text().splitlines()]
    assert (header, row[:2]) == (["id", "path", "cause"], ["test.b3", str(damaged_path)])

    run("classify", books / "test.b0.zip", "-o", maps)
    assert "test.b3" in (maps / "failures.tsv").read_text()
    damaged_path.write_bytes(complete)
    assert (
        "Wrote 1 map " in run("classify", books, "-o", maps, "--ids", maps / "failures.tsv").output
    )
    assert sorted(read_directory(maps)) == [f"test.b{number}.json" for number in range(6)]


def test_formula_in_a_file_name_is_escaped_and_round_trips(run, sample, tmp_path):
    (book := tmp_path / "=1+1.zip").write_text("not a zip")
    run("classify", book, "-o", tmp_path / "maps", status=1)
    table = tmp_path / "maps" / "failures.tsv"
    assert table.read_text().splitlines()[1].startswith("'=1+1\t")
    book.write_bytes(sample.read_bytes())
    run("classify", book, "-o", tmp_path / "maps", "--ids", table)
    assert list(read_directory(tmp_path / "maps")) == ["=1+1.json"]


def test_rerun_rebuilds_only_outdated_maps(books, tmp_path, write_zip, sample_pages):
    maps = tmp_path / "maps"

    def count_written(*model, **options):
        return genremap.classify_all(books, maps, *model, jobs=1, **options).written

    assert [count_written(), count_written()] == [6, 0]
    write_zip(books / "test.b0.zip", [*sample_pages[:-1], "One more word"])
    (maps / "test.b1.json").write_bytes((maps / "test.b1.json").read_bytes()[:300])
    assert [count_written(), count_written()] == [2, 0]
    (table := tmp_path / "catalogue.csv").write_text("htid,title,genre\ntest.b2,A Title,Fiction\n")
    assert [count_written(metadata=table), count_written(metadata=table)] == [1, 0]
    assert [count_written(), count_written(overwrite=True)] == [0, 1]
    assert [count_written("paper"), count_written("paper")] == [6, 0]


def test_run_without_a_catalogue_keeps_stored_records(books, tmp_path, write_zip, sample_pages):
    book, output = books / "test.b2.zip", tmp_path / "output"
    (table := tmp_path / "catalogue.csv").write_text("htid,title,genre\ntest.b2,A Title,Fiction\n")

    def classify_title(*model, **options):
        genremap.classify_all(book, output, *model, **options)
        return genremap.read_map(output / "test.b2.json").record.title

    assert [classify_title(metadata=table), classify_title("paper")] == ["A Title"] * 2
    table.write_text("htid,title,genre\ntest.b2,Corrected,Fiction\n")
    assert classify_title(metadata=table) == "Corrected"
    for options in ({"metadata": table}, {}):
        genremap.extract_all(book, output, **options)
        assert "#metaFiction" in (output / "test.b2.pg.tsv").read_text("utf-8")
    write_zip(book, ["Another book"] * 3)
    assert classify_title() == ""


@pytest.mark.filterwarnings("ignore:Skipped")
def test_duplicate_id_within_a_run_fails(books, tmp_path, write_zip, sample_pages):
    write_zip(books / "copy" / "test.b0.zip", sample_pages)
    other = write_zip(books / "other" / "test.b1.zip", sample_pages[:9])
    for _ in range(2):
        summary = genremap.classify_all(books, tmp_path / "maps", jobs=1)
        assert [failure.path for failure in summary.failures] == [other]
        assert [item.path for item in summary.skipped] == [books / "copy" / "test.b0.zip"]
        assert len(genremap.read_map(tmp_path / "maps" / "test.b1.json")) == len(sample_pages) - 1


@pytest.mark.parametrize("first_shard", [0, 1])
def test_shards_partition_the_volumes(run, reference_run, tmp_path, first_shard):
    books, expected = reference_run
    shard_sizes = []
    for shard in range(first_shard, first_shard + 3):
        summary = genremap.classify_all(books, tmp_path, jobs=1, shard=(shard, 3))
        assert summary.up_to_date == 0
        shard_sizes.append(summary.written)
    assert min(shard_sizes) > 50
    assert read_directory(tmp_path) == expected
    run("classify", books, "--shard", "4/3", status=2)


def test_stubbytree_output(run, books, tmp_path):
    run("classify", books, "-o", tmp_path / "maps", "--stubbytree", "--jobs", 1)
    assert (tmp_path / "maps" / "test" / "b" / "test.b4.json").is_file()
    assert genremap.classify_all(books, tmp_path / "maps", stubbytree=True, jobs=1).up_to_date == 6


def test_usage_errors(run, books, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no volumes" in run("classify", tmp_path / "empty", status=2).stderr
    assert "not a model file" in run("classify", books, "--model", "papre", status=2).stderr
    damaged = run("classify", books, "--model", books / "test.b0.zip", "--jobs", 1, status=2)
    assert "not a genremap model" in damaged.stderr


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "genremap", "classify", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert "numpy" not in imports


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_interrupted_run_leaves_complete_maps_and_resumes(reference_run, tmp_path, signal_name):
    books, expected = reference_run
    process = start_run(books, tmp_path, "--jobs", "2")
    os.killpg(process.pid, getattr(signal, signal_name))
    assert "Traceback" not in process.communicate()[1]
    completed_maps = {path.name: path.read_bytes() for path in tmp_path.glob("*.json")}
    assert 0 < len(completed_maps) < len(expected)
    assert completed_maps.items() <= expected.items()

    assert genremap.classify_all(books, tmp_path, jobs=1).up_to_date == len(completed_maps)
    assert read_directory(tmp_path) == expected


@posix_only
def test_killed_worker_does_not_change_the_output(reference_run, tmp_path):
    psutil = pytest.importorskip("psutil")
    books, expected = reference_run
    process = start_run(books, tmp_path, "--jobs", "2")
    children = psutil.Process(process.pid).children()
    max(children, key=lambda child: child.memory_info().rss).kill()
    assert len(list(tmp_path.glob("*.json"))) < len(expected)
    process.communicate()
    assert process.returncode == 0
    assert read_directory(tmp_path) == expected


def test_crashing_item_does_not_affect_the_others():
    def process_item(number):
        return os._exit(1) if number in (7, 250) else number

    results = list(map_in_order(process_item, range(300), lambda number: "crashed", jobs=2))
    assert results == [*range(7), "crashed", *range(8, 250), "crashed", *range(251, 300)]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_closing_with_queued_items_raises_no_thread_exception():
    def process_item(number):
        time.sleep(0.0005)
        return number

    for _ in range(5):  # One iteration can miss the race condition.
        results = map_in_order(process_item, range(1000), process_item, jobs=2)
        assert list(islice(results, 50)) == list(range(50))
        results.close()


@posix_only
def test_full_disk_leaves_no_partial_map(books, tmp_path, write_zip, sample_pages):
    import resource

    write_zip(books / "test.b3.zip", sample_pages * 40)
    genremap.classify_all(books, tmp_path / "complete", jobs=1)
    process = subprocess.run(
        [*COMMAND, "classify", books, "-o", tmp_path / "maps", "--jobs", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 2
    assert f"test.b3.json: {os.strerror(errno.EFBIG)}" in process.stderr
    assert sorted(read_directory(tmp_path / "maps")) == [
        "test.b0.json",
        "test.b1.json",
        "test.b2.json",
    ]
    genremap.classify_all(books, tmp_path / "maps", jobs=1)
    assert read_directory(tmp_path / "maps") == read_directory(tmp_path / "complete")


@posix_only
def test_cluster_with_relative_paths_and_a_killed_worker_writes_the_same_maps(
    reference_run, tmp_path
):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    books, expected = reference_run
    address_file, maps = tmp_path / "scheduler.json", tmp_path / "maps"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = []

    def start_dask(*arguments):
        command = [Path(sys.executable).with_name("dask"), *arguments, *local]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path))

    try:
        start_dask("scheduler", "--port", "0", "--scheduler-file", address_file)
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        for _ in range(2):
            start_dask("worker", address, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        processes.append(process := start_run(books, maps, "--scheduler", address))
        processes[1].kill()
        assert len(list(maps.glob("*.json"))) < len(expected)
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert read_directory(maps) == expected


@pytest.mark.parametrize(
    "user_content", ['{"features": {"pages": []}}', "[1, 2]", '{"a": 1}\n{"a": 2}']
)
def test_map_never_replaces_a_user_file(run, sample, tmp_path, user_content):
    (path := tmp_path / "sample.miscellany.json").write_text(user_content)
    assert "genremap did not write" in run("classify", sample, "-o", tmp_path, status=1).output
    assert path.read_text() == user_content
