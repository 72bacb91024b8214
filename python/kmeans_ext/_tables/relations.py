"""What each column says about the others, and so how much it counts."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._kernels.relations import Comparer
from .axes import NEGLIGIBLE
from .sketches import Sketch, Sketches

# A column is compared with this many on either side, so the work grows with the table's size.
REACH = 256
# In a very wide table it is fewer, so that the measures of all pairs stay within tens of megabytes.
MOST_PAIRS, LEAST_REACH = 2**18, 32
# It is weighed and solved by the ones that it has most to do with.
MAX_PARTNERS = 64
# The comparison reads a sample that keeps it to about this many cells,
PAIR_CELLS = 2**23
# but always enough rows to show a clear relation, and never more than it can make use of.
FEWEST_ROWS, MOST_ROWS = 512, 2**14
# A relation that takes more rows than this to show is too slight to matter.
CONVINCING_ROWS = 4096
# Cells in one kernel call, and in the least one that is worth threads.
CALL_CELLS, THREADED_CELLS = 2**25, 2**17
# Evidence is -log of a chance. Beyond luck, a column starts to count here, and counts in full here.
LEAST_EVIDENCE, FULL_EVIDENCE = 1, 4
# Likewise for groups of its own. A flat spread of a few hundred values has slight ones by chance.
SLIGHT_GROUPING, CLEAR_GROUPING = 0.35, 0.5
# Evidence between the parts of one column counts this much, since many axes of noise do much harm.
COHESION_WEIGHT = 0.5
# A contingency table varies far more by chance than a trend does, so it needs this much.
CURVED_EVIDENCE = 12
# On this few rows, finding no relation proves nothing. Beyond, the doubt fades fast.
INCONCLUSIVE_ROWS, FADING_POWER = 80, 4
# An unrelated column keeps this share of its variance, so that distinct rows stay distinct.
LEAST_RELEVANCE = 1e-3


class Relations(NamedTuple):
    relevance: Float64s  # 1, or down to LEAST_RELEVANCE for a column that has only noise to add
    votes: Float64s  # the relevance, shared among near-copies
    partners: Int64s  # columns × partners
    partner_votes: Float64s  # their votes, times the share of rows that have both cells
    strengths: Float64s  # how much of its partners' variance a column explains


def find_relations(
    sketches: Sketches, groupings: Float64s, cohesions: Float64s, vouched: list[bool], threads: int
) -> Relations:
    """A grouping says how clearly a column has groups of its own, and a cohesion is the evidence
    that its own parts are related. The user vouches for some columns.
    """
    n_columns = len(groupings)
    reach = min(n_columns - 1, REACH, max(MOST_PAIRS // n_columns, LEAST_REACH))
    evidence, squares, dependence, overlaps = compare(sketches, reach, threads)
    others = np.clip(np.arange(n_columns)[:, None] + np.arange(-reach, reach + 1), 0, n_columns - 1)
    norms = np.sqrt(squares[:, reach]) + NEGLIGIBLE
    filled = overlaps[:, reach].copy()
    overlaps /= overlaps.max() or 1
    evidence[:, reach] = overlaps[:, reach] = 0

    # The share of each other's variance that two columns explain, along straight lines or at all.
    straight = np.minimum(squares / norms[:, None] / norms[others], 1)
    curved = dependence / (1 + dependence) * np.clip(2 * evidence / CURVED_EVIDENCE - 1, 0, 1)
    n_axes = np.where(sketches.shapes[:, 1], 1, sketches.shapes[:, 0] - 1).clip(1)
    curved /= np.sqrt(n_axes)[others]

    luck = np.log(min(n_columns, 2 * reach + 1))
    best_evidence = np.maximum(evidence.max(axis=1), COHESION_WEIGHT * cohesions) - luck
    relevance = _relevance(best_evidence, groupings, filled)
    relevance[vouched] = 1
    # Straight relations are measured well enough to add up. The best curved one sets a floor.
    copies = (straight**2 * overlaps).sum(axis=1), (curved**2 * overlaps).max(axis=1)
    votes = relevance / (1 + np.maximum(*copies))
    worth = (votes * norms)[others] * overlaps
    order = np.argsort(np.where(overlaps > 0, -straight * worth, 1), axis=1, kind="stable")
    best = np.arange(n_columns)[:, None], order[:, : min(n_columns - 1, MAX_PARTNERS)]
    strengths = np.maximum((straight * worth)[best].sum(axis=1), (curved * worth).max(axis=1))
    return Relations(relevance, votes, others[best], (votes[others] * overlaps)[best], strengths)


def evidence_between(first: Sketch, second: Sketch, weights: Float64s) -> float:
    return float(compare(Sketches.of([first, second], weights), 1, 1)[0, 0, 2])


def compare(sketches: Sketches, reach: int, threads: int) -> Float64s:
    """The four measures of tables/relations.pyx, each as columns × the columns within reach."""
    n_columns, n_rows = sketches.bins.shape
    n_pairs = n_columns * min(n_columns // 2 + 1, reach + 1)
    size = min(max(PAIR_CELLS // n_pairs, n_rows // 32, FEWEST_ROWS), MOST_ROWS)
    _, sample = sketches.sample(size)
    measures = np.zeros((4, n_columns, 2 * reach + 1))
    comparer = Comparer(sample, CONVINCING_ROWS, measures)
    threads = threads if n_pairs * len(sample.weights) >= THREADED_CELLS else 1
    step = max(CALL_CELLS // ((reach + 1) * size), 1)
    for start in range(0, n_columns, step):
        comparer.compare(start, min(start + step, n_columns), threads)
    return measures


def _relevance(evidence: Float64s, groupings: Float64s, filled: Float64s) -> Float64s:
    """A column with no relation and no groups is noise, provided that some other column is not."""

    def support(evidence: Float64s) -> Float64s:
        related = (evidence - LEAST_EVIDENCE) / (FULL_EVIDENCE - LEAST_EVIDENCE)
        grouped = (groupings - SLIGHT_GROUPING) / (CLEAR_GROUPING - SLIGHT_GROUPING)
        shown: Float64s = np.maximum(related, grouped)
        return shown.clip(0, 1)

    # The more columns there are, the more the best of them owes to luck.
    shortfall = np.maximum(support(evidence - np.log(len(evidence))).max() - support(evidence), 0)
    doubt = (INCONCLUSIVE_ROWS / np.maximum(filled, INCONCLUSIVE_ROWS)) ** FADING_POWER
    relevance: Float64s = 1 - shortfall * (1 - np.maximum(doubt, LEAST_RELEVANCE))
    return relevance
