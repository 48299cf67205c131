"""Extract a genre's pages from a volume's source, after verifying it against the map."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from genremap.core.counts import COUNTED_WORDS, PageCounts
from genremap.core.errors import Failure, InputError
from genremap.core.genres import get_broad_genre
from genremap.core.volume import TokenCounts, Volume
from genremap.layout.migration import match_stored_pages
from genremap.pages.maps.volume_map import VolumeMap
from genremap.sources.loader import Content, Source, read_source

type PageContent = str | dict[str, int]  # text, or counts by token

# The values of `sourcetype` in volumes.csv.
TEXT, TOKENS, PAGE_COUNTS = "text", "tokens", "page counts"


@dataclass(frozen=True)
class ExtractionSettings:
    """What to extract from each source. `keep` has the line types to export with the genre's."""

    genre: str
    keep: frozenset[str] = frozenset()
    with_terms: bool = False


@dataclass(frozen=True)
class ExtractedPages:
    """The content of the selected pages of one volume."""

    source_type: str
    contents: list[PageContent]
    term_counts: Mapping[str, int] | None
    removed_word_counts: Mapping[str, int] = field(default_factory=dict)  # by line type


def extract_from_sources(
    volume_map: VolumeMap, pages: list[int], sources: list[Source], settings: ExtractionSettings
) -> ExtractedPages | Failure:
    """Extract `pages` from the first of `sources` that matches `volume_map`."""
    failure = Failure(volume_map.id, None, "the volume is not among the sources")
    for source in sources:
        try:
            content = _read_mapped_pages(source, volume_map)
            return extract_pages(content, pages, settings)
        except InputError as error:
            failure = Failure(volume_map.id, source.path, str(error))
    return failure


def extract_pages(
    content: Content, pages: list[int], settings: ExtractionSettings
) -> ExtractedPages:
    """Return the cleaned text or the token counts of `pages`, and their terms if requested."""
    contents: list[PageContent]
    if isinstance(content, PageCounts):
        # These counts are already terms, from the page model's fixed vocabulary.
        contents = [_convert_count_row(row) for row in content.words[pages]]
        totals = _convert_count_row(content.words[pages].sum(axis=0))
        return ExtractedPages(PAGE_COUNTS, contents, totals if settings.with_terms else None)
    # These modules load numba, which a corpus without sources does not need.
    from genremap.corpus.export.text_cleaning import clean_pages
    from genremap.extraction.term_counts import count_terms, detect_long_s

    removed_word_counts: Mapping[str, int] = {}
    if isinstance(content, TokenCounts):
        source_type, contents = TOKENS, [content.get_tokens(page) for page in pages]
    else:
        cleaned = clean_pages(content, pages, get_broad_genre(settings.genre), settings.keep)
        source_type, contents = TEXT, list(cleaned.texts.values())
        removed_word_counts = cleaned.removed_word_counts
    term_counts = count_terms(contents, detect_long_s(content)) if settings.with_terms else None
    return ExtractedPages(source_type, contents, term_counts, removed_word_counts)


def _convert_count_row(row: np.ndarray) -> dict[str, int]:
    return {COUNTED_WORDS[column]: int(row[column]) for column in np.flatnonzero(row)}


def _read_mapped_pages(source: Source, volume_map: VolumeMap) -> Content:
    content = read_source(source)
    if (matched := match_stored_pages(content, volume_map.page_profile)) is not None:
        return matched
    page_count = len(content.pages if isinstance(content, Volume) else content)
    if page_count != len(volume_map):
        raise InputError(
            f"the source has {page_count} pages and its map has {len(volume_map)}: "
            "classify it again"
        )
    raise InputError("the source's pages differ from those that were mapped: classify it again")
