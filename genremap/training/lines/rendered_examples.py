"""Turning a marked-up book into labelled excerpts with the page model's renderer."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from genremap.core.document import BlockType, DivisionKind, Document, remove_page_breaks
from genremap.lines.line_types import (
    DRAMA,
    FOOTNOTE,
    HEADING,
    OTHER,
    PROSE,
    RUNNING_HEADER,
    VERSE,
    build_type_mask,
)
from genremap.training.synthesis.block_augmentation import augment_blocks
from genremap.training.synthesis.labelled_pages import (
    UNLABELLED,
    LabelledText,
    Line,
    vary_printing,
    vary_scanning,
)
from genremap.training.synthesis.rendering import render_document
from genremap.training.synthesis.style import sample_style
from genremap.training.synthesis.text_pool import TextPool

_EXCERPT_LENGTH = 30_000  # characters: about 20 pages
_LINE_TYPES_BY_BLOCK_TYPE = {
    BlockType.HEADING: HEADING,
    BlockType.PROSE: PROSE,
    BlockType.VERSE: VERSE,
    BlockType.PROSE_SPEECH: DRAMA,
    BlockType.VERSE_SPEECH: DRAMA,
    BlockType.SPEAKER: DRAMA,
    BlockType.STAGE_DIRECTION: DRAMA,
    BlockType.FOOTNOTE: FOOTNOTE,
    BlockType.RUNNING_HEADER: RUNNING_HEADER,
    BlockType.OTHER: OTHER,
}
_LIST_DIVISIONS = frozenset(
    {
        DivisionKind.TITLE_PAGE,
        DivisionKind.CONTENTS,
        DivisionKind.INDEX,
        DivisionKind.ERRATA,
        DivisionKind.CAST_LIST,
        DivisionKind.SUBSCRIBERS,
        DivisionKind.BIBLIOGRAPHY,
        DivisionKind.IMPRINT,
        DivisionKind.ILLUSTRATION,
    }
)


def render_excerpts(
    document: Document, pool: TextPool, rng: random.Random, max_excerpts: int
) -> Iterator[LabelledText]:
    """Yield up to `max_excerpts` random excerpts of `document`, each in a random style."""
    blocks = remove_page_breaks(document.blocks)
    offsets = list(accumulate((len(block.text) for block in blocks), initial=0))
    play_kinds = (DivisionKind.PLAY, DivisionKind.CAST_LIST)
    type_masks = _build_mask_table(any(block.division.kind in play_kinds for block in blocks))
    pool.add_blocks(blocks)
    for _ in range(min(max_excerpts, offsets[-1] // _EXCERPT_LENGTH + 1) if blocks else 0):
        offset = rng.uniform(-0.3 * _EXCERPT_LENGTH, offsets[-1] - 0.7 * _EXCERPT_LENGTH)
        offset = max(min(offset, offsets[-1] - _EXCERPT_LENGTH), 0)
        start, stop = np.searchsorted(offsets, [offset, offset + _EXCERPT_LENGTH])
        excerpt = Document(augment_blocks(blocks[start:stop], pool, rng), document.record)
        generator = np.random.default_rng(rng.getrandbits(64))
        # Most early texts in libraries are later reprints, without long s or catchwords.
        style = sample_style(
            generator, document.record.inferred_date if rng.random() < 0.4 else None
        )
        footnote_width = int(style.layout.line_width * rng.uniform(1.05, 1.4))
        layout = replace(style.layout, footnote_width=footnote_width)
        style = replace(style, layout=layout, front_leaf_count=0, back_leaf_count=0)
        book = render_document(excerpt, generator, style=style)
        masks = type_masks[book.block_types, book.division_kinds].tolist()
        pages = [
            list(map(Line, book.volume.get_text(page).split("\n"), masks[first:last], strict=True))
            for page, (first, last) in enumerate(pairwise(book.page_offsets))
        ]
        yield vary_scanning(vary_printing(pages, pool, rng), rng)


def _build_mask_table(is_play: bool) -> np.ndarray:
    return np.array(
        [[_get_type_mask(block, kind, is_play) for kind in DivisionKind] for block in BlockType]
    )


def _get_type_mask(block_type: BlockType, kind: DivisionKind, is_play: bool) -> int:
    """Return the correct types of a line. Where the markup does not decide, there are several."""
    line_type = _LINE_TYPES_BY_BLOCK_TYPE.get(block_type)
    if line_type is None:
        return UNLABELLED
    alternatives: tuple[int, ...] = ()
    if line_type in (RUNNING_HEADER, FOOTNOTE):
        pass
    elif kind in _LIST_DIVISIONS or kind is DivisionKind.ADVERTISEMENT:
        is_listed = kind is not DivisionKind.ADVERTISEMENT and line_type in (PROSE, DRAMA)
        line_type = OTHER if is_listed else line_type
        alternatives = (OTHER, HEADING) if kind is DivisionKind.TITLE_PAGE else (OTHER,)
    elif kind is DivisionKind.NOTES and line_type != HEADING:
        alternatives = (FOOTNOTE,)
    elif line_type == DRAMA and not is_play:
        # Speech markup is also used for dialogues, trials, catechisms and eclogues.
        alternatives = (VERSE if block_type is BlockType.VERSE_SPEECH else PROSE,)
    elif kind is DivisionKind.PLAY and line_type in (PROSE, VERSE):
        alternatives = (DRAMA,)
    elif line_type == OTHER and kind is not DivisionKind.TEXT:
        alternatives = (PROSE,)
    return build_type_mask(*{line_type, *alternatives})
