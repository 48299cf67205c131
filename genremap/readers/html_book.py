"""Books in HTML, and the content documents of an EPUB."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from genremap.catalogue.records import merge_records
from genremap.core.document import Block, BlockType, Division, DivisionKind, Document, Part
from genremap.core.volume import Record, Volume
from genremap.io.compression import HEAD_BYTES
from genremap.io.xml import (
    Element,
    check_document_size,
    find_root_name,
    get_text,
    limit_recursion,
    parse_html_tree,
)
from genremap.layout.block_builder import BlockBuilder, Context
from genremap.layout.text_structure import (
    infer_block_type,
    infer_structure,
    is_running_verse,
    mark_boilerplate,
    parse_paragraphs,
)
from genremap.layout.title_page import complete_record, parse_printed_year
from genremap.layout.typesetting import build_volume
from genremap.readers.input_format import InputFile, InputFormat, read_markup

# The divisions that are paratext whatever a model predicts. Only markup can give these kinds.
MARKED_PARATEXT = (DivisionKind.IMPRINT,)
_MAX_ROW_LENGTH = 200  # a longer table row lays out running text
# All text is read, except that of these elements: metadata, code, controls and alternatives.
_SKIPPED_TAGS = {
    *("head", "title", "script", "style", "template", "select", "button", "rt", "rp"),
    *("desc", "metadata", "defs", "annotation", "annotation-xml", "epub:case"),
}
# Elements that are blocks. None keeps the type of the enclosing element.
_BLOCK_TYPES: dict[str, BlockType | None] = {
    **dict.fromkeys(("p", "div", "blockquote", "section", "article", "aside", "header", "footer")),
    **dict.fromkeys(("body", "main", "address", "center", "hr", "hgroup", "dd", "dt", "dl", "pre")),
    **dict.fromkeys(("details", "summary", "form", "fieldset", "legend", "menu", "dialog", "svg")),
    **dict.fromkeys((f"h{level}" for level in range(1, 7)), BlockType.HEADING),
    **dict.fromkeys(("table", "ul", "ol", "nav", "figure", "figcaption"), BlockType.OTHER),
    "caption": BlockType.OTHER,
}
# Matched against the words of `class`, `epub:type` and `role`, without a "doc-" or "tei-" prefix.
_TOKEN_TYPES = {
    BlockType.FOOTNOTE: r"foot-?note|fnote|sidenote|notetext",
    BlockType.VERSE: r"poem[0-9]*|poetry.*|stanza|verse|lg|linegroup|song",
    BlockType.STAGE_DIRECTION: r"stage.*|direction",
    BlockType.SPEAKER: r"speaker",
    BlockType.OTHER: r"caption|fig(?:center|left|right)?|toc",
}
_TOKEN_KINDS = {
    DivisionKind.TITLE_PAGE: r"(?:half)?title-?page",
    DivisionKind.PREFACE: r"preface|foreword|acknowledgments",
    DivisionKind.DEDICATION: r"dedication",
    DivisionKind.IMPRINT: r"colophon|imprint|copyright-page",
    DivisionKind.NOTES: r"endnotes|rearnotes",
    DivisionKind.INDEX: r"index|glossary",
    DivisionKind.BIBLIOGRAPHY: r"bibliography",
}
_TOKEN_PARTS = {"frontmatter": Part.FRONT, "backmatter": Part.BACK}
_PAGE_NUMBER_TOKEN = re.compile(r"page-?(?:num(?:ber)?|no)|x-ebookmaker-pageno")
# These are also styles, for a heading or a paragraph that starts a page.
_PAGE_BREAK_TOKENS = {"pagebreak", "page-break", "pb"}
_NUMERIC_PAGE_LABEL = re.compile(
    r"\W*(?:(?i:page|pg|p)\b\W*\w{1,8}|[0-9]{1,5}[a-z]?|[ivxlc]{1,8})?\W*"
)
_MARK_TOKEN = re.compile(r"noteref|fnanchor|footnote-?(?:ref|link)|l(?:ine)?-?(?:num(?:ber)?|no)")
_MARK_TEXT = re.compile(r"\W*(?:[0-9]{1,5}[a-z]?|[A-Za-z]|[ivx]{1,6})?\W*")
_VERSE_LINE_TOKEN = re.compile(r"i[0-9]{1,2}|l|line|verse|indent[0-9]*")
_PAGE_ID = re.compile(r"(?:page|pg)[_-]?([0-9]{1,5}|[ivxlc]{1,8})", re.I)
_PAGE_NUMBER_TEXT = re.compile(r"(?<!\S)\[Pg \w{1,8}\]\s?|\[Pg \w{1,8}\]")
_PAGE_LABEL = re.compile(r"[\[{(]?\s*(?:(?:page|pg|p)\b\.?\s*)?(.*?)[\]})]?", re.I | re.S)
_LINK_OR_TAG = re.compile(rb"<(a|script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.I | re.S)


def read_html(file: InputFile, volume_id: str) -> Volume:
    """Return a volume with the file's own pages, or with page-sized pieces if it marks none."""
    return build_volume(parse_html(read_markup(file)), volume_id, MARKED_PARATEXT)


