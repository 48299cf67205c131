"""A script that prints a PDF's text as JSON. It imports nothing from genremap, to start quickly.

Arguments: the PDF's path, or "-" for standard input; then the limits on memory in bytes, on
pages, and on characters. Extraction stops once a limit is passed, for the caller to report.
"""

import json
import re
import sys
from contextlib import suppress
from ctypes import c_double
from itertools import pairwise
from math import inf
from typing import Any

# PDFium keeps every image of the pages that it has loaded until the document is closed.
PAGES_PER_OPENING = 32
# PDFium replaces a hyphen at the end of a line, and the line end, with U+0002 or U+FFFE.
LINE = re.compile("([^\r\n\x02\ufffe]+)([\x02\ufffe])?")


def limit_memory(max_bytes: int) -> None:
    """Limit this process's address space, on the systems that support it."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))


def extract_page_text(text_page: Any) -> str:
    """Return a page's lines, with a blank line wherever the space between two is unusually wide."""
    from pypdfium2 import raw

    lines, baselines = [], []
    x, y = c_double(), c_double()
    for match in LINE.finditer(text_page.get_text_range(errors="replace")):
        index = raw.FPDFText_GetCharIndexFromTextIndex(text_page, match.start())
        raw.FPDFText_GetCharOrigin(text_page, index, x, y)
        baselines.append(y.value)
        lines.append(match[1] + ("-\n" if match[2] else "\n"))
    gaps = [upper - lower for upper, lower in pairwise(baselines)]
    # The lower quartile is the leading, even on a page of short paragraphs.
    downward_gaps = sorted(gap for gap in gaps if gap > 1)
    max_gap = 1.45 * downward_gaps[len(downward_gaps) // 4] if downward_gaps else inf
    pairs = zip(lines, [*gaps, 0], strict=False)
    return "".join(line + "\n" if gap > max_gap else line for line, gap in pairs)


def extract_text(source: str | bytes, max_pages: int, max_characters: int) -> dict[str, Any]:
    """Return the page count, metadata, page texts and page labels of a PDF, or an error."""
    import pypdfium2

    texts: list[str] = []
    labels: list[str] = []
    try:
        document = pypdfium2.PdfDocument(source)
        for index in range(len(document) if len(document) <= max_pages else 0):
            if index % PAGES_PER_OPENING == PAGES_PER_OPENING - 1:
                document.close()
                document = pypdfium2.PdfDocument(source)
            page = document[index]
            texts.append(extract_page_text(page.get_textpage()))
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
