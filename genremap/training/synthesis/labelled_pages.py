"""Pages of labelled lines, varied as printers, scanners and file formats vary them."""

import random
from dataclasses import dataclass
from itertools import batched, groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from genremap.core.volume import Pagination, Volume
from genremap.layout.typesetting import wrap_text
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
from genremap.training.synthesis.ocr_noise import generate_noise_lines
from genremap.training.synthesis.style import sample_stamp
from genremap.training.synthesis.text_pool import TextPool

_HEADER, _NOTE, _OTHER = map(build_type_mask, (RUNNING_HEADER, FOOTNOTE, OTHER))
_HEADING, _PROSE = map(build_type_mask, (HEADING, PROSE))
_NUMBERED_MASKS = (build_type_mask(VERSE), build_type_mask(DRAMA))
UNLABELLED = 0


class Line(NamedTuple):
    """A line's text, which may be blank, and the mask of its correct types."""

    text: str
    type_mask: int = UNLABELLED


type Page = list[Line]


@dataclass(frozen=True)
class LabelledText:
    """A volume or an excerpt. Without `has_page_breaks`, the pages are arbitrary cuts."""

    pages: list[Page]
    has_page_breaks: bool = True

    def to_volume(self) -> Volume:
        """Return the text without its labels."""
        texts = ["\n".join(line.text for line in page) for page in self.pages]
        line_ranges = None if self.has_page_breaks else [(1, len(page)) for page in self.pages]
        pages = [text.encode(errors="replace") for text in texts]
        return Volume("", pages, pagination=Pagination(line_ranges=line_ranges))


def vary_printing(pages: list[Page], pool: TextPool, rng: random.Random) -> list[Page]:
    """Add to rendered pages what the shared renderer lacks. `pages` is modified."""
    if rng.random() < 0.6:
        pages = _continue_notes(pages, rng)
    if rng.random() < 0.4:
        pages = _insert_introduction(pages, pool, rng)
    if rng.random() < 0.6:
        pages = _vary_type_size(pages, rng)
    if rng.random() < 0.25:
        pages = _add_line_numbers(pages, rng)
    return pages


def vary_scanning(pages: list[Page], rng: random.Random) -> LabelledText:
    """Add stamps and specks, drop blank lines or running headers, or remove the page breaks."""
    generator = np.random.default_rng(rng.getrandbits(64))
    if stamp := [Line(text, _HEADER) for text in sample_stamp(generator)]:
        pages = [page + stamp if rng.random() < 0.9 else page for page in pages]
    if rng.random() < 0.25:
        pages = [
            _add_noise_lines(page, generator) if rng.random() < 0.3 else page for page in pages
        ]
    if rng.random() < 0.1:
        pages = [[line for line in page if line.text.strip()] for page in pages]
    if rng.random() < 0.9:
        return LabelledText(pages)
    has_headers = rng.random() < 0.4
    lines = [line for page in pages for line in page if has_headers or line.type_mask != _HEADER]
    pieces = batched(lines, rng.randint(30, 55), strict=False)
    return LabelledText([list(piece) for piece in pieces] or [[]], has_page_breaks=False)


def _find_body_end(page: Page) -> int:
    """Return the index of the first note, or else the index after the last line of text."""
    masks = [line.type_mask for line in page]
    if _NOTE in masks:
        return masks.index(_NOTE)
    text_indices = [index for index, mask in enumerate(masks) if mask not in (0, _HEADER)]
    return text_indices[-1] + 1 if text_indices else len(page)


