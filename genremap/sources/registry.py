"""The input formats, and the choice among them by file name and content."""

import re
from collections.abc import Sequence
from functools import lru_cache

from genremap.readers.epub import EPUB_FORMAT
from genremap.readers.extracted_features import EXTRACTED_FEATURES_FORMAT
from genremap.readers.html_book import HTML_FORMAT
from genremap.readers.input_format import InputFormat
from genremap.readers.ocr_markup import ALTO_FORMAT, DJVU_FORMAT, HOCR_FORMAT, PAGE_XML_FORMAT
from genremap.readers.page_counts import BINARY_COUNTS_FORMAT, PAGE_COUNTS_FORMAT
from genremap.readers.pdf import PDF_FORMAT
from genremap.readers.plain_text import parse_text_volume
from genremap.readers.tei import TEI_FORMAT
from genremap.sources.archives import TAR_FORMAT, ZIP_FORMAT
from genremap.sources.auxiliary_files import find_text_skip_reason

TEXT_FORMAT = InputFormat(
    name="plain text",
    suffix_pattern=r"(?:_djvu)?\.txt",
    read=lambda file, volume_id: parse_text_volume(file.read_bytes(), volume_id),
    priority=40,
    find_skip_reason=find_text_skip_reason,
    can_be_part=True,
    is_plain_text=True,
)

INPUT_FORMATS = (
    ZIP_FORMAT,
    TAR_FORMAT,
    EXTRACTED_FEATURES_FORMAT,
    PAGE_COUNTS_FORMAT,
    BINARY_COUNTS_FORMAT,
    ALTO_FORMAT,
    DJVU_FORMAT,
    HOCR_FORMAT,
    PAGE_XML_FORMAT,
    TEI_FORMAT,
    EPUB_FORMAT,
    TEXT_FORMAT,
    HTML_FORMAT,
    PDF_FORMAT,
)

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")


def _compile_suffix(pattern: str) -> re.Pattern[str]:
    compression = "|".join(map(re.escape, COMPRESSION_SUFFIXES))
    # The lookahead spares the search from trying every alternative at every letter.
    return re.compile(rf"(?=[-_.])(?:{pattern})(?:{compression})?\Z", re.I)


_SUFFIX_BY_FORMAT = {
    input_format: _compile_suffix(input_format.suffix_pattern)
    for input_format in sorted(INPUT_FORMATS, key=lambda input_format: input_format.priority or 0)
}
_ANY_SUFFIX = _compile_suffix("|".join(entry.suffix_pattern for entry in INPUT_FORMATS))


def split_name(name: str) -> tuple[str, tuple[InputFormat, ...]]:
    """Return a file name without its longest known suffix, and its possible formats by priority."""
    if match := _ANY_SUFFIX.search(name):
        return name[: match.start()], _find_formats(match[0])
    return name, ()


@lru_cache(maxsize=256)
def _find_formats(suffix: str) -> tuple[InputFormat, ...]:
    return tuple(entry for entry, pattern in _SUFFIX_BY_FORMAT.items() if pattern.search(suffix))


def detect_format(candidates: Sequence[InputFormat], head: bytes) -> InputFormat | None:
    """Return the first of `candidates` that accepts `head`, the start of a file in UTF-8."""
    return next((entry for entry in candidates if not entry.matches or entry.matches(head)), None)


def describe_mismatch(candidates: Sequence[InputFormat]) -> str:
    """Return the message for a file that has none of the `candidates` formats."""
    if not candidates:
        return "the file name does not end like any format that genremap reads"
    *others, last = (entry.name for entry in candidates)
    return f"the content is not {', '.join(others)}{' or ' if others else ''}{last}"
