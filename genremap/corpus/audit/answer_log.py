"""The log of the answers given in the browser, and its merge with the sample table.

The table and the log have one writer each, the spreadsheet and the review server, so neither can
erase the other's answers.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from genremap.core.errors import InputError
from genremap.corpus.audit.sample import SampleRow, format_row_key, normalize_answer, read_sample
from genremap.io.outputs import write_bytes_atomically

_LOG_SUFFIX = ".answers.jsonl"


class BrowserAnswer(msgspec.Struct, frozen=True):
    """An answer given in the browser. The field names are the stored JSON keys."""

    genre: str  # empty if the page's answer was withdrawn
    replaces: str  # the table's true_genre cell, as the browser showed it


class _LogRecord(msgspec.Struct):
    """One line of the log. A page's last record applies."""

    format: Literal[1]
    htid: str
    page: int
    answer: BrowserAnswer | None  # None if the page's first answer was undone


@dataclass(frozen=True)
class MergedSample:
    """A sample with the answers of both the table and the log."""

    rows: list[SampleRow]  # in file order; a row with a conflict has no answer
    browser_answers: dict[str, BrowserAnswer | None]  # by row key, also for rows since deleted
    conflicts: dict[str, str]  # a message by row key
    errors: list[str]  # a message for each invalid row or answer

    @property
    def unlisted_answer_count(self) -> int:
        """The number of the log's answers whose page is not in the table."""
        keys = {key for key, answer in self.browser_answers.items() if answer and answer.genre}
        return len(keys - {row.key for row in self.rows})


def get_log_path(sample_path: Path) -> Path:
    """Return the log's path, which is the same for sample.csv and for a copy named sample.xlsx."""
    return sample_path.with_suffix(_LOG_SUFFIX)


def read_merged_sample(sample_path: Path) -> MergedSample:
    """Read the table and its log.

    A browser's answer replaces a cell that is empty, that agrees with it, or that is unchanged
    since the browser showed it. Any other cell conflicts with an answer, and replaces a withdrawal.
    """
    table_rows, errors = read_sample(sample_path)
    browser_answers = _read_browser_answers(get_log_path(sample_path))
    rows, conflicts = [], {}
    for row in table_rows:
        answer = row.answer
        if browser_answer := browser_answers.get(row.key):
            if _is_cell_replaced(row, browser_answer):
                answer = browser_answer.genre
            elif browser_answer.genre:
                answer = ""
                conflicts[row.key] = (
                    f"the sheet has “{row.answer}”, "
                    f"but the answer in the browser was {browser_answer.genre}"
                )
        rows.append(replace(row, answer=answer))
    errors += [f"{row.name}: {error}" for row in rows if (error := row.answer_error)]
    return MergedSample(rows, browser_answers, conflicts, errors)


def append_answers(
    sample_path: Path, answers: Iterable[tuple[SampleRow, BrowserAnswer | None]]
) -> None:
    """Add `answers` to the log. The file is replaced atomically, so no line is ever truncated."""
    path = get_log_path(sample_path)
    records = (_LogRecord(1, row.volume_id, row.page, answer) for row, answer in answers)
    content = msgspec.json.Encoder().encode_lines([*_read_records(path), *records])
    write_bytes_atomically(path, content)


def _is_cell_replaced(row: SampleRow, answer: BrowserAnswer) -> bool:
    if normalize_answer(row.answer) in ("", normalize_answer(answer.replaces)):
        return True
    if row.true_genre:
        return row.true_genre == answer.genre
    return row.is_correct is False and answer.genre not in ("", row.genre)  # The cell is "no".


def _read_browser_answers(path: Path) -> dict[str, BrowserAnswer | None]:
    return {format_row_key(item.htid, item.page): item.answer for item in _read_records(path)}


def _read_records(path: Path) -> list[_LogRecord]:
    try:
        return msgspec.json.Decoder(_LogRecord).decode_lines(path.read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
