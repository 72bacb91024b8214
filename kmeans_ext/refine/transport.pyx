"""Assign rows to clusters of limited size at the least cost, by successive shortest paths.

Each cluster has a price, and each row a few candidate clusters. At all times:

    a row is in the candidate of the least cost + price
    a cluster whose price is above the sink's has the quota `most`; below it, the quota `least`

Rows move along cheapest chains of clusters, from one that is over its quota to one that is under
it, and prices rise to keep the above true. Once every quota is met, the assignment is optimal
among the candidates. The graph has a node for each cluster, not for each row, so it is small.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, realloc

from lanes cimport prefetch
from memory cimport reserve, reserve_zeros


cdef struct Offer:
    # What it costs to move a row to its candidate `choice`. It lapses when the row has left.
    double cost
    int32_t row, choice


cdef struct Edge:
    # From one cluster to another: a heap of offers, the cheapest on top.
    Offer* offers
    int32_t count, room, target


cdef struct Node:
    double distance
    Edge* edges
    int64_t quota, excess
    Py_ssize_t visit            # the search that last reached it
    int32_t n_edges, room
    int32_t previous, via       # on the path: the node before, and its edge
    int32_t slot                # in the search's heap, or -1 once its distance is final


cdef inline bint make_room(void** items, int32_t count, int32_t* room, size_t size) noexcept nogil:
    """For one more item. Return False if there is no memory."""
    cdef void* grown = items[0]
    if count == room[0]:
        grown = realloc(items[0], (2 * count + 4) * size)
        if grown != NULL:
            items[0], room[0] = grown, 2 * count + 4
    return grown != NULL


cdef inline void push_offer(Edge* edge, Offer offer) noexcept nogil:
    cdef Py_ssize_t slot = edge.count
    edge.count += 1
    while slot and edge.offers[(slot - 1) // 2].cost > offer.cost:
        edge.offers[slot] = edge.offers[(slot - 1) // 2]
        slot = (slot - 1) // 2
    edge.offers[slot] = offer


cdef inline void pop_offer(Edge* edge) noexcept nogil:
    cdef Py_ssize_t slot = 0, child = 1
    edge.count -= 1
    cdef Offer last = edge.offers[edge.count]
    while child < edge.count:
        child += child + 1 < edge.count and edge.offers[child + 1].cost < edge.offers[child].cost
        if edge.offers[child].cost >= last.cost:
            break
        edge.offers[slot] = edge.offers[child]
        slot, child = child, 2 * child + 1
    edge.offers[slot] = last


@cython.final
@cython.no_gc_clear
cdef class Transport:
    """It changes `prices`, and `choices`: each row's place among its candidates, 0 at first.

    Node K is the sink, and has the last price.
    """

    cdef const int32_t[:, ::1] candidates
    cdef const double[:, ::1] costs
    cdef double[::1] prices
    cdef int32_t[::1] choices
    cdef list owner
    cdef Node* nodes
    cdef int32_t* heap
    cdef int32_t* settled
    cdef int32_t* edge_to       # scratch: a node's edge to each cluster, if that entry is in date
    cdef const int64_t[::1] by_cluster
    cdef Py_ssize_t* firsts     # of each cluster in `by_cluster`; -1 once its offers are made
    cdef const int64_t[::1] sizes
    cdef int64_t least, most
    cdef Py_ssize_t k, n_heaped, n_visits, next_source, work
    cdef bint out_of_memory

    def __init__(
        self, const int32_t[:, ::1] candidates, const double[:, ::1] costs, int32_t[::1] choices,
        const int64_t[::1] by_cluster, const int64_t[::1] sizes, double[::1] prices,
        int64_t least, int64_t most,
    ):
        """`by_cluster` lists the rows in the order of their first candidates."""
        cdef Py_ssize_t j, first = 0, k = sizes.shape[0]
        cdef Node* node
        self.owner, self.k, self.least, self.most = [], k, least, most
        self.candidates, self.costs, self.choices, self.prices = candidates, costs, choices, prices
        self.by_cluster, self.sizes = by_cluster, sizes
        self.nodes = <Node*>reserve_zeros(self.owner, (k + 1) * sizeof(Node))
        self.heap = <int32_t*>reserve_zeros(self.owner, 3 * (k + 1) * sizeof(int32_t))
        self.settled, self.edge_to = self.heap + k + 1, self.heap + 2 * (k + 1)
        self.firsts = <Py_ssize_t*>reserve(self.owner, k * sizeof(Py_ssize_t))
        for j in range(k):
            node, self.firsts[j] = self.nodes + j, first
            node.quota = max(least, min(sizes[j], most))
            if prices[j] != prices[k]:
                node.quota = most if prices[j] > prices[k] else least
            node.excess = sizes[j] - node.quota
            self.nodes[k].excess -= node.excess
            first += sizes[j]

    def __dealloc__(self):
        cdef Py_ssize_t j, at
        for j in range(self.k if self.nodes != NULL else 0):
            for at in range(self.nodes[j].n_edges):
                free(self.nodes[j].edges[at].offers)
            free(self.nodes[j].edges)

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
        if self.out_of_memory:
            raise MemoryError("cannot allocate the rows' offers")
        return "stuck" if end < 0 else "done" if self.next_source > self.k else "going"

    cdef void index_edges(self, Py_ssize_t j) noexcept nogil:
        """Ready a cluster to take offers. Those of its first rows are made only now."""
        cdef Py_ssize_t at, first = self.firsts[j]
        for at in range(self.nodes[j].n_edges):
            self.edge_to[self.nodes[j].edges[at].target] = at
        self.firsts[j] = -1
        for at in range(first, first + self.sizes[j] if first >= 0 else first):
            if at + 8 < self.by_cluster.shape[0]:
                prefetch(&self.costs[self.by_cluster[at + 8], 0])
                prefetch(&self.candidates[self.by_cluster[at + 8], 0])
            self.make_offers(self.by_cluster[at], 0, j)

    cdef inline void make_offers(self, Py_ssize_t i, int32_t held, Py_ssize_t j) noexcept nogil:
        """Row i is in cluster j, which is its candidate `held`."""
        cdef Node* node = self.nodes + j
        cdef int32_t choice, at, target
        cdef Edge* edge
        for choice in range(self.candidates.shape[1]):
            target = self.candidates[i, choice]
            if target == j:
                continue
            at = self.edge_to[target]
            if at >= node.n_edges or node.edges[at].target != target:
                if not make_room(<void**>&node.edges, node.n_edges, &node.room, sizeof(Edge)):
                    self.out_of_memory = True
                    return
                self.edge_to[target] = at = node.n_edges
                node.edges[at] = Edge(NULL, 0, 0, target)
                node.n_edges += 1
            edge = node.edges + at
            if not make_room(<void**>&edge.offers, edge.count, &edge.room, sizeof(Offer)):
                self.out_of_memory = True
                return
            push_offer(edge, Offer(self.costs[i, choice] - self.costs[i, held], i, choice))
        self.work += 4 * self.candidates.shape[1]

    cdef inline double cheapest(self, Py_ssize_t j, Edge* edge) noexcept nogil:
        while edge.count and self.candidates[
            edge.offers[0].row, self.choices[edge.offers[0].row]
        ] != j:
            pop_offer(edge)
        return edge.offers[0].cost if edge.count else INFINITY

    cdef inline bint is_settled(self, Py_ssize_t j) noexcept nogil:
        return self.nodes[j].visit == self.n_visits and self.nodes[j].slot < 0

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
        cdef Edge* edge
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
                if self.firsts[j] >= 0:
                    self.index_edges(j)
                for at in range(nodes[j].n_edges):
                    edge = nodes[j].edges + at
                    if not self.is_settled(edge.target) and self.cheapest(j, edge) < INFINITY:
                        self.reach(edge.target, edge.offers[0].cost, j, at)
                self.work += nodes[j].n_edges + 16
            if self.n_heaped == 0:
                return -1
            j = self.pop()
        for at in range(n_settled):
            self.prices[self.settled[at]] += nodes[j].distance - nodes[self.settled[at]].distance
        return j

    cdef void push(self, Py_ssize_t source, Py_ssize_t j) noexcept nogil:
        """Send one row along each step of the chain, from its end."""
        cdef Node* nodes = self.nodes
        cdef Py_ssize_t before
        cdef Offer offer
        nodes[source].excess -= 1
        nodes[j].excess += 1
        while j != source:
            before = nodes[j].previous
            if j == self.k:
                nodes[before].quota += 1
            elif before == self.k:
                nodes[j].quota -= 1
            else:
                offer = nodes[before].edges[nodes[j].via].offers[0]
                self.index_edges(j)
                self.choices[offer.row] = offer.choice
                self.make_offers(offer.row, offer.choice, j)
            j = before
