"""A whole book as one text file, with or without page breaks."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise

from genremap.core.errors import InputError
from genremap.core.volume import Pagination, Volume, normalize_newlines
from genremap.io.compression import HEAD_BYTES
from genremap.io.limits import MAX_PAGES, check_page_bytes, check_page_count
from genremap.io.text_decoding import transcode_to_utf8
from genremap.layout.cutting import (
    MAX_PAGE_LENGTH,
    MAX_SCANNED_PAGE_BYTES,
    cut_unpaged_text,
    split_oversized_pages,
)
from genremap.layout.gutenberg import mentions_gutenberg
from genremap.layout.text_structure import parse_gutenberg_record

# Each pattern starts with a literal, which is found many times faster than the start of a line.
_HATHI_MARKER = re.compile(rb"## p\. (?<![^\n\f]## p\. )(.{0,40}?) ?\(#([0-9]{1,8})\) #+ *\n?\n?")
_PB_MARKER = re.compile(rb"<pb(?<![^\n]<pb)(?:[ /][^<>\n]*)?>[ \t]*\n?")
_FORM_FEED = re.compile(rb"\f")
_DIV_LINE = re.compile(rb"^[ \t]*</?div\b.*\n?", re.M)
_NON_WHITESPACE = re.compile(rb"\S")
# Control characters that text does not have. DOS's end-of-file mark and escape are allowed.
_BINARY_BYTES = bytes([*range(8), *range(14, 26), *range(28, 32)])


def parse_text_volume(content: bytes, volume_id: str) -> Volume:
    """Return the volume in a text file's `content`, which may be in any supported encoding."""
    text = normalize_newlines(transcode_to_utf8(content))
    check_is_text(text[:HEAD_BYTES])
    if not _NON_WHITESPACE.search(text):
        raise InputError("the file is empty, or has only white space")
    volume = _split_pages(text, volume_id)
    head = text[:HEAD_BYTES]
    if mentions_gutenberg(head):
        return replace(volume, record=parse_gutenberg_record(head.decode(errors="replace")))
    return volume


def build_volume_from_pages(texts: Iterable[str], volume_id: str) -> Volume:
    """Return a volume with exactly one page for each of `texts`."""
    pages = []
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"page {index} is {type(text).__name__}, and should be a string")
        pages.append(normalize_newlines(text.encode(errors="replace")))
        check_page_count(len(pages))
        check_page_bytes(len(pages[-1]))
    if not pages:
        raise InputError("the volume has no pages")
    return Volume(volume_id, pages)


def check_is_text(head: bytes) -> None:
    """Raise InputError if over 1% of `head`, already transcoded to UTF-8, is control characters."""
    if len(head) - len(head.translate(None, _BINARY_BYTES)) > 3 + len(head) // 100:
        raise InputError(
            "the file is binary, or is not UTF-8 and has no byte-order mark: "
            "if it is text, save it again as UTF-8"
        )


def has_page_breaks(head: bytes) -> bool:
    """Return whether the start of a text has a page break of any supported kind."""
    text = normalize_newlines(head)
    return bool(_HATHI_MARKER.search(text) or _PB_MARKER.search(text) or b"\f" in text.strip())


def _split_pages(text: bytes, volume_id: str) -> Volume:
    if markers := _find_breaks(_HATHI_MARKER, text):
        return _build_hathi_volume(text, markers, volume_id)
    if breaks := _find_breaks(_PB_MARKER, text):
        pages = [_DIV_LINE.sub(b"", page) for page in _split_at_breaks(text, breaks)]
    else:
        pages = _split_at_breaks(text, _find_breaks(_FORM_FEED, text))
    # A break ends a page, so no page follows the last break unless it has text.
    if not pages[-1].strip():
        pages.pop()
    check_page_count(len(pages))
    # Breaks that are further apart than this are stray characters.
    if len(pages) > 1 and len(text) < MAX_SCANNED_PAGE_BYTES * len(pages):
        return split_oversized_pages(Volume(volume_id, pages), MAX_PAGE_LENGTH)
    return cut_unpaged_text(text, volume_id)


def _find_breaks(pattern: re.Pattern[bytes], text: bytes) -> list[re.Match[bytes]]:
    breaks = list(islice(pattern.finditer(text), MAX_PAGES + 1))
    check_page_count(len(breaks))
    return breaks


def _split_at_breaks(text: bytes, breaks: list[re.Match[bytes]]) -> list[bytes]:
    spans = [(0, 0), *(match.span() for match in breaks), (len(text), 0)]
    return [text[start:end] for (_, start), (end, _) in pairwise(spans)]


def _build_hathi_volume(text: bytes, markers: list[re.Match[bytes]], volume_id: str) -> Volume:
    # The website's colophon comes first. A form feed and two newlines separate the pages.
    pages = [page.removesuffix(b"\f\n\n") for page in _split_at_breaks(text, markers)[1:]]
    check_page_bytes(max(map(len, pages)))
    printed = [marker[1].decode(errors="replace") for marker in markers]
    pagination = Pagination(
        [int(marker[2]) for marker in markers], printed if any(printed) else None
    )
    return Volume(volume_id, pages, pagination=pagination)
