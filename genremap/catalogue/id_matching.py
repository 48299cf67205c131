"""Matching of ids in user-supplied lists and tables to the ids of volumes."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from genremap.core.ids import (
    clean_id,
    get_dollar_variant,
    is_hathi_id,
    is_record_number,
    unclean_id,
)
from genremap.io.table_writer import unescape_formula

# `download` names each book of an Internet Archive item that holds several as ITEM--BOOK.
BOOK_SEPARATOR = "--"

_FILE_EXTENSION = re.compile(
    r"(?:_djvu|_c?hocr|[._]alto|\.basic|\.advanced|\.pg|\.tei)?"
    r"\.(?:txt|zip|tar|tgz|json|tsv|xml|x?html?|hocr|alto|tei|epub|pdf|docx?|rtf|map)"
    r"(?:\.gz|\.bz2|\.xz)?$",
    re.IGNORECASE,
)
_ARCHIVE_URL = re.compile(r"archive\.org/(?:details|download|stream)/([^/?#\s]+)", re.IGNORECASE)
# A spreadsheet removes leading zeros, and a DataFrame column with gaps appends ".0".
_INTEGER = re.compile(r"0*([0-9]+)(?:\.0)?")
_ROUNDED_NUMBER = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)


def has_file_extension(text: str) -> bool:
    """Return whether `text` ends with the extension of a file that can contain a volume."""
    return _FILE_EXTENSION.search(text) is not None


def extract_id(entry: str) -> str:
    """Return the cleaned id in `entry`, which may be a file name, a path or a URL."""
    if url := _ARCHIVE_URL.search(entry):
        return clean_id(url[1])
    name, extension_count = _FILE_EXTENSION.subn("", unclean_id(unquote(entry)))
    if extension_count and not is_hathi_id(name):
        name = re.split(r"[/\\]", name)[-1]
    return clean_id(name)


def get_item_ids(volume_id: str) -> list[str]:
    """Return the ids of the items of which `volume_id` could be one book."""
    parts = volume_id.split(BOOK_SEPARATOR)
    return [BOOK_SEPARATOR.join(parts[:end]) for end in range(1, len(parts))]


def get_match_key(entry: str) -> str:
    """Return a key that is equal for ids that differ only in form.

    The key ignores a file extension and the directories before it, URL escapes, letter case,
    Unicode normalization form and leading zeros.
    """
    if integer := _INTEGER.fullmatch(entry.strip()):
        return integer[1]
    name = unicodedata.normalize("NFC", unclean_id(extract_id(entry.lower()))).casefold()
    return integer[1] if (integer := _INTEGER.fullmatch(name)) else clean_id(name)


class IdMatcher(Collection[str]):
    """A collection of cleaned ids that finds the volumes to which entries refer.

    `entry in matcher` is true if the entry is any form of one of `volume_ids`.
    """

    def __init__(self, volume_ids: Iterable[str]) -> None:
        self.volume_ids: Collection[str] = dict.fromkeys(volume_ids)

    def __contains__(self, entry: object) -> bool:
        return bool(self.find_candidates(str(entry)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.volume_ids)

    def __len__(self) -> int:
        return len(self.volume_ids)

    @cached_property
    def _ids_by_key(self) -> dict[str, list[str]]:
        ids_by_key: dict[str, list[str]] = {}
        for volume_id in self.volume_ids:
            ids_by_key.setdefault(get_match_key(volume_id), []).append(volume_id)
        return ids_by_key

    def find_candidates(self, entry: str) -> list[str]:
        """Return the id that equals `entry`, or else all ids that have its match key."""
        entry = unescape_formula(entry)
        if not entry:
            return []
        if (volume_id := clean_id(entry)) in self.volume_ids:
            return [volume_id]
        candidates = self._ids_by_key.get(get_match_key(entry), [])
        if len(candidates) > 1 and (volume_id := extract_id(entry)) in candidates:
            return [volume_id]
        return candidates

    def find_id(self, entry: str) -> str | None:
        """Return the id of the volume to which `entry` refers. None if there is not exactly one."""
        candidates = self.find_candidates(entry)
        return candidates[0] if len(candidates) == 1 else None

    def explain_mismatch(self, entry: str) -> str:
        """Return the reason why `find_id(entry)` is None."""
        if candidates := self.find_candidates(entry):
            return f"the id is ambiguous: it matches {' and '.join(sorted(candidates))}"
        cause = "the id is not among the inputs"
        if (variant := get_dollar_variant(clean_id(entry))) in self.volume_ids:
            return f"{cause}, but {variant} is, and may be the same volume"
        if is_record_number(entry):
            return f"{cause}. If it is a catalogue record number, list the record's volume ids"
        if _ROUNDED_NUMBER.fullmatch(entry):
            return f"{cause}. A spreadsheet has rounded it: format the column as text"
        return cause


class IdMatches(NamedTuple):
    """The result of `match_ids`. Both dictionaries are keyed by the entry as written."""

    matched: dict[str, str]  # the volume id
    unmatched: dict[str, str]  # the reason


def match_ids(entries: Iterable[str], volume_ids: Iterable[str]) -> IdMatches:
    """Match each of `entries` to at most one of `volume_ids`."""
    matcher, matches = IdMatcher(volume_ids), IdMatches({}, {})
    for entry in entries:
        if (volume_id := matcher.find_id(entry)) is None:
            matches.unmatched[entry] = matcher.explain_mismatch(entry)
        else:
            matches.matched[entry] = volume_id
    return matches
