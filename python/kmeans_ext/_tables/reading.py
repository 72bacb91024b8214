"""Read a column as numbers or as categories, and decide which it is.

Text is interpreted once for each distinct cell, never once a row.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from math import isqrt, nan
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._kernels import categories as kernel
from .cells import PLACEHOLDERS, Label, category_key, fold, label_of
from .numerals import PLAIN_NUMERAL, Numeral, decimal_mark, is_currency, parse_numeral
from .sources import Codes, Floats, NumberKind, Source, nested_error
from .times import is_other_date, parse_date, parse_duration

CategoryKind: TypeAlias = Literal["category", "ordered", "bool"]

# An encoder holds each category's name and coordinates, about 300 bytes in all.
MAX_CATEGORIES = 5_000_000
# Sums of differences between such numbers still fit in float64.
MAX_MAGNITUDE = 1e290
# The commonest cells tell a column's kind; every cell is then checked against it.
KIND_SAMPLE = 500
# Up to this many whole numbers beside words are a scale of categories, such as 1, 2, 3, "more".
MAX_CODED_NUMBERS = 12
# A column of numbers or dates with more odd cells than both of these is a column of codes.
ODD_SPELLINGS = 3
ODD_SHARE = 0.1


@dataclass(frozen=True)
class Spelling:
    """How a column writes its numbers; "" where its cells have not shown it."""

    kind: NumberKind
    decimal_mark: str = ""
    unit: str = ""


@dataclass(frozen=True)
class Numbers:
    values: Floats
    spelling: Spelling

    def blank(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)


@dataclass(frozen=True)
class Categories:
    """Code c is labels[c - 1], and 0 is a blank. Labels fall in weight unless they are ordered."""

    codes: Codes
    labels: list[Label]
    kind: CategoryKind

    def blank(self) -> NDArray[np.bool_]:
        return np.equal(self.codes, 0)


class Cells:
    """A column as codes and distinct labels. Rows without weight count as blank."""

    def __init__(self, source: Source, weights: Floats | None = None) -> None:
        self.name = source.name
        self.codes, cells = source.factorize()
        if len(cells) > MAX_CATEGORIES and source.storage != "cells":
            raise too_many_categories(source.name, len(cells))
        if any(issubclass(kind, tuple | frozenset) for kind in set(map(type, cells))):
            raise nested_error(source.name)
        self.labels: list[Label] = ["", *map(label_of, cells)]
        self._weights = np.ones(len(self.codes)) if weights is None else weights
        if not self._weights.all():
            self.codes = self.codes * (self._weights > 0)

    @cached_property
    def tally(self) -> tuple[Floats, NDArray[np.int64]]:
        """Each code's weight and first row."""
        totals = np.zeros(len(self.labels))
        first_rows = np.full(len(self.labels), len(self.codes), np.int64)
        kernel.tally(self.codes, self._weights, totals, first_rows)
        return totals, first_rows

    @cached_property
    def used(self) -> list[int]:
        """The codes that occur, commonest first; names have no say in the order."""
        totals, first_rows = self.tally
        order: list[int] = np.lexsort((first_rows, -totals))[: np.count_nonzero(totals)].tolist()
        return order

    def error(self, code: int, problem: str) -> ValueError:
        row = self.tally[1][code]
        return ValueError(f"column {self.name!r}, row {row}: {self.labels[code]!r} {problem}")


def too_many_categories(name: Hashable, count: int) -> ValueError:
    return ValueError(
        f"column {name!r} has {count:,} categories; the limit is {MAX_CATEGORIES:,}, "
        "so group them or pass it in ignore="
    )


def read_column(source: Source, weights: Floats, categorical: bool) -> Numbers | Categories:
    """Read a column as what it holds, going by the rows that have weight."""
    if not categorical and source.storage in ("number", "date", "duration"):
        values = source.numbers()
        if not weights.all():
            values = np.where(weights > 0, values, nan)
        return Numbers(_finite(source.name, values), Spelling(source.storage))
    cells = Cells(source, weights)
    if not categorical and source.storage == "cells" and (kind := _kind_of(cells)):
        return _parse_column(cells, kind)
    return _merge_spellings(cells, ordered=source.storage == "ordered")


