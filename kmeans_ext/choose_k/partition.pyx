"""Measure one partition of the K search's sample: its fit, its valleys, and where to split it.

After construction, for every cluster c:
    columns[:, starts[c]:starts[c + 1]]  holds its rows, in their original order
    own[i]                               is row i's squared distance to its centre
    radii[c]                             >= the distance from the centre to each of its rows

One thread computes each output, in a fixed order, so the thread count changes nothing.
"""

import numpy as np

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int32_t

from quantile cimport Weighted, quantile

cdef enum:
    # Rows measured at a time: their scratch stays in the first-level cache.
    BLOCK = 256
    # Nearest centres tried as a cluster's neighbours. The weakest valley is among the first few.
    NEIGHBORS = 3
    # Nearest centres among which a row's second best is sought.
    RIVALS = 32
    # Nearest clusters whose rows are counted in a tube: all of them, until many prove to be real.
    VISITORS = 160
    # Turns from the farthest row towards the cluster's long axis, before a split.
    POWER_STEPS = 3
    # The line between two clusters' medians is cut into STEPS bins. A window is WINDOW bins wide
    # and one is centred on each median, so the bins reach half a window beyond both.
    STEPS = 10
    WINDOW = 4
    BINS = STEPS + WINDOW
    # A dip is looked for this many bins or more from each median.
    DIP_MARGIN = 3
    # A cluster's median and a tube's radius are taken from about this many rows, evenly spaced.
    QUANTILE_ROWS = 64
    # Up to this many rows, counts are too small to show a valley, and an empty gap counts too.
    FEW_ROWS = 40

# The tube holds this share of the two clusters' rows; the rest lie far off the line between them.
cdef double TUBE_SHARE = 0.75
# Added to the tube's squared radius, per squared length, so that rounding drops no row on the line.
cdef double TUBE_SLACK = 1e-3
# A valley this deep and this empty is no neck between cells, whatever other clusters add to it.
cdef double CLEAR_VALLEY = 2.5, EMPTY_SHARE = 0.05


cdef struct Tube:
    # Positions are along the line from centre a (at 0) to centre b (at `length`).
    double length
    double first
    double last
    double bins_per_unit
    double squared_radius
    double weight[BINS]
    double variance[BINS]


cdef inline double square(double value) noexcept nogil:
    return value * value


cdef inline void measure_block(
    const double[:, ::1] columns, Py_ssize_t start, Py_ssize_t count,
    const double* point, double* out,
) noexcept nogil:
    """Squared distances from `point` to `count` rows."""
    cdef Py_ssize_t i, j = 0, d = columns.shape[0], n = columns.shape[1]
    cdef const double* x
    cdef double p, q, r, s
    for i in range(count):
        out[i] = 0
    while j + 4 <= d:  # four columns a pass, to load and store `out` less often
        x, p, q, r, s = &columns[j, start], point[j], point[j + 1], point[j + 2], point[j + 3]
        for i in range(count):
            out[i] += (square(x[i] - p) + square(x[i + n] - q)) + (
                square(x[i + 2 * n] - r) + square(x[i + 3 * n] - s)
            )
        j += 4
    while j < d:
        x, p = &columns[j, start], point[j]
        for i in range(count):
            out[i] += square(x[i] - p)
        j += 1


cdef inline double position(double to_a, double to_b, double length) noexcept nogil:
    """Where a row falls on the line from a to b, given its squared distances to them."""
    return (to_a - to_b + length * length) * (0.5 / length)


cdef inline void count_row(Tube* tube, double along, double across, double weight) noexcept nogil:
    cdef double place
    if across <= tube.squared_radius:
        place = (along - tube.first) * tube.bins_per_unit + WINDOW // 2
        if 0 <= place < BINS:
            tube.weight[<int>place] += weight
            tube.variance[<int>place] += weight * weight


cdef inline double window(const double* bins, int start) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(start, start + WINDOW):
        total += bins[i]
    return total


cdef inline double dip_score(const Tube* tube, double row_weight, double share) noexcept nogil:
    """The z-score of the emptiest window in the middle against `share` of the lighter end."""
    cdef int peak = 0 if window(tube.weight, 0) <= window(tube.weight, STEPS) else STEPS
    cdef int dip = DIP_MARGIN, start
    for start in range(DIP_MARGIN + 1, STEPS - DIP_MARGIN + 1):
        if window(tube.weight, start) < window(tube.weight, dip):
            dip = start
    return (share * window(tube.weight, peak) - window(tube.weight, dip)) / sqrt(
        window(tube.variance, peak) + window(tube.variance, dip) + row_weight * row_weight
    )


