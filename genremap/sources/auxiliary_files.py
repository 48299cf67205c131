"""Recognising the files that accompany books: images, system files, notes and our own output."""

import re
from collections.abc import Collection

from genremap.layout.cutting import PIECE_BYTES
from genremap.readers.plain_text import has_page_breaks
from genremap.sources.source import HIDDEN_FILES, IMAGES, OWN_OUTPUTS

_HIDDEN_PATH = re.compile(
    r"(?:^|/)(?:\.+[^./]|~\$|(?:__MACOSX|@eaDir|Thumbs\.db|desktop\.ini)(?:/|$))", re.I
)
_IMAGE_NAME = re.compile(
    r"(?:\.(?:jp2|jpe?g|jpx|j2k|tiff?|png|gif|bmp|webp|svg|p[bgpn]m)|_(?:jp2|tif)\.(?:zip|tar))$",
    re.I,
)
_OWN_TABLE_NAME = re.compile(
    r"(?:^|/)(?:failures|skipped)(?:-[0-9]+-of-[0-9]+)?(?:\.genremap)?\.tsv$"
)
_OWN_CONTENT = re.compile(
    rb'\A\s*\{\s*"added_metadata"\s*:(?s:.*?)"genremap"\s*:'
    rb'|<meta name="generator" content="genremap'
)
_OWN_CONTENT_BYTES = 4096
_CORPUS_FILES = ("maps.tar.gz", "manifest.json")
_AUXILIARY_NAME = re.compile(
    r"(?:read[-_ ]?me(?:[-_.].*| first)?|licen[cs]e|copying|changelog|requirements|robots"
    r"|(?:tag)?manifest(?:-(?:md5|sha[0-9]+))?|bagit|bag-info|checksums?|(?:md5|sha[0-9]+)sums?"
    r"|notes[-_ ]?[0-9]*|pagedata|log|todo|volume-rights"
    r"|.*hathitrust-colophon|.*_hocr_searchtext)\.(?:txt|html?|pdf)",
    re.I,
)
_MAX_TABLE_ROW_SHARE = 0.9


def is_hidden(relative_path: str) -> bool:
    """Return whether any component of the path is a dotfile or an operating system's file."""
    return _HIDDEN_PATH.search(relative_path) is not None


def find_ignore_reason(relative_path: str) -> str | None:
    """Return the reason for ignoring a file, which is counted and not listed, or None."""
    if is_hidden(relative_path):
        return HIDDEN_FILES
    if _IMAGE_NAME.search(relative_path):
        return IMAGES
    return OWN_OUTPUTS if _OWN_TABLE_NAME.search(relative_path) else None


def is_auxiliary_name(relative_path: str) -> bool:
    """Return whether the file has a name such as README.txt, LICENSE.txt or notes.txt."""
    return _AUXILIARY_NAME.fullmatch(relative_path.rpartition("/")[2]) is not None


def is_own_output(head: bytes) -> bool:
    """Return whether `head` is the start of a map or a report that genremap wrote."""
    return _OWN_CONTENT.search(head, 0, _OWN_CONTENT_BYTES) is not None


def is_corpus_directory(file_names: Collection[str]) -> bool:
    """Return whether a directory with these files is a corpus that genremap wrote."""
    return all(name in file_names for name in _CORPUS_FILES)


def find_package_error(file_names: Collection[str], subdirectories: Collection[str]) -> str | None:
    """Return why a directory is one book that cannot be read as separate files, or None."""
    if "META-INF" in subdirectories and "mimetype" in file_names:
        return "the directory is an unpacked EPUB: zip its contents as NAME.epub"
    return None


def find_text_skip_reason(head: bytes) -> str | None:
    """Return why a plain text that starts with `head` is unlikely to be a book, or None."""
    if has_page_breaks(head):
        return None
    if len(head) < PIECE_BYTES:
        return f"the text is shorter than {PIECE_BYTES:,} bytes: name it as an input to map it"
    lines = [line for line in map(bytes.strip, head.splitlines()) if line]
    row_count = sum(b"\t" in line or (b" " not in line and line.isascii()) for line in lines)
    if row_count >= _MAX_TABLE_ROW_SHARE * len(lines):
        return "the text looks like a list or a table: name it as an input to map it"
    return None
