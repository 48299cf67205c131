"""CPU time and peak memory of building, writing and reading a document-term matrix.

    python benchmarks/matrix_scale.py BOOKS --volumes 10000

The term counts of the real volumes in BOOKS are repeated under new ids. Each term that only one of
them has is renamed in every copy, so that the vocabulary grows as it does with real OCR errors.
Reading, cleaning and tokenizing are per-volume work, and are not timed. Needs Linux or macOS.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import genremap
from genremap.corpus.export.term_matrix import TermMatrixBuilder, get_default_min_df
from genremap.corpus.result_files import write_matrix
from genremap.extraction.term_counts import count_terms
from genremap.sources.loader import find_sources, read_source


def main(books: Path, volumes: int) -> None:
    rows = [
        count_terms(map(volume.get_text, range(len(volume.pages))))
        for volume in map(read_source, find_sources([books]))
    ]
    frequencies = Counter(term for row in rows for term in row)
    templates = [
        (
            {term: count for term, count in row.items() if frequencies[term] > 1},
            {term: count for term, count in row.items() if frequencies[term] == 1},
        )
        for row in rows
    ]
    del rows, frequencies
    ids, start = [f"copy.{index}" for index in range(volumes)], time.process_time()
    with tempfile.TemporaryDirectory() as name, TermMatrixBuilder(Path(name)) as builder:
        for volume_id, (shared, unique) in zip(ids, cycle(templates)):
            renamed = {term + volume_id: count for term, count in unique.items()}
            builder.add_row(volume_id, shared | renamed)
        write_matrix(Path(name), builder, ids, get_default_min_df(volumes))
        Path(name, "volumes.csv").write_text("\n".join(["htid", *ids]))
        matrix, _, _ = genremap.read_document_term_matrix(name)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{volumes:,} volumes, {matrix.shape[1]:,} terms, {matrix.nnz:,} entries: "
        f"{time.process_time() - start:.0f} CPU seconds, "
        f"{peak / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):,.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("books", type=Path)
    parser.add_argument("--volumes", type=int, default=10_000)
    main(**vars(parser.parse_args()))
