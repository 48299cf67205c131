"""Map some volumes, and export their poetry as text to a new directory.

python examples/build_corpus.py [VOLUMES [CORPUS]]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import genremap

if __name__ == "__main__":
    volumes = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("sample.miscellany.zip")
    output_directory = sys.argv[2] if sys.argv[2:] else "poetry"
    # The sample is short and mixed, so its confidence is below the default threshold.
    threshold = None if sys.argv[1:] else 0.0

    with tempfile.TemporaryDirectory() as maps:
        genremap.classify_all(volumes, maps)
        corpus = genremap.build_corpus(
            maps, "poetry", output_directory, threshold=threshold, sources=volumes, overwrite=True
        )
    print(corpus)
    print(pd.read_parquet(corpus.folder / "pages.parquet", columns=["htid", "page", "text"]))
