"""Decoding of text that declares no encoding."""

import io

import pytest

from genremap.io.text_decoding import decode_text, open_text_stream, transcode_to_utf8

TEXTS = {
    "one-letter": "é",
    "short-row": "id,title\r\nemma,Thérèse Raquin\r\n",
    "punctuation": "“Cæsar” – £5, año, Straße, Åsa…" * 40,
    "fractions": "about 2½ miles, 30° north",
    "short-italian-row": "id,title\n1,Città è così\n",
    "late-accent": "It was a dark night. " * 60_000 + "Brontë" + " and so on" * 50,
}
POLISH = "Stary młynarz wyszedł rano nad rzekę i długo patrzył na wodę, która płynęła wśród łąk."
RUSSIAN = "Старый мельник вышел утром к реке и долго смотрел на воду."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(POLISH, "iso8859-2"), (POLISH, "cp1250"), (RUSSIAN, "cp1251"), (RUSSIAN, "koi8-r")],
)
def test_central_european_and_cyrillic_text_is_decoded(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_is_decoded(name, encoding):
    content = TEXTS[name].encode(encoding)
    assert decode_text(content) == TEXTS[name]
    assert transcode_to_utf8(content) == TEXTS[name].encode()
    assert open_text_stream(io.BytesIO(content)).read() == TEXTS[name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("unit", ["~^|■•;\f\x01ÃÂ«£™", "紅樓夢", "Война и мир", "📖a"])
def test_noisy_and_non_latin_unicode_is_decoded(unit, encoding):
    for padding in range(4):
        text = "é" + "x" * padding + unit * 200
        assert decode_text(text.encode(encoding)) == text


def test_corrupt_byte_in_utf8_affects_one_character():
    text = "Thérèse went home. " * 100
    content = text.encode() + b"\xff" + text.encode()
    assert decode_text(content) == f"{text}\ufffd{text}"
    assert transcode_to_utf8(content) == content


@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("corrupt_byte", [b"\xff", b"\xe9", b"\x92", b"\xc3"])
@pytest.mark.parametrize("text", ["Thérèse", "“Yes,” she said.", "紅樓夢"])
def test_corrupt_byte_anywhere_in_short_utf8_affects_one_character(text, corrupt_byte, bom):
    for index in range(len(text) + 1):
        before, after = text[:index], text[index:]
        content = bom + before.encode() + corrupt_byte + after.encode()
        assert decode_text(content) == f"{before}\ufffd{after}"


@pytest.mark.parametrize("text", ["“CAFÉ”", "CAFÉ” and café"])
def test_windows_1252_that_is_partly_valid_utf8_is_decoded(text):
    assert decode_text(text.encode("cp1252")) == text


def test_binary_content_keeps_its_null_bytes():
    assert decode_text(bytes(range(256)) * 4).count("\0") == 4
