"""How well and how fast `cluster` finds K, beside a scikit-learn silhouette sweep.

    python -m bench.quality.find_k --data DIR [points] [tables] [generated] [large]

DIR holds points/ (NAME.npz with X and y, where y == -1 is noise) and tables/ (NAME.csv, whose last
column is `label`), each with a manifest.tsv. The generated and large parts need no data.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import kmeans_ext as km

SILHOUETTE_ROWS = 2000
KINDS = ["round", "stretched", "heavy-tailed", "unequal", "noisy", "nested", "whole numbers"]


@dataclass
class Problem:
    name: str
    data: Any
    truth: np.ndarray
    real: bool = False

    @property
    def k(self) -> int:
        return len(np.unique(self.truth[self.truth >= 0]))


def manifest(folder: Path) -> Iterator[Any]:
    return pd.read_csv(folder / "manifest.tsv", sep="\t", keep_default_na=False).itertuples()


def point_sets(folder: Path) -> Iterator[Problem]:
    for entry in manifest(folder):
        with np.load(folder / f"{entry.name}.npz") as stored:
            yield Problem(entry.name, stored["X"], stored["y"], entry.kind == "real")


def tables(folder: Path) -> Iterator[Problem]:
    for entry in manifest(folder):
        text = dict.fromkeys(entry.categorical.split(","), str)
        path = folder / f"{entry.name}.csv"
        frame = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])
        yield Problem(entry.name, frame.iloc[:, :-1], pd.factorize(frame["label"])[0])


def scatter(rng: np.random.Generator, k: int, columns: int, gap: float) -> np.ndarray:
    """Centres from a Gaussian that widens until they all fit at least `gap` apart."""
    centers, spread = np.zeros((1, columns)), gap / np.sqrt(2 * columns)
    while len(centers) < k:
        candidate = rng.normal(0, spread, columns)
        if np.linalg.norm(centers - candidate, axis=1).min() >= gap:
            centers = np.vstack([centers, candidate])
        else:
            spread *= 1.002
    return centers


def generated(seed: int, count: int) -> Iterator[Problem]:
    """Problems of every kind, size and width. One in five has no structure."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        kind, columns = rng.choice(KINDS), int(rng.choice([2, 2, 3, 5, 8, 16, 40, 100]))
        k = 1 if number % 5 == 0 else round(2 * 15 ** rng.random())
        sizes = np.full(k, rng.choice([150, 600, 3000] if k == 1 else [40, 100, 300]))
        if kind == "unequal":
            sizes = (sizes * 8 ** rng.uniform(-0.3, 0.7, k)).astype(int)
        truth = rng.permutation(np.repeat(np.arange(k), sizes))
        rows = rng.normal(size=(len(truth), columns))
        gap = rng.uniform(4.5, 7.5) + np.log(columns / 2)
        if kind == "stretched":
            for label in range(k):
                turn = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
                rows[truth == label] = rows[truth == label] * np.linspace(1, 0.3, columns) @ turn
        elif kind == "heavy-tailed":
            rows, gap = rows * np.sqrt(4 / rng.chisquare(4, (len(rows), 1))), gap + 2
        elif k == 1 and kind in ("unequal", "nested"):
            kind, rows = "uniform", rng.random(rows.shape)
        rows += scatter(rng, k, columns, gap)[truth]
        if kind == "nested":
            rows[truth < k // 2, 0] += 5 * np.ptp(rows[:, 0])
        elif kind == "whole numbers":
            rows = rows.round()
        elif kind == "noisy":
            noise = rng.uniform(1.5 * rows.min(0), 1.5 * rows.max(0), (len(rows) // 25, columns))
            rows, truth = np.vstack([rows, noise]), np.append(truth, np.full(len(noise), -1))
        yield Problem(f"{kind} {len(rows)}x{columns}", rows, truth)


def one_hot(frame: pd.DataFrame) -> np.ndarray:
    """Indicators for text, with blank as a category, and z-scores for numbers."""
    numbers = frame.select_dtypes("number")
    text = frame.drop(columns=numbers.columns).fillna("")
    scores = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return np.hstack([scores, pd.get_dummies(text)] if text.shape[1] else [scores]).astype(float)


def silhouette_sweep(problem: Problem) -> np.ndarray:
    """One default fit for each K. The range is a favour: it is told roughly where the truth is."""
    rows = one_hot(problem.data) if isinstance(problem.data, pd.DataFrame) else problem.data
    top = min(max(20, problem.k * 3 // 2), len(np.unique(rows, axis=0)) - 1)
    fits = [KMeans(k, random_state=0).fit_predict(rows) for k in range(2, top + 1)]
    return max(
        fits,
        key=lambda fit: silhouette_score(rows, fit, sample_size=SILHOUETTE_ROWS, random_state=0),
    )


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def compare(title: str, problems: list[Problem], sweep: bool, verbose: bool) -> None:
    methods = {"kmeans-ext": lambda problem: km.cluster(problem.data).labels}
    if sweep:
        methods["silhouette sweep"] = silhouette_sweep
    print(f"\n{title}: {len(problems)} problems")
    for method, run in methods.items():
        run(problems[0])  # imports and thread pools are not the method's cost
        results = []
        for problem in problems:
            labels, seconds = timed(run, problem)
            known = problem.truth >= 0
            ari = adjusted_rand_score(problem.truth[known], labels[known])
            results.append((problem.name, problem.k, len(set(labels)), ari, seconds, problem.real))
        table = pd.DataFrame(results, columns=["name", "k", "found", "ari", "seconds", "real"])
        if verbose:
            print(table.drop(columns="real").round(3).to_string(index=False))
        real = f" (real sets {table.ari[table.real].mean():.3f})" if table.real.any() else ""
        print(
            f"  {method:<17} exact K {(table.k == table.found).sum()}, "
            f"K=1 on {(table.found == 1).sum()} (true on {(table.k == 1).sum()}), "
            f"mean ARI {table.ari.mean():.3f}{real}, {table.seconds.sum():.2f} s"
        )


def large() -> None:
    rng = np.random.default_rng(0)

    def blobs(n_rows: int, columns: int, k: int, gap: float) -> np.ndarray:
        centers = scatter(rng, k, columns, gap)
        return (centers[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, columns))).astype(
            np.float32
        )

    def report(name: str, rows: np.ndarray) -> km.Clustering:
        model, seconds = timed(km.cluster, rows)
        print(f"  {name}: K={model.k}, smallest cluster {model.sizes.min()}, {seconds:.2f} s")
        return model

    print("\nlarge")
    rows = blobs(1_000_000, 16, 20, 10)
    report("1M x 16, 20 clusters", rows)
    fits = [timed(KMeans(20, random_state=seed).fit, rows)[1] for seed in range(3)]
    print(f"    one scikit-learn fit told K: {np.median(fits):.2f} s (median of 3 seeds)")
    rows[:200] = rng.normal(15, 1, (200, 16))
    report("the same with 200 distant rows", rows)
    for columns in (2, 16):
        report(f"100,000 x {columns}, 1,000 clusters", blobs(100_000, columns, 1000, 12))


def main() -> None:
    parts = ["points", "tables", "generated", "large"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default all")
    parser.add_argument("--data", type=Path, help="the folder of labelled point sets and tables")
    parser.add_argument("--seed", type=int, default=0, help="of the generated problems")
    parser.add_argument("--count", type=int, default=100, help="of the generated problems")
    parser.add_argument("--no-sweep", action="store_true", help="leave out the silhouette sweep")
    parser.add_argument("--verbose", action="store_true", help="print a line for each problem")
    options = parser.parse_args()
    for part in options.parts or (parts if options.data else parts[2:]):
        if part not in parts:
            parser.error(f"unknown part {part!r}; choose from {', '.join(parts)}")
        if part == "large":
            large()
            continue
        if part == "generated":
            problems = generated(options.seed, options.count)
        elif options.data is None:
            parser.error(f"{part} needs --data DIR")
        else:
            problems = (point_sets if part == "points" else tables)(options.data / part)
        compare(part, list(problems), not options.no_sweep, options.verbose)


if __name__ == "__main__":
    main()
