"""Time and memory of whole commands, start-up included, each beside its baseline.

    python benchmarks/speed.py classify|memory|cross-validate DATA

DATA is the directory of real books described in docs/accuracy.md. Linux only.
"""

import os
import subprocess
import sys
import time
import zipfile
from itertools import chain, count, islice
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import deflate
import numpy as np
import psutil
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import genremap
from genremap.core.process_setup import SINGLE_THREAD_ENVIRONMENT
from genremap.sources.loader import find_sources, read_source
from genremap.training.pages.dataset import load_labelled_volumes
from genremap.training.pages.folds import assign_folds

GENREMAP = [sys.executable, "-m", "genremap"]
SAMPLE = Path(__file__).parent.parent / "examples/sample.miscellany.zip"
ROUND_COUNT = 3
MIN_PAGE_COUNT = 500_000


def time_command(*command: object, core_count: int = 1) -> float:
    allowed_cores = sorted(os.sched_getaffinity(0))[:core_count]
    start = time.perf_counter()
    subprocess.run(
        list(map(str, command)),
        check=True,
        stdout=subprocess.DEVNULL,
        env=os.environ | SINGLE_THREAD_ENVIRONMENT,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed_cores),
    )
    return time.perf_counter() - start


def measure_peak_megabytes(*command: object) -> float:
    """Poll VmHWM, because a child inherits its parent's ru_maxrss."""
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")
        peak = int(status[1].split()[0]) if len(status) > 1 else peak
        time.sleep(0.01)
    assert process.returncode == 0
    return peak / 1024


