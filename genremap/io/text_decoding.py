"""Decoding of user-supplied text: UTF-8, UTF-16 or UTF-32 with a BOM, or Windows-1252."""

import codecs
import io
import re
from itertools import islice
from typing import IO

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_CHUNK_BYTES = 1 << 20
_BYTE_ORDER_MARK = re.compile(rb"\xef\xbb\xbf|\xff\xfe(?:\0\0)?|(?:\0\0)?\xfe\xff")
# A byte outside ASCII, with the continuation bytes that it would need in UTF-8 if they follow.
_CHARACTER = re.compile(
    rb"[\x80-\xff](?:(?<=[\xc2-\xdf])[\x80-\xbf]|(?<=[\xe0-\xef])[\x80-\xbf]{2}"
    rb"|(?<=[\xf0-\xf4])[\x80-\xbf]{3})?"
)
_SAMPLED_CHARACTER_COUNT = 255


def _select_sample(content: bytes) -> bytes:
    """Return the BOM, or else a non-ASCII character of median length.

    The detector rejects an encoding for one invalid byte, so it is given a typical character.
    """
    if mark := _BYTE_ORDER_MARK.match(content):
        return mark[0]
    matches = islice(_CHARACTER.finditer(content), _SAMPLED_CHARACTER_COUNT)
    characters = sorted((match[0] for match in matches), key=len)
    return characters[(len(characters) - 1) // 2]


def detect_encoding(content: bytes) -> str:
    """Return the name of the codec for `content`. Decoding with it removes any BOM."""
    if content.isascii():
        return "utf_8"
    import charset_normalizer

    # chunk_size and threshold disable the noise heuristic, which rejects valid text in poor OCR.
    match = charset_normalizer.from_bytes(
        _select_sample(content),
        steps=1,
        chunk_size=1,
        threshold=100.0,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        return "utf_8"
    return "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding


def decode_text(content: bytes) -> str:
    """Decode `content`. Never raises: each undecodable byte becomes U+FFFD."""
    return content.decode(detect_encoding(content), "replace")


def transcode_to_utf8(content: bytes) -> bytes:
    """Return `content` as UTF-8 without a BOM. UTF-8 is not copied, and keeps any corrupt bytes."""
    encoding = detect_encoding(content)
    if encoding.startswith("utf_8"):
        return content.removeprefix(codecs.BOM_UTF8)
    return content.decode(encoding, "replace").encode()


def detect_stream_encoding(stream: IO[bytes]) -> str:
    """Return the codec name for a seekable stream of any size, and rewind the stream."""
    while (chunk := stream.read(_CHUNK_BYTES)) and chunk.isascii():
        pass
    # The first non-ASCII byte may be the last of its chunk.
    encoding = detect_encoding(chunk + stream.read(_CHUNK_BYTES))
    stream.seek(0)
    return encoding


def open_text_stream(stream: IO[bytes]) -> io.TextIOWrapper:
    """Wrap a seekable binary stream for incremental decoding. Line endings are not translated."""
    return io.TextIOWrapper(stream, detect_stream_encoding(stream), "replace", newline="")
