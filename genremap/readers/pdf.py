"""PDF with a text layer.

PDFium runs in a child process: it is not thread-safe, has no limit on what a stream may expand
to, and aborts when memory runs out.
"""

import json
import re
import subprocess
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from genremap.core.errors import InputError
from genremap.core.volume import Pagination, Record, Volume
from genremap.io.limits import MAX_PAGES, check_page_bytes, check_page_count, check_volume_bytes
from genremap.layout.cutting import MAX_SCANNED_PAGE_BYTES, split_oversized_pages
from genremap.layout.title_page import add_imprint_date
from genremap.readers.input_format import InputFile, InputFormat

MAX_MEMORY_BYTES = 1 << 30
MAX_TEXT_BYTES = 100 << 20
TIMEOUT_SECONDS = 600
# What programs write as a title when the author has set none.
_PLACEHOLDER_TITLE = re.compile(
    r"untitled|Microsoft Word - .*|.*\.(?:docx?|pdf|dvi|html?|indd)", re.I
)
_MAX_BLANK_RUN = 4  # pages; more than this in a row are not blank leaves


def read_pdf(file: InputFile, volume_id: str) -> Volume:
    """Return a volume with a page for each page of the PDF."""
    result = _run_worker(file)
    if result.get("is_encrypted"):
        raise InputError(
            "the PDF is encrypted: save a copy without the password, "
            "for example with qpdf --password=PASSWORD --decrypt"
        )
    if "error" in result:
        raise InputError(f"the PDF is truncated or damaged: {result['error']}")
    check_page_count(result["page_count"])
    texts = result["texts"]
    check_volume_bytes(sum(map(len, texts)), MAX_TEXT_BYTES)
    _check_has_text_layer(texts)
    pages = [text.encode(errors="replace") for text in texts]
    check_page_bytes(max(map(len, pages)))
    pagination = Pagination(printed=result["labels"] if any(result["labels"]) else None)
    volume = Volume(volume_id, pages, _build_record(result), pagination)
    volume = split_oversized_pages(volume, MAX_SCANNED_PAGE_BYTES)
    return replace(volume, textless_pages=_find_textless_pages(texts))


def _find_textless_pages(texts: list[str]) -> tuple[range, ...]:
    groups = groupby(range(len(texts)), lambda index: bool(texts[index].strip()))
    runs = (list(indices) for has_text, indices in groups if not has_text)
    return tuple(range(run[0], run[-1] + 1) for run in runs if len(run) > _MAX_BLANK_RUN)


def _run_worker(file: InputFile) -> dict[str, Any]:
    # A plain file is read in place: with its images, a scanned book can have gigabytes.
    path = file.path if file.name.lower().endswith(".pdf") else None
    if not file.read_head(1):
        raise InputError("the file is empty")
    limits = map(str, (MAX_MEMORY_BYTES, MAX_PAGES, MAX_TEXT_BYTES))
    script = str(Path(__file__).with_name("pdf_worker.py"))
    try:
        process = subprocess.run(
            [sys.executable, "-P", script, str(path.absolute()) if path else "-", *limits],
            input=b"" if path else file.read_bytes(),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"the PDF took longer than the limit of {TIMEOUT_SECONDS} s") from error
    if process.returncode:
        last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"the PDF is damaged, or needs more than the limit of {MAX_MEMORY_BYTES >> 20:,} MB "
            f"of memory: PDFium ended with {last_line or f'status {process.returncode}'}"
        )
    result: dict[str, Any] = json.loads(process.stdout)
    return result


def _check_has_text_layer(texts: list[str]) -> None:
    """Refuse a scan whose only text is a library's cover sheet or a stamp on every page."""
    distinct_texts = {re.sub(r"[\d\s]+", "", text[:2000]) for text in texts} - {""}
    if 20 * len(distinct_texts) < len(texts) or not distinct_texts:
        raise InputError(
            f"the PDF has no text layer ({len(distinct_texts)} of {len(texts)} pages have text of "
            "their own): run OCR on it first, for example with ocrmypdf"
        )


def _build_record(result: dict[str, Any]) -> Record:
    """Take the date from the title or copyright page: CreationDate is that of the scan."""
    title, author = (" ".join(result.get(key, "").split()) for key in ("title", "author"))
    if _PLACEHOLDER_TITLE.fullmatch(title):
        title = ""
    title_words = set(re.findall(r"\w+", title.casefold())[:4])

    def may_have_date(text: str) -> bool:
        has_title = bool(title_words) and title_words <= set(re.findall(r"\w+", text))
        return len(text) < (1500 if "copyright" in text or "©" in text else 700 * has_title)

    pages = (text.splitlines() for text in result["texts"][:20] if may_have_date(text.casefold()))
    return add_imprint_date(Record(title, author), pages)


# The Internet Archive has ID.pdf, ID_bw.pdf and ID_text.pdf for one book.
PDF_FORMAT = InputFormat("PDF", r"(?:_bw|_text)?\.pdf", read_pdf, priority=60, can_be_part=True)
