"""Let the reference distance decide among the centres that the screen cannot tell apart.

The centres that score best are measured first. Their exact distance then rules out more of the
others than their scores could.
"""

from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport INT32_MAX, int32_t, uint32_t

from forms cimport BATCH, HALF_BITS, half_of, is_integer
from lanes cimport LANES, if_bit, if_less, lanes, less_bits, load, lowest_bit, splat
from margins cimport cutoff_of, reach_of
from memory cimport reserve
from packing cimport member
from rows cimport Row, prefetch_row, read_row, reference_distance, weight_of
from scoring cimport Scores, Screens


cdef struct Contender:
    int32_t label
    float score


cdef struct Contest:
    # For each row of a batch, its n nearest centres so far: nearest first, then the lowest number.
    int n
    double* distances           # squared
    int32_t* labels
    Contender* contenders       # `room` for each row, not yet measured
    Py_ssize_t room
    int counts[BATCH]
    double* buffer              # to read a row into
    Py_ssize_t n_measured, n_ties
    # If the screen scores the rows' heads: those are at most distance x gain + margin apart.
    double gain
    const float* margins        # NULL if it scores the rows themselves


cdef inline void open_contest(
    Contest* contest, list owner, int n, Py_ssize_t room, double* buffer
) except *:
    contest.n, contest.room, contest.n_measured, contest.n_ties = n, room, 0, 0
    contest.gain, contest.margins, contest.buffer = 1, NULL, buffer
    contest.distances = <double*>reserve(owner, BATCH * n * sizeof(double))
    contest.labels = <int32_t*>reserve(owner, BATCH * n * sizeof(int32_t))
    contest.contenders = <Contender*>reserve(owner, BATCH * room * sizeof(Contender))


cdef inline void clear_contest(Contest* contest) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(BATCH * contest.n):
        contest.distances[at], contest.labels[at] = INFINITY, INT32_MAX
    for at in range(BATCH):
        contest.counts[at] = 0


cdef inline void enter(Contest* contest, int lane, int32_t j, double distance) noexcept nogil:
    """A centre that is entered again keeps its one place."""
    cdef double* distances = contest.distances + lane * contest.n
    cdef int32_t* labels = contest.labels + lane * contest.n
    cdef int later, at = contest.n
    contest.n_ties += distance == distances[0] and j != labels[0]
    while at and (
        distance < distances[at - 1] or (distance == distances[at - 1] and j < labels[at - 1])
    ):
        at -= 1
    if at < contest.n and not (at and labels[at - 1] == j):
        for later in range(contest.n - 1, at, -1):
            distances[later], labels[later] = distances[later - 1], labels[later - 1]
        distances[at], labels[at] = distance, j


cdef inline bint list_contenders(
    Contest* contest, const Scores* scores, const lanes* low, const lanes* high, Py_ssize_t* allowed
) noexcept nogil:
    """Add the centres that score above `low` and up to `high`. False if they are too many."""
    cdef const lanes* values = scores.values
    cdef lanes first = high[0], second = high[1]
    cdef uint32_t found
    cdef int t, lane
    for t in range(scores.count):
        found = less_bits(first, values[2 * t]) | less_bits(second, values[2 * t + 1]) << LANES
        found ^= HALF_BITS | <uint32_t>HALF_BITS << LANES
        if found:
            found &= (
                less_bits(low[0], values[2 * t]) | less_bits(low[1], values[2 * t + 1]) << LANES
            )
            while found:
                lane = lowest_bit(found)
                found &= found - 1
                contest.contenders[lane * contest.room + contest.counts[lane]] = Contender(
                    scores.listed[t], (<const float*>values)[t * BATCH + lane]
                )
                contest.counts[lane] += 1
                allowed[0] -= 1
            if allowed[0] < 0:
                contest.n_measured += BATCH * scores.count // 4  # what the float screen costs
                return False
    return True


cdef inline double price_factor(
    const Screens* screens, const Scores* scores, int lane
) noexcept nogil:
    """A price counts against a row's weighted distance. One without weight goes by price alone."""
    return 1 / max(weight_of(&screens.rows, member(&scores.members, lane)), 1e-120)


