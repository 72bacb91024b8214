import subprocess
import sys

USE_WITHOUT_EXTRAS = """
import sys
import numpy as np

before = set(sys.modules)
import kmeans_ext as km
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
others = {name for name in loaded - sys.stdlib_module_names if "cy" not in name}
assert others <= {"kmeans_ext", "numpy"}, others

for name in "sklearn scipy matplotlib pandas polars pyarrow narwhals dask tqdm".split():
    sys.modules[name] = None
table = {"size": [1, 2, 30, 31], "kind": ["a", "a", "b", "b"]}
km.cluster(table, 2).save("model.npz")
model = km.load("model.npz")
print(model.summary(table))
for use in lambda: model.plot(table), lambda: __import__("kmeans_ext.sklearn"):
    try:
        use()
    except ImportError as error:
        print(error)
"""


def test_import_is_light_and_a_missing_extra_is_named(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", USE_WITHOUT_EXTRAS], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    for words in ["30 to 31", "kmeans-ext[plot]", "kmeans-ext[sklearn]"]:
        assert words in run.stdout
