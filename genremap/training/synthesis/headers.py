"""Adding running titles, page numbers, catchwords, signatures and stamps to typeset pages."""

import re
from itertools import pairwise

import numpy as np

from genremap.core.document import Block, BlockType, DivisionKind, Part
from genremap.layout.typesetting import Page, wrap_text
from genremap.training.synthesis.style import Style
from genremap.training.synthesis.text_pool import format_roman_numeral

HEADER_INDEX = -2  # the block index of every line that this module adds
_SIGNATURE_LETTERS = "BCDEFGHIKLMNOPQRSTUXYZ"
_TITLE_END = re.compile(r"(?<=\w{4})[.:;,(/]")
_WORD = re.compile(r"[A-Za-z]{2,}")
# What a verso and a recto print beside their running titles.
_PLAY_LABELS = (
    ("ACT {roman}.", "SC. {roman}."),
    ("[ACT {roman}.", "SCENE {roman}.]"),
    ("[Act {roman}", "Sc. {roman}]"),
)
_BOOK_LABELS = (("[CHAP. {roman}.", "{year}.]"), ("Book {roman}.", "Part {roman}."))


def add_headers_and_footers(
    pages: list[Page], blocks: list[Block], title: str, style: Style, rng: np.random.Generator
) -> None:
    """Modify `pages`, which were typeset from `blocks`, of a book called `title`."""
    width = style.layout.line_width * 2 // 3
    change_case = str.upper if rng.random() < 0.75 else str.title
    ending = "." if rng.random() < 0.6 else ""
    number_format = str(rng.choice(["{}", "[ {} ]", "( {} )"], p=[0.7, 0.15, 0.15]))
    recto_content = rng.choice(["heading", "topic", "title"], p=[0.5, 0.14, 0.36])
    is_play = any(block.division.kind is DivisionKind.PLAY for block in blocks)
    label_choices = _PLAY_LABELS if is_play else _BOOK_LABELS
    labels = label_choices[rng.integers(len(label_choices))]
    has_labels, year = rng.random() < (0.6 if is_play else 0.15), rng.integers(1500, 1900)
    book_title = heading = _shorten_title(title, width)
    division_number = 1.0
    for number, (page, following) in enumerate(pairwise([*pages, Page()]), int(rng.integers(2, 5))):
        first_block = blocks[page.block_indices[0]] if page.lines else None
        if not first_block or first_block.division.kind is DivisionKind.TITLE_PAGE:
            continue
        opens_division, is_recto = first_block.type is BlockType.HEADING, number % 2
        if opens_division:
            heading = _shorten_title(first_block.text, width)
        running_title = book_title or heading
        if first_block.division.part is not Part.BODY or (is_recto and recto_content == "heading"):
            running_title = heading
        elif is_recto and recto_content == "topic" and first_block.type is BlockType.PROSE:
            words = _WORD.findall(page.lines[0])
            running_title = " ".join(words[: rng.integers(1, 5)]) or heading
        parts = []  # from the outer margin inward
        if style.has_running_titles and running_title and not opens_division:
            parts.append(change_case(running_title) + ending)
            if has_labels:
                division_number += rng.exponential(0.15)
                roman = format_roman_numeral(int(division_number) % 39 + 1)
                parts.append(labels[is_recto].format(roman=roman, year=year))
        printed_number, footer = page.printed_number or str(number), []
        if style.page_number_position == "footer":
            footer.append(number_format.format(printed_number))
        elif style.page_number_position != "none" and not opens_division:
            parts.insert(0, printed_number if parts else number_format.format(printed_number))
        header = parts[::-1] if is_recto else parts
        if header and rng.random() >= style.header_split_rate:
            header = [" ".join(header)]
        footer += filter(None, [_build_direction_line(number, following, style), *style.stamp])
        if style.layout.separates_paragraphs:
            header = [line for text in header for line in (text, "")]
            footer = [line for text in footer for line in ("", text)]
        page.lines = [*header, *page.lines, *footer]
        page.block_indices[:0] = [HEADER_INDEX] * len(header)
        page.block_indices += [HEADER_INDEX] * len(footer)


def _build_direction_line(page_number: int, following: Page, style: Style) -> str:
    """Return the signature and the catchword that a page has, if any."""
    parts = []
    if style.signature_interval:
        gathering, leaf = divmod(page_number, style.signature_interval)
        letter = _SIGNATURE_LETTERS[gathering % len(_SIGNATURE_LETTERS)]
        parts += {1: [letter], 3: [letter, "2"]}.get(leaf, [])
    if style.has_catchwords and following.lines:
        parts += following.lines[0].split()[:1]
    return " ".join(parts)


def _shorten_title(title: str, width: int) -> str:
    clause = _TITLE_END.split(title.replace("\n", " "), maxsplit=1)[0].strip()
    return wrap_text(clause, width)[0]
