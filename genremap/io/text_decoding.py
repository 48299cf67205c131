"""Decoding of user-supplied text whose format neither fixes nor declares an encoding."""

import codecs
import io
from typing import IO

from genremap.io.compression import iter_chunks

_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "iso8859-2", "cp1251", "koi8-r")
# chardet gives a sentence of Polish or Russian about 0.2, and a few stray accents less than this.
_MIN_CONFIDENCE = 0.1


def detect_encoding(content: bytes) -> str:
    """Return the name of the codec for `content`. Decoding with it removes any BOM."""
    if content.isascii() or _is_mostly_utf8(content):
        return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet

    result = chardet.detect(content, include_encodings=_ENCODINGS)
    encoding = result["encoding"] if result["confidence"] >= _MIN_CONFIDENCE else None
    return codecs.lookup(encoding or "cp1252").name


def _is_mostly_utf8(content: bytes) -> bool:
    """Return whether valid multi-byte characters outnumber invalid bytes.

    OCR files often have a corrupt byte, for which every detector rejects UTF-8.
    """
    text = content.decode(errors="ignore")
    invalid_count = len(content) - len(text.encode())
    return not invalid_count or len(text) - len(text.encode("ascii", "ignore")) > invalid_count


def decode_text(content: bytes) -> str:
    """Decode `content`. Never raises: each undecodable byte becomes U+FFFD."""
    return content.decode(detect_encoding(content), "replace")


def transcode_to_utf8(content: bytes, encoding: str | None = None) -> bytes:
    """Return `content` as UTF-8 without a BOM. UTF-8 is not copied, and keeps any corrupt bytes."""
    encoding = encoding or detect_encoding(content)
    if encoding.startswith("utf-8"):
        return content.removeprefix(codecs.BOM_UTF8)
    return content.decode(encoding, "replace").encode()


def detect_stream_encoding(stream: IO[bytes]) -> str:
    """Return the codec name for a seekable stream of any size, and rewind the stream."""
    chunks = iter_chunks(stream)
    sample = next((chunk for chunk in chunks if not chunk.isascii()), b"")
    # The first non-ASCII byte may be the last of its chunk.
    encoding = detect_encoding(sample + next(chunks, b""))
    stream.seek(0)
    return encoding


def open_text_stream(stream: IO[bytes]) -> io.TextIOWrapper:
    """Wrap a seekable binary stream for incremental decoding. Line endings are not translated."""
    return io.TextIOWrapper(stream, detect_stream_encoding(stream), "replace", newline="")
