"""Page counts as `.pg.npz`: the content of a `.pg.tsv` file as sparse NumPy arrays.

Training on thousands of volumes reads this format many times faster than the text format.
"""

import io
import zipfile

import numpy as np

from genremap.core.counts import COUNTED_WORDS, STRUCTURE, PageCounts
from genremap.core.errors import InputError
from genremap.core.volume import Pagination
from genremap.io.limits import check_page_count, check_volume_bytes
from genremap.readers.input_format import InputFile, InputFormat

_FORMAT = 1


def encode_binary_counts(counts: PageCounts) -> bytes:
    """Return the `.pg.npz` content for `counts`. The catalogue record is not stored."""
    positions = np.flatnonzero(counts.words > 0)
    pages, columns = np.divmod(positions, len(COUNTED_WORDS))
    values = counts.words.ravel()[positions]
    np.savez(
        stream := io.BytesIO(),
        format=_FORMAT,
        row_lengths=np.bincount(pages, minlength=len(counts)).astype(np.uint16),
        columns=columns.astype(np.uint16),
        values=values.astype(np.min_scalar_type(int(values.max(initial=0)))),
        structure=counts.structure,
        sequence=np.array(counts.pagination.sequence or [], np.int64),
        fingerprint=counts.fingerprint,
    )
    return stream.getvalue()


def read_binary_counts(file: InputFile, volume_id: str) -> PageCounts:
    """Read a file written by `encode_binary_counts`."""
    try:
        with np.load(io.BytesIO(file.read_bytes()), allow_pickle=False) as arrays:
            check_volume_bytes(sum(member.file_size for member in arrays.zip.infolist()))
            if arrays["format"] != _FORMAT:
                raise ValueError(f"format={arrays['format']}, expected {_FORMAT}")
            row_lengths = arrays["row_lengths"]
            check_page_count(page_count := len(row_lengths))
            words = np.zeros((page_count, len(COUNTED_WORDS)), np.float32)
            words[np.repeat(np.arange(page_count), row_lengths), arrays["columns"]] = arrays[
                "values"
            ]
            structure = arrays["structure"].astype(np.float32).reshape(page_count, len(STRUCTURE))
            pagination = Pagination(arrays["sequence"].tolist() or None)
            fingerprint = str(arrays["fingerprint"])
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"invalid .pg.npz file: {error}") from error
    return PageCounts(volume_id, words, structure, fingerprint, pagination=pagination)


BINARY_COUNTS_FORMAT = InputFormat(
    "binary page counts", r"\.pg\.npz", read_binary_counts, is_derived=True
)
