"""Simulated OCR. Misread characters, specks, and the lines that pictures and covers yield."""

import numpy as np
from numpy.typing import NDArray

from genremap.core.document import ILLEGIBLE_LETTER, ILLEGIBLE_SPAN
from genremap.training.synthesis.style import Style

_NEWLINE, _SPACE = b"\n "
_LONG_S_PLACEHOLDER = 1
# Each letter, and what OCR often reads it as.
_CONFUSIONS = {
    "a": "eson", "b": "hho6", "c": "eeo(", "d": "dlaj", "e": "ccoa", "f": "tlj/", "g": "qs^y",
    "h": "bbkn", "i": "l1!j", "k": "hxlt", "l": "1I!i", "m": "nnwr", "n": "uuri", "o": "0ec<",
    "p": "jnPo", "r": "ti'v", "s": "a8S$", "t": "fl(r", "u": "nnia", "v": "yyVr",
    "w": "vWm\\", "y": "vvj}", "B": "E8RH", "C": "GO(c", "E": "FKBR", "G": "COQ6", "H": "NKIB",
    "I": "1l[T", "M": "NHW\\", "N": "XKHM", "O": "0QCG", "R": "KBEP", "S": "8s5$", "T": "I7'Y",
    ",": ".;'.", ".": ",-*,", ";": ":j,5", "0": "OoOQ", "1": "Ili!", "5": "S63$",
}  # fmt: skip
_SUBSTITUTES = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 4, axis=1)
for _letter, _readings in _CONFUSIONS.items():
    _SUBSTITUTES[ord(_letter)] = list(_readings.encode())
_SPECKS = np.frombuffer(b"   .,'-_^*il", np.uint8)
_NOISE_CHARACTERS = list("      ..,,''--_^^**<>/\\;:|=rilvtfAIJSVMocx1024•■«")
_LIBRARY_STAMPS = [
    "THE LIBRARY\nOF\nTHE UNIVERSITY",
    "PUBLIC LIBRARY\nREFERENCE DEPARTMENT",
    "COLLEGE LIBRARY\nFROM THE BEQUEST OF\nA FRIEND OF THE CLASS OF 1872",
    "DATE DUE\nJUN 14 1968\nOCT 2 1975\nPRINTED IN U.S.A.",
    "This book is due on the last date stamped below.\nOverdue books are subject to a fine.",
]
_STRAIGHT_QUOTES = {"“": '"', "”": '"', "‘": "'", "’": "'"}


def normalize_typography(text: str, style: Style) -> str:
    """Replace the conventions of transcribers, which would reveal a book's collection."""
    replacements = {ILLEGIBLE_LETTER: "c", ILLEGIBLE_SPAN: "^", "ſ": "s", "--": "—", "_": ""}
    if style.has_straight_quotes:
        replacements |= _STRAIGHT_QUOTES
    if style.has_spaced_punctuation:
        replacements |= {mark: " " + mark for mark in ";:?!"}
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def add_ocr_errors(content: bytes, style: Style, rng: np.random.Generator) -> bytes:
    """Return UTF-8 `content` with long s, misread letters, specks and lost spaces."""
    codes = np.frombuffer(content, np.uint8).copy()
    if style.long_s != "s":
        # A long s is never the last letter of a word. OCR reads one in ten correctly.
        indices = np.flatnonzero(codes[:-1] == ord("s"))
        following = codes[indices + 1]
        indices = indices[(following >= ord("a")) & (following <= ord("z"))]
        indices = indices[rng.random(len(indices)) < 0.9]
        codes[indices] = ord("f") if style.long_s == "f" else _LONG_S_PLACEHOLDER
    if error_count := rng.binomial(len(codes), style.error_rate):
        indices = rng.integers(len(codes), size=error_count)
        codes[indices] = _SUBSTITUTES[codes[indices], rng.integers(4, size=error_count)]
        indices = rng.integers(len(codes), size=error_count)
        codes = np.delete(codes, indices[codes[indices] == _SPACE])
        indices = rng.integers(len(codes), size=error_count // 4)
        indices = indices[(codes[indices] > _SPACE) & (codes[indices] < 0x80)]
        codes = np.insert(codes, indices, rng.choice(_SPECKS, len(indices)))
    return codes.tobytes().replace(bytes([_LONG_S_PLACEHOLDER]), "ſ".encode())


def insert_blank_lines(content: bytes, line_indices: NDArray[np.intp]) -> bytes:
    """Insert a blank line after each of `line_indices`. Every line of `content` has a newline."""
    codes = np.frombuffer(content, np.uint8)
    return np.insert(codes, np.flatnonzero(codes == _NEWLINE)[line_indices], _NEWLINE).tobytes()


def generate_leaf(rng: np.random.Generator) -> list[str]:
    """Return the lines of an endpaper: none, a library's stamp, or OCR of a marbled cover."""
    choice = rng.random()
    if choice < 0.6:
        return []
    if choice < 0.72:
        return _LIBRARY_STAMPS[rng.integers(len(_LIBRARY_STAMPS))].split("\n")
    return generate_noise_lines(int(rng.integers(1, 16)), rng)


def generate_noise_lines(line_count: int, rng: np.random.Generator) -> list[str]:
    """Return what OCR reads in a speck, an ornament or an illustration."""
    lengths = rng.choice([1, 1, 2, 3, 6, 9, 13], line_count)
    return ["".join(rng.choice(_NOISE_CHARACTERS, length)).strip() or "." for length in lengths]
