"""Incremental parsing of XML and HTML of any size, without expanding entities."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from genremap.core.errors import InputError
from genremap.io.limits import check_markup_bytes

type Element = Any  # lxml has no type hints
type ElementPredicate = Callable[[Element], bool]

_FEED_BYTES = 1 << 16
_OVERLAP_BYTES = len(b"<!ENTITY")


def iter_elements(
    chunks: Iterable[bytes], tags: str | tuple[str, ...], predicate: ElementPredicate | None = None
) -> Iterator[Element]:
    """Yield each complete XML element that has one of these local names and passes the predicate.

    An element and everything before it are discarded when the caller requests the next one.
    That is much faster if the caller holds no reference to its descendants.
    """
    from lxml import etree

    parser = etree.XMLPullParser(
        tag=["{*}" + tag for tag in ([tags] if isinstance(tags, str) else tags)],
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    return _iter_parsed_elements(parser, chunks, predicate)


def iter_html_elements(
    chunks: Iterable[bytes], tags: tuple[str, ...], predicate: ElementPredicate
) -> Iterator[Element]:
    """Do as `iter_elements` does for HTML in UTF-8. Unclosed elements are not an error."""
    from lxml import etree

    parser = etree.HTMLPullParser(
        tag=tags, encoding="utf-8", collect_ids=False, remove_comments=True, remove_pis=True
    )
    return _iter_parsed_elements(parser, chunks, predicate)


def _iter_parsed_elements(
    parser: Any, chunks: Iterable[bytes], predicate: ElementPredicate | None
) -> Iterator[Element]:
    from lxml import etree

    retained_bytes = 0
    try:
        for block in _iter_checked_blocks(chunks):
            retained_bytes += len(block)
            check_markup_bytes(retained_bytes)
            if block:
                parser.feed(block)
            else:
                parser.close()
            for _, element in parser.read_events():
                if predicate is None or predicate(element):
                    yield element
                    retained_bytes = 0
                    _discard_element(element)
    except etree.XMLSyntaxError as error:
        raise InputError(f"the XML is cut short or is not well-formed: {error.msg}") from error


def _iter_checked_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield blocks of at most _FEED_BYTES that declare no entity, then an empty block."""
    overlap = b""
    for chunk in chunks:
        for start in range(0, len(chunk), _FEED_BYTES):
            block = chunk[start : start + _FEED_BYTES]
            # libxml2 expands entities in attributes even with resolve_entities=False. Without its
            # zero bytes, UTF-16 or UTF-32 markup is ASCII.
            text = (overlap + block).replace(b"\0", b"")
            if b"!" in text and b"<!ENTITY" in text:
                raise InputError("the file declares XML entities, which genremap does not expand")
            overlap = text[-_OVERLAP_BYTES:]
            yield block
    yield b""


def _discard_element(element: Element) -> None:
    element.clear()
    for node in (element, *element.iterancestors()):
        while node.getparent() is not None and node.getprevious() is not None:
            del node.getparent()[0]
