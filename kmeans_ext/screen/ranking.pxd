"""Rank centres for a batch of rows by their scores, without a branch.

Among negative scores, which all stand for a distance of 0, the order is arbitrary.
"""

from libc.math cimport INFINITY

from tiles cimport Batch, score_strip
from lanes cimport (
    if_less, lanes, larger, larger_bits, smaller, smaller_bits, splat, tag_plus, with_tag
)
from packing cimport STRIP, Screen
from rows cimport Rows


cdef enum:
    KEPT_SLOTS = 256        # their scores stay in the first-level cache


cdef struct Ranking:
    lanes best                  # the lowest score
    lanes slot                  # who has it, as int32
    lanes second                # the next lowest in that centre's group
    lanes rival                 # the next lowest in any group


cdef inline Ranking empty_ranking() noexcept nogil:
    return Ranking(splat(INFINITY), splat(0), splat(INFINITY), splat(INFINITY))


cdef inline Ranking merge_groups(Ranking old, Ranking new) noexcept nogil:
    return Ranking(
        smaller(new.best, old.best),
        if_less(new.best, old.best, new.slot, old.slot),
        if_less(new.best, old.best, new.second, old.second),
        smaller(larger(new.best, old.best), smaller(new.rival, old.rival)),
    )


cdef inline void rank_strip(
    const lanes* scores, int first_slot, int count, Ranking* found  # out
) noexcept nogil:
    """Each score carries its place in the strip in its lowest bits."""
    cdef lanes best[2]
    cdef lanes second[2]
    cdef lanes tagged
    cdef int t, half
    best[0] = best[1] = second[0] = second[1] = splat(INFINITY)
    for t in range(count):
        for half in range(2):
            tagged = with_tag(scores[2 * t + half], STRIP - 1, t)
            second[half] = smaller_bits(larger_bits(tagged, best[half]), second[half])
            best[half] = smaller_bits(tagged, best[half])
    for half in range(2):
        found[half] = Ranking(
            best[half], tag_plus(best[half], STRIP - 1, first_slot), second[half], second[half]
        )


cdef inline void rank_slots(
    const Screen* screen, const Rows* rows, double* buffer, const Batch* batch,
    Py_ssize_t first, Py_ssize_t stop,
    lanes* kept_scores, Ranking* rankings,  # out
) noexcept nogil:
    """Rank the centres in a range of slots, as one group, for each half of the batch.

    kept_scores[2 s] and [2 s + 1] get the scores of slot s, modulo KEPT_SLOTS.
    """
    cdef lanes* scores
    cdef Ranking found[2]
    cdef Py_ssize_t slot
    cdef int half, count
    for slot from first <= slot < stop by STRIP:
        count, scores = min(STRIP, stop - slot), kept_scores + 2 * (slot % KEPT_SLOTS)
        score_strip(screen, rows, buffer, batch, slot, count, scores)
        rank_strip(scores, slot, count, found)
        for half in range(2):
            if slot > first:
                found[half] = merge_groups(rankings[half], found[half])
                found[half].second = found[half].rival
            rankings[half] = found[half]
