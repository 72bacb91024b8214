"""Which rows the search sees: a random sample, and the far rows that such a sample misses."""

import numpy as np

from .._base.arrays import Float64s
from .._outliers.thresholds import flag_outliers, learn_thresholds
from .._rows import nearest
from .._rows.points import Points, stack_points
from .._rows.source import RowSource
from .sketch import WIDTH

# What a sample and its sketch may take: this much, and a share of the input up to a limit.
SPARE_BYTES, INPUT_SHARE, MOST_BYTES = 40 * 2**20, 0.25, 256 * 2**20
# Copies of the sketch that are alive at once, and the bytes a row of its other arrays.
SKETCH_COPIES, SKETCH_ROW_BYTES = 4, 160
# Very wide rows still need this many to show anything.
FEWEST_ROWS = 256
# The farthest rows that are tested.
FAR_ROWS = 1000
# A row is far if it is this many fences from its centre, which a bell's own tail never reaches.
FAR = 1.25
# Fewer far rows than this cannot be a cluster, and matter only if they are remote.
LEAST_GROUP, REMOTE = 12, 100


def most_rows(source: RowSource) -> int:
    """The largest sample that keeps a fit lean."""
    budget = min(SPARE_BYTES + source.n_rows * (INPUT_SHARE * source.row_bytes + 16), MOST_BYTES)
    sketch_bytes = SKETCH_COPIES * 8 * min(source.n_columns, WIDTH) + SKETCH_ROW_BYTES
    return max(FEWEST_ROWS, int(budget // (source.row_bytes + sketch_bytes)))


def draw(source: RowSource, count: int, rng: np.random.Generator) -> Points:
    """A random sample, or the rows themselves if it would hold them all."""
    if count >= source.n_rows and (local := source.local()):
        return source.checked(local.points)
    return source.checked(source.sample(count, rng))


def with_far_rows(source: RowSource, sample: Points, centers: Float64s) -> Points | None:
    """The sample with the rows that fail the outlier test in it; None if they would not matter.

    Far rows stand for themselves, and replace those of the sample, so no weight counts twice.
    """
    reference = sample.reference(centers, source.threads)
    labels, squared = nearest.nearest(sample, reference, source.threads)
    fences = FAR * learn_thresholds(labels, squared, sample.weights, len(centers))
    source.label(centers)
    picks = source.farthest(min(FAR_ROWS, sample.n_rows // 4))
    far = flag_outliers(picks.priorities, picks.labels, fences)
    if far.sum() < LEAST_GROUP and not (
        flag_outliers(picks.priorities, picks.labels, REMOTE * fences).any()
    ):
        return None
    replaced = flag_outliers(squared, labels, fences) & (squared >= picks.priorities[-1])
    if replaced.all():
        return None
    if sample.weights is None:
        sample.weights = np.full(sample.n_rows, source.n_rows / sample.n_rows)
    sample.weights = np.where(replaced, 0, sample.weights)
    return stack_points([sample, source.take(np.sort(picks.indices[far]))])
