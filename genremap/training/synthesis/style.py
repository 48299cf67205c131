"""The random printing and scanning style of one rendered book."""

from dataclasses import dataclass

import numpy as np

from genremap.layout.typesetting import Layout

_STAMPS = (
    ("Digitized by Google",),
    ("Digitized by", "Google"),
    ("Digitized by VjOOQIC",),
    ("Digitized by Microsoft ®",),
    ("Hosted by Google",),
    ("Original from", "THE UNIVERSITY LIBRARY"),
)


@dataclass(frozen=True, slots=True)
class Style:
    """How a book is printed and scanned. Rates are probabilities."""

    layout: Layout
    keeps_page_breaks: bool
    has_running_titles: bool
    page_number_position: str  # "header", "footer" or "none"
    header_split_rate: float  # that OCR gives each part of a header a line of its own
    has_catchwords: bool
    signature_interval: int  # in pages; 0 for no signatures
    stamp: tuple[str, ...]  # the lines that a digitizer adds to each page
    long_s: str  # what OCR makes of a long s: "s", "f" or "ſ"
    error_rate: float  # for each letter
    spurious_blank_rate: float  # for each line of verse; a tenth of it for other lines
    has_straight_quotes: bool
    has_spaced_punctuation: bool  # before a semicolon, colon, question or exclamation mark
    pads_lines: bool  # with a space at each end, as the Internet Archive's OCR does
    front_leaf_count: int
    back_leaf_count: int


def sample_style(
    rng: np.random.Generator,
    year: int | None = None,
    source_page_length: float | None = None,
    verse_length: int = 0,
) -> Style:
    """Draw a style for a book of `year`, whose pages have `source_page_length` characters.

    Printers chose a measure that most of the verse fits: `verse_length` is a long line of it.
    Long s and catchwords are usual before 1805, and rare in a book of unknown date.
    """

    def draw_boolean(probability: float) -> bool:
        return bool(rng.random() < probability)

    early_probability = 0.03 if year is None else float(year < 1805)
    is_early = draw_boolean(0.8 * early_probability)  # otherwise a modern reprint
    keeps_page_breaks = source_page_length is not None and draw_boolean(0.6)
    # Median 290 words; one book in 12 is dense, with up to 1,600 words on a page.
    word_count = (
        rng.uniform(600, 1600)
        if draw_boolean(0.08)
        else np.clip(rng.lognormal(5.67, 0.33), 90, 800)
    )
    page_length = 5.6 * word_count
    if keeps_page_breaks and source_page_length:
        page_length = source_page_length
    is_two_column = page_length > 3500 and draw_boolean(0.6)
    width = np.sqrt(page_length * (0.45 if is_two_column else 1.65)) * rng.lognormal(0, 0.1)
    line_width = int(np.clip(width, 28, 105))
    # OCR of the Internet Archive's kind separates paragraphs; Google's has no blank lines.
    separates_paragraphs = draw_boolean(0.5)
    layout = Layout(
        line_width=line_width,
        verse_width=max(34, line_width + 2, min(verse_length, 80) + int(rng.integers(-5, 14))),
        footnote_width=int(line_width * 1.25),
        lines_per_page=max(12, int(page_length / line_width * 1.05)),
        hyphenation_zone=int(rng.integers(3, 9)) if draw_boolean(0.85) else None,
        has_inline_speakers=draw_boolean(0.75),
        separates_paragraphs=separates_paragraphs,
        separates_stanzas=separates_paragraphs or draw_boolean(0.15),
        breaks_at_headings=draw_boolean(0.6),
        breaks_at_paragraphs=False,
    )
    is_clean = draw_boolean(0.15)  # born digital or proofread
    positions = ["header", "footer", "none"]
    error_rate = min(rng.lognormal(-5.2 if is_early else -6.6, 1.0), 0.05)
    return Style(
        layout=layout,
        keeps_page_breaks=keeps_page_breaks,
        has_running_titles=not is_clean and draw_boolean(0.6 if is_early else 0.9),
        page_number_position="none"
        if is_clean
        else str(rng.choice(positions, p=[0.8, 0.15, 0.05])),
        header_split_rate=float(rng.choice([0, 0.5, 1], p=[0.55, 0.12, 0.33])),
        has_catchwords=is_early and not is_clean and draw_boolean(0.85),
        signature_interval=0 if is_clean or draw_boolean(0.5) else int(rng.choice([4, 8, 12, 16])),
        stamp=sample_stamp(rng) if not is_clean else (),
        long_s=str(rng.choice(["f", "ſ"], p=[0.8, 0.2])) if is_early and not is_clean else "s",
        error_rate=0.0 if is_clean else float(error_rate),
        spurious_blank_rate=rng.uniform(0, 0.4) if separates_paragraphs and not is_clean else 0.0,
        has_straight_quotes=draw_boolean(0.8),
        has_spaced_punctuation=not is_clean and draw_boolean(0.5),
        pads_lines=separates_paragraphs and not is_clean and draw_boolean(0.7),
        front_leaf_count=0 if is_clean else int(rng.integers(0, 9)),
        back_leaf_count=0 if is_clean else int(rng.integers(0, 9)),
    )


def sample_stamp(rng: np.random.Generator) -> tuple[str, ...]:
    """Return the lines of a digitizer's stamp. Most books have none."""
    return _STAMPS[rng.integers(len(_STAMPS))] if rng.random() < 0.06 else ()
