"""What the k-means estimators share."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_array
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .._base.arrays import Float64s, Floats, Int32s
from .._base.progress import Progress
from .._clustering import Clustering
from .._fit import Refiner, Settings, fit, starter
from .._predictor import Predictor
from .._rows import inputs

# The engine reads these as they are. Anything else is converted to the first.
READABLE = [np.dtype(code) for code in "dfe" + np.typecodes["AllInteger"]]


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    n_clusters: Any
    init: Any
    n_init: Any
    verbose: int
    cluster_centers_: Floats
    labels_: Int32s

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }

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
        dtype = np.result_type(float_dtype(X), float_dtype(predictor.centers))
        distances: Floats = predictor.distances(X, dtype)
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        predictor, X = self._prepare(X)
        weights, squared = checked_weights(sample_weight, X), predictor.squared_errors(X)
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

    def _check_against(self, X: Any, blind_starts: int) -> None:
        """Refuse or warn of parameters that do not go together, and settle the number of runs.

        With n_init="auto", a random or callable start is made `blind_starts` times.
        """
        named = isinstance(self.init, str)
        if isinstance(self.n_clusters, str):
            if not named:
                raise ValueError('n_clusters="auto" needs init="k-means++" or init="random"')
        elif X.shape[0] < self.n_clusters:
            raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={self.n_clusters}.")
        blind = self.init == "random" if named else callable(self.init)
        self._n_init = (blind_starts if blind else 1) if self.n_init == "auto" else int(self.n_init)
        if self._n_init > 1 and not (named or blind):
            message = (
                "Explicit initial center position passed: performing only one init, "
                f"since all n_init={self.n_init} runs would be the same."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            self._n_init = 1

    def _best_run(
        self,
        X: Any,
        weights: Float64s | None,
        random_state: np.random.RandomState,
        refine: Refiner,
        *,
        final: bool = False,
    ) -> Clustering:
        """If K is to be found, the first run finds it for all. With `final`, nothing iterates."""
        k, best = None if self.n_clusters == "auto" else int(self.n_clusters), None
        settings = Settings(weights, progress=self._progress(), dtype=float_dtype(X))
        for _ in range(self._n_init):
            start = self._start(X, random_state)
            rng = np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
            # Not through `cluster`, whose dtypes and warning of too few clusters are its own.
            run = fit(X, starter(k, start, rng, final=final), refine, settings)[0]
            self._report_run(run)
            if best is None:
                self.k_scores_, k = run.k_scores, k or run.k
            best = run if best is None or run.inertia < best.inertia else best
        assert best is not None
        self.n_clusters_ = k or best.k
        return best

    def _take_centers(self, model: Clustering) -> None:
        """Spare rows repeat earlier centres. Ties go to the lowest number, so they get no rows."""
        self.cluster_centers_ = model.centers[np.arange(self.n_clusters_) % model.k]

    def _take_labels(self, labels: Int32s) -> None:
        self.labels_ = labels
        self.labels_.flags.writeable = True  # nothing else keeps them

    def _progress(self) -> Progress:
        return False

    def _report_run(self, run: Clustering) -> None:
        pass

    def _start(self, X: Any, random_state: np.random.RandomState) -> Any:
        """The engine's name for the start, or its centres."""
        start = self.init
        if isinstance(start, str):
            return "auto" if (start, self.n_init) == ("k-means++", "auto") else str(start)
        dtype = float_dtype(X)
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


def float_dtype(X: Any) -> np.dtype[np.floating[Any]]:
    """scikit-learn keeps float32, and makes float64 of all else."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def checked_weights(sample_weight: Any, X: Any) -> Float64s | None:
    if sample_weight is None:
        return None
    weights: Float64s = _check_sample_weight(sample_weight, X, dtype=np.float64)
    return weights
