"""A stand-in for scikit-learn's MiniBatchKMeans."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import _fit_context
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from .._base.arrays import Float64s, Int64s
from .._clustering import Clustering
from .._fit import Settings, fit, starter
from .._refine.lloyd import lloyd
from .._rows import inputs
from .._rows.points import Points
from .._update import update
from ._base import BaseKMeans, checked_weights, float_dtype

BLIND_STARTS = 3  # as in scikit-learn
# `fit` takes in several batches at a time, up to this many rows, since an update has fixed costs.
ROUND_ROWS = 2**14
FIRST_BATCH_TOL = 1e-3


class MiniBatchKMeans(BaseKMeans):
    """k-means on a stream, with the interface of `sklearn.cluster.MiniBatchKMeans`.

    It is `Clustering.update` on each batch, so batches may come sorted by group.

    Parameters
    ----------
    n_clusters, init, n_init, random_state, verbose
        As for `KMeans`, but a random or callable start is made three times.
    max_iter : int
        The most passes that `fit` makes, counted in rows drawn.
    batch_size : int
        The rows in a step of `fit`.
    compute_labels : bool
        Whether to set `labels_` and `inertia_` for the rows that were last given.
    tol : float
        `fit` stops when a step's squared shift of the centres is below this share of the columns'
        mean variance. 0 turns that off.
    max_no_improvement : int or None
        `fit` stops after this many steps that do not lower the smoothed inertia.
    init_size : int or None
        The rows that the start is chosen on; by default three batches.
    reassignment_ratio : float
        Has no effect: a centre moves whenever that lowers the inertia.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_steps_, n_features_in_, feature_names_in_
        As in scikit-learn.
    n_clusters_, k_scores_
        As for `KMeans`.

    Examples
    --------
    >>> from kmeans_ext.sklearn import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, random_state=0).partial_fit([[0], [1], [2]])
    >>> sorted(model.partial_fit([[90], [92]]).cluster_centers_[:, 0].tolist())
    [1.0, 91.0]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKMeans._parameter_constraints,
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [Interval(Integral, 1, None, closed="left"), None],
        "reassignment_ratio": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    @_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X from random batches of them. `y` is ignored."""
        X = self._checked(X, reset=True)
        self._settle_sizes(X)
        points = inputs.as_points(X, checked_weights(sample_weight, X))
        if not points.is_sound():
            points.refuse_values()
        random_state = check_random_state(self.random_state)
        rng = np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
        sample = points.take(_start_rows(points, self._init_size, rng))
        start = partial(lloyd, max_iter=0, tol=0)
        self._model = self._best_run(
            sample.values, _as_draws(sample.weights), random_state, start, final=True
        )
        self._follow_batches(points, sample, rng)
        self._take_centers(self._model)
        self.n_iter_ = math.ceil(self.n_steps_ * self._batch_size / points.n_rows)
        if self.compute_labels:
            labels, distances = self._model.nearest(points.values)
            self._take_labels(labels)
            weights = 1 if points.weights is None else points.weights
            self.inertia_ = float((weights * distances**2).sum())
        return self

    @_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in one batch. The first must have at least `n_clusters` rows. `y` is ignored."""
        started = hasattr(self, "cluster_centers_")
        X = X if started and self._is_plain(X) else self._checked(X, reset=not started)
        weights, refine = (
            checked_weights(sample_weight, X),
            partial(lloyd, max_iter=int(self.max_iter), tol=FIRST_BATCH_TOL),
        )
        if not started:
            self._settle_sizes(X)
            model = self._best_run(X, weights, check_random_state(self.random_state), refine)
            inertia = model.inertia
        elif self._centers_were_set():
            self.n_clusters_ = len(self.cluster_centers_)
            settings = Settings(weights, progress=False, dtype=float_dtype(X))
            model = fit(X, starter(None, self.cluster_centers_, None), refine, settings)[0]
            inertia = model.inertia
        else:
            record, labels, inertia = update(self._model._record, X, weights)
            model = Clustering(record, labels)
        self._model, self.n_steps_ = Clustering(model._record), getattr(self, "n_steps_", 0) + 1
        self._take_centers(model)
        if self.compute_labels:
            self._take_labels(model.labels)
            self.inertia_ = inertia
        return self

    def _centers_were_set(self) -> bool:
        """People replace or edit `cluster_centers_` to go on from there."""
        model = getattr(self, "_model", None)
        return model is None or not np.array_equal(self.cluster_centers_[: model.k], model.centers)

    def _settle_sizes(self, X: Any) -> None:
        self._check_against(X, BLIND_STARTS)
        k = 1 if self.n_clusters == "auto" else int(self.n_clusters)
        self._batch_size = min(int(self.batch_size), X.shape[0])
        size = 3 * self._batch_size if self.init_size is None else int(self.init_size)
        if self.init_size is not None and size < k:
            message = f"init_size={size} should be larger than n_clusters={k}; using 3 x n_clusters"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        self._init_size = min(size if size >= k else 3 * k, X.shape[0])

    def _follow_batches(self, points: Points, sample: Points, rng: np.random.Generator) -> None:
        n, size = points.n_rows, self._batch_size
        most_steps = int(self.max_iter) * n // size
        least_shift = (
            self.tol and self.tol * sample.read(np.arange(sample.n_rows)).var(axis=0).mean()
        )
        smoothing, smoothed, lowest, n_stalled = min(1, 2 * size / (n + 1)), None, math.inf, 0
        self.n_steps_, record = 0, self._model._record
        for n_steps, rows in _rounds(points, size, most_steps, rng):
            batches, old = points.take(rows).values, record.predictor
            inertias = old.squared_errors(batches).reshape(n_steps, size).mean(axis=1)
            record = update(record, batches, None).record
            self._model, self.n_steps_ = Clustering(record), self.n_steps_ + n_steps
            for inertia in inertias:
                smoothed = (
                    inertia if smoothed is None else smoothed + smoothing * (inertia - smoothed)
                )
                lowest, n_stalled = min(lowest, smoothed), 0 if smoothed < lowest else n_stalled + 1
            self._say(f"Minibatch step {self.n_steps_}/{most_steps}: smoothed inertia {smoothed}")
            shift = math.inf
            if record.predictor.k == old.k and self.n_steps_ > 1:
                shift = np.square((record.predictor.centers - old.centers) / n_steps).sum()
            if shift < least_shift:
                return self._say(f"Converged (small centers change) at step {self.n_steps_}")
            if self.max_no_improvement is not None and n_stalled >= max(self.max_no_improvement, 1):
                return self._say(
                    f"Converged (lack of improvement in inertia) at step {self.n_steps_}"
                )

    def _say(self, line: str) -> None:
        if self.verbose:
            print(line)


