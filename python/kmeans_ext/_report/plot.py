"""Draw the clusters in two dimensions, and the evidence for K."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._base.extras import needs_extra
from .._base.text import one_line
from .._predictor import Predictor
from .plane import best_plane
from .sample import Labelled, label_and_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More dots than this only cover each other.
DRAWN_ROWS = 20_000
# The dots share this area, in square points, within these sizes for one dot.
INK, SMALLEST_DOT, LARGEST_DOT = 40_000, 3, 28
CENTER_INK = 2000
# With more clusters, numbers on the centres would hide the rows.
MOST_NUMBERED = 40
# The strong colours of the palette; with no more clusters than these there is a legend.
MOST_IN_LEGEND = 10
# Picking colours compares all pairs of centres; past this many, single clusters are specks anyway.
MOST_CONTRASTED = 2000
# An axis is named after this many columns at most, each with this share of it at least.
NAMED_COLUMNS, NAMED_SHARE = 3, 0.1
LONGEST_NAME = 20
# Scores that run past this K get a logarithmic axis, since the low values of K matter most.
LINEAR_K = 40


class View(NamedTuple):
    """Rows and centres as x and y."""

    rows: Float64s
    centers: Float64s
    x_label: str
    y_label: str


def plot_clusters(
    predictor: Predictor, data: Any, ax: "Axes | None", scores: Mapping[int, float] | None
) -> "Axes":
    with needs_extra("plot", "plot"):
        from matplotlib import pyplot, ticker
        from matplotlib.axes import Axes
        from mpl_toolkits.axes_grid1 import make_axes_locatable  # type: ignore[import-untyped]

    if not isinstance(ax, Axes | None):
        raise TypeError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}")
    sample = label_and_sample(predictor, data, DRAWN_ROWS)
    view = _view(predictor, sample)
    beside = None
    if ax is None:
        figure = pyplot.figure(figsize=(10.5 if scores else 7.5, 5.5), layout="constrained")
        grid = figure.add_gridspec(1, 3)
        ax = figure.add_subplot(grid[:2] if scores else grid[:])
        beside = figure.add_subplot(grid[2]) if scores else None
    elif scores:
        beside = make_axes_locatable(ax).append_axes("right", size="45%", pad=0.7)
    _draw_clusters(ax, view, sample)
    if predictor.centers.shape[1] == 1:
        ax.yaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    if scores and beside:
        _draw_scores(beside, scores, predictor.k)
    return ax


def _view(predictor: Predictor, sample: Labelled) -> View:
    centers = predictor.centers.astype(np.float64)
    n_columns = centers.shape[1]
    plane = np.eye(n_columns) if n_columns <= 2 else best_plane(sample.values, centers)
    rows, centers = sample.values @ plane, centers @ plane
    labels = [_axis_label(predictor, axis) for axis in plane.T]
    if n_columns > 1:
        return View(rows, centers, *labels)
    heights = sample.labels + np.random.default_rng(0).uniform(-0.35, 0.35, len(rows))
    return View(np.c_[rows, heights], np.c_[centers, np.arange(predictor.k)], labels[0], "cluster")


def _axis_label(predictor: Predictor, axis: Float64s) -> str:
    shares: dict[Hashable, float]
    if predictor.encoder is None:
        shares = {f"column {at}": axis[at] ** 2 for at in np.flatnonzero(axis**2 >= NAMED_SHARE)}
    else:
        shares = {name: (axis[span] ** 2).sum() for name, span in predictor.encoder.spans.items()}
    main = sorted((n for n in shares if shares[n] >= NAMED_SHARE), key=lambda n: -shares[n])
    names = ", ".join(one_line(name, LONGEST_NAME) for name in main[:NAMED_COLUMNS])
    if len(axis) > 2:
        return f"projection, led by {names}" if names else "projection of many columns"
    return names if predictor.encoder is None else f"{names} (encoded)"


def _draw_clusters(ax: "Axes", view: View, sample: Labelled) -> None:
    k, n_rows, n_drawn = len(view.centers), int(sample.sizes.sum()), len(view.rows)
    colors = _colors(view.centers)
    # Shuffled, so that sorted data does not put its last cluster on top of the others.
    order = np.random.default_rng(0).permutation(n_drawn)
    size = np.clip(INK / n_drawn, SMALLEST_DOT, LARGEST_DOT)
    x, y = view.rows[order].T
    ax.scatter(x, y, s=size, c=colors[sample.labels[order]], alpha=0.7, lw=0, rasterized=True)

    x, y = view.centers.T
    ax.scatter(x, y, s=np.clip(CENTER_INK / k, 1, LARGEST_DOT / 2), c="black", lw=0)
    if k <= MOST_NUMBERED:
        for cluster in reversed(range(k)):  # where badges overlap, the lower number is on top
            badge = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": colors[cluster], "lw": 1.5}
            ax.annotate(
                str(cluster), (x[cluster], y[cluster]), ha="center", va="center", size=8,
                color="black", bbox=badge,
            )  # fmt: skip
    if k <= MOST_IN_LEGEND:
        _draw_legend(ax, colors, sample.sizes)
    shown = f" ({n_drawn:,} shown)" if n_drawn < n_rows else ""
    ax.set_title(f"K = {k:,}, {n_rows:,} rows{shown}")
    ax.set_xlabel(view.x_label, parse_math=False, usetex=False)
    ax.set_ylabel(view.y_label, parse_math=False, usetex=False)


def _draw_legend(ax: "Axes", colors: Float64s, sizes: Int64s) -> None:
    from matplotlib.lines import Line2D

    marks = [Line2D([], [], ls="", marker="o", color=color) for color in colors]
    texts = [f"{cluster}: {size:,}" for cluster, size in enumerate(sizes.tolist())]
    ax.legend(
        marks, texts, title="cluster: rows", loc="best", fontsize="small", title_fontsize="small"
    )


def _colors(centers: Float64s) -> Float64s:
    """A colour for each cluster: once all are used, the one whose nearest use is farthest off."""
    from matplotlib import colormaps

    shades = colormaps["tab20"](np.arange(20))
    palette: Float64s = np.concatenate([shades[::2], shades[1::2]])
    chosen = np.arange(len(centers)) % len(palette)
    if len(palette) < len(centers) <= MOST_CONTRASTED:
        places = centers / np.maximum(np.ptp(centers, axis=0), np.finfo(float).tiny ** 0.5)
        nearest_use = np.full((len(palette), len(centers)), np.inf)
        for cluster, place in enumerate(places):
            chosen[cluster] = nearest_use[:, cluster].argmax()
            gaps = nearest_use[chosen[cluster]]
            np.minimum(gaps, np.hypot(*(places - place).T), out=gaps)
    return palette[chosen]


def _draw_scores(ax: "Axes", scores: Mapping[int, float], k: int) -> None:
    from matplotlib import ticker

    tried = sorted(scores)
    ax.plot(tried, [scores[one] for one in tried], ".-", color="0.4", lw=1)
    if k in scores:
        ax.plot(k, scores[k], "o", color="tab:red")
    if tried[-1] > max(LINEAR_K, 10 * tried[0]):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(title=f"Evidence for K = {k:,}", xlabel="K", ylabel="score (higher is better)")
