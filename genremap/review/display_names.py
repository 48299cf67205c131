"""The display names and keyboard shortcuts of the genre codes."""

from typing import Any

from genremap.core.genres import FINE_CODES_OF
from genremap.pages.maps.palette import COLORS

# By genre: the name and the keyboard shortcut.
_GENRES = {
    "non": ("Nonfiction", "n"),
    "bio": ("Biography", "b"),
    "fic": ("Fiction", "f"),
    "poe": ("Poetry", "p"),
    "dra": ("Drama", "d"),
    "front": ("Front matter", "r"),
    "back": ("Back matter", "k"),
    "ads": ("Advertisements", "a"),
}
# By fine code: the name on its button, and the description in its tooltip.
_FINE_CODES = {
    "pref": ("preface", "preface, dedication or introduction"),
    "argum": ("argument", "prose argument before a poem"),
    "notes": ("endnotes", "notes after a poem or play"),
    "errat": ("errata", "errata"),
    "ora": ("speech", "speech or sermon"),
    "trv": ("travel", "travel"),
    "aut": ("autobiography", "autobiography"),
    "let": ("letters", "real letters"),
    "epi": ("in letters", "fiction in letters"),
    "lyr": ("lyric", "lyric verse"),
    "nar": ("narrative", "narrative verse"),
    "vdr": ("verse", "verse drama"),
    "pdr": ("prose", "prose drama"),
    "clo": ("closet", "closet drama"),
    "title": ("title page", "title page"),
    "toc": ("contents", "table of contents"),
    "impri": ("imprint", "imprint or licence"),
    "bookp": ("bookplate", "bookplate"),
    "subsc": ("subscribers", "subscribers, or another list of names"),
    "index": ("index", "index, or other alphabetical matter"),
    "gloss": ("glossary", "glossary"),
    "libra": ("library slip", "library slip or stamp"),
    "bibli": ("bibliography", "bibliography"),
}


def serialize_genres() -> list[dict[str, Any]]:
    """Return each genre's code, name, shortcut, color and fine codes, in the order of GENRES."""
    return [
        {
            "code": genre,
            "name": _GENRES[genre][0],
            "key": _GENRES[genre][1],
            "color": COLORS[genre],
            "fine": [
                {"code": code, "name": _FINE_CODES[code][0], "description": _FINE_CODES[code][1]}
                for code in codes
                if code != genre
            ],
        }
        for genre, codes in FINE_CODES_OF.items()
    ]
