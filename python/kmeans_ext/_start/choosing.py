"""Which start each value of `init` gets, and on which rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._base.arrays import Float64s, Int32s
from .._refine.lloyd import lloyd
from .._rows.local import LocalSource
from .._rows.source import RowSource
from .breathing import Breathing
from .hierarchy import split_hierarchically
from .neighborhood import Clusters
from .one_column import optimal_centers
from .samples import SCRATCH_CENTERS, affordable_rows, draw_sample, hold, sample_misled
from .seeding import PlusPlus, random_rows

# Seeding and breathing cost K², so more clusters than this are split hierarchically.
MOST_BREATHING = 256
# Breathing holds a dozen copies of the centres, so it is not for those with more bytes than this.
HEAVY_CENTERS = 2**22
# A sample this large places centres about as well as all rows do.
SAMPLE_ROWS, ROWS_PER_CENTER = 8192, 24
# With few rows and few centres, the sample must be smaller still to save any time.
LEAST_ROWS = 512
# With this many rows each, centres are within about 0.3% of their best inertia.
SETTLED_PER_CENTER = 320
# Each further sample is this many times the last. The largest is a part of all rows, at most.
GROWTH, LARGEST_PART = 6, 4
GROWING_TOL, GROWING_ITERATIONS = 1e-4, 40
# Categories put rows on a lattice, which has many more local optima than other points have.
TABLE_THOROUGHNESS = 4
MOST_CORESETS = 3
ONE_COLUMN_ROWS = 2**20

# From a sample, and perhaps some centres to beat, to centres.
Solver = Callable[[LocalSource, Float64s | None], Float64s]


def choose_start(
    source: RowSource,
    k: int,
    init: str,
    rng: np.random.Generator,
    *,
    table: bool = False,
    final: bool = False,
) -> Float64s:
    """K centres. If they are `final`, no iterations on all rows will follow."""
    source.reporter.report("seeding", 0)
    if init == "random":
        return random_rows(source, k, rng)
    n, local, affordable = source.n_rows, source.local(), affordable_rows(source, k)
    wanted = max(min(SAMPLE_ROWS, LEAST_ROWS + n // 16 + 64 * k), ROWS_PER_CENTER * k)
    solve: Solver
    if init == "k-means++":
        solve = lambda sample, _: PlusPlus(sample, k).centers(rng)  # noqa: E731
    elif source.n_columns == 1 and not source.cosine:
        solve, wanted = lambda sample, _: optimal_centers(sample, k), max(ONE_COLUMN_ROWS, wanted)
        if local:
            return solve(local, None)
    elif k <= MOST_BREATHING and 8 * (k + SCRATCH_CENTERS) * source.n_columns <= HEAVY_CENTERS:
        thoroughness = TABLE_THOROUGHNESS if table else 1
        solve = lambda sample, rival: Breathing(sample, k, rng).centers(thoroughness, rival)  # noqa: E731
    else:
        solve, wanted = (
            partial(_among_neighbors, k, rng, final),
            max(SETTLED_PER_CENTER * k, wanted),
        )
        if local and n <= 2 * wanted:
            return solve(local, None)
    count = min(n if n <= 2 * wanted else wanted, affordable)
    centers = solve(draw_sample(source, count, rng), None)
    if count == n:
        return centers
    if init == "auto":
        centers = _grow(source, centers, count, rng, final)
    return _check(source, centers, solve, count, rng, final)


def _among_neighbors(
    k: int, rng: np.random.Generator, final: bool, sample: LocalSource, _: Float64s | None
) -> Float64s:
    split = split_hierarchically if k > MOST_BREATHING else _split_by_seeds
    return Clusters(sample, *split(sample, k, rng), rng).refined(quick=final)


def _split_by_seeds(
    sample: LocalSource, k: int, rng: np.random.Generator
) -> tuple[Float64s, Int32s]:
    count = min(SAMPLE_ROWS, affordable_rows(sample, k))
    centers = PlusPlus(draw_sample(sample, count, rng), k).centers(rng)
    sample.label(centers)
    return centers, sample.labels.copy()


def _grow(
    source: RowSource, centers: Float64s, count: int, rng: np.random.Generator, final: bool
) -> Float64s:
    """Iterate on larger and larger samples, which costs a fraction of the same on all rows."""
    n, k, most = source.n_rows, len(centers), affordable_rows(source, len(centers))
    wanted = min(max(SETTLED_PER_CENTER * k, 4 * count), most)
    if final:
        if wanted <= count:
            return centers
        sample = source if 2 * wanted > n else draw_sample(source, wanted, rng)
        return lloyd(sample, centers, GROWING_ITERATIONS, GROWING_TOL, "searching").centers
    while count < wanted <= n // LARGEST_PART:
        sample = draw_sample(source, wanted, rng)
        centers = lloyd(sample, centers, GROWING_ITERATIONS, GROWING_TOL, "searching").centers
        count, wanted = wanted, min(GROWTH * wanted, most)
        del sample
    return centers


def _check(
    source: RowSource,
    centers: Float64s,
    solve: Solver,
    count: int,
    rng: np.random.Generator,
    final: bool,
) -> Float64s:
    """Make the first pass over all rows. If it shows that the sample misled, solve on coresets."""
    if final:
        source.label(centers)
    elif source.centers is not centers:
        source.assign(centers, fresh=True)
    if not sample_misled(source, count):
        return centers
    for _ in range(MOST_CORESETS):
        inertia = source.measure().errors.sum()
        coreset = hold(source, source.coreset(count, rng))
        if 4 * centers.nbytes > HEAVY_CENTERS:
            source.release()
        better = solve(coreset, centers)
        del coreset
        if better is centers:
            break
        source.label(better) if final else source.assign(better, fresh=True)
        centers = better
        # Errors that a few wild rows had dwarfed may only now stand out.
        if not source.measure().errors.sum() < inertia / 2:
            break
    return centers
