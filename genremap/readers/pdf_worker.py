"""A script that prints a PDF's text as JSON. It imports nothing from genremap, to start quickly.

Arguments: the PDF's path, or "-" for standard input; then the limits on memory in bytes, on
pages, and on characters. Extraction stops once a limit is passed, for the caller to report.
"""

import json
import re
import sys
from collections import Counter
from contextlib import suppress
from ctypes import c_double
from functools import cached_property
from itertools import pairwise
from math import inf, pi
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

# PDFium keeps every image of the pages that it has loaded until the document is closed, and after
# opening it walks the page tree from the start. So it is reopened after this much of the file.
BYTES_PER_OPENING = 16 << 20
MIN_PAGES_PER_OPENING = 32
# PDFium replaces a hyphen at the end of a line, and the line end, with U+0002 or U+FFFE.
LINE = re.compile("([^\r\n\x02\ufffe]+)([\x02\ufffe])?")
WORD = re.compile(r"\S+")
MIN_COLUMN_ROWS = 5
MIN_COLUMN_WORDS = 3  # in a typical line; a table of contents or a cast list has fewer
MIN_GUTTER_WIDTH = 0.8  # as a multiple of the height of a line

type Interval = tuple[float, float]


class Word(NamedTuple):
    """The offsets of a word in the page's text, and its extent along the line."""

    start: int
    end: int
    left: float
    right: float


