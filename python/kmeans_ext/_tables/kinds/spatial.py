"""What the kinds of several axes share: a geometry of their own, at one scale."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Float64s
from ..._kernels.categories import center, project
from ..axes import leading_directions, random_directions
from ..curves import MIN_VARIANCE, fit_curve
from ..samples import sample_rows
from ..sketches import MAX_AXES
from .base import Column, Values
from .saved import Saved

# The scale and the leading axes come from a sample of about this many values, or this many rows.
SAMPLE_VALUES, FEWEST_ROWS = 2**19, 1024
# Its inverse, times a gain, is still a float64.
SMALLEST_SPREAD = 1e-280
# A valley on an axis with less than this share of the first one's variance is no sign of groups.
MINOR_AXIS = 0.2
# A ball in a summary holds this share of its cluster's values.
BALL_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Spatial(Column):
    mean: Float64s = field(default_factory=lambda: np.zeros(1))
    directions: Float64s = field(default_factory=lambda: np.ones((1, 1)))  # the leading axes
    weight: float = 1.0

    @abstractmethod
    def geometry(self, values: Values) -> NDArray[np.floating[Any]]:
        """Rows × axes in any unit, with NaN for a blank."""

    def blank(self, values: Values) -> NDArray[np.bool_]:
        blank: NDArray[np.bool_] = np.isnan(values if values.ndim == 1 else values[:, 0])
        return blank

    def is_constant(self, values: Values) -> bool:
        return bool((np.fmin.reduce(values) == np.fmax.reduce(values)).all())

    def fit(self, values: Values, weights: Float64s) -> tuple[Self, float]:
        """Scaled so that the squares of the variances on the principal axes add up to 1.

        One strong axis then counts as a number does, and many weak ones cannot outweigh that.
        """
        rows, weights = sample_rows(weights, max(SAMPLE_VALUES // self.width, FEWEST_ROWS))
        values, shares = values[rows], weights / weights.sum()
        points = np.array(self.geometry(values), np.float64, order="C")
        mean = np.einsum("i,ia", shares, points)
        points -= mean
        largest = max(float(np.abs(points).max()), SMALLEST_SPREAD)
        points /= largest
        directions, total = _directions(points, shares), center(points, shares)
        leading = project(points, directions)
        variances = np.einsum("i,ia,ia->a", shares, leading, leading)
        rest = (total - variances.sum()) ** 2 / max(self.width - len(variances), 1)
        weight = max(float(np.square(variances).sum() + rest), MIN_VARIANCE**2) ** -0.25 / largest
        column = replace(self, mean=mean, directions=directions, weight=weight)
        major_axes = leading[:, variances >= MINOR_AXIS * variances[0]]
        return column, column.grouping(values, major_axes, weights)

    def grouping(self, values: Values, major_axes: Float64s, weights: Float64s) -> float:
        """How clearly the values fall into groups along any of their major axes."""
        return max(
            (fit_curve(axis, weights)[1] for axis in major_axes.T if np.ptp(axis)), default=0
        )

    def weighted(self, factor: float) -> Self:
        return replace(self, weight=self.weight * factor)

    def place(self, values: Values) -> Float64s:
        placed: Float64s = np.subtract(self.geometry(values), self.mean, order="C")
        placed *= self.weight
        return placed

    def leading_axes(self, values: Values) -> Float64s:
        step = max(SAMPLE_VALUES // self.width, 1)
        blocks = (values[start : start + step] for start in range(0, max(len(values), 1), step))
        return np.vstack([project(self.place(block), self.directions) for block in blocks])

    def halves(self, values: Values, weights: Float64s) -> Sequence[Float64s]:
        points, shares = self.place(values), weights / weights.sum()
        halves = [np.ascontiguousarray(points[:, start::2]) for start in range(min(self.width, 2))]
        return [project(half, _directions(half, shares)) for half in halves]

    def with_state(self, saved: Saved) -> Self:
        """With the fields of this class, once its width is known."""
        directions = saved.array("directions", np.float64, self.width, None)
        saved.require(directions.shape[1] <= MAX_AXES, "has too many directions")
        mean = saved.array("mean", np.float64, self.width)
        return replace(
            self, mean=mean, directions=directions, weight=saved.number("weight", above=0)
        )


def ball(points: NDArray[Any], own: slice) -> tuple[Float64s, Float64s, float] | None:
    """The mean of one cluster's points, all rows' distances from it, and the radius of most."""
    filled = points[own][~np.isnan(points[own, 0])]
    if not len(filled):
        return None
    middle = filled.mean(axis=0, dtype=np.float64)
    offsets = points - middle
    distances = np.sqrt(np.einsum("ia,ia->i", offsets, offsets))
    return middle, distances, float(np.nanquantile(distances[own], BALL_SHARE, method="higher"))


def _directions(points: Float64s, shares: Float64s) -> Float64s:
    directions = leading_directions(points, shares, random_directions(points.shape[1], MAX_AXES))
    return directions if directions.size else np.eye(points.shape[1], 1)
