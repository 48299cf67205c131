"""The commands that read finished maps: corpus, audit, report and table."""

from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.cli.reporting import exit_on_failures, print_failure, print_notice, show_progress
from genremap.core.errors import Failure
from genremap.lines.line_types import KEEP_ALL, LINE_TYPES

# The API validates genres. Importing its list here would load NumPy for --help.
GENRE_METAVAR = "fiction|poetry|drama|nonfiction|biography"
_MAX_PRINTED_FAILURES = 10

_maps_argument = click.argument(
    "maps", nargs=-1, required=True, type=options.EXISTING, metavar="MAPS..."
)
_threshold_option = click.option(
    "--threshold", type=float, help="The minimum confidence of a volume.  [default: 0.7]"
)
_precision_option = click.option(
    "--precision", type=float, help="Find the threshold that promises this, such as 0.9."
)
_model_option = click.option(
    "--model", multiple=True, metavar="PATH", help="Your own model, if it made the maps."
)


@click.command()
@_maps_argument
@click.option("--genre", required=True, metavar=GENRE_METAVAR)
@click.option("-o", "--output", type=options.DIRECTORY, required=True, help="A new directory.")
@_threshold_option
@_precision_option
@click.option("--years", metavar="FIRST-LAST", help="Also excludes undated volumes.")
@click.option(
    "--min-pages",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="The minimum number of pages of the genre in a volume.",
)
@click.option(
    "--exclude",
    type=options.EXISTING_FILE,
    multiple=True,
    help="A list or table of volumes to leave out. May be repeated.",
)
@options.ids
@click.option(
    "--labels", type=options.EXISTING, metavar="DIR", help="Prefer these labels from review."
)
@click.option(
    "--sources",
    type=options.EXISTING,
    multiple=True,
    metavar="INPUT",
    help="The volumes that were mapped, to export the genre's pages. May be repeated.",
)
@options.numbered_files
@click.option(
    "--layout",
    type=click.Choice(["files", "jsonl"]),
    default="files",
    show_default=True,
    help="Export a file for each volume, or one file with a line for each page.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="TYPE",
    help=f"Also export lines of this type: {', '.join(LINE_TYPES)} or {KEEP_ALL}. May be repeated.",
)
@click.option("--matrix", is_flag=True, help="Also write a sparse document-term matrix.")
@click.option(
    "--min-df",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep the matrix's terms that at least N volumes have.  [default: 1% of them, up to 5]",
)
@_model_option
@click.option(
    "--sample",
    type=click.IntRange(min=0),
    default=300,
    show_default=True,
    metavar="N",
    help="The number of pages to sample for an audit.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="The sample's random seed.")
@click.option("--overwrite", is_flag=True, help="Replace a corpus that you have not edited.")
@options.jobs
def corpus(**arguments: Any) -> None:
    """Make a corpus of one genre.

    MAPS are the output of classify, or Underwood's published maps: directories, files or .tar.gz.
    """
    with show_progress("steps") as progress:
        result = genremap.build_corpus(progress=progress, **arguments)
    click.echo(result)
    _report_failures(result.failures)


@click.command()
@click.argument("sample", type=options.EXISTING)
def audit(sample: Path) -> None:
    """Compute observed precision from a checked sample.

    SAMPLE is a corpus, or its sample.csv, with the column true_genre filled in or with answers
    from review --audit.
    """
    click.echo(genremap.audit(sample))


@click.command()
@_maps_argument
@click.option("-o", "--output", type=options.FILE, required=True, help="The HTML file to write.")
@_threshold_option
@_precision_option
@_model_option
def report(output: Path, **arguments: Any) -> None:
    """Show a collection's maps on one web page.

    MAPS are as for corpus.
    """
    with show_progress("maps") as progress:
        failures = genremap.write_report(output=output, progress=progress, **arguments)
    click.echo(f"Wrote {output}")
    _report_failures(failures)


@click.command()
@_maps_argument
@click.option("-o", "--output", type=options.FILE, required=True, help="A .csv or .parquet file.")
def table(maps: tuple[Path, ...], output: Path) -> None:
    """Write a table with one row per volume.

    A row has the catalogue fields, the main genre, pages and words by genre, and confidences.
    MAPS are as for corpus.
    """
    with show_progress("maps") as progress:
        failures = genremap.write_volume_table(maps, output, progress=progress)
    click.echo(f"Wrote {output}")
    _report_failures(failures)


def _report_failures(failures: list[Failure]) -> None:
    for failure in failures[:_MAX_PRINTED_FAILURES]:
        print_failure(failure)
    if len(failures) > _MAX_PRINTED_FAILURES:
        print_notice(f"And {len(failures) - _MAX_PRINTED_FAILURES:,} more.")
    exit_on_failures(failures)
