"""Rendering a Document as the OCR of a printed book, with a label for every line."""

import re
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from genremap.core.document import (
    VERSE_TYPES,
    Block,
    BlockType,
    Division,
    DivisionKind,
    Document,
    Part,
    remove_page_breaks,
)
from genremap.core.volume import Volume
from genremap.layout.typesetting import Page, typeset_blocks, wrap_text
from genremap.training.synthesis.headers import HEADER_INDEX, add_headers_and_footers
from genremap.training.synthesis.ocr_noise import (
    add_ocr_errors,
    generate_leaf,
    insert_blank_lines,
    normalize_typography,
)
from genremap.training.synthesis.style import Style, sample_style

# Block indices of the lines on endpapers. They follow NO_BLOCK and HEADER_INDEX.
_BACK_LEAF, _FRONT_LEAF = -3, -4
_EXTRA_BLOCKS = [
    Block(BlockType.OTHER, "", Division(Part.FRONT, DivisionKind.ENDPAPER)),
    Block(BlockType.OTHER, "", Division(Part.BACK, DivisionKind.ENDPAPER)),
    Block(BlockType.RUNNING_HEADER, ""),
    Block(BlockType.BLANK, ""),
]
_TITLE_CLAUSE_END = re.compile(r"(?<=[a-zA-Z]{3}[.:;]) |(?<=[A-Z]{3},) ")


@dataclass(frozen=True, slots=True)
class RenderedBook:
    """A rendered volume and the labels of its lines, which are its pages split at newlines.

    The lines of page `p` are `page_offsets[p]:page_offsets[p + 1]` in the other arrays. An empty
    page has one blank line. Blank lines and headers take the division of their page.
    """

    volume: Volume
    page_offsets: NDArray[np.intp]
    block_indices: NDArray[np.intp]  # in the rendered blocks; negative for an added line
    block_types: NDArray[np.uint8]  # BlockType
    parts: NDArray[np.uint8]  # Part
    division_kinds: NDArray[np.uint8]  # DivisionKind
    line_lengths: NDArray[np.intp]  # in bytes, for weighting lines
    style: Style


def render_document(
    document: Document,
    rng: np.random.Generator,
    volume_id: str = "",
    *,
    year: int | None = None,
    max_pages: int | None = None,
    style: Style | None = None,
) -> RenderedBook:
    """Render `document` in `style`, or in a random style for `year` (default: the record's).

    Gutenberg boilerplate is left out. A book of more than about `max_pages` pages is reduced
    to its start, its end and three random runs from between them.
    """
    blocks = [
        block for block in document.blocks if block.division.kind is not DivisionKind.BOILERPLATE
    ]
    if style is None:
        year = year or document.record.inferred_date
        style = sample_style(rng, year, _measure_pages(blocks), _measure_verse(blocks))
    layout = style.layout
    if max_pages:
        blocks = _sample_blocks(blocks, max_pages * layout.lines_per_page * layout.line_width, rng)
    if not style.keeps_page_breaks:
        blocks = remove_page_breaks(blocks)
    blocks = [
        _restyle_block(block, style, rng) if block.division.kind else block for block in blocks
    ]
    pages = list(typeset_blocks(blocks, layout))
    add_headers_and_footers(pages, blocks, document.record.title, style, rng)
    pages = [
        *(_generate_endpaper(_FRONT_LEAF, rng) for _ in range(style.front_leaf_count)),
        *pages,
        *(_generate_endpaper(_BACK_LEAF, rng) for _ in range(style.back_leaf_count)),
    ]
    return _scan_pages(
        pages or [Page()], blocks, Volume(volume_id, [], document.record), style, rng
    )


def _measure_pages(blocks: list[Block]) -> float | None:
    """Return the mean characters on a source page, or None if the source is not fully paged."""
    page_count = sum(block.type is BlockType.PAGE_BREAK for block in blocks)
    page_length = sum(len(block.text) for block in blocks) / max(page_count, 1)
    return page_length if page_count > 1 and page_length < 10_000 else None


