"""Genre codes at three levels: fine codes for labels, genres, and broad genres for scoring."""

import numpy as np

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


def parse_genre_name(name: str) -> str | None:
    """Return the element of GENRES that a code or a name denotes, or None if there is none."""
    names = {broad: GENRES_OF[broad][0] for broad in CORPUS_GENRES}
    names |= {"biography": "bio", "autobiography": "bio", "novel": "fic", "non-fiction": "non"}
    return (GENRE_OF | names).get(name.strip().lower())
