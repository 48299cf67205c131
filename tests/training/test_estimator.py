"""PageGenreClassifier, used through scikit-learn."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import genremap
from genremap import PageGenreClassifier
from genremap.core.genres import BROAD_OF, GENRE_OF


@pytest.fixture(scope="module")
def dataset(sample_pages, sample_labels):
    """Four volumes of different lengths, each the sample without some pages."""
    indices = [
        [page for page in range(27) if page % 9 != book or page > 9 * book] for book in range(4)
    ]
    X = [[sample_pages[page] for page in pages] for pages in indices]
    y = [[sample_labels[page] for page in pages] for pages in indices]
    return X, y


def test_predictions_have_one_row_per_page(dataset, sample, sample_labels):
    classifier = PageGenreClassifier("paper").fit(*dataset)
    (codes,), (probabilities,) = classifier.predict([sample]), classifier.predict_proba([sample])
    assert codes[7:21].tolist() == ["fic"] * 4 + ["poe"] * 5 + ["dra"] * 5
    assert probabilities.shape == (27, len(classifier.classes_))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    labels = ["dra", *sample_labels[1:]]
    is_correct = [BROAD_OF[a] == BROAD_OF[GENRE_OF[b]] for a, b in zip(codes, labels, strict=True)]
    assert classifier.score([sample], [labels]) == pytest.approx(np.mean(is_correct))
    assert classifier.score([sample], [[None] * 12 + ["poetry", "dra"] + [None] * 13]) == 0.5


def test_model_selection_tools_accept_it(dataset):
    classifier = PageGenreClassifier(recipe="paper", jobs=1)
    assert clone(classifier).get_params() == classifier.get_params()
    assert cross_val_score(classifier, *dataset, cv=2, error_score="raise").min() > 0.7
    predictions = cross_val_predict(classifier, *dataset, cv=2)
    assert list(map(len, predictions)) == list(map(len, dataset[0]))
    search = GridSearchCV(classifier, {"smoothing": [0, 20]}, cv=2).fit(*dataset)
    assert search.best_params_ == {"smoothing": 0}


def test_it_trains_the_same_model_as_train(dataset, write_zip, tmp_path):
    paths = []
    for book, (pages, codes) in enumerate(zip(*dataset, strict=True)):
        paths.append(write_zip(tmp_path / f"test.b{book}.zip", pages))
        rows = (f"{page}\t{code}\n" for page, code in enumerate(codes))
        (tmp_path / f"test.b{book}.map").write_text("".join(rows))
    classifier = PageGenreClassifier("paper", folds=2).fit(paths, dataset[1])
    assert classifier.model_.hash == genremap.train(tmp_path, "paper", folds=2).hash


def test_invalid_arguments_are_named(dataset):
    (X, y), classifier = dataset, PageGenreClassifier("paper")
    with pytest.raises(NotFittedError):
        classifier.predict(X)
    for labels, message in [
        (y[:1], "X has 4 volumes, but y has 1"),
        ([codes[1:] for codes in y], r"y\[0\]: 25 codes for a volume of 26 pages"),
        (["fic"] * 4, "one code per page"),
        ([["ode"] * len(codes) for codes in y], "'ode' is not one of"),
    ]:
        with pytest.raises(genremap.GenremapError, match=message):
            classifier.fit(X, labels)
