"""A stand-in for scikit-learn's KMeans."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import _fit_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from .._api import DEFAULT_TOL
from .._base.arrays import Float64s
from .._base.progress import Progress, Step
from .._clustering import Clustering
from .._refine.lloyd import Refined, lloyd
from .._rows.source import RowSource
from ._base import BaseKMeans, checked_weights

BLIND_STARTS = 10  # as in scikit-learn


class KMeans(BaseKMeans):
    """Exact k-means with the interface of `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int or "auto"
        The number of clusters; "auto" finds it.
    init : "k-means++", "random", array-like or callable
        A callable is called as ``init(X, n_clusters, random_state=random_state)``.
    n_init : int or "auto"
        The number of plain runs, of which the best is kept. "auto" makes one search for a better
        optimum from "k-means++", ten runs from "random" or a callable, and one from an array.
    max_iter : int
        The most iterations in a run.
    tol : float
        Stop when an iteration lowers inertia by less than this share.
    verbose : int
        Print each run's progress.
    random_state : int, RandomState or None
        None draws from NumPy's global generator.
    copy_x : bool
        Has no effect: X is never written to.
    algorithm : "lloyd" or "elkan"
        Has no effect: both name the same result.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    n_clusters_ : int
        The number of rows of `cluster_centers_`.
    k_scores_ : dict or None
        With ``n_clusters="auto"``, the score of each K tried; higher is better.

    Examples
    --------
    >>> from kmeans_ext.sklearn import KMeans
    >>> KMeans(2, random_state=0).fit_predict([[0, 0], [0, 1], [9, 9]]).tolist()
    [0, 0, 1]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKMeans._parameter_constraints,
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
    }

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = DEFAULT_TOL,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    @_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        X = self._checked(X, reset=True)
        self._check_against(X, BLIND_STARTS)
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster, and is ignored."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        weights, random_state = (
            checked_weights(sample_weight, X),
            check_random_state(self.random_state),
        )
        best = self._best_run(X, weights, random_state, self._refine)
        if best.k < self.n_clusters_:
            warnings.warn(
                f"Number of distinct clusters ({best.k}) found smaller than n_clusters "
                f"({self.n_clusters_}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._take_centers(best)
        self._take_labels(best.labels)
        self.inertia_, self.n_iter_ = best.inertia, best.n_iter
        return self

    def _progress(self) -> Progress:
        return _print_step if self.verbose else False

    def _refine(self, source: RowSource, start: Float64s) -> Refined:
        refined = lloyd(source, start, int(self.max_iter), float(self.tol))
        if refined.converged and np.array_equal(refined.centers, start):
            return refined._replace(n_iter=1)  # as scikit-learn counts a start that never moves
        return refined

    def _report_run(self, run: Clustering) -> None:
        if not self.verbose:
            return
        print(f"Iteration {run.n_iter}, inertia {run.inertia}.")
        if not run.converged:
            print("Stopped at max_iter.")
        elif self.tol == 0:
            print("Reached strict convergence: no label changed.")
        else:
            print(f"Converged: the gain from the last center shift is within tolerance {self.tol}.")


def _print_step(step: Step) -> None:
    if step.phase == "iterating":
        print("Initialization complete.\n" * (step.done == 1) + f"Iteration {step.done} done.")
