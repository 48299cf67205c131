"""Factories that write pages of text in each input format, and helpers that read them back."""

import bz2
import gzip
import io
import json
import re
import tarfile
import zipfile
from collections import Counter
from xml.sax.saxutils import escape, quoteattr

import pytest

from genremap.core.errors import InputError
from genremap.sources.loader import Skipped, discover_inputs, find_sources, read_source

PAGES = ["THE TITLE\n", "", "It was a “dark” night;\nthe café & inn were shut.\n", "The end.\n"]


def write_file(path, content):
    content = content.encode() if isinstance(content, str) else content
    compressor = {".gz": gzip, ".bz2": bz2}.get(path.suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(compressor.compress(content, 1) if compressor else content)
    return path


def number_pages(pages, name="book/{:08}.txt", numbers=None):
    return dict(zip(map(name.format, numbers or range(1, len(pages) + 1)), pages, strict=True))


def write_directory(path, files):
    for name, content in files.items():
        write_file(path / name, content)
    return path


def write_zip(path, files, method=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_tar(path, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return write_file(path, buffer.getvalue())


def read_volume(path, **options):
    (source,) = find_sources([path], **options)
    return read_source(source)


def read_page_texts(path, **options):
    return [page.decode() for page in read_volume(path, **options).pages]


def get_read_error(path):
    with pytest.raises(InputError) as caught:
        read_volume(path)
    return str(caught.value)


def find_volume_ids(*paths, **options):
    return [source.id for source in find_sources(paths, **options)]


def find_skip_reasons(path):
    """Return the reason for each listed skip under `path`, by relative path."""
    return {
        item.path.relative_to(path).as_posix(): item.reason
        for item in discover_inputs([path])
        if isinstance(item, Skipped) and not item.is_ignored
    }


def _format_lines(page, template, format_word):
    return "".join(
        template.format("\n".join(map(format_word, text.split()))) for text in page.splitlines()
    )


def build_alto(*pages, namespace="http://www.loc.gov/standards/alto/ns-v4#"):
    def format_word(text):
        return f"<String CONTENT={quoteattr(text)}/>"

    line = "<TextLine>{}</TextLine>"
    layout = "".join(
        f"<Page><PrintSpace><TextBlock>{_format_lines(page, line, format_word)}"
        "</TextBlock></PrintSpace></Page>"
        for page in pages
    )
    return f'<?xml version="1.0"?>\n<alto xmlns="{namespace}"><Layout>{layout}</Layout></alto>'


def build_hocr(*pages):
    def format_word(text):
        return f"<span class='ocrx_word'>{escape(text)}</span>"

    line = "<span class='ocr_line'>{}</span>"
    body = "".join(
        f"<div class='ocr_page'><div><p class='ocr_par'>"
        f"{_format_lines(page, line, format_word)}</p></div></div>"
        for page in pages
    )
    return f"<html><head><title/></head><body>{body}</body></html>\n"


def build_djvu(*pages):
    def format_word(text):
        return f"<WORD>{escape(text)}</WORD>"

    body = "".join(
        f'<OBJECT><PARAM name="PAGE" value="item_{2 * leaf:04}.djvu"/>'
        f"<HIDDENTEXT>{_format_lines(page, '<LINE>{}</LINE>', format_word)}</HIDDENTEXT></OBJECT>"
        for leaf, page in enumerate(pages)
    )
    return f"<!DOCTYPE DjVuXML>\n<DjVuXML><BODY>{body}</BODY></DjVuXML>"


def build_page_xml(page):
    lines = "".join(
        f"<TextLine><TextEquiv><Unicode>{escape(line)}</Unicode></TextEquiv></TextLine>"
        for line in page.splitlines()
    )
    return f'<PcGts xmlns="urn:page"><Page><TextRegion id="r">{lines}</TextRegion></Page></PcGts>'


def build_mets(volume_id, printed, locations=None, title=""):
    locations = locations or [f"{n:08}.txt" for n in range(1, len(printed) + 1)]
    mods = f"<mods><titleInfo><title>{title}</title></titleInfo></mods>" if title else ""
    files = "".join(
        f'<m:file ID="T{n}"><m:FLocat x:href="{location}"/></m:file>'
        for n, location in enumerate(locations, 1)
    )
    pages = "".join(
        f'<m:div TYPE="page" ORDER="{n}" ORDERLABEL="{label}"><m:fptr FILEID="T{n}"/></m:div>'
        for n, label in enumerate(printed, 1)
    )
    return (
        '<m:mets xmlns:m="http://www.loc.gov/METS/" xmlns:x="http://www.w3.org/1999/xlink" '
        f'OBJID="{volume_id}">{mods}<m:fileSec>{files}</m:fileSec>'
        f'<m:structMap TYPE="physical"><m:div>{pages}</m:div></m:structMap></m:mets>'
    )


# Each release's schema version, and its names for tokens, first characters and last characters.
_URL = "https://schemas.hathitrust.org/EF_Schema_FeaturesSubSchema_v_3.0"
RELEASES = {
    "1.0": ("1.0", "tokens", "beginLineChars", "endLineChars"),
    "1.2": ("2.0", "tokenPosCount", "beginLineChars", "endLineChars"),
    "1.5": ("3.0", "tokenPosCount", "beginCharCounts", "endCharCount"),
    "2.0": (_URL, "tokenPosCount", "beginCharCount", "endCharCount"),
    "2.5": (_URL, "tokenPosCount", "beginCharCount", "endCharCount"),
}
_TOKEN = re.compile(r"\w+(?=n't)|n't|'(?:s|ll|m|ve|re)\b|\w+|\S")
_REWRITTEN = {"(": "-LRB-", ")": "-RRB-", "“": "``", "”": "''", "—": "--"}


def build_features_section(text, release="2.0"):
    _, tokens_key, initials_key, finals_key = RELEASES[release]
    if not text and release >= "2":
        return None
    tokens = _TOKEN.findall(text)
    if release == "2.0":
        tokens = [_REWRITTEN.get(token, token) for token in tokens]
    if release == "2.5":
        tokens = [token.replace("'", "’") for token in tokens]
    lines = [line for line in text.splitlines() if line]
    return {
        "lineCount": len(text.splitlines()),
        "emptyLineCount": len(text.splitlines()) - len(lines),
        tokens_key: {token: {"NN": 1, "VB": n - 1} for token, n in Counter(tokens).items()},
        initials_key: Counter(line[0] for line in lines),
        finals_key: Counter(line[-1] for line in lines),
    }


def build_extracted_features(pages, release="2.0", volume_id="mdp.1", **metadata):
    """Return Extracted Features for `pages`, with all their text in the body sections."""
    blank = build_features_section("", release)
    page_objects = [
        {
            "seq": number if release == "1.0" else f"{number:08}",
            "header": blank,
            "body": build_features_section(page, release),
            "footer": blank,
        }
        for number, page in enumerate(pages, 1)
    ]
    id_fields = {"id": "https://example.org/1", "htid": volume_id} if release >= "2" else {}
    return {
        **(id_fields or {"id": volume_id}),
        "metadata": metadata,
        "features": {"schemaVersion": RELEASES[release][0], "pages": page_objects},
    }


def write_json(path, document, **options):
    return write_file(path, json.dumps(document, **options))
