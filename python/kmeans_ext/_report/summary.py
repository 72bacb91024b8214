"""A clustering in words: for a terminal, a notebook or a dataframe."""

import html
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._base import checks
from .._base.text import one_line
from .._base.threads import thread_count
from .._predictor import Predictor
from .._tables.kinds import Reading
from .._tables.text.grid import aligned, percent
from .sample import label_and_sample
from .traits import Trait, find_traits
from .why_this_k import why_this_k

# Shares from this many rows are right to about a point.
SAMPLE_ROWS = 100_000
# A summary that is merely echoed shows this many clusters; `print` shows all.
ECHOED_CLUSTERS = 30
LISTED_COLUMNS = 12
# Room for two timestamps and their median.
LONGEST_VALUE = 72
HEADINGS = ("cluster", "rows", "share", "column", "value", "in cluster", "elsewhere")
LEFT_ALIGNED = ("column", "value")


@dataclass(frozen=True, repr=False)
class Summary:
    """What `Clustering.summary` found in the data that it was given.

    Attributes
    ----------
    sizes
        The number of rows in each cluster.
    traits
        For each cluster, what sets it apart, most telling first.
    left_out
        Each unused column of a table, with the reason.
    notes
        Sentences on why this K, the columns left out, and how the figures were taken.

    Examples
    --------
    >>> km.cluster([1, 2, 3, 20, 22], 2).summary([1, 2, 21]).sizes
    (2, 1)
    """

    sizes: tuple[int, ...]
    traits: tuple[tuple[Trait, ...], ...]
    left_out: Mapping[Hashable, str]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return self._as_text(len(self.sizes))

    def __repr__(self) -> str:
        return self._as_text(ECHOED_CLUSTERS)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ("left" if heading in LEFT_ALIGNED else "right" for heading in HEADINGS)
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                    for side, cell in zip(sides, cells, strict=True)
                )
            )

        body = "\n".join(row("td", cells) for cells in self._lines(ECHOED_CLUSTERS))
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes(ECHOED_CLUSTERS))
        # The classes keep MathJax from typesetting what lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{self._title()}</caption>'
            f"<thead>{row('th', HEADINGS)}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )

    def to_frame(self, backend: str = "pandas") -> Any:
        """One row for each trait, as a "pandas", "polars" or "pyarrow" frame.

        A cluster with no traits has one row, with nulls for the trait's fields.

        Returns
        -------
        dataframe
            With the columns `cluster`, `size` and `share`, and then those of `Trait`.

        Raises
        ------
        ImportError
            If the backend is not installed.

        Examples
        --------
        >>> pets = {"kind": ["cat"] * 3 + ["dog"] * 2}
        >>> km.cluster(pets, 2).summary(pets).to_frame()["value"].tolist()
        ['cat', 'dog']
        """
        import narwhals.stable.v2 as nw

        total, nothing = sum(self.sizes), (None,) * len(Trait._fields)
        rows = []
        for cluster, (size, traits) in enumerate(zip(self.sizes, self.traits, strict=True)):
            described: list[Any] = [(str(trait.column), *trait[1:]) for trait in traits]
            rows += [(cluster, size, size / total, *fields) for fields in described or [nothing]]
        names = ("cluster", "size", "share", *Trait._fields)
        columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        frame = nw.from_dict(columns, backend=backend)  # type: ignore[arg-type]
        return frame.with_columns(nw.col(*Trait._fields[2:]).cast(nw.Float64)).to_native()

    def _title(self) -> str:
        return f"{_counted(len(self.sizes), 'cluster')}, {_counted(sum(self.sizes), 'row')}"

    def _lines(self, n_clusters: int) -> Iterator[tuple[str, ...]]:
        total = sum(self.sizes)
        for cluster, size in enumerate(self.sizes[:n_clusters]):
            lead = (str(cluster), f"{size:,}", percent(size / total))
            if not self.traits[cluster]:
                remark = {0: "no rows", total: "every row"}.get(size, "nothing stands out")
                yield (*lead, "", remark, "", "")
            for trait in self.traits[cluster]:
                words = one_line(trait.column), one_line(trait.value, LONGEST_VALUE)
                yield (*lead, *words, percent(trait.inside), percent(trait.elsewhere))
                lead = ("", "", "")

    def _notes(self, n_clusters: int) -> tuple[str, ...]:
        hidden = len(self.sizes) - n_clusters
        if hidden <= 0:
            return self.notes
        return (f"{hidden:,} more not shown; print() and to_frame() give all.", *self.notes)

    def _as_text(self, n_clusters: int) -> str:
        lines = [HEADINGS, *self._lines(n_clusters)]
        table = aligned(lines, LEFT_ALIGNED)
        return "\n".join([self._title(), "", *table, "", *self._notes(n_clusters)])


def summarize_clusters(
    predictor: Predictor,
    data: Any,
    names: Iterable[Hashable] | None,
    top: int,
    k_scores: Mapping[int, float] | None,
    n_iter: int,
    converged: bool,
) -> Summary:
    top, column_names = checks.as_count(top, "top"), _column_names(predictor, names)
    table, encoder = None, predictor.encoder
    if encoder and encoder._takes(data):
        data, values = encoder._place(data, thread_count(predictor.threads))
        table = list(map(Reading, encoder._layout.columns, values))
    sample = label_and_sample(predictor.of_points(), data, SAMPLE_ROWS)
    left_out = encoder.left_out if encoder else {}
    notes = [why_this_k(predictor.k, k_scores)]
    if left_out:
        listed = [f"{one_line(name)} ({one_line(why)})" for name, why in left_out.items()]
        if len(listed) > LISTED_COLUMNS:
            listed[LISTED_COLUMNS:] = [f"and {len(listed) - LISTED_COLUMNS:,} more"]
        notes.append(f"Left out: {', '.join(listed)}.")
    if predictor.cosine and table is None:
        notes.append("Values are those of the rows scaled to length 1.")
    if len(sample.rows) < sample.sizes.sum():
        notes.append(f"Sizes count all rows; traits come from a sample of {len(sample.rows):,}.")
    if not converged:
        notes.append(f"The fit stopped unconverged after {_counted(n_iter, 'iteration')}.")
    traits = find_traits(sample, table, column_names, top)
    return Summary(tuple(sample.sizes.tolist()), tuple(traits), left_out, tuple(notes))


def _column_names(predictor: Predictor, names: Iterable[Hashable] | None) -> Sequence[Hashable]:
    n_columns = predictor.centers.shape[1]
    if names is None:
        return list(predictor.encoder.spans) if predictor.encoder else range(n_columns)
    if predictor.encoder is not None:
        raise ValueError("names is for points; a table's columns have their own")
    listed = [names] if isinstance(names, str) else list(names)
    if len(listed) != n_columns:
        raise ValueError(f"names has {len(listed):,} entries, but there are {n_columns:,} columns")
    return listed


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
