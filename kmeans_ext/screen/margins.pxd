"""What a score of the screen proves about a distance, in the form's own units."""

from libc.math cimport INFINITY, ldexp

from forms cimport Batch, Screen, half_of, is_integer
from lanes cimport add, divide, if_bit, if_less, lanes, larger, mul, mul_add, root, splat, sub


cdef inline lanes score_margin(const Screen* screen, const Batch* batch, int half) noexcept nogil:
    # The constant covers the halving of an integer, or underflow.
    cdef float floor = 1 if is_integer(screen) else ldexp(1, -100)
    return mul_add(batch.base[half], splat(batch.base_margin), splat(floor))


cdef inline lanes packing_error(const Screen* screen, const Batch* batch, int half) noexcept nogil:
    return mul_add(batch.error[half], splat(screen.error_gain), splat(screen.center_error))


cdef inline lanes most_distance(
    const Screen* screen, const Batch* batch, int half, lanes score
) noexcept nogil:
    """More than the distance to a centre with this score, unless that centre is clamped."""
    cdef lanes squared = larger(add(score, batch.base[half]), splat(0))
    cdef lanes distance = mul_add(
        root(add(squared, score_margin(screen, batch, half))), splat(1 + batch.relative_margin),
        packing_error(screen, batch, half),
    )
    return if_bit(half_of(batch.clamped, half), splat(INFINITY), distance)


cdef inline lanes reach_of(
    const Screen* screen, const Batch* batch, int half, lanes distance
) noexcept nogil:
    """More than a centre within `distance` can seem to be away."""
    return mul(
        add(distance, packing_error(screen, batch, half)), splat(1 + 2 * batch.relative_margin)
    )


cdef inline lanes cutoff_of(
    const Screen* screen, const Batch* batch, int half, lanes reach
) noexcept nogil:
    """Each centre within the reach scores less than this. None does for a lane that is not live."""
    cdef lanes cutoff = mul_add(
        reach, reach, sub(score_margin(screen, batch, half), batch.base[half])
    )
    return if_bit(half_of(batch.live, half), cutoff, splat(-INFINITY))


cdef inline lanes least_lead(lanes gap, float reach) noexcept nogil:
    """How much farther than its reach a centre lies, at least, that scores `gap` over the cutoff.

    That is sqrt(reach^2 + gap) - reach, which falls as the reach grows. So the largest reach and
    the least gap among some rows give a bound for all of them. It is -inf if there is no lead.
    """
    cdef lanes lead = divide(gap, add(root(add(gap, splat(reach * reach))), splat(reach)))
    return if_less(splat(0), gap, lead, splat(-INFINITY))
