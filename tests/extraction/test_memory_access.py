"""Test the compiled replacement for `np.flatnonzero`."""

import numpy as np
import pytest

from genremap.extraction.memory_access import find_true_indices, write_true_indices


@pytest.mark.parametrize("density", [0, 0.05, 0.5, 1])
def test_indices_equal_flatnonzero_at_every_length_and_alignment(density):
    values = np.random.default_rng(0).random(5000) < density
    for start in range(3):
        for stop in [*range(start, 40), len(values)]:
            mask = values[start:stop]
            assert find_true_indices(mask).tolist() == np.flatnonzero(mask).tolist()


def test_nothing_is_written_past_the_length_of_the_mask():
    for length in range(20):
        indices = np.full(length + 8, 999, np.uint32)
        assert write_true_indices(np.ones(length, np.uint8), indices[:length]) == length
        assert indices.tolist() == [*range(length), *[999] * 8]
