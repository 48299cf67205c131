"""The explain command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options

_MIN_EFFECT = 0.005  # Smaller effects round to 0.00.


@click.command()
@click.argument("volume", required=False, type=options.EXISTING)
@click.option("--page", type=int, metavar="N", help="The page to explain, counted from 0.")
@click.option("--genre", metavar="CODE", help="Ask about this genre, such as fic or poe.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=12,
    show_default=True,
    metavar="N",
    help="Features to list.",
)
@options.model
@options.metadata
@options.numbered_files
def explain(
    volume: Path | None,
    page: int | None,
    genre: str | None,
    top: int,
    model: str | None,
    metadata: tuple[Path, ...],
    numbered_files: Any,
) -> None:
    """Explain the genre of a page or, with no VOLUME, the features of a model."""
    from genremap.core.genres import GENRES, parse_genre_name

    if (volume is None) != (page is None):
        raise click.UsageError("give a VOLUME with --page N, or neither")
    code = parse_genre_name(genre) if genre else None
    if genre and not code:
        raise click.BadParameter(f"choose from {', '.join(GENRES)}", param_hint="--genre")
    if volume is None or page is None:
        effects = genremap.explain_model(model)
        for name in [code] if code else GENRES:
            click.secho(name, bold=True)
            _print_effects("for", effects[name].nlargest(top).items())
            _print_effects("against", effects[name].nsmallest(top).items())
        return

    explanation = genremap.explain(
        volume, page, model, genre=code, metadata=metadata, numbered_files=numbered_files
    )
    click.echo(
        f"Page {page} is {explanation.genre} with probability {explanation.probability:.2f}; "
        f"on its own, without the rest of the volume, {explanation.probability_alone:.2f}."
    )
    if explanation.context_note:
        click.echo(explanation.context_note)
    for feature_type, title in (("word", "Words"), ("structure", "Structure")):
        page_effects = [
            (_format_reason(reason), reason.effect)
            for reason in explanation.reasons
            if reason.kind == feature_type
        ]
        click.secho(title, bold=True)
        _print_effects("for", [item for item in page_effects[:top] if item[1] >= _MIN_EFFECT])
        _print_effects(
            "against", [item for item in page_effects[::-1][:top] if item[1] <= -_MIN_EFFECT]
        )


def _format_reason(reason: Any) -> str:
    from genremap.review.descriptions import describe_feature

    if reason.kind == "word":
        return f"{reason.feature} ({reason.level})"
    return f"{describe_feature(reason.feature, reason.level)} ({reason.feature})"


def _print_effects(heading: str, effects: Iterable[tuple[object, float]]) -> None:
    # No-break spaces prevent a line break between a feature and its effect.
    text = ", ".join(f"{name} {effect:+.2f}".replace(" ", "\xa0") for name, effect in effects)
    wrapped_text = click.wrap_text(text or "none", 100, f"  {heading + ':':9}", " " * 11)
    click.echo(wrapped_text.replace("\xa0", " "))