def is_html(head: bytes) -> bool:
    """Return whether a file that starts with `head` is HTML, with or without an <html> element."""
    return find_root_name(head) in {"html", *_BLOCK_TYPES, "head", "title", "meta"}


def find_skip_reason(head: bytes) -> str | None:
    """Return why a directory search should skip a short HTML file, such as an index page."""
    if len(head) >= HEAD_BYTES or sum(map(len, _LINK_OR_TAG.sub(b"", head).split())) >= 1000:
        return None
    return "HTML with less than a page of text outside links"


def parse_html(content: bytes) -> Document:
    """Parse a book that is one HTML or XHTML file."""
    check_document_size(len(content))
    walker = HtmlWalker()
    root = walker.add_file(content, {})
    return walker.build_document(Record(), _parse_head(root) if root is not None else Record())


class HtmlWalker:
    """Collects the blocks of one or more HTML files."""

    def __init__(self) -> None:
        self._builder = BlockBuilder()
        self._page_labels: Mapping[str, str] = {}
        self._last_page_label = ""

    def add_file(self, content: bytes, page_labels: Mapping[str, str]) -> Element:
        """Add a file and return its root. `page_labels` maps element ids to page numbers."""
        root = parse_html_tree(content)
        self._page_labels = page_labels
        if "" in page_labels:
            self._add_page_break(page_labels[""], Division())
        if root is not None:
            with limit_recursion():
                self._visit_children(root, (BlockType.PROSE, Division()))
        self._builder.end_block()
        return root

    def build_document(self, record: Record, fallback_record: Record) -> Document:
        """Return the book. Fields that `record` lacks come from a Gutenberg header, then
        from `fallback_record`, then from the title page."""
        blocks, header_record = mark_boilerplate(self._builder.blocks)
        blocks = infer_structure(list(map(_infer_verse, _remove_page_numbers(blocks))))
        record = merge_records(merge_records(fallback_record, header_record), record)
        return Document(blocks, complete_record(record, blocks))

    def _visit_children(self, element: Element, context: Context) -> None:
        if element.text:
            self._builder.add_text(element.text, context)
        for child in element:
            if child.tag == "br":
                self._builder.add_line_break()
            elif child.tag not in _SKIPPED_TAGS:
                self._visit_element(child, context)
            if child.tail:
                self._builder.add_text(child.tail, context)

    def _visit_element(self, element: Element, context: Context) -> None:
        builder, tag = self._builder, element.tag
        block_type, division = context
        tokens: tuple[str, ...] = ()
        if attributes := dict(element.items()):
            names = " ".join(attributes.get(name, "") for name in ("class", "epub:type", "role"))
            tokens = _split_tokens(names)
            if self._visit_page_marker(element, tokens, division) or "hidden" in attributes:
                if tag in _BLOCK_TYPES:
                    builder.separate_words()
                return
            if _is_mark(element, tokens):
                outer = parent if (parent := element.getparent()).tag == "sup" else element
                if (outer.tail or "")[:1].isalnum():
                    builder.separate_words()
                return
        if tag == "tr" and len(element) > 1 and len(get_text(element)) < _MAX_ROW_LENGTH:
            for paragraph in element.iterfind("*/p"):  # cells stay on their row's line
                paragraph.tag = "td"
        is_verse_line = block_type is BlockType.VERSE and _has_token(_VERSE_LINE_TOKEN, tokens)
        is_svg_line = tag == "text" or (tag == "tspan" and "x" in attributes)
        if tag in ("li", "tr") or is_svg_line or (is_verse_line and element.find("div") is None):
            builder.add_line_break()
            self._visit_children(element, context)
            builder.add_line_break()
        elif tag == "pre" or "pgmonospaced" in tokens:
            builder.end_block()
            text = _get_preformatted_text(element).replace("\xa0", " ")
            builder.blocks += parse_paragraphs(text, division)
        elif tag in _BLOCK_TYPES:
            builder.end_block()
            self._visit_children(element, _get_block_context(tag, tokens, context))
            builder.end_block()
        elif "sidenote" in tokens:
            with builder.defer_blocks():
                self._visit_children(element, (BlockType.FOOTNOTE, division))
        else:
            if tag == "img" and len(alt := attributes.get("alt", "")) == 1 and alt.isupper():
                builder.add_text(alt, context)  # a drop capital
            self._visit_children(element, context)
            if tag in ("td", "th"):
                builder.add_text(" ", context)

    def _visit_page_marker(
        self, element: Element, tokens: tuple[str, ...], division: Division
    ) -> bool:
        """Add the page break that `element` marks, if any. Return whether that is all it holds."""
        identifier = element.get("id") or element.get("name") or ""
        is_listed = bool(identifier) and identifier in self._page_labels
        is_number = _has_token(_PAGE_NUMBER_TOKEN, tokens)
        is_marker = is_number or not _PAGE_BREAK_TOKENS.isdisjoint(tokens)
        if (is_listed or is_marker) and _is_page_reference(element):
            return False
        if is_marker:
            text = get_text(element)
            holds_label = len(text) < 20 and (is_number or _is_page_label(element, text))
            identifiers = [child.get("id") for child in element.iter() if child.get("id")]
            listed = next(filter(None, map(self._page_labels.get, identifiers)), "")
            label = listed or element.get("title") or element.get("aria-label") or ""
            if not label and holds_label:
                label = text or ((match := _PAGE_ID.fullmatch(identifier)) and match[1]) or ""
            is_semantic = "pagebreak" in element.get("epub:type", "") + element.get("role", "")
            if is_semantic or (label and holds_label):
                self._add_page_break(label, division)
            if is_semantic or holds_label:
                return holds_label
        if is_listed:
            self._add_page_break(self._page_labels[identifier], division)
        elif element.tag in ("a", "span") and (match := _PAGE_ID.fullmatch(identifier)):
            self._add_page_break(match[1], division)
        return False

    def _add_page_break(self, label: str, division: Division) -> None:
        match = _PAGE_LABEL.fullmatch(label.strip()[:40])
        label = match[1].strip().lstrip("0") if match else ""
        # An anchor and a visible number often mark the same break.
        if not label or label != self._last_page_label:
            self._builder.add_page_break(label, division)
        self._last_page_label = label


