"""Render a report's template. All values are escaped, except markup that genremap generates."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from genremap.io.atomic_write import write_bytes_atomically
from genremap.io.output_guard import HTML_GENERATOR_TAG
from genremap.pages.maps.genre_names import CODES_BY_GENRE
from genremap.pages.maps.palette import BROAD_COLORS
from genremap.pages.maps.rendering import render_html_legend, render_html_strip


def write_page(template_name: str, path: Path, **values: Any) -> None:
    """Render the template with `values` to `path`, which has passed the output guard."""
    environment = Environment(
        loader=PackageLoader("genremap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,.0f}".format,
        percent=lambda share: "–" if share is None else f"{share:.1%}",
        strip=lambda genres: Markup(render_html_strip(genres)),
    )
    page = environment.get_template(template_name).render(
        zip=zip,
        colors=BROAD_COLORS,
        genre_names=list(CODES_BY_GENRE),
        legend=Markup(render_html_legend()),
        generator_tag=Markup(HTML_GENERATOR_TAG),
        **values,
    )
    write_bytes_atomically(path, page.encode(errors="replace"))