def _continue_notes(pages: list[Page], rng: random.Random) -> list[Page]:
    """Move the end of long notes to the foot of the next page, or onto a page of their own."""
    result = []
    for page, next_page in pairwise([*pages, []]):
        result.append(page)
        indices = [index for index, line in enumerate(page) if line.type_mask == _NOTE]
        if len(indices) < 5 or not next_page or rng.random() < 0.5:
            continue
        start, stop = indices[rng.randrange(2, len(indices) // 2 + 1)], indices[-1] + 1
        overflow = page[start:stop]
        del page[start:stop]
        if len(overflow) > 22:
            result.append([line for line in page[:2] if line.type_mask == _HEADER] + overflow[:45])
        else:
            index = _find_body_end(next_page)
            next_page[index:index] = overflow
    return result


def _insert_introduction(pages: list[Page], pool: TextPool, rng: random.Random) -> list[Page]:
    """Insert pages of prose in a width of their own, as an editor's introduction has.

    Without them, a page of wide prose in a play would always be a page of notes.
    """
    index = rng.randrange(len(pages))
    lengths = sorted(len(line.text) for page in pages for line in page)
    width = int(max(lengths[len(lengths) * 3 // 4], 36) * rng.uniform(1, 2))
    separator = [Line("")] * any(not line.text.strip() for line in pages[index])
    lines = [Line(pool.sample_words(4).upper() + ".", _HEADING)]
    page_length = rng.randint(28, 62)
    line_count = page_length * rng.uniform(0.7, 4)
    while len(lines) < line_count:
        paragraph = " ".join(pool.sample_sentence() for _ in range(rng.randint(2, 14)))
        lines += separator + [Line(text, _PROSE) for text in wrap_text(paragraph, width, 5)]
    header = [line for line in pages[index][:2] if line.type_mask == _HEADER]
    bodies = batched(lines, page_length, strict=False)
    inserted = [header * bool(number) + list(body) for number, body in enumerate(bodies)]
    return [*pages[:index], *inserted, *pages[index:]]


def _vary_type_size(pages: list[Page], rng: random.Random) -> list[Page]:
    """Rewrap runs of prose: wider, as an extract in small type, or narrower, beside a picture."""
    scale = rng.uniform(1.1, 1.4)
    result = []
    for page in pages:
        lines: Page = []
        is_varied = rng.random() < 0.3
        for mask, group in groupby(page, attrgetter("type_mask")):
            run = list(group)
            if is_varied and mask == _PROSE and len(run) > 3:
                starts = [0, *(i for i, line in enumerate(run[:-2], 1) if line.text.endswith("."))]
                start, is_extract = rng.choice(starts), rng.random() < 0.75
                stop = rng.choice((len(run), start + rng.randint(3, 14)))
                width = max(len(line.text) for line in run) * (scale if is_extract else 0.45)
                width = max(int(width), 14)
                text = " ".join(line.text.strip() for line in run[start:stop]).replace("- ", "")
                text = rng.choice(('" ', '"', "'", "* ", "")) * is_extract + text
                run[start:stop] = [Line(part, _PROSE) for part in wrap_text(text, width, 5)]
            lines += run
        result.append(lines)
    return result


def _add_line_numbers(pages: list[Page], rng: random.Random) -> list[Page]:
    """Number every fifth or tenth line of verse and drama, beside it or on a line of its own."""
    interval, own_line_rate = rng.choice((5, 5, 10)), rng.choice((0, 0, 0.3, 1))
    template = rng.choice(("{text} {number}", "{text} {number}", "{number} {text}"))
    line_count = 0
    numbered_pages = []
    for page in pages:
        numbered = []
        for line in page:
            numbered.append(line)
            if line.type_mask not in _NUMBERED_MASKS:
                continue
            line_count += 1
            if line_count % interval:
                continue
            number = str(line_count % 400 + interval)
            if rng.random() < own_line_rate:
                numbered.append(Line(number, _OTHER))
            else:
                numbered[-1] = line._replace(text=template.format(text=line.text, number=number))
        numbered_pages.append(numbered)
    return numbered_pages


def _add_noise_lines(page: Page, rng: np.random.Generator) -> Page:
    texts = generate_noise_lines(int(rng.choice((1, 1, 1, 2, 8))), rng)
    index = rng.choice((0, len(page), int(rng.integers(len(page) + 1))))
    return [*page[:index], *(Line(text, _OTHER) for text in texts), *page[index:]]