def _is_page_label(element: Element, text: str) -> bool:
    """Return whether the `text` of an element that marks a page break is the page's number."""
    if text and _BLOCK_TYPES.get(element.tag) is BlockType.HEADING:
        return False
    if element.tag in ("a", "span"):
        text = text.lower() if len(text) > 1 else text
    return text == element.get("title") or _NUMERIC_PAGE_LABEL.fullmatch(text) is not None


def _is_page_reference(element: Element) -> bool:
    """Return whether `element` only links to a page, as in contents that a page list mistakes."""
    link = element[0] if len(element) == 1 and not element.text else element
    fragment = link.get("href", "").partition("#")[2]
    own_identifiers = (element.get("id"), link.get("id"), link.get("name"))
    return (
        element.tag in ("a", "span")
        and bool(_PAGE_ID.fullmatch(fragment))
        and fragment not in own_identifiers
    )


def _get_preformatted_text(element: Element) -> str:
    """Return the text of `element` with its newlines. A <br> after a newline adds no second one."""
    parts = [element.text or ""]
    for child in element:
        if child.tag == "br":
            parts[-1] = parts[-1].removesuffix("\n")
            parts.append("\n")
        elif child.tag not in _SKIPPED_TAGS:
            separator = "\n" if child.tag in _BLOCK_TYPES else ""
            parts.append(separator + _get_preformatted_text(child) + separator)
        parts.append(child.tail or "")
    return "".join(parts)


