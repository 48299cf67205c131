"""Page counts in sparse form, so that millions of training pages fit in memory."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from genremap.core.array_types import FloatArray
from genremap.core.counts import PageCounts


@dataclass(frozen=True)
class SparseCounts:
    """The content of a PageCounts in about a seventh of the memory."""

    words: sparse.csr_array  # pages x COUNTED_WORDS, in the smallest sufficient integer type
    page_word_counts: FloatArray
    metadata: PageCounts  # every other field; its `words` has no columns

    @classmethod
    def from_dense(cls, counts: PageCounts) -> SparseCounts:
        """Compress `counts`."""
        # This is several times faster than scipy's conversion, which goes through COO format.
        positions = np.flatnonzero(counts.words > 0)
        page_count, column_count = counts.words.shape
        values = counts.words.ravel()[positions]
        row_offsets = np.searchsorted(positions, np.arange(page_count + 1) * column_count)
        words = sparse.csr_array(
            (
                values.astype(np.min_scalar_type(int(values.max(initial=0)))),
                (positions % column_count).astype(np.int32),
                row_offsets.astype(np.int32),
            ),
            shape=counts.words.shape,
        )
        metadata = replace(counts, words=np.empty((page_count, 0), np.float32))
        return cls(words, counts.page_word_counts, metadata)

    def __len__(self) -> int:
        return len(self.page_word_counts)

    def to_dense(self) -> PageCounts:
        """Return the original PageCounts."""
        return replace(self.metadata, words=self.words.astype(np.float32).toarray())
