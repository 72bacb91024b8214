"""Run the code of each guide, and check that it prints what the guide shows."""

import doctest
import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [
    DOCS / "results.md",
    DOCS / "tables.md",
    DOCS / "beyond-memory.md",
    *sorted((DOCS / "guides").glob("*.md")),
]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples, names = EXAMPLE.findall(page.read_text(encoding="utf-8")), {}
    assert any(shown for _, shown in examples)
    for code, shown in examples:
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    pyplot.close("all")


def test_the_quickstart_finds_its_groups(capsys):
    runpy.run_path(str(DOCS / "quickstart.py"))
    assert "K found: Clustering(k=4," in capsys.readouterr().out
