"""The color of each genre, and a volume's page genres as a strip for a terminal or HTML."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from genremap.core.genres import GENRE_BY_CODE
from genremap.pages.maps.map_data import MapData, find_sections

if TYPE_CHECKING:
    from rich.text import Text

# The five hues are from Okabe and Ito's color-blind-safe palette. Paratext uses grays.
COLORS = {
    "non": "#0072b2",
    "bio": "#56b4e9",
    "fic": "#e69f00",
    "poe": "#009e73",
    "dra": "#cc79a7",
    "front": "#d9d9d9",
    "back": "#a6a6a6",
    "ads": "#595959",
}
BROAD_COLORS = {
    "nonfiction": COLORS["non"],
    "fiction": COLORS["fic"],
    "poetry": COLORS["poe"],
    "drama": COLORS["dra"],
    "paratext": COLORS["back"],
}


def render_terminal_strip(volume_map: MapData, width: int) -> Text:
    """Return `width` characters, each colored by the most frequent genre in its page range."""
    from rich.text import Text

    genres = volume_map.genres
    starts = [len(genres) * cell // width for cell in range(width + 1)]
    cells = [
        Counter(genres[start : max(stop, start + 1)]).most_common(1)[0][0]
        for start, stop in pairwise(starts)
    ]
    strip = Text(no_wrap=True)
    for genre, run in groupby(cells):
        strip.append("█" * len(list(run)), COLORS[genre])
    return strip


def render_html_strip(genres: list[str]) -> str:
    """Return an SVG strip that fills its container's width, with a tooltip for each section."""
    sections = "".join(
        f'<rect x="{section.first}" width="{section.last - section.first + 1}" height="1" '
        f'fill="{COLORS[section.genre]}"><title>{section}</title></rect>'
        for section in find_sections(genres)
    )
    return (
        f'<svg viewBox="0 0 {len(genres)} 1" preserveAspectRatio="none" role="img" '
        'aria-label="The genre of each page" shape-rendering="crispEdges" '
        f'style="display:block;width:100%;height:20px">{sections}</svg>'
    )


def render_html_legend(genres: Iterable[str] = COLORS) -> str:
    """Return a color swatch and a name for each distinct code in `genres`."""
    distinct_genres = set(genres)
    return " ".join(
        '<span style="white-space:nowrap;margin-right:.9em">'
        f'<span style="color:{color}">■</span> {GENRE_BY_CODE[genre]}</span>'
        for genre, color in COLORS.items()
        if genre in distinct_genres
    )
