"""The public Encoder."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.threads import thread_count
from .blanks import Prototypes
from .cells import Label
from .columns import CategoryColumn, Column
from .fitting import fit_layout
from .options import checked_options, row_weights
from .points import Layout, with_fixed_blanks
from .reading import Numbers
from .selection import Selection, map_columns, select_columns
from .state import Arrays, read_state, write_state
from .table import Table


class Encoder:
    """Turn a table into points whose distances suit k-means.

    Numbers, dates and durations are put on a common scale. Each category gets coordinates that
    are solved from the other columns, so categories with similar rows lie close together.

    Parameters
    ----------
    categorical : column names
        Columns to read as categories whatever they hold, such as postcodes.
    ignore : column names
        Columns to leave out.
    scale : bool
        False leaves columns of numbers exactly as they are.
    dims : int, optional
        The most axes for a column of categories. 1 gives one number a category.
    column_weights : mapping of column name to number, optional
        Multiplies a column's coordinates: 2 doubles its distances, and 0 leaves it out.

    Examples
    --------
    >>> pets = {"name": ["Tom", "Kit", "Rex"], "kg": [4, 5, 25]}
    >>> km.Encoder(ignore=["name"]).fit(pets).left_out
    {'name': 'ignored'}
    """

    def __init__(
        self,
        *,
        categorical: Iterable[Hashable] = (),
        ignore: Iterable[Hashable] = (),
        scale: bool = True,
        dims: int | None = None,
        column_weights: Mapping[Any, float] | None = None,
    ) -> None:
        self._options = checked_options(categorical, ignore, scale, dims, column_weights)
        self._layout: Layout | None = None
        self._left_out: dict[Hashable, str] = {}

    def __copy__(self) -> Self:
        """A fit replaces these parts and never changes them, so a copy can share them."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._layout and "prototypes" not in vars(self._layout):
            self._layout = with_fixed_blanks(self._layout.columns)

    def __repr__(self) -> str:
        defaults = vars(Encoder()._options)
        changed = [f"{k}={v!r}" for k, v in vars(self._options).items() if v != defaults[k]]
        return f"Encoder({', '.join(changed)})"

    @property
    def fitted(self) -> bool:
        return self._layout is not None

    @property
    def left_out(self) -> dict[Hashable, str]:
        """Each unused column's reason: "ignored", "all blank", "constant" or "identifier"."""
        self._fitted_layout()
        return dict(self._left_out)

    @property
    def spans(self) -> dict[Hashable, slice]:
        """Each used column's slice of the encoded columns."""
        return dict(self._fitted_layout().spans)

    @property
    def width(self) -> int:
        """The number of encoded columns. With no column in use there is one, of zeros."""
        return self._fitted_layout().width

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

        Columns are matched by name. An unseen category counts as a blank.

        Returns
        -------
        array, rows x `width`

        Raises
        ------
        ValueError
            If the encoder is not fitted, a column is absent, or a cell cannot be read.

        Examples
        --------
        >>> pets = {"kind": ["cat", "cat", "dog"], "kg": [4, 5, 25]}
        >>> len(km.Encoder().fit(pets).transform({"kind": ["dog"], "kg": [30]}))
        1
        """
        return self._transform(Table(table), thread_count(threads))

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
        selection = self._fit(opened, weights, threads)
        if weights is not None and not np.all(weights):  # the fit did not read those rows
            return self._transform(opened, threads)
        values = [c.values if isinstance(c, Numbers) else c.codes for c in selection.kept.values()]
        return self._fitted_layout().write(values, opened.n_rows, threads)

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
        columns = {fitted.name: fitted for fitted in self._fitted_layout().columns}
        found = columns.get(column)
        if isinstance(found, CategoryColumn):
            return dict(zip(found.labels, found.coordinates[1:].copy(), strict=True))
        if found is not None:
            raise ValueError(
                f"column {column!r} holds {found.kind}s; name it in categorical= to solve it"
            )
        if column in self._left_out:
            raise ValueError(f"column {column!r} was left out: {self._left_out[column]}")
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
        layout = self._fitted_layout()
        meta, arrays = write_state(self._options, layout.columns, self._left_out)
        fields = dict(vars(layout.prototypes))
        meta["reach"] = float(fields["reach"])
        return meta, arrays | {name: fields[name] for name in ("origin", "scale", "means", "sizes")}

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
        encoder._options, columns, encoder._left_out = read_state(meta, arrays)
        encoder._layout = with_fixed_blanks(columns)
        if isinstance(meta.get("reach"), float) and meta["reach"] > 0:
            origin, scale, means, sizes = map(
                arrays.__getitem__, ("origin", "scale", "means", "sizes")
            )
            encoder._layout = Layout(
                columns, Prototypes(origin, scale, means, sizes, meta["reach"])
            )
        return encoder

    def _fit(self, table: Table, weights: ArrayLike | None, threads: int) -> Selection:
        if table.n_rows == 0:
            raise ValueError("the table has no rows")
        counts = row_weights(weights, table.n_rows)
        selection = select_columns(table, counts, self._options, threads)
        self._layout = fit_layout(selection, self._options, threads)
        self._left_out = selection.left_out
        return selection

    def _read(self, table: Table, threads: int) -> list[NDArray[Any]]:
        def read(column: Column) -> NDArray[Any]:
            return column.read(table.source(table.find(column.name, "the encoder needs")))

        return map_columns(read, self._fitted_layout().columns, table.n_rows, threads)

    def _transform(self, table: Table, threads: int) -> NDArray[np.floating]:
        return self._fitted_layout().write(self._read(table, threads), table.n_rows, threads)

    def _fitted_layout(self) -> Layout:
        if self._layout is None:
            raise ValueError("this Encoder is not fitted yet; call fit(table) first")
        return self._layout
