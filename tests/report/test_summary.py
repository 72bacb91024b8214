import re
import tracemalloc
from xml.etree import ElementTree

import dask.array as da
import narwhals as nw
import numpy as np
import polars as pl
import pytest
from scipy import sparse

import kmeans_ext as km
from table_samples import FORMS, customers, listeners

TABLE, GROUPS = customers(600)


def shifted(n_rows=900, n_columns=6):
    """Noise, in which each third of the rows is far out in a column of its own."""
    rows = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    rows[np.arange(n_rows), np.arange(n_rows) % 3] += 30
    return rows


def topics(n_rows=600, n_columns=5000):
    """Sparse rows that hold their topic's word, a word that all share, and a random one."""
    noise = np.random.default_rng(0).integers(10, n_columns, n_rows)
    columns = np.c_[np.arange(n_rows) % 3, np.full(n_rows, 5), noise].ravel()
    values = np.tile([3.0, 1.0, 0.5], n_rows)
    return sparse.csr_array((values, columns, np.arange(n_rows + 1) * 3), (n_rows, n_columns))


def test_figures_match_a_direct_count():
    model = km.cluster(TABLE, 3)
    summary = model.summary(TABLE, top=9)
    assert summary.sizes == tuple(model.sizes)
    seen = set()
    for cluster, traits in enumerate(summary.traits):
        own = model.labels == cluster
        for trait in traits:
            cells = TABLE[trait.column]
            if trait.column in ("spend", "visits"):
                values = np.array(cells, float)
                meets = (values >= trait.low) & (values <= trait.high)
                assert trait.median == np.nanquantile(values[own], 0.5, method="lower")
            elif trait.column in ("city", "plan", "member"):
                meets = np.isin(np.array(cells, str), trait.value.split(" or "))
            else:
                continue
            seen.add(trait.column)
            assert trait.inside == pytest.approx(meets[own].mean())
            assert trait.elsewhere == pytest.approx(meets[~own].mean())
    assert len(seen) == 5
    text = str(summary)
    for words in ["Zürich", "2020-0", "0:1", "id (identifier)", "there was no search"]:
        assert words in text


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow"])
def test_every_form_of_a_table_reads_alike(form):
    model = km.cluster(TABLE, 3)
    assert model.summary(FORMS[form](TABLE)) == model.summary(TABLE)


def test_each_kind_is_told_in_its_own_terms():
    table, groups = listeners(300)
    model = km.cluster(table, 3)
    own = groups == 0
    traits = {t.column: t for t in model.summary(table, top=9).traits[model.labels[own][0]]}
    assert re.fullmatch(
        r"within [12]\d km of 59\.[89]\d°N, 10\.[78]\d°E", traits["lat", "lon"].value
    )
    assert re.fullmatch(r"2[23]:\d\d to 0[01]:\d\d, median (23|00):\d\d", traits["at"].value)
    assert traits["happy"].value == "Strongly disagree or Disagree"
    assert own[int(traits["taste"].value.rpartition("like row ")[2])]
    for name in ("lat", "lon"), "at", "taste":
        assert (traits[name].inside, traits[name].elsewhere) == (pytest.approx(0.9, abs=0.02), 0)
    named = set(traits["genres"].value.removeprefix("has ").split(" or "))
    has_one = np.array([not named.isdisjoint(cell.split(";")) for cell in table["genres"]])
    assert named < {"jazz", "soul", "funk", "blues"}
    assert traits["genres"].inside == has_one[own].mean()


def test_a_cluster_with_no_value_in_a_column_of_several_axes():
    table, groups = listeners()
    for name in "genres", "taste", "lat", "at":
        table[name] = [
            cell if group else None for cell, group in zip(table[name], groups, strict=True)
        ]
    model = km.cluster(table, 3, encoder=km.Encoder(column_weights={"gene": 9}))
    traits = model.summary(table, top=9).traits[model.labels[groups == 0][0]]
    assert {t.column for t in traits if t.value == "(blank)"} == {
        "genres",
        "taste",
        ("lat", "lon"),
        "at",
    }


def test_a_lazy_frame_whose_rows_come_in_any_order():
    model = km.cluster(TABLE, 3)
    shuffled = pl.LazyFrame(TABLE).map_batches(lambda frame: frame.sample(fraction=1, shuffle=True))
    assert model.summary(shuffled) == model.summary(TABLE)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_telling_column_comes_first(metric):
    rows = shifted(n_columns=8)
    rows[:, 7] += 0.5 * (np.arange(900) % 3)
    model = km.cluster(rows, 3, metric=metric)
    traits = model.summary(rows, names=list("abcdefgh")).traits
    assert [traits[label][0].column for label in model.labels[:3]] == ["a", "b", "c"]


def test_noise_is_not_a_trait_and_one_row_is_told_by_where_it_is_far():
    rows = np.random.default_rng(0).normal(size=(2000, 8))
    rows[7, 5] = 1e4
    (trait,) = km.cluster(rows, 2).summary(rows).traits[1][:1]
    assert (trait.column, trait.value) == (5, "10000")
    rows = shifted(9000)
    summary = km.cluster(rows, 3).summary(rows, top=6)
    assert {trait.column for traits in summary.traits for trait in traits} == {0, 1, 2}


