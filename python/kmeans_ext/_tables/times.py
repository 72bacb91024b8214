"""Dates and durations in text, to and from seconds."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_ISO_START = re.compile(r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?![0-9])|$)")
_DURATION = re.compile(
    r"(?:(-?[0-9]+) days?,? \+?)?(-?)([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?"
)
_MONTH = (
    r"(?:jan|feb|f[eé]v|mar|mär|apr|avr|abr|ma[yi]|jun|jui|jul|aug|ao[uû]|ago|sep|o[ck]t|nov"
    r"|d[eé][cz]|dic|ene)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember"
    r"|uar|ruar|z|i|vier|v|rier|r|s|n|llet|l|tembre|obre|embre)?\.?"
)
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th|\.)?"
_YEAR = r"(?:1[6-9]|2[01])[0-9]{2}"
_ANY_YEAR = rf"(?:{_YEAR}|'?[0-9]{{2}})"
_OTHER_DATE = re.compile(
    rf"(?:[^\W\d]{{2,9}}\.?,? )?(?:"  # a weekday
    rf"[0-3]?[0-9]([-/])[0-3]?[0-9]\1{_ANY_YEAR}"
    rf"|[0-3]?[0-9][. ] ?[0-3]?[0-9][. ] ?{_YEAR}|[0-3][0-9]\.[01][0-9]\.[0-9]{{2}}"
    rf"|{_YEAR}[-/.年] ?[0-3]?[0-9][-/.月] ?[0-3]?[0-9]日?"
    rf"|[01]?[0-9]/{_YEAR}|{_YEAR}[0-9]{{4}}(?=t)"
    rf"|{_DAY}(?:[-/ ]| of | de )?{_MONTH}(?:(?:[-/ ]|, | de )?{_ANY_YEAR})?"
    rf"|{_MONTH}[-/ ] ?(?:{_DAY},?[-/ ])?{_ANY_YEAR}|{_MONTH} {_DAY}"
    rf"|{_YEAR}[-/ ]{_MONTH}[-/ ]{_DAY}"
    r")(?:(?:,? |t| at )[0-9]{1,2}[:.0-9].*)?"
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})? ?[ap]\.?m\.?"
)


def parse_date(text: str) -> float | None:
    """Seconds since 1970 of a folded ISO 8601 date. One without a time zone counts as UTC."""
    if not _ISO_START.match(text):
        return None
    try:
        moment = datetime.fromisoformat(
            text + "-01" if len(text) == 7 else text.removesuffix(" utc").upper()
        )
    except ValueError:
        return None
    return (moment - (_UTC_EPOCH if moment.tzinfo else _EPOCH)).total_seconds()


def parse_duration(text: str) -> float | None:
    """Seconds in 1:30, 1:30:00 or 2 days 01:30:00. A time of day counts from midnight."""
    match = _DURATION.fullmatch(text)
    if match is None:
        return None
    days, sign, hours, minutes, seconds = match.groups("0")
    clock = float(hours) * 3600 + int(minutes) * 60 + float(seconds)
    return float(days) * 86400 + (-clock if sign else clock)


def is_other_date(text: str) -> bool:
    """Whether folded text is a date in a spelling that we do not read, such as 01/02/2024."""
    return _OTHER_DATE.fullmatch(text) is not None


def format_date(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def format_duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{seconds:.3g} s"
    clock = str(timedelta(seconds=round(abs(seconds)))).removesuffix(", 0:00:00")
    return f"-{clock}" if seconds < 0 else clock
