"""Render charts as SVG data URLs."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from genremap.core.array_types import FloatArray
from genremap.core.genres import BROAD_GENRES
from genremap.pages.maps.rendering import BROAD_COLORS

_apply_style = rc_context(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "figure.constrained_layout.use": True,
        "svg.hashsalt": "genremap",  # makes element ids, and so the report, deterministic
    }
)


@_apply_style
def render_timeline_chart(years: list[int], page_counts: FloatArray) -> str:
    """Plot page counts and shares by year (Underwood 2015, figure 5.3).

    `years` are consecutive, and `page_counts` has the shape (years, BROAD_GENRES).
    """
    figure = Figure((11, 3.6))
    count_axes, share_axes = figure.subplots(1, 2)
    # Each year is drawn as an interval, so that a single year has a visible width.
    edges = np.arange(years[0], years[-1] + 2) - 0.5
    shares = page_counts / np.maximum(page_counts.sum(axis=1, keepdims=True), 1e-9)
    tops = shares.cumsum(axis=1)
    for index, genre in enumerate(BROAD_GENRES):
        color, top = BROAD_COLORS[genre], tops[:, index]
        baseline = top - shares[:, index]
        share_axes.stairs(top, edges, baseline=baseline, fill=True, color=color, label=genre)
        if genre != "nonfiction":
            count_axes.stairs(page_counts[:, index], edges, baseline=None, color=color, linewidth=2)
    share_axes.set(title="Share of pages", ylim=(0, 1))
    share_axes.yaxis.set_major_formatter(PercentFormatter(1))
    count_axes.set(title="Pages a year, without nonfiction")
    count_axes.set_ylim(0, max(1.05 * page_counts[:, 1:].max(), 1))
    count_axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    count_axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    for axes in (count_axes, share_axes):
        axes.set_xlim(edges[0], edges[-1])
        locator = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.0f}"))
    figure.legend(loc="outside lower center", ncols=len(BROAD_GENRES), frameon=False)
    return _encode_data_url(figure)


@_apply_style
def render_curves_chart(
    curves: Mapping[str, tuple[FloatArray, FloatArray, tuple[float, float] | None]],
) -> str:
    """Plot precision against recall for each genre (Underwood 2015, figures 5.4 and 5.5).

    Each value of `curves` is precision, recall, and an optional (precision, recall) to mark.
    """
    figure = Figure((11, 3))
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for axes, (genre, (precision, recall, point)) in zip(panels, curves.items(), strict=True):
        is_defined = recall > 0
        color = BROAD_COLORS[genre]
        axes.plot(recall[is_defined], precision[is_defined], ".-", color=color, markersize=4)
        if point:
            axes.plot(*point[::-1], "ko", markersize=10, fillstyle="none", markeredgewidth=1.8)
        axes.set(title=genre.capitalize(), xlabel="Recall", xlim=(0, 1.04))
        axes.grid(color="#eeeeee")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_ylabel("Precision")
    return _encode_data_url(figure)


def _encode_data_url(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
