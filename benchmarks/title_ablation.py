"""Dev accuracy of each encoder and of each step of Chen and Wang's method (their tables 2 and 3).

    python benchmarks/title_ablation.py DATA/titles WORK [ROW...]

Models are cached in WORK, so an interrupted run resumes. A ROW such as sam:1 specifies a seed.
"""

import sys
from pathlib import Path

from genremap import titles
from genremap.titles.dataset import read_labelled_titles
from genremap.titles.model import add_ngram_scorer

MLM = {"mlm_epochs": 1}
CONTRASTIVE = {**MLM, "contrastive": 0.2}
SETTINGS_BY_ROW = {
    "frozen": {"frozen": True},
    "fine-tuned": {},
    "balanced": {"balance": 0.5},
    "mlm": MLM,
    "contrastive": CONTRASTIVE,
    "sgd": {**CONTRASTIVE, "optimiser": "sgd"},
    "sam": {**CONTRASTIVE, "optimiser": "sam"},
    "bert": {"encoder": "google-bert/bert-base-uncased", "epochs": 3},
    "mpnet": {"encoder": "sentence-transformers/all-mpnet-base-v2", "epochs": 3},
}


def main(data_directory: Path, work_directory: Path, rows: list[str]) -> None:
    training = read_labelled_titles(data_directory / "train.csv.gz")
    dev = read_labelled_titles(data_directory / "dev.csv.gz")
    for row in rows:
        name, _, seed = row.partition(":")
        settings = {**SETTINGS_BY_ROW[name], "seed": int(seed or 0)}
        path = work_directory / f"{name}-{settings['seed']}.model"
        if not path.exists():
            titles.train(training, path, dev=dev, jobs=1, ngrams=False, **settings)
        print(f"{row:16}{titles.evaluate(dev, path)}", flush=True)
        ensemble = add_ngram_scorer(titles.load_model(path), training, dev)
        ensemble.save(path.with_suffix(".ngrams.model"))
        print(f"{'  with n-grams':16}{titles.evaluate(dev, ensemble)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(SETTINGS_BY_ROW))
