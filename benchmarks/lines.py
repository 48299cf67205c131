"""Accuracy and speed of the line model: the figures in docs/lines.md.

    python benchmarks/lines.py DATA [--model PATH] [--skip-speed]

DATA holds line-labels.tsv, hathi-zips/ and other-text/.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import classification_report, confusion_matrix

import genremap
from genremap.core.genres import BROAD_OF
from genremap.core.process_setup import SINGLE_THREAD_ENVIRONMENT
from genremap.lines.line_types import DRAMA, FOOTNOTE, LINE_TYPES, PROSE, RUNNING_HEADER, VERSE
from genremap.lines.model import label_lines, load_line_model
from genremap.lines.selection import KEPT, TEXT_TYPE_BY_GENRE, find_dropped_types
from genremap.lines.table import read_line_labels
from genremap.sources.loader import find_sources, read_source

ANNOTATED_EDITION = "000004929574"
GENRE_BY_TYPE = {PROSE: "nonfiction", VERSE: "poetry", DRAMA: "drama"}
SPEED_REPEATS = 3
SPEED_COPIES = 4


def predict_labelled_lines(data, model):
    """Return each labelled line's volume id, page genre, expected and predicted type, and then
    for each genre whether its export drops the line.
    """
    labels = read_line_labels([data / "line-labels.tsv"])
    if overlap := labels.keys() & set(model.trained_on):
        sys.exit(f"the model was trained on {', '.join(sorted(overlap))}")
    rows = []
    for source in find_sources([data / "hathi-zips", data / "other-text"]):
        if expected := labels.pop(source.id, None):
            volume = read_source(source)
            genres, lines = genremap.classify(volume).genres, label_lines(volume, model)
            positions = zip(lines.pages.tolist(), lines.line_indices.tolist(), strict=True)
            drops = [find_dropped_types(volume, lines, name) != KEPT for name in TEXT_TYPE_BY_GENRE]
            results = dict(zip(positions, zip(lines.types, *drops, strict=True), strict=True))
            for (page, line), mask in expected.items():
                line_type = mask.bit_length() - 1
                genre = BROAD_OF[genres[page]]
                rows.append((source.id, genre, line_type, *results[page, line]))
    if labels:
        sys.exit(f"no volume was found for {', '.join(labels)}")
    return [np.array(column) for column in zip(*rows, strict=True)]


def print_share(description, flags):
    print(f"{description}: {flags.sum():,} of {len(flags):,} ({flags.mean():.2%})")


def print_accuracy(data, model):
    volume_ids, genres, expected, predicted, *drops = predict_labelled_lines(data, model)
    print(classification_report(expected, predicted, target_names=LINE_TYPES, digits=3))
    print(confusion_matrix(expected, predicted))
    print_share("Lines right", expected == predicted)

    is_dropped = dict(zip(TEXT_TYPE_BY_GENRE, drops, strict=True))
    own_drops = [is_dropped[genre][expected == index] for index, genre in GENRE_BY_TYPE.items()]
    print_share("Text lines dropped from their own genre's export", np.concatenate(own_drops))
    for line_type, drops in zip(GENRE_BY_TYPE, own_drops, strict=True):
        print_share(f"  {LINE_TYPES[line_type]}", drops)
    mapped_drops = [
        is_dropped[genre][(genres == genre) & (expected == LINE_TYPES.index(name))]
        for genre, name in TEXT_TYPE_BY_GENRE.items()
    ]
    print_share("  on pages mapped as that genre", np.concatenate(mapped_drops))
    for line_type in (RUNNING_HEADER, FOOTNOTE):
        drops = [is_dropped[g][(genres == g) & (expected == line_type)] for g in is_dropped]
        print_share(f"{LINE_TYPES[line_type]} lines dropped from exports", np.concatenate(drops))
    is_note = (volume_ids == ANNOTATED_EDITION) & (expected == FOOTNOTE)
    print_share(f"Notes of {ANNOTATED_EDITION} dropped from drama", is_dropped["drama"][is_note])


def measure_cpu_seconds(*arguments):
    """Return the least CPU time of a Python process over SPEED_REPEATS runs."""
    seconds = []
    for _ in range(SPEED_REPEATS):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        environment = os.environ | SINGLE_THREAD_ENVIRONMENT
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(seconds)


def print_speed(data, model_path):
    """Time whole commands on the zips, and again on more copies, to separate start-up."""
    zips = sorted((data / "hathi-zips").glob("*.zip"))
    page_count = sum(len(read_source(source).pages) for source in find_sources(zips))
    with tempfile.TemporaryDirectory() as temporary:
        directories = [Path(temporary, str(copies)) for copies in (1, SPEED_COPIES)]
        for directory in directories:
            directory.mkdir()
            for copy in range(int(directory.name)):
                for index, path in enumerate(zips):
                    (directory / f"book{copy}x{index}.zip").symlink_to(path.absolute())
        command = [
            "-m",
            "genremap",
            "lines",
            "-j",
            1,
            *(["--model", model_path] * bool(model_path)),
        ]
        commands = {
            "baseline": [Path(__file__).with_name("baseline.py")],
            "lines, CSV": [*command, "-o", Path(temporary, "lines.csv")],
            "lines, Parquet": [*command, "-o", Path(temporary, "lines.parquet")],
        }
        baseline_rates = None
        for name, arguments in commands.items():
            short, long = (measure_cpu_seconds(*arguments, path) for path in directories)
            rates = page_count * np.array([1 / short, (SPEED_COPIES - 1) / (long - short)])
            baseline_rates = rates if baseline_rates is None else baseline_rates
            whole_ratio, steady_ratio = rates / baseline_rates
            print(
                f"{name}: {rates[0]:,.0f} pages/s on {page_count:,} pages with start-up "
                f"({whole_ratio:.2f} of the baseline), {rates[1]:,.0f} without ({steady_ratio:.2f})"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--skip-speed", action="store_true")
    options = parser.parse_args()
    print_accuracy(options.data, load_line_model(options.model))
    if not options.skip_speed:
        print_speed(options.data, options.model)
