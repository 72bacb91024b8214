"""Columns that name their rows, and numbers that are only codes."""

import re
from collections.abc import Hashable

import numpy as np

from .._base.arrays import Float64s
from .cells import Cells
from .kinds import Category, Reading
from .text import names
from .text.lists import is_sentence
from .text.spelling import Label

IDENTIFIER, FREE_TEXT = "identifier", "free text"

# In a shorter table, distinct text or the numbers 1, 2, 3, ... may well be data.
MIN_IDENTIFIER_ROWS = 20
# Names and addresses repeat now and then, and are identifiers all the same.
IDENTIFIER_SHARE = 0.95
# Under a name like host_id, codes this distinct have too few rows each to be categories.
NAMED_IDENTIFIER_SHARE = 0.6
# Comments repeat "Good" and "None", and are free text if this share of them are new sentences.
FREE_TEXT_SHARE = 0.25
FEWEST_SENTENCES, SENTENCE_SAMPLE = 3, 200
# Counts and amounts vary in length, and codes of this many digits do not.
CODE_DIGITS, PHONE_DIGITS = 4, 7
# Row numbers start from 0 or 1, or from something like 1001. These are years.
FIRST_LONG_NUMBER = 1000
YEARS = (1500, 2200)
# The first rows rule out nearly every column.
HEAD_ROWS = 1000

_LETTERED_CODE = re.compile(rf"[A-Z]*[-/#]?[0-9]{{{CODE_DIGITS},}}(?:-?[A-Z]+|-[0-9]+)?")


def uniqueness(reading: Reading) -> str | None:
    """IDENTIFIER or FREE_TEXT for categories that most rows have to themselves."""
    column, codes = reading
    if not isinstance(column, Category):
        return None
    labels, n_filled = column.vocabulary.labels, np.count_nonzero(codes)
    many = len(labels) >= MIN_IDENTIFIER_ROWS
    if (many or len(labels) == n_filled >= FEWEST_SENTENCES) and len(
        labels
    ) >= FREE_TEXT_SHARE * n_filled:
        sample = labels[:: -(-len(labels) // SENTENCE_SAMPLE)]
        if 2 * sum(is_sentence(str(label)) for label in sample) >= len(sample):
            return FREE_TEXT
    share = NAMED_IDENTIFIER_SHARE if names.names_codes(column.name) else IDENTIFIER_SHARE
    return IDENTIFIER if many and len(labels) >= share * n_filled else None


def holds_codes(name: Hashable, values: Float64s) -> bool:
    """Whether these are whole numbers that, by their name and length, measure nothing."""
    certain = names.names_codes(name)
    if not (certain or names.may_name_codes(name)) and (np.abs(values[:HEAD_ROWS] - 1) > 0).any():
        return False
    filled = values[~np.isnan(values)]
    if not len(filled) or (filled != np.rint(filled)).any():
        return False
    low, high = filled.min(), filled.max()
    if certain or low == high == 1:  # 1 or nothing is a box that was ticked or not
        return True
    if names.names_phones(name):
        return bool(np.median(filled) >= 10 ** (PHONE_DIGITS - 1))
    one_length = low >= 10 ** (CODE_DIGITS - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(one_length and names.may_name_codes(name))


def has_leading_zeros(cells: Cells) -> bool:
    """Whether text like 02134 beside 10001 shows codes. Padded amounts vary more in length."""
    if cells.storage != "cells" or not all(map(str.isdecimal, cells.common)):
        return False
    lengths = {len(text) for text in cells.common}
    unpadded = {len(text.lstrip("0")) for text in cells.common}
    return len(lengths) == 1 and CODE_DIGITS <= min(unpadded) < min(lengths) <= min(unpadded) + 2


def is_lettered_code(odd: Label, cells: Cells) -> bool:
    """Whether a cell like C536379 stands among numbers like 536365, so that all are codes."""
    if not _LETTERED_CODE.fullmatch(str(odd)):
        return False
    length = max(map(len, re.findall("[0-9]+", str(odd))))
    alike = re.compile(rf"[A-Z]*[-/#]?[0-9]{{{length}}}(?:-?[A-Z]+|-[0-9]+)?")
    return cells.mostly([text for text in cells.common if alike.fullmatch(text)])


def numbers_rows(name: Hashable, values: Float64s) -> bool:
    """Whether these are distinct whole numbers that only count or name the rows."""
    for part in (values[:HEAD_ROWS], values):
        filled = part[~np.isnan(part)]
        rising = np.sort(filled)
        if (rising != np.rint(rising)).any() or (rising[1:] == rising[:-1]).any():
            return False
    if len(filled) < MIN_IDENTIFIER_ROWS:
        return False
    if names.names_row_numbers(name) or holds_codes(name, filled):
        return True
    low, high = rising[0], rising[-1]
    # Blank cells may stand for up to half of the numbers.
    if low < 0 or high - low >= min(len(values), 2 * len(filled)) or names.names_steps(name):
        return False
    if names.may_name_codes(name):
        return True
    # Out of order, 1 to n is as likely a rank.
    in_order = (filled == rising).all() or (filled == rising[::-1]).all()
    years = YEARS[0] <= low and high <= YEARS[1]
    return bool(in_order and (high <= len(values) or (low >= FIRST_LONG_NUMBER and not years)))
