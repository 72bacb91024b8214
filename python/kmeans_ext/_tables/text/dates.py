"""Dates in folded text, to and from seconds since 1970.

A cell's shape gives its strptime format. What the shape leaves open, the order of day and month
and the century, is for the whole column to settle.
"""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from .times import CLOCK, clock_seconds

Order = Literal["day first", "month first"]

# Two-digit years that no column has shown lie in the hundred years from here, as in strptime.
FIRST_YEAR = 1969
# The middle of a column's two-digit years is taken to be no later than this.
LATEST_MIDDLE_YEAR = 2040
# The days of 45 years. Timestamps repeat their days, and strptime is slow.
CACHED_DAYS = 2**14

# strptime would know month names only in the process's own locale.
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
_MONTHS = {
    word: str(number)
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for word in (name, name[:3], name[:4])
}
_FILLER = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?"
    r"|^[^\W\d]+\.?,(?= )|(?<=[0-9])(?:st|nd|rd|th|er)\b|\b(?:of|de|at)\b|(?<=[0-9])t\b|\([^0-9]*\)"
    r"|\[?\b[a-z]{4,}/[a-z_]+\b\]?"  # Europe/Paris
)
# Hours ahead of UTC. Any other name counts as UTC, since most stand for several zones.
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"bst": 1, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
# A time with a point for its colon must follow the year, or 13.06 would be one.
_TIME = re.compile(
    rf"(?:(?<![0-9:.])(?![0-9]+\.[0-9]+(?![0-9]| ?[ap]\.?m))|(?<=[0-9]{{4}}[ :])){CLOCK}"
)
_ISO_START = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])|[0-9]{8}t")
_FIELD = re.compile(r"[0-9]+|[^\W\d_年月日]+")
_PUNCTUATION = " ,./-':年月日"
# Numbers alone are a date only when set off as dates are, unlike 1.2.10, 10-19 or 12.2019.
_NUMBERS_ALONE = re.compile(
    r"[0-9]+([-/])[0-9]+\1[0-9]+|[0-9]{2}\.[0-9]{2}\.[0-9]{2}|[0-9]+ ?年.*"
    r"|[0-9]+([. ]) ?[0-9]+\2 ?[0-9]{4}|[0-9]{4}([. ]) ?[0-9]+\3 ?[0-9]+"
    r"|(?:1[6-9]|2[01])[0-9]{2}[-/][0-9]+|[0-9]+[-/](?:1[6-9]|2[01])[0-9]{2}"
)
# Y is a year of four digits, M a month's name, and n any short number. ? is the day or the month.
_FORMATS = {
    **dict.fromkeys(("Ynn", "YMn"), "%Y %m %d"),
    **dict.fromkeys(("nnY", "nnn"), "? ? %Y"),
    **dict.fromkeys(("nMY", "nMn"), "%d %m %Y"),
    **dict.fromkeys(("MnY", "Mnn"), "%m %d %Y"),
    **dict.fromkeys(("Yn", "YM"), "%Y %m"),
    **dict.fromkeys(("nY", "MY", "Mn"), "%m %Y"),
}
_EPOCH = datetime(1970, 1, 1)


class Written(NamedTuple):
    """A date as far as its own text tells."""

    fields: str  # numbers with spaces between, but for a two-digit year
    pattern: str
    short_year: int | None
    seconds: float  # from midnight in UTC

    @property
    def has_order(self) -> bool:
        return "?" not in self.pattern

    def value(self, order: Order, first_year: int = FIRST_YEAR) -> float | None:
        """None if there is no such day."""
        fields = self.fields
        if self.short_year is not None:
            fields += f" {first_year + (self.short_year - first_year) % 100}"
        day = _day(
            fields, self.pattern.replace("? ?", "%d %m" if order == "day first" else "%m %d")
        )
        return None if day is None else day + self.seconds


def parse_iso(text: str) -> float | None:
    """The quick way for the commonest form."""
    if not _ISO_START.match(text):
        return None
    try:
        return _seconds(datetime.fromisoformat(text.removesuffix(" utc").upper()))
    except ValueError:
        return None


def parse_with(text: str, pattern: str) -> float | None:
    """Read text, as it was typed, by a strptime format."""
    try:
        return _seconds(datetime.strptime(text, pattern))
    except ValueError:
        return None


_day = lru_cache(CACHED_DAYS)(parse_with)


def split_date(text: str) -> Written | None:
    """None if the text does not have the shape of a date."""
    seconds: float | None = 0.0
    if time := _TIME.search(text):
        text, seconds = f"{text[: time.start()]} {text[time.end() :]}", clock_seconds(time)
    day = _split_day(text)
    if day is None or seconds is None:
        return None
    return Written(*day, seconds - (_zone_seconds(time) if time else 0))


@lru_cache(CACHED_DAYS)
def _split_day(text: str) -> tuple[str, str, int | None] | None:
    text = _FILLER.sub(lambda found: found[0] * (found[0].strip(".,") in _MONTHS), text)
    text = text.strip(" ,-:_").removesuffix(".")
    fields = _FIELD.findall(text)
    shape = "".join(
        "M"
        if field in _MONTHS
        else "nn Y"[len(field) - 1]
        if re.fullmatch("[0-9]{1,4}", field)
        else " "
        for field in fields
    )
    if shape not in _FORMATS or _FIELD.sub("", text).strip(_PUNCTUATION):
        return None
    if "M" not in shape and not _NUMBERS_ALONE.fullmatch(text):
        return None
    numbers = [_MONTHS.get(field, field) for field in fields]
    if "Y" in shape:
        return " ".join(numbers), _FORMATS[shape], None
    if len(numbers[-1]) < 2 or (shape == "Mn" and text[-3] == " "):  # Jun 19 is a day, Jun-19 not
        return None
    return " ".join(numbers[:-1]), _FORMATS[shape], int(numbers[-1])


def _zone_seconds(time: re.Match[str]) -> int:
    if not time["sign"]:
        return 3600 * _ZONES.get(time["zone"], 0)
    ahead = 3600 * int(time["zone_hours"]) + 60 * int(time["zone_minutes"] or 0)
    return -ahead if time["sign"] == "-" else ahead


def _seconds(moment: datetime) -> float:
    """A time with no zone counts as UTC."""
    return (moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)).total_seconds()


def is_season(text: str) -> bool:
    """Whether it is a year and the next, such as 2011-12, which could pass for a month."""
    match = re.fullmatch("([0-9]{4})[-/]([0-9]{2})", text)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def first_year_of(short_years: Collection[int]) -> int:
    """The start of the hundred years around the two-digit years, taken as close together."""
    if not short_years:
        return FIRST_YEAR
    years = np.unique(list(short_years))
    gaps = np.diff(years, prepend=years[-1] - 100)
    middle = int(years[gaps.argmax()] + (100 - gaps.max()) // 2)
    return LATEST_MIDDLE_YEAR - (LATEST_MIDDLE_YEAR - middle) % 100 - 49


def format_date(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")
