"""What the OCR markup formats share: parsed pages, and their conversion to a volume."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

from genremap.core.volume import Pagination, Volume
from genremap.io.compression import iter_chunks, limit_chunks
from genremap.io.limits import check_page_bytes, check_page_count
from genremap.io.xml_stream import Element, iter_elements
from genremap.readers.input_format import InputFile, InputFormat, NoPagesError

# Files in these formats are often misnamed, so each is detected under any of these suffixes.
_SUFFIX_PATTERN = r"(?:_djvu|_c?hocr|[._]alto|\.hocr)?\.(?:xml|x?html?|hocr|alto)"


class OcrPage(NamedTuple):
    """The lines of a page in reading order, with its printed number and its scan number."""

    lines: list[str]
    printed: str = ""
    sequence: int | None = None
    source_lines: list[str] | None = None  # in document order, if that is not the reading order


def create_markup_format(
    name: str,
    priority: int,
    signature: bytes,
    page_start: bytes,
    parse_pages: Callable[[IO[bytes]], Iterable[OcrPage]],
) -> InputFormat:
    """Create a registry entry. `signature` and `page_start` are regular expressions."""
    signature_pattern, page_start_pattern = re.compile(signature), re.compile(page_start)

    def read_markup(file: InputFile, volume_id: str) -> Volume:
        with file.open() as stream:
            return _build_volume(parse_pages(stream), volume_id)

    return InputFormat(
        name=name,
        suffix_pattern=_SUFFIX_PATTERN,
        read=read_markup,
        matches=lambda head: signature_pattern.search(head) is not None,
        priority=priority,
        can_be_part=True,
        count_pages=lambda head: len(page_start_pattern.findall(head)),
    )


def iter_stream_elements(stream: IO[bytes], *tags: str) -> Iterator[Element]:
    """Yield the XML elements of `stream` with these local names, within the volume size limit."""
    return iter_elements(limit_chunks(iter_chunks(stream)), tags)


def _build_volume(pages: Iterable[OcrPage], volume_id: str) -> Volume:
    texts: list[bytes] = []
    source_texts: list[bytes] = []
    printed: list[str] = []
    sequence: list[int] = []
    for page in pages:
        texts.append(_join_lines(page.lines))
        source_texts.append(_join_lines(page.source_lines) if page.source_lines else texts[-1])
        check_page_bytes(len(texts[-1]))
        check_page_count(len(texts))
        printed.append(page.printed)
        if page.sequence is not None:
            sequence.append(page.sequence)
    if not texts:
        raise NoPagesError("the file has no pages")
    is_ordered = len(sequence) == len(texts) and all(a < b for a, b in pairwise(sequence))
    pagination = Pagination(sequence if is_ordered else None, printed if any(printed) else None)
    source_pages = None if source_texts == texts else source_texts
    return Volume(volume_id, texts, pagination=pagination, source_pages=source_pages)


def _join_lines(lines: list[str]) -> bytes:
    normalized = [" ".join(words) for line in lines if (words := line.split())]
    return "\n".join([*normalized, ""]).encode()
