"""Score any batch against any centres. An integer screen has a float one behind it.

The float screen takes over for rows whose gaps are too fine for the integers, as when groups lie
far apart or a column holds fill values.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from forms cimport (
    DIRECT, FLOATS, SPARSE, STRIP, Batch, Screen, batch_bytes, is_integer, new_screen
)
from lanes cimport lanes, smaller, splat
from memory cimport reserve
from packing cimport Members, Workspace, new_workspace, pack_centers, pack_rows, settle_errors
from rows cimport Centers, Rows, describe_rows
from tiles cimport score_packed
from unpacked cimport Entries, new_entries, score_directly, score_sparse


cdef enum:
    MOST_LISTED = 4096      # centres scored at a time: their scores stay in the second-level cache
    # Once a batch has needed the float screen, this many after it go straight there.
    FINE_TURNS = 8


cdef struct Screens:
    Rows rows
    Centers centers
    const double* prices        # by centre, not negative; NULL unless sizes are limited
    Screen coarse
    Screen fine             # only behind an integer screen


cdef struct Scores:
    # One thread's list of centres, and the latest batch's scores against it.
    lanes best[2]
    lanes* values
    int32_t* listed
    int count
    const Screen* screen
    Batch* batch
    Members members
    Workspace room
    Entries entries


cdef inline void open_screens(Screens* screens, list owner, points, plan, Py_ssize_t k) except *:
    screens.rows, screens.centers.count, screens.prices = describe_rows(points), k, NULL
    screens.coarse = new_screen(owner, &screens.rows, plan.frame, plan.form, k, False)
    screens.fine = screens.coarse
    if is_integer(&screens.coarse):
        screens.fine = new_screen(owner, &screens.rows, plan.frame, FLOATS, k, False)


cdef inline void open_scores(
    Scores* scores, list owner, const Screens* screens, Py_ssize_t most_listed
) except *:
    scores.values = <lanes*>reserve(owner, 2 * (most_listed + 1) * sizeof(lanes))
    scores.listed = <int32_t*>reserve(owner, (most_listed + 1) * sizeof(int32_t))
    scores.room = new_workspace(owner, &screens.fine, &screens.rows)
    if screens.coarse.form == SPARSE:
        scores.entries = new_entries(
            owner, &screens.coarse, &screens.rows,
            min(most_listed, screens.centers.count // STRIP + 1),
        )


cdef inline void place_in_screens(
    const Screens* screens, const int32_t* chosen, int count, const Scores* scores
) noexcept nogil:
    """Pack up to STRIP of the centres. `close_screens` must follow the last of them."""
    pack_centers(&screens.coarse, &screens.centers, chosen, count, &scores.room)
    if is_integer(&screens.coarse):
        pack_centers(&screens.fine, &screens.centers, chosen, count, &scores.room)


cdef inline void place_strip(
    const Screens* screens, Py_ssize_t strip, const Scores* scores
) noexcept nogil:
    cdef int32_t chosen[STRIP]
    cdef int at, count = min(<Py_ssize_t>STRIP, screens.centers.count - strip * STRIP)
    for at in range(count):
        chosen[at] = strip * STRIP + at
    place_in_screens(screens, chosen, count, scores)


cdef inline void close_screens(Screens* screens) noexcept nogil:
    settle_errors(&screens.coarse, screens.centers.count)
    settle_errors(&screens.fine, screens.centers.count)


cdef struct Store:
    # Where the leading batches of some rows stay packed in the coarse form.
    char* batches
    uint8_t* is_packed
    Py_ssize_t count


cdef inline void score_batch(
    const Screens* screens, const Store* store, Py_ssize_t number, bint fine, Scores* scores
) noexcept nogil:
    """Score `scores.members`, which are batch `number` of the store's rows, against the list."""
    cdef const Screen* screen = &screens.fine if fine else &screens.coarse
    cdef bint stored = number < store.count and screen.form == screens.coarse.form
    cdef Batch* batch = scores.room.batch
    cdef int t
    if stored:
        batch = <Batch*>(store.batches + number * batch_bytes(screen))
    scores.screen, scores.batch = screen, batch
    if screen.form == SPARSE:
        score_sparse(
            screen, &screens.rows, scores.members, scores.room.buffer, &scores.entries,
            scores.listed, scores.count, batch, scores.values,
        )
    elif screen.form == DIRECT:
        score_directly(
            screen, &screens.rows, &screens.centers, scores.members, scores.room.buffer,
            scores.listed, scores.count, batch, scores.values,
        )
    else:
        if not (stored and store.is_packed[number]):
            pack_rows(screen, &screens.rows, scores.members, &scores.room, batch)
            if stored:
                store.is_packed[number] = True
        scores.listed[scores.count] = scores.listed[0]
        score_packed(screen, batch, scores.listed, scores.count, scores.values, scores.best)
        return
    scores.best[0], scores.best[1] = splat(INFINITY), splat(INFINITY)
    for t in range(2 * scores.count):
        scores.best[t & 1] = smaller(scores.values[t], scores.best[t & 1])
