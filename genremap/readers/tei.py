"""TEI P4 and P5, and the Text Creation Partnership's upper-case XML."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from genremap.core.document import (
    ILLEGIBLE_LETTER,
    ILLEGIBLE_SPAN,
    SOFT_HYPHEN,
    Block,
    BlockType,
    Division,
    DivisionKind,
    Document,
    Part,
)
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.numerals import parse_year
from genremap.core.volume import Record, Volume
from genremap.io.xml import (
    Element,
    check_document_size,
    count_nodes,
    find_root_name,
    get_attribute,
    get_local_name,
    get_text,
    limit_recursion,
    parse_xml,
)
from genremap.layout.block_builder import BlockBuilder, Context
from genremap.layout.title_page import FIRST_ELECTRONIC_YEAR, complete_record
from genremap.layout.typesetting import build_volume
from genremap.readers.input_format import InputFile, InputFormat, read_markup

_ROOT_NAMES = {"tei", "tei.2", "teicorpus", "teicorpus.2", "ets", "eebo"}
_HEADER_NAMES = {"teiheader", "header"}
# All text is read, except that of these elements: metadata, descriptions and deletions.
_SKIPPED_NAMES = {
    *_HEADER_NAMES,
    *("temphead", "idg", "facsimile", "standoff", "figdesc", "desc", "index", "interpgrp"),
    *("interp", "witdetail", "del", "binaryobject"),
}
# These can be part of a word. Any other two elements that touch are separate words.
_WORD_PART_NAMES = {
    *("hi", "emph", "seg", "c", "m", "pc", "g", "gap", "sub", "sup", "above", "below", "w"),
    *("add", "del", "subst", "supplied", "unclear", "damage", "surplus", "app", "note", "fw"),
    *("choice", "sic", "corr", "orig", "reg", "abbr", "expan", "am", "ex"),
}
_INCLUDE_TAG = "{http://www.w3.org/2001/XInclude}include"
_MAX_INCLUDE_DEPTH = 100
_DIVISION_NAMES = {"div", *(f"div{level}" for level in range(8))}
_PARTS = {"front": Part.FRONT, "body": Part.BODY, "back": Part.BACK}
_ELEMENT_KINDS = {
    "titlepage": DivisionKind.TITLE_PAGE,
    "castlist": DivisionKind.CAST_LIST,
    "performance": DivisionKind.CAST_LIST,
    "set": DivisionKind.CAST_LIST,
    "prologue": DivisionKind.PROLOGUE,
    "epilogue": DivisionKind.PROLOGUE,
}
# Elements that are blocks. None keeps the type of the enclosing element.
_BLOCK_TYPES: dict[str, BlockType | None] = {
    **dict.fromkeys(("p", "ab", "lg", "text", "floatingtext", "letter", "argument", "epigraph")),
    **dict.fromkeys(("opener", "closer", "postscript", "salute", "signed", "dateline")),
    **dict.fromkeys(("headnote", "tailnote", "spgrp", "zone")),
    **dict.fromkeys(("head", "trailer", "byline", "titlepart"), BlockType.HEADING),
    **dict.fromkeys(("docimprint", "docedition"), BlockType.HEADING),
    **dict.fromkeys(("list", "listbibl", "table", "figure"), BlockType.OTHER),
    "sp": BlockType.PROSE_SPEECH,
    "speaker": BlockType.SPEAKER,
    "stage": BlockType.STAGE_DIRECTION,
}
_LINE_NAMES = {"item", "row", "castitem", "addrline", "line"}
_SPACED_NAMES = {"cell", "label", "role", "roledesc", "actor", "space"}
_SPECIAL_NAMES = {
    *_SKIPPED_NAMES,
    *_DIVISION_NAMES,
    *_PARTS,
    *_ELEMENT_KINDS,
    *_BLOCK_TYPES,
    *_LINE_NAMES,
    *_SPACED_NAMES,
    *("l", "lb", "pb", "note", "fw", "gap", "g", "choice"),
    *("cb", "gb", "w", "ref", "app", "sourcedoc", "surface"),
}
# The first pattern that matches a division's `type` attribute gives its kind.
_KIND_PATTERNS = {
    DivisionKind.TITLE_PAGE: r"title[ _-]?page|half[ _-]?title|^title$|^cover|^spine|docimprint",
    DivisionKind.CONTENTS: r"contents|^toc$|^table of (?:songs|poems|chapters)|^illustrations$"
    r"|^list of (?:plates|illustrations)",
    DivisionKind.ADVERTISEMENT: r"(?:publisher|bookseller|printer).{0,3}(?:advert|catalog|list)"
    r"|^advert(?:isements)?$|^advert(?:isement)? for|^ads?$|^(?:book ?list|list of books)",
    DivisionKind.SUBSCRIBERS: r"subscribers",
    DivisionKind.CAST_LIST: r"dramatis|^cast|^characters$|^costumes?$|list of (?:actors|charac)",
    DivisionKind.ERRATA: r"errat|corrigend",
    DivisionKind.INDEX: r"\bindex|glossary",
    DivisionKind.DEDICATION: r"dedicat",
    DivisionKind.PREFACE: r"prefa[ct]|foreword|^introduction|to the (?:reader|public)|acknowledg",
    DivisionKind.NOTES: r"^(?:end|foot)?notes$",
    DivisionKind.APPENDIX: r"appendi",
    DivisionKind.BIBLIOGRAPHY: r"bibliograph",
    DivisionKind.IMPRINT: r"colophon|copyright|^imprint|imprimatur|^licen[cs]e$|^verso",
    DivisionKind.ILLUSTRATION: r"frontispiece|^illustration$|^(?:image|plate|map|portrait)$",
    DivisionKind.PROLOGUE: r"prologue|epilogue",
    DivisionKind.PLAY: r"^(?:act|scene|play|masque|opera|farce|comedy|tragedy|interlude|drama)\b",
}
# The Text Creation Partnership's end-of-line hyphens and illegible punctuation mark.
_TCP_MARKS = {"∣": SOFT_HYPHEN, "¦": SOFT_HYPHEN, "▪": ".", "‐": "-"}
_CITATION_NAMES = {"bibl", "biblfull", "biblstruct", "sourcedesc"}
# A date inside these is that of a person, a subject or a transcription.
_NOT_IMPRINT_NAMES = {"author", "editor", "person", "title", "note", "availability", "respstmt"}
_NOT_PRINT_TYPE = re.compile(r"digit|electr|online|surrogate|access|perf|creat|compos", re.I)
_ELECTRONIC_SOURCE = re.compile(
    r"https?:|www\.|gutenberg|wikisource|digit[ai]|ele[ck]tron|cd-?rom", re.I
)
_EDITION_SUFFIX = re.compile(r"[\s:.,]*(?:\(?an? )?(?:electronic|TEI) edition\W*$", re.I)


def read_tei(file: InputFile, volume_id: str) -> Volume:
    """Return a volume with a page for each <pb>."""
    return build_volume(parse_tei(read_markup(file), file.path), volume_id)


def is_tei(head: bytes) -> bool:
    """Return whether the root element of a file that starts with `head` is TEI's or the TCP's."""
    return find_root_name(head) in _ROOT_NAMES


def parse_tei(content: bytes, path: Path | None = None) -> Document:
    """Parse a TEI or TCP book. `path` is its file, which is needed only to resolve xi:include."""
    root = parse_xml(content)
    if get_local_name(root.tag) not in _ROOT_NAMES:
        raise InputError(f"the root element <{get_local_name(root.tag)}> is not that of TEI")
    _expand_includes(root, path, content)
    while books := _find_children(root, {"tei", "tei.2", "teicorpus"}):
        if len(books) > 1 or _find_children(root, {"text"}):
            raise InputError(
                f"the <{root.tag.rpartition('}')[2]}> holds several books: "
                "save each <TEI> element as a file of its own"
            )
        root = books[0]
    walker = _TeiWalker(root)
    with limit_recursion():
        walker.visit_children(root, (BlockType.PROSE, Division()))
    walker.builder.end_block()
    blocks = _mark_undivided_play(walker.builder.blocks)
    return Document(blocks, complete_record(_parse_header(root), blocks))


def _expand_includes(root: Element, path: Path | None, content: bytes) -> None:
    """Replace each xi:include in the text with a file from the directory of `path`, or below it."""
    byte_count, node_count = len(content), count_nodes(content)
    directory = path and path.resolve().parent
    pending = [(include, directory) for include in root.iter(_INCLUDE_TAG)]
    while pending:
        include, base = pending.pop()
        names = [get_local_name(ancestor.tag) for ancestor in include.iterancestors()]
        if not _SKIPPED_NAMES.isdisjoint(names) or "fallback" in names:
            continue
        link = include.get("href", "")
        with prefix_input_errors(f'<xi:include href="{link}">'):
            target = base and (base / unquote(link).replace("\0", "")).resolve()
            if not (target and directory and target.is_relative_to(directory) and target.is_file()):
                raise InputError("the file is not in or below the directory of the book's file")
            if include.get("xpointer") or include.get("parse", "xml") != "xml":
                raise InputError("only whole XML files are included: run xmllint --xinclude first")
            if len(names) > _MAX_INCLUDE_DEPTH:
                raise InputError("the file includes itself, or is nested too deeply")
            part = read_markup(InputFile.from_path(target))
            byte_count, node_count = byte_count + len(part), node_count + count_nodes(part)
            check_document_size(byte_count, node_count)
            element = parse_xml(part)
        element.tail = include.tail
        include.getparent().replace(include, element)
        pending += [(inner, target.parent) for inner in element.iterdescendants(_INCLUDE_TAG)]


def _mark_undivided_play(blocks: list[Block]) -> list[Block]:
    """Mark as a play a body that has no acts, but stage directions and mostly speeches."""
    body = Division()
    counts = Counter(block.type for block in blocks if block.division == body)
    if counts[BlockType.STAGE_DIRECTION] < 10 or 5 * counts[BlockType.SPEAKER] < counts.total():
        return blocks
    play = Division(Part.BODY, DivisionKind.PLAY)
    return [block._replace(division=play) if block.division == body else block for block in blocks]


@lru_cache(maxsize=4096)
def _get_division_kind(division_type: str) -> DivisionKind | None:
    patterns = _KIND_PATTERNS.items()
    return next((kind for kind, text in patterns if re.search(text, division_type, re.I)), None)


class _TeiWalker:
    """Sends a TEI tree to a BlockBuilder."""

    def __init__(self, root: Element) -> None:
        self.builder = BlockBuilder()
        self._root = root

    def visit_children(self, element: Element, context: Context) -> None:
        """Add the text and the descendants of `element`."""
        if text := element.text:
            self.builder.add_text(text if text.isascii() else _replace_marks(text), context)
        follows_word = False
        for child in element:
            name = get_local_name(child.tag)
            if name not in _WORD_PART_NAMES and (child.text or len(child)):
                if follows_word:
                    self.builder.separate_words()
                follows_word = True
            if name in _SPECIAL_NAMES:
                self._visit_element(child, name, context)
            else:
                self.visit_children(child, context)
            if text := child.tail:
                follows_word = False
                self.builder.add_text(text if text.isascii() else _replace_marks(text), context)

    def _visit_element(self, element: Element, name: str, context: Context) -> None:
        builder = self.builder
        block_type, division = context
        if name == "l" or name in _LINE_NAMES:
            if name == "l":
                context = _get_verse_type(context), division
            else:
                builder.add_line_break()
            self.visit_children(element, context)
            builder.add_line_break()
        elif name in _BLOCK_TYPES:
            self._visit_block(element, name, context)
        elif name == "pb":
            if block_type is not BlockType.FOOTNOTE or not self._is_repeated_break(element):
                if get_attribute(element, "break") == "no":
                    builder.add_hyphenation()
                builder.add_page_break(get_attribute(element, "n").strip(), division)
        elif name in ("lb", "cb", "gb"):
            if get_attribute(element, "break") == "no":
                builder.add_hyphenation()
            elif name == "lb":
                builder.add_line_break()
            else:
                builder.add_text(" ", context)
        elif name in ("w", "ref"):
            if _starts_word(element) if name == "w" else get_text(element).isdecimal():
                builder.separate_words()
            self.visit_children(element, context)
        elif name == "app":
            groups = [element, *_find_children(element, {"rdggrp"})]
            readings = (_find_children(group, {tag}) for tag in ("lem", "rdg") for group in groups)
            for child in next(filter(None, readings), [])[:1]:
                self.visit_children(child, context)
            for note in _find_children(element, {"note"}):
                self._visit_note(note, context)
        elif name == "sourcedoc":
            # Beside <text>, it is a second transcription of the same words.
            if not any(map(get_text, _find_children(self._root, {"text"}))):
                self.visit_children(element, context)
        elif name == "surface":
            builder.add_page_break(get_attribute(element, "n").strip(), division)
            self.visit_children(element, context)
        elif name == "note":
            self._visit_note(element, context)
        elif name == "fw":
            with builder.defer_blocks():
                self.visit_children(element, (BlockType.RUNNING_HEADER, division))
        elif name == "gap":
            builder.add_text(_get_gap_mark(element), context)
        elif name == "g" and "EOL" in get_attribute(element, "ref"):
            builder.add_hyphenation()
        elif name == "choice":
            printed = _find_children(element, {"sic", "orig", "abbr"}) or element[:1]
            for child in printed[:1]:
                self.visit_children(child, context)
        elif name == "g":
            self.visit_children(element, context)
        elif name in _SPACED_NAMES:
            self._visit_spaced(element, context)
        elif name not in _SKIPPED_NAMES:
            builder.end_block()
            self.visit_children(element, self._get_division_context(element, name, context))
            builder.end_block()

    def _visit_spaced(self, element: Element, context: Context) -> None:
        self.builder.add_text(" ", context)
        self.visit_children(element, context)
        self.builder.add_text(" ", context)

    def _visit_block(self, element: Element, name: str, context: Context) -> None:
        block_type, division = context
        if name == "stage" and get_local_name(element.getparent().tag) in ("p", "l"):
            self._visit_spaced(element, context)
            return
        if name == "figure" and not len(element) and not get_text(element):
            return
        if block_type is not BlockType.FOOTNOTE:
            context = _BLOCK_TYPES[name] or block_type, division
        self.builder.end_block()
        self.visit_children(element, context)
        self.builder.end_block()

    def _visit_note(self, element: Element, context: Context) -> None:
        division = context[1]
        if get_attribute(element, "place") == "inline" or division.kind is DivisionKind.NOTES:
            self._visit_block(element, "p", context)
            return
        marker = get_attribute(element, "n")
        # A letter or digit would become part of the word before it.
        if marker and not any(map(str.isalnum, marker)):
            self.builder.add_text(marker, context)
        note_context = BlockType.FOOTNOTE, division
        with self.builder.defer_blocks():
            if marker and len(marker) <= 4 and not get_text(element).startswith(marker):
                self.builder.add_text(marker + " ", note_context)
                # The marker and the note's first paragraph are one block.
                if len(element) and not (element.text or "").strip():
                    first_child = element[0]
                    if get_local_name(first_child.tag) == "p":
                        first_child.tag = "seg"
            self.visit_children(element, note_context)

    def _get_division_context(self, element: Element, name: str, context: Context) -> Context:
        block_type, (part, kind) = context
        if block_type is BlockType.FOOTNOTE:
            return context
        if name in _PARTS:
            # The parts of a text that is quoted inside another are not parts of the book.
            container = element.getparent().getparent()
            if container is None or get_local_name(container.tag) in {*_ROOT_NAMES, "group"}:
                part = _PARTS[name]
            return block_type, Division(part, kind)
        own_kind = _ELEMENT_KINDS.get(name) or _get_division_kind(get_attribute(element, "type"))
        if own_kind is DivisionKind.TITLE_PAGE:
            block_type = BlockType.HEADING
        elif own_kind is DivisionKind.CAST_LIST:
            block_type = BlockType.OTHER
        return block_type, Division(part, own_kind or kind)

    def _is_repeated_break(self, page_break: Element) -> bool:
        """Return whether a page break inside a note is also marked in the main text."""
        return _get_page_key(page_break) in self._main_page_keys

    @cached_property
    def _main_page_keys(self) -> set[tuple[str, str]]:
        return {
            _get_page_key(page_break)
            for page_break in self._root.iter("{*}pb", "{*}PB")
            if next(page_break.iterancestors("{*}note", "{*}NOTE"), None) is None
        }


def _starts_word(word: Element) -> bool:
    """Return whether a <w> is neither part of another nor marked as joined to the one before."""
    previous = word.getprevious()
    return not (
        word.get("join") in ("left", "both")
        or word.get("part") in ("M", "F")
        or (previous is not None and previous.get("join") in ("right", "both"))
        or get_local_name(word.getparent().tag) == "w"
    )


def _get_page_key(page_break: Element) -> tuple[str, str]:
    return get_attribute(page_break, "n"), get_attribute(page_break, "ref")


def _replace_marks(text: str) -> str:
    for mark, replacement in _TCP_MARKS.items():
        text = text.replace(mark, replacement)
    return text


def _get_verse_type(context: Context) -> BlockType:
    block_type, division = context
    if block_type is BlockType.FOOTNOTE:
        return block_type
    if block_type is BlockType.PROSE_SPEECH or division.kind is DivisionKind.PLAY:
        return BlockType.VERSE_SPEECH
    return BlockType.VERSE


def _get_gap_mark(gap: Element) -> str:
    """Return a mark for each missing letter, one for a longer span, and none for whole pages."""
    extent = get_attribute(gap, "extent") or f"{gap.get('quantity')} {gap.get('unit')}"
    if letters := re.match(r"([0-9]{1,2})?\+? ?(?:letter|char)", extent):
        return ILLEGIBLE_LETTER * int(letters[1] or 1) or " "
    reason = get_attribute(gap, "desc") or get_attribute(gap, "reason")
    return " " if "page" in extent or reason in ("blank", "duplicate") else f" {ILLEGIBLE_SPAN} "


def _find_children(element: Element, names: set[str]) -> list[Element]:
    return [child for child in element if get_local_name(child.tag) in names]


def _find_texts(scopes: list[Element], name: str) -> list[str]:
    """Return the text of each element called `name` below `scopes`, without identifiers."""
    texts = []
    for element in _find_descendants(scopes, name):
        for identifier in _find_children(element, {"idno"}):
            identifier.text = ""
        texts.append(get_text(element))
    return [text for text in texts if text]


def _find_descendants(scopes: list[Element], name: str) -> list[Element]:
    return [
        element
        for scope in scopes
        for element in scope.iter()
        if get_local_name(element.tag) == name
    ]


def _parse_header(root: Element) -> Record:
    headers = _find_children(root, _HEADER_NAMES)
    title_statements = _find_descendants(headers, "titlestmt")[:1]
    titles = _find_texts(title_statements, "title")
    authors = _find_texts(title_statements, "author")
    title = _EDITION_SUFFIX.sub("", titles[0][:1000]) if titles else ""
    year = _find_print_year(
        _find_descendants(headers, "sourcedesc"), _find_children(root, {"standoff"})
    )
    return Record(title, authors[0] if authors else "").with_date(year, "tei header")


def _find_print_year(sources: list[Element], standoffs: list[Element]) -> int | None:
    """Return the year of the first printing if the header gives it, else of the printed source."""
    dates = _find_descendants(sources, "date")
    # DraCor dates a play's writing, premiere and printing. Its source is often a modern edition.
    events = [
        event
        for event in _find_descendants(sources + standoffs, "event") + dates
        if get_attribute(event, "type") in ("print", "written", "premiere")
    ]
    if events:
        printings = (event for event in events if get_attribute(event, "type") == "print")
        return next(filter(None, map(_parse_date, printings)), None)
    ranked_years = []
    for date in dates:
        ancestors = list(date.iterancestors())
        names = {get_local_name(ancestor.tag) for ancestor in ancestors}
        citation = next(item for item in ancestors if get_local_name(item.tag) in _CITATION_NAMES)
        types = get_attribute(citation, "type") + " " + get_attribute(date, "type")
        year = _parse_date(date)
        if not year or names & _NOT_IMPRINT_NAMES or _NOT_PRINT_TYPE.search(types):
            continue
        if year < FIRST_ELECTRONIC_YEAR or not _is_electronic(citation):
            is_imprint = bool(names & {"imprint", "publicationstmt"})
            ranked_years.append(("first" not in types.lower(), not is_imprint, year))
    return min(ranked_years, key=lambda entry: entry[:2])[2] if ranked_years else None


def _is_electronic(citation: Element) -> bool:
    has_link = any(_find_descendants([citation], name) for name in ("ref", "ptr", "xref"))
    return has_link or _ELECTRONIC_SOURCE.search(get_text(citation)) is not None


def _parse_date(date: Element) -> int:
    text = get_text(date) if get_local_name(date.tag) == "date" else ""
    span = f"{date.get('notBefore', '')}-{date.get('notAfter', '')}"
    return parse_year(get_attribute(date, "when")) or parse_year(text) or parse_year(span)


TEI_FORMAT = InputFormat("TEI", r"(?:\.tei)?\.xml|\.tei", read_tei, is_tei, priority=20)