cdef inline void measure_contenders(
    const Screens* screens, Contest* contest, const Scores* scores, uint32_t rows,
    const lanes* highest,
) noexcept nogil:
    """Measure the contenders that score up to `highest`, and take them off the lists."""
    cdef int lane, at, n_due
    cdef int32_t j
    cdef Contender* contenders
    cdef double distance
    cdef Row row
    while rows:
        lane = lowest_bit(rows)
        rows &= rows - 1
        contenders, n_due = contest.contenders + lane * contest.room, 0
        for at in range(contest.counts[lane] - 1, -1, -1):
            if contenders[at].score <= (<const float*>highest)[lane]:
                if n_due == 0:
                    row = read_row(&screens.rows, member(&scores.members, lane), contest.buffer)
                n_due += 1
                j, contenders[at] = contenders[at].label, contenders[contest.counts[lane] - n_due]
                distance = reference_distance(&row, &screens.centers, j)
                if screens.prices != NULL:
                    distance += screens.prices[j] * price_factor(screens, scores, lane)
                enter(contest, lane, j, distance)
        contest.counts[lane] -= n_due
        contest.n_measured += n_due


cdef inline void last_places(
    const Contest* contest, const Scores* scores, lanes* distances  # out
) noexcept nogil:
    """More than the distance of each row's n-th nearest centre so far, in the screen's units."""
    cdef double factor = scores.screen.scale / scores.screen.unit * (1 + ldexp(1, -21))
    cdef float last[BATCH]
    cdef int lane
    for lane in range(BATCH):
        last[lane] = sqrt(contest.distances[(lane + 1) * contest.n - 1]) * (contest.gain * factor)
    for lane in range(scores.members.count if contest.margins != NULL else 0):
        last[lane] += contest.margins[member(&scores.members, lane)] * factor
    distances[0], distances[1] = load(last), load(last + LANES)


cdef inline Py_ssize_t worth_measuring(const Contest* contest, const Scores* scores) noexcept nogil:
    """How many reference distances cost as much as a turn on the float screen."""
    cdef Py_ssize_t d = scores.screen.n_columns
    if contest.margins != NULL or not is_integer(scores.screen):
        return <Py_ssize_t>BATCH * scores.count
    return (scores.count * (d + 4) + BATCH * (d + 16)) // (12 + d // 4)


cdef inline bint withdraw(Contest* contest, uint32_t rows) noexcept nogil:
    while rows:
        contest.counts[lowest_bit(rows)] = 0
        rows &= rows - 1
    return False


cdef inline bint settle(
    const Screens* screens, Contest* contest, const Scores* scores, uint32_t rows,
    const lanes* leading, const lanes* cutoffs, bint may_wait,
    lanes* distances,  # out, as from `last_places`
) noexcept nogil:
    """Enter all listed centres that can be among the n nearest to these rows.

    At least n centres score up to `leading`, unless the contest or the list rules that out.
    `cutoffs` are the screen's own, which need not hold. It gives up, and returns False, if the
    float screen would be quicker. If they `may_wait`, contenders stay for a later list's centres
    to rule out.
    """
    cdef lanes low[2]
    cdef lanes high[2]
    cdef lanes exact[2]
    cdef uint32_t rest = rows, beyond = 0
    cdef Py_ssize_t allowed = worth_measuring(contest, scores) + 2 * BATCH * contest.n
    cdef int half, lane
    while rest:
        prefetch_row(&screens.rows, member(&scores.members, lowest_bit(rest)))
        rest &= rest - 1
    for half in range(2):
        low[half] = splat(-INFINITY)
        high[half] = if_bit(
            half_of(rows, half),
            if_less(cutoffs[half], splat(INFINITY), cutoffs[half], leading[half]), low[half],
        )
    if not list_contenders(contest, scores, low, high, &allowed):
        return withdraw(contest, rows)
    measure_contenders(screens, contest, scores, rows, leading)
    last_places(contest, scores, distances)
    for half in range(2):
        exact[half] = if_bit(half_of(rows, half), cutoff_of(
            scores.screen, scores.batch, half,
            reach_of(scores.screen, scores.batch, half, distances[half]),
        ), low[half])
        beyond |= less_bits(high[half], exact[half])
    if beyond and not list_contenders(contest, scores, high, exact, &allowed):
        return withdraw(contest, rows)
    for lane in range(BATCH if may_wait else 0):
        rows &= ~(<uint32_t>(2 * contest.counts[lane] <= contest.room) << lane)
    measure_contenders(screens, contest, scores, rows, exact)
    withdraw(contest, rows)
    last_places(contest, scores, distances)
    return True
