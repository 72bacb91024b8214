"""Merge weighted centres, each time the pair that adds least to the inertia.

Once centre j is linked, and until it is merged away (its weight is then 0):

    costs[j] = the least cost of merging j, which it has with partners[j]

A merged centre is never cheaper to join than both its parts were. So when j's partner is merged,
costs[j] still bounds its cost from below, and j is linked again only once that bound is the least.
"""

cimport cython
from libc.math cimport INFINITY

from memory cimport reserve
from rows cimport dense_distance
from tasks cimport Task, run_tasks

cdef enum:
    STALE = -1              # as a partner

# With fewer products in a call, starting threads costs more than it saves.
cdef Py_ssize_t THREADED_WORK = 1 << 18


@cython.final
cdef class Merger:
    """It changes `centers` and `weights`, which must be positive, in place."""

    cdef double[:, ::1] centers
    cdef double[::1] weights
    cdef list owner
    cdef double* costs
    cdef Py_ssize_t* partners
    cdef Py_ssize_t first

    def __init__(self, double[:, ::1] centers, double[::1] weights):
        self.centers, self.weights, self.owner = centers, weights, []
        self.costs = <double*>reserve(self.owner, centers.shape[0] * sizeof(double))
        self.partners = <Py_ssize_t*>reserve(self.owner, centers.shape[0] * sizeof(Py_ssize_t))

    cdef bint link_one(self, Py_ssize_t offset, int thread) noexcept nogil:
        cdef Py_ssize_t other, a = self.first + offset, partner = a
        cdef double cost, least = INFINITY
        for other in range(self.centers.shape[0]):
            if other != a and self.weights[other] > 0:
                cost = dense_distance(
                    &self.centers[a, 0], &self.centers[other, 0], self.centers.shape[1]
                ) * (self.weights[other] / (self.weights[a] + self.weights[other]))
                if cost < least or partner == a:
                    least, partner = cost, other
        self.costs[a], self.partners[a] = least * self.weights[a], partner
        return False

    def link(self, Py_ssize_t start, Py_ssize_t stop, int threads):
        """Find the partners of a range of centres, and return their least cost."""
        cdef Py_ssize_t work = (stop - start) * self.centers.shape[0] * (self.centers.shape[1] + 8)
        self.first = start
        with nogil:
            run_tasks(
                <Task>Merger.link_one, <void*>self, stop - start,
                threads if work > THREADED_WORK else 1,
            )
        return min([self.costs[j] for j in range(start, stop)])

    cdef Py_ssize_t cheapest(self) noexcept nogil:
        cdef Py_ssize_t j, a = -1
        for j in range(self.centers.shape[0]):
            if self.weights[j] > 0 and (a < 0 or self.costs[j] < self.costs[a]):
                a = j
        return a

    def merge(self):
        """Make one merge, and return the centre kept and the one merged into it.

        All centres must be linked, and two must be left.
        """
        cdef Py_ssize_t j, c, a, b
        cdef double share
        with nogil:
            self.first, a = 0, self.cheapest()
            while self.partners[a] == STALE:
                self.link_one(a, 0)
                a = self.cheapest()
            b = self.partners[a]
            share = self.weights[b] / (self.weights[a] + self.weights[b])
            for c in range(self.centers.shape[1]):
                self.centers[a, c] += share * (self.centers[b, c] - self.centers[a, c])
            self.weights[a], self.weights[b] = self.weights[a] + self.weights[b], 0
            for j in range(self.centers.shape[0]):
                if self.partners[j] == a or self.partners[j] == b:
                    self.partners[j] = STALE
        return a, b