def write_zip(path: Path, pages: list[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, page in enumerate(pages, 1):
            archive.writestr(f"book/{index:08}.txt", page)


def write_corpus(data: Path, directory: Path) -> tuple[int, int, float]:
    """Write DATA's books as zips, linked under new ids until there are MIN_PAGE_COUNT pages.

    Return the page count, the number of copies, and the seconds that inflating all pages takes.
    """
    page_count, inflate_seconds = 0, 0.0
    for volume in map(read_source, find_sources([data / "volume-labelled"])):
        write_zip(directory / f"{volume.id}.zip", volume.pages)
        page_count += len(volume.pages)
        compressed_pages = [(deflate.deflate_compress(page), len(page)) for page in volume.pages]
        start = time.perf_counter()
        for content, size in compressed_pages:
            deflate.deflate_decompress(content, size)
        inflate_seconds += time.perf_counter() - start
    copy_count = ceil(MIN_PAGE_COUNT / page_count)
    # Copies of a book are a whole corpus apart, so that none benefits from the word cache.
    for path in list(directory.iterdir()):
        for copy in range(copy_count):
            (directory / f"c{copy}{path.name}").hardlink_to(path)
        path.unlink()
    return copy_count * page_count, copy_count, copy_count * inflate_seconds


def benchmark_classify(data: Path, work_directory: Path) -> None:
    zip_directory = work_directory / "zips"
    page_count, copy_count, inflate_seconds = write_corpus(data, zip_directory)
    time_command(*GENREMAP, "classify", SAMPLE)  # compiles the scanner, if this is its first use
    output_directories = (work_directory / f"maps{index}" for index in count())

    def time_classify(jobs: int, *options: str, output: Path | None = None) -> float:
        arguments = zip_directory, "-o", output or next(output_directories), "-j", jobs, *options
        return time_command(*GENREMAP, "classify", *arguments, core_count=jobs)

    baseline = sys.executable, Path(__file__).with_name("baseline.py"), zip_directory
    trials = {
        "baseline": lambda: time_command(*baseline),
        "classify": lambda: time_classify(1),
        "classify --jobs 2": lambda: time_classify(2),
    }
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(ROUND_COUNT)]
    times_by_name = {name: [times[name] for times in rounds] for name in trials} | {
        "classify --model paper": [time_classify(1, "--model", "paper")],
        "classify again, all up to date": [time_classify(1, output=work_directory / "maps0")],
    }
    seconds = {name: median(times) for name, times in times_by_name.items()}
    print(f"{page_count:,} pages, in {copy_count} copies of each book; median, then each round")
    for name, duration in seconds.items():
        print(
            f"{name:32}{duration:6.2f} s {page_count / duration:8,.0f} pages/s "
            f"{seconds['baseline'] / duration:5.2f}x",
            *(f"{round_seconds:6.2f}" for round_seconds in times_by_name[name]),
        )
    print(f"Two workers: {seconds['classify'] / seconds['classify --jobs 2']:.2f}x one")
    print(f"Inflating alone: {inflate_seconds / seconds['classify']:.0%} of classify")

    # Start-up takes as long with two workers as with one, so their ratio grows with the input.
    for path in list(zip_directory.iterdir()):
        path.with_name(f"d{path.name[1:]}").hardlink_to(path)
    print(f"Twice the pages, one round: two workers {time_classify(1) / time_classify(2):.2f}x one")

    one_book = *GENREMAP, "classify", min(zip_directory.iterdir())
    single_book_seconds = median(time_command(*one_book) for _ in range(ROUND_COUNT))
    empty_cache = f"NUMBA_CACHE_DIR={work_directory / 'cache'}"
    first_run_seconds = time_command("env", empty_cache, *one_book)
    print(f"One book: {single_book_seconds:.2f} s; on the first run: {first_run_seconds:.1f} s")


def benchmark_memory(data: Path, work_directory: Path) -> None:
    volumes = map(read_source, find_sources([data / "hathi-zips"]))
    write_zip(
        large_zip := work_directory / "test.large.zip",
        list(islice(chain(*(v.pages for v in volumes)), 3000)),
    )
    peak = measure_peak_megabytes(*GENREMAP, "classify", large_zip, "-o", work_directory / "one")
    print(f"3,000 pages: {peak:.0f} MB")
    for size in (1_000, 100_000):
        input_directory = work_directory / f"books{size}"
        for index in range(size):
            (directory := input_directory / str(index // 1000)).mkdir(parents=True, exist_ok=True)
            (directory / f"test.{index:07}.zip").symlink_to(SAMPLE.absolute())
        peak = measure_peak_megabytes(
            *GENREMAP, "classify", input_directory, "-o", work_directory / f"maps{size}", "-j", 1
        )
        print(f"{size:,} volumes: {peak:.0f} MB")


def benchmark_cross_validation(data: Path, work_directory: Path) -> None:
    training, table = data / "training", data / "training/folds.tsv"
    command_seconds = time_command(
        *GENREMAP, "cross-validate", training, "--recipe", "paper", "--folds", table, "-j", 1
    )

    volumes, scorer = load_labelled_volumes(training), genremap.load_model("paper").pages.scorer
    features = np.vstack(
        [scorer.compute_features(v.counts.to_dense()) for v in volumes], dtype=np.float64
    )
    genres = np.concatenate([volume.genres for volume in volumes])
    folds = np.repeat(assign_folds(volumes, table, 0), [len(volume.counts) for volume in volumes])
    dense_fit_seconds = 0.0
    for fold in np.unique(folds):
        standardized = StandardScaler().fit_transform(features[folds != fold])
        start = time.perf_counter()
        with threadpool_limits(1):
            for genre in np.unique(genres):
                LogisticRegression().fit(standardized, genres[folds != fold] == genre)
        dense_fit_seconds += time.perf_counter() - start
    print(
        f"Command {command_seconds:.0f} s, dense fits alone {dense_fit_seconds:.0f} s, "
        f"ratio {command_seconds / dense_fit_seconds:.2f}"
    )


if __name__ == "__main__":
    benchmarks = {
        "classify": benchmark_classify,
        "memory": benchmark_memory,
        "cross-validate": benchmark_cross_validation,
    }
    if len(sys.argv) != 3 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with TemporaryDirectory() as directory:
        benchmarks[sys.argv[1]](Path(sys.argv[2]), Path(directory))
