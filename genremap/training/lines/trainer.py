"""Training a line model from TEI files and from volumes with labelled lines."""

import random
from collections.abc import Collection, Iterator
from importlib.util import find_spec

from genremap.catalogue.id_matching import match_ids
from genremap.core.arguments import PathArgument, Paths, normalize_paths
from genremap.core.errors import InputError, MissingExtraError, ModelError, prefix_input_errors
from genremap.core.ids import clean_id
from genremap.core.messages import (
    ProgressCallback,
    format_examples,
    ignore_progress,
    warn_about_input,
)
from genremap.core.volume import Volume
from genremap.lines.model import LINE_MODELS, LineModel
from genremap.lines.table import VolumeLabels, read_line_labels, require_lines
from genremap.readers.input_format import InputFile, read_markup
from genremap.readers.tei import parse_tei
from genremap.sources.loader import Source, find_sources, read_source
from genremap.training.lines.dataset import LineExamples, iter_real_texts
from genremap.training.lines.rendered_examples import render_excerpts
from genremap.training.synthesis.labelled_pages import LabelledText
from genremap.training.synthesis.text_pool import TextPool

_EXCERPTS_PER_BOOK = 4
_LINES_PER_STEP = 200
_MIN_STEPS, _MAX_STEPS = 200, 8000


def train_line_model(
    inputs: Paths,
    output: PathArgument | None = None,
    *,
    labels: Paths = (),
    steps: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> LineModel:
    """Train a line model, and save it to `output` if given. This needs the `train` extra.

    A volume in `inputs` that the tables in `labels` name is used with those labels. Any other TEI
    file is rendered as printed pages and labelled from its markup. `steps` defaults to one for
    every 200 labelled lines, from 200 to 8,000.
    """
    if not (find_spec("torch") and find_spec("onnx")):
        raise MissingExtraError("Training a line model", "train")
    from genremap.training.lines.export import export_network
    from genremap.training.lines.network import TrainingConfig, fit_network

    if steps is not None and steps < 1:
        raise ModelError(f"steps must be at least 1, not {steps}")
    input_paths, label_paths = normalize_paths(inputs), normalize_paths(labels)
    if output is not None:
        output = LINE_MODELS.check_output(output, input_paths, label_paths)
    sources = {clean_id(source.id): source for source in find_sources(input_paths)}
    labels_by_id = _match_labels(read_line_labels(label_paths), sources.keys())

    rng = random.Random(seed)
    real = LineExamples.from_texts(
        text
        for volume_id, volume_labels in sorted(labels_by_id.items())
        for text in iter_real_texts(
            _read_labelled_volume(sources[volume_id], volume_labels), volume_labels, rng
        )
    )
    unlabelled_sources = [sources[key] for key in sorted(sources.keys() - labels_by_id.keys())]
    rendered_ids: list[str] = []
    rendered = LineExamples.from_texts(_render_sources(unlabelled_sources, rng, rendered_ids))
    if not (real or rendered):
        raise ModelError("there is nothing to train on: give TEI files, or volumes with labels")
    if unused_ids := sorted({source.id for source in unlabelled_sources} - set(rendered_ids)):
        warn_about_input(f"Not used, since neither labelled nor TEI: {format_examples(unused_ids)}")

    line_count = sum(int((part.type_masks > 0).sum()) for part in (real, rendered) if part)
    steps = steps or min(max(line_count // _LINES_PER_STEP, _MIN_STEPS), _MAX_STEPS)
    network = fit_network(rendered, real, TrainingConfig(steps, seed=seed), progress)
    model = LineModel(export_network(network), tuple(sorted([*labels_by_id, *rendered_ids])))
    if output is not None:
        model.save(output)
    return model


def _match_labels(
    labels: dict[str, VolumeLabels], volume_ids: Collection[str]
) -> dict[str, VolumeLabels]:
    """Key `labels` by the inputs' ids, which a spreadsheet may have altered in the table."""
    matched, unmatched = match_ids(labels, volume_ids)
    if unmatched:
        raise InputError(f"labelled volumes are not in the inputs: {format_examples(unmatched)}")
    labels_by_id: dict[str, VolumeLabels] = {}
    for entry, volume_id in matched.items():
        labels_by_id.setdefault(volume_id, {}).update(labels[entry])
    return labels_by_id


def _read_labelled_volume(source: Source, labels: VolumeLabels) -> Volume:
    """Read `source`, and check that it has every line that `labels` names."""
    with prefix_input_errors(source.path):
        volume = require_lines(read_source(source))
        line_counts = [text.count(b"\n") + 1 for text in volume.pages]
        for page, line in labels:
            if page >= len(line_counts) or line >= line_counts[page]:
                raise InputError(
                    f"line {line} of page {page} is labelled, but does not exist. "
                    "Both are counted from 0"
                )
    return volume


def _render_sources(
    sources: list[Source], rng: random.Random, rendered_ids: list[str]
) -> Iterator[LabelledText]:
    """Yield excerpts of the TEI files among `sources`, and append their ids to `rendered_ids`."""
    pool = TextPool(rng)
    for source in rng.sample(sources, len(sources)):
        if source.path.is_dir() or not {".xml", ".tei"} & set(source.path.suffixes):
            continue
        try:
            document = parse_tei(read_markup(InputFile.from_path(source.path)))
        except InputError:
            continue  # Other XML, such as ALTO. The caller reports it as unused.
        rendered_ids.append(source.id)
        yield from render_excerpts(document, pool, rng, _EXCERPTS_PER_BOOK)
