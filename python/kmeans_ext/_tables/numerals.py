"""Numbers as people write them: 1,234.5, 1.234,5, 1 234, $12, (12), 12 %, 12 kg."""

import re
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

_CURRENCY = r"(?:[a-z]{0,2}[$£¥\u20a0-\u20bf]|(?:usd|eur|gbp|chf|jpy|inr|cad|aud|kr|rs)\.?)"
_NUMERAL = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>e[-+]?[0-9]+)?(?P<last_sign>-?)"
    rf" ?(?P<after>{_CURRENCY}|[%‰]|°?[^\W\d_]{{1,7}}(?:/[a-z]+|(?<=m)[23])?|°)?"
)
# Groups of three, or the Indian 12,34,567.
_GROUPED = r"[0-9]*|[1-9][0-9]{{0,2}}(?:[{0}' ][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
_WITH_POINT = re.compile(rf"({_GROUPED.format(',')})(?:\.([0-9]*))?")
_WITH_COMMA = re.compile(rf"({_GROUPED.format('.')})(?:,([0-9]+))?")
# What float() reads, and no spelling reads differently.
PLAIN_NUMERAL = re.compile(r"-?[0-9]+(?:\.(?![0-9]{3}$)[0-9]+)?")
_NO_SEPARATORS = str.maketrans("", "", ".,' ")
_INFINITIES = {"inf": inf, "infinity": inf, "∞": inf}


class Numeral(NamedTuple):
    """The value if the decimal mark is a point, and if it is a comma; None where it cannot be."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""

    def value(self, decimal_mark: str) -> float | None:
        """None for 1,234 when the mark is not known. 1.234 then reads as any CSV reader has it."""
        point, comma = self.with_point, self.with_comma
        if point is None or comma is None:
            return comma if point is None else point
        if decimal_mark:
            return point if decimal_mark == "." else comma
        return point if abs(point) <= abs(comma) else None


def parse_numeral(text: str) -> Numeral | None:
    """Read folded text."""
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    match = _NUMERAL.fullmatch(text)
    if match is None:
        endless = _INFINITIES.get(text.lstrip("+-"))
        return None if endless is None else Numeral(endless, endless)
    sign = "-" if "-" in (match["sign"], match["late_sign"], match["last_sign"]) else ""
    point, comma = (
        float(
            f"{sign}{parts[1].translate(_NO_SEPARATORS)}.{parts[2] or 0}{match['exponent'] or ''}"
        )
        if parts
        else None
        for parts in (
            _WITH_POINT.fullmatch(match["digits"]),
            _WITH_COMMA.fullmatch(match["digits"]),
        )
    )
    if point is None and comma is None:
        return None
    unit = (match["before"] or "") + (match["after"] or "")
    return Numeral(point, comma, unit.removesuffix("s") if len(unit) > 3 else unit)


def is_currency(unit: str) -> bool:
    """A currency sign may be left off. Another unit changes the meaning: 5k, 5%."""
    return re.fullmatch(_CURRENCY, unit) is not None


def decimal_mark(numerals: Iterable[Numeral]) -> str:
    """The mark that a column's numerals show, or "" if they leave it open."""
    readings = [(numeral.with_point, numeral.with_comma) for numeral in numerals]
    point = any(comma is None for _, comma in readings)
    comma = any(point is None for point, _ in readings)
    if point or comma:
        return "" if point and comma else "." if point else ","
    # Every comma has three digits after it, as decimals of varying length would not.
    return "." if any(point != comma for point, comma in readings) else ""
