"""Resolve a user's genre name or code to the page codes that it selects."""

from genremap.core.errors import GenremapError
from genremap.core.genres import (
    BROAD_OF,
    CORPUS_GENRES,
    FINE_CODES,
    GENRES,
    GENRES_OF,
    parse_genre_name,
)

BIOGRAPHY = "biography"
# The genres of which a corpus can be built. Biography is a subset of nonfiction.
SELECTABLE_GENRES = (*CORPUS_GENRES, BIOGRAPHY)
CODES_BY_GENRE: dict[str, tuple[str, ...]] = {
    **GENRES_OF,
    BIOGRAPHY: ("bio",),
    **{code: (code,) for code in GENRES_OF["paratext"]},
}
# `non` resolves to all of nonfiction, as it does in a map's `main_genre` and `genre_counts`.
GENRE_BY_CODE = {**BROAD_OF, **{codes[0]: name for name, codes in CODES_BY_GENRE.items()}}


def resolve_genre(name: str, choices: tuple[str, ...] = SELECTABLE_GENRES) -> str:
    """Return the member of `choices` that `name`, a genre's name or code in any case, denotes."""
    key = str(name).strip().lower()
    # A map does not distinguish fine codes such as `lyr`, so they would select too many pages.
    if key not in CODES_BY_GENRE and (key in GENRES or key not in FINE_CODES):
        key = GENRE_BY_CODE.get(parse_genre_name(key) or "", key)
    if key not in choices:
        raise GenremapError(f"genre={name!r} is not one of {', '.join(choices)}, or their codes")
    return key


def get_broad_genre(genre: str) -> str:
    """Return the member of BROAD_GENRES that contains `genre`, a key of CODES_BY_GENRE."""
    return BROAD_OF[CODES_BY_GENRE[genre][0]]
