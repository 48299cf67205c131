"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Any

import click

from genremap.pages.registry import DEFAULT_RECIPE, RECIPES

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


def _parse_shard(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    if value is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", value.strip())
    if not match or not int(match[2]) or int(match[1]) > int(match[2]):
        raise click.BadParameter("expected I/N with I from 0 to N, such as 3/8")
    return int(match[1]), int(match[2])


inputs = click.argument("inputs", nargs=-1, required=True, type=EXISTING, metavar="INPUT...")
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]"
)
model = click.option(
    "--model",
    metavar="|".join([*RECIPES, "PATH"]),
    help=f"A shipped model, or one that you trained.  [default: {DEFAULT_RECIPE}]",
)
metadata = click.option(
    "--metadata",
    type=EXISTING_FILE,
    multiple=True,
    metavar="FILE",
    help="Catalogue records: MARC, Bib API JSON, a Hathifile, CSV or Excel. May be repeated.",
)
ids = click.option("--ids", type=EXISTING_FILE, help="Only the volumes in this list or workset.")
numbered_files = click.option(
    "--numbered-files",
    type=click.Choice(["pages", "series", "books"]),
    help="How to read numbered files whose layout is ambiguous: as the pages of one volume for "
    "each directory (pages), as one volume for each name prefix (series), or each as a volume "
    "(books).",
)
shard = click.option("--shard", callback=_parse_shard, metavar="I/N", help="Do only part I of N.")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this dask scheduler's workers."
)
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
json_file = click.option("--json", "json_file", type=FILE, help="Also write the figures here.")
