"""The stored bounds, and which centres they leave in doubt.

A leaf is a run of neighbouring rows. In the frame's units, between passes, for each row i of a
leaf and each centre c other than its own:

    the distance to its own centre  <  min_distances[i] + leaf.drift
    the distance to c               >  min_distances[i] + leaf.drift + leaf.slack[c]

So a leaf whose slacks are all positive keeps its labels, and is not read.
"""

from libc.math cimport INFINITY, fabs, ldexp
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from forms cimport HALF_BITS
from lanes cimport LANES, lanes, least, less_bits, load, lowest_bit, mul_add, splat, store, sub
from margins cimport least_lead
from scoring cimport MOST_LISTED


cdef struct Leaf:
    float drift                 # how far its own centres have gone since it was scored
    int32_t fine_turns          # batches that go straight to the float screen


cdef struct Bounds:
    # One leaf's. Sets of centres are bits in 64-bit words.
    Leaf* leaf
    float* slack                # NULL if it keeps none
    uint64_t* own               # the labels of its rows
    int32_t* labels
    float* min_distances


cdef inline Py_ssize_t set_words(Py_ssize_t k) noexcept nogil:
    return (k + 63) // 64


cdef inline float rounded_down(float value) noexcept nogil:
    """With room for the rounding of the few operations around it."""
    return value - fabs(value) * <float>ldexp(1, -21)


cdef inline void doubt_all(uint64_t* doubtful, Py_ssize_t k) noexcept nogil:
    memset(doubtful, 0xFF, set_words(k) * sizeof(uint64_t))
    doubtful[(k - 1) // 64] >>= -k & 63


cdef inline bint loosen_bounds(
    const Bounds* bounds, const float* drifts, Py_ssize_t k, uint64_t* doubtful  # doubtful: out
) noexcept nogil:
    """Charge the centres' latest moves to the slacks. Return whether any is used up."""
    cdef float* slack = bounds.slack
    cdef float drift, own_drift = 0
    cdef Py_ssize_t w, c
    cdef uint64_t word, found = 0
    cdef lanes left
    for w in range(set_words(k)):
        word = bounds.own[w]
        while word:
            own_drift = max(drifts[64 * w + lowest_bit(word)], own_drift)
            word &= word - 1
    drift = -rounded_down(-bounds.leaf.drift - own_drift)
    own_drift, bounds.leaf.drift = -rounded_down(bounds.leaf.drift - drift), drift
    for w in range(set_words(k)):
        word = 0
        for c from 64 * w <= c < min(64 * w + 64, k) by LANES:
            left = mul_add(
                load(slack + c), splat(rounded_down(1)), sub(splat(-own_drift), load(drifts + c))
            )
            store(slack + c, left)
            word |= <uint64_t>(less_bits(splat(0), left) ^ HALF_BITS) << (c & 63)
        if 64 * w + 64 > k:
            word &= ~(~<uint64_t>0 << (k & 63))
        doubtful[w] = word
        found |= word
    return found != 0


cdef inline int list_centers(
    const Bounds* bounds, Py_ssize_t k, Py_ssize_t* next_word,
    uint64_t* doubtful, int32_t* listed,  # out
) noexcept nogil:
    """List the leaf's own centres, with as many doubtful ones as fit. The list rises."""
    cdef Py_ssize_t w
    cdef uint64_t word
    cdef int count = 0, n_doubtful = 0
    for w in range(set_words(k)):
        word = bounds.own[w]
        if w == next_word[0] and n_doubtful + 64 <= MOST_LISTED:
            word |= doubtful[w]
            n_doubtful += 64 * (doubtful[w] != 0) if k > MOST_LISTED else 0
            next_word[0] += 1
        while word:
            listed[count] = 64 * w + lowest_bit(word)
            count += 1
            word &= word - 1
    return count


cdef inline void mark_own(const Bounds* bounds, Py_ssize_t k, int n_rows) noexcept nogil:
    cdef const int32_t* labels = bounds.labels
    cdef uint64_t word = 0
    cdef int i
    if k <= 64:
        for i in range(n_rows):
            word |= <uint64_t>1 << labels[i]
        bounds.own[0] = word
        return
    memset(bounds.own, 0, set_words(k) * sizeof(uint64_t))
    for i in range(n_rows):
        bounds.own[labels[i] >> 6] |= <uint64_t>1 << (labels[i] & 63)


cdef inline void renew_bounds(
    const Bounds* bounds, Py_ssize_t k, float growth, const int32_t* listed, int count,
    const lanes* gaps, float reach, float relative_margin,
) noexcept nogil:
    """After scoring: no row's minimum distance has grown by more than `growth`.

    That is mostly far less than the drift that the unlisted centres' slacks were charged with.
    """
    cdef float* slack = bounds.slack
    cdef lanes refund = splat(rounded_down(bounds.leaf.drift + rounded_down(-growth)))
    cdef float leads[LANES]
    cdef Py_ssize_t c
    cdef int first, t
    for c from 0 <= c < (k if count < k else 0) by LANES:
        store(slack + c, mul_add(load(slack + c), splat(rounded_down(1)), refund))
    bounds.leaf.drift = 0
    for first from 0 <= first < count by LANES:
        store(leads, splat(INFINITY))
        for t in range(min(LANES, count - first)):
            leads[t] = min(least(gaps[first + t]), <float>ldexp(1, 120))
        store(leads, least_lead(load(leads), reach))
        for t in range(min(LANES, count - first)):
            slack[listed[first + t]] = leads[t] * (1 - 2 * relative_margin)
