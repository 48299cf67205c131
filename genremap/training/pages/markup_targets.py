"""Training volumes from TEI: pages are rendered as OCR, and their markup gives their targets."""

import zlib

import numpy as np

from genremap.core.array_types import BoolArray, IntArray
from genremap.core.counts import PageCounts
from genremap.core.document import BlockType, DivisionKind, Document, Part
from genremap.core.genres import PROSE_GENRES
from genremap.extraction.extractor import extract_counts
from genremap.training.pages.page_targets import create_unlabelled_targets, get_genre_mask
from genremap.training.synthesis.rendering import RenderedBook, render_document

# A page is labelled if one category has this fraction of its characters.
_MIN_CATEGORY_FRACTION = 0.65
_MAX_RENDERED_PAGES = 400
_SPEECH_TYPES = (
    *(BlockType.PROSE_SPEECH, BlockType.VERSE_SPEECH),
    *(BlockType.SPEAKER, BlockType.STAGE_DIRECTION),
)
_PARATEXT_KINDS = (
    *(DivisionKind.TITLE_PAGE, DivisionKind.CONTENTS, DivisionKind.INDEX),
    *(DivisionKind.SUBSCRIBERS, DivisionKind.IMPRINT, DivisionKind.ENDPAPER),
)
_NONFICTION_KINDS = (DivisionKind.PREFACE, DivisionKind.NOTES, DivisionKind.ERRATA)


def render_for_training(document: Document, volume_id: str, year: int | None) -> RenderedBook:
    """Render `document` in a random style that depends only on `volume_id` and `year`."""
    rng = np.random.default_rng(zlib.crc32(volume_id.encode()))
    return render_document(document, rng, volume_id, year=year, max_pages=_MAX_RENDERED_PAGES)


def convert_markup(book: RenderedBook, prose_genre: str | None) -> tuple[PageCounts, BoolArray]:
    """Return the counts and targets of `book`. `prose_genre` is None if it is unknown."""
    category_indices, category_targets = _categorize_lines(book, prose_genre)
    page_count, category_count = len(book.volume.pages), len(category_targets)
    page_indices = np.repeat(np.arange(page_count), np.diff(book.page_offsets))
    # Headings and notes belong to whatever else is on the page.
    is_neutral = np.isin(book.block_types, (BlockType.RUNNING_HEADER, BlockType.FOOTNOTE)) | (
        (book.block_types == BlockType.HEADING) & ~np.isin(book.division_kinds, _PARATEXT_KINDS)
    )
    lengths = np.bincount(
        page_indices * category_count + category_indices,
        book.line_lengths * ~is_neutral,
        page_count * category_count,
    ).reshape(page_count, category_count)
    targets = category_targets[lengths.argmax(axis=1)]
    targets[lengths.max(axis=1) <= _MIN_CATEGORY_FRACTION * lengths.sum(axis=1)] = True
    return extract_counts(book.volume), targets


def _categorize_lines(book: RenderedBook, prose_genre: str | None) -> tuple[IntArray, BoolArray]:
    """Return each line's category, and each category's row of targets."""
    types, kinds, parts = book.block_types, book.division_kinds, book.parts
    is_speech, is_verse = np.isin(types, _SPEECH_TYPES), types == BlockType.VERSE
    is_prose, is_text = types == BlockType.PROSE, kinds == DivisionKind.TEXT
    is_paratext = np.isin(kinds, _PARATEXT_KINDS)
    has_play = np.isin(kinds, (DivisionKind.PLAY, DivisionKind.CAST_LIST)).any()
    is_prose_dialogue = bool(prose_genre) and not has_play
    prose_genres = (prose_genre,) if prose_genre else PROSE_GENRES
    # The first rule that matches applies.
    rules = [
        (np.isin(kinds, (DivisionKind.ADVERTISEMENT, DivisionKind.BIBLIOGRAPHY)), ("ads", "non")),
        (is_paratext & (parts == Part.FRONT), ("front",)),
        (is_paratext & (parts == Part.BACK), ("back",)),
        (kinds == DivisionKind.PLAY, ("dra",)),
        (kinds == DivisionKind.CAST_LIST, ("dra", "front")),
        (kinds == DivisionKind.PROLOGUE, ("poe", "dra")),
        # Outside plays, speeches are also the markup of dialogues, trials and catechisms.
        ((types == BlockType.PROSE_SPEECH) & is_prose_dialogue, prose_genres),
        ((types == BlockType.SPEAKER) & is_prose_dialogue, prose_genres),
        (is_speech, ("dra",) if has_play else ("dra", "poe", *prose_genres)),
        (is_verse, ("poe",)),
        (is_prose & np.isin(kinds, _NONFICTION_KINDS), ("non", "bio")),
        (is_prose & (kinds == DivisionKind.DEDICATION), ("non", "front")),
        (is_prose & is_text & (parts == Part.BODY), prose_genres),
        (is_prose, ("non", *prose_genres)),
    ]
    conditions, genres = zip(*rules, strict=True)
    targets = np.vstack([*(get_genre_mask(*g) for g in genres), create_unlabelled_targets(1)])
    return np.select(conditions, range(len(rules)), len(rules)), targets
