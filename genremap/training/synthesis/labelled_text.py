"""Pages of lines with their labels, as the augmentation steps pass them on."""

from dataclasses import dataclass
from typing import NamedTuple

from genremap.core.volume import Pagination, Volume

UNLABELLED = 0


class Line(NamedTuple):
    """A line's text, which may be blank, and the mask of its correct types."""

    text: str
    type_mask: int = UNLABELLED


type Page = list[Line]


@dataclass(frozen=True)
class LabelledText:
    """A volume or an excerpt. Without `has_page_breaks`, the pages are arbitrary cuts."""

    pages: list[Page]
    has_page_breaks: bool = True

    def to_volume(self) -> Volume:
        """Return the text without its labels."""
        texts = ["\n".join(line.text for line in page) for page in self.pages]
        line_ranges = None if self.has_page_breaks else [(1, len(page)) for page in self.pages]
        pages = [text.encode(errors="replace") for text in texts]
        return Volume("", pages, pagination=Pagination(line_ranges=line_ranges))
