"""What a score of the screen proves about a distance.

For any score s of row x against centre c, in the screen's units:

    least_distance(s) < the reference distance from x to c < most_distance(s)

A wild row's score may be anything, NaN too, and its bounds are -inf and inf.
"""

from libc.math cimport INFINITY, ldexp

from lanes cimport add, if_less, lanes, larger, mul, mul_add, root, splat, sub
from packing cimport WILD_ROW, Screen


cdef inline lanes score_margin(const Screen* screen, lanes norm) noexcept nogil:
    # The constant covers underflow. The tiny factor keeps a wild row's margin inf, never NaN.
    return mul_add(norm, splat(screen.norm_margin + <float>1e-20), splat(ldexp(1, -90)))


cdef inline lanes least_distance(
    const Screen* screen, lanes score, lanes norm, lanes step
) noexcept nogil:
    cdef lanes distance = root(larger(sub(score, score_margin(screen, norm)), splat(0)))
    return sub(
        mul(distance, splat(1 - screen.relative_margin)), mul(step, splat(screen.step_margin))
    )


cdef inline lanes most_distance(
    const Screen* screen, lanes score, lanes norm, lanes step
) noexcept nogil:
    cdef lanes distance = mul_add(
        root(add(larger(score, splat(0)), score_margin(screen, norm))),
        splat(1 + screen.relative_margin),
        mul(step, splat(screen.step_margin)),
    )
    # Only a wild centre scores this much, and it may be any distance away.
    return if_less(score, splat(ldexp(1, 2 * WILD_ROW + 4)), distance, splat(INFINITY))


cdef inline lanes most_score(
    const Screen* screen, lanes distance, lanes norm, lanes step
) noexcept nogil:
    """The highest score that a centre within `distance` can have."""
    distance = mul(
        mul_add(step, splat(screen.step_margin), distance),
        splat(1 + 2 * screen.relative_margin),
    )
    return mul_add(distance, distance, score_margin(screen, norm))