def read_numbers(source: Source, spelling: Spelling) -> Floats:
    """Read a column whose kind is known. No row's value depends on another row."""
    if source.storage == spelling.kind:
        return _finite(source.name, source.numbers())
    cells = Cells(source)
    return _row_values(cells, *_parse_cells(cells, spelling.kind), spelling)


def read_codes(source: Source, code_of: dict[str, int]) -> Codes:
    """Read a column of known categories. Any other is a blank."""
    codes, cells = source.factorize()
    known = [code_of.get(category_key(label_of(cell)), 0) for cell in cells]
    return np.array([0, *known], np.int32).take(codes)


def is_distinct_text(source: Source, weights: Floats) -> bool:
    """Whether a sample shows a long column to be an identifier, which saves reading the rest."""
    # If a twentieth of the rows repeat another, this many hold about 13 repeats.
    size = 16 * isqrt(len(source))
    if source.storage != "cells" or 4 * size > len(source):
        return False
    rows = np.sort(np.random.default_rng(0).choice(len(source), size, replace=False))
    cells = Cells(source.take(rows), weights[rows])
    keys = [key for code in cells.used if (key := category_key(cells.labels[code]))]
    filled = np.count_nonzero(cells.codes)
    return bool(len(set(keys)) == filled > 0.9 * size) and _kind_of(cells) is None


def _finite(name: Hashable, values: Floats) -> Floats:
    if max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) > MAX_MAGNITUDE:
        row = (np.abs(values) > MAX_MAGNITUDE).argmax()
        problem = "infinite" if np.isinf(values[row]) else f"beyond ±{MAX_MAGNITUDE:g}"
        raise ValueError(f"column {name!r}, row {row} is {problem}; correct it or make it a blank")
    return values


def _merge_spellings(cells: Cells, ordered: bool) -> Categories:
    """Give all spellings of a category one code, and the commonest as its label."""
    totals, first_rows = cells.tally
    if len(cells.used) > MAX_CATEGORIES:
        raise too_many_categories(cells.name, len(cells.used))
    used = list(range(len(cells.labels))) if ordered else cells.used
    keys = [category_key(cells.labels[code]) for code in used]
    # NA is a blank, as R writes it, unless it stands among codes like it: EU, AS, NA.
    among_codes = any(len(key) == 2 and key.isalpha() and key not in ("na", "no") for key in keys)
    blanks = {""} if ordered or among_codes else {"", "na"}
    merged = dict.fromkeys(blanks, 0)
    labels: list[Label] = []
    for code, key in zip(used, keys, strict=True):
        if key not in merged:
            labels.append(cells.labels[code])
            merged[key] = len(labels)
    new_codes = np.zeros(len(cells.labels), np.int32)
    new_codes[used] = [merged[key] for key in keys]
    if ordered:
        return Categories(new_codes.take(cells.codes), labels, "ordered")

    firsts = np.full(len(labels) + 1, len(cells.codes))
    np.minimum.at(firsts, new_codes, first_rows)
    order = np.lexsort((firsts[1:], -np.bincount(new_codes, totals)[1:]))
    ranks = np.zeros(len(labels) + 1, np.int32)
    ranks[order + 1] = np.arange(1, len(labels) + 1)
    truths = labels and all(str(label).casefold() in ("true", "false") for label in labels)
    return Categories(
        ranks[new_codes].take(cells.codes),
        [labels[at] for at in order.tolist()],
        "bool" if truths else "category",
    )