def _start_rows(points: Points, count: int, rng: np.random.Generator) -> Int64s:
    """Distinct rows; those that have weight come first."""
    if points.weights is None or np.count_nonzero(points.weights) < count:
        chosen = rng.choice(points.n_rows, count, replace=False)
        if points.weights is not None:
            chosen = np.union1d(chosen, np.flatnonzero(points.weights))
        return np.sort(chosen)
    return np.sort(rng.choice(np.flatnonzero(points.weights), count, replace=False))


def _as_draws(weights: Float64s | None) -> Float64s | None:
    """Batches are drawn by weight, and each of their rows then counts once. So must these."""
    return None if weights is None else weights / (weights.mean() or 1)


def _rounds(
    points: Points, size: int, most_steps: int, rng: np.random.Generator
) -> Iterator[tuple[int, Int64s]]:
    """A growing number of batches at a time, of rows that are drawn by weight."""
    n, done = points.n_rows, 0
    running: Float64s | None = None if points.weights is None else points.weights.cumsum()
    while done < most_steps:
        n_steps = min(max(done, 1), max(1, min(ROUND_ROWS, n) // size), most_steps - done)
        chances = rng.random(n_steps * size)
        places = (
            chances * n if running is None else running.searchsorted(chances * running[-1], "right")
        )
        yield n_steps, np.minimum(places.astype(np.int64), n - 1)
        done += n_steps
