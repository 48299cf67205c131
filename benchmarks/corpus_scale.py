"""CPU time and peak memory of `corpus` and `report`, as the number of maps grows.

    python benchmarks/corpus_scale.py MAPS [--sizes 10000 100000]

MAPS are real maps, which are copied under new ids, titles and dates. Needs Linux or macOS, and
about 30 kB of temporary space a map.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import genremap
from genremap.core.volume import Record
from genremap.pages.maps.encoding import encode_map


def create_map_templates(maps: Path) -> list[bytes]:
    """Return the maps as JSON, with placeholders for the id, title, author and date."""
    record = Record("The history of book NUMBER, in a title of ordinary length", "A. NUMBER", -1)
    return [
        encode_map(replace(volume, id="copy.NUMBER", fingerprint="NUMBER", record=record))
        for volume in genremap.read_maps(maps)
    ]


def measure_command(*arguments: object) -> tuple[float, float]:
    """Run a genremap command, and return its CPU seconds and peak memory in megabytes."""
    command = [sys.executable, "-m", "genremap", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e6


def main(maps: Path, sizes: list[int], genre: str) -> None:
    templates, written_count = cycle(create_map_templates(maps)), 0
    print("| Command | Maps | CPU seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        maps_directory = Path(temporary_directory, "maps")
        maps_directory.mkdir()
        for size in sorted(sizes):
            for index, content in enumerate(islice(templates, size - written_count), written_count):
                dated = content.replace(b'date":-1', b'date":%d' % (1700 + index % 223))
                (maps_directory / f"{index}.json").write_bytes(
                    dated.replace(b"NUMBER", b"%d" % index)
                )
            written_count = size
            for command, *options in (
                ("corpus", "--genre", genre, "-o", Path(temporary_directory, f"corpus{size}")),
                ("report", "-o", Path(temporary_directory, "report.html")),
            ):
                seconds, megabytes = measure_command(command, maps_directory, *options)
                print(f"| {command} | {size:,} | {seconds:.0f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("maps", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--genre", default="fiction")
    main(**vars(parser.parse_args()))
