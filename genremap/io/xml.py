"""Parsing XML and HTML, incrementally or whole, within limits and without expanding entities."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from html.entities import html5
from typing import Any

from genremap.core.errors import InputError
from genremap.io.limits import check_markup_bytes
from genremap.io.text_decoding import UTF16_MARKS, decode_text, find_declared_encoding

type Element = Any  # lxml has no type hints
type ElementPredicate = Callable[[Element], bool]

_FEED_BYTES = 1 << 16
_OVERLAP_BYTES = len(b"<!ENTITY")

# A tree takes about 350 bytes a node, with its blocks.
# The largest of 5,668 TEI books has 4 MB and 120,000 nodes.
MAX_DOCUMENT_BYTES = 100 << 20
MAX_DOCUMENT_NODES = 2_000_000
# libxml2 stops at 256 levels, and a walk can reach Python's recursion limit after 200.
_NESTING_MESSAGE = "elements are nested deeper than the limit of 200"

_DOCTYPE = re.compile(
    rb"""<!DOCTYPE(?:[^\[>"']++|"[^"]*+"|'[^']*+')*+"""
    rb"""(?:\[(?:[^\]"'<]++|<!--.*?(?:-->|\Z)|"[^"]*+"|'[^']*+'|<)*+\]\s*+)?>""",
    re.S,
)
_TAG_OR_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([A-Za-z][\w.-]*)", re.S)
# libxml2 drops what follows </html>, and nests each unclosed <font> in the one before.
_IGNORED_HTML_TAG = re.compile(rb"<(?:/html|/body|/?font)\b[^<>]*>", re.I)
# Of XHTML's syntax, an HTML parser would leave empty elements open, and drop CDATA as a comment.
_EMPTY_ELEMENT = re.compile(rb"<(?!br\b)([A-Za-z][\w:]*+)((?:\s[^<>]*)?)/>")
_CDATA = re.compile(rb"<!\[CDATA\[((?:(?!<!\[CDATA\[).)*?)\]\]>", re.S)
_ENTITY_DECLARATION = re.compile(rb"<!ENTITY\s+([^\s%]+)")
_ENTITY_REFERENCE = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)([A-Za-z_][\w.:-]{0,80});")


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
    """Yield each matching element of HTML in UTF-8. Unclosed elements are not an error."""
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
        raise InputError(f"the XML is truncated or is not well-formed: {error.msg}") from error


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


def find_root_name(head: bytes) -> str:
    """Return the local name, in lower case, of the first element in `head`."""
    for match in _TAG_OR_COMMENT.finditer(head):
        if match[1]:
            return match[1].decode().lower()
    return ""


@contextmanager
def limit_recursion() -> Iterator[None]:
    """Report a tree that is too deep for a recursive walk as invalid input."""
    try:
        yield
    except RecursionError as error:
        raise InputError(_NESTING_MESSAGE) from error


def check_document_size(byte_count: int, node_count: int = 0) -> None:
    """Raise InputError if a book's markup is past the limits on bytes or on nodes."""
    if byte_count > MAX_DOCUMENT_BYTES:
        raise InputError(f"the markup is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
    if node_count > MAX_DOCUMENT_NODES:
        raise InputError(
            f"the markup has more tags and attributes than the limit of {MAX_DOCUMENT_NODES:,}"
        )


def count_nodes(content: bytes) -> int:
    """Return an upper bound on the number of tags and attributes in `content`."""
    return content.count(b"<") + content.count(b"=")


def parse_xml(content: bytes) -> Element:
    """Return the root element. The DOCTYPE is discarded, so no DTD or entity is ever loaded."""
    from lxml import etree

    check_document_size(len(content), count_nodes(content))
    encoding = None
    if content.startswith(UTF16_MARKS):
        content, encoding = decode_text(content).encode(), "utf-8"
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    try:
        return etree.fromstring(_remove_doctype(content).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        _check_nesting(error.msg)
        raise InputError(f"the XML is truncated or not well-formed: {error.msg}") from error


def parse_html_tree(content: bytes) -> Element:
    """Return the root element of HTML or XHTML, or None if `content` has no element."""
    from lxml import etree

    text = decode_text(content, find_declared_encoding(content))
    content = _remove_doctype(text.encode(errors="replace"))
    check_document_size(len(content), count_nodes(content))
    content = _CDATA.sub(lambda section: _escape_text(section[1]), content)
    content = _EMPTY_ELEMENT.sub(rb"<\1\2></\1>", content)
    content = _IGNORED_HTML_TAG.sub(b"", content)
    parser = etree.HTMLParser(
        encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True, collect_ids=False
    )
    root = etree.fromstring(content, parser) if content.strip() else None
    # After a fatal error the HTML parser returns the part that it has read.
    for error in parser.error_log.filter_from_fatals():
        _check_nesting(error.message)
        raise InputError(f"the HTML cannot be parsed: {error.message.strip()}")
    return root


@lru_cache(maxsize=1024)
def get_local_name(tag: str) -> str:
    """Return a tag in lower case, without its namespace."""
    return tag.rpartition("}")[2].lower()


def get_attribute(element: Element, name: str) -> str:
    """Return the attribute `name`, spelled in lower or upper case, or an empty string."""
    return element.get(name) or element.get(name.upper()) or ""


def get_text(element: Element) -> str:
    """Return all the text in `element`, with single spaces."""
    return " ".join("".join(element.itertext()).split())


def _check_nesting(parser_message: str) -> None:
    if "depth" in parser_message:
        raise InputError(_NESTING_MESSAGE)


def _remove_doctype(content: bytes) -> bytes:
    """Delete the DOCTYPE, and replace the character entities that its DTD would have defined."""
    start = content.find(b"<!DOCTYPE", 0, 1 << 16)
    doctype = _DOCTYPE.match(content, start) if start >= 0 else None
    if not doctype:
        return content
    declared_names = set(_ENTITY_DECLARATION.findall(doctype[0]))

    def replace_entity(reference: re.Match[bytes]) -> bytes:
        name = reference[1].decode()
        if characters := html5.get(name + ";"):
            return b"".join(b"&#%d;" % ord(character) for character in characters)
        if reference[1] in declared_names:
            raise InputError(
                f"the file declares and uses the XML entity &{name};, and genremap does not "
                "expand entities: expand them first, for example with xmllint --noent"
            )
        return b"[%s]" % reference[1]

    # Keep the line numbers that error messages give.
    padding = b"\n" * doctype[0].count(b"\n")
    body = _ENTITY_REFERENCE.sub(replace_entity, content[doctype.end() :])
    return content[:start] + padding + body


def _escape_text(text: bytes) -> bytes:
    return text.replace(b"&", b"&amp;").replace(b"<", b"&lt;")
