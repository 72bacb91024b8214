"""Raw tables through `cluster`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import kmeans_ext as km
from table_samples import FORMS, customers, rewritten

TABLE, GROUPS = customers(300)


@pytest.mark.parametrize("form", ["dict", "pandas", "polars", "arrow"])
def test_a_raw_table_clusters_with_no_preparation(form):
    table = FORMS[form](TABLE)
    model = km.cluster(table, 3)
    assert adjusted_rand_score(GROUPS, model.labels) > 0.95
    assert model.encoder.left_out == {"id": "identifier"}
    np.testing.assert_array_equal(model.predict(table), model.labels)
    np.testing.assert_array_equal(model.distances(table).argmin(axis=1), model.labels)


def test_units_names_and_column_order_leave_the_partition_alone():
    changed = rewritten(TABLE, "spend", lambda amount: amount * 1000)
    changed = dict(reversed(rewritten(changed, "plan", lambda plan: plan[::-1]).items()))
    assert adjusted_rand_score(km.cluster(TABLE, 7).labels, km.cluster(changed, 7).labels) > 0.95


def test_new_rows_are_matched_by_name():
    model = km.cluster(TABLE, 3)
    frame = pd.DataFrame(TABLE).iloc[:20, ::-1].assign(extra=1)
    np.testing.assert_array_equal(model.predict(frame), model.labels[:20])
    with pytest.raises(ValueError, match="'spend'"):
        model.predict(frame.drop(columns="spend"))


@pytest.mark.parametrize("n_rows", [1, 5])
def test_identical_rows_are_one_cluster(n_rows):
    model = km.cluster({"a": ["x"] * n_rows, "b": [2.5] * n_rows}, 1)
    assert (model.k, model.inertia) == (1, 0)


@pytest.mark.parametrize("k", [2, 5, 40])
def test_as_many_distinct_rows_as_k(k):
    truth = np.arange(3 * k) % k
    model = km.cluster({"name": [f"n{group}" for group in truth], "blank": [None] * 3 * k}, k)
    assert adjusted_rand_score(truth, model.labels) == 1


def noisy_categories(rng, groups, n_columns, likeness):
    """Columns whose categories depend on the group; the less so, the greater `likeness`."""
    table = {}
    for column in range(n_columns):
        shares = rng.dirichlet([likeness] * 4, groups.max() + 1).cumsum(axis=1)[groups]
        codes = (rng.random((len(groups), 1)) > shares).sum(axis=1)
        table[f"text {likeness} {column}"] = np.array(list("abcd"))[codes]
    return table


def latent_classes(rng, groups):
    return noisy_categories(rng, groups, 10, 0.5) | noisy_categories(rng, groups, 6, 1000)


def long_tails(rng, groups):
    return {n: rng.lognormal(3 * rng.permutation(3)[groups], 0.8) for n in range(4)}


def one_clear_number_among_noise(rng, groups):
    return {"x": rng.normal(7 * groups)} | noisy_categories(rng, groups, 6, 1000)


@pytest.mark.parametrize("generate", [latent_classes, long_tails, one_clear_number_among_noise])
def test_generated_groups_are_found(generate):
    rng = np.random.default_rng(0)
    scores = [
        adjusted_rand_score(groups, km.cluster(generate(rng, groups), 3).labels)
        for groups in rng.integers(3, size=(4, 600))
    ]
    assert np.mean(scores) > 0.85
