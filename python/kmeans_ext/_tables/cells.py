"""A column as its distinct cells, so that text is interpreted once for each, never once a row."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from typing import NamedTuple, TypeVar

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._kernels import categories as kernel
from .frames import Source
from .frames.sources import nested_error
from .text.spelling import PLACEHOLDERS, Label, label_of, tidy

# An encoder holds each category's name and coordinates, about 300 bytes in all.
MAX_CATEGORIES = 5_000_000
# Sums of differences between such numbers still fit in float64.
MAX_MAGNITUDE = 1e290
# The commonest cells tell a column's kind; every cell is then checked against it.
KIND_SAMPLE = 500
# A column of numbers or dates with more odd cells than both of these is a column of codes.
ODD_SPELLINGS = 3
ODD_SHARE = 0.1

ADVICE = "or name the column in kinds= or ignore="

Value = TypeVar("Value")


class OddCellError(ValueError):
    """A cell does not fit its column's kind."""

    def __init__(self, message: str, cell: Label = "") -> None:
        super().__init__(message)
        self.cell = cell


class Distinct(NamedTuple):
    """Row i holds labels[codes[i]]. Code 0 is a null, or a row without weight."""

    codes: Int32s
    labels: list[Label]
    types: set[type]
    totals: Float64s  # each code's weight
    first_rows: Int64s
    used: list[int]  # the codes that occur, commonest first; names have no say in the order


class Cells:
    """Rows without weight count as blank. Nothing is read until it is asked for."""

    def __init__(self, source: Source, weights: Float64s | None = None) -> None:
        self.source, self.name, self.storage = source, source.name, source.storage
        self.weights = weights
        self.absent = None if weights is None or weights.all() else weights == 0
        # functools.cached_property would hold one lock for all columns' threads.
        self._distinct: Distinct | None = None
        self._common: dict[str, float] | None = None
        self._numbers: Float64s | None = None

    @property
    def distinct(self) -> Distinct:
        if self._distinct is None:
            codes, cells = self.source.factorize()
            if self.storage != "cells":
                check_category_count(self.name, len(cells))
            types = set(map(type, cells))
            if any(issubclass(kind, tuple | frozenset) for kind in types):
                raise nested_error(self.name)
            if self.absent is not None:
                codes = codes * ~self.absent
            totals, first_rows = np.zeros(len(cells) + 1), np.full(len(cells) + 1, len(codes))
            kernel.tally(codes, self.weights, totals, first_rows)
            used = np.lexsort((first_rows, -totals))[: np.count_nonzero(totals)].tolist()
            labels = ["", *map(label_of, cells)]
            self._distinct = Distinct(codes, labels, types, totals, first_rows, used)
        return self._distinct

    @property
    def common(self) -> dict[str, float]:
        """The weight of each of the commonest cells, as tidied text. Placeholders are left out."""
        if self._common is None:
            weight_of: Counter[str] = Counter()
            for code, text in self.texts(self.distinct.used[:KIND_SAMPLE]).items():
                weight_of[text] += self.distinct.totals[code]
            self._common = dict(weight_of)
        return self._common

    def texts(self, codes: list[int] | None = None) -> dict[int, str]:
        """The tidied text of these codes, or of all in use, but for placeholders."""
        labels, codes = self.distinct.labels, self.distinct.used if codes is None else codes
        tidied = ((code, tidy(str(labels[code]))) for code in codes)
        return {code: text for code, text in tidied if text.casefold() not in PLACEHOLDERS}

    def matching(self, parse: Callable[[str], object]) -> list[str]:
        """The common texts that have a digit, and whose folded form `parse` can read."""
        with_digits = (text for text in self.common if any(map(str.isdigit, text)))
        return [text for text in with_digits if parse(text.casefold()) is not None]

    def mostly(self, texts: Collection[str]) -> bool:
        """Whether these of the common texts are the rule, so that any other is a mistake."""
        n_odd = len(self.common) - len(texts)
        if len(texts) <= n_odd:
            return False
        weight = sum(map(self.common.__getitem__, texts))
        return n_odd <= ODD_SPELLINGS or weight >= (1 - ODD_SHARE) * sum(self.common.values())

    def numbers(self) -> Float64s:
        """Numbers, dates or durations that are stored as such."""
        if self._numbers is None:
            values = self.source.numbers()
            if self.absent is not None:
                values = np.where(self.absent, np.nan, values)
            self._numbers = finite(self.name, values)
        return self._numbers

    def by_row(self, value_of: dict[int, float]) -> Float64s:
        """Each row's value, given each code's. Other codes are blanks."""
        values = np.full(len(self.distinct.labels), np.nan)
        values[list(value_of)] = list(value_of.values())
        return finite(self.name, values.take(self.distinct.codes))

    def parsed(
        self,
        parse: Callable[[str], Value | None],
        example: str,
        texts: dict[int, str] | None = None,
    ) -> dict[int, Value]:
        """What `parse` makes of each code's folded text. It must be able to read them all."""
        values = {}
        for code, text in (self.texts() if texts is None else texts).items():
            if (value := parse(text.casefold())) is None:
                raise self.error(code, f"is not {example}; correct or clear it, {ADVICE}")
            values[code] = value
        return values

    def error(self, code: int, problem: str) -> OddCellError:
        row, label = self.distinct.first_rows[code], self.distinct.labels[code]
        return OddCellError(f"column {self.name!r}, row {row}: {label!r} {problem}", label)


def check_category_count(name: Hashable, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise ValueError(
            f"column {name!r} has {count:,} categories; the limit is {MAX_CATEGORIES:,}, "
            "so group them or pass it in ignore="
        )


def finite(name: Hashable, values: Float64s) -> Float64s:
    """The values, which have a number or a vector in each row, if none is too large."""
    flat = values.reshape(-1)
    if (
        max(float(np.fmax.reduce(flat, initial=0)), -float(np.fmin.reduce(flat, initial=0)))
        > MAX_MAGNITUDE
    ):
        at = int((np.abs(flat, dtype=np.float64) > MAX_MAGNITUDE).argmax())
        problem = "infinite" if np.isinf(flat[at]) else f"beyond ±{MAX_MAGNITUDE:g}"
        row = at // (len(flat) // len(values))
        raise ValueError(f"column {name!r}, row {row} is {problem}; correct it or make it a blank")
    return values
