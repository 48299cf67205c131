"""The color of each genre in terminals, notebooks and HTML pages."""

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
