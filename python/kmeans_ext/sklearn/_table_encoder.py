"""The table Encoder as a scikit-learn transformer."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from .._base.arrays import Floats
from .._tables import Encoder
from .._tables.frames import Table


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn a dataframe or 2-D array of numbers, text, dates and blanks into points for k-means.

    The parameters are those of `kmeans_ext.Encoder`. An array's columns are named 0, 1, ...

    Attributes
    ----------
    encoder_ : Encoder
        The fitted encoder, with `left_out`, `spans` and `coordinates`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from kmeans_ext.sklearn import TableEncoder
    >>> TableEncoder().fit_transform(np.array([["cat", 4], ["dog", 25]], object)).shape
    (2, 2)
    """

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str | Iterable[Any]] | None = None,
        categorical: Iterable[Hashable] = (),
        ignore: Iterable[Hashable] = (),
        scale: bool = True,
        dims: int | None = None,
        column_weights: Mapping[Any, float] | None = None,
    ) -> None:
        self.kinds = kinds
        self.categorical = categorical
        self.ignore = ignore
        self.scale = scale
        self.dims = dims
        self.column_weights = column_weights

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"kinds": None} | state)  # 0.1.0 had no kinds

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the columns' kinds, scales and coordinates. `y` is ignored."""
        self.encoder_ = self._new_encoder().fit(self._fitting_table(X), sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """The same as `fit` and then `transform`, but faster."""
        encoder = self._new_encoder()
        points = encoder.fit_transform(self._fitting_table(X), sample_weight)
        self.encoder_ = encoder
        return points

    def transform(self, X: Any) -> Floats:
        """The rows as points: float32, or float64 if they hold unscaled numbers."""
        check_is_fitted(self, "encoder_")
        table = self._checked(X, reset=False)
        if Table(table).names != self._columns:  # scikit-learn then goes by position
            table = dict(zip(self._columns, np.asanyarray(table).T, strict=True))
        return self.encoder_.transform(table)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """A column's own name if it has one axis; else that name with _0, _1, ..."""
        check_is_fitted(self, "encoder_")
        given = _check_feature_names_in(self, input_features)
        name_of = dict(zip(self._columns, map(str, given), strict=True))
        names, taken = [], set(name_of.values())
        for column, span in self.encoder_.spans.items():
            width = span.stop - span.start
            for axis in range(width):
                name = name_of[column] if width == 1 else f"{name_of[column]}_{axis}"
                while width > 1 and name in taken:
                    name += "_"
                taken.add(name)
                names.append(name)
        return np.array(names or ["constant"], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"] if self.scale else ["float64"]
        return tags

    def _new_encoder(self) -> Encoder:
        return Encoder(
            kinds=self.kinds,
            categorical=self.categorical,
            ignore=self.ignore,
            scale=self.scale,
            dims=self.dims,
            column_weights=self.column_weights,
        )

    def _fitting_table(self, X: Any) -> Any:
        table = self._checked(X, reset=True)
        self._columns = Table(table).names
        return table

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A frame as it is, since its columns' types matter; anything else as a 2-D array."""
        if nw.dependencies.is_polars_lazyframe(X):
            X = X.collect()
        if not hasattr(X, "columns"):
            cells = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            X = X if np.ma.isMaskedArray(X) else cells  # masked cells are blanks
        return validate_data(self, X, reset=reset, skip_check_array=True)
