"""Write the self-contained HTML reports on a collection's maps and on a cross-validation."""

import heapq
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from genremap.batch.run_tables import read_failures, read_skipped
from genremap.core.arguments import Paths, normalize_paths
from genremap.core.array_types import FloatArray
from genremap.core.errors import Failure
from genremap.core.genres import (
    BIOGRAPHY,
    BROAD_GENRES,
    CODES_BY_GENRE,
    CORPUS_GENRES,
    GENRE_BY_CODE,
)
from genremap.core.messages import ProgressCallback, ignore_progress
from genremap.core.numerals import MAX_YEAR
from genremap.corpus.selection.filtering import (
    FilterCriteria,
    ThresholdCriterion,
    UnreachablePrecisionError,
)
from genremap.corpus.selection.precision_estimation import (
    PrecisionCurve,
    PrecisionEstimate,
    estimate_precision_curve,
    load_out_of_fold_results,
)
from genremap.io.outputs import (
    HTML_REPORT,
    check_output_file,
    write_bytes_atomically,
)
from genremap.metrics.accuracy import UNITS
from genremap.pages.maps.collection import MapSummary, read_collection, require_maps
from genremap.pages.maps.loader import MapInputs, MapSource, normalize_map_inputs
from genremap.pages.maps.map_data import find_main_genre
from genremap.pages.maps.rendering import BROAD_COLORS, render_html_legend, render_html_strip
from genremap.pages.maps.serialization import find_map_files
from genremap.report.charts import render_curves_chart, render_timeline_chart

if TYPE_CHECKING:
    from genremap.training.evaluation.cross_validation import CrossValidation

_MAX_STRIPS = 1000
_MAX_TABLE_ROWS = 200
_LEAST_CONFIDENT_COUNT = 10
_MOVING_AVERAGE_YEARS = 5


_WORST_VOLUME_COUNT = 20


class _OperatingPoint(NamedTuple):
    """The corpus of one genre that the report's threshold or precision would select."""

    genre: str
    curve: PrecisionCurve
    estimate: PrecisionEstimate
    volume_count: int
    error: str | None  # why the requested precision cannot be promised

    @property
    def marker(self) -> tuple[float, float] | None:
        """The precision and recall to mark on the curve. An empty corpus has neither."""
        is_defined = self.volume_count and not self.error
        return (self.estimate.precision, self.estimate.recall) if is_defined else None

    @property
    def note(self) -> str:
        """Why the lower bound is far below the expected precision, or an empty string."""
        return self.estimate.explain_low_bound(self.volume_count) if self.volume_count else ""


def write_report(
    maps: MapInputs,
    output: str | Path,
    *,
    threshold: float | None = None,
    precision: float | None = None,
    model: Paths = (),
    progress: ProgressCallback = ignore_progress,
) -> list[Failure]:
    """Write the report on `maps`, which are paths or VolumeMap objects. Return unusable maps.

    `threshold`, `precision` and `model` are as for `build_corpus`.
    """
    sources, criterion = normalize_map_inputs(maps), ThresholdCriterion(threshold, precision)
    output_path = check_output_file(output, HTML_REPORT, sources)
    collection = read_collection(sources, progress)
    directories = _find_run_directories(sources)
    run_failures = [failure for path in directories for failure in read_failures(path)]
    if not run_failures:
        require_maps(collection, sources)
    all_volumes = sorted(collection.volumes.values(), key=lambda volume: volume.id)
    volumes = [volume for volume in all_volumes if not volume.out_of_scope]
    models = load_out_of_fold_results(volumes, normalize_paths(model))
    sampled = random.Random(0).sample(volumes, min(len(volumes), _MAX_STRIPS))
    dated = [volume for volume in volumes if 0 < (volume.year or 0) <= MAX_YEAR]
    points = [
        _find_operating_point(volumes, FilterCriteria(genre, criterion), curve)
        for genre in CORPUS_GENRES
        if (curve := estimate_precision_curve(volumes, genre, models))
    ]
    curves = {
        point.genre: (point.curve.precision, point.curve.recall, point.marker) for point in points
    }
    _write_page(
        "collection.html",
        output_path,
        volume_count=len(volumes),
        models=Counter(volume.model_name or "Underwood's published maps" for volume in all_volumes),
        page_counts={
            genre: sum(volume.count_pages(genre) for volume in volumes) for genre in BROAD_GENRES
        },
        dated_count=len(dated),
        timeline=render_timeline_chart(*compute_pages_by_year(dated)) if dated else None,
        operating_points=points,
        curves=render_curves_chart(curves) if curves else None,
        sampled_volumes=sorted(sampled, key=lambda volume: (volume.year or MAX_YEAR, volume.id)),
        least_confident=heapq.nsmallest(
            _LEAST_CONFIDENT_COUNT, volumes, lambda volume: volume.confidence["overall"]
        ),
        out_of_scope=[volume for volume in all_volumes if volume.out_of_scope],
        failures=collection.failures + run_failures,
        mapped_ids=collection.volumes,
        skipped_files=[item for path in directories for item in read_skipped(path)],
        max_rows=_MAX_TABLE_ROWS,
    )
    return collection.failures