def test_blanks_can_be_what_sets_a_cluster_apart():
    table = {"age": [20, 21, 70, 71] * 20, "pension": [None, None, 5.0, 9.0] * 20}
    model = km.cluster(table, 2, encoder=km.Encoder(column_weights={"age": 9}))
    young = model.summary(table).traits[model.labels[0]]
    assert ("pension", "(blank)", 1, 0) in [trait[:4] for trait in young]


def test_ends_of_a_range_differ_far_from_the_origin():
    rows = 48.85 + np.random.default_rng(0).normal(0, 0.002, 400) + np.repeat([0, 0.02], 200)
    for (trait,) in km.cluster(rows, 2).summary(rows).traits:
        low, _, high = trait.value.split(",")[0].split()
        assert float(high) - float(low) == pytest.approx(trait.high - trait.low, rel=0.05)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_stay_sparse_and_give_their_words(metric):
    rows = topics(3000, 20_000)
    model, before = km.cluster(rows, 3, metric=metric), rows.copy()
    tracemalloc.start()
    summary = model.summary(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 2**20
    assert (rows != before).nnz == 0
    for topic in range(3):
        assert [t[:4] for t in summary.traits[model.labels[topic]]] == [(topic, "present", 1, 0)]


def test_full_columns_of_a_sparse_matrix_read_as_dense():
    rows = shifted()
    model = km.cluster(rows, 3)
    assert model.summary(sparse.csr_array(rows)) == model.summary(rows)


def test_a_sample_keeps_rare_clusters_however_the_rows_are_stored(tmp_path):
    rows = np.random.default_rng(0).normal(size=(300_000, 2)).astype("f4")
    rows[-5:, 1] += 300
    model = km.cluster(rows, init=[[0, 0], [0, 300]])
    summary = model.summary(rows)
    assert summary.sizes == (299_995, 5)
    assert summary.traits[1][0][2:5] == (1, 0, rows[-5:, 1].min())
    assert "from a sample of" in str(summary)
    np.save(tmp_path / "rows.npy", rows)
    assert model.summary(np.load(tmp_path / "rows.npy", mmap_mode="r")) == summary
    assert model.summary(da.from_array(rows, chunks=((70_000, 0, 230_000), 1))) == summary


def test_dask_with_sparse_chunks_or_unknown_lengths():
    rows = topics()
    model = km.cluster(rows, 3)
    lazy = da.from_array(rows.toarray(), chunks=(250, -1))
    assert model.summary(lazy.map_blocks(sparse.csr_matrix)) == model.summary(rows)
    assert sum(model.summary(lazy[lazy[:, 0] > 0]).sizes) == 200


def test_other_rows_are_labelled_afresh():
    model = km.cluster(TABLE, 3)
    kept = np.flatnonzero(model.labels != 1)[:50]
    summary = model.summary({name: [cells[at] for at in kept] for name, cells in TABLE.items()})
    assert summary.sizes == tuple(np.bincount(model.labels[kept]))
    assert summary.traits[1] == ()
    assert "no rows" in str(summary)


@pytest.mark.parametrize("data", [np.ones((5, 2)), {"a": ["x"] * 4}, {"a": [1.5]}])
@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_one_cluster(data, backend):
    summary = km.cluster(data, 1).summary(data)
    assert "every row" in str(summary)
    assert nw.from_native(summary.to_frame(backend))["share"].to_list() == [1]


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_frame_has_a_row_for_each_trait(backend):
    summary = km.cluster(TABLE, 3).summary(TABLE, top=7)
    frame = nw.from_native(summary.to_frame(backend))
    assert frame.select("cluster", "column", "value", "inside").rows() == [
        (cluster, *trait[:3]) for cluster, traits in enumerate(summary.traits) for trait in traits
    ]


def test_users_text_stays_text():
    table = {"<b>": ["<script>x</script>", "\x1b[2J\na&b"] * 20, "<i>": ["same"] * 40}
    summary = km.cluster(table, 2).summary(table)
    page = ElementTree.fromstring(summary._repr_html_())
    assert not {"b", "i", "script"} & {element.tag for element in page.iter()}
    assert {"<b>", "<script>x</script>", "Left out: <i> (constant)."} <= set(page.itertext())
    assert r"\x1b[2J\na&b" in str(summary)


def test_an_echo_is_short_and_print_is_whole():
    rows = np.arange(400.0)
    summary = km.cluster(rows, 200).summary(rows)
    assert len(repr(summary).splitlines()) < 40 < 200 < len(str(summary).splitlines())
    assert "170 more not shown" in summary._repr_html_()


def test_bad_arguments():
    rows = shifted()
    model = km.cluster(rows, 3)
    for data, options, message in [
        (rows[:0], {}, "no rows"),
        (rows[:, :2], {}, "has 2 columns"),
        (rows, {"names": ["a"]}, "names has 1"),
        (rows, {"top": 0}, "top must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.summary(data, **options)
