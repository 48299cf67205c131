"""Normalize titles, read labelled ones, and split them into a training set and a dev set."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from genremap.core.array_types import BoolArray, FloatArray, IntArray
from genremap.core.errors import InputError, prefix_input_errors
from genremap.io.table_reader import (
    TableSource,
    get_source_name,
    read_table,
)
from genremap.io.table_writer import unescape_formula

MAX_TITLE_CHARACTERS = 1000  # longer titles are truncated
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
type Table = Any  # a path, a DataFrame, a dict of columns, or a list of records or pairs

MAX_CATEGORIES = 1000
_CATEGORY_COLUMNS = ("category", "genre", "label")
_HASH_BUCKET_COUNT = 10  # one bucket is the default dev set


def normalize_title(title: object) -> str:
    """Return `title` as one line of NFC text, or "" if it is missing or has no letter or digit."""
    if not isinstance(title, str):
        # pandas parses the title "1984" as an int, or as a float in a column with missing values.
        if not isinstance(title, Real) or not float(title).is_integer():
            return ""
        title = f"{float(title):.0f}"
    text = " ".join(unescape_formula(title)[:MAX_TITLE_CHARACTERS].split())
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    # Remove a catalogue's statement of responsibility, as in "Emma / by Jane Austen".
    text = text.partition(" / ")[0].removesuffix(" /")
    return text if _LETTER_OR_DIGIT.search(text) else ""


def normalize_category(category: str) -> str:
    """Return the key under which two spellings of a category compare equal."""
    # MARC headings end in a period, as in "Fiction.".
    return " ".join(unicodedata.normalize("NFKC", category).split()).rstrip(".").casefold()


@dataclass(frozen=True)
class LabelledTitles:
    """Normalized titles, and the category of each."""

    titles: list[str]
    genres: list[str]

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[object, str]]) -> LabelledTitles:
        """Normalize (title, category) pairs, skipping those in which either is empty."""
        normalized = ((normalize_title(title), " ".join(genre.split())) for title, genre in pairs)
        if not (complete := [pair for pair in normalized if all(pair)]):
            raise InputError("no row has both a title and a category")
        return cls([title for title, _ in complete], [genre for _, genre in complete])

    def __len__(self) -> int:
        return len(self.titles)

    def get_categories(self) -> tuple[str, ...]:
        """Return the sorted categories, each in its most frequent spelling."""
        spellings: dict[str, str] = {}
        for genre, _ in Counter(self.genres).most_common():
            spellings.setdefault(normalize_category(genre), genre)
        if len(spellings) > MAX_CATEGORIES:
            raise InputError(
                f"the table has {len(spellings):,} categories; the limit is {MAX_CATEGORIES:,}"
            )
        return tuple(sorted(spellings.values()))

    def encode_labels(self, categories: tuple[str, ...]) -> IntArray:
        """Return the index in `categories` of each title's category, or -1 if it is absent."""
        indices = {normalize_category(category): index for index, category in enumerate(categories)}
        labels = {genre: indices.get(normalize_category(genre), -1) for genre in set(self.genres)}
        # An exact match takes precedence: a model of version 0.1.0 can have both "Law" and "Law.".
        labels |= {category: index for index, category in enumerate(categories)}
        return np.array([labels[genre] for genre in self.genres])

    def encode_one_hot(self, categories: tuple[str, ...]) -> FloatArray:
        """Return one-hot labels of shape (titles, categories). No category may be absent."""
        return np.eye(len(categories), dtype=np.float32)[self.encode_labels(categories)]

    def compute_class_weights(self, categories: tuple[str, ...], balance: float) -> FloatArray:
        """Return each category's frequency to the power `-balance`, with a mean of 1 per title."""
        labels = self.encode_labels(categories)
        # A teacher's category can be absent from the titles. It gets the rarest category's weight.
        counts = np.bincount(labels, minlength=len(categories))
        weights = np.maximum(counts, counts[counts > 0].min()) ** -float(balance)
        return np.asarray(weights / weights[labels].mean(), np.float32)

    def select(self, mask: BoolArray) -> LabelledTitles:
        """Return the rows where `mask` is true."""
        indices = np.flatnonzero(mask)
        return LabelledTitles([self.titles[i] for i in indices], [self.genres[i] for i in indices])

    def exclude_hashes(self, hashes: IntArray) -> LabelledTitles:
        """Return the rows whose title's hash is not in `hashes`."""
        return self.select(~np.isin(hash_titles(self.titles), hashes))


def hash_titles(titles: Sequence[str]) -> IntArray:
    """Return a case-insensitive 48-bit hash of each title. Stored models contain these hashes."""
    digests = (hashlib.blake2b(title.casefold().encode(), digest_size=6) for title in titles)
    return np.array([int.from_bytes(digest.digest()) for digest in digests], np.int64)


def read_labelled_titles(table: Table) -> LabelledTitles:
    """Read the rows of `table` that have both a title and a category."""
    if isinstance(table, LabelledTitles):
        return table
    if not isinstance(table, str | os.PathLike):
        table = _convert_to_frame(table)
    rows = list(read_table(table, ("title", _CATEGORY_COLUMNS)))
    column = next((name for name in _CATEGORY_COLUMNS if rows and name in rows[0]), "")
    with prefix_input_errors(get_source_name(table)):
        return LabelledTitles.from_pairs((row["title"], row[column]) for row in rows)


def _convert_to_frame(table: Table) -> TableSource:
    import pandas as pd

    try:
        frame = pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"table must be a path, a DataFrame or a list of (title, category) pairs: {error}"
        ) from error
    return (
        frame.set_axis(["title", "category"], axis=1)
        if frame.columns.equals(pd.RangeIndex(2))
        else frame
    )


def load_training_and_dev(
    table: Table, dev: Table | None, teacher_hashes: IntArray | None = None
) -> tuple[LabelledTitles, LabelledTitles]:
    """Return the training set and the dev set.

    The dev set excludes training titles and `teacher_hashes`. If `dev` is None, about a tenth of
    `table` is held out by hash, so that a teacher and its student hold out the same titles.
    """
    training = read_labelled_titles(table)
    if len(categories := training.get_categories()) < 2:
        raise InputError(f"training needs at least 2 categories, but all are {categories[0]!r}")
    if dev is None:
        dev_mask = _choose_dev_mask(training)
        training, dev_set = training.select(~dev_mask), training.select(dev_mask)
    else:
        dev_set = read_labelled_titles(dev)
    dev_set = dev_set.exclude_hashes(hash_titles(training.titles))
    if teacher_hashes is not None:
        dev_set = dev_set.exclude_hashes(teacher_hashes)
    dev_set = dev_set.select(dev_set.encode_labels(categories) >= 0)
    if not len(dev_set):
        raise InputError(
            "no title is left to calibrate the model on: give more titles, or a dev table of "
            "other titles in the same categories"
        )
    return training, dev_set


def _choose_dev_mask(labelled: LabelledTitles) -> BoolArray:
    """Return a mask of the first hash bucket that has titles to hold out."""
    buckets = hash_titles(labelled.titles) % _HASH_BUCKET_COUNT
    for bucket in range(_HASH_BUCKET_COUNT):
        dev_mask: BoolArray = buckets == bucket
        # A category must keep at least one training title.
        dev_mask &= labelled.encode_labels(labelled.select(~dev_mask).get_categories()) >= 0
        if dev_mask.any():
            break
    return dev_mask