def _kind_of(cells: Cells) -> NumberKind | None:
    """The kind of number that text cells hold, or None if they are categories."""
    totals = cells.tally[0]
    weight_of: Counter[str] = Counter()
    for code in cells.used[:KIND_SAMPLE]:
        if (text := fold(str(cells.labels[code]))) not in PLACEHOLDERS:
            weight_of[text] += totals[code]

    def prevails(texts: list[str]) -> bool:
        n_odd = len(weight_of) - len(texts)
        share = sum(weight_of[text] for text in texts) / weight_of.total()
        return len(texts) > n_odd and (n_odd <= ODD_SPELLINGS or share >= 1 - ODD_SHARE)

    with_digits = [text for text in weight_of if any(map(str.isdigit, text))]
    if not with_digits:
        return None
    if prevails([t for t in with_digits if parse_date(t) is not None or is_other_date(t)]):
        return "date"
    if prevails([text for text in with_digits if parse_duration(text) is not None]):
        return "duration"
    numerals = {text: numeral for text in weight_of if (numeral := parse_numeral(text))}
    units = Counter(numeral.unit for numeral in numerals.values())
    # Letters that change from cell to cell make codes (12A, 3rd) unless a space sets them off.
    if len(units.keys() - {""}) > 1:
        numerals = {t: n for t, n in numerals.items() if " " in t or not n.unit.isalpha()}
    if not prevails(list(numerals)):
        return None
    clean = len(numerals) == len(weight_of) and (
        len(units) == 1 or all(map(is_currency, filter(None, units)))
    )
    measured = len(numerals) > MAX_CODED_NUMBERS or any(
        not (numeral.with_point or numeral.with_comma or 0.0).is_integer()
        for numeral in numerals.values()
    )
    return "number" if clean or measured else None


_ADVICE = "or pass the column in categorical= or ignore="
_PROBLEMS = {
    "number": f"is not a number, unlike the rest; correct or clear it, {_ADVICE}",
    "date": f"is not an ISO date like 2024-12-31; convert the column to dates, {_ADVICE}",
    "duration": f"is not a duration like 1:30:00; convert the column to durations, {_ADVICE}",
}


def _parse_cells(cells: Cells, kind: NumberKind) -> tuple[Floats, dict[int, Numeral]]:
    """Each code's value, and apart from them the numerals that depend on the column's spelling."""
    parse_time = parse_date if kind == "date" else parse_duration
    values, numerals = np.full(len(cells.labels), nan), {}
    point_shown = False
    for code in cells.used:
        label = cells.labels[code]
        if isinstance(label, float) and kind == "number":
            values[code] = label
            continue
        text = str(int(label) if isinstance(label, bool) else label)
        if kind == "number" and PLAIN_NUMERAL.fullmatch(text) and (point_shown or "." not in text):
            values[code] = float(text)
        elif (folded := fold(text)) in PLACEHOLDERS:
            pass
        elif kind != "number" and (time := parse_time(folded)) is not None:
            values[code] = time
        elif kind == "number" and (numeral := parse_numeral(folded)):
            numerals[code] = numeral
            point_shown |= numeral.with_comma is None
        else:
            raise cells.error(code, _PROBLEMS[kind])
    return values, numerals


def _parse_column(cells: Cells, kind: NumberKind) -> Numbers:
    values, numerals = _parse_cells(cells, kind)
    unit = next((numeral.unit for numeral in numerals.values() if numeral.unit), "")
    if unit and not is_currency(unit):
        bare = [code for code, numeral in numerals.items() if not numeral.unit]
        bare += np.flatnonzero(np.abs(values) > 0).tolist()
        if bare:
            with_unit = next(code for code, numeral in numerals.items() if numeral.unit)
            raise cells.error(
                with_unit, f"has a unit, unlike {cells.labels[bare[0]]!r}; use one unit, {_ADVICE}"
            )
    spelling = Spelling(kind, decimal_mark(numerals.values()), unit)
    return Numbers(_row_values(cells, values, numerals, spelling), spelling)


def _row_values(
    cells: Cells, values: Floats, numerals: dict[int, Numeral], spelling: Spelling
) -> Floats:
    for code, numeral in numerals.items():
        if numeral.unit not in ("", spelling.unit) and (
            spelling.unit or not is_currency(numeral.unit)
        ):
            raise cells.error(code, f"has another unit than the rest; use one unit, {_ADVICE}")
        value = numeral.value(spelling.decimal_mark)
        if value is None:
            raise cells.error(
                code, "may have a decimal comma or a thousands comma; convert the column to numbers"
            )
        values[code] = value
    return _finite(cells.name, values.take(cells.codes))
