"""Writing answers into sample.csv without changing its other content or its encoding."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from genremap.core.errors import InputError, prefix_input_errors
from genremap.corpus.audit.sample import ANSWER_COLUMN, REQUIRED_COLUMNS, parse_row_key
from genremap.io.outputs import write_bytes_atomically
from genremap.io.table_reader import (
    parse_table,
)
from genremap.io.text_decoding import detect_encoding

_LINE_BREAK = re.compile(r"\r\n?|\n")


def write_answers(path: Path, answers: Mapping[str, str]) -> None:
    """Set the answer cell of each row whose key is in `answers`. Other rows keep their bytes."""
    with prefix_input_errors(path):
        try:
            content = path.read_bytes()
            encoding = detect_encoding(content)
            text = _replace_answers(content.decode(encoding, "surrogateescape"), answers)
            new_content = text.encode(encoding, "surrogateescape")
        except (OSError, UnicodeError) as error:
            raise InputError(f"the file cannot be read: {error}") from error
    write_bytes_atomically(path, new_content)


def _replace_answers(text: str, answers: Mapping[str, str]) -> str:
    output_lines: list[str] = []

    def iter_and_copy_lines() -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            output_lines.append(line)
            yield line

    table = parse_table(iter_and_copy_lines(), set(REQUIRED_COLUMNS).issubset)
    if not table.header:
        raise InputError("answers can be written only to a CSV file: save the sample as CSV")
    columns = table.column_names
    for cells in table.cell_rows:
        key = None
        with suppress(ValueError):
            key = parse_row_key(
                {name: cells[columns.index(name)].strip() for name in ("htid", "page")}
            )
        if key is not None and key in answers:
            # The parser does not read ahead, so this row's lines are the last ones copied.
            line_count = 1 + sum(len(_LINE_BREAK.findall(cell)) for cell in cells)
            line_ending = output_lines[-1][len(output_lines[-1].rstrip("\r\n")) :]
            cells[columns.index(ANSWER_COLUMN)] = answers[key]
            output_lines[-line_count:] = [_format_row(cells, table.delimiter), line_ending]
    return "".join(output_lines)


def _format_row(cells: list[str], delimiter: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerow(cells)
    return buffer.getvalue().removesuffix("\r\n")