def compute_pages_by_year(volumes: Sequence[MapSummary]) -> tuple[list[int], FloatArray]:
    """Return the years that the dated `volumes` span, and moving averages by BROAD_GENRES."""
    volume_years = np.array([volume.year for volume in volumes])
    years = list(range(volume_years.min(), volume_years.max() + 1))
    counts = np.zeros((len(years), len(BROAD_GENRES)))
    np.add.at(counts, volume_years - years[0], [volume.broad_page_counts for volume in volumes])
    radius = _MOVING_AVERAGE_YEARS // 2
    windows = (counts[max(index - radius, 0) : index + radius + 1] for index in range(len(years)))
    return years, np.array([window.mean(axis=0) for window in windows])


def _find_operating_point(
    volumes: Sequence[MapSummary], criteria: FilterCriteria, curve: PrecisionCurve
) -> _OperatingPoint:
    genre, message = criteria.genre, None
    try:
        threshold = criteria.threshold_criterion.resolve_threshold(curve, genre)
    except UnreachablePrecisionError as error:
        threshold, message = curve.max_precision_estimate.threshold, str(error)
    count = sum(not criteria.get_genre_exclusion_reason(volume, threshold) for volume in volumes)
    return _OperatingPoint(genre, curve, curve.get_estimate(threshold), count, message)


def _find_run_directories(sources: list[MapSource]) -> list[Path]:
    """Return the directories in `sources` that may have the tables of a `classify` run."""
    roots = (source for source in sources if isinstance(source, Path) and source.is_dir())
    tables = (table for root in roots for table in find_map_files(root, (".tsv",)))
    return list(dict.fromkeys(table.parent.resolve() for table in tables))


def write_validation_report(result: "CrossValidation", output: str | Path) -> None:
    """Write confusion matrices, the worst volumes and, if confidence was evaluated, its curves."""
    path = check_output_file(output, HTML_REPORT)
    accuracy, evaluation = result.accuracy, result.confidence
    confusion_by_id = dict(zip(accuracy.ids, accuracy.confusions["words"], strict=True))
    worst_rows = accuracy.to_frame().head(_WORST_VOLUME_COUNT).itertuples()
    curves = evaluation and {
        genre: (*evaluation.compute_curve(genre), None) for genre in CORPUS_GENRES
    }
    _write_page(
        "validation.html",
        path,
        result=result,
        genres=BROAD_GENRES,
        units=UNITS,
        curves=curves and render_curves_chart(curves),
        worst_volumes=[
            (row, confusion_by_id[str(row.Index)]) for row in worst_rows if row.wrong_words
        ],
    )


def _serialize_volume(volume: MapSummary) -> dict[str, Any]:
    """Return the fields by which the table of volumes is searched, filtered and sorted."""
    record, main_genres = volume.record, [GENRE_BY_CODE[find_main_genre(volume.genres)]]
    # Biography is a subset of nonfiction, so a volume can have both as its main genre.
    is_mostly_biography = 2 * volume.count_pages(BIOGRAPHY) > volume.count_pages("nonfiction")
    if main_genres == ["nonfiction"] and is_mostly_biography:
        main_genres.append(BIOGRAPHY)
    texts = (record.title, record.author, volume.id, str(volume.year or ""), *main_genres)
    return {
        "title": record.title or volume.id,
        "text": " ".join(texts),
        "year": volume.year,
        "pageCount": len(volume),
        "mainGenres": main_genres,
        "pageGenres": [genre for genre in CODES_BY_GENRE if volume.count_pages(genre)],
        "confidence": round(volume.confidence["overall"].probability, 2),
    }


def _write_page(template_name: str, path: Path, **values: Any) -> None:
    """Render the template with `values` to `path`, which has passed the output guard.

    All values are escaped, except markup that genremap generates.
    """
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
        serialize_volume=_serialize_volume,
        strip=lambda genres: Markup(render_html_strip(genres)),
    )
    page = environment.get_template(template_name).render(
        zip=zip,
        colors=BROAD_COLORS,
        genre_names=list(CODES_BY_GENRE),
        legend=Markup(render_html_legend()),
        **values,
    )
    write_bytes_atomically(path, page.encode(errors="replace"), HTML_REPORT)
