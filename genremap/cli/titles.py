"""The `genremap titles` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import genremap.titles
from genremap.cli import options
from genremap.cli.reporting import show_progress
from genremap.core.messages import escape_control_characters, format_count
from genremap.io.outputs import JSON_FIGURES, check_output_file, write_json_figures
from genremap.titles.training_config import OPTIMIZERS, TrainingConfig

if TYPE_CHECKING:
    from genremap.titles.model import TitleModel

_Command = Callable[..., None]

_table_argument = click.argument("table", type=options.EXISTING_FILE, metavar="FILE.csv")
_output_option = click.option(
    "-o", "--output", type=options.FILE, required=True, help="The model file to write."
)
_dev_option = click.option(
    "--dev",
    type=options.EXISTING_FILE,
    help="Other labelled titles, to choose and calibrate on.  [default: a tenth of FILE.csv]",
)
_model_option = click.option(
    "--model",
    metavar="library|bookseller|PATH",
    help="A shipped model, or one that you trained.  [default: bookseller]",
)


def _create_setting_option(
    name: str, help: str, **option_arguments: Any
) -> Callable[[_Command], _Command]:
    default = getattr(TrainingConfig, name)
    flag = "--" + name.replace("_", "-")
    return click.option(
        flag, name, default=default, show_default=True, help=help, **option_arguments
    )


_balance_option = _create_setting_option(
    "balance", "Class weighting: 0 counts titles alike, 1 categories alike."
)


@click.group()
def titles() -> None:
    """Find genre from books' titles alone."""


@titles.command()
@click.argument("arguments", nargs=-1, required=True, metavar="FILE|TITLE...")
@click.option("-o", "--output", type=options.FILE, help="For a table: where to write its copy.")
@_model_option
@click.option("--column", default="title", show_default=True, help="The column that has titles.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    metavar="N",
    help="Genres for each title.",
)
@options.jobs
def predict(
    arguments: tuple[str, ...],
    output: Path | None,
    model: str | None,
    column: str,
    top: int,
    jobs: int | None,
) -> None:
    """Give titles their likeliest genres, with probabilities.

    FILE is a table with a title column, or a catalogue: MARC, JSON or a Hathifile. Use --model
    library for fiction, poetry, drama, biography and nonfiction. The default model's 30 categories
    are a modern bookseller's.
    """
    from genremap.titles.prediction import is_path, rank_genres

    _set_thread_count(model, jobs)
    if output:
        if len(arguments) > 1:
            raise click.UsageError("with -o, give one table of titles")
        with show_progress("titles") as progress:
            row_count = genremap.titles.predict_file(
                arguments[0], output, model, column=column, top=top, progress=progress
            )
        click.echo(f"Wrote {format_count(row_count, 'row')} to {output}")
        if model is None:
            click.echo(
                "Used the bookseller model's 30 categories. For fiction, poetry, drama, biography "
                "and nonfiction, add --model library.",
                err=True,
            )
        return
    if path := next(filter(is_path, arguments), None):
        raise click.UsageError(
            f"{path} is a path, not a title. For a table or a catalogue, specify the output with "
            "-o OUT.csv"
        )
    ranking = rank_genres(arguments, genremap.titles.load_model(model), top)
    for title, genres, probabilities in zip(arguments, *ranking, strict=True):
        click.echo(escape_control_characters(title))
        for genre, probability in zip(genres, probabilities, strict=True):
            if genre:
                click.echo(f"  {probability:4.0%}  {escape_control_characters(genre)}")


