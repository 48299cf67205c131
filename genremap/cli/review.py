"""The labelling commands: review and merge-labels."""

import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.core.messages import escape_control_characters

_EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@options.inputs
@click.option("--labels", type=options.DIRECTORY, required=True, help="Keep your labels here.")
@options.model
@click.option(
    "--maps",
    type=_EXISTING_DIRECTORY,
    help="Maps from classify, to order the list without mapping again.",
)
@click.option(
    "--audit", type=options.EXISTING, metavar="CORPUS", help="Check this corpus's sample of pages."
)
@options.metadata
@options.ids
@options.numbered_files
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8365,
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def review(no_browser: bool, **settings: Any) -> None:
    """Correct and label volumes in a browser.

    A volume gets a .map file, which train and score read, once you have confirmed all its pages.
    """
    with suppress(KeyboardInterrupt), genremap.review_server(**settings) as url:
        click.echo(f"Reviewing at {url}\nEvery change is saved at once. Ctrl-C stops.")
        if not no_browser:
            webbrowser.open(url)
        while True:
            time.sleep(60)


@click.command("merge-labels")
@click.argument(
    "directories", nargs=-1, required=True, type=_EXISTING_DIRECTORY, metavar="LABELS..."
)
@click.option("-o", "--output", type=options.DIRECTORY, required=True, help="A new directory.")
def merge_labels(directories: tuple[Path, ...], output: Path) -> None:
    """Merge several annotators' labels, and report their agreement.

    Each page goes by vote, else to the more general label, else to the directory named earlier: so
    name the most experienced annotator's first.
    """
    from genremap.labels.merge import DISAGREEMENTS_FILE

    result = genremap.merge_labels(directories, output)
    for pair in result.agreements:
        kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
        click.echo(
            f"{' and '.join(pair.annotators)}: volumes in common {pair.volume_count:,}, "
            f"pages {pair.page_count:,}\n"
            f"  They agree on {pair.broad_genre_agreement:.1%} by broad genre{kappa}, "
            f"{pair.genre_agreement:.1%} by genre, {pair.fine_code_agreement:.1%} by fine code."
        )
    if not result.agreements:
        click.echo("No two annotators have a volume in common, so there is no agreement to report.")
    for path in result.unfinished_paths:
        click.echo(f"Unfinished, and left out: {escape_control_characters(path)}")
    click.echo(
        f"Volumes merged into {output}: {result.volume_count:,}. Pages in dispute: "
        f"{result.disputed_page_count:,}, listed in {output / DISAGREEMENTS_FILE}"
    )
