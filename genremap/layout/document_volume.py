"""Turning a parsed Document into the Volume that every reader returns."""

from genremap.core.document import BlockType, DivisionKind, Document
from genremap.core.errors import InputError
from genremap.core.volume import Pagination, Volume
from genremap.io.limits import check_page_bytes, check_page_count
from genremap.layout.typesetting import Layout, typeset_blocks


def build_volume(document: Document, volume_id: str) -> Volume:
    """Typeset `document` in the default layout. Raises InputError if it has no text."""
    blocks = document.blocks
    break_count = sum(block.type is BlockType.PAGE_BREAK for block in blocks)
    if break_count == len(blocks):
        raise InputError("the file has no text: if its pages are images, run OCR on them first")
    check_page_count(break_count)
    pages, printed, sequence, known_genres = [], [], [], {}
    first_source_index = None
    for index, page in enumerate(typeset_blocks(blocks, Layout())):
        check_page_count(index + 1)
        pages.append("\n".join([*page.lines, ""]).encode(errors="replace"))
        check_page_bytes(len(pages[-1]))
        if first_source_index is None:
            first_source_index = page.source_index
        sequence.append(page.source_index - first_source_index + 1)
        printed.append(page.printed_number)
        if page.lines:
            part, kind = blocks[page.block_indices[0]].division
            if kind is DivisionKind.BOILERPLATE:
                known_genres[index] = part.name.lower()
    is_synthetic = not break_count or sequence[-1] != len(pages)
    pagination = Pagination(
        sequence if break_count and is_synthetic else None,
        printed if any(printed) else None,
        is_synthetic=is_synthetic,
    )
    return Volume(volume_id, pages, document.record, pagination, known_genres)