cdef inline bint is_empty(const Tube* tube) noexcept nogil:
    """Whether the window half way along holds next to nothing."""
    return window(tube.weight, STEPS // 2) <= EMPTY_SHARE * min(
        window(tube.weight, 0), window(tube.weight, STEPS)
    )


cdef inline double gap_score(
    const double* along, Py_ssize_t n_a, Py_ssize_t count
) noexcept nogil:
    """How unlikely evenly spread rows are to leave the gap between a's rows and b's, as z."""
    cdef double low = INFINITY, end_a = -INFINITY, start_b = INFINITY, high = -INFINITY, log_chance
    cdef Py_ssize_t i
    for i in range(n_a):
        low, end_a = min(low, along[i]), max(end_a, along[i])
    for i in range(n_a, count):
        start_b, high = min(start_b, along[i]), max(high, along[i])
    if start_b - end_a <= (high - low) / 2:
        return -INFINITY
    log_chance = log(count - 1) + (count - 2) * log(
        max(1 - (start_b - end_a) / (high - low), 1e-12)
    )
    return sqrt(max(-2 * log_chance - 3, 0))


@cython.final
cdef class Partition:
    """Weighted rows grouped by label. Every cluster has a row, and every weight is positive."""

    cdef const double[:, ::1] centers, center_columns
    cdef double[:, ::1] columns
    cdef double[::1] weights, own, radii, mass, error
    cdef Py_ssize_t[::1] starts
    cdef Py_ssize_t k, largest
    cdef int threads
    cdef readonly object masses, errors

    def __init__(
        self, const double[:, ::1] rows, const double[::1] weights, const int32_t[::1] labels,
        const double[:, ::1] centers, int threads,
    ):
        cdef Py_ssize_t n = rows.shape[0], i, j, c, place
        cdef Py_ssize_t[::1] filled = np.zeros(centers.shape[0], np.intp)
        self.k, self.threads, self.centers = centers.shape[0], threads, centers
        self.center_columns = np.ascontiguousarray(centers.T)
        self.columns = np.empty((rows.shape[1], n))
        self.weights, self.own, self.radii = np.empty(n), np.empty(n), np.zeros(self.k)
        self.mass = self.masses = np.zeros(self.k)
        self.error = self.errors = np.zeros(self.k)
        self.starts = np.zeros(self.k + 1, np.intp)
        with nogil:
            for i in range(n):
                self.starts[labels[i] + 1] += 1
            for c in range(self.k):
                self.largest = max(self.largest, self.starts[c + 1])
                self.starts[c + 1] += self.starts[c]
            for i in range(n):
                place = self.starts[labels[i]] + filled[labels[i]]
                filled[labels[i]] += 1
                self.weights[place] = weights[i]
                for j in range(rows.shape[1]):
                    self.columns[j, place] = rows[i, j]
            for c in range(self.k):
                self.measure(c, c, &self.own[self.starts[c]])
                for i in range(self.starts[c], self.starts[c + 1]):
                    self.mass[c] += self.weights[i]
                    self.error[c] += self.weights[i] * self.own[i]
                    self.radii[c] = max(self.radii[c], self.own[i])
                self.radii[c] = sqrt(self.radii[c])

    cdef inline Py_ssize_t size(self, Py_ssize_t c) noexcept nogil:
        return self.starts[c + 1] - self.starts[c]

    cdef inline void measure(self, Py_ssize_t c, Py_ssize_t center, double* out) noexcept nogil:
        """Squared distances from a centre to the rows of cluster c."""
        cdef Py_ssize_t done = 0
        while done < self.size(c):
            measure_block(
                self.columns, self.starts[c] + done, min(<Py_ssize_t>BLOCK, self.size(c) - done),
                &self.centers[center, 0], out + done,
            )
            done += BLOCK

    cdef inline void measure_gaps(self, Py_ssize_t c, double* out) noexcept nogil:
        """Squared distances from centre c to every centre."""
        measure_block(self.center_columns, 0, self.k, &self.centers[c, 0], out)

    cdef inline double left_out(self, Py_ssize_t c, Py_ssize_t i) noexcept nogil:
        """Row i's squared distance to the mean of the rest of its cluster."""
        cdef double rest = self.mass[c] - self.weights[i]
        return self.own[i] * square(self.mass[c] / rest) if rest > 0 else self.own[i]

    def typical_distance(self):
        """The median distance from a row to its centre."""
        cdef double[:, ::1] items = np.stack([self.own, self.weights], axis=1)
        return sqrt(quantile(<Weighted*>&items[0, 0], items.shape[0], 0.5))

    def nearest_gaps(self, const Py_ssize_t[::1] clusters):
        """The squared distance from each of these centres to the nearest other centre."""
        cdef double[::1] scratch = np.empty(self.k), nearest = np.empty(clusters.shape[0])
        cdef int32_t neighbors[NEIGHBORS]
        cdef double gaps[NEIGHBORS]
        cdef Py_ssize_t i
        with nogil:
            for i in range(clusters.shape[0]):
                self.find_neighbors(clusters[i], neighbors, gaps, &scratch[0])
                nearest[i] = gaps[0]
        return nearest.base

    def survey(
        self, Py_ssize_t start, Py_ssize_t stop,
        double[::1] silhouettes, int32_t[:, ::1] neighbors, double[:, ::1] gaps,
    ):
        """For clusters start to stop, fill in three outputs.

        silhouettes: the weighted mean of 1 - own / next squared distance.
        neighbors: the nearest centres, nearest first; -1 where a third centre lies in between.
        gaps: the squared distances to them.
        """
        cdef double[:, ::1] scratch = np.empty((self.threads, 3 * self.k))
        cdef Py_ssize_t c
        for c in prange(start, stop, nogil=True, schedule="dynamic", num_threads=self.threads):
            self.find_neighbors(c, &neighbors[c, 0], &gaps[c, 0], &scratch[threadid(), 0])
            silhouettes[c] = self.silhouette(c, gaps[c, 0], &scratch[threadid(), 0])

    cdef void find_neighbors(
        self, Py_ssize_t c, int32_t* neighbors, double* gaps, double* to_centers
    ) noexcept nogil:
        cdef Py_ssize_t other, rank, nearer, j
        cdef int32_t nearest[NEIGHBORS]
        cdef double detour
        self.measure_gaps(c, to_centers)
        for rank in range(NEIGHBORS):
            nearest[rank], gaps[rank] = -1, INFINITY
        for other in range(self.k):
            rank = NEIGHBORS - 1
            if other != c and to_centers[other] < gaps[rank]:
                while rank > 0 and to_centers[other] < gaps[rank - 1]:
                    nearest[rank], gaps[rank] = nearest[rank - 1], gaps[rank - 1]
                    rank -= 1
                nearest[rank], gaps[rank] = other, to_centers[other]
        # A centre in between is nearer to c than the neighbour is, so it is in the list too.
        for rank in range(NEIGHBORS):
            neighbors[rank] = nearest[rank]
            for nearer in range(rank if nearest[rank] >= 0 else 0):
                detour = gaps[nearer]
                for j in range(self.centers.shape[1]):
                    detour += (
                        self.centers[nearest[rank], j] - self.centers[nearest[nearer], j]
                    ) ** 2
                if detour < gaps[rank]:
                    neighbors[rank] = -1

    cdef double silhouette(self, Py_ssize_t c, double nearest_gap, double* scratch) noexcept nogil:
        """Expects the squared distances to all centres at the start of `scratch`."""
        cdef double next_best[BLOCK]
        cdef double to_other[BLOCK]
        # No centre beyond this can be second nearest to one of the cluster's rows.
        cdef double reach = (2 * self.radii[c] + sqrt(nearest_gap)) ** 2 * (1 + 1e-9)
        cdef double total = 0, own
        cdef Weighted* items = <Weighted*>(scratch + self.k)
        cdef Py_ssize_t start = self.starts[c], count, other, i
        if self.size(c) < 2 or self.k < 2:
            return 0
        if self.k > RIVALS:
            for other in range(self.k):
                items[other] = Weighted(scratch[other], 1)
            reach = min(reach, quantile(items, self.k, <double>RIVALS / self.k))
        while start < self.starts[c + 1]:
            count = min(<Py_ssize_t>BLOCK, self.starts[c + 1] - start)
            for i in range(count):
                next_best[i] = INFINITY
            for other in range(self.k):
                if other != c and scratch[other] <= reach:
                    measure_block(self.columns, start, count, &self.centers[other, 0], to_other)
                    for i in range(count):
                        next_best[i] = min(next_best[i], to_other[i])
            for i in range(count):
                own = self.left_out(c, start + i)
                if own != next_best[i]:
                    total += self.weights[start + i] * (next_best[i] - own) / max(next_best[i], own)
            start += count
        return total / self.mass[c]

    def valleys(self, const Py_ssize_t[:, ::1] pairs, double share, double[::1] depths):
        """Fill `depths` with the z-score of the dip in density between each pair of clusters.

        Only a fall to below `share` of the lighter cluster's density counts as a dip.
        """
        cdef Py_ssize_t room = 2 * self.largest, p
        cdef double[:, ::1] scratch = np.empty((self.threads, 2 * room + 4 * self.k))
        for p in prange(pairs.shape[0], nogil=True, schedule="dynamic", num_threads=self.threads):
            depths[p] = self.valley(pairs[p, 0], pairs[p, 1], share, &scratch[threadid(), 0], room)

    cdef double valley(
        self, Py_ssize_t a, Py_ssize_t b, double share, double* scratch, Py_ssize_t room
    ) noexcept nogil:
        cdef double* along = scratch
        cdef double* across = scratch + room
        cdef double* gaps_a = scratch + 2 * room
        cdef double* gaps_b = gaps_a + self.k
        cdef Py_ssize_t n_a = self.size(a), n_b = self.size(b), i, c
        cdef double row_weight = min(self.mass[a] / n_a, self.mass[b] / n_b), depth
        cdef Weighted* items = <Weighted*>(gaps_b + self.k)
        cdef double gap = -INFINITY, reach = INFINITY
        cdef Tube tube
        tube.length = 0
        for i in range(self.centers.shape[1]):
            tube.length += (self.centers[a, i] - self.centers[b, i]) ** 2
        tube.length = sqrt(tube.length)
        if min(n_a, n_b) < 2 or tube.length == 0:
            return 0

        tube.first = self.place_members(a, b, False, tube.length, along, across)
        tube.last = self.place_members(b, a, True, tube.length, along + n_a, across + n_a)
        if tube.last <= tube.first:
            return 0
        tube.squared_radius = self.quantile_of(a, b, across, n_a + n_b, TUBE_SHARE)
        tube.squared_radius += TUBE_SLACK * tube.length**2
        tube.bins_per_unit = STEPS / (tube.last - tube.first)
        for i in range(BINS):
            tube.weight[i] = tube.variance[i] = 0
        for i in range(n_a + n_b):
            count_row(&tube, along[i], across[i], self.weights[self.member(a, b, i)])
        depth = dip_score(&tube, row_weight, share)
        if self.columns.shape[1] <= FEW_ROWS:
            gap = gap_score(along, n_a, n_a + n_b)
        if depth <= 0 or (depth > CLEAR_VALLEY and is_empty(&tube)):
            return max(depth, gap)

        # Two cells of a structureless cloud meet in a narrow neck, which looks like a valley
        # until the rows that other clusters have in the tube are counted too.
        self.measure_gaps(a, gaps_a)
        self.measure_gaps(b, gaps_b)
        if self.k > VISITORS:
            for c in range(self.k):
                items[c] = Weighted(gaps_a[c] + gaps_b[c], 1)
            reach = quantile(items, self.k, <double>VISITORS / self.k)
        for c in range(self.k):
            if c == a or c == b or gaps_a[c] + gaps_b[c] > reach:
                continue
            if self.may_enter(&tube, c, gaps_a[c], gaps_b[c]):
                self.count_visitors(&tube, c, a, b, along, across)
        return max(dip_score(&tube, row_weight, share), gap)

    cdef inline Py_ssize_t member(self, Py_ssize_t a, Py_ssize_t b, Py_ssize_t i) noexcept nogil:
        """The i-th of a's rows followed by b's."""
        return self.starts[a] + i if i < self.size(a) else self.starts[b] + i - self.size(a)

    cdef double place_members(
        self, Py_ssize_t c, Py_ssize_t other, bint at_far_end, double length,
        double* along, double* across,
    ) noexcept nogil:
        """Place c's rows along the line and across it (squared); return their median position.

        A row pulls its own centre towards itself, which in many columns opens a false valley.
        So its position is taken from the mean of the other rows.
        """
        cdef Py_ssize_t i, row
        cdef double to_other
        self.measure(c, other, along)
        for i in range(self.size(c)):
            row, to_other = self.starts[c] + i, along[i]
            across[i] = self.own[row] - position(self.own[row], to_other, length) ** 2
            along[i] = position(self.left_out(c, row), to_other, length)
            if at_far_end:
                along[i] = length - along[i]
        return self.quantile_of(c, c, along, self.size(c), 0.5)

    cdef inline double quantile_of(
        self, Py_ssize_t a, Py_ssize_t b, const double* values, Py_ssize_t count, double share
    ) noexcept nogil:
        """A weighted quantile of values that belong to a's rows followed by b's."""
        cdef Weighted items[2 * QUANTILE_ROWS]
        cdef Py_ssize_t stride = max(1, count // QUANTILE_ROWS), i, at
        for i in range(count // stride):
            at = i * stride + stride // 2
            items[i] = Weighted(values[at], self.weights[self.member(a, b, at)])
        return quantile(items, count // stride, share)

    cdef inline bint may_enter(
        self, const Tube* tube, Py_ssize_t c, double to_a, double to_b
    ) noexcept nogil:
        """Whether the ball around cluster c meets the tube."""
        cdef double along = position(to_a, to_b, tube.length)
        cdef double overhang = (tube.last - tube.first) * WINDOW / (2 * STEPS)
        cdef double beyond = max(tube.first - overhang - along, along - tube.last - overhang, 0)
        cdef double beside = max(sqrt(max(to_a - along**2, 0)) - sqrt(tube.squared_radius), 0)
        return beyond**2 + beside**2 <= self.radii[c] ** 2

    cdef inline void count_visitors(
        self, Tube* tube, Py_ssize_t c, Py_ssize_t a, Py_ssize_t b, double* to_a, double* to_b
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double along
        self.measure(c, a, to_a)
        self.measure(c, b, to_b)
        for i in range(self.size(c)):
            along = position(to_a[i], to_b[i], tube.length)
            count_row(tube, along, to_a[i] - along**2, self.weights[self.starts[c] + i])

    def split(self, const Py_ssize_t[::1] clusters, double[:, :, ::1] halves):
        """Fill halves[i] with the means of the two sides of clusters[i], cut across its long axis.

        Both are the centre itself where all rows fall on one side.
        """
        cdef Py_ssize_t d = self.centers.shape[1], i
        cdef double[:, ::1] scratch = np.empty((self.threads, d + self.largest))
        for i in prange(
            clusters.shape[0], nogil=True, schedule="dynamic", num_threads=self.threads
        ):
            self.split_one(clusters[i], &halves[i, 0, 0], &scratch[threadid(), 0])

    cdef void split_one(self, Py_ssize_t c, double* halves, double* axis) noexcept nogil:
        cdef Py_ssize_t d = self.centers.shape[1], start = self.starts[c], farthest = start, i, j
        cdef double* along = axis + d
        cdef double mass[2]
        cdef int side, _step
        for i in range(start, self.starts[c + 1]):
            if self.own[i] > self.own[farthest]:
                farthest = i
        for j in range(d):
            axis[j] = self.columns[j, farthest] - self.centers[c, j]
        self.project(c, axis, along)
        for _step in range(POWER_STEPS):
            for j in range(d):
                axis[j] = 0
                for i in range(self.size(c)):
                    axis[j] += self.weights[start + i] * along[i] * (
                        self.columns[j, start + i] - self.centers[c, j]
                    )
            self.project(c, axis, along)

        mass[0] = mass[1] = 0
        for j in range(2 * d):
            halves[j] = 0
        for i in range(self.size(c)):
            side = along[i] > 0
            mass[side] += self.weights[start + i]
            for j in range(d):
                halves[side * d + j] += self.weights[start + i] * self.columns[j, start + i]
        for side in range(2):
            for j in range(d):
                halves[side * d + j] = (
                    halves[side * d + j] / mass[side] if min(mass[0], mass[1]) > 0
                    else self.centers[c, j]
                )

    cdef inline void project(self, Py_ssize_t c, const double* axis, double* along) noexcept nogil:
        """Positions of c's rows along `axis`, whose scale is removed so that powers stay finite."""
        cdef Py_ssize_t i, j
        cdef double scale = 1e-300, step, center
        cdef const double* column
        for j in range(self.centers.shape[1]):
            scale = max(scale, axis[j], -axis[j])
        for i in range(self.size(c)):
            along[i] = 0
        for j in range(self.centers.shape[1]):
            column = &self.columns[j, self.starts[c]]
            step, center = axis[j] / scale, self.centers[c, j]
            for i in range(self.size(c)):
                along[i] += step * (column[i] - center)
