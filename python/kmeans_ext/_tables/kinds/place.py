"""A latitude and a longitude, as a point on the globe."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._base.arrays import Float64s, Int64s
from ..._kernels.categories import project
from ..cells import ADVICE, Cells
from ..curves import N_QUANTILES, find_quantiles
from ..text.numerals import format_number
from .base import Condition, Reading
from .number import Number
from .saved import Saved
from .spatial import Spatial, ball

EARTH_KM = 6371.0
# Longitudes may run from -180 or from 0.
LARGEST_DEGREES = (90, 360)
# Places this many times farther out than all but this share of them are drawn in, so that a few
# wrong ones, such as 0, 0, do not shrink a city to a dot.
REMOTE, REMOTE_SHARE = 3, 1 / 32


@dataclass(frozen=True, eq=False)
class Place(Spatial):
    """Values are rows of latitude and longitude, with NaN for a blank.

    The axes point north, east and up from a central place, so distances are chords of the globe.
    """

    latitude: float = 0.0
    longitude: float = 0.0
    reach: float = 2.0  # in radii of the globe; beyond it distances hardly grow
    decimal_mark: str = ""
    unit: str = ""

    kind = "place"
    n_names = 2

    @property
    def width(self) -> int:
        return 3

    def shares_of_axes(self) -> list[tuple[Hashable, str, int]]:
        return [(self.names[0], "latitude", 1), (self.names[1], "longitude", 2)]

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        (north, latitudes), (_, longitudes) = map(Number.learn, columns)
        assert isinstance(north, Number)
        names = tuple(cells.name for cells in columns)
        column = cls(names, decimal_mark=north.decimal_mark, unit=north.unit)
        return Reading(column, column._paired(latitudes, longitudes))

    def read(self, *columns: Cells) -> Float64s:
        number = Number(self.names[:1], decimal_mark=self.decimal_mark, unit=self.unit)
        return self._paired(*map(number.read, columns))

    def _paired(self, *degrees: Float64s) -> Float64s:
        for (name, kind, _), values, largest in zip(
            self.shares_of_axes(), degrees, LARGEST_DEGREES, strict=True
        ):
            if (beyond := np.abs(values) > largest).any():
                row = beyond.argmax()
                raise ValueError(
                    f"column {name!r}, row {row}: {values[row]:g} is no {kind}; "
                    f"correct or clear it, {ADVICE}"
                )
        values = np.column_stack(degrees)
        values[np.isnan(degrees[0] + degrees[1])] = np.nan
        return values

    def geometry(self, values: Float64s) -> Float64s:
        offsets = self._offsets(values)
        far = np.maximum(np.sqrt(np.einsum("ia,ia->i", offsets, offsets)) / self.reach, 1)
        offsets *= ((1 + np.log1p(np.log(far))) / far)[:, None]
        return offsets

    def _offsets(self, values: Float64s) -> Float64s:
        latitude, longitude = self.latitude, self.longitude
        frame = _unit_vectors(
            np.array([[latitude + 90, longitude], [0, longitude + 90], [latitude, longitude]])
        )
        return project(_unit_vectors(values) - frame[2], np.ascontiguousarray(frame.T))

    def fit(self, values: Float64s, weights: Float64s) -> tuple[Self, float]:
        middle = [
            find_quantiles(axis, weights)[N_QUANTILES // 2] for axis in _unit_vectors(values).T
        ]
        latitude, longitude = _degrees(np.array(middle))
        column = replace(self, latitude=latitude, longitude=longitude)
        radii = np.sqrt(np.square(column._offsets(values)).sum(axis=1))
        usual = float(find_quantiles(radii, weights)[-int(N_QUANTILES * REMOTE_SHARE)])
        # If most rows are at one place, they set no scale.
        reach = REMOTE * usual if usual > 1e-9 else self.reach
        return Spatial.fit(replace(column, reach=reach), values, weights)

    def halves(self, values: Float64s, weights: Float64s) -> Sequence[Float64s]:
        points = self.place(values)
        return points[:, :1], points[:, 1:2]

    def format(self, value: Sequence[float], decimals: int = 4) -> str:
        latitude, longitude = value[0], (value[1] + 180) % 360 - 180
        north, east = "NS"[int(latitude < 0)], "EW"[int(longitude < 0)]
        return f"{abs(latitude):.{decimals}f}°{north}, {abs(longitude):.{decimals}f}°{east}"

    def condition(self, values: Float64s, own: slice, rows: Int64s) -> Condition | None:
        if (found := ball(_unit_vectors(values), own)) is None:
            return None
        middle, distances, radius = found
        met, on_globe = distances <= radius, _unit_vectors(np.array([_degrees(middle)]))
        chord = np.sqrt(np.square(_unit_vectors(values[met]) - on_globe).sum(axis=1).max())
        km = float(2 * EARTH_KM * np.arcsin(min(chord / 2, 1)))
        where = self.format(_degrees(middle), 2 if km > 5 else 4)
        return Condition(
            met, f"within {format_number(km, 2)} km of {where}" if km > 1e-3 else where
        )

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        return cls(
            names,
            latitude=saved.number("latitude"),
            longitude=saved.number("longitude"),
            reach=saved.number("reach", above=0),
            decimal_mark=saved.choice("decimal_mark", ("", ".", ",")),
            unit=saved.typed("unit", str),
        ).with_state(saved)


def _unit_vectors(degrees: Float64s) -> Float64s:
    latitudes, longitudes = np.radians(degrees).T
    radii = np.cos(latitudes)
    return np.column_stack(
        [radii * np.cos(longitudes), radii * np.sin(longitudes), np.sin(latitudes)]
    )


def _degrees(vector: Float64s) -> tuple[float, float]:
    x, y, z = vector
    return float(np.degrees(np.arctan2(z, np.hypot(x, y)))), float(np.degrees(np.arctan2(y, x)))
