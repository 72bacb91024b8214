import dask.array as da
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import sparse

import kmeans_ext as km
from report.test_summary import shifted, topics

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(ax):
    """The places of the rows and of the centres, once the figure has rendered."""
    ax.figure.draw_without_rendering()
    return [np.asarray(dots.get_offsets()) for dots in ax.collections]


def test_two_columns_are_drawn_as_they_are_on_the_given_axes():
    rows = shifted()[:, :2]
    model, ax = km.cluster(rows, 3), Figure().add_subplot()
    assert model.plot(rows, ax=ax) is ax
    dots, centers = drawn(ax)
    np.testing.assert_array_equal(np.sort(dots, axis=0), np.sort(rows, axis=0))
    np.testing.assert_array_equal(centers, model.centers)
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize(
    ("rows", "metric"),
    [
        (shifted(), "euclidean"),
        (shifted() + 1e9, "euclidean"),
        (shifted() * 1e140, "euclidean"),
        (shifted() * 1e-100, "euclidean"),
        (shifted() * np.arange(1, 901)[:, None], "cosine"),
        (topics(), "euclidean"),
        (sparse.csr_matrix(topics() * np.arange(1, 601)[:, None]), "cosine"),
    ],
)
def test_three_clusters_keep_their_gaps_and_their_colours(rows, metric):
    model = km.cluster(rows, 3, metric=metric)
    ax = model.plot(rows)
    dots, centers = drawn(ax)
    np.testing.assert_allclose(
        np.linalg.norm(centers - centers[[1, 2, 0]], axis=1),
        np.linalg.norm(model.centers - model.centers[[1, 2, 0]], axis=1),
        rtol=1e-3,
    )
    nearest = np.linalg.norm(dots[:, None] - centers, axis=2).argmin(axis=1)
    colors = ax.collections[0].get_facecolors()
    assert len(np.unique(colors, axis=0)) == len(np.unique(np.c_[nearest, colors], axis=0)) == 3


def test_many_rows_are_sampled_with_their_rare_cluster():
    rows = np.random.default_rng(0).normal(size=(300_000, 2))
    rows[:7] += 300
    model = km.cluster(rows, init=[[0, 0], [300, 300]])
    for data in rows, da.from_array(rows, chunks=(100_000, 2)):
        dots, _ = drawn(model.plot(data))
        assert len(dots) < 25_000
        assert (dots[:, 0] > 100).sum() == 7


def test_neighbours_among_200_clusters_differ_in_colour():
    grid = np.indices((10, 20)).reshape(2, -1).T.astype(float)
    ax = km.cluster(grid, init=grid).plot(grid)
    dots, _ = drawn(ax)
    colors = ax.collections[0].get_facecolors()
    first, second = np.nonzero(np.linalg.norm(dots[:, None] - dots, axis=2) == 1)
    assert (colors[first] != colors[second]).any(axis=1).all()
    assert ax.get_legend() is None


@pytest.mark.parametrize("data", [np.arange(30.0), np.zeros((4, 5)), {"a": ["x"] * 3}, [[1, 2, 3]]])
def test_degenerate_data(data):
    model = km.cluster(data, 1)
    dots, centers = drawn(model.plot(data))
    assert np.isfinite(dots).all()
    assert (len(dots), len(centers)) == (model.sizes[0], 1)


def test_column_names_are_not_read_as_mathematics():
    names = [r"$\nonsense{$", "<b>\n$x$"]
    table = dict(zip(names, shifted().T[:2], strict=True))
    ax = km.cluster(table, 3).plot(table)
    drawn(ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == [r"$\nonsense{$ (encoded)", r"<b>\n$x$ (encoded)"]


@pytest.mark.parametrize("given", [False, True])
def test_evidence_is_drawn_only_when_k_was_chosen(given):
    rows = shifted()
    model = km.cluster(rows, 3)
    assert len(model.plot(rows).figure.axes) == 1
    model = km.cluster(rows, range(2, 5))
    scores = model.k_scores
    ax = model.plot(rows, Figure().add_subplot() if given else None)
    drawn(ax)
    curve, chosen = ax.figure.axes[1].lines
    assert dict(curve.get_xydata()) == scores
    assert chosen.get_xydata().tolist() == [[model.k, scores[model.k]]]


def test_bad_data_leaves_no_figure():
    rows = shifted()
    with pytest.raises(ValueError, match="has 2 columns"):
        km.cluster(rows, 3).plot(rows[:, :2])
    assert pyplot.get_fignums() == []
