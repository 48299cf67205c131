"""The results of a search: where a volume is, or why a file is not part of one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from genremap.core.volume import Record

type NumberedFiles = Literal["pages", "series", "books"]
NUMBERED_FILE_MODES = ("pages", "series", "books")

# The reasons for ignoring a file. Each completes a phrase such as "skipped 340 ...".
IMAGES = "images"
HIDDEN_FILES = "hidden files"
OWN_OUTPUTS = "genremap outputs"
DERIVED_FILES = "page counts of volumes that are also present"
DUPLICATE_PAGE_FILES = "duplicate page files"


@dataclass(frozen=True, slots=True)
class Source:
    """The location of a volume. Its size does not depend on the number of pages."""

    path: Path
    id: str  # implied by the path; the content may state another
    record: Record | None = None  # from a catalogue
    numbered_files: NumberedFiles | None = None
    # For a directory with several volumes: the common prefix of this volume's relative paths, and
    # the path of its first page.
    name_prefix: str = ""
    first_page: str | None = None
    error: str | None = None  # found by the search, and raised when the source is read


@dataclass(frozen=True, slots=True)
class Skipped:
    """Files that are not part of any volume. A skipped directory counts as one file."""

    path: Path  # the first of the files; ARCHIVE/MEMBER for a member of an archive
    reason: str
    file_count: int = 1
    is_ignored: bool = False  # to be counted by reason, not listed
