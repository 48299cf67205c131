"""OCR markup: ALTO 1 to 4, hOCR 1.2, DjVu XML and PAGE XML. Each is parsed a page at a time."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import IO, NamedTuple

from genremap.core.errors import InputError
from genremap.core.volume import Pagination, Volume
from genremap.io.compression import iter_chunks, limit_chunks
from genremap.io.limits import check_page_bytes, check_page_count
from genremap.io.text_decoding import detect_stream_encoding, find_declared_encoding
from genremap.io.xml import Element, iter_elements, iter_html_elements
from genremap.readers.input_format import InputFile, InputFormat, NoPagesError

# Files in these formats are often misnamed, so each is detected under any of these suffixes.
_SUFFIX_PATTERN = r"(?:_djvu|_c?hocr|[._]alto|\.hocr)?\.(?:xml|x?html?|hocr|alto)"

# ALTO
_HYPHENS = ("-", "\xad", "¬", "‐")
# The schema puts all four margins before PrintSpace. Side margins are read after it, so that
# marginal notes do not separate a running header from the body.
_AREA_RANKS = {"TopMargin": 0, "BottomMargin": 3} | dict.fromkeys(
    ("LeftMargin", "RightMargin", "InnerMargin", "OuterMargin"), 2
)
_PRINT_SPACE_RANK = 1

# hOCR
_PAGE_CLASS = rb"""class\s*=\s*(?:["'](?:[^"'<>]*\s)?)?ocr_page\b"""
_PAGE_TAGS = ("div", "section", "article", "main", "body")
_BLOCK_TAGS = {
    *(*_PAGE_TAGS, "p", "br", "li", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote"),
    *("hr", "pre", "dt", "dd", "caption", "figcaption", "header", "footer", "aside"),
}
_IGNORED_TAGS = {"del", "script", "style"}  # `del` holds a rejected alternative reading
_WORD_CLASSES = {"ocrx_word", "ocr_word"}
_INLINE_CLASSES = {"ocr_cinfo", "ocrx_cinfo", "ocr_glyph", "ocr_glyphs", "ocr_dropcap", "ocr_math"}
_CHOICE_ID_PREFIXES = ("lstm_choices", "symbol", "timestep")  # Tesseract's candidate characters
_LINE_BREAK = "\0"  # newlines in HTML source are spaces
_WORD, _BLOCK, _INLINE, _IGNORED = range(4)

_PRINTED_NUMBER = re.compile(r'\blpageno\s+(?:"([^"]*)"|([^;\s]+))')
_PHYSICAL_NUMBER = re.compile(r"\bppageno\s+([0-9]{1,8})\b")
_DECLARATION_BYTES = 1024

# DjVu XML
_LEAF_NUMBER = re.compile(r"(?<![0-9])([0-9]{1,8})\.djvu$")


class _OcrPage(NamedTuple):
    """The lines of a page in reading order, with its printed number and its scan number."""

    lines: list[str]
    printed: str = ""
    sequence: int | None = None
    source_lines: list[str] | None = None  # in document order, if that is not the reading order


def _create_format(
    name: str,
    priority: int,
    signature: bytes,
    page_start: bytes,
    parse_pages: Callable[[IO[bytes]], Iterable[_OcrPage]],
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


def _iter_stream_elements(stream: IO[bytes], *tags: str) -> Iterator[Element]:
    """Yield the XML elements of `stream` with these local names, within the volume size limit."""
    return iter_elements(limit_chunks(iter_chunks(stream)), tags)


def _build_volume(pages: Iterable[_OcrPage], volume_id: str) -> Volume:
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


def _parse_alto_pages(stream: IO[bytes]) -> Iterator[_OcrPage]:
    ranks: dict[str, int] = {}
    for element in _iter_stream_elements(stream, "ReadingOrder", "Page"):
        if element.tag.endswith("Page"):
            yield _parse_alto_page(element, ranks)
            continue
        for reference in element.iter("{*}ElementRef"):
            for element_id in reference.get("REF", "").split():
                ranks.setdefault(element_id, len(ranks))


def _parse_alto_page(page: Element, ranks: dict[str, int]) -> _OcrPage:
    """`ranks` maps element ids to their index in the document's ReadingOrder, if it has one."""
    namespace = page.tag.removesuffix("Page")
    areas = sorted(
        page, key=lambda area: _AREA_RANKS.get(area.tag[len(namespace) :], _PRINT_SPACE_RANK)
    )
    lines = [line for area in areas for line in area.iter(namespace + "TextLine")]
    if not ranks and _has_block_links(lines):
        ranks = _rank_linked_blocks(areas)
    if ranks:
        lines = _sort_lines(lines, ranks)
    string_tag, hyphen_tag = namespace + "String", namespace + "HYP"
    texts = [_get_alto_line(line, string_tag, hyphen_tag) for line in lines]
    source_texts = None
    if (source_lines := list(page.iter(namespace + "TextLine"))) != lines:
        text_by_line = dict(zip(lines, texts, strict=True))
        source_texts = [text_by_line.get(line, "") for line in source_lines]
    return _OcrPage(texts, page.get("PRINTED_IMG_NR", "").strip(), source_lines=source_texts)


def _has_block_links(lines: list[Element]) -> bool:
    blocks = {line.getparent() for line in lines}
    return any(block.get("IDNEXT") or block.getparent().get("IDNEXT") for block in blocks)


def _rank_linked_blocks(areas: list[Element]) -> dict[str, int]:
    """Return the index of each block id in the order that IDNEXT attributes give."""
    next_ids = {
        block.get("ID"): block.get("IDNEXT")
        for area in areas
        for block in area.iter("{*}TextBlock", "{*}ComposedBlock")
    }
    targets = set(next_ids.values())
    ranks: dict[str, int] = {}
    for block_id in [block_id for block_id in next_ids if block_id not in targets]:
        while block_id is not None and block_id not in ranks:
            ranks[block_id] = len(ranks)
            block_id = next_ids.get(block_id)
    return ranks


def _sort_lines(lines: list[Element], ranks: dict[str, int]) -> list[Element]:
    """Sort by the rank of each line, its first word or its nearest ranked ancestor.

    An unranked line stays after the line that precedes it, or last if it is in a margin below or
    beside the print space.
    """
    keys, rank = [], -1
    for line in lines:
        nodes = [*line[:1], line, *line.iterancestors()]
        if any(_AREA_RANKS.get(node.tag.rpartition("}")[2], 0) for node in nodes):
            rank = len(ranks)
        rank = next((ranks[node.get("ID")] for node in nodes if node.get("ID") in ranks), rank)
        keys.append(rank)
    return [lines[index] for index in sorted(range(len(lines)), key=keys.__getitem__)]


def _get_alto_line(line: Element, string_tag: str, hyphen_tag: str) -> str:
    """Return the line as printed. SUBS_CONTENT is not read: counting joins hyphenated words."""
    strings = list(line.iterchildren(string_tag))
    # lxml would encode a str key for every word.
    text = " ".join([string.get(b"CONTENT", "") for string in strings]).rstrip()
    if not strings or text.endswith(_HYPHENS):
        return text
    is_hyphenated = line[-1].tag == hyphen_tag or strings[-1].get(b"SUBS_TYPE") == "HypPart1"
    return text + "-" if is_hyphenated else text


def _parse_hocr_pages(stream: IO[bytes]) -> Iterator[_OcrPage]:
    for page in iter_html_elements(_iter_utf8_chunks(stream), _PAGE_TAGS, _is_hocr_page):
        parts: list[str] = []
        _append_hocr_text(page, parts)
        properties = page.get("title", "")
        printed = _PRINTED_NUMBER.search(properties)
        physical = _PHYSICAL_NUMBER.search(properties)
        yield _OcrPage(
            "".join(parts).split(_LINE_BREAK),
            (printed[1] or printed[2] or "") if printed else "",
            int(physical[1]) + 1 if physical else None,  # ppageno counts from 0
        )


def _is_hocr_page(element: Element) -> bool:
    return "ocr_page" in element.get("class", "").split()


def _iter_utf8_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the content in UTF-8, and raise InputError if it is truncated."""
    start, end = b"", b""
    declared = find_declared_encoding(stream.read(_DECLARATION_BYTES))
    stream.seek(0)
    chunks = limit_chunks(iter_chunks(stream))
    if (encoding := detect_stream_encoding(stream, declared)) != "utf-8":
        chunks = map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))
    for chunk in chunks:
        start = start or chunk[:_DECLARATION_BYTES]
        end = (end + chunk[-_DECLARATION_BYTES:])[-_DECLARATION_BYTES:]
        yield chunk
    # An HTML parser closes whatever is left open. Some programs write only the page's element.
    end_tag = "</html>" if b"<html" in start.lower() else "</div>"
    if end_tag.encode() not in end.lower():
        raise InputError(f"the file is truncated: {end_tag} is missing at its end")


@lru_cache(maxsize=256)
def _get_hocr_role(tag: str, class_attribute: str | None) -> int:
    classes = set((class_attribute or "").split())
    if tag in _IGNORED_TAGS:
        return _IGNORED
    if classes & _WORD_CLASSES:
        return _WORD
    is_block = any(name.startswith(("ocr_", "ocrx_")) for name in classes - _INLINE_CLASSES)
    return _BLOCK if is_block or tag in _BLOCK_TAGS else _INLINE


def _append_hocr_text(element: Element, parts: list[str]) -> None:
    """Append the text of `element`, with _LINE_BREAK around each line or other block."""
    parts.append(element.text or "")
    for child in element:
        class_attribute = child.get(b"class")  # lxml would encode a str key for every word.
        role = (
            _WORD if class_attribute == "ocrx_word" else _get_hocr_role(child.tag, class_attribute)
        )
        if role == _WORD:
            word = _get_hocr_word(child) if len(child) else child.text or ""
            parts.append(f" {word}{child.tail or ''}")
            continue
        if role == _BLOCK:
            parts.append(_LINE_BREAK)
            _append_hocr_text(child, parts)
            parts.append(_LINE_BREAK)
        elif role == _INLINE:
            _append_hocr_text(child, parts)
            if child.tag in ("td", "th"):
                parts.append(" ")
        parts.append(child.tail or "")


def _get_hocr_word(word: Element) -> str:
    """Return the best reading of a word that has child elements, such as one per character."""
    text: str = (word.text or "").strip()
    for child in word:
        if child.tag not in _IGNORED_TAGS and not child.get("id", "").startswith(
            _CHOICE_ID_PREFIXES
        ):
            text += _get_hocr_word(child)
        text += (child.tail or "").strip()
    return text


def _parse_djvu_pages(stream: IO[bytes]) -> Iterator[_OcrPage]:
    return map(_parse_djvu_page, _iter_stream_elements(stream, "OBJECT"))


def _parse_djvu_page(page: Element) -> _OcrPage:
    lines: list[str] = []
    for zone in page.iterchildren("HIDDENTEXT"):
        _append_djvu_lines(zone, lines)
    parameters = {item.get("name"): item.get("value", "") for item in page.iterchildren("PARAM")}
    match = _LEAF_NUMBER.search(parameters.get("PAGE", ""))
    return _OcrPage(lines, sequence=int(match[1]) if match else None)


def _append_djvu_lines(zone: Element, lines: list[str]) -> None:
    """Append the lines of a zone. The text can be at any level, from the page to the character."""
    if not len(zone):
        lines += (zone.text or "").splitlines()
    elif zone.tag == "LINE" or zone[0].tag == "WORD":
        words = [_join_characters(word) if len(word) else word.text or "" for word in zone]
        lines.append(" ".join([zone.text or "", *words]))
    else:
        for child in zone:
            _append_djvu_lines(child, lines)


def _join_characters(word: Element) -> str:
    return "".join(text.strip() for text in word.itertext())


def _parse_page_xml_pages(stream: IO[bytes]) -> Iterator[_OcrPage]:
    return map(_parse_page_xml_page, _iter_stream_elements(stream, "Page"))


def _parse_page_xml_page(page: Element) -> _OcrPage:
    ranks: dict[str, int] = {}
    for reading_order in page.iterchildren("{*}ReadingOrder"):
        _rank_regions(reading_order, ranks)
    # Any element can hold lines, such as the TableCell of Transkribus.
    elements = page.iter("{*}TextRegion", "{*}TextLine")
    regions = dict.fromkeys(
        element.getparent() if element.tag.endswith("TextLine") else element for element in elements
    )
    lines: list[str] = []
    drop_capital = ""
    for region in sorted(regions, key=lambda region: _get_region_rank(region, ranks)):
        region_lines = [line for line in _get_region_lines(region) if line.strip()]
        if drop_capital and region_lines:
            lines.append(drop_capital + region_lines.pop(0).lstrip())
            drop_capital = ""
        if region.get("type") == "drop-capital" and len(region_lines) == 1:
            drop_capital = region_lines.pop().strip()
        lines += region_lines
    return _OcrPage([*lines, drop_capital])


def _get_index(element: Element) -> int:
    index = element.get("index", "")
    return int(index[:9]) if index.isdecimal() else 0


def _rank_regions(group: Element, ranks: dict[str, int]) -> None:
    for child in sorted(group, key=_get_index):
        if region_id := child.get("regionRef"):
            ranks.setdefault(region_id, len(ranks))
        _rank_regions(child, ranks)


def _get_region_rank(region: Element, ranks: dict[str, int]) -> int:
    """Return the region's index in the reading order. Unlisted headers go first, the rest last."""
    is_header = region.get("type") in ("header", "page-number")
    ids = (node.get("id") for node in (region, *region.iterancestors()))
    return next((ranks[name] for name in ids if name in ranks), -1 if is_header else len(ranks))


def _get_region_lines(region: Element) -> list[str]:
    lines = [
        _get_transcription(line) or " ".join(map(_get_transcription, line.iterchildren("{*}Word")))
        for line in region.iterchildren("{*}TextLine")
    ]
    if any(lines) or region.find("{*}TextRegion") is not None:
        return lines
    return _get_transcription(region).splitlines()


def _get_transcription(element: Element) -> str:
    """Return the preferred transcription, which is the TextEquiv with the lowest index."""
    best = min(element.iterchildren("{*}TextEquiv"), key=_get_index, default=None)
    return "" if best is None else str(best.findtext("{*}Unicode", ""))


ALTO_FORMAT = _create_format(
    "ALTO",
    priority=10,
    signature=rb"<(?:\w+:)?alto[\s>]",
    page_start=rb"<(?:\w+:)?Page[\s>/]",
    parse_pages=_parse_alto_pages,
)

HOCR_FORMAT = _create_format(
    "hOCR",
    priority=12,
    signature=_PAGE_CLASS,
    page_start=_PAGE_CLASS,
    parse_pages=_parse_hocr_pages,
)

DJVU_FORMAT = _create_format(
    "DjVu XML",
    priority=11,
    signature=rb"<DjVuXML|<OBJECT\s[^<>]*djvu",
    page_start=rb"<OBJECT[\s>/]",
    parse_pages=_parse_djvu_pages,
)

PAGE_XML_FORMAT = _create_format(
    "PAGE XML",
    priority=13,
    signature=rb"<(?:\w+:)?PcGts[\s>]",
    page_start=rb"<(?:\w+:)?Page[\s>/]",
    parse_pages=_parse_page_xml_pages,
)
