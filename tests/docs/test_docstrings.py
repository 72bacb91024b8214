"""Every public name is documented, and its example runs."""

import doctest
import inspect

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import kmeans_ext as km
import kmeans_ext.sklearn

matplotlib.use("agg")


def public_names():
    for module in km, kmeans_ext.sklearn:
        for name in module.__all__:
            owner = getattr(module, name)
            yield pytest.param(owner, id=name)
            for member, value in vars(owner).items() if module is km else ():
                if inspect.isfunction(value) and not member.startswith("_"):
                    yield pytest.param(value, id=f"{name}.{member}")


@pytest.mark.parametrize("documented", list(public_names()))
def test_the_example_runs(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(documented)
    if inspect.isfunction(documented):
        assert "Returns\n" in text
        assert "Raises\n" in text
    test = doctest.DocTestParser().get_doctest(text, {"km": km, "np": np}, "example", None, None)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    pyplot.close("all")
    assert tried > 0
    assert failed == 0
