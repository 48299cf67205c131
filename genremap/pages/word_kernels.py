"""Compiled loops over pages x COUNTED_WORDS, in which about nine counts in ten are zero."""

import numpy as np

from genremap.core.array_types import FloatArray
from genremap.extraction.jit import jit_cached
from genremap.extraction.memory_access import write_true_indices


@jit_cached
def count_types(words: FloatArray, max_types: FloatArray) -> FloatArray:
    """Return each page's sum of counts, with each count capped at its column's `max_types`."""
    type_counts = np.empty(len(words), np.float32)
    for page in range(len(words)):
        total = np.int32(0)
        for column in range(words.shape[1]):
            total += np.int32(min(words[page, column], max_types[column]))
        type_counts[page] = total
    return type_counts


@jit_cached
def embed_words(
    words: FloatArray, word_counts: FloatArray, weights: FloatArray, biases: FloatArray
) -> FloatArray:
    """Return `sqrt(words / word_counts) @ weights + biases`, skipping the zero counts."""
    embeddings = np.empty((len(words), len(biases)), np.float32)
    is_present = np.empty(words.shape[1], np.uint8)
    columns = np.zeros(words.shape[1] + 4, np.uint32)
    values = np.zeros(len(columns), np.float32)
    for page in range(len(words)):
        counts, embedding = words[page], embeddings[page]
        for column in range(len(counts)):
            is_present[column] = counts[column] > 0
        size = write_true_indices(is_present, columns)
        for index in range(size):
            values[index] = np.sqrt(counts[columns[index]] / word_counts[page])
        for index in range(size, size + 4):
            values[index] = 0
        for unit in range(len(biases)):
            embedding[unit] = biases[unit]
        # Four rows at a time quarters the loads and stores of the accumulator.
        for index in range(0, size, 4):
            a, b, c, d = values[index], values[index + 1], values[index + 2], values[index + 3]
            row_a, row_b = weights[columns[index]], weights[columns[index + 1]]
            row_c, row_d = weights[columns[index + 2]], weights[columns[index + 3]]
            for unit in range(len(biases)):
                embedding[unit] += (
                    a * row_a[unit] + b * row_b[unit] + (c * row_c[unit] + d * row_d[unit])
                )
    return embeddings
