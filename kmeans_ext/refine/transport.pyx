"""Assign rows to clusters of limited size at the least cost, by successive shortest paths.

Each cluster has a price, and each row a few candidate clusters. At all times:

    a row is in the candidate of the least cost + price
    a cluster whose price is above the sink's has the quota `most`; below it, the quota `least`

Rows move along cheapest chains of clusters, from one that is over its quota to one that is under
it, and prices rise to keep the above true. Once every quota is met, the assignment is optimal
among the candidates. The graph has a node for each cluster, not for each row, so it is small.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from memory cimport reserve, reserve_zeros


cdef struct Edge:
    # The cheapest way to move a row from one cluster to another.
    double cost
    int32_t target
    int32_t count               # rows that can go at this cost


cdef struct Node:
    double distance
    int32_t* rows
    Edge* edges
    int64_t quota, excess
    Py_ssize_t n_rows, visit    # `visit` is the search that last reached it
    int32_t n_edges             # -1 once its rows have changed
    int32_t previous, via       # on the path: the node before, and its edge
    int32_t slot                # in the heap, or -1 once its distance is final


@cython.final
cdef class Transport:
    """It changes `prices` and `choices`, which hold each row's place among its candidates.

    `sizes` counts all rows, those that cannot move too. Node K is the sink.
    """

    cdef const int32_t[:, ::1] candidates
    cdef const double[:, ::1] costs
    cdef double[::1] prices
    cdef int32_t[::1] choices
    cdef list owner
    cdef Node* nodes
    cdef int32_t* heap
    cdef int32_t* settled
    cdef int32_t* edge_to       # while a node's edges are found: its edge to each cluster, or -1
    cdef int64_t least, most
    cdef Py_ssize_t k, n_heaped, n_visits, next_source, work

    def __init__(
        self, const int32_t[:, ::1] candidates, const double[:, ::1] costs, int32_t[::1] choices,
        const int64_t[::1] sizes, double[::1] prices, int64_t least, int64_t most,
    ):
        cdef Py_ssize_t i, j, k = sizes.shape[0], width = candidates.shape[1]
        cdef list owner = []
        self.owner, self.k, self.least, self.most = owner, k, least, most
        self.candidates, self.costs, self.choices, self.prices = candidates, costs, choices, prices
        self.nodes = <Node*>reserve_zeros(owner, (k + 1) * sizeof(Node))
        self.heap = <int32_t*>reserve(owner, 3 * (k + 1) * sizeof(int32_t))
        self.settled, self.edge_to = self.heap + k + 1, self.heap + 2 * (k + 1)
        cdef const int64_t[::1] room = np.bincount(np.ravel(candidates), minlength=k)
        cdef int32_t* rows = <int32_t*>reserve(owner, candidates.size * sizeof(int32_t))
        cdef Edge* edges = <Edge*>reserve(
            owner, np.minimum(np.multiply(room, width), k).sum() * sizeof(Edge)
        )
        cdef Node* node
        for j in range(k):
            node = self.nodes + j
            node.rows, node.edges, node.n_edges, self.edge_to[j] = rows, edges, -1, -1
            rows, edges = rows + room[j], edges + min(room[j] * width, k)
            node.quota = max(least, min(sizes[j], most))
            if prices[j] != prices[k]:
                node.quota = most if prices[j] > prices[k] else least
            node.excess = sizes[j] - node.quota
            self.nodes[k].excess -= node.excess
        for i in range(candidates.shape[0]):
            self.enter(i, candidates[i, choices[i]])

    cdef inline void enter(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef Node* node = self.nodes + j
        node.rows[node.n_rows], node.n_edges = i, -1
        node.n_rows += 1

    def balance(self, Py_ssize_t budget):
        """Take about `budget` steps. Return "done", "going", or "stuck" if no chain is left."""
        cdef Py_ssize_t end = 0
        self.work = 0
        with nogil:
            while self.next_source <= self.k and self.work < budget and end >= 0:
                if self.nodes[self.next_source].excess <= 0:
                    self.next_source += 1
                    continue
                end = self.find_chain(self.next_source)
                if end >= 0:
                    self.push(self.next_source, end)
        return "stuck" if end < 0 else "done" if self.next_source > self.k else "going"

    cdef void find_edges(self, Py_ssize_t j) noexcept nogil:
        cdef Node* node = self.nodes + j
        cdef Py_ssize_t at, i, c, width = self.candidates.shape[1]
        cdef int32_t target, count = 0
        cdef double own, cost
        cdef Edge* edge
        for at in range(node.n_rows):
            i = node.rows[at]
            own = self.costs[i, self.choices[i]]
            for c in range(width):
                target, cost = self.candidates[i, c], self.costs[i, c] - own
                if self.edge_to[target] < 0:
                    self.edge_to[target], node.edges[count] = count, Edge(INFINITY, target, 0)
                    count += 1
                edge = node.edges + self.edge_to[target]
                if cost <= edge.cost:
                    edge.cost, edge.count = cost, 1 + edge.count * (cost == edge.cost)
        for at in range(count):
            self.edge_to[node.edges[at].target] = -1
        node.n_edges = count
        self.work += node.n_rows * width

    cdef inline void reach(
        self, Py_ssize_t j, double cost, Py_ssize_t previous, Py_ssize_t via
    ) noexcept nogil:
        """Offer node j a path, and keep the heap in order."""
        cdef Node* node = self.nodes + j
        cdef Py_ssize_t slot, above
        cdef double distance = self.nodes[previous].distance + max(
            cost + (self.prices[j] - self.prices[previous]), 0
        )
        if node.visit != self.n_visits:
            node.visit, node.slot = self.n_visits, self.n_heaped
            self.n_heaped += 1
        elif node.slot < 0 or distance >= node.distance:
            return
        node.distance, node.previous, node.via, slot = distance, previous, via, node.slot
        while slot and self.nodes[self.heap[(slot - 1) // 2]].distance > distance:
            above = self.heap[(slot - 1) // 2]
            self.heap[slot], self.nodes[above].slot = above, slot
            slot = (slot - 1) // 2
        self.heap[slot], node.slot = j, slot

    cdef inline Py_ssize_t pop(self) noexcept nogil:
        cdef Py_ssize_t nearest = self.heap[0], slot = 0, child = 1
        cdef Node* nodes = self.nodes
        self.n_heaped -= 1
        cdef Py_ssize_t last = self.heap[self.n_heaped]
        while child < self.n_heaped:
            if child + 1 < self.n_heaped:
                child += nodes[self.heap[child + 1]].distance < nodes[self.heap[child]].distance
            if nodes[self.heap[child]].distance >= nodes[last].distance:
                break
            self.heap[slot], nodes[self.heap[child]].slot = self.heap[child], slot
            slot, child = child, 2 * child + 1
        self.heap[slot], nodes[last].slot = last, slot
        nodes[nearest].slot = -1
        return nearest

    cdef Py_ssize_t find_chain(self, Py_ssize_t j) noexcept nogil:
        """Dijkstra's search for the nearest node under its quota, or -1. It raises the prices."""
        cdef Node* nodes = self.nodes
        cdef Py_ssize_t at, n_settled = 0, sink = self.k
        self.n_visits += 1
        self.n_heaped, nodes[j].visit, nodes[j].slot, nodes[j].distance = 0, self.n_visits, -1, 0
        while nodes[j].excess >= 0:
            self.settled[n_settled] = j
            n_settled += 1
            if j == sink:
                for at in range(self.k):
                    if nodes[at].quota > self.least:
                        self.reach(at, 0, sink, 0)
                self.work += self.k
            else:
                if nodes[j].quota < self.most:
                    self.reach(sink, 0, j, 0)
                if nodes[j].n_edges < 0:
                    self.find_edges(j)
                for at in range(nodes[j].n_edges):
                    self.reach(nodes[j].edges[at].target, nodes[j].edges[at].cost, j, at)
                self.work += nodes[j].n_edges + 16
            if self.n_heaped == 0:
                return -1
            j = self.pop()
        for at in range(n_settled):
            self.prices[self.settled[at]] += nodes[j].distance - nodes[self.settled[at]].distance
        return j

    cdef void push(self, Py_ssize_t source, Py_ssize_t end) noexcept nogil:
        """Send as many rows along the chain as can go at its cost."""
        cdef Node* nodes = self.nodes
        cdef int64_t amount = min(nodes[source].excess, -nodes[end].excess)
        cdef Py_ssize_t before, j = end
        while j != source:
            before = nodes[j].previous
            if j == self.k:
                amount = min(amount, self.most - nodes[before].quota)
            elif before == self.k:
                amount = min(amount, nodes[j].quota - self.least)
            else:
                amount = min(amount, self.count_rows(before, nodes[before].edges[nodes[j].via], 0))
            j = before
        j = end
        while j != source:
            before = nodes[j].previous
            if j == self.k:
                nodes[before].quota += amount
            elif before == self.k:
                nodes[j].quota -= amount
            else:
                self.count_rows(before, nodes[before].edges[nodes[j].via], amount)
            j = before
        nodes[source].excess -= amount
        nodes[end].excess += amount

    cdef Py_ssize_t count_rows(self, Py_ssize_t j, Edge edge, Py_ssize_t moved) noexcept nogil:
        """How many of a cluster's rows can take this edge. The first `moved` of them do."""
        cdef Node* node = self.nodes + j
        cdef Py_ssize_t at, i, c, count = 0
        if moved == 0 and edge.count == 1:
            return 1
        for at in range(node.n_rows - 1, -1, -1):
            i = node.rows[at]
            for c in range(self.candidates.shape[1]):
                if self.candidates[i, c] == edge.target and (
                    self.costs[i, c] - self.costs[i, self.choices[i]] == edge.cost
                ):
                    count += 1
                    if moved:
                        node.n_rows -= 1
                        node.rows[at], node.n_edges, self.choices[i] = node.rows[node.n_rows], -1, c
                        self.enter(i, edge.target)
                    break
            if moved and count == moved:
                break
        return count
