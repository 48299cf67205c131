"""Genre codes at three levels (fine codes, genres and broad genres), and the names for them."""

import re

import numpy as np

from genremap.core.errors import GenremapError

# Underwood's fine codes (section 4.3), by genre. Letters count as biography, as in the code that
# made his published maps.
FINE_CODES_OF = {
    "non": ("non", "pref", "argum", "notes", "errat", "ora", "trv"),
    "bio": ("bio", "aut", "let"),
    "fic": ("fic", "epi"),
    "poe": ("poe", "lyr", "nar"),
    "dra": ("dra", "vdr", "pdr", "clo"),
    "front": ("front", "title", "toc", "impri", "bookp", "subsc"),
    "back": ("back", "index", "gloss", "libra"),
    "ads": ("ads", "bibli"),
}
GENRES = tuple(FINE_CODES_OF)
PROSE_GENRES = ("non", "bio", "fic")
GENRE_OF = {code: genre for genre, codes in FINE_CODES_OF.items() for code in codes}
FINE_CODES = tuple(GENRE_OF)

# Accuracy is scored on five broad genres, and a corpus is made of one of the first four.
GENRES_OF = {
    "nonfiction": ("non", "bio"),
    "fiction": ("fic",),
    "poetry": ("poe",),
    "drama": ("dra",),
    "paratext": ("front", "back", "ads"),
}
BROAD_GENRES = tuple(GENRES_OF)
CORPUS_GENRES = BROAD_GENRES[:4]
BROAD_OF = {genre: broad for broad, genres in GENRES_OF.items() for genre in genres}

# The same mappings by index, for arrays of labels and of probabilities.
GENRE_OF_FINE = np.array([GENRES.index(GENRE_OF[code]) for code in FINE_CODES])
BROAD_OF_GENRE = np.array([BROAD_GENRES.index(BROAD_OF[genre]) for genre in GENRES])
TO_BROAD = np.eye(len(BROAD_GENRES), dtype=np.float32)[BROAD_OF_GENRE]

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

# The keys are in lower case, without spaces or hyphens.
_FINE_CODE_BY_NAME = {
    **{code: code for code in FINE_CODES},
    **{name: CODES_BY_GENRE[name][0] for name in SELECTABLE_GENRES},
    **{"autobiography": "bio", "novel": "fic"},
    **{"frontmatter": "front", "backmatter": "back", "advertisements": "ads"},
}


def parse_fine_code(name: str) -> str | None:
    """Return the element of FINE_CODES that a code or a name denotes, or None if there is none."""
    return _FINE_CODE_BY_NAME.get(re.sub(r"[\s-]", "", name.lower()))


def parse_genre_name(name: str) -> str | None:
    """Return the element of GENRES that a code or a name denotes, or None if there is none."""
    return GENRE_OF.get(parse_fine_code(name) or "")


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