@titles.command()
@_table_argument
@_model_option
@options.json_file
@options.jobs
def evaluate(table: Path, model: str | None, json_file: Path | None, jobs: int | None) -> None:
    """Measure a model on a table of titles and their categories."""
    if json_file:
        json_file = check_output_file(json_file, JSON_FIGURES, table, model)
    _set_thread_count(model, jobs)
    result = genremap.titles.evaluate(table, model)
    click.echo(result.genres.to_string(float_format="{:.1%}".format, index_names=False))
    click.echo(f"\nOn {format_count(result.titles, 'title')}: {result}")
    if result.left_out:
        click.echo(f"Left out, because the model trained on them: {result.left_out:,}")
    if json_file:
        write_json_figures(json_file, result.to_dict())


@titles.command()
@_table_argument
@_output_option
@_dev_option
@_create_setting_option("encoder", "A Hugging Face encoder.", metavar="NAME|DIRECTORY")
@_create_setting_option(
    "frozen", "Freeze the encoder, and train only the classifier.", is_flag=True
)
@_create_setting_option(
    "tuned_layers", "Tune only the encoder's top N layers: quicker.", type=int, metavar="N"
)
@_create_setting_option(
    "mlm_epochs", "Epochs of masked-language pre-training on the training titles."
)
@_create_setting_option("contrastive", "Weight of the supervised contrastive loss, such as 0.2.")
@_create_setting_option("temperature", "The temperature of the contrastive loss.")
@_create_setting_option(
    "optimiser",
    "sam is sharpness-aware AdamW.",
    type=click.Choice(OPTIMIZERS, case_sensitive=False),
)
@_create_setting_option("sam_radius", "The radius of sam's weight perturbation.")
@_create_setting_option(
    "word_vectors", "Static vectors to add, in GloVe's format.", type=options.EXISTING_FILE
)
@_balance_option
@click.option("--ngrams/--no-ngrams", default=True, help="Add a linear model.  [default: yes]")
@_create_setting_option("epochs", "[default: 2, or more for under 10,000 titles]", type=int)
@_create_setting_option("batch_size", "Titles in a batch.")
@_create_setting_option(
    "learning_rate", "[default: by the optimiser and the encoder's hidden size]", type=float
)
@_create_setting_option("dropout", "The dropout rate before the classifier.")
@click.option("--search", default=1, metavar="N", help="Try N settings, and keep the best on dev.")
@options.seed
@options.jobs
def train(table: Path, output: Path, **settings: Any) -> None:
    """Fine-tune an encoder on a table with the columns title and category.

    It uses a GPU if there is one. If interrupted, the same command resumes from a checkpoint.
    """

    def print_trial(model: TitleModel) -> None:
        searched_names = ("learning_rate", "batch_size", "dropout", "temperature")
        flags = " ".join(
            f"--{name.replace('_', '-')} {model.settings[name]:.3g}" for name in searched_names
        )
        click.echo(f"{model.dev_accuracy:.1%} dev accuracy with {flags}")

    with show_progress("steps") as progress:
        genremap.titles.train(table, output, progress=progress, on_trial=print_trial, **settings)
    click.echo(f"Saved. Use it with --model {output}")


@titles.command()
@_table_argument
@_output_option
@_dev_option
@click.option("--teacher", metavar="MODEL", help="A model from train, to learn from as well.")
@_balance_option
@options.seed
@options.jobs
def distil(
    table: Path, output: Path, teacher: str | None, jobs: int | None, **settings: Any
) -> None:
    """Make a small, fast model, which needs no PyTorch, from titles and their categories."""
    _set_thread_count(teacher, jobs)
    with show_progress("examples") as progress:
        model = genremap.titles.distil(
            table, output, teacher=teacher, progress=progress, **settings
        )
    click.echo(f"{model.dev_accuracy:.1%} dev accuracy. Use it with --model {output}")


def _set_thread_count(model: str | None, jobs: int | None) -> None:
    """Apply `jobs` to PyTorch if `model` is an encoder. `load_model` caches the loaded model."""
    if model is not None and genremap.titles.load_model(model).scorer.recipe == "title-encoder":
        import torch

        from genremap.core.arguments import resolve_job_count

        torch.set_num_threads(resolve_job_count(jobs))
