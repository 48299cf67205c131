"""Collecting the text of a markup tree into blocks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from genremap.core.document import SOFT_HYPHEN, Block, BlockType, Division

type Context = tuple[BlockType, Division]

_LINE_BREAK = "\0"  # cannot occur in parsed markup, and is not whitespace to str.split
_LINE_BREAKS = re.compile("\0[\0 ]*")


class BlockBuilder:
    """Receives text in document order. A block ends when asked, or when the context changes."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._context: Context = (BlockType.PROSE, Division())
        self._fragments: list[str] = []
        self._deferred_blocks: list[Block] = []
        self._is_continuation = False

    def add_text(self, text: str, context: Context) -> None:
        """Append character data to the open block."""
        if context != self._context and not text.isspace():
            self.end_block()
            self._context = context
        self._fragments.append(text)

    def separate_words(self) -> None:
        """Append a space, unless the open block ends with a hyphen or an opening mark."""
        last = next(filter(None, reversed(self._fragments)), " ")[-1]
        if last.isalnum() or last in ".,;:!?)]”":
            self._fragments.append(" ")

    def add_line_break(self) -> None:
        """Append a hard line break."""
        self._fragments.append(_LINE_BREAK)

    def add_hyphenation(self) -> None:
        """Record that the word before this point continues after it."""
        while self._fragments and not self._fragments[-1].strip():
            self._fragments.pop()
        if self._fragments:
            self._fragments[-1] = (
                self._fragments[-1].rstrip().rstrip("-" + SOFT_HYPHEN) + SOFT_HYPHEN
            )

    def add_page_break(self, printed_number: str, division: Division) -> None:
        """Start a page. The open block, if it has text, continues on that page."""
        block_count = len(self.blocks)
        was_continuation = self._is_continuation
        self.end_block()
        self._is_continuation = was_continuation or len(self.blocks) > block_count
        self.blocks.append(Block(BlockType.PAGE_BREAK, printed_number, division))

    def end_block(self) -> None:
        """Close the open block, and put the notes that it refers to after it."""
        if self._fragments:
            text = " ".join("".join(self._fragments).split())
            self._fragments.clear()
            if _LINE_BREAK in text:
                text = _LINE_BREAKS.sub("\n", text).replace(" \n", "\n").strip()
            if SOFT_HYPHEN in text:
                text = _join_hyphenated_words(text)
            if text:
                block_type, division = self._context
                self.blocks.append(Block(block_type, text, division, self._is_continuation))
        if self._deferred_blocks:
            self.blocks += self._deferred_blocks
            self._deferred_blocks.clear()
        self._is_continuation = False

    @contextmanager
    def defer_blocks(self) -> Iterator[None]:
        """Collect a note's blocks without ending the open block, which they will follow."""
        state = self.blocks, self._context, self._fragments, self._deferred_blocks
        was_continuation = self._is_continuation
        self.blocks, self._fragments, self._deferred_blocks = [], [], []
        self._is_continuation = False
        yield
        self.end_block()
        note_blocks = self.blocks
        self.blocks, self._context, self._fragments, self._deferred_blocks = state
        self._deferred_blocks += note_blocks
        self._is_continuation = was_continuation


def _join_hyphenated_words(text: str) -> str:
    """Delete soft hyphens, except one that ends `text`."""
    joined = text.replace(SOFT_HYPHEN + " ", "").replace(SOFT_HYPHEN + "\n", "")
    joined = joined.replace(SOFT_HYPHEN, "").strip()
    return joined + SOFT_HYPHEN if joined and text.endswith(SOFT_HYPHEN) else joined
