"""Generate the unlabelled texts on which a student model imitates its teacher."""

from collections.abc import Iterator, Sequence

import numpy as np

from genremap.core.package_data import get_data_path
from genremap.titles.normalization import normalize_title

_MAX_PHRASE_WORDS = 5
_MAX_VARIANT_WORDS = 12
_REPLACEMENT_PROBABILITY = 0.35  # per word of a variant
_DICTIONARY_PROBABILITY = 0.3  # that a replacement is a dictionary word, not a word of the titles


def generate_transfer_set(titles: Sequence[str], seed: int) -> list[str]:
    """Return dictionary words, and a random phrase and variant of each title."""
    rng = np.random.default_rng(seed)
    dictionary = get_data_path("rulesets", "dictionary.txt").read_text("utf-8").split()
    title_words = [title.split() for title in titles]
    texts = {dictionary[index] for index in rng.permutation(len(dictionary))[: 2 * len(titles)]}
    texts.update(_iter_phrases(title_words, rng), _iter_variants(title_words, dictionary, rng))
    # Sorting by length minimizes the teacher's padding.
    return sorted({*map(normalize_title, texts)} - {""}, key=lambda text: (len(text), text))


def _iter_phrases(title_words: list[list[str]], rng: np.random.Generator) -> Iterator[str]:
    """Yield a random run of consecutive words from each title."""
    word_counts = np.array([len(words) for words in title_words])
    lengths = rng.integers(np.minimum(word_counts, _MAX_PHRASE_WORDS)) + 1
    starts = rng.integers(word_counts - lengths + 1)
    for words, start, length in zip(title_words, starts, lengths, strict=True):
        yield " ".join(words[start : start + length])


def _iter_variants(
    title_words: list[list[str]], dictionary: list[str], rng: np.random.Generator
) -> Iterator[str]:
    """Yield the start of each title with some words replaced at random."""
    all_words = [word for words in title_words for word in words]
    for words in title_words:
        variant = words[:_MAX_VARIANT_WORDS]
        for index in np.flatnonzero(rng.random(len(variant)) < _REPLACEMENT_PROBABILITY):
            source = dictionary if rng.random() < _DICTIONARY_PROBABILITY else all_words
            variant[index] = source[rng.integers(len(source))]
        yield " ".join(variant)
