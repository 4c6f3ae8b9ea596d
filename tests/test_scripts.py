"""Every script in protocols/ and benchmarks/ runs, at a tiny size: `pytest -m slow`."""

import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scaffold
from scaffold.core.settings.schema import Schema

ROOT = Path(__file__).parents[1]
SCRIPTS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for folder in ("protocols", "benchmarks")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if "def main(" in path.read_text("utf-8")
]
QUICK = "run nrt --engine fast --subjects 1 --no-figures"
# By module: the constants that say how large a study is.
TINY = {
    "protocols.dey.common": {"SUBJECTS": 2, "BIN": 100},
    "protocols.dey.figure_3": {"UNITS": (10, 15), "WINDOWS": (1,)},
    "protocols.dey.figure_4": {"SUBJECTS": 2},
    "protocols.dey.figure_5b": {"SUBJECTS": 2},
    "protocols.dey.figure_6": {"UNITS": (15, 30), "WINDOWS": (1,)},
    "protocols.fitting.recovery": {"TRIES": 1, "BUDGET": 20},
    "protocols.intervals.coverage": {"SAMPLES": 20},
    "protocols.nrt.robustness": {"POINTS": 2},
    "protocols.nrt.sensitivity": {"POINTS": 2},
    "protocols.plasticity.direction_rule": {"SUBJECTS": 2},
    "protocols.sequence.fit_people": {"BUDGET": 20},
    "protocols.sequence.rules": {"SEEDS": 1, "TOKENS": 60, "SCORED": 20},
    "protocols.srtt.experience": {"STORED": [650, 1300]},
    "protocols.sweeps.compression": {"CHECKED": [640]},
    "protocols.sweeps.longest_gap": {
        "VARY": {"sleep.compression+wake.compression": [40, 80], "task.gap_s": [1, 2]}
    },
    "protocols.tempotron.capacity": {"AFFERENTS": 20, "MOST_EPOCHS": 3, "SEEDS": 1},
    "benchmarks.breakdown": {"COMMANDS": [QUICK], "FIRST_RUN": QUICK},
    "benchmarks.jobs": {"JOBS": [QUICK]},
    "benchmarks.rnn_peer": {"TIMED": (50, 50), "CHECKED": (50, 50)},
    "benchmarks.workloads": {"EVENTS": 16, "MOST_SLEPT": 16},
}
LENGTHS = ("task.training", "task.retest", "task.novel", "sleep.replays")


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    """Two subjects on the fast engine, and a hundredth of each long stream or night."""
    resolve = Schema.resolve

    def shortened(schema, learner, chosen):
        values = resolve(schema, learner, chosen).by_key
        short = {key: values[key] // 100 for key in LENGTHS if values.get(key, 0) >= 20_000}
        return resolve(schema, learner, chosen | short)

    def few(function):
        def call(protocol, *arguments, **choices):
            cohort = {} if protocol == "sequence" else {"subjects": 2}
            return function(
                protocol, *arguments, **choices | cohort | {"workers": 1, "engine": "fast"}
            )

        return call

    monkeypatch.setattr(Schema, "resolve", shortened)
    for name in ("run", "sweep", "fit"):
        monkeypatch.setattr(scaffold, name, few(getattr(scaffold, name)))
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)


def people():
    rng, trial = np.random.default_rng(0), np.arange(3 * 300)
    table = {"participant": trial // 300, "session": trial // 300, "block": trial // 50}
    table |= {"trial": trial, "stimulus": rng.integers(4, size=900), "rt": rng.lognormal(size=900)}
    pd.DataFrame(table | {"correct": 1}).to_csv("srtt.csv", index=False)
    pd.read_csv("srtt.csv").drop(columns="participant").to_csv("asrt.csv", index=False)
    return ["srtt.csv", "asrt.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name, tiny, monkeypatch, tmp_path, capsys):
    if "emergence" in name or "rnn_peer" in name:
        pytest.importorskip("torch")
    for module, constants in TINY.items():
        if module.rpartition(".")[0] == name.rpartition(".")[0] and (
            "rnn" not in module or name == module
        ):
            for constant, value in constants.items():
                monkeypatch.setattr(import_module(module), constant, value)
    script, arguments = import_module(name), []
    if "people" in name:
        arguments = people()[: 1 if "fit" in name else 2]
    elif name == "benchmarks.compare":
        arguments = [["NRT wake replay"]]
    elif "emergence" in name:
        if not shutil.which("espeak-ng"):
            pytest.skip("no espeak-ng")
        monkeypatch.setattr(script, "RECIPE", script.Recipe("small", steps=2, batch=1, clip_s=1))
        monkeypatch.setattr(script, "TRIALS", dict.fromkeys(script.TRIALS, 1))
        monkeypatch.setattr(script, "TUNES", 2)
        monkeypatch.setattr(script, "VOICES", ("m1",))
    script.main(*arguments)
    assert list(tmp_path.glob("results/*/*")) or "|" in capsys.readouterr().out
