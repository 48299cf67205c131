"""Plot a word's frequency in fiction and in biography by decade, from a directory of books.

python examples/word_over_time.py BOOKS CATALOGUE WORD [--output DIRECTORY]

The plot needs dated books. Without arguments, the steps run on the undated sample, and it is empty.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import genremap


def compute_frequencies(corpus: Path, word: str) -> pd.DataFrame:
    """Return the occurrences of `word` per 10,000 words in each dated volume of `corpus`."""
    matrix, volumes, terms = genremap.read_document_term_matrix(corpus)
    volumes["frequency"] = 10_000 * matrix[:, terms == word].sum(axis=1) / volumes["totalterms"]
    volumes["decade"] = volumes["inferreddate"] // 10 * 10
    return volumes.dropna(subset=["decade", "frequency"])


def main(books: Path, catalogue: Path | None, word: str, output: Path) -> None:
    genremap.classify_all(books, output / "maps", metadata=catalogue)
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    for genre, color in (("fiction", "#e69f00"), ("biography", "#0072b2")):
        corpus = genremap.build_corpus(
            output / "maps",
            genre,
            output / genre,
            min_pages=20,
            sources=books,
            matrix=True,
            min_df=1,
            overwrite=True,
        )
        print(corpus)
        volumes = compute_frequencies(corpus.folder, word.lower())
        print(f"Dated volumes of {genre}: {len(volumes)}")
        # Each volume counts once, so that one long book cannot dominate its decade.
        means = volumes.groupby("decade")["frequency"].mean()
        axes.scatter(volumes["inferreddate"], volumes["frequency"], 10, color, alpha=0.4)
        axes.plot(means.index + 5, means, "o-", color=color, label=f"{genre} ({len(volumes)})")
    axes.set(title=f'"{word}" by volume, and the mean of each decade', ylabel="Per 10,000 words")
    axes.set_ylim(bottom=0)
    axes.legend(title="Genre (volumes)")
    figure.savefig(output / "frequency.png")
    print(f"Wrote {output / 'frequency.png'}")


if __name__ == "__main__":
    examples = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("books", type=Path, nargs="?", default=examples / "sample.miscellany.zip")
    parser.add_argument("catalogue", type=Path, nargs="?", help="has the books' dates")
    parser.add_argument("word", nargs="?", default="eyes")
    parser.add_argument("--output", type=Path, default="study")
    main(**vars(parser.parse_args()))
