"""Normalize titles and category names for comparison and scoring."""

import re
import unicodedata
from numbers import Real

from genremap.io.table_writer import unescape_formula

MAX_TITLE_CHARACTERS = 1000  # longer titles are truncated
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def normalize_title(title: object) -> str:
    """Return `title` as one line of NFC text, or "" if it is missing or has no letter or digit."""
    if not isinstance(title, str):
        # pandas parses the title "1984" as an int, or as a float in a column with missing values.
        if not isinstance(title, Real) or not float(title).is_integer():
            return ""
        title = f"{float(title):.0f}"
    text = " ".join(unescape_formula(title)[:MAX_TITLE_CHARACTERS].split())
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    # Remove a catalogue's statement of responsibility, as in "Emma / by Jane Austen".
    text = text.partition(" / ")[0].removesuffix(" /")
    return text if _LETTER_OR_DIGIT.search(text) else ""


def normalize_category(category: str) -> str:
    """Return the key under which two spellings of a category compare equal."""
    # MARC headings end in a period, as in "Fiction.".
    return " ".join(unicodedata.normalize("NFKC", category).split()).rstrip(".").casefold()
