"""Laying a Document out as pages of lines, as a printer would."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

from genremap.core.document import (
    SOFT_HYPHEN,
    SPEECH_TYPES,
    VERSE_TYPES,
    Block,
    BlockType,
    DivisionKind,
    Document,
    Part,
)
from genremap.core.errors import InputError
from genremap.core.volume import Pagination, Volume
from genremap.io.limits import check_page_bytes, check_page_count
from genremap.layout.cutting import MAX_PAGE_LENGTH, choose_page_starts, find_sentence_starts

NO_BLOCK = -1  # the block index of a blank line


@dataclass(frozen=True, slots=True)
class Layout:
    """Typesetting parameters. Widths are in characters. The defaults are the readers'."""

    line_width: int = 65
    verse_width: int = 200  # a longer line of verse turns over
    footnote_width: int = 75
    lines_per_page: int = 30
    # Hyphenate a word if the line would otherwise be short by more than this. None: never.
    hyphenation_zone: int | None = None
    has_inline_speakers: bool = True
    separates_paragraphs: bool = True  # with a blank line
    separates_stanzas: bool = True  # headings and footnotes too
    breaks_at_headings: bool = True
    breaks_at_paragraphs: bool = True


@dataclass(slots=True)
class Page:
    """Typeset lines, and for each the index of its block or NO_BLOCK."""

    lines: list[str] = field(default_factory=list)
    block_indices: list[int] = field(default_factory=list)
    printed_number: str = ""
    source_index: int = 0  # the number of page breaks in the source before this page


@dataclass(slots=True)
class _LineRun:
    """The lines between two forced page breaks."""

    page: Page
    starts_at_source_break: bool = False
    headings: list[int] = field(default_factory=list)
    paragraphs: list[int] = field(default_factory=list)
    # The index of the line that a note follows, the note's block index, and its lines.
    footnotes: list[tuple[int, int, list[str]]] = field(default_factory=list)


def typeset_blocks(blocks: list[Block], layout: Layout) -> Iterator[Page]:
    """Yield the pages of `blocks`, following their page breaks where they have any."""
    for run in _compose_line_runs(blocks, layout):
        yield from _cut_line_run(run, layout)


def wrap_text(text: str, width: int, hyphenation_zone: int | None = None) -> list[str]:
    """Break `text` at its newlines, and at spaces into lines of at most `width` characters."""
    if len(text) <= width:
        return text.split("\n")
    matches = _compile_line_pattern(width, hyphenation_zone).findall(text + "\n")
    if hyphenation_zone is None:
        return matches
    return [line if separator else line + "-" for line, separator in matches]


@lru_cache(maxsize=1024)
def _compile_line_pattern(width: int, hyphenation_zone: int | None) -> re.Pattern[str]:
    if hyphenation_zone is None:
        return re.compile(rf"(.{{1,{width}}}|[^ \n]++)[ \n]")
    shortest = max(width - hyphenation_zone, 3)
    syllable = r"(?<=[a-z]{2})(?<![cstpwg](?=h))(?=[b-df-hj-np-tv-z][aeiou][a-z]{2})"
    return re.compile(
        rf"(.{{1,{width}}}+(?=\n)|.{{{shortest},{width}}}(?= )|.{{{shortest},{width}}}{syllable}"
        rf"|.{{1,{width}}}(?= )|[^ \n]++)([ \n]?)"
    )


def _find_endnotes(blocks: list[Block], max_length: int) -> set[int]:
    """Return the indices of notes in runs of over `max_length` characters."""
    indices = [index for index, block in enumerate(blocks) if block.type is BlockType.FOOTNOTE]
    endnotes = set()
    for _, group in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in group]
        if sum(len(blocks[index].text) for index in run) > max_length:
            endnotes.update(run)
    return endnotes


