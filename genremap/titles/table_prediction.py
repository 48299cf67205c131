"""Copy a table of any length, adding the predicted genres of its titles."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.io.csv_reader import normalize_column_name
from genremap.io.outputs import check_output_file
from genremap.io.table_writer import TABLE, open_table_writer
from genremap.titles.model import BATCH_SIZE
from genremap.titles.model_loader import ModelSpec, load_model
from genremap.titles.ranking import rank_genres
from genremap.titles.table_io import open_title_table


def predict_file(
    table: str | Path,
    output: str | Path,
    model: ModelSpec = None,
    *,
    column: str = "title",
    top: int = 3,
    progress: ProgressCallback = ignore_progress,
) -> int:
    """Copy `table` to `output` with each title's `top` genres added, and return the row count."""
    output = check_output_file(output, TABLE, table, model)
    model = load_model(model)
    added_columns = list(rank_genres([], model, top).to_columns())
    column_types = dict.fromkeys(added_columns[1::2], float)
    row_count = 0
    with (
        open_title_table(Path(table).expanduser(), column) as (header, title_index, rows),
        open_table_writer(
            output, _extend_header(header, added_columns), column_types
        ) as write_rows,
    ):
        for batch in batched(rows, BATCH_SIZE, strict=False):
            ranking = rank_genres([row[title_index] for row in batch], model, top)
            added_cells: NDArray[Any] = np.column_stack(list(ranking.to_columns().values()))
            added_cells[np.isnan(ranking.probabilities[:, 0])] = None
            write_rows(row + cells for row, cells in zip(batch, added_cells.tolist(), strict=True))
            row_count += len(batch)
            progress(row_count, None)
    return row_count


def _extend_header(header: Sequence[str], added_columns: Sequence[str]) -> list[str]:
    """Append `added_columns`, giving the suffix `_original` to each name that collides with one."""
    names, used_names = [], {*map(normalize_column_name, header), *added_columns}
    for name in header:
        if normalize_column_name(name) in added_columns:
            while normalize_column_name(name) in used_names:
                name += "_original"
            used_names.add(normalize_column_name(name))
        names.append(name)
    return [*names, *added_columns]
