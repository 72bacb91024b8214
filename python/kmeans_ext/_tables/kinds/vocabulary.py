"""The categories or tags that a column knows, in all their spellings."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._base.arrays import Int32s
from ..cells import Cells, check_category_count
from ..frames import Source
from ..text.spelling import Label, case_matters, category_key, label_of, names_a_region, tidy
from .saved import Saved

# A spelling with less than this share of its category's rows is a slip.
COMMON_SPELLING = 0.02
# A batch was coded differently if its unseen cells exceed what the fit expects by these many
# standard errors, and by this many cells and this share of the rest.
UNSEEN_ERRORS = 4
UNSEEN_CELLS, UNSEEN_SHARE = 9, 0.2
SHOWN_LABELS = 3

# The code for a folded key that is not in the vocabulary: 0 for a blank, and None if it is unseen.
Guess = Callable[[str], int | None]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Code c is labels[c - 1]; 0 is a blank, or a category that the fit never saw."""

    labels: tuple[Label, ...]
    keep_case: bool = False
    novelty: float = 1.0  # the share of new cells that is expected to be unseen

    @cached_property
    def code_of(self) -> dict[str, int]:
        keys = (category_key(label, self.keep_case) for label in self.labels)
        return {key: code for code, key in enumerate(keys, 1)}

    @classmethod
    def learn(cls, cells: Cells, keep_case: bool = False) -> tuple[Self, Int32s]:
        """Categories by falling weight, each under its commonest spelling; and each row's code."""
        codes, spellings, _, totals, first_rows, used = cells.distinct
        check_category_count(cells.name, len(used))
        keys = [category_key(spellings[code]) for code in used]
        if keep_case or _case_matters(cells, keys):
            keep_case, keys = True, [category_key(spellings[code], True) for code in used]
        merged, labels = {"": 0}, list[Label]()
        if absent := {"na", "NA"}.intersection(keys):
            others = [
                str(spellings[c])
                for c, key in zip(used, keys, strict=True)
                if key not in ("", *absent)
            ]
            merged |= {} if names_a_region(others) else dict.fromkeys(absent, 0)
        for code, key in zip(used, keys, strict=True):
            if key not in merged:
                labels.append(spellings[code])
                merged[key] = len(labels)
        new_codes = np.zeros(len(spellings), np.int32)
        new_codes[used] = [merged[key] for key in keys]

        firsts = np.full(len(labels) + 1, len(codes))
        np.minimum.at(firsts, new_codes, first_rows)
        weights = np.bincount(new_codes, totals)[1:]
        order = np.lexsort((firsts[1:], -weights))
        ranks = np.zeros(len(labels) + 1, np.int32)
        ranks[order + 1] = np.arange(1, len(labels) + 1)
        codes = ranks[new_codes].take(codes)
        vocabulary = cls(tuple(labels[at] for at in order.tolist()), keep_case)
        return vocabulary.expecting(cells, codes, weights if cells.weights is None else None), codes

    @classmethod
    def listed(cls, labels: Sequence[Label]) -> Self:
        """These categories in this order. Two that differ only in letter case stay apart."""
        n_folded, n_exact = (len({category_key(x, case) for x in labels}) for case in (False, True))
        keep_case = n_exact > n_folded
        first_of = {category_key(label, keep_case): label for label in reversed(labels)}
        keys = dict.fromkeys(category_key(label, keep_case) for label in labels)
        return cls(tuple(first_of[key] for key in keys if key), keep_case)

    def expecting(self, cells: Cells, codes: Int32s, counts: Any = None) -> Self:
        """With its novelty: by Good and Turing, the share of rows alone in their category."""
        counts = np.bincount(codes)[1:] if counts is None else counts
        novelty = (np.count_nonzero(counts == 1) + 1) / (counts.sum() + 1)
        if cells.absent is not None:  # these rows need a label too
            known, unseen = self.look_up(cells.source, None)
            n_unseen = sum(unseen.values())
            novelty = max(novelty, n_unseen / max(n_unseen + int(np.count_nonzero(known)), 1))
        return replace(self, novelty=float(novelty))

    def look_up(self, source: Source, guess: Guess | None) -> tuple[Int32s, dict[Label, int]]:
        """Each row's code, and how many rows each unseen cell has."""
        codes, cells = source.factorize()
        labels = list(map(label_of, cells))
        keys = [category_key(label, self.keep_case) for label in labels]
        known = np.array([0, *(self.code_of.get(key, 0) for key in keys)], np.int32)
        new = []
        for at in np.flatnonzero(known[1:] == 0).tolist():
            key = keys[at].casefold()
            code = 0 if key in ("", "na") else guess(key) if guess else None
            known[at + 1] = code or 0
            new += [at] * (code is None)
        counts = np.bincount(codes, minlength=len(known))[1:].tolist() if new else []
        return known.take(codes), {labels[at]: counts[at] for at in new if counts[at]}

    def read(self, source: Source, guess: Guess | None = None) -> Int32s:
        codes, unseen = self.look_up(source, guess)
        n_unseen = sum(unseen.values())
        if n_unseen > UNSEEN_CELLS:
            n_cells = n_unseen + np.count_nonzero(codes)
            expected = self.novelty * n_cells
            slack = UNSEEN_ERRORS * (expected * (1 - self.novelty)) ** 0.5
            if n_unseen > expected + max(slack, UNSEEN_SHARE * (n_cells - expected)):
                commonest = sorted(unseen, key=unseen.__getitem__, reverse=True)
                raise ValueError(
                    f"column {source.name!r} has values that the fit never saw in {n_unseen:,} of "
                    f"{n_cells:,} cells, such as {_some(commonest)}, where the fit had "
                    f"{_some(self.labels)}; recode them, make them blanks, or fit again"
                )
        return codes

    def to_state(self) -> dict[str, Any]:
        return {"labels": list(self.labels), "keep_case": self.keep_case, "novelty": self.novelty}

    @classmethod
    def from_state(cls, saved: Saved) -> Self:
        labels = tuple(saved.typed("labels", list))
        saved.require(all(isinstance(x, str | int | float) for x in labels), "has unfit categories")
        vocabulary = cls(labels, saved.typed("keep_case", bool), saved.share("novelty"))
        n_keys = len(vocabulary.code_of.keys() - {""})
        saved.require(n_keys == len(labels) > 0, "has blank or repeated categories")
        return vocabulary


def _case_matters(cells: Cells, keys: list[str]) -> bool:
    if len(set(keys)) == len(keys):
        return False
    weight_of: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for code, key in zip(cells.distinct.used, keys, strict=True):
        weight_of[key][tidy(str(cells.distinct.labels[code]))] += cells.distinct.totals[code]
    return any(
        case_matters([s for s in group if group[s] >= COMMON_SPELLING * sum(group.values())])
        for group in weight_of.values()
    )


def _some(labels: Sequence[Label]) -> str:
    return ", ".join(map(repr, labels[:SHOWN_LABELS])) + ", ..." * (len(labels) > SHOWN_LABELS)
