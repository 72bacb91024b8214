"""Why a result has its K, in words."""

from collections.abc import Mapping

RUNNERS_UP = 3


def why_this_k(chosen: int, scores: Mapping[int, float] | None) -> str:
    if scores is None:
        return f"K = {chosen} follows from the call's arguments; there was no search."
    rivals = sorted((k for k in scores if k != chosen), key=lambda k: -scores[k])[:RUNNERS_UP]
    if not rivals:
        return f"K = {chosen} was chosen as the only candidate."
    if chosen == 1 and 1 in scores:
        return f"K = 1 was chosen: the search tried {len(scores)} values and found no clear groups."
    listed = ", ".join(f"K = {k} ({scores[k]:.2f})" for k in rivals)
    if chosen not in scores:
        return f"K = {chosen} is what the fit could fill; the search had chosen among {listed}."
    return (
        f"K = {chosen} was chosen: it scored {scores[chosen]:.2f}, "
        f"the best of {len(scores)} tried. Next came {listed}."
    )
