"""Solve the distance equations for category coordinates.

Averaged over all triples of rows, the squared gap between two categories is the squared distance
between their means on the other columns, less the noise in those means. So the means, shrunk
where they are noisy, already solve every equation, and their principal axes are the classical
scaling of the gaps.

Products go through einsum, not BLAS, whose result may depend on its thread count.
"""

import numpy as np

from .._base.subspace import leading_axes
from .moments import Moments, filled_shares, indicator_lengths
from .sources import Floats

# A category's mean counts (n - 1) / (n - 1 + PRIOR_ROWS): nothing for one row, half for five.
PRIOR_ROWS = 4
# The weight of plain "same or different", which keeps distinct categories apart.
BASE_WEIGHT = 0.4
# A lopsided column can explain little however telling it is. This share of that is made up.
LOPSIDED_POWER = 0.3
# Numbers that fall into clear groups on their own get up to this much more variance.
GROUPING_BONUS = 2
# Keeps chance association from being scaled up in a table that has no other.
STRENGTH_FLOOR = 0.05
# A column with more categories than this has no axis for each, but these two kinds instead.
# Twice as many found no better clusters, and k-means pays for every axis.
MAX_EXACT_CATEGORIES = 12
BASE_AXES = 8
SOLVED_AXES = 4
# Rounds of subspace iteration; axes that are still mixed after these are about equally good.
POWER_ROUNDS = 3
# A variance below this, or below this share of the largest, is rounding error.
NEGLIGIBLE = 1e-12


def solve(
    moments: Moments, groupings: list[float], dims: int | None
) -> tuple[list[Floats], Floats]:
    """Each category column's table of codes × axes, and each number column's gain."""
    squares = moments.squared_covariances()
    norms = np.sqrt(np.diag(squares)) + NEGLIGIBLE
    np.fill_diagonal(squares, 0)
    # Near-copies of a column share one vote.
    votes = 1 / (1 + np.square(squares / norms / norms[:, None]).sum(axis=1))

    # A column's strength is how much of the other columns' variance it explains.
    strengths = np.einsum("ij,j", squares, votes) / norms
    solved = []
    for column, counts in enumerate(moments.counts):
        solved.append(solved_coordinates(moments, column, votes))
        strengths[column] = np.einsum("c,ca,ca", counts / counts.sum(), solved[-1], solved[-1])
    typical = strengths.mean() + STRENGTH_FLOOR

    tables = []
    for column, counts in enumerate(moments.counts):
        base = base_coordinates(counts) * np.sqrt(BASE_WEIGHT)
        table = np.hstack([base, solved[column] / np.sqrt(typical)])
        tables.append(principal_axes(table * np.sqrt(votes[column]), counts)[:, :dims])
    gains = np.sqrt(votes * (BASE_WEIGHT + strengths / typical))
    return tables, gains[moments.n_coded :] * np.sqrt(1 + GROUPING_BONUS * np.array(groupings))


def solved_coordinates(moments: Moments, column: int, votes: Floats) -> Floats:
    """Codes × axes, whose distances are those between the shrunken means on the other columns."""
    sums, counts = moments.category_sums(column), moments.counts[column]
    rows = counts[: sums.shape[1]]
    evidence = np.maximum(rows - 1, 0)
    trust = evidence / (evidence + PRIOR_ROWS)
    others = moments.owners != column
    means = sums[others].T * np.sqrt(votes[moments.owners[others]])
    means *= (trust * counts.sum() / np.maximum(rows, 1))[:, None]
    if len(counts) > MAX_EXACT_CATEGORIES + 1:
        means = _leading_axes(means, rows)
    solved = np.zeros((len(counts), means.shape[1]))
    solved[: len(means)] = means
    solved -= np.einsum("c,ca", counts / counts.sum(), solved)
    variance = max(1 - np.square(filled_shares(counts)).sum(), 1 / counts.sum())
    solved *= (0.5 / variance) ** (LOPSIDED_POWER / 2)
    return principal_axes(solved, counts)


def base_coordinates(counts: Floats) -> Floats:
    """Codes × axes, with all categories about √2 apart and a blank at their centre."""
    n_categories = len(counts) - 1
    if n_categories <= MAX_EXACT_CATEGORIES:
        corners = np.eye(len(counts))
    else:
        # Random directions are nearly at right angles; the commonest categories are exactly so.
        corners = np.random.default_rng(0).standard_normal((len(counts), BASE_AXES))
        corners /= np.sqrt(np.einsum("ca,ca->c", corners, corners))[:, None]
        corners[1 : BASE_AXES + 1] = np.eye(BASE_AXES)
    corners *= indicator_lengths(counts)[:, None]
    corners -= np.einsum("c,ca", filled_shares(counts), corners)
    if n_categories > 1:
        corners[0] = 0
    return corners


def principal_axes(table: Floats, counts: Floats) -> Floats:
    """The same distances between rows on the fewest axes, the one of most variance first."""
    if table.shape[1] > len(table):
        values, vectors = _eigen(np.einsum("ca,da->cd", table, table))
        table = vectors * np.sqrt(values)
    # A code that no counted row has still needs its axis.
    shares = np.maximum(counts / counts.sum(), 1e-9)
    _, vectors = _eigen(np.einsum("ca,cb->ab", table * shares[:, None], table))
    axes: Floats = np.einsum("ca,ab->cb", table, vectors)
    return axes * np.where(axes[1] < 0, -1, 1)


def _eigen(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are more than rounding error, falling, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > NEGLIGIBLE * values.max(initial=NEGLIGIBLE))[::-1]
    return values[kept], vectors[:, kept]


def _leading_axes(means: Floats, counts: Floats) -> Floats:
    """The means on about their SOLVED_AXES best axes, in time linear in their size."""
    if means.shape[1] <= SOLVED_AXES:
        return means
    shares = (counts / counts.sum())[:, None]

    def project(axes: Floats) -> Floats:
        projected: Floats = np.einsum("ca,ab->cb", means, axes)
        return projected

    def pull(projected: Floats) -> Floats:
        pulled: Floats = np.einsum("ca,cb->ab", means, projected * shares)
        return pulled

    # Starting from the categories' side keeps the order of the columns out of the result.
    start = pull(np.random.default_rng(0).standard_normal((len(means), SOLVED_AXES)))
    return project(leading_axes(lambda axes: pull(project(axes)), start, POWER_ROUNDS))
