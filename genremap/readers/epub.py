"""EPUB 2 and 3."""

import lzma
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from io import BytesIO
from typing import IO
from urllib.parse import unquote

from genremap.core.document import Document
from genremap.core.errors import InputError, prefix_input_errors
from genremap.core.numerals import parse_year
from genremap.core.volume import Record, Volume
from genremap.io.limits import check_file_count
from genremap.io.xml import (
    MAX_DOCUMENT_BYTES,
    Element,
    check_document_size,
    count_nodes,
    get_text,
    parse_html_tree,
    parse_xml,
)
from genremap.layout.title_page import parse_printed_year
from genremap.layout.typesetting import build_volume
from genremap.readers.html_book import MARKED_PARATEXT, HtmlWalker
from genremap.readers.input_format import InputFile, InputFormat

_ENCRYPTION_PATH = "META-INF/encryption.xml"
_MARKUP_TYPE = re.compile(r"|.*(?:html|xml|oeb1-document).*", re.I)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


def read_epub(file: InputFile, volume_id: str) -> Volume:
    """Return a volume with the EPUB's own pages, or with page-sized pieces if it marks none."""
    # A plain file is read in place, so that its images take no memory.
    if file.path and file.name.lower().endswith(".epub"):
        with file.open_raw() as stream:
            return build_volume(parse_epub(stream), volume_id, MARKED_PARATEXT)
    return build_volume(parse_epub(file.read_bytes()), volume_id, MARKED_PARATEXT)


def parse_epub(content: bytes | IO[bytes]) -> Document:
    """Parse an EPUB, given as bytes or as a seekable file, in the order of its spine."""
    try:
        with zipfile.ZipFile(
            BytesIO(content) if isinstance(content, bytes) else content
        ) as archive:
            check_file_count(len(archive.filelist))
            return _parse_package(_Container(archive))
    except _ZIP_ERRORS as error:
        raise InputError(f"the EPUB is truncated or damaged: {error}") from error


class _Container:
    """Reads the members of an EPUB within one budget of bytes and nodes."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.filename: member for member in archive.filelist}
        self._byte_count = self._node_count = 0

    def __contains__(self, path: str) -> bool:
        return path in self._members

    def read_member(self, path: str) -> bytes:
        """Return the content of the member `path`."""
        if path not in self._members:
            raise InputError(f"the EPUB lacks its member {path}")
        member = self._members[path]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"the EPUB's member {path} is neither stored nor deflated")
        check_document_size(self._byte_count + member.file_size)
        with self._archive.open(member) as stream:
            content = stream.read(MAX_DOCUMENT_BYTES)
        self._byte_count += len(content)
        self._node_count += count_nodes(content)
        check_document_size(self._byte_count, self._node_count)
        return content

    def parse_member(self, path: str) -> Element:
        """Return the root element of the XML member `path`."""
        content = self.read_member(path)
        with prefix_input_errors(path):
            return parse_xml(content)


def _parse_package(container: _Container) -> Document:
    root_file = container.parse_member("META-INF/container.xml").find(".//{*}rootfile")
    if root_file is None:
        raise InputError("the EPUB's META-INF/container.xml names no package file")
    package_path = root_file.get("full-path", "")
    package = container.parse_member(package_path)
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    page_labels = _read_page_list(container, package_path, list(items.values()))
    encrypted_paths = _read_encrypted_paths(container)
    walker = HtmlWalker()
    references = package.iterfind("{*}spine/{*}itemref")
    links = (_find_readable_link(items, reference.get("idref")) for reference in references)
    for path in dict.fromkeys(_resolve_link(package_path, link)[0] for link in links if link):
        if path in encrypted_paths:
            raise InputError("the EPUB is encrypted (DRM): use a copy without encryption")
        content = container.read_member(path)
        with prefix_input_errors(path):
            walker.add_file(content, page_labels.get(path, {}))
    return walker.build_document(_parse_metadata(package), Record())


def _find_readable_link(items: dict[str, Element], item_id: str) -> str | None:
    """Return the href of a spine item, or of its first fallback with text. None for an image."""
    remaining_items, media_type = dict(items), ""
    while (item := remaining_items.pop(item_id, None)) is not None:
        media_type = item.get("media-type", "")
        if _MARKUP_TYPE.fullmatch(media_type) or (
            media_type.startswith("text/") and not item.get("fallback")
        ):
            return str(item.get("href", ""))
        item_id = item.get("fallback", item_id)
    if item_id not in items:
        raise InputError(f"the EPUB's manifest lacks the spine item {item_id}")
    if not media_type.startswith(("image/", "audio/", "video/")):
        raise InputError(f"the EPUB's spine item {item_id} is {media_type}, with no XHTML fallback")
    return None


def _resolve_link(base_path: str, link: str) -> tuple[str, str]:
    """Return the member path and the fragment that `link`, found in `base_path`, points to."""
    path, _, fragment = link.partition("#")
    path = posixpath.join(posixpath.dirname(base_path), unquote(path)) if path else base_path
    return posixpath.normpath(path), unquote(fragment)


def _read_encrypted_paths(container: _Container) -> set[str]:
    if _ENCRYPTION_PATH not in container:
        return set()
    references = container.parse_member(_ENCRYPTION_PATH).iter("{*}CipherReference")
    return {unquote(reference.get("URI", "")) for reference in references}


def _read_page_list(
    container: _Container, package_path: str, items: list[Element]
) -> dict[str, dict[str, str]]:
    """Return printed page numbers by member path and element id, from the nav or the NCX."""
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for item in items:
        is_ncx = item.get("media-type") == "application/x-dtbncx+xml"
        if not is_ncx and "nav" not in item.get("properties", "").split():
            continue
        path, _ = _resolve_link(package_path, item.get("href", ""))
        if path not in container:
            continue
        # The HTML parser reads both kinds, and tolerates the stray ampersands of real NCX files.
        root = parse_html_tree(container.read_member(path))
        targets = "//pagetarget | //nav[contains(@*[name()='epub:type'], 'page-list')]//a"
        for target in root.xpath(targets) if root is not None else ():
            for link in target.xpath("@href | .//content/@src")[:1]:
                target_path, fragment = _resolve_link(path, link)
                labels[target_path][fragment] = get_text(target)
    return labels


def _parse_metadata(package: Element) -> Record:
    def find_texts(name: str) -> list[str]:
        return [get_text(element) for element in package.iterfind(f"{{*}}metadata//{{*}}{name}")]

    dates = {
        next((value for key, value in date.items() if key.endswith("event")), ""): get_text(date)
        for date in package.iterfind("{*}metadata//{*}date")
    }
    # Any other dc:date is defined as that of the EPUB, although many hold the printed book's.
    year = parse_year(dates.get("original-publication", "")) or parse_printed_year(
        dates.get("publication") or dates.get("", "")
    )
    return Record(
        title=next(iter(find_texts("title")), ""), author=next(iter(find_texts("creator")), "")
    ).with_date(year, "epub metadata")


# Project Gutenberg has pg1.epub, pg1-images.epub and pg1-images-3.epub for one book.
EPUB_FORMAT = InputFormat("EPUB", r"(?:-(?:no)?images(?:-3)?)?\.epub3?", read_epub, priority=30)
