"""How a fitted encoder read its table, as text."""

from .._base.text import one_line
from .fitting import Fitted
from .text.grid import aligned, percent

HEADINGS = ("column", "kind", "blank", "variance", "note")
LEFT_ALIGNED = ("column", "kind", "note")
# Below this relevance, a column has next to no say.
UNRELATED = 0.1
LONGEST_NOTE = 60


def describe(fitted: Fitted, most_lines: int | None) -> str:
    layout, left_out, findings = fitted
    lines = [HEADINGS]
    for at, column in enumerate(layout.columns):
        for name, kind, _ in column.shares_of_axes():
            shares, note = ("", ""), column.note()
            if findings:
                variance = findings.variance_shares[layout.spans[name]].sum()
                shares = percent(findings.blank_shares[at]), percent(variance)
                note = "unrelated to the others" if findings.relevance[at] < UNRELATED else note
            lines.append((one_line(name), kind, *shares, one_line(note, LONGEST_NOTE)))
    lines += [(one_line(n), "left out", "", "", one_line(why)) for n, why in left_out.items()]
    shown = aligned(lines if most_lines is None else lines[: most_lines + 1], LEFT_ALIGNED)
    if len(shown) < len(lines):
        shown.append(f"{len(lines) - len(shown):,} more not shown; print() gives all.")
    return "\n".join(shown)
