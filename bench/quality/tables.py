"""Tables beside the usual ways to cluster them.

python -m bench.quality.tables --data DIR    ARI at the true K on labelled tables
python -m bench.quality.tables --speed       seconds from a raw frame to labels
python -m bench.quality.tables --growth      the same, as the table gets wider or has blanks

DIR holds NAME.csv files whose last column is `label`, and a manifest.tsv with the columns
`name`, `k` and `categorical` (column names, separated by commas).
"""

import argparse
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from bench.timing import in_own_process
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

import kmeans_ext as km

SPEED_K = 8
SPEED_LEVELS = (3, 5, 8, 12, 20, 50)


def split(frame, categorical):
    """The categories as text, and the scaled numbers with blanks at their mean."""
    numbers = frame.drop(columns=categorical).to_numpy(float)
    if numbers.size:
        numbers = np.nan_to_num(StandardScaler().fit_transform(numbers))
    return frame[categorical].astype("str").fillna(""), numbers


def indicators(text):
    return (pd.get_dummies(text) if text.size else text).to_numpy(float)


def ours(frame, categorical, k, seed):
    return km.cluster(frame, k, encoder=km.Encoder(categorical=categorical), seed=seed).labels


def kmodes(frame, categorical, k, seed, n_init=10):
    text, numbers = split(frame, categorical)
    if not numbers.size:
        return KModes(k, n_init=n_init, random_state=seed).fit_predict(text)
    if not categorical:  # k-prototypes is then k-means
        return one_hot(frame, categorical, k, seed, n_init)
    cells = np.hstack([text.to_numpy(object), numbers])
    model = KPrototypes(k, n_init=n_init, random_state=seed)
    return model.fit_predict(cells, categorical=list(range(len(categorical))))


def one_hot(frame, categorical, k, seed, n_init=10):
    text, numbers = split(frame, categorical)
    points = np.hstack([indicators(text), numbers])
    return KMeans(k, n_init=n_init, random_state=seed).fit_predict(points)


def famd(frame, categorical, k, seed):
    text, numbers = split(frame, categorical)
    dummies = indicators(text)
    points = np.hstack([dummies / np.sqrt(dummies.mean(axis=0)), numbers])
    factors = PCA(min(k, *points.shape), svd_solver="covariance_eigh").fit_transform(points)
    return KMeans(k, n_init=10, random_state=seed).fit_predict(factors)


METHODS = {"ours": ours, "kmodes": kmodes, "one-hot": one_hot, "famd": famd}


def report_quality(folder, methods, n_seeds):
    def show(name, scores):
        print(f"{name:16}", *(f"{score:8.3f}" for score in scores), flush=True)

    print(f"{'table':16}", *(f"{method:>8}" for method in methods))
    rows = []
    for entry in pd.read_csv(folder / "manifest.tsv", sep="\t").fillna("").itertuples():
        frame = pd.read_csv(folder / f"{entry.name}.csv", keep_default_na=False, na_values=[""])
        categorical = list(filter(None, entry.categorical.split(",")))
        truth, task = frame.pop("label"), (frame, categorical, entry.k)
        scores = [
            [adjusted_rand_score(truth, METHODS[method](*task, seed)) for method in methods]
            for seed in range(n_seeds)
        ]
        rows.append(np.mean(scores, axis=0))
        show(entry.name, rows[-1])
    show("mean", np.mean(rows, axis=0))


def mixed_frame(n_rows):
    """Six columns of text and six of numbers, which all depend on a hidden group."""
    rng = np.random.default_rng(0)
    groups = rng.integers(SPEED_K, size=n_rows)
    columns = {}
    for n_levels in SPEED_LEVELS:
        names = np.array([f"level {level}" for level in range(n_levels)], object)
        usual = rng.integers(n_levels, size=SPEED_K)[groups]
        any_level = rng.integers(n_levels, size=n_rows)
        columns[f"text_{n_levels}"] = names[np.where(rng.random(n_rows) < 0.6, usual, any_level)]
        columns[f"number_{n_levels}"] = rng.normal(rng.normal(0, 1.5, SPEED_K)[groups])
    return pd.DataFrame(columns), groups


