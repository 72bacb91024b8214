"""Numbers as people write them: 1,234.5, 1.234,5, 1 234, $12, (12), 12 %, 12 kg."""

import re
from collections.abc import Collection
from math import inf
from typing import NamedTuple

_CURRENCY = r"(?:[a-z]{0,2}[$£¥\u20a0-\u20bf]|(?:usd|eur|gbp|chf|jpy|inr|cad|aud|kr|rs)\.?)"
_NUMERAL = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>e[-+]?[0-9]+)?(?P<last_sign>-?)"
    rf" ?(?P<after>{_CURRENCY}|[%‰]|°?[^\W\d_]{{1,7}}(?:/[a-z]+|(?<=m)[23])?|°)?",
    re.IGNORECASE,
)
_CASED_UNIT = re.compile(r"[mM](?:W|Wh|J|Hz|Pa|V|Ω)|[kKMGT][bB](?:/s)?")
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
    """Read tidied text."""
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    match = _NUMERAL.fullmatch(text)
    if match is None:
        endless = _INFINITIES.get(text.lstrip("+-").casefold())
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
    return Numeral(point, comma, unit)


def is_currency(unit: str) -> bool:
    """A currency sign may be left off. Another unit changes the meaning: 5k, 5%."""
    return re.fullmatch(_CURRENCY, unit, re.IGNORECASE) is not None


def unit_key(unit: str) -> str:
    """Without letter case and plural."""
    return unit.casefold().removesuffix("s") if len(unit) > 3 else unit.casefold()


def same_unit(first: str, second: str) -> bool:
    """Letter case is typing, except where it tells milli from mega, or bits from bytes."""
    if _CASED_UNIT.fullmatch(first) and _CASED_UNIT.fullmatch(second):
        return first.replace("K", "k") == second.replace("K", "k")
    return unit_key(first) == unit_key(second)


def decimal_mark(numerals: Collection[Numeral], has_whole_numbers: bool) -> str | None:
    """The mark that a column's numerals show: "" if it does not matter, None if it is in doubt."""
    point = any(numeral.with_comma is None for numeral in numerals)
    comma = any(numeral.with_point is None for numeral in numerals)
    if point or comma:
        return "" if point and comma else "." if point else ","
    # Every mark has three digits after it, as decimals of varying length would not.
    pairs = [(abs(n.with_point or 0), abs(n.with_comma or 0)) for n in numerals]
    if any(with_point > with_comma for with_point, with_comma in pairs):
        return "."
    dotted = [with_comma for with_point, with_comma in pairs if with_point < with_comma]
    if not dotted:
        return ""
    unit = next((numeral.unit for numeral in numerals if numeral.unit), "")
    if not has_whole_numbers and len(dotted) == len(pairs):  # either reading keeps their ratios
        return "," if unit.casefold() in ("€", "eur") else ""
    # Whoever writes 950 for 950.000 would write 1.2 for 1.200, if the point were a decimal mark.
    if is_currency(unit) or any(value % 10 == 0 for value in dotted):
        return ","
    return None if unit else ""


def format_number(value: float, digits: int) -> str:
    """It keeps its whole part, and `digits` digits."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"  # 1999, not 1,999
    return f"{value:.{digits}g}"
