"""Read a stored corpus's tables and its document-term matrix."""

import zipfile
import zlib
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from genremap.catalogue.id_matching import IdMatcher
from genremap.core.errors import InputError, prefix_input_errors
from genremap.corpus.export.term_matrix import TermArray
from genremap.io.table_reader import open_table
from genremap.io.table_writer import unescape_formula

if TYPE_CHECKING:
    import pandas as pd

VOLUMES_FILE = "volumes.csv"
EXCLUDED_FILE = "excluded.csv"

_TEXT_COLUMNS = ("htid", "recordid", "oclc", "title", "author")
MATRIX_DIRECTORY = "matrix"
COUNTS_FILE, TERMS_FILE, ROWS_FILE = "counts.npz", "terms.txt", "rows.csv"


def read_corpus_table(path: Path) -> pd.DataFrame:
    """Read one of a corpus's tables, also as a spreadsheet saves it. Identifiers stay text."""
    import pandas as pd

    with prefix_input_errors(path), open_table(path, {"htid"}.issubset) as table:
        if not table.header:
            raise InputError("no header names the column htid")
        frame = pd.DataFrame(table.cell_rows, columns=table.header, dtype=str)
    frame = frame.loc[:, ~frame.columns.duplicated()]
    frame = frame.mask(frame == "").dropna(how="all", ignore_index=True)
    for name, cells in frame.items():
        if name in _TEXT_COLUMNS:
            frame[name] = cells.map(unescape_formula, na_action="ignore").astype(str)
            continue
        # A spreadsheet that separates cells with semicolons writes decimal commas.
        numbers = cells.str.replace(",", ".") if table.delimiter == ";" else cells
        with suppress(ValueError):
            frame[name] = pd.to_numeric(numbers)
    return frame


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
        matrix = sparse.load_npz(directory / COUNTS_FILE)
        terms = (directory / TERMS_FILE).read_text("utf-8").split("\n")[:-1]
        # Joining by id keeps the rows aligned after volumes.csv has been sorted or filtered.
        rows = read_corpus_table(directory / ROWS_FILE)
        table = read_corpus_table(corpus_directory / VOLUMES_FILE)
        # A spreadsheet removes the leading zeros of an id.
        table["htid"] = table["htid"].map(IdMatcher(rows["htid"]).find_id, "ignore").astype(str)
        table = table.dropna(subset="htid")
        volumes = rows.merge(table, "left", "htid", validate="one_to_one")
        if matrix.shape != (len(volumes), len(terms)):
            raise ValueError(f"shape {matrix.shape} does not match {ROWS_FILE} and {TERMS_FILE}")
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"the matrix of {corpus_directory} is damaged: {error}") from error
    volumes["totalterms"] = volumes.pop("totalterms")
    return matrix, volumes, np.array(terms, object)
