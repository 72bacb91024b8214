"""Coordinates for the columns of categories, and a gain for every other column.

categories.pyx has the equations and solves them. This puts all columns on one scale.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._kernels import categories as kernel
from .axes import leading_directions, principal_coordinates, random_directions
from .relations import THREADED_CELLS, Relations
from .sketches import MAX_BINS, Sketches

# A category's mean counts (n - 1) / (n - 1 + PRIOR_ROWS): nothing for one row, half for three.
PRIOR_ROWS = 2
# The weight of plain "same or different", which keeps distinct categories apart.
BASE_WEIGHT = 0.5
# A lopsided column can explain little however telling it is. This share of that is made up.
LOPSIDED_POWER = 0.3
# A column that falls into clear groups on its own gets up to this much more variance.
GROUPING_BONUS = 2
# Keeps chance association from being scaled up in a table that has no other.
STRENGTH_FLOOR = 0.1
# A column with more categories than this has no axis for each, but these two kinds instead.
# Twice as many found no better clusters, and k-means pays for every axis.
MAX_EXACT_CATEGORIES = 12
BASE_AXES = 8
SOLVED_AXES = 4
# One column's means fit in 32 MB. Categories too rare for that are not solved.
MAX_MEANS = 2**22
# The equations read a sample that keeps them to about this many cells,
EQUATION_CELLS = 2**24
# but always enough rows to place a common category, and to meet a rare one this often.
FEWEST_ROWS = 2048
ROWS_PER_CATEGORY = 64


class Categories(NamedTuple):
    """A column of categories on the sketches' rows."""

    codes: Int32s
    shares: Float64s  # of the filled rows, for codes from 1


def solve(
    sketches: Sketches,
    relations: Relations,
    coded: Mapping[int, Categories],
    groupings: Float64s,
    threads: int,
) -> tuple[dict[int, Float64s], Float64s]:
    """Each coded column's table of categories × axes, and every column's gain."""
    size = max(EQUATION_CELLS // max(len(coded) * relations.partners.shape[1], 1), FEWEST_ROWS)
    rows, sample = sketches.sample(size)
    strengths, solved = relations.strengths.copy(), {}
    for column, (codes, shares) in coded.items():
        many = ROWS_PER_CATEGORY * len(shares) > size
        solved[column] = solved_coordinates(
            sketches if many else sample,
            Categories(codes if many else codes[rows], shares),
            relations.partners[column],
            relations.partner_votes[column],
            threads,
        )
        strengths[column] = kernel.center(solved[column], shares)
    typical = np.average(strengths, weights=relations.relevance) + STRENGTH_FLOOR

    tables = {}
    for column, (_, shares) in coded.items():
        parts = base_coordinates(shares) * BASE_WEIGHT**0.5, solved[column] / typical**0.5
        tables[column] = principal_coordinates(np.hstack(parts), shares)
        tables[column] *= relations.votes[column] ** 0.5
    variances = (BASE_WEIGHT + strengths / typical) * (1 + GROUPING_BONUS * groupings)
    return tables, np.sqrt(relations.votes * variances)


def solved_coordinates(
    sketches: Sketches, column: Categories, partners: Int64s, votes: Float64s, threads: int
) -> Float64s:
    """Categories × axes, whose distances are those between the shrunken means on the partners."""
    codes, shares = column
    n_solved = min(len(shares), MAX_MEANS // max(sketches.shapes[partners, 0].sum(), MAX_BINS))
    threads = threads if len(codes) * len(partners) >= THREADED_CELLS else 1
    means = kernel.Equations(sketches, codes, n_solved, PRIOR_ROWS).solve(partners, votes, threads)
    own = shares[:n_solved]
    if len(shares) > MAX_EXACT_CATEGORIES:
        # Starting from the categories' side keeps the order of the columns out of the result.
        start = kernel.covariances(means, random_directions(n_solved, SOLVED_AXES), own)
        means = kernel.project(means, leading_directions(means, own, start))
    else:
        means = principal_coordinates(means, own)
    solved = np.zeros((len(shares), means.shape[1]))
    variance = max(1 - np.square(shares).sum(), 1 / max(sketches.weights.sum(), 2))
    solved[:n_solved] = means * (0.5 / variance) ** (LOPSIDED_POWER / 2)
    return solved


def base_coordinates(shares: Float64s) -> Float64s:
    """Categories × axes, with all categories about √2 apart."""
    if len(shares) <= MAX_EXACT_CATEGORIES:
        directions = np.eye(len(shares))
    else:
        # Random directions are nearly at right angles; the commonest categories are exactly so.
        directions = random_directions(len(shares), BASE_AXES)
        directions[:BASE_AXES] = np.eye(BASE_AXES)
    kernel.base_coordinates(directions, shares)
    return directions
