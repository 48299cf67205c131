"""hOCR 1.2, with the character-level extensions of Tesseract and the Internet Archive."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO

from genremap.core.errors import InputError
from genremap.io.compression import iter_chunks, limit_chunks
from genremap.io.text_decoding import detect_stream_encoding
from genremap.io.xml_stream import Element, iter_html_elements
from genremap.readers.ocr_markup import OcrPage, create_markup_format

_PAGE_CLASS = rb"""class\s*=\s*(?:["'](?:[^"'<>]*\s)?)?ocr_page\b"""
_PAGE_TAGS = ("div", "section", "article", "main", "body")
_BLOCK_TAGS = {*_PAGE_TAGS, "p", "br", "li", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote"}
_IGNORED_TAGS = {"del", "script", "style"}  # `del` holds a rejected alternative reading
_WORD_CLASSES = {"ocrx_word", "ocr_word"}
_INLINE_CLASSES = {"ocr_cinfo", "ocrx_cinfo", "ocr_glyph", "ocr_glyphs", "ocr_dropcap", "ocr_math"}
_CHOICE_ID_PREFIXES = ("lstm_choices", "symbol", "timestep")  # Tesseract's candidate characters
_LINE_BREAK = "\0"  # newlines in HTML source are spaces
_WORD, _BLOCK, _INLINE, _IGNORED = range(4)

_PRINTED_NUMBER = re.compile(r'\blpageno\s+(?:"([^"]*)"|([^;\s]+))')
_PHYSICAL_NUMBER = re.compile(r"\bppageno\s+([0-9]{1,8})\b")
_DECLARED_ENCODING = re.compile(rb"""(?:encoding|charset)\s*=\s*["']?([\w-]+)""", re.I)
_DECLARATION_BYTES = 1024


def _parse_pages(stream: IO[bytes]) -> Iterator[OcrPage]:
    for page in iter_html_elements(_iter_utf8_chunks(stream), _PAGE_TAGS, _is_page):
        parts: list[str] = []
        _append_text(page, parts)
        properties = page.get("title", "")
        printed = _PRINTED_NUMBER.search(properties)
        physical = _PHYSICAL_NUMBER.search(properties)
        yield OcrPage(
            "".join(parts).split(_LINE_BREAK),
            (printed[1] or printed[2] or "") if printed else "",
            int(physical[1]) + 1 if physical else None,  # ppageno counts from 0
        )


def _is_page(element: Element) -> bool:
    return "ocr_page" in element.get("class", "").split()


def _iter_utf8_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the content in UTF-8, and raise InputError if it is truncated."""
    start, end = b"", b""
    chunks = limit_chunks(iter_chunks(stream))
    if (encoding := _find_encoding(stream)) != "utf_8":
        chunks = map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))
    for chunk in chunks:
        start = start or chunk[:_DECLARATION_BYTES]
        end = (end + chunk[-_DECLARATION_BYTES:])[-_DECLARATION_BYTES:]
        yield chunk
    # An HTML parser closes whatever is left open. Some programs write only the page's element.
    end_tag = "</html>" if b"<html" in start.lower() else "</div>"
    if end_tag.encode() not in end.lower():
        raise InputError(f"the file is cut short: {end_tag} is missing at its end")


def _find_encoding(stream: IO[bytes]) -> str:
    """Return the declared encoding if it is one that detection does not cover. Rewinds `stream`."""
    declaration = _DECLARED_ENCODING.search(stream.read(_DECLARATION_BYTES))
    stream.seek(0)
    with suppress(LookupError):
        name = codecs.lookup(declaration[1].decode()).name if declaration else ""
        if name.startswith(("iso8859", "cp", "koi8", "mac")) and name != "iso8859-1":
            return name
    return detect_stream_encoding(stream)


@lru_cache(maxsize=256)
def _get_role(tag: str, class_attribute: str | None) -> int:
    classes = set((class_attribute or "").split())
    if tag in _IGNORED_TAGS:
        return _IGNORED
    if classes & _WORD_CLASSES:
        return _WORD
    is_block = any(name.startswith(("ocr_", "ocrx_")) for name in classes - _INLINE_CLASSES)
    return _BLOCK if is_block or tag in _BLOCK_TAGS else _INLINE


def _append_text(element: Element, parts: list[str]) -> None:
    """Append the text of `element`, with _LINE_BREAK around each line or other block."""
    parts.append(element.text or "")
    for child in element:
        class_attribute = child.get(b"class")  # lxml would encode a str key for every word.
        role = _WORD if class_attribute == "ocrx_word" else _get_role(child.tag, class_attribute)
        if role == _WORD:
            word = _get_word_text(child) if len(child) else child.text or ""
            parts.append(f" {word}{child.tail or ''}")
            continue
        if role == _BLOCK:
            parts.append(_LINE_BREAK)
            _append_text(child, parts)
            parts.append(_LINE_BREAK)
        elif role == _INLINE:
            _append_text(child, parts)
        parts.append(child.tail or "")


def _get_word_text(word: Element) -> str:
    """Return the best reading of a word that has child elements, such as one per character."""
    text: str = (word.text or "").strip()
    for child in word:
        if child.tag not in _IGNORED_TAGS and not child.get("id", "").startswith(
            _CHOICE_ID_PREFIXES
        ):
            text += _get_word_text(child)
        text += (child.tail or "").strip()
    return text


HOCR_FORMAT = create_markup_format(
    "hOCR", priority=12, signature=_PAGE_CLASS, page_start=_PAGE_CLASS, parse_pages=_parse_pages
)
