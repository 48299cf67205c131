"""Rendering documents as OCR with line labels."""

from dataclasses import replace

import numpy as np
import pytest
from factories.books import GUTENBERG_FOOTER, GUTENBERG_HEADER, build_chapters
from hypothesis import given, settings
from hypothesis import strategies as st

from genremap.core.document import Block, BlockType, Document, remove_page_breaks
from genremap.core.volume import Record
from genremap.layout.text_structure import parse_text
from genremap.layout.typesetting import wrap_text
from genremap.training.synthesis.rendering import render_document
from genremap.training.synthesis.style import sample_style

# Each type has a word that no other block has.
MARKER_WORDS = {BlockType.PROSE: "miller", BlockType.VERSE: "Moon", BlockType.FOOTNOTE: "ibid"}
BLOCKS = [
    Block(BlockType.PAGE_BREAK, ""),
    Block(BlockType.HEADING, "CHAPTER"),
    Block(BlockType.PROSE, " ".join(["the miller remembered his business"] * 30)),
    Block(BlockType.FOOTNOTE, "* See ibid"),
    Block(BlockType.VERSE, "\n".join(["O Moon above"] * 8)),
]
DOCUMENT = Document(BLOCKS * 60, Record("A Title"))


def render_seed(seed, **options):
    return render_document(DOCUMENT, np.random.default_rng(seed), year=1700 + seed * 5, **options)


@pytest.mark.parametrize("seed", range(30))
def test_labels_align_with_lines(seed):
    book = render_seed(seed)
    pages = [page.decode().split("\n") for page in book.volume.pages]
    assert list(map(len, pages)) == np.diff(book.page_offsets).tolist()
    lines = [line for page in pages for line in page]
    assert [not line.strip() for line in lines] == (book.block_types == BlockType.BLANK).tolist()
    for block_type, word in MARKER_WORDS.items():
        types = {label for line, label in zip(lines, book.block_types, strict=True) if word in line}
        assert types - {BlockType.RUNNING_HEADER} == {block_type}  # a catchword can be any word


def test_rendering_is_seeded():
    assert render_seed(1).volume == render_seed(1).volume != render_seed(2).volume


def test_long_s_is_never_final():
    style = replace(sample_style(np.random.default_rng(0)), long_s="f", error_rate=0.0)
    text = b" ".join(render_seed(0, style=style).volume.pages)
    assert b"bufinefs" in text and b"hif" not in text


def test_max_pages_shortens_a_book():
    assert len(render_seed(3, max_pages=10).volume.pages) < len(render_seed(3).volume.pages) / 2


def test_boilerplate_is_not_rendered():
    document = parse_text((GUTENBERG_HEADER + build_chapters() + GUTENBERG_FOOTER).encode())
    text = b" ".join(render_document(document, np.random.default_rng(0)).volume.pages)
    assert b"miller" in text and b"Clause" not in text


def test_fragments_are_rejoined_across_page_breaks():
    blocks = [
        Block(BlockType.PROSE, "to con\xad"),
        Block(BlockType.FOOTNOTE, "A note"),
        Block(BlockType.PAGE_BREAK, "2"),
        Block(BlockType.PROSE, "tinue", is_continuation=True),
    ]
    assert [block.text for block in remove_page_breaks(blocks)] == ["to continue", "A note"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("abeinrst", min_size=1, max_size=25), min_size=1, max_size=40),
    st.sampled_from([28, 40, 65]),
    st.sampled_from([None, 3, 8]),
)
def test_wrapping_keeps_every_word(words, width, hyphenation_zone):
    lines = wrap_text(" ".join(words), width, hyphenation_zone)
    assert "\n".join(lines).replace("-\n", "").split() == words
    assert max(len(line.removesuffix("-")) for line in lines) <= width
