"""Build a sparse document-term matrix in bounded memory."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from genremap.core.array_types import IntArray

type TermArray = NDArray[np.object_]

_BUCKET_COUNT = 32
_MAX_DEFAULT_MIN_DF = 5
_DEFAULT_MIN_DF_FRACTION = 0.01
_MAX_COUNT = np.iinfo(np.int32).max


class _SpilledRow(NamedTuple):
    offset: int
    size: int


def get_default_min_df(volume_count: int) -> int:
    """Return the default minimum document frequency: 1% of the volumes, from 1 to 5."""
    return min(max(math.ceil(volume_count * _DEFAULT_MIN_DF_FRACTION), 1), _MAX_DEFAULT_MIN_DF)


class TermMatrixBuilder:
    """Accumulates rows in temporary files, so that memory use is that of the finished matrix.

    Most distinct terms are OCR errors that occur in one volume, too many for an in-memory
    vocabulary. Document frequencies are therefore counted on 64-bit hashes, one bucket at a time.
    """

    def __init__(self, temporary_directory: Path | None = None) -> None:
        self.total_by_id: dict[str, int] = {}  # each row's sum, before rare terms are dropped
        self._rows: dict[str, _SpilledRow] = {}
        with ExitStack() as stack:
            self._row_file, *self._bucket_files = (
                stack.enter_context(TemporaryFile(dir=temporary_directory))
                for _ in range(1 + _BUCKET_COUNT)
            )
            self._files = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._files.close()

    def add_row(self, volume_id: str, term_counts: Mapping[str, int]) -> None:
        """Append the row of `volume_id`. Terms must not contain newlines."""
        hashes = np.fromiter(map(hash, term_counts), np.int64, len(term_counts))
        counts = np.minimum(list(term_counts.values()), _MAX_COUNT).astype(np.int32)
        content = msgspec.msgpack.encode((hashes.data, counts.data, "\n".join(term_counts)))
        self._rows[volume_id] = _SpilledRow(self._row_file.seek(0, 2), len(content))
        self._row_file.write(content)
        self.total_by_id[volume_id] = int(counts.sum())
        bucket_indices = hashes % _BUCKET_COUNT
        for index, file in enumerate(self._bucket_files):
            file.write(hashes[bucket_indices == index].data)

    def build_matrix(self, ids: list[str], min_df: int) -> tuple[sparse.csr_array, TermArray]:
        """Return the rows of `ids`, and the sorted terms that at least `min_df` added rows have."""
        bucket_results = [_select_hashes(file, min_df) for file in self._bucket_files]
        vocabulary = np.sort(np.concatenate([hashes for hashes, _ in bucket_results]))
        capacity = sum(entry_count for _, entry_count in bucket_results)
        index_type: Any = np.int32 if capacity <= _MAX_COUNT else np.int64
        data, columns = np.empty(capacity, np.int32), np.empty(capacity, index_type)
        row_offsets = np.zeros(len(ids) + 1, index_type)
        terms = np.full(len(vocabulary), "", object)
        has_term = np.zeros(len(vocabulary), bool)
        for row, (hashes, counts, joined_terms) in enumerate(self._iter_rows(ids)):
            row_columns = np.searchsorted(vocabulary, hashes)
            is_kept = row_columns < len(vocabulary)
            is_kept[is_kept] = vocabulary[row_columns[is_kept]] == hashes[is_kept]
            row_columns = row_columns[is_kept]
            if (is_new := ~has_term[row_columns]).any():
                row_terms = np.array(joined_terms.split("\n"), object)[is_kept]
                terms[row_columns[is_new]], has_term[row_columns] = row_terms[is_new], True
            start, stop = row_offsets[row], row_offsets[row] + len(row_columns)
            data[start:stop], columns[start:stop] = counts[is_kept], row_columns
            row_offsets[row + 1] = stop

        order = np.argsort(terms)
        sorted_column = np.argsort(order)
        for start, stop in pairwise(row_offsets):
            columns[start:stop] = sorted_column[columns[start:stop]]
        size = row_offsets[-1]
        matrix = sparse.csr_array(
            (data[:size], columns[:size], row_offsets), shape=(len(ids), len(terms))
        )
        matrix.sort_indices()
        return matrix, terms[order]

    def _iter_rows(self, ids: list[str]) -> Iterator[tuple[IntArray, IntArray, str]]:
        for volume_id in ids:
            offset, size = self._rows[volume_id]
            self._row_file.seek(offset)
            hashes, counts, joined_terms = msgspec.msgpack.decode(self._row_file.read(size))
            yield np.frombuffer(hashes, np.int64), np.frombuffer(counts, np.int32), joined_terms


def _select_hashes(bucket_file: IO[bytes], min_df: int) -> tuple[IntArray, int]:
    """Return the hashes that occur at least `min_df` times, and their number of occurrences."""
    bucket_file.seek(0)
    hashes, frequencies = np.unique_counts(np.frombuffer(bucket_file.read(), np.int64))
    is_frequent = frequencies >= min_df
    return hashes[is_frequent], int(frequencies[is_frequent].sum())
