"""Accuracy of the tag classifier on the three experiments of Underwood's The Life Cycles of Genres.

    python benchmarks/subgenres.py DATA/subgenres.tsv CLONE [--seeds 3]

CLONE is a checkout of github.com/tedunderwood/fiction, whose newdata/ID.fic.tsv files have the word
counts. They pass through the same tokenizer, matrix and cross-validation as in `tags train`: ten
folds by author, with the vocabulary, term weights and calibration fitted inside each fold.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import brier_score_loss

from genremap.catalogue.records import get_author_key
from genremap.corpus.export.term_matrix import TermMatrixBuilder
from genremap.extraction.term_counts import count_terms
from genremap.tags.classifier import TagClassifier, create_splits, predict_out_of_fold, score_tag

FOLD_COUNT = 10
MIN_DF = 5


def read_token_counts(path: Path) -> dict[str, int]:
    rows = (line.rpartition("\t") for line in path.read_text("utf-8").split("\n") if line)
    return {token: int(count) for token, _, count in rows}


def main(table: Path, clone: Path, seeds: int) -> None:
    print("| Tag | Volumes | Accuracy | By seed | AUC | Brier score | Date alone |")
    print("|---|---:|---:|---|---:|---:|---:|")
    for tag, rows in pd.read_csv(table, sep="\t", dtype={"id": str}).groupby("tag"):
        with TermMatrixBuilder() as builder:
            for volume_id in rows["id"]:
                tokens = read_token_counts(clone / "newdata" / f"{volume_id}.fic.tsv")
                builder.add_row(volume_id, count_terms([tokens]))
            counts, _ = builder.build_matrix(list(rows["id"]), MIN_DF)
        labels = rows["is_positive"].to_numpy(bool)
        groups = np.array([get_author_key(author) for author in rows["author"]])
        results = []
        for seed in range(seeds):
            splits = create_splits(labels, groups, FOLD_COUNT, seed)
            classifier = TagClassifier(random_state=seed)
            probabilities = predict_out_of_fold(classifier, counts, labels, groups, splits)
            score = score_tag(tag, labels, probabilities, rows["year"], splits)
            brier_score = brier_score_loss(labels, probabilities)
            results.append((score.accuracy, score.auc, brier_score, score.date_baseline.accuracy))
        accuracy, auc, brier_score, date_accuracy = np.mean(results, axis=0)
        by_seed = ", ".join(f"{result[0]:.1%}" for result in results)
        print(
            f"| {tag} | {len(rows)} | {accuracy:.1%} | {by_seed} | {auc:.3f} | {brier_score:.3f} "
            f"| {date_accuracy:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