class PageText:
    """The text of a page, with coordinates in which most of that text is upright."""

    def __init__(self, page: Any) -> None:
        from pypdfium2 import raw

        self._raw, self._text_page = raw, page.get_textpage()
        count = self._text_page.count_chars()
        sample = range(0, count, 1 + count // 30)
        turns = Counter(
            round(raw.FPDFText_GetCharAngle(self._text_page, index) / (pi / 2)) % 4
            for index in sample
            if not raw.FPDFText_IsGenerated(self._text_page, index)
        )
        self._turn_count = max(turns, key=turns.__getitem__, default=0)
        # PDFium orders the words of a line from left to right as the page is displayed.
        if page.get_rotation() != (rotation := -90 * self._turn_count % 360):
            self._text_page.close()
            page.set_rotation(rotation)
            self._text_page = page.get_textpage()
        self.text: str = self._text_page.get_text_range(errors="replace")

    def get_baseline(self, offset: int) -> float:
        """Return the baseline of the character at `offset` in `text`."""
        x, y = c_double(), c_double()
        self._raw.FPDFText_GetCharOrigin(self._text_page, self._get_index(offset), x, y)
        return self._rotate_point(x.value, y.value)[1]

    def get_box(self, offset: int) -> tuple[float, float, float]:
        """Return the left edge, right edge and line height of the character at `offset`."""
        box = self._raw.FS_RECTF()
        self._raw.FPDFText_GetLooseCharBox(self._text_page, self._get_index(offset), box)
        x1, y1 = self._rotate_point(box.left, box.bottom)
        x2, y2 = self._rotate_point(box.right, box.top)
        return min(x1, x2), max(x1, x2), abs(y2 - y1)

    def _get_index(self, offset: int) -> int:
        return int(self._raw.FPDFText_GetCharIndexFromTextIndex(self._text_page, offset))

    def _rotate_point(self, x: float, y: float) -> tuple[float, float]:
        for _ in range(self._turn_count):
            x, y = -y, x
        return x, y


class Line:
    """A range of a page's text. Words are located only on request, since that is slow."""

    def __init__(self, page: PageText, start: int, end: int) -> None:
        self.page, self.start, self.end = page, start, end
        self.baseline = page.get_baseline(start)
        is_hyphenated = page.text[end : end + 1] in ("\x02", "\ufffe")
        self.text = page.text[start:end] + "-" * is_hyphenated

    @property
    def height(self) -> float:
        """The height of the first character's font."""
        return max(self.page.get_box(self.start)[2], 1)

    @cached_property
    def words(self) -> list[Word]:
        """The words, in the order of the text."""
        get_box = self.page.get_box
        spans = (match.span() for match in WORD.finditer(self.page.text, self.start, self.end))
        return [Word(start, end, get_box(start)[0], get_box(end - 1)[1]) for start, end in spans]

    def narrow_gutter(self, gutter: Interval) -> Interval:
        """Return the widest part of `gutter` that no word of this line overlaps."""
        extents = sorted((word.left, word.right) for word in self.words)
        gaps = pairwise([(-inf, -inf), *extents, (inf, inf)])
        parts = ((max(before[1], gutter[0]), min(after[0], gutter[1])) for before, after in gaps)
        return max(parts, key=lambda part: part[1] - part[0])

    def split_at(self, x: float) -> list[Line | None]:
        """Return the part of the line on the left of `x`, and the part on its right."""
        count = next((i for i, word in enumerate(self.words) if word.left >= x), len(self.words))
        sides = self.words[:count], self.words[count:]
        return [Line(self.page, side[0].start, side[-1].end) if side else None for side in sides]


def limit_memory(max_bytes: int) -> None:
    """Limit this process's address space, on the systems that support it."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))


def order_columns(lines: list[Line]) -> list[Line]:
    """Return `lines` column by column, wherever the file has columns of text row by row."""
    for index in range(1, len(lines) - 1, MIN_COLUMN_ROWS - 1):
        # A row is one line, or two if the baselines of its columns differ slightly.
        line, height = lines[index], lines[index].height
        row = [
            other
            for other in lines[index - 1 : index + 2]
            if abs(other.baseline - line.baseline) < 0.7 * height
        ]
        words, min_width = [word for part in row for word in part.words], MIN_GUTTER_WIDTH * height
        for before, after in pairwise(words[MIN_COLUMN_WORDS - 1 : 1 - MIN_COLUMN_WORDS]):
            if after.left - before.right >= min_width and (
                ordered := split_columns(lines, index, (before.right, after.left), min_width)
            ):
                return ordered
    return lines


def split_columns(lines: list[Line], index: int, gutter: Interval, min_width: float) -> list[Line]:
    """Reorder the rows around `lines[index]` that share `gutter`. Return [] if they are a table."""
    bounds = []
    for step in (-1, 1):
        last = index
        while 0 <= last + step < len(lines):
            narrowed = lines[last + step].narrow_gutter(gutter)
            if narrowed[1] - narrowed[0] < min_width:
                break
            gutter, last = narrowed, last + step
        bounds.append(last)
    start, stop = bounds[0], bounds[1] + 1
    # A running header may have the page number on one side of the gutter, and a title on the other.
    if not start and lines[0].baseline - lines[1].baseline > 1.8 * lines[1].height:
        start = 1
    rows = [line.split_at(sum(gutter) / 2) for line in lines[start:stop]]
    sides = [side for row in rows for side, part in enumerate(row) if part]
    columns = [[part for row in rows if (part := row[side])] for side in (0, 1)]
    if sum(a < b for a, b in pairwise(sides)) < MIN_COLUMN_ROWS or any(
        median(len(line.text.split()) for line in column) < MIN_COLUMN_WORDS for column in columns
    ):
        return []
    left, right = map(order_columns, columns)
    return [*lines[:start], *left, *right, *order_columns(lines[stop:])]


def join_drop_capitals(lines: list[Line]) -> list[Line]:
    """Prefix to its line each large initial that stands on the baseline of a later line."""
    for capital, line in pairwise(lines):
        is_initial = len(capital.text.strip()) == 1 and capital.text.isupper()
        if is_initial and 1 < line.baseline - capital.baseline < capital.height:
            line.text, capital.text = capital.text.strip() + line.text, ""
    return [line for line in lines if line.text]


def extract_page_text(page: Any) -> str:
    """Return a page's lines, with a blank line wherever the space between two is unusually wide."""
    page_text = PageText(page)
    lines = [Line(page_text, *match.span(1)) for match in LINE.finditer(page_text.text)]
    lines = join_drop_capitals(order_columns(lines))
    gaps = [upper.baseline - lower.baseline for upper, lower in pairwise(lines)]
    # The lower quartile is the leading, even on a page of short paragraphs.
    downward_gaps = sorted(gap for gap in gaps if gap > 1)
    max_gap = 1.45 * downward_gaps[len(downward_gaps) // 4] if downward_gaps else inf
    pairs = zip(lines, [*gaps, 0], strict=False)
    return "".join(line.text + ("\n\n" if gap > max_gap else "\n") for line, gap in pairs)


def extract_text(source: str | bytes, max_pages: int, max_characters: int) -> dict[str, Any]:
    """Return the page count, metadata, page texts and page labels of a PDF, or an error."""
    import pypdfium2

    texts: list[str] = []
    labels: list[str] = []
    try:
        document = pypdfium2.PdfDocument(source)
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        pages_per_opening = max(BYTES_PER_OPENING * len(document) // size, MIN_PAGES_PER_OPENING)
        for index in range(len(document) if len(document) <= max_pages else 0):
            if index and not index % pages_per_opening:
                document.close()
                document = pypdfium2.PdfDocument(source)
            page = document[index]
            texts.append(extract_page_text(page))
            labels.append(document.get_page_label(index))
            page.close()
            max_characters -= len(texts[-1])
            if max_characters < 0:
                break
    except pypdfium2.PdfiumError as error:
        encryption_codes = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return {"error": str(error), "is_encrypted": error.err_code in encryption_codes}
    result = {"page_count": len(document), "texts": texts, "labels": labels}
    for key in ("Title", "Author"):
        with suppress(UnicodeError):
            result[key.lower()] = document.get_metadata_value(key)
    return result


if __name__ == "__main__":
    path, *limits = sys.argv[1:]
    memory_limit, page_limit, character_limit = map(int, limits)
    limit_memory(memory_limit)
    pdf = sys.stdin.buffer.read() if path == "-" else path
    json.dump(extract_text(pdf, page_limit, character_limit), sys.stdout)
