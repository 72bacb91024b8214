"""Which cells are blank, and which are the same category."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

# A category as it is shown and saved.
Label: TypeAlias = str | bool | int | float

# Marks that no one uses as the name of a category.
_BLANKS = frozenset(["", "?", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n"])
# These can name a category, but among numbers or dates they stand for a blank.
PLACEHOLDERS = _BLANKS | {
    *("na", "n.a.", "n.a", "n/d", "none", "nil", "missing", "unknown", "not available"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "??", "???", "*"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "0000-00-00"),
}

_TRUTHS = {"true": "1", "false": "0"}
# Short words that files often have in capitals, and which are no codes.
_SHORT_WORDS = re.compile("no|yes|ok|true|false|male|low|high|none|other", re.IGNORECASE)
_REPEATED_LETTERS = re.compile(r"(?:([a-z])/?\1+[ /]?)+", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(-?)0*([0-9]+?)(?:\.0+)?")
# Zero-width space, word joiner, byte order mark and soft hyphen vanish; quotes are straightened.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-", "\u200b\u2060\ufeff\xad")


def tidy(text: str) -> str:
    """Text without differences in spacing and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.replace("\0", "").split())


def fold(text: str) -> str:
    """Text without the differences that typing makes: case, spacing and Unicode form."""
    return tidy(text).casefold()


def label_of(cell: Any) -> Label:
    """A cell as a plain value that has the same category_key; "" for a null of any library."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return label_of(cell.astype(f"{cell.dtype.kind}8[us]").item())
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, Real | Decimal):
        return _number_label(cell)
    if cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, datetime):
        moment = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, timedelta):
        return str(timedelta(cell.days, cell.seconds, cell.microseconds))
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def _number_label(number: Any) -> Label:
    try:
        whole = int(number)
    except (ValueError, OverflowError):  # NaN or infinity
        return "" if number != number else str(float(number))
    return whole if whole == number else float(number)


def category_key(label: Label, keep_case: bool = False) -> str:
    """Equal for labels of one category, such as 1, "1.0" and "01"; "" for a blank."""
    key = fold(str(label))
    if key.endswith(".") and key[-2:-1].isalnum():  # a closing full stop
        key = key[:-1]
    if key in _BLANKS:
        return ""
    if key[0] in "-0123456789" and (whole := _WHOLE_NUMBER.fullmatch(key)):
        return whole[1] + whole[2]
    if keep_case and key not in _TRUTHS:
        return tidy(str(label)).removesuffix(".")
    return _TRUTHS.get(key, key)


def case_matters(spellings: Collection[str]) -> bool:
    """Whether these common spellings of one key differ in a way that typing does not explain.

    Alleles and credit ratings repeat a letter in both cases (AA, Aa, aa), or swap them (aB, Ab).
    """
    mixed = {text for text in spellings if text not in (text.lower(), text.upper())}
    return len(spellings) > 1 and any(
        _REPEATED_LETTERS.fullmatch(text) or text.swapcase() in mixed for text in mixed
    )


def names_a_region(others: Sequence[str]) -> bool:
    """Whether NA is a category among these labels, as beside EU or EMEA, and not R's blank."""
    codes = [text for text in others if text.isalpha() and not _SHORT_WORDS.fullmatch(text)]
    n_acronyms = sum(text.isupper() and 2 <= len(text) <= 5 for text in codes)
    return any(len(text) == 2 for text in codes) or 2 * n_acronyms >= len(others) > 0
