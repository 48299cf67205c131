"""The structure of a book independent of its file format: a sequence of typed blocks."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from genremap.core.volume import Record

# Ends a block whose last word continues after a page break.
SOFT_HYPHEN = "\xad"
# What a transcriber could not read: one letter, and a word or more.
ILLEGIBLE_LETTER = "•"
ILLEGIBLE_SPAN = "[…]"


class BlockType(IntEnum):
    """What a block, or a line typeset from it, contains."""

    BLANK = 0  # lines only
    HEADING = 1
    PROSE = 2
    VERSE = 3  # not dramatic
    PROSE_SPEECH = 4
    VERSE_SPEECH = 5
    SPEAKER = 6
    STAGE_DIRECTION = 7
    FOOTNOTE = 8  # marginal notes too, and verse inside a note
    RUNNING_HEADER = 9  # page numbers, catchwords and signatures too
    OTHER = 10  # lists, tables and captions
    PAGE_BREAK = 11  # blocks only; the text is the printed number of the page that starts


class Part(IntEnum):
    """The top-level part of a book."""

    FRONT = 0
    BODY = 1
    BACK = 2


class DivisionKind(IntEnum):
    """The function of a division, as far as its markup or heading states it."""

    TEXT = 0
    TITLE_PAGE = 1
    CONTENTS = 2
    PREFACE = 3  # introductions and addresses to the reader too
    DEDICATION = 4
    INDEX = 5  # glossaries too
    ADVERTISEMENT = 6
    ERRATA = 7
    CAST_LIST = 8
    SUBSCRIBERS = 9
    NOTES = 10
    APPENDIX = 11
    BIBLIOGRAPHY = 12
    IMPRINT = 13  # colophons, copyright notices and licences to print
    ILLUSTRATION = 14
    PLAY = 15  # acts and scenes
    PROLOGUE = 16  # epilogues too
    BOILERPLATE = 17  # Project Gutenberg's header, credits and licence
    ENDPAPER = 18  # blank leaves, bookplates and library slips


class Division(NamedTuple):
    """Where a block is in its book."""

    part: Part = Part.BODY
    kind: DivisionKind = DivisionKind.TEXT


class Block(NamedTuple):
    """A paragraph, stanza, list or heading, or the fragment of one that is on a single page.

    `text` has single spaces, and a newline only for a hard line break. A footnote follows the
    block that refers to it. `is_continuation` marks the rest of a block after a page break.
    """

    type: BlockType
    text: str
    division: Division = Division()
    is_continuation: bool = False


@dataclass(frozen=True, slots=True)
class Document:
    """A book's blocks in reading order, and the catalogue data that its file gives."""

    blocks: list[Block]
    record: Record = field(default_factory=Record)


VERSE_TYPES = frozenset({BlockType.VERSE, BlockType.VERSE_SPEECH})
SPEECH_TYPES = frozenset({BlockType.PROSE_SPEECH, BlockType.VERSE_SPEECH})


def remove_page_breaks(blocks: list[Block]) -> list[Block]:
    """Return `blocks` without page breaks and running headers, with fragments rejoined."""
    joined: list[Block] = []
    fragments: dict[int, list[str]] = {}
    last_index: dict[BlockType, int] = {}
    for block in blocks:
        if block.type is BlockType.PAGE_BREAK or block.type is BlockType.RUNNING_HEADER:
            continue
        if block.is_continuation and block.type in last_index:
            index = last_index[block.type]
            fragments.setdefault(index, [joined[index].text]).append(block.text)
        else:
            last_index[block.type] = len(joined)
            joined.append(block)
    for index, texts in fragments.items():
        separator = "\n" if joined[index].type in VERSE_TYPES else " "
        text = separator.join(texts).replace(SOFT_HYPHEN + separator, "")
        joined[index] = joined[index]._replace(text=text)
    return joined
