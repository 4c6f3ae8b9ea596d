"""A user's learner is as good as a built-in one."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaffold
from scaffold import InputError, Schedule, Sleep, Wake, plots
from scaffold.builtin import LEARNERS, PROTOCOLS
from scaffold.cli import options

from helpers import learn

SHORT = {"subjects": 2, "settings": {"task.training": 300, "task.retest": 1000}}
MEMORY = {"fading.memory": [0.5, 0.9]}


def fading():
    """Defined anew, as in a notebook, so that it has to travel to workers by value."""

    class Fading(scaffold.Learner):
        memory: float = scaffold.setting(0.9, "What is left of a count after one use", gt=0, le=1)

        def learn(self, schedule, settings, subject):
            counts, scores = np.zeros((len(schedule.tokens),) * 2), []
            for phase in schedule.awake:
                scores.append(np.zeros((len(phase.items), len(counts))))
                for trial in range(1, len(phase.items)):
                    row = counts[phase.items[trial - 1]]
                    scores[-1][trial] = row
                    row *= self.memory
                    row[phase.items[trial]] += 1
            return scaffold.Record(scores)

    return Fading


def test_its_settings_are_swept_resumed_and_saved(tmp_path, caplog):
    own = fading()
    first = scaffold.sweep("srtt", MEMORY, learners=[own], out=tmp_path, workers=2, **SHORT)
    assert first.summary.groupby("fading.memory").surprise.mean().nunique() == 2
    wider = scaffold.sweep("srtt", MEMORY, learners=[own, "counts"], out=tmp_path, **SHORT)
    assert "Reusing 8 finished jobs" in caplog.text
    assert "counts is the same at every value of fading.memory" in caplog.text
    assert "What is left of a count" in (tmp_path / "settings.toml").read_text()
    again = scaffold.sweep(
        "srtt", model=tmp_path / "settings.toml", learners=[own, "counts"], out=False
    )
    assert again.summary.equals(wider.summary)


def test_it_runs_on_dask():
    distributed = pytest.importorskip("distributed")
    choices = {"learners": [fading()], "out": False, **SHORT}
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        there = scaffold.sweep("srtt", MEMORY, scheduler=cluster, **choices)
    assert there.summary.equals(scaffold.sweep("srtt", MEMORY, workers=1, **choices).summary)


def test_its_settings_are_checked_and_listed():
    own = fading()
    with pytest.raises(InputError, match=r"fading.memory = 2.*at most 1"):
        scaffold.prepare("srtt", learners=[own], settings={"fading.memory": 2})
    with pytest.raises(InputError, match="means nothing to fading"):
        scaffold.prepare("srtt", {"stdp.a_plus": [1, 2]}, learners=[own])
    row = scaffold.settings("srtt", learners=[own(memory=0.3)]).loc["fading.memory"]
    assert (row.value, row.range) == (0.3, "above 0 and at most 1")


def test_it_owns_defaults_controls_a_view_and_figures(tmp_path):
    class Forgetful(fading()):
        controls = {"amnesic": {"forgetful.memory": 0.01}}  # noqa: RUF012

        @classmethod
        def defaults(cls, task, chosen):
            return {"memory": 0.7, "task.training": 50, "task.retest": 50}

        @classmethod
        def view(cls, result):
            return len(result.summary)

        @classmethod
        def figures(cls, result):
            return {"blank": lambda result: plots.canvas()}

    learners, conditions = [Forgetful, "counts"], ["wake", "amnesic"]
    result = scaffold.run(
        "srtt", learners=learners, conditions=conditions, subjects=1, out=tmp_path
    )
    assert result.groups == [("forgetful", "wake"), ("forgetful", "amnesic"), ("counts", "wake")]
    assert result.summary.trials.tolist() == [50] * 4 + [20_000, 4000]
    assert result.settings["forgetful.memory"] == 0.7
    loaded = scaffold.load(tmp_path, learners=[Forgetful])
    assert loaded.view("forgetful") == 6
    assert tmp_path / "blank.png" in plots.save_figures(loaded, tmp_path)


def test_a_readout_of_the_users_own(tmp_path):
    class Perceptron(scaffold.Readout):
        def __init__(self, code, settings, subject):
            self.weights = np.zeros((code.cells, len(code.tokens)))

        def predict(self, time_ms, cell):
            return self.weights[cell[time_ms > 70]].sum(axis=0)

        def learn(self, time_ms, cell, answer):
            self.weights[cell[time_ms > 70], answer] += 1

    class Counting(scaffold.Spiking):
        readout = Perceptron

    result = scaffold.run("nrt", learners=[Counting, "spiking"], subjects=2, engine="fast")
    accuracy = result.dataset.accuracy.sel(learner="counting", phase="retest").mean("subject")
    assert accuracy.sel(condition="sleep") > 0.9 > 0.6 > accuracy.sel(condition="wake")
    assert result.view("counting").weights().equals(result.view("spiking").weights())
    assert tmp_path / "weights-spiking.png" in plots.save_figures(result, tmp_path)
    with pytest.raises(InputError, match="means nothing to counting"):
        scaffold.prepare("nrt", {"readout.tau_ms": [10, 20]}, learners=[Counting])


@given(st.lists(st.integers(0, 2), min_size=2, max_size=30), st.integers(0, 3), st.floats(0.1, 1))
def test_counts_against_its_closed_form(items, order, memory):
    stream, half = np.array(items), len(items) // 2
    schedule = Schedule("abc", [Wake(stream[:half]), Sleep(), Wake(stream[half:])])
    record = learn("counts", schedule, {"counts.order": order, "counts.memory": memory})
    contexts = [items[max(n - order, 0) : n] for n in range(len(items))]
    for trial, scores in enumerate(np.concatenate(record.scores)):
        followed = [items[n] for n in reversed(range(trial)) if contexts[n] == contexts[trial]]
        odds = 1 + np.bincount(np.array(followed, int), memory ** np.arange(len(followed)), 3)
        np.testing.assert_allclose(np.exp(scores), odds / odds.sum())


def test_learners_may_be_any_list():
    experiment = scaffold.prepare("nrt", learners=np.array(["counts", "ngram"]), subjects=1)
    assert "Run of nrt: 4 jobs\nLearners: counts, ngram" in repr(experiment)


def test_tasks_and_the_running_code_name_no_learner():
    package, names = Path(scaffold.__file__).parent, "|".join(LEARNERS)
    files = [f for part in ("tasks", "running") for f in (package / part).rglob("*.py")]
    assert [f.name for f in files if re.search(f"[\"']({names})[\"'.]", f.read_text("utf-8"))] == []


def test_the_help_lists_what_there_is():
    assert options.PROTOCOLS.split(", ") == list(PROTOCOLS)
    assert options.LEARNERS.split(", ") == list(LEARNERS)
    controls = [name for each in (LEARNERS | PROTOCOLS).values() for name in each.controls]
    assert options.CONDITIONS.split(", ") == ["sleep", "wake", *controls]


def test_a_notebook_can_explore_the_package():
    assert all(getattr(scaffold, name) for name in dir(scaffold))
    assert {"run", "Learner", "plots"} <= set(dir(scaffold))
    assert "subjects" in inspect.signature(scaffold.run).parameters
    assert plots.canvas()._repr_png_().startswith(b"\x89PNG")


def jobs(*learners, protocol="nrt", **choices):
    experiment = scaffold.prepare(protocol, learners=learners, subjects=1, engine="fast", **choices)
    return [entry.job for entry in experiment.entries]


def test_no_name_of_a_learner_makes_two_jobs_one():
    def sleep(schedule, settings, subject): ...

    assert len({job.key for job in jobs("spiking", sleep)}) == 4
    assert len({job.key for job in jobs(fading(), sleep, vary=MEMORY, protocol="srtt")}) == 8


def test_a_subclass_leaves_its_parent_as_it_is():
    class Slow(LEARNERS["rnn"]):
        rate: float = scaffold.setting(1e-5, "Learning rate")

    class Faster(scaffold.Spiking.groups["readout"]):
        rate: float = scaffold.setting(0.9, "Learning rate")

    class Quick(scaffold.Spiking):
        groups = {**scaffold.Spiking.groups, "readout": Faster}  # noqa: RUF012

    class Chunked(LEARNERS["chunked-rnn"]): ...

    class Muddled(fading()):
        controls = {"shuffled": {"muddled.memory": 0.1}}  # noqa: RUF012

    assert [job.learner.rate for job in jobs("rnn", Slow, protocol="saffran")[::2]] == [5e-3, 1e-5]
    assert [job.settings.readout.rate for job in jobs("spiking", Quick)[::2]] == [0.15, 0.9]
    for clashing in (Chunked, Muddled):
        with pytest.raises(InputError, match="is taken"):
            jobs(clashing)


def test_none_round_trips(tmp_path):
    class Limited(fading()):
        limit: int | None = scaffold.setting(2, "A limit")

    scaffold.run("srtt", learners=[Limited(limit=None)], out=tmp_path, **SHORT)
    assert jobs(Limited, protocol="srtt", model=tmp_path / "settings.toml")[0].learner.limit is None
