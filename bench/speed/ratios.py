"""Run the benchmarks, each library in its own process, and print the ratio tables.

python -m bench.speed.ratios                 everything, on an idle machine
python -m bench.speed.ratios --only ours     time these again, and reuse the others' results
python -m bench.speed.ratios --avx2          hold everyone to AVX2
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from bench.libraries import use_best_blas
from bench.workloads import WORKLOADS

from kmeans_ext._kernels import runtime

EXACT_PEERS = ["sklearn", "elkan", "faiss", "intelex"]
# What each process runs: a library, a pytest selection, and threads.
RUNS = {
    "ours": ("ours", "test", 2),
    "one-thread": ("ours", "same_start", 1),
    "estimator": ("estimator", "same_start or one_row", 2),
    "sklearn": ("sklearn", "test", 2),
    **{name: (name, "same_start", 2) for name in [*EXACT_PEERS[1:], "superkmeans"]},
}


def run(name, results, avx2):
    library, selection, threads = RUNS[name]
    variant = "avx2" if avx2 else runtime.cpu_variants()[-1]
    use_best_blas(variant)
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "KMEANS_EXT_CPU": variant}
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("test_speed.py"))]
    command += ["-k", selection, f"--library={library}", f"--benchmark-json={results / name}.json"]
    command += ["--benchmark-min-rounds=2", "--benchmark-max-time=0.5", "--benchmark-quiet"]
    subprocess.run(command, env=environment, check=True, stdout=sys.stderr)


def read(results):
    """(run, test, workload) -> the best time, and the extra information."""
    found = {}
    for path in results.glob("*.json"):
        for case in json.loads(path.read_text())["benchmarks"]:
            key = path.stem, case["name"].split("[")[0].removeprefix("test_"), case["param"]
            found[key] = {"seconds": case["stats"]["min"], **case["extra_info"]}
    return found


def print_table(title, columns):
    """Each column is a heading, a format, and a function of the workload."""
    print(f"\n{title}\n\n| Workload | " + " | ".join(column[0] for column in columns) + " |")
    print("|---|" + "--:|" * len(columns))
    large = [name for name in WORKLOADS if name != "small"]
    for name in [*WORKLOADS, "geometric mean, large"]:
        cells = []
        for _, style, value in columns:
            try:
                if name in WORKLOADS:
                    cells.append(style.format(value(name)))
                else:
                    cells.append(style.format(geometric_mean(map(value, large))) * ("×" in style))
            except (KeyError, ValueError):
                cells.append("")
        print(f"| {name} | " + " | ".join(cells) + " |")


def report(found, chart):
    def seconds(run, test="same_start"):
        return lambda name: found[run, test, name]["seconds"]

    def ratio(run, test="same_start", base="ours"):
        return lambda name: seconds(run, test)(name) / seconds(base, test)(name)

    def excess(run, base, test):
        return lambda name: (
            found[run, test, name]["inertia"] / found[base, test, name]["inertia"] - 1
        )

    def fastest(name):
        return min(ratio(peer)(name) for peer in EXACT_PEERS)

    def worst_inertia(name):
        return max((excess(peer, "ours", "same_start")(name) for peer in EXACT_PEERS), key=abs)

    times = "{:.1f}×"
    print_table(
        "Same start",
        [("ours, s", "{:.3g}", seconds("ours"))]
        + [(peer, times, ratio(peer)) for peer in EXACT_PEERS]
        + [("fastest of these", times, fastest), ("their inertia", "{:+.2%}", worst_inertia)]
        + [("superkmeans", times, ratio("superkmeans"))]
        + [(run, "{:.2f}×", ratio(run)) for run in ("one-thread", "estimator")],
    )
    print_table(
        "Against scikit-learn",
        [
            ("default fit, s", "{:.3g}", seconds("ours", "defaults")),
            ("default fit", times, ratio("sklearn", "defaults")),
            ("our inertia", "{:+.2%}", excess("ours", "sklearn", "defaults")),
            *(
                (test, times, ratio("sklearn", test))
                for test in ("predict", "one_row", "distances")
            ),
            ("one_row, estimator", times, ratio("sklearn", "one_row", "estimator")),
        ],
    )
    print()
    for (run, test, name), case in sorted(found.items()):
        if (test, name) == ("same_start", "embed"):
            print(f"{run}: {', '.join(case['pools'])}")
    if chart:
        draw(
            chart,
            {
                "same start, against the fastest exact peer": fastest,
                "default fit, against scikit-learn": ratio("sklearn", "defaults"),
            },
        )


def draw(path, series):
    from matplotlib.figure import Figure

    axes = Figure(figsize=(8, 4.4), layout="constrained").subplots()
    for at, (label, value) in enumerate(series.items()):
        places = [row + 0.4 * at - 0.2 for row in range(len(WORKLOADS))]
        bars = axes.barh(places, [value(name) for name in WORKLOADS], 0.38, label=label)
        axes.bar_label(bars, fmt="{:.1f}×", padding=2, fontsize=8)
    axes.set_yticks(range(len(WORKLOADS)), WORKLOADS)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times faster, on two threads")
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.legend(loc="outside upper center", ncols=2, frameon=False)
    axes.figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="*", choices=RUNS, default=RUNS)
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--results", type=Path, default=Path(".benchmarks"))
    parser.add_argument("--chart", type=Path, help="write a bar chart to this file")
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    for name in options.only:
        run(name, options.results, options.avx2)
    report(read(options.results), options.chart)