def _measure_verse(blocks: list[Block]) -> int:
    """Return the length that 95% of a sample of the lines of verse do not exceed."""
    stanzas = [block.text for block in blocks if block.type in VERSE_TYPES]
    lengths = sorted(map(len, "\n".join(stanzas[:: len(stanzas) // 50 + 1]).split("\n")))
    return lengths[len(lengths) * 95 // 100]


def _sample_blocks(blocks: list[Block], length: int, rng: np.random.Generator) -> list[Block]:
    """Return five runs of `blocks` that have about `length` characters in all."""
    offsets = np.cumsum([0, *(len(block.text) for block in blocks)])
    run_length = length / 5
    if offsets[-1] <= length:
        return blocks
    gaps = np.sort(rng.uniform(0, offsets[-1] - length, 3))
    starts = np.array([0, *gaps, offsets[-1] - length]) + run_length * np.arange(5)
    bounds = np.searchsorted(offsets, [starts, starts + run_length]).T
    return [block for start, end in bounds for block in blocks[start:end]]


def _restyle_block(block: Block, style: Style, rng: np.random.Generator) -> Block:
    """Restore what transcribers drop: a title page's short lines, and page numbers in contents."""
    kind = block.division.kind
    if block.type is BlockType.PAGE_BREAK:
        return block
    if kind is DivisionKind.TITLE_PAGE:
        clauses = _TITLE_CLAUSE_END.sub("\n", block.text)
        return block._replace(text="\n".join(wrap_text(clauses, style.layout.line_width * 3 // 4)))
    if (
        kind is DivisionKind.CONTENTS
        and block.type is BlockType.OTHER
        and not block.text[-1].isdigit()
    ):
        lines = block.text.split("\n")
        numbers = np.cumsum(rng.integers(1, 16, len(lines))) + rng.integers(100)
        leader = " ." * (style.layout.line_width % 5)
        entries = (f"{line}{leader} {number}" for line, number in zip(lines, numbers, strict=True))
        return block._replace(text="\n".join(entries))
    return block


def _generate_endpaper(block_index: int, rng: np.random.Generator) -> Page:
    lines = generate_leaf(rng) or [""]
    return Page(lines, [block_index] * len(lines))


def _scan_pages(
    pages: list[Page], blocks: list[Block], volume: Volume, style: Style, rng: np.random.Generator
) -> RenderedBook:
    """Apply simulated OCR to the whole book at once, and label each resulting line."""
    block_indices: list[int] = []
    for page in pages:
        block_indices += page.block_indices or [-1]
    page_offsets = np.array([0, *accumulate(len(page.lines) or 1 for page in pages)])
    labels = np.array([(block[0], *block[2]) for block in blocks + _EXTRA_BLOCKS], np.uint8)
    indices = np.array(block_indices)
    labels = labels[indices]
    _inherit_divisions(labels, (indices == -1) | (indices == HEADER_INDEX), page_offsets)

    text = "".join(["\n".join(page.lines) + "\n" for page in pages])
    content = add_ocr_errors(normalize_typography(text, style).encode(errors="replace"), style, rng)
    if style.spurious_blank_rate:
        is_verse = np.isin(labels[:, 0], list(VERSE_TYPES))
        rates = np.where(is_verse, style.spurious_blank_rate, style.spurious_blank_rate / 10)
        line_indices = np.flatnonzero(rng.random(len(labels)) < rates)
        content = insert_blank_lines(content, line_indices)
        labels = np.insert(labels, line_indices + 1, labels[line_indices], axis=0)
        indices = np.insert(indices, line_indices + 1, -1)
        page_offsets += np.searchsorted(line_indices, page_offsets)

    line_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1
    line_starts = np.concatenate([[0], line_ends])
    line_lengths = np.diff(line_starts) - 1
    labels[line_lengths == 0, 0] = BlockType.BLANK
    texts = [
        content[start : end - 1] for start, end in pairwise(line_starts[page_offsets].tolist())
    ]
    if style.pads_lines:
        texts = [text.replace(b"\n", b" \n ") for text in texts]
    block_types, parts, division_kinds = labels.T
    volume = Volume(volume.id, texts, volume.record)
    return RenderedBook(
        volume, page_offsets, indices, block_types, parts, division_kinds, line_lengths, style
    )


def _inherit_divisions(
    labels: NDArray[np.uint8], lacks_division: NDArray[np.bool_], page_offsets: NDArray[np.intp]
) -> None:
    """Give each line that `lacks_division` that of the first line from its page's start on."""
    sources = np.flatnonzero(~lacks_division)
    if len(sources):
        firsts = sources[np.minimum(np.searchsorted(sources, page_offsets[:-1]), len(sources) - 1)]
        page_divisions = np.repeat(labels[firsts, 1:], np.diff(page_offsets), axis=0)
        labels[lacks_division, 1:] = page_divisions[lacks_division]
