"""Accuracy and single-core speed of title models and two scikit-learn baselines.

python benchmarks/title_models.py DATA/library-titles dev|test MODEL...
"""

import sys
import time
from pathlib import Path
from statistics import median

from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from genremap import titles
from genremap.titles.dataset import hash_titles, read_labelled_titles
from genremap.titles.evaluation import compute_metrics

REPEAT_COUNT = 5


def print_row(name, result):
    metrics = (result.accuracy, result.top_3, result.precision, result.recall, result.f1)
    print(f"| {name} |", " | ".join(f"{100 * value:.1f}" for value in metrics), "|", flush=True)


def measure_throughput(predict, texts, *arguments):
    """Return the median number of texts per CPU second."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        predict(texts, *arguments)
        durations.append(time.process_time() - start)
    return len(texts) / median(durations)


def main(data_directory: Path, split: str, models: list[str]) -> None:
    training = read_labelled_titles(data_directory / "train.csv.gz")
    held_out = read_labelled_titles(data_directory / f"{split}.csv.gz")
    held_out = held_out.exclude_hashes(hash_titles(training.titles))
    categories = training.get_categories()
    bayes = make_pipeline(CountVectorizer(ngram_range=(1, 2)), ComplementNB())
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    svm = make_pipeline(make_union(words, characters), LinearSVC(C=0.3, random_state=0))
    for baseline in (bayes, svm):
        baseline.fit(training.titles, training.encode_labels(categories))

    print(f"{len(held_out):,} titles\n| Model | Accuracy | Top 3 | Precision | Recall | F1 |")
    labels = held_out.encode_labels(categories)
    for name, probabilities in (
        ("Naive Bayes", bayes.predict_proba(held_out.titles)),
        ("TF-IDF and SVM", softmax(svm.decision_function(held_out.titles), axis=1)),
    ):
        print_row(name, compute_metrics(probabilities, labels, categories))
    print(f"  {measure_throughput(svm.predict, held_out.titles):,.0f} titles a second")
    for model in models:
        print_row(model, result := titles.evaluate(held_out, model))
        throughput = measure_throughput(titles.predict, held_out.titles, model)
        print(f"  {throughput:,.0f} titles a second")
        print(f"  calibration error {result.calibration_error:.3f}")
        print(result.genres.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
