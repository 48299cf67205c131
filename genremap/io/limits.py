"""Size limits for input. Each is well above the largest real book."""

from genremap.core.errors import InputError

MAX_PAGES = 30_000
MAX_PAGE_BYTES = 4 << 20
MAX_MARKUP_BYTES = 16 << 20  # one page or catalogue record, as XML or JSON
MAX_VOLUME_BYTES = 400 << 20
MAX_FILES = 10 * MAX_PAGES  # in an archive, which may have several files for each page
MAX_TAR_BYTES = 4 << 30  # includes images: a tar has no index, so they must be decompressed
MAX_ID_BYTES = 200  # an id is used as a file name
MAX_DIRECTORY_DEPTH = 100  # below an input


def check_page_count(page_count: int) -> None:
    """Raise InputError if `page_count` exceeds MAX_PAGES."""
    if page_count > MAX_PAGES:
        raise InputError(f"the volume has more than {MAX_PAGES:,} pages, the limit")


def check_file_count(file_count: int) -> None:
    """Raise InputError if `file_count` exceeds MAX_FILES."""
    if file_count > MAX_FILES:
        raise InputError(f"the archive has more than {MAX_FILES:,} files, the limit for one volume")


def check_page_bytes(size: int) -> None:
    """Raise InputError if a page's text of `size` bytes exceeds MAX_PAGE_BYTES."""
    if size > MAX_PAGE_BYTES:
        raise InputError(f"a page has more than {MAX_PAGE_BYTES >> 20} MB of text, the limit")


def check_markup_bytes(size: int) -> None:
    """Raise InputError if XML or JSON of `size` bytes exceeds MAX_MARKUP_BYTES."""
    if size > MAX_MARKUP_BYTES:
        raise InputError(f"a page or record has more than {MAX_MARKUP_BYTES >> 20} MB, the limit")


def check_volume_bytes(size: int, max_size: int = MAX_VOLUME_BYTES) -> None:
    """Raise InputError if decompressed content of `size` bytes exceeds `max_size`."""
    if size > max_size:
        raise InputError(f"the content expands to more than {max_size >> 20:,} MB, the limit")
