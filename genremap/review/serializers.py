"""JSON representations of a volume, its pages and the model's reasons."""

from collections import defaultdict
from typing import Any

import numpy as np

from genremap.core.counts import COUNTED_WORDS, PageCounts
from genremap.core.errors import InputError
from genremap.core.genres import TO_BROAD
from genremap.core.volume import Volume
from genremap.pages.explanation import explain_page
from genremap.pages.model import Model
from genremap.review.descriptions import describe_feature
from genremap.review.volume_repository import OpenVolume
from genremap.sources.loader import Content

type PageContent = str | list[tuple[str, int]]

_MAX_SUPPORTING_REASONS = 5
_MAX_OPPOSING_REASONS = 4
_MIN_EFFECT = 0.005  # in log odds


def serialize_volume(volume: OpenVolume) -> dict[str, Any]:
    """Return the volume's map and every page's content, so that navigation needs no request."""
    volume_map = volume.map
    assert volume_map.probabilities is not None
    # By broad genre, because confusing two types of paratext does not affect a corpus.
    doubts = 1 - (volume_map.probabilities @ TO_BROAD).max(axis=1)
    return {
        "id": volume_map.id,
        "title": volume_map.record.title,
        "author": volume_map.record.author,
        "year": volume_map.record.inferred_date,
        "confidence": volume_map.confidence["overall"].probability,
        "out_of_scope": volume_map.out_of_scope,
        "genres": volume_map.genres,
        "probabilities": volume_map.probabilities.astype(float).round(3).tolist(),
        "doubts": doubts.astype(float).clip(0).round(3).tolist(),
        "sequence": volume_map.sequence,
        "printed": volume_map.pagination.printed,
        "has_lines": isinstance(volume.content, Volume),
        "pages": [serialize_page(volume.content, page) for page in range(len(volume_map))],
    }


def serialize_page(content: Content, page: int) -> PageContent:
    """Return the page's text or, if the source has none, its word counts in descending order."""
    if isinstance(content, Volume):
        return content.get_text(page)
    if isinstance(content, PageCounts):
        row = content.words[page]
        word_counts = {COUNTED_WORDS[column]: int(row[column]) for column in np.flatnonzero(row)}
    else:
        word_counts = content.get_tokens(page)
    return sorted(word_counts.items(), key=lambda item: (-item[1], item[0].lower()))


def serialize_line_types(content: Content) -> list[list[str | None]]:
    """Return, for each page, the type of each line, with None for a blank line."""
    if not isinstance(content, Volume):
        raise InputError(f"{content.id} has word counts only, and no lines")
    from genremap.lines.model import label_lines

    line_labels, pages = label_lines(content), []
    for page in range(len(content.pages)):
        types = {labelled.line: labelled.type for labelled in line_labels.get_page_lines(page)}
        pages.append([types.get(line) for line in range(content.get_text(page).count("\n") + 1)])
    return pages


def serialize_reasons(volume: OpenVolume, page: int, model: Model) -> dict[str, Any]:
    """Return the strongest reasons for and against the page's genre.

    The effects of features that have the same description are summed.
    """
    explanation = explain_page(volume.counts, page, model)
    effects: dict[str, float] = defaultdict(float)
    for reason in explanation.reasons:
        effects[describe_feature(reason.feature, reason.level)] += reason.effect

    def select_strongest(sign: int, max_count: int) -> list[dict[str, Any]]:
        ranked = sorted(effects.items(), key=lambda item: -sign * item[1])
        return [
            {"description": description, "effect": effect}
            for description, effect in ranked[:max_count]
            if sign * effect >= _MIN_EFFECT
        ]

    return {
        "genre": explanation.genre,
        "probability_alone": explanation.probability_alone,
        "context_note": explanation.context_note,
        "supporting": select_strongest(1, _MAX_SUPPORTING_REASONS),
        "opposing": select_strongest(-1, _MAX_OPPOSING_REASONS),
    }