def _is_mark(element: Element, tokens: tuple[str, ...]) -> bool:
    """Return whether `element` is a line number or the reference to a note."""
    is_raised_link = (
        element.tag == "a"
        and "#" in element.get("href", "")
        and (element.getparent().tag == "sup" or (len(element) == 1 and element[0].tag == "sup"))
    )
    is_marked = is_raised_link or _has_token(_MARK_TOKEN, tokens)
    return is_marked and _MARK_TEXT.fullmatch(get_text(element)) is not None


@lru_cache(maxsize=1024)
def _split_tokens(names: str) -> tuple[str, ...]:
    return tuple(re.sub(r"^(?:doc-|tei-|z3998:)", "", name) for name in names.lower().split())


@lru_cache(maxsize=4096)
def _has_token(pattern: re.Pattern[str], tokens: tuple[str, ...]) -> bool:
    return any(map(pattern.fullmatch, tokens))


def _match_tokens[Key](patterns: Mapping[Key, str], tokens: tuple[str, ...]) -> Key | None:
    matching = (key for key in patterns for token in tokens if re.fullmatch(patterns[key], token))
    return next(matching, None)


@lru_cache(maxsize=1024)
def _get_block_context(tag: str, tokens: tuple[str, ...], context: Context) -> Context:
    block_type, (part, kind) = context
    if block_type is BlockType.FOOTNOTE:
        return context
    # A paragraph inside a table is running text laid out in a cell.
    inherited = BlockType.PROSE if tag == "p" and block_type is BlockType.OTHER else block_type
    block_type = _BLOCK_TYPES[tag] or _match_tokens(_TOKEN_TYPES, tokens) or inherited
    if tag in ("section", "body", "article", "div"):
        part = next((_TOKEN_PARTS[token] for token in tokens if token in _TOKEN_PARTS), part)
        kind = _match_tokens(_TOKEN_KINDS, tokens) or kind
    return block_type, Division(part, kind)


def _remove_page_numbers(blocks: list[Block]) -> Iterator[Block]:
    """Delete each "[Pg 12]" that no class marks as a page number."""
    for block in blocks:
        if "[Pg " not in block.text:
            yield block
        elif text := _PAGE_NUMBER_TEXT.sub("", block.text).strip():
            yield block._replace(text=text)


def _infer_verse(block: Block) -> Block:
    """Retype a paragraph whose <br> elements make it verse or a table, and verse set in a table."""
    if block.type is BlockType.PROSE and "\n" in block.text:
        return block._replace(type=infer_block_type(block.text))
    if block.type is BlockType.OTHER and is_running_verse(block.text):
        return block._replace(type=BlockType.VERSE)
    return block


def _parse_head(root: Element) -> Record:
    """Read <title> and the author and Dublin Core <meta> elements."""
    fields = {
        re.sub(r"^dc(?:terms)?[.:]", "", meta.get("name", "").lower()): meta.get("content", "")
        for meta in root.iterfind("head/meta")
    }
    title = fields.get("title") or root.findtext("head/title") or ""
    return Record(
        title=" ".join(title.split()),
        author=" ".join((fields.get("creator") or fields.get("author", "")).split()),
    ).with_date(parse_printed_year(fields.get("date", "")), "html metadata")


HTML_FORMAT = InputFormat(
    "HTML",
    r"\.x?html?",
    read_html,
    is_html,
    priority=50,
    find_skip_reason=find_skip_reason,
    can_be_part=True,
)
