"""The examples in docstrings run, with few subjects and short fits."""

import ast
import doctest
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scaffold
from scaffold import plots, statistics

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SMALL = {"subjects": 3, "engine": "fast", "workers": 1}
RANGES = {"sleep.compression": "log:20:160", "replay.failure": "lin:0:0.3"}


def examples():
    """Yield the module, the owner's name and the code of each docstring that has an example."""
    for file in sorted(ROOT.glob("scaffold/**/*.py")):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                found = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                if found:
                    yield module, getattr(node, "name", ""), "".join(e.source for e in found)


def save_what_examples_open():
    """Write a target, a fit and a study of reaction times to the current folder."""
    target = {"condition": "sleep", "phase": "retest", "measure": "accuracy", "value": 0.8}
    pd.DataFrame([target | {"se": 0.05}]).to_csv("people.csv", index=False)
    short = {"sleep.replays": 300}
    scaffold.fit("mirror", RANGES, target="people.csv", settings=short, out="my-fit")
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"key": rng.choice(list("abc"), 400), "block": np.arange(400) // 100})
    log["rt"] = rng.normal(400, 30, 400).round()
    columns = {"task.column": "key", "task.block": "block", "task.rt": "rt"}
    scaffold.run(
        "sequence", data=log, settings=columns, learners=["counts"], subjects=1, out="study"
    )


def result_for(module):
    """Return the sort of result that the examples of this module speak of."""
    if module == "scaffold.plots.sweeps":
        return scaffold.sweep("mirror", {"sleep.compression": [20, 80], "replay.failure": [0, 0.2]})
    if module == "scaffold.plots.designs":
        return scaffold.sweep("mirror", ranges=RANGES, points=32, subjects=1)
    if module in ("scaffold.plots.insight", "scaffold.statistics.comparisons"):
        return scaffold.run("nrt-human", conditions=["sleep", "wake", "shuffled"], subjects=6)
    return scaffold.run("nrt", settings={"record.voltages": [72]})


def test_every_example_runs(subtests, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"run": SMALL, "sweep": SMALL, "fit": SMALL | {"budget": 20}}
    for name, options in small.items():
        monkeypatch.setitem(vars(scaffold), name, partial(getattr(scaffold, name), **options))
    save_what_examples_open()
    results = {}
    found = list(examples())
    assert len(found) > 60
    for module, name, code in found:
        names = {name: getattr(scaffold, name) for name in scaffold.__all__}
        names |= vars(statistics) | vars(import_module(module))
        if module not in results:
            results[module] = result_for(module)
        ax = plots.canvas(4, 3).subplots()
        ax.plot([1, 2], label="a line")
        names |= {
            "__name__": "__main__",
            "scaffold": scaffold,
            "plots": plots,
            "np": np,
            "result": results[module],
            "fit": scaffold.Fit.read("my-fit"),
            "ax": ax,
            "accuracies": np.linspace(0, 1, 15).reshape(5, 3),
            "patterns": scaffold.Patterns.of([([10, 12], [0, 1]), ([10, 60], [0, 1])]),
            "neuron": scaffold.Tempotron([0.1, 0.1], tau_ms=10, tau_synapse_ms=2.5),
        }
        with subtests.test(f"{module}.{name}"):
            exec(code, names)
