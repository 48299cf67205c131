"""The commands that read labels: train, train-lines, cross-validate and score."""

from pathlib import Path
from typing import Any

import click

import genremap
from genremap.cli import options
from genremap.cli.reporting import show_progress
from genremap.core.messages import escape_control_characters, format_count
from genremap.io.outputs import (
    HTML_REPORT,
    JSON_FIGURES,
    check_output_file,
    write_json_figures,
)
from genremap.pages.registry import DEFAULT_RECIPE, PAGE_MODELS, RECIPES


def _parse_folds(context: click.Context, option: click.Parameter, value: str) -> Any:
    if value.lstrip("-").isdecimal():
        return int(value)
    return options.EXISTING_FILE.convert(value, option, context)


_data_argument = click.argument(
    "data", nargs=-1, required=True, type=options.EXISTING, metavar="DATA..."
)
_recipe_option = click.option(
    "--recipe", type=click.Choice(RECIPES), default=DEFAULT_RECIPE, show_default=True
)
_folds_option = click.option(
    "--folds",
    default="5",
    show_default=True,
    callback=_parse_folds,
    metavar="N|FILE",
    help="The number of folds, or a table with the columns htid and fold.",
)


@click.command("train")
@_data_argument
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@_recipe_option
@_folds_option
@options.seed
@click.option("--start-from", metavar="MODEL", help="Adapt this model, such as context, to DATA.")
@options.jobs
def train(
    data: tuple[Path, ...], output: Path, recipe: str, start_from: str | None, **settings: Any
) -> None:
    """Train a model on labelled volumes.

    DATA is directories that hold labels (.map files, a labels.tsv, or TEI markup) and the labelled
    volumes or their page counts. The folds are used to fit the model's confidence or, with
    --start-from, to measure the gain from adapting.
    """
    if start_from and recipe != "context":
        raise click.UsageError("--start-from works only with the context recipe")
    PAGE_MODELS.check_output(output, data, start_from, settings["folds"])
    with show_progress("fits") as progress:
        if start_from:
            adaptation = genremap.adapt(data, start_from, progress=progress, **settings)
            model = adaptation.model
        else:
            model = genremap.train(data, recipe, progress=progress, **settings)
    model.save(output)
    if start_from:
        before, after = adaptation.before, adaptation.after
        click.echo(f"Held-out accuracy on your {len(before.ids)} volumes")
        click.echo(f"  before: {before}\n  after:  {after}")
        if (after.word_accuracy or 0) <= (before.word_accuracy or 0):
            click.echo(f"Adapting gained nothing here: keep using {start_from}, or label more.")
    click.echo(f"Saved. Use it with --model {output}")


@click.command("train-lines")
@options.inputs
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option(
    "--labels",
    type=options.EXISTING_FILE,
    multiple=True,
    help="A table with the columns htid, page, line and type. May be repeated.",
)
@click.option(
    "--steps", type=click.IntRange(min=1), metavar="N", help="[default: by the amount of data]"
)
@options.seed
def train_lines(output: Path, **arguments: Any) -> None:
    """Train a line model on TEI files and on volumes with labelled lines."""
    with show_progress("steps") as progress:
        model = genremap.train_line_model(output=output, progress=progress, **arguments)
    click.echo(
        f"Wrote {escape_control_characters(output)}, "
        f"trained on {format_count(len(model.trained_on), 'book')}."
    )


@click.command("cross-validate")
@_data_argument
@_recipe_option
@_folds_option
@options.seed
@click.option(
    "--confidence",
    is_flag=True,
    help="Also evaluate probabilities and confidence, on nested folds. Takes three times as long.",
)
@options.json_file
@click.option("--html", "html_file", type=options.FILE, help="Also write an HTML report here.")
@options.jobs
def cross_validate(
    data: tuple[Path, ...], json_file: Path | None, html_file: Path | None, **settings: Any
) -> None:
    """Measure a recipe on labelled volumes that it has not seen.

    DATA is as for train.
    """
    from genremap.cli.accuracy_tables import print_accuracy, print_threshold_table
    from genremap.core.genres import CORPUS_GENRES

    for path, output_format in ((json_file, JSON_FIGURES), (html_file, HTML_REPORT)):
        if path:
            check_output_file(path, output_format, data, settings["folds"])
    with show_progress("fits") as progress:
        result = genremap.cross_validate(data, progress=progress, **settings)
    print_accuracy(result.accuracy)
    masked_accuracy = result.masked_feature_accuracy["ef"]
    click.echo(f"With only the counts in Extracted Features: {masked_accuracy}")
    for genre, (correct_count, volume_count) in result.main_genres.items():
        click.echo(f"Main genre correct in {correct_count} of {volume_count} {genre} volumes")
    if evaluation := result.confidence:
        click.echo(f"Calibration error of page probabilities: {evaluation.calibration_error:.3f}\n")
        print_threshold_table({genre: evaluation.compute_curve(genre) for genre in CORPUS_GENRES})
    if json_file:
        write_json_figures(json_file, result.to_dict())
    if html_file:
        genremap.write_validation_report(result, html_file)


@click.command("score")
@click.argument("maps", type=options.EXISTING)
@click.argument("labels", type=options.EXISTING)
@click.option(
    "--include-trained", is_flag=True, help="Also score volumes that the model was trained on."
)
@options.json_file
def score(maps: Path, labels: Path, include_trained: bool, json_file: Path | None) -> None:
    """Score finished maps against page labels (.map files)."""
    from genremap.cli.accuracy_tables import print_accuracy

    if json_file:
        check_output_file(json_file, JSON_FIGURES, maps, labels)
    result = genremap.score(maps, labels, include_trained=include_trained)
    print_accuracy(result.accuracy)
    if result.unmapped:
        click.echo(f"Not scored, because they have no map: {', '.join(result.unmapped)}")
    if result.unfinished:
        click.echo(f"Not scored, because they are unfinished: {', '.join(result.unfinished)}")
    if result.trained_on:
        effect = "They inflate this score." if include_trained else "They were left out."
        click.echo(f"The model was trained on {len(result.trained_on)} of the volumes. {effect}")
    if json_file:
        omitted = {"unmapped": result.unmapped, "unfinished": result.unfinished}
        write_json_figures(
            json_file, result.accuracy.to_dict() | omitted | {"trained_on": result.trained_on}
        )
