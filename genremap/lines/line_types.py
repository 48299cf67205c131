"""The line types. The command line imports this module, so it uses no numerical library."""

from collections.abc import Iterable

from genremap.core.errors import GenremapError

LINE_TYPES = ("running_header", "heading", "prose", "verse", "drama", "footnote", "other")
RUNNING_HEADER, HEADING, PROSE, VERSE, DRAMA, FOOTNOTE, OTHER = range(len(LINE_TYPES))
KEEP_ALL = "all"


def build_type_mask(*line_types: int) -> int:
    """Return a bit mask of the types that count as correct for a line."""
    return sum(1 << line_type for line_type in line_types)


def parse_line_types(names: str | Iterable[str], allow_all: bool = False) -> frozenset[str]:
    """Return the line types in `names`, ignoring case and reading hyphens as underscores.

    With `allow_all`, `KEEP_ALL` is accepted too. Any other name raises `GenremapError`.
    """
    choices = (*LINE_TYPES, KEEP_ALL) if allow_all else LINE_TYPES
    parsed = set()
    for name in [names] if isinstance(names, str) else names:
        normalized = "_".join(name.lower().replace("-", " ").split())
        if normalized not in choices:
            raise GenremapError(f"line type {name!r} is not one of {', '.join(choices)}")
        parsed.add(normalized)
    return frozenset(parsed)
