"""Rows of text in aligned columns."""

from collections.abc import Collection, Sequence
from unicodedata import combining, east_asian_width


def aligned(lines: Sequence[Sequence[str]], left: Collection[str]) -> list[str]:
    """The first line has the headings. A column goes right, unless its heading is in `left`."""
    widths = [max(map(_width, cells)) for cells in zip(*lines, strict=True)]

    def padded(heading: str, cell: str, width: int) -> str:
        gap = " " * (width - _width(cell))
        return cell + gap if heading in left else gap + cell

    return ["  ".join(map(padded, lines[0], cells, widths)).rstrip() for cells in lines]


def percent(share: float) -> str:
    """Rounded, but never to none or all."""
    share = round(share, 12)
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _width(text: str) -> int:
    """Terminal cells: East Asian letters take two, and combining accents none."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(c) in "WF" else not combining(c) for c in text)