def _compose_line_runs(blocks: list[Block], layout: Layout) -> Iterator[_LineRun]:
    has_page_breaks = any(block.type is BlockType.PAGE_BREAK for block in blocks)
    endnotes = _find_endnotes(blocks, MAX_PAGE_LENGTH if has_page_breaks else MAX_PAGE_LENGTH // 4)
    run = _LineRun(Page())
    previous_type, previous_division, speaker = BlockType.BLANK, None, ""
    for index, (block_type, text, division, _) in enumerate(blocks):
        page = run.page
        if block_type is BlockType.PAGE_BREAK:
            if page.lines or run.footnotes or run.starts_at_source_break:
                yield run
            run = _LineRun(Page([], [], text, page.source_index + 1), True)
            continue
        if division != previous_division:
            kinds = (division.kind, previous_division and previous_division.kind)
            is_forced = not has_page_breaks or DivisionKind.BOILERPLATE in kinds
            if is_forced and (page.lines or run.footnotes):
                yield run
                page = Page(source_index=page.source_index)
                run = _LineRun(page)
            previous_division = division
        if text[-1] == SOFT_HYPHEN:
            text = text[:-1] + "-"
        lines = page.lines
        if block_type is BlockType.FOOTNOTE and index not in endnotes:
            note_lines = wrap_text(text, layout.footnote_width, layout.hyphenation_zone)
            run.footnotes.append((max(len(lines) - 1, 0), index, note_lines))
            continue
        if block_type is BlockType.SPEAKER and layout.has_inline_speakers:
            following = blocks[index + 1] if index + 1 < len(blocks) else None
            if following and following.type in SPEECH_TYPES and following.division == division:
                speaker = text + " "
                continue
        if lines and previous_type is not BlockType.SPEAKER:
            if layout.separates_paragraphs or (
                layout.separates_stanzas
                and (
                    block_type is BlockType.VERSE
                    or BlockType.HEADING in (block_type, previous_type)
                )
            ):
                lines.append("")
                page.block_indices.append(NO_BLOCK)
            if previous_type is not BlockType.HEADING:
                starts = run.headings if block_type is BlockType.HEADING else run.paragraphs
                starts.append(len(lines))
        if block_type in VERSE_TYPES:
            block_lines = wrap_text(speaker + text, layout.verse_width)
        else:
            block_lines = wrap_text(speaker + text, layout.line_width, layout.hyphenation_zone)
        lines += block_lines
        page.block_indices += [index] * len(block_lines)
        previous_type, speaker = block_type, ""
    if run.page.lines or run.footnotes or run.starts_at_source_break:
        yield run


def _cut_line_run(run: _LineRun, layout: Layout) -> Iterator[Page]:
    whole, footnotes = run.page, run.footnotes
    is_whole = not whole.lines or (
        run.starts_at_source_break and sum(map(len, whole.lines)) <= MAX_PAGE_LENGTH
    )
    starts = [0] if is_whole else _choose_starts(run, layout)
    note_index = 0
    for start, end in pairwise([*starts, len(whole.lines) + 1]):
        page = Page(
            whole.lines[start:end],
            whole.block_indices[start:end],
            whole.printed_number,
            whole.source_index,
        )
        if page.lines and not page.lines[-1]:
            del page.lines[-1], page.block_indices[-1]
        while note_index < len(footnotes) and footnotes[note_index][0] < end:
            _, block_index, lines = footnotes[note_index]
            if page.lines and layout.separates_stanzas:
                page.lines.append("")
                page.block_indices.append(NO_BLOCK)
            page.lines += lines
            page.block_indices += [block_index] * len(lines)
            note_index += 1
        yield page


def _choose_starts(run: _LineRun, layout: Layout) -> list[int]:
    lines = run.page.lines
    sizes = list(map(int, map(bool, lines)))
    for line_index, _, note_lines in run.footnotes:
        sizes[line_index] += len(note_lines)
    offsets = [0, *accumulate(sizes)]
    headings = run.headings if layout.breaks_at_headings else []
    if not layout.breaks_at_paragraphs:
        return choose_page_starts(offsets, layout.lines_per_page, headings)
    paragraphs = sorted(run.paragraphs + run.headings)
    return choose_page_starts(
        offsets, layout.lines_per_page, headings, paragraphs, lambda: find_sentence_starts(lines)
    )


def build_volume(
    document: Document, volume_id: str, paratext_kinds: Collection[DivisionKind] = ()
) -> Volume:
    """Typeset `document` in the default layout. Raises InputError if it has no text.

    A page that has only boilerplate or divisions of `paratext_kinds` gets a known genre.
    """
    known_kinds = {DivisionKind.BOILERPLATE, *paratext_kinds}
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
            indices = (block_index for block_index in page.block_indices if block_index != NO_BLOCK)
            if kind in known_kinds and all(blocks[i].division.kind in known_kinds for i in indices):
                is_early = 2 * page.block_indices[0] < len(blocks)
                is_front = part is Part.FRONT or (part is Part.BODY and is_early)
                known_genres[index] = "front" if is_front else "back"
    is_synthetic = not break_count or sequence[-1] != len(pages)
    pagination = Pagination(
        sequence if break_count and is_synthetic else None,
        printed if any(printed) else None,
        is_synthetic=is_synthetic,
    )
    return Volume(volume_id, pages, document.record, pagination, known_genres, is_typeset=True)
