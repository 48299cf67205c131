"""Decoding of user-supplied text, in the encoding that it declares or that chardet detects."""

import codecs
import io
import re
from contextlib import suppress
from typing import IO

from genremap.io.compression import iter_chunks

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "iso8859-2", "cp1251", "koi8-r")
# chardet gives a sentence of Polish or Russian about 0.2, and a few stray accents less than this.
_MIN_CONFIDENCE = 0.1
_DECLARATION = re.compile(
    rb"""<(?:\?xml|meta)\b[^<>]*?(?:encoding|charset)\s*=\s*["']?([\w-]+)""", re.I
)
_DECLARATION_BYTES = 4096
_LEGACY_CODEC = re.compile(r"iso8859|cp(?:125|8|9)|koi8|mac|gb|big5|shift_jis|euc|tis")


def detect_encoding(content: bytes, declared: str | None = None) -> str:
    """Return the name of the codec for `content`. Decoding with it removes any BOM.

    UTF-8 overrides `declared`, because editors save a file as UTF-8 and keep its declaration.
    """
    if is_utf8(content):
        return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    if declared:
        return declared
    import chardet

    result = chardet.detect(content, include_encodings=_ENCODINGS)
    encoding = result["encoding"] if result["confidence"] >= _MIN_CONFIDENCE else None
    return codecs.lookup(encoding or "cp1252").name


def find_declared_encoding(markup: bytes) -> str | None:
    """Return the codec that an XML declaration or an HTML <meta> names, unless it is Unicode."""
    if match := _DECLARATION.search(markup, 0, _DECLARATION_BYTES):
        with suppress(LookupError):
            if _LEGACY_CODEC.match(name := codecs.lookup(match[1].decode()).name):
                return "cp1252" if name == "iso8859-1" else name  # as browsers do
    return None


def is_utf8(content: bytes) -> bool:
    """Return whether `content` has no invalid bytes, or more valid multi-byte characters.

    OCR files often have a corrupt byte, for which every detector rejects UTF-8.
    """
    with suppress(UnicodeDecodeError):
        if content.isascii() or content.decode():
            return True
    text = content.decode(errors="ignore")
    invalid_count = len(content) - len(text.encode())
    return len(text) - len(text.encode("ascii", "ignore")) > invalid_count


def decode_text(content: bytes, declared: str | None = None) -> str:
    """Decode `content`. Never raises: each undecodable byte becomes U+FFFD."""
    return content.decode(detect_encoding(content, declared), "replace")


def transcode_to_utf8(content: bytes, declared: str | None = None) -> bytes:
    """Return `content` as UTF-8 without a BOM. UTF-8 is not copied, and keeps any corrupt bytes."""
    encoding = detect_encoding(content, declared)
    if encoding.startswith("utf-8"):
        return content.removeprefix(codecs.BOM_UTF8)
    return content.decode(encoding, "replace").encode()


def detect_stream_encoding(stream: IO[bytes], declared: str | None = None) -> str:
    """Return the codec name for a seekable stream of any size, and rewind the stream."""
    chunks = iter_chunks(stream)
    sample = next((chunk for chunk in chunks if not chunk.isascii()), b"")
    # The first non-ASCII byte may be the last of its chunk.
    encoding = detect_encoding(sample + next(chunks, b""), declared)
    stream.seek(0)
    return encoding


def open_text_stream(stream: IO[bytes]) -> io.TextIOWrapper:
    """Wrap a seekable binary stream for incremental decoding. Line endings are not translated."""
    return io.TextIOWrapper(stream, detect_stream_encoding(stream), "replace", newline="")
