"""JSON catalogues and id lists: one document, or JSON Lines."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from genremap.catalogue.tabular import convert_to_row, get_row_id
from genremap.core.errors import InputError
from genremap.io.compression import open_decompressed
from genremap.io.csv_reader import Row
from genremap.io.limits import MAX_VOLUME_BYTES, check_volume_bytes
from genremap.io.text_decoding import open_text_stream

_JSON_START = re.compile(r'\s*(\{|\[\s*(["{\]]|[0-9]+\s*,))')
_JSON_ERRORS = (ValueError, RecursionError)


def is_json(head: str) -> bool:
    """Return whether text that starts with `head` is a JSON object or array."""
    return _JSON_START.match(head) is not None


def iter_json_values(path: Path, on_error: Callable[[str], None] | None = None) -> Iterator[Any]:
    """Yield the document, each element of a top-level array, or each value of JSON Lines.

    JSON Lines are streamed. An invalid line is passed to `on_error`, or else raises InputError.
    """
    with open_decompressed(path) as stream, open_text_stream(stream) as text:
        lines = iter(lambda: text.readline(MAX_VOLUME_BYTES + 1), "")
        first_line = next(lines, "")
        check_volume_bytes(len(first_line))
        try:
            document = msgspec.json.decode(first_line)
        except _JSON_ERRORS:
            document = _parse_document(first_line + text.read(MAX_VOLUME_BYTES))
        yield from document if isinstance(document, list) else [document]
        for line_number, line in enumerate(lines, 2):
            try:
                values = [msgspec.json.decode(line)] if line.strip() else []
            except _JSON_ERRORS as error:
                message = f"line {line_number} is not valid JSON: {error}"
                if on_error is None:
                    raise InputError(message) from error
                on_error(message)
            else:
                yield from values


def iter_volume_rows(value: Any) -> Iterator[Row]:
    """Yield a row for each volume that a collection or workset `gathers`, or for one volume."""
    containers = value.get("@graph", [value]) if isinstance(value, dict) else []
    volume_lists = [
        volumes if isinstance(volumes, list) else [volumes]
        for container in (containers if isinstance(containers, list) else [])
        if isinstance(container, dict)
        for key, volumes in container.items()
        if key.endswith("gathers")
    ]
    for volume in chain(*volume_lists) if volume_lists else [value]:
        row = convert_to_row(volume if isinstance(volume, dict) else {"id": volume})
        if not get_row_id(row):
            raise InputError(
                f"a JSON entry has no id, and no list of volumes under `gathers`: {volume!r:.60}"
            )
        yield row


def _parse_document(text: str) -> Any:
    check_volume_bytes(len(text))
    try:
        return msgspec.json.decode(text)
    except _JSON_ERRORS as error:
        raise InputError(f"the file is truncated or is not valid JSON: {error}") from error
