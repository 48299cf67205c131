"""The speed of mapping Extracted Features, and their agreement with the labelled counts.

    python benchmarks/extracted_features.py speed DATA [--model NAME] [--rounds N]
    python benchmarks/extracted_features.py compare DATA [--model NAME]

`speed` needs htrc-feature-reader. It times, on one core and by processor time, that library's
`tokenlist` and the whole of genremap's work from the same files to finished JSON. Release 1.0 is
left out, since the library cannot read it. `compare` takes the volumes that DATA has both as
Extracted Features and as labelled counts.
"""

import argparse
import logging
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import indexed_bzip2
import numpy as np
from threadpoolctl import threadpool_limits

import genremap
from genremap.core.counts import STRUCTURE
from genremap.core.genres import BROAD_OF
from genremap.pages.maps.encoding import encode_map
from genremap.pages.model import Model
from genremap.sources.loader import find_sources


def measure_cpu_seconds(function: Callable[[Path], object], files: list[Path]) -> float:
    start = time.process_time()
    for file in files:
        function(file)
    return time.process_time() - start


def decompress_file(file: Path) -> None:
    with indexed_bzip2.open(str(file)) as stream:
        stream.read()


def benchmark_speed(data: Path, model: Model, rounds: int) -> None:
    import htrc_features

    logging.disable(logging.WARNING)
    sources = find_sources([data / "extracted-features"])
    files = [source.path for source in sources if source.path.parent.name != "1.0"]
    total_page_count = sum(len(genremap.extract(file)) for file in files)
    implementations: dict[str, Callable[[Path], object]] = {
        f"htrc-feature-reader {version('htrc-feature-reader')}, tokenlist alone": lambda file: (
            htrc_features.Volume(str(file), format="json").tokenlist()
        ),
        f"genremap, {model.name} model, file to JSON": lambda file: encode_map(
            genremap.classify(file, model)
        ),
        "bzip2 alone": decompress_file,
    }
    # Rounds are interleaved so that background load affects both. The first is a warm-up.
    with threadpool_limits(1):
        times = [
            [measure_cpu_seconds(function, files) for function in implementations.values()]
            for _ in range(rounds + 1)
        ]
    rates = total_page_count / np.median(times[1:], axis=0)
    print(f"{len(files)} volumes, {total_page_count:,} pages, median of {rounds} rounds")
    for name, rate in zip(implementations, rates, strict=True):
        print(f"{rate:8,.0f} pages/s  {name}")
    print(f"{rates[1] / rates[0]:8.1f} times as fast")
    print(f"{rates[1] / rates[2]:8.0%} of the time from file to JSON is bzip2")


def compare_counts(data: Path, model: Model) -> None:
    labelled = {source.id: source.path for source in find_sources([data / "training"])}
    for source in find_sources([data / "extracted-features"]):
        if source.id not in labelled:
            continue
        count_pair = genremap.extract(source.path), genremap.extract(labelled[source.id])
        page_count = min(map(len, count_pair))
        extracted_words, labelled_words = (counts.words[:page_count] for counts in count_pair)
        maps = (genremap.classify(counts, model).genres[:page_count] for counts in count_pair)
        genre_agreement = np.mean(
            [
                BROAD_OF[extracted] == BROAD_OF[labelled_value]
                for extracted, labelled_value in zip(*maps, strict=True)
            ]
        )
        print(f"{source.id}, first {page_count} pages")
        print(
            f"{np.minimum(extracted_words, labelled_words).sum() / labelled_words.sum():.1%} "
            "of the labelled words match"
        )
        print(f"{genre_agreement:.1%} of pages get the same genre from the {model.name} model")
        print(f"{'count':20}{'features':>10}{'labelled':>10}{'r by page':>10}")
        tables = (
            np.c_[counts.page_word_counts, counts.structure][:page_count].T for counts in count_pair
        )
        for name, extracted, labelled_value in zip(("words", *STRUCTURE), *tables, strict=True):
            if not np.isnan(extracted).any():
                correlation = np.corrcoef(extracted, labelled_value)[0, 1]
                print(
                    f"{name:20}{extracted.sum():10,.0f}{labelled_value.sum():10,.0f}{correlation:10.2f}"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", choices=["speed", "compare"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    model = genremap.load_model(arguments.model)
    if arguments.benchmark == "speed":
        benchmark_speed(arguments.data, model, arguments.rounds)
    else:
        compare_counts(arguments.data, model)


if __name__ == "__main__":
    main()