def dummies_pipeline(frame):
    if isinstance(frame, pl.DataFrame):
        text, numbers = frame.select(pl.col(pl.String)), frame.select(pl.col(pl.Float64))
        dummies = text.to_dummies()
    else:
        numbers = frame.select_dtypes("number")
        dummies = pd.get_dummies(frame.drop(columns=numbers.columns))
    points = np.hstack([dummies.to_numpy(), StandardScaler().fit_transform(numbers.to_numpy())])
    return KMeans(SPEED_K, random_state=0).fit_predict(points)


RUNNERS = {
    "ours": lambda frame: km.cluster(frame, SPEED_K).labels,
    "dummies + KMeans": dummies_pipeline,
    "KPrototypes": lambda frame: kmodes(frame, list(frame.filter(like="text")), SPEED_K, 0, 1),
}


def time_runner(runner, library, n_rows, repeats):
    frame, groups = mixed_frame(n_rows)
    if library == "Polars":
        frame = pl.from_pandas(frame)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        labels = RUNNERS[runner](frame)
        seconds.append(time.perf_counter() - start)
    return np.median(seconds), adjusted_rand_score(groups, labels)


def report_speed(n_rows, with_kmodes):
    races = [("dummies + KMeans", library, n_rows, 3) for library in ("pandas", "Polars")]
    races += [("KPrototypes", "pandas", n_rows // 10, 1)] * with_kmodes
    for peer, library, rows, repeats in races:
        our_time, our_ari = in_own_process(time_runner, "ours", library, rows, 3)
        peer_time, peer_ari = in_own_process(time_runner, peer, library, rows, repeats)
        print(
            f"{rows:>9,} rows from {library}: ours {our_time:.2f} s (ARI {our_ari:.2f}), "
            f"{peer} {peer_time:.2f} s (ARI {peer_ari:.2f}), {peer_time / our_time:.1f}×",
            flush=True,
        )


def time_shape(n_rows, n_copies, blanks):
    """The mixed frame beside copies of it, each with a tenth of its rows in other places."""
    frame, rng = mixed_frame(n_rows)[0], np.random.default_rng(0)
    copies = []
    for copy in range(n_copies):
        rows = np.where(rng.random(n_rows) < 0.1, rng.permutation(n_rows), np.arange(n_rows))
        copies.append(frame.iloc[rows].reset_index(drop=True).add_suffix(f" {copy}"))
    frame = pd.concat(copies, axis=1)
    frame = frame.mask(rng.random(frame.shape) < blanks)
    return np.median(timeit.repeat(lambda: km.cluster(frame, SPEED_K), number=1, repeat=3))


def report_growth():
    shapes = [(rows, copies, 0) for rows in (300, 20_000) for copies in (1, 10, 100)]
    for n_rows, n_copies, blanks in [*shapes, (1_000_000, 1, 0), (1_000_000, 1, 0.1)]:
        seconds = in_own_process(time_shape, n_rows, n_copies, blanks)
        n_columns = 2 * len(SPEED_LEVELS) * n_copies
        print(f"{n_rows:>9,} × {n_columns:>5,}, {blanks:3.0%} blank: {seconds:.3f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--data", type=Path, metavar="DIR")
    mode.add_argument("--speed", action="store_true")
    mode.add_argument("--growth", action="store_true")
    parser.add_argument("--seeds", type=int, default=3, help="runs to average, with --data")
    parser.add_argument("--rows", type=int, default=1_000_000, help="with --speed")
    parser.add_argument("--no-kmodes", action="store_true", help="skip the slow peer")
    args = parser.parse_args()
    if args.speed:
        report_speed(args.rows, not args.no_kmodes)
    elif args.growth:
        report_growth()
    else:
        methods = [name for name in METHODS if name != "kmodes" or not args.no_kmodes]
        report_quality(args.data, methods, args.seeds)


if __name__ == "__main__":
    main()
