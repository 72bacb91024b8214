"""A stand-in for scikit-learn's KMeans."""

import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
    _fit_context,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .._api import DEFAULT_TOL
from .._base.arrays import Float64s, Floats, Int32s
from .._base.progress import Step
from .._clustering import Clustering
from .._fit import Settings, fit, starter
from .._predictor import Predictor
from .._refine.lloyd import Refined, lloyd
from .._rows import inputs
from .._rows.source import RowSource

# The engine reads these as they are. Anything else is converted to the first.
READABLE = [np.dtype(code) for code in "dfe" + np.typecodes["AllInteger"]]
# What n_init="auto" means in scikit-learn for a random or callable start.
BLIND_STARTS = 10


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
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
        "n_clusters": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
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
        self._check_against(X)
        runs = self._runs(X, _checked_weights(sample_weight, X))
        best = next(runs)
        self.k_scores_ = best.k_scores and dict(best.k_scores)
        self.n_clusters_ = best.k if self.n_clusters == "auto" else int(self.n_clusters)
        for run in runs:
            best = run if run.inertia < best.inertia else best
        if best.k < self.n_clusters_:
            warnings.warn(
                f"Number of distinct clusters ({best.k}) found smaller than n_clusters "
                f"({self.n_clusters_}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        # Spare rows repeat earlier centres. Ties go to the lowest number, so they get no rows.
        repeated = best.centers[np.arange(self.n_clusters_) % best.k]
        self.cluster_centers_: Floats = repeated.astype(_float_dtype(X), copy=False)
        self.labels_: Int32s = best.labels
        self.labels_.flags.writeable = True  # nothing else keeps them
        self.inertia_, self.n_iter_ = best.inertia, best.n_iter
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Int32s:
        """Fit, and return `labels_`."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Int32s:
        """Each row's nearest centre."""
        predictor, X = self._prepare(X)
        labels: Int32s = predictor.labels(X)
        return labels

    def transform(self, X: Any) -> Floats:
        """Each row's distance to each centre."""
        predictor, X = self._prepare(X)
        dtype = np.result_type(_float_dtype(X), _float_dtype(predictor.centers))
        distances: Floats = predictor.distances(X, dtype)
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        predictor, X = self._prepare(X)
        weights, squared = _checked_weights(sample_weight, X), predictor.squared_errors(X)
        return -float((squared if weights is None else squared * weights).sum())

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Any:
        # The engine finds NaN and infinity in passing, and checks sparse indices before use.
        return validate_data(
            self, X, reset=reset, accept_sparse=True, dtype=READABLE, ensure_all_finite=False
        )

    def _check_against(self, X: Any) -> None:
        """Refuse or warn of parameters that do not go together, and settle the number of runs."""
        named = isinstance(self.init, str)
        if isinstance(self.n_clusters, str):
            if not named:
                raise ValueError('n_clusters="auto" needs init="k-means++" or init="random"')
        elif X.shape[0] < self.n_clusters:
            raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={self.n_clusters}.")
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster, and is ignored."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        blind = self.init == "random" if named else callable(self.init)
        self._n_init = (BLIND_STARTS if blind else 1) if self.n_init == "auto" else int(self.n_init)
        if self._n_init > 1 and not (named or blind):
            message = (
                "Explicit initial center position passed: performing only one init, "
                f"since all n_init={self.n_init} runs would be the same."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            self._n_init = 1

    def _runs(self, X: Any, weights: Float64s | None) -> Iterator[Clustering]:
        """Each run's result. If K is to be found, the first run finds it for all."""
        random_state = check_random_state(self.random_state)
        k = None if self.n_clusters == "auto" else int(self.n_clusters)
        for _ in range(self._n_init):
            start = self._start(X, random_state)
            rng = np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
            model = self._run(X, weights, k, start, rng)
            if self.verbose:
                self._print_end(model)
            k = k or model.k
            yield model

    def _start(self, X: Any, random_state: np.random.RandomState) -> Any:
        """The engine's name for the start, or its centres."""
        start = self.init
        if isinstance(start, str):
            return "auto" if (start, self.n_init) == ("k-means++", "auto") else str(start)
        dtype = _float_dtype(X)
        if callable(start):
            rows = inputs.as_points(X).values  # sparse rows arrive as checked CSR
            start = start(
                rows.astype(dtype, copy=False), self.n_clusters, random_state=random_state
            )
        centers = check_array(start, accept_sparse=True, dtype=dtype, input_name="init")
        mismatch = f"The shape of the initial centers {centers.shape} does not match the number of"
        if centers.shape[0] != self.n_clusters:
            raise ValueError(f"{mismatch} clusters {self.n_clusters}.")
        if centers.shape[1] != X.shape[1]:
            raise ValueError(f"{mismatch} features of the data {X.shape[1]}.")
        return inputs.as_start(centers, X.shape[1], cosine=False)

    def _run(
        self, X: Any, weights: Float64s | None, k: int | None, start: Any, rng: np.random.Generator
    ) -> Clustering:
        # Not through `cluster`, whose dtypes and warning of too few clusters are its own.
        progress = _print_step if self.verbose else False
        settings = Settings(weights, progress=progress, dtype=_float_dtype(X))
        return fit(X, starter(k, start, rng), self._refine, settings)[0]

    def _refine(self, source: RowSource, start: Float64s) -> Refined:
        refined = lloyd(source, start, int(self.max_iter), float(self.tol))
        if refined.converged and np.array_equal(refined.centers, start):
            return refined._replace(n_iter=1)  # as scikit-learn counts a start that never moves
        return refined

    def _print_end(self, model: Clustering) -> None:
        print(f"Iteration {model.n_iter}, inertia {model.inertia}.")
        if not model.converged:
            print("Stopped at max_iter.")
        elif self.tol == 0:
            print("Reached strict convergence: no label changed.")
        else:
            print(f"Converged: the gain from the last center shift is within tolerance {self.tol}.")

    def _prepare(self, X: Any) -> tuple[Predictor, Any]:
        if not self._is_plain(X):
            check_is_fitted(self, "cluster_centers_")
            X = self._checked(X, reset=False)
        # Read afresh in each call, because people replace and edit cluster_centers_.
        centers = np.asarray(self.cluster_centers_)
        if centers.shape[1:] != X.shape[1:] or not len(centers):
            raise ValueError(
                f"X has {X.shape[1]} features, but cluster_centers_ has shape {centers.shape}"
            )
        return Predictor(centers), X

    def _is_plain(self, X: Any) -> bool:
        """Whether validation would pass X unchanged. It takes far longer than labelling a row."""
        state = vars(self)
        return (
            type(X) is np.ndarray
            and X.shape[1:] == (state.get("n_features_in_"),)
            and len(X) > 0
            and X.dtype in READABLE
            and "cluster_centers_" in state
            and "feature_names_in_" not in state
        )


def _float_dtype(X: Any) -> np.dtype[np.floating[Any]]:
    """scikit-learn keeps float32, and makes float64 of all else."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def _checked_weights(sample_weight: Any, X: Any) -> Float64s | None:
    if sample_weight is None:
        return None
    weights: Float64s = _check_sample_weight(sample_weight, X, dtype=np.float64)
    return weights


def _print_step(step: Step) -> None:
    if step.phase == "iterating":
        print("Initialization complete.\n" * (step.done == 1) + f"Iteration {step.done} done.")
