"""The public Encoder."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.threads import thread_count
from .._rows.points import center_dtype
from .cells import Cells
from .columns import from_first_pickle
from .display import describe
from .fitting import Fitted, fit_as_array, fit_selection
from .frames import Source, Table
from .frames.table import as_rows
from .inputs import common_dtype, is_table
from .kinds import Coded, Number, Values
from .options import checked_options, row_weights
from .points import Layout
from .selection import select_columns
from .state import Arrays, json_name, read_state, write_state
from .text.spelling import Label

# An encoder that is merely echoed shows this many columns; `print` shows all.
ECHOED_COLUMNS = 40


class Encoder:
    """Turn a table into points whose distances suit k-means.

    Each column is read as the kind that it holds, and counts for more the more it says about the
    others. Each category gets coordinates that are solved from the other columns, so categories
    with similar rows lie close together. Print a fitted encoder to see how it read the table.

    Parameters
    ----------
    kinds : mapping of column name to kind, optional
        Overrules how columns are read. A kind is a name ("number", "date", "duration",
        "time of day", "category", "exact category", "bool", "ordered", "tags", "vector",
        "latitude", "longitude", "identifier" or "free text"), a date format such as "%d/%m/%Y",
        or a list of categories in order.
    categorical : column names
        Short for giving these columns the kind "category".
    ignore : column names
        Columns to leave out.
    scale : bool
        False leaves columns of numbers exactly as they are.
    dims : int, optional
        The most axes for a column of categories. 1 gives one number a category.
    column_weights : mapping of column name to number, optional
        Multiplies a column's coordinates: 2 doubles its distances, and 0 leaves it out. A column
        that is named here counts even if it is unrelated to the others.

    Examples
    --------
    >>> pets = {"name": ["Tom", "Kit", "Rex"], "kg": [4, 5, 25]}
    >>> km.Encoder(ignore=["name"]).fit(pets).left_out
    {'name': 'ignored'}
    >>> sizes = km.Encoder(kinds={"size": ["toy", "standard", "giant"]})
    >>> list(sizes.fit({"size": ["giant", "toy"]}).coordinates("size"))
    ['toy', 'standard', 'giant']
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
        self._options = checked_options(categorical, ignore, scale, dims, column_weights, kinds)
        self._fitted: Fitted | None = None

    def __copy__(self) -> Self:
        """A fit replaces these parts and never changes them, so a copy can share them."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """The saved format's plain state, so that a pickle names no other class of ours."""
        meta, arrays = self._plain_state()
        return {"meta": meta, "arrays": arrays}

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain = (state["meta"], state["arrays"]) if "meta" in state else from_first_pickle(state)
        self._options, self._fitted = read_state(*plain)

    def __repr__(self) -> str:
        return self._as_text(ECHOED_COLUMNS)

    def __str__(self) -> str:
        return self._as_text(None)

    @property
    def fitted(self) -> bool:
        """Whether `fit` has been called."""
        return self._fitted is not None

    @property
    def left_out(self) -> dict[Hashable, str]:
        """Each unused column's reason.

        That is "ignored", "all blank", "constant", "identifier" or "free text".
        """
        return dict(self._state.left_out)

    @property
    def spans(self) -> dict[Hashable, slice]:
        """Each used column's slice of the encoded columns."""
        return dict(self._layout.spans)

    @property
    def width(self) -> int:
        """The number of encoded columns. With no column in use there is one, of zeros."""
        return self._layout.width

    def fit(
        self, table: object, weights: ArrayLike | None = None, *, threads: int | None = None
    ) -> Self:
        """Learn the columns' kinds, scales and coordinates. A weight acts as a number of rows.

        Returns
        -------
        Encoder
            This one, fitted.

        Raises
        ------
        ValueError
            For a cell that cannot be read, or an option that names no column.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> km.Encoder().fit(pets).fitted
        True
        """
        self._fit(Table(table), weights, thread_count(threads))
        return self

    def transform(self, table: object, *, threads: int | None = None) -> NDArray[np.floating]:
        """The rows as points: float32, or float64 if it holds unscaled numbers.

        Columns are matched by name. An unseen category counts as a blank. One row may be given as
        a dict of its cells or as a pandas series.

        Returns
        -------
        array, rows x `width`

        Raises
        ------
        ValueError
            If the encoder is not fitted, a column is absent, a cell cannot be read, or far more
            of a column's categories are unseen than the fit gave reason to expect.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> len(km.Encoder().fit(pets).transform({"kind": ["dog"], "kg": [30]}))
        1
        """
        return self._place(table, thread_count(threads))[0]

    def fit_transform(
        self, table: object, weights: ArrayLike | None = None, *, threads: int | None = None
    ) -> NDArray[np.floating]:
        """The same as `fit` and then `transform`, but faster.

        Returns
        -------
        array, rows x `width`

        Raises
        ------
        ValueError
            As for `fit`.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> km.Encoder(dims=1).fit_transform(pets).shape
        (3, 2)
        """
        opened, threads = Table(table), thread_count(threads)
        values = self._fit_and_read(opened, weights, threads)
        return self._layout.write(values, opened.n_rows, threads)

    def coordinates(self, column: Hashable) -> dict[Label, NDArray[np.float32]]:
        """Each category of a column, in its commonest spelling, and its solved coordinates.

        Returns
        -------
        dict of category to float32 array

        Raises
        ------
        ValueError
            If the column is not in use, or holds no categories.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> list(km.Encoder().fit(pets).coordinates("kind"))
        ['cat', 'dog']
        """
        found = next((one for one in self._layout.columns if column in one.names), None)
        if isinstance(found, Coded):
            return dict(zip(found.vocabulary.labels, found.coordinates[1:].copy(), strict=True))
        if found is not None:
            raise ValueError(
                f"column {column!r} holds {found.kind.removesuffix('s')}s, not categories; "
                "name it in categorical= to solve it"
            )
        if column in self.left_out:
            raise ValueError(f"column {column!r} was left out: {self.left_out[column]}")
        raise ValueError(f"the fitted table had no column {column!r}")

    def to_state(self) -> tuple[dict[str, Any], Arrays]:
        """The fitted encoder as JSON data and numeric arrays.

        Returns
        -------
        dict, dict of name to array

        Raises
        ------
        ValueError
            If the encoder is not fitted.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> km.Encoder().fit(pets).to_state()[0]["scale"]
        True
        """
        return write_state(self._options, self._state, json_name)

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The encoder that `to_state` described.

        Returns
        -------
        Encoder

        Raises
        ------
        ValueError
            If the description is damaged.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> km.Encoder.from_state(*km.Encoder().fit(pets).to_state()).fitted
        True
        """
        encoder = cls()
        encoder._options, encoder._fitted = read_state(meta, arrays)
        if not encoder.fitted:
            raise ValueError("the saved encoder is damaged: it has no columns")
        return encoder

    @property
    def _state(self) -> Fitted:
        if self._fitted is None:
            raise ValueError("this Encoder is not fitted yet; call fit(table) first")
        return self._fitted

    @property
    def _layout(self) -> Layout:
        return self._state.layout

    def _plain_state(self) -> tuple[dict[str, Any], Arrays]:
        """As `to_state`, but column names stay as they are, and it need not be fitted."""
        return write_state(self._options, self._fitted, lambda name: name)

    def _fit(self, table: Table, weights: ArrayLike | None, threads: int) -> list[Values]:
        """What the fit read of each column in use. Rows without weight are blank in it."""
        counts = row_weights(weights, table.n_rows)
        selection = select_columns(table, counts, self._options, threads)
        self._fitted = fit_selection(selection, counts, self._options, threads)
        return [values for _, values in selection.kept]

    def _fit_and_read(self, table: Table, weights: ArrayLike | None, threads: int) -> list[Values]:
        values = self._fit(table, weights, threads)
        return values if weights is None or np.all(weights) else self._layout.read(table, threads)

    def _fit_as_array(self, sources: Sequence[Source], weights: ArrayLike | None) -> list[Values]:
        """Keep every column of numbers as it is."""
        counts = row_weights(weights, len(sources[0]))
        readings = [Number.learn(Cells(source)) for source in sources]
        self._options = replace(self._options, scale=False)
        self._fitted = fit_as_array(readings, counts, center_dtype(common_dtype(sources)).name)
        return [values for _, values in readings]

    def _place(self, data: object, threads: int) -> tuple[NDArray[np.floating], list[Values]]:
        """The points, and each column's values. A lazy frame may differ when read twice."""
        table = Table(as_rows(data, self._layout.names))
        values = self._layout.read(table, threads)
        return self._layout.write(values, table.n_rows, threads), values

    def _takes(self, data: object) -> bool:
        """Whether data has to be encoded. If the fitted table stood for an array, arrays do not."""
        layout = self._layout
        return not layout.array_dtype or is_table(as_rows(data, layout.names))

    def _as_text(self, most_columns: int | None) -> str:
        defaults = vars(Encoder()._options)
        changed = [f"{k}={v!r}" for k, v in vars(self._options).items() if v != defaults[k]]
        call = f"Encoder({', '.join(changed)})"
        return call if self._fitted is None else f"{call}\n\n{describe(self._fitted, most_columns)}"
