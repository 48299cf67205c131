"""Every table has the same formats and the same escape of formulas."""

import pandas as pd
import pyarrow as pa
import pytest
from factories.maps import read_csv_rows

from genremap.io.table_writer import (
    TABLE,
    open_batch_writer,
    open_table_writer,
    write_csv,
    write_table,
)


@pytest.mark.parametrize("extension", TABLE.extensions)
def test_table_format_follows_the_extension(tmp_path, extension):
    path = tmp_path / f"table{extension}"
    with open_table_writer(path, ["title", "pages"], {"pages": int}) as write_rows:
        write_rows([("=1+1", 3)])
        write_rows([('Émile,\t"or"\nEducation', -4)])
    if extension == ".parquet":
        frame, expected_title = pd.read_parquet(path), "=1+1"
    else:
        frame, expected_title = pd.read_csv(path, sep="\t" if "tsv" in extension else ","), "'=1+1"
    assert frame.values.tolist() == [[expected_title, 3], ['Émile,\t"or"\nEducation', -4]]


def test_rows_batches_and_corpus_tables_escape_the_same_cells(tmp_path):
    cells = ["-5", "+1.5e3", "-5+A1", "@x", "=1", "a=1"]
    write_table(tmp_path / "rows.csv", ["text"], zip(cells))
    write_csv(tmp_path / "corpus.csv", ["text"], zip(cells))
    batch = pa.record_batch({"text": cells})
    with open_batch_writer(tmp_path / "batches.csv", batch.schema) as write_batch:
        write_batch(batch)
    for name in ("rows.csv", "corpus.csv", "batches.csv"):
        texts = [row["text"] for row in read_csv_rows(tmp_path / name)]
        assert texts == ["-5", "+1.5e3", "'-5+A1", "'@x", "'=1", "a=1"]
