"""Write and read the `matrix/` directory of a corpus."""

import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from genremap.catalogue.id_matching import IdMatcher
from genremap.core.errors import InputError
from genremap.corpus.export.term_matrix import TermArray, TermMatrixBuilder
from genremap.corpus.tables import VOLUMES_FILE, read_corpus_table
from genremap.io.table_writer import write_csv

if TYPE_CHECKING:
    import pandas as pd

MATRIX_DIRECTORY = "matrix"
_COUNTS_FILE, _TERMS_FILE, _ROWS_FILE = "counts.npz", "terms.txt", "rows.csv"


def write_matrix(
    corpus_directory: Path, builder: TermMatrixBuilder, ids: list[str], min_df: int
) -> int:
    """Write the rows of `ids`, in that order. Return the number of terms."""
    matrix, terms = builder.build_matrix(ids, min_df)
    (directory := corpus_directory / MATRIX_DIRECTORY).mkdir()
    sparse.save_npz(directory / _COUNTS_FILE, matrix)
    with (directory / _TERMS_FILE).open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{term}\n" for term in terms)
    rows = ((volume_id, builder.total_by_id[volume_id]) for volume_id in ids)
    write_csv(directory / _ROWS_FILE, ("htid", "totalterms"), rows)
    return len(terms)


def read_document_term_matrix(
    corpus: str | PathLike[str],
) -> "tuple[sparse.csr_array, pd.DataFrame, TermArray]":
    """Return `(matrix, volumes, terms)` from a corpus that was built with `matrix=True`.

    `matrix[i, j]` is the frequency of `terms[j]` in the volume `volumes.iloc[i]`. `volumes` has
    the columns of volumes.csv, and `totalterms`: the row's sum before rare terms were dropped.
    """
    corpus_directory = Path(corpus).expanduser()
    directory = corpus_directory / MATRIX_DIRECTORY
    if not directory.is_dir():
        raise InputError(f"{corpus_directory} has no matrix: build the corpus with --matrix")
    try:
        matrix = sparse.load_npz(directory / _COUNTS_FILE)
        terms = (directory / _TERMS_FILE).read_text("utf-8").split("\n")[:-1]
        # Joining by id keeps the rows aligned after volumes.csv has been sorted or filtered.
        rows = read_corpus_table(directory / _ROWS_FILE)
        table = read_corpus_table(corpus_directory / VOLUMES_FILE)
        # A spreadsheet removes the leading zeros of an id.
        table["htid"] = table["htid"].map(IdMatcher(rows["htid"]).find_id, "ignore").astype(str)
        table = table.dropna(subset="htid")
        volumes = rows.merge(table, "left", "htid", validate="one_to_one")
        if matrix.shape != (len(volumes), len(terms)):
            raise ValueError(f"shape {matrix.shape} does not match {_ROWS_FILE} and {_TERMS_FILE}")
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"the matrix of {corpus_directory} is damaged: {error}") from error
    volumes["totalterms"] = volumes.pop("totalterms")
    return matrix, volumes, np.array(terms, object)
