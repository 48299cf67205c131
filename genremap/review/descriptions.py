"""What annotators read in place of genre codes and the model's feature names."""

from typing import Any

from genremap.core.genres import FINE_CODES_OF
from genremap.pages.maps.rendering import COLORS

# Features that count something: "many X", "few X" or "no X".
_COUNTED_NOUNS = {
    "wordNotInVocab": "uncommon words",
    "propernoun": "proper nouns",
    "personalname": "given names",
    "placename": "place names",
    "romannumeral": "Roman numerals",
    "arabicprice": "prices",
    "arabic1digit": "one-digit numbers",
    "arabic2digit": "two-digit numbers",
    "arabic3digit": "three-digit numbers",
    "arabic4digit": "years or four-digit numbers",
    "arabic5+digit": "long numbers",
    "totalWords": "words on the page",
    "textLines": "lines on the page",
    "capRatio": "lines start with a capital",
    "allCapRatio": "words in capitals",
    "maxInitialRatio": "lines share a first letter",
    "maxPairRatio": "lines share a first letter",
    "capSequence": "lines in alphabetical order",
    "capSeqNorm": "lines in alphabetical order",
    "commasNorm": "commas",
    "exclamationsNorm": "exclamation marks",
    "questionsNorm": "question marks",
    "periodsNorm": "full stops",
    "quotationsNorm": "quotation marks",
    "endWithPunct": "lines end in punctuation",
    "endWithNum": "lines end in a number",
    "startWithName": "lines start with a name",
    "startWithRubric": "lines start like “Hamlet.”",
}
# Other features: the description above the training mean, and the description below it.
_CONTRASTS = {
    "posInVol": ("late in the book", "early in the book"),
    "distanceFromMid": ("towards an end of the book", "towards the middle of the book"),
    "nearStart": ("among the first pages", "not among the first pages"),
    "nearEnd": ("among the last pages", "not among the last pages"),
    "lineLengthRatio": ("many lines for this book", "few lines for this book"),
    "wordRatio": ("a full page for this book", "a sparse page for this book"),
    "absWordRatio": ("an unusual page length", "a usual page length"),
    "wordsPerLine": ("long lines", "short lines"),
    "textLinesPerLine": ("few blank lines", "many blank lines"),
    "lineLengthSpread": ("lines of uneven length", "lines of even length"),
    **dict.fromkeys(
        ("typeToken", "typeTokenSqrd", "logTypeToken"),
        ("a varied vocabulary", "many repeated words"),
    ),
    **{
        f"meta{genre.title()}": (f"catalogued as {genre}", f"not catalogued as {genre}")
        for genre in ("poetry", "drama", "biography", "fiction")
    },
}
_QUANTIFIERS = {"high": "many", "low": "few", "absent": "no"}
_WORD_TEMPLATES = {
    "high": "“{}” more than usual",
    "low": "“{}” less than usual",
    "absent": "no “{}”",
}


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


def describe_feature(feature: str, level: str) -> str:
    """Return a phrase for `feature` at `level`: "high", "low" or "absent".

    Transformations of one measurement share a phrase. Any other feature is taken to be a word.
    """
    if feature in _COUNTED_NOUNS:
        return f"{_QUANTIFIERS[level]} {_COUNTED_NOUNS[feature]}"
    if feature in _CONTRASTS:
        return _CONTRASTS[feature][level != "high"]
    return _WORD_TEMPLATES[level].format(feature)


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
