"""Several labels in a cell, as a list or as text like jazz;soul;funk."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Float64s, Int32s, Int64s
from ..._base.subspace import leading_axes
from ..axes import POWER_ROUNDS, random_directions
from ..cells import Cells
from ..frames import ArraySource, Lists
from ..frames.sources import nested_error
from ..samples import sample_rows
from ..text.lists import SEPARATORS, split_tags, tag_separator
from .base import Condition, Reading
from .saved import Saved
from .spatial import Spatial
from .vocabulary import Vocabulary

# More tags than this share axes, along which those that occur together lie together.
MAX_TAG_AXES = 24
SAMPLE_ROWS = 2**14
# A summary names this many tags at most, each at least this share as telling as the first.
MOST_NAMED, LESSER_TAG = 3, 0.3


@dataclass(frozen=True, eq=False)
class TagSets:
    """Each row's distinct codes, rising. A row with none is a blank."""

    starts: Int64s  # row i has codes[starts[i]:starts[i + 1]]
    codes: Int32s

    @classmethod
    def of(cls, lengths: Int64s, codes: Int32s) -> Self:
        rows, base = np.arange(len(lengths)).repeat(lengths), int(codes.max(initial=0)) + 1
        pairs = np.sort((rows * base + codes)[codes > 0])
        rows, own = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], base)
        return cls(rows.searchsorted(np.arange(len(lengths) + 1)), own.astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Any) -> "TagSets":
        firsts = self.starts[:-1][rows]
        lengths = self.starts[1:][rows] - firsts
        return TagSets(np.append(0, lengths.cumsum()), self.codes[_runs(firsts, lengths)])

    @property
    def lengths(self) -> Int64s:
        return np.diff(self.starts)

    @property
    def rows(self) -> Int64s:
        """The row of each code."""
        return np.arange(len(self)).repeat(self.lengths)

    def project(self, table: NDArray[Any]) -> Float64s:
        """Each row's indicators, at length 1, times a table of codes × axes."""
        rows, lengths = self.rows, np.sqrt(np.maximum(self.lengths, 1))[:, None]
        sums = [np.bincount(rows, axis.take(self.codes), len(self)) for axis in table.T]
        projected: Float64s = np.column_stack(sums) / lengths
        return projected


@dataclass(frozen=True, eq=False)
class Tags(Spatial):
    vocabulary: Vocabulary = field(default_factory=lambda: Vocabulary(()))
    separators: str = SEPARATORS
    coordinates: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, 1), np.float32))

    kind = "tags"

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        if cells.storage != "cells":
            return cells.storage == "lists"
        return tag_separator(cells.common) is not None

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        (cells,) = columns
        separators = SEPARATORS
        if cells.storage != "lists":
            present = (mark for mark in SEPARATORS if any(mark in text for text in cells.common))
            separators = tag_separator(cells.common) or next(present, SEPARATORS)
        lengths, items = _lists(Cells(cells.source), separators)
        weights = None if cells.weights is None else cells.weights.repeat(lengths)
        vocabulary, codes = Vocabulary.learn(Cells(items, weights))
        column = cls((cells.name,), vocabulary=vocabulary, separators=separators)
        return Reading(column, TagSets.of(lengths, codes))

    def read(self, *columns: Cells) -> TagSets:
        lengths, items = _lists(columns[0], self.separators)
        return TagSets.of(lengths, self.vocabulary.read(items))

    def blank(self, values: TagSets) -> NDArray[np.bool_]:
        return np.equal(values.lengths, 0)

    def is_constant(self, values: TagSets) -> bool:
        return len(values.codes) == np.count_nonzero(values.lengths) * len(np.unique(values.codes))

    def geometry(self, values: TagSets) -> Float64s:
        points = values.project(self.coordinates)
        points[self.blank(values)] = np.nan
        return points

    def fit(self, values: TagSets, weights: Float64s) -> tuple[Self, float]:
        n_tags = len(self.vocabulary.labels)
        if n_tags <= MAX_TAG_AXES:
            table = np.eye(n_tags + 1, n_tags, -1)
        else:
            rows, sampled = sample_rows(weights, SAMPLE_ROWS)
            table = _shared_axes(values[rows], sampled / sampled.sum(), n_tags)
        return Spatial.fit(replace(self, coordinates=table.astype(np.float32)), values, weights)

    def note(self) -> str:
        return f"{len(self.vocabulary.labels):,} tags"

    def format(self, value: Int32s, joint: str = ", ") -> str:
        return joint.join(str(self.vocabulary.labels[code - 1]) for code in value)

    def condition(self, values: TagSets, own: slice, rows: Int64s) -> Condition | None:
        n_codes, n_own = len(self.vocabulary.labels) + 1, len(rows[own])
        inside = np.bincount(values[own].codes, minlength=n_codes)
        outside = np.bincount(values.codes, minlength=n_codes) - inside
        gaps = inside / n_own - outside / (len(values) - n_own)
        best = np.argsort(-gaps, kind="stable")[:MOST_NAMED]
        named = best[(gaps[best] >= LESSER_TAG * gaps[best[0]]) & (gaps[best] > 0)]
        met = np.zeros(len(values), bool)
        met[values.rows[np.isin(values.codes, named)]] = True
        return Condition(met, f"has {self.format(named, ' or ')}") if len(named) else None

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        vocabulary = Vocabulary.from_state(saved)
        return cls(
            names,
            vocabulary=vocabulary,
            separators=saved.choice("separators", (SEPARATORS, *SEPARATORS)),
            coordinates=saved.array("coordinates", np.float32, len(vocabulary.labels) + 1, None),
        ).with_state(saved)


def _runs(firsts: Int64s, lengths: Int64s) -> Int64s:
    """The positions of runs with these starts and lengths, end to end."""
    shifts: Int64s = (firsts - lengths.cumsum() + lengths).repeat(lengths)
    return shifts + np.arange(len(shifts))


def _lists(cells: Cells, separators: str) -> tuple[Int64s, ArraySource]:
    if cells.storage == "lists":
        lists = cells.source.lists()
    else:
        texts, codes = cells.texts(), cells.distinct.codes
        split = [
            split_tags(texts.get(code, ""), separators)
            for code in range(len(cells.distinct.labels))
        ]
        lengths = np.array([len(tags) for tags in split], np.int64)
        tags = np.array([tag for tags in split for tag in tags], object)
        lists = Lists(
            lengths[codes], tags[_runs((lengths.cumsum() - lengths)[codes], lengths[codes])]
        )
    items = ArraySource(cells.name, lists.items)
    if items.storage == "lists" or len(items) != lists.lengths.sum():
        raise nested_error(cells.name)
    return lists.lengths, items


def _shared_axes(sets: TagSets, shares: Float64s, n_tags: int) -> Float64s:
    """Codes × the principal axes of the rows' indicators, which are never written out."""
    rows, scales = sets.rows, shares / np.sqrt(sets.lengths)

    def stretch(axes: Float64s) -> Float64s:
        points = sets.project(axes)
        points -= np.einsum("i,ia", shares, points)
        pulls = (axis * scales for axis in points.T)
        return np.column_stack([np.bincount(sets.codes, pull[rows], n_tags + 1) for pull in pulls])

    axes = leading_axes(stretch, stretch(random_directions(n_tags + 1, MAX_TAG_AXES)), POWER_ROUNDS)
    return axes[:, axes.any(axis=0) | (np.arange(MAX_TAG_AXES) == 0)]
