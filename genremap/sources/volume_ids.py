"""The id that the path of a file or a directory implies."""

import re
from contextlib import suppress
from pathlib import Path

from genremap.core.errors import InputError
from genremap.core.ids import PAIRTREE_ROOT, clean_id, is_hathi_id
from genremap.io.compression import read_head
from genremap.readers.input_format import InputFormat
from genremap.sources.mets import find_mets_id, find_sidecar
from genremap.sources.page_series import is_format_directory
from genremap.sources.registry import split_name

# Chronicling America has LCCN/1900/01/31/ed-1, LCCN/1900-01-31/ed-1 and LCCN/REEL/1900013101.
_EDITION_PATH = re.compile(
    r"([^/]+?)(?:/([0-9]{4})[-/]([0-9]{2})[-/]([0-9]{2}))?/(ed-[0-9]+)\Z"
    r"|(?<=/)([a-z]{0,3}[0-9]{8,10})/(?:[0-9]{10}[0-9A-Z]|print)/([0-9]{10})\Z"
)


def infer_file_id(path: Path, input_format: InputFormat | None) -> str:
    """Return the cleaned id of the volume in the file at `path`."""
    stem = split_name(path.name)[0]
    if is_hathi_id(stem):
        return clean_id(stem)
    if input_format and input_format.find_id:
        with suppress(InputError):  # Reading the volume reports the error.
            return clean_id(input_format.find_id(read_head(path)) or stem)
    return _add_namespace(path, stem, bool(input_format and input_format.is_archive))


def infer_directory_id(path: Path) -> str:
    """Return the cleaned id of a volume whose page files are in the directory at `path`."""
    directory = path.resolve() if path.name in ("", "..") else path.absolute()
    if is_format_directory(directory.name):
        directory = directory.parent
    if is_hathi_id(directory.name):
        return clean_id(directory.name)
    if match := _EDITION_PATH.search("/" + "/".join(directory.parts[-5:])):
        title, *date, edition, batch_title, batch_issue = match.groups("")
        parts = [title, "-".join(filter(None, date)), edition, batch_title, batch_issue]
        return clean_id("_".join(filter(None, parts)))
    return _add_namespace(directory, directory.name, True)


def _add_namespace(path: Path, name: str, may_have_sidecar: bool) -> str:
    """Return `name` with the HathiTrust namespace that a pairtree or a METS sidecar supplies."""
    parts = path.absolute().parts
    if PAIRTREE_ROOT in parts[1:]:
        namespaced = f"{parts[parts.index(PAIRTREE_ROOT, 1) - 1]}.{name}"
        if is_hathi_id(namespaced):
            return clean_id(namespaced)
    with suppress(InputError):  # Reading the volume reports the error.
        if may_have_sidecar and (sidecar := find_sidecar(path, name)):
            return clean_id(find_mets_id(read_head(sidecar)) or name)
    return clean_id(name)
