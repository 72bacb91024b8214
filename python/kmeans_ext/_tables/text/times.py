"""Durations and times of day in folded text, to and from seconds."""

import re
from datetime import timedelta
from typing import NamedTuple

DAY = 86_400

_WITH_COLONS = re.compile(
    r"(?:(-?[0-9]+) days?,? \+?)?(-?)([0-9]+):([0-5][0-9])(?::([0-5][0-9]))?(\.[0-9]+)?"
)
_UNITS = {
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * DAY),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("m", "mn", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    "ms": 0.001,
}
_AMOUNT = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+)\.?(?:,? and |,? )?")
_ISO_DURATION = re.compile(r"p([0-9.wd]*)(?:t([0-9.hms]+))?")
_BARE_MINUTES = re.compile(r"[0-9]+ ?h ?[0-5][0-9]")
# A time as it stands alone or beside a date: 19:10, 7:10:05.25 pm, 7pm, 19:10 GMT+1.
CLOCK = (
    r"(?P<hour>[0-9]{1,2})(?:(?P<mark>[:.])(?P<minute>[0-5][0-9])"
    r"(?:(?P=mark)(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b\.?| uhr)?"
    r"(?: ?(?P<zone>z|utc|(?!oct|sept|sat|at)[a-z]{2,3}t)(?![a-z]))?"
    r"(?: ?(?P<sign>[-+])(?P<zone_hours>[01]?[0-9])(?::?(?P<zone_minutes>[0-5][0-9]))?(?![0-9:]))?"
)
_CLOCK = re.compile(CLOCK)


class Span(NamedTuple):
    seconds: float
    short: bool = False  # two fields, here read as hours and minutes, but maybe minutes and seconds
    units: frozenset[float] = frozenset()  # those that were written as words


def parse_duration(text: str) -> Span | None:
    """Read 1:30, 1:30:00, 2 days 01:30:00, 1:23.45, 1h 20m 5s or PT1H20M."""
    if match := _WITH_COLONS.fullmatch(text):
        days, sign, first, second, third, fraction = match.groups("")
        clock = float(first) * 3600 + int(second) * 60
        if third:
            clock += float(third + fraction)
        elif fraction:  # only seconds have one
            clock = clock / 60 + float(fraction)
        seconds = float(days or 0) * DAY + (-clock if sign else clock)
        return Span(seconds, short=not (days or third or fraction))
    if match := _ISO_DURATION.fullmatch(text):
        text = "".join(match.groups(""))
    elif _BARE_MINUTES.fullmatch(text):
        text += "m"
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        return None
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in amounts)
    return Span(seconds, units=frozenset(_UNITS[unit] for _, unit in amounts))


def parse_clock(text: str) -> float | None:
    """Seconds since midnight, on the clock of the place where it was written."""
    match = _CLOCK.fullmatch(text)
    if match is None or (match["mark"] == "." and not match["half"]):  # 7.10 is a number
        return None
    seconds = clock_seconds(match)
    return None if seconds is None else seconds % DAY


def clock_seconds(match: re.Match[str]) -> float | None:
    """The time that CLOCK matched, or None if there is no such time."""
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "p")
    seconds = hour * 3600 + int(match["minute"] or 0) * 60
    exact = seconds + float((match["second"] or "0").replace(",", "."))
    return exact if exact <= DAY else None


def format_duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{seconds:.3g} s"
    clock = str(timedelta(seconds=round(abs(seconds)))).removesuffix(", 0:00:00")
    return f"-{clock}" if seconds < 0 else clock


def format_clock(seconds: float) -> str:
    return "{:02d}:{:02d}".format(*divmod(int(seconds % DAY // 60), 60))
