"""A finished job is reused after no change, and never after one."""

import functools
import importlib
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import scaffold
from scaffold import InputError, Record, Schedule, Wake

MEMORY = {"counts.memory": [0.5, 0.9]}
QUICK = {"subjects": 2, "workers": 1, "conditions": ["sleep"], "out": "study"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(number):
    """Where no hash of code can see it."""
    with h5py.File("n.h5", "w") as file:
        file["n"] = number


def stored():
    with h5py.File("n.h5") as file:
        return int(file["n"][()])


def day(trials):
    return Schedule("AB", [Wake(np.zeros((trials, 3), int))], cue=2)


class FromFile(scaffold.Task):
    size: int = scaffold.setting(1, "An annotated setting")

    def schedule(self, rng):
        return day(stored())


class AtCreation(scaffold.Task):
    def model_post_init(self, context):
        self._trials = stored()

    def schedule(self, rng):
        return day(self._trials)


class LastSubjectOnly(scaffold.Task):
    _number = 0

    def for_subject(self, number):
        own = self.model_copy()
        own._number = number
        return own

    def schedule(self, rng):
        return day(stored() if self._number else 20)


class Reader(scaffold.Learner):
    """Answers with the token in a file, but only after sleep."""

    gain: float = scaffold.setting(1.0, "Scales its scores")

    def learn(self, schedule, settings, subject):
        with Path("calls").open("a") as calls:
            calls.write(".")
        token = stored() if settings.sleep.replays else 0
        return Record([self.gain * np.eye(2)[[token] * len(p.items)] for p in schedule.awake])


class Constant(scaffold.Task):
    def schedule(self, rng):
        return day(30)


READING = QUICK | {"learners": [Reader], "conditions": ["wake", "sleep"]}
GAIN = {"reader.gain": [1, 2]}


@pytest.mark.parametrize("task", [FromFile, AtCreation, LastSubjectOnly])
def test_a_changed_schedule_is_done_again(task, caplog):
    def trials(number):
        store(number)
        return scaffold.sweep(task, MEMORY, learners=["counts"], **QUICK).summary.trials.iloc[-1]

    assert trials(30) == trials(30) == 30
    assert "Reusing 4 finished jobs; 0 are left" in caplog.text
    assert trials(60) == 60


def test_resuming_repeats_one_job_of_each_condition(caplog):
    store(0)
    scaffold.sweep(Constant, GAIN, **READING)
    Path("calls").unlink()
    scaffold.sweep(Constant, GAIN, **READING)
    assert "Reusing 8 finished jobs" in caplog.text
    assert Path("calls").read_text() == ".."


@pytest.mark.parametrize("saved", [True, False])
def test_a_file_that_a_learner_reads_outdates_its_own_jobs_alone(caplog, saved):
    choices = READING | {"learners": [Reader, "counts"]}
    store(0)
    scaffold.sweep(Constant, GAIN, **choices)
    if not saved:  # as after an interrupt
        Path("study/run.nc").unlink()
    store(1)
    summary = scaffold.sweep(Constant, {"reader.gain": [0.5, 1, 2]}, **choices).summary
    assert summary.query("learner == 'reader' and condition == 'sleep'").accuracy.max() == 0
    assert "job of reader now gives another result" in caplog.text
    assert "Reusing 8 finished jobs; 16 are left" in caplog.text


def test_a_check_that_fails_loses_no_work(caplog):
    store(0)
    scaffold.sweep(Constant, GAIN, **READING)
    Path("n.h5").unlink()
    with pytest.raises(FileNotFoundError):
        scaffold.sweep(Constant, GAIN, **READING)
    store(0)
    scaffold.sweep(Constant, GAIN, **READING)
    assert "Reusing 8 finished jobs" in caplog.text


def test_a_saved_result_survives_an_edit_to_a_learners_file():
    target = Path("target.csv")
    target.write_text("condition,phase,measure,value,se\nsleep,training,surprise,0.1,0.1\n")
    fitting = {"target": target, "budget": 20, "learners": [Reader], "subjects": 1, "workers": 1}

    def folders(number):
        store(number)
        sweep = scaffold.sweep(Constant, GAIN, **READING | {"out": True})
        fit = scaffold.fit(Constant, {"reader.gain": "lin:1:2"}, **fitting)
        return {sweep.folder, fit.folder}

    first = folders(0)
    assert folders(0) == first
    scaffold.run(Constant, **READING)
    assert not folders(1) & first
    with pytest.raises(InputError, match="other code or data"):
        scaffold.run(Constant, **READING)


def test_a_task_with_randomness_of_its_own_is_refused():
    class Unseeded(scaffold.Task):
        def schedule(self, rng):
            return Schedule("AB", [Wake(np.random.randint(2, size=(100, 3)))], cue=2)

    with pytest.raises(InputError, match="two different schedules"):
        scaffold.run(Unseeded, learners=["counts"], subjects=1)


SCRIPT = """
import functools, types
import numpy as np, pandas as pd, scaffold

OPTIONS = types.SimpleNamespace(rate={0})
TABLE = pd.DataFrame({{"x": [{1}], "name": ["a"]}})
NAMES = {{"one", "two", "three"}}

@functools.cache
def helper():
    return {2}

class Late(scaffold.Learner):
    gain: float = scaffold.setting(0.0, "At the last point, which is checked, no edit shows")

    @staticmethod
    def offset(extra={3}):
        return extra + len(NAMES) - 3

    def learn(self, schedule, settings, subject):
        token = int(self.gain) * (OPTIONS.rate + TABLE.x[0] + helper() + self.offset())
        return scaffold.Record([np.eye(3)[[token] * len(p.items)] for p in schedule.awake])

result = scaffold.sweep(
    "nrt", {{"late.gain": {4}}}, learners=[Late], subjects=1, workers=1, out="study"
)
"""


@pytest.mark.parametrize("edited", range(4), ids=["object", "table", "cached", "default"])
def test_an_edit_that_shows_at_one_point_only_is_noticed(edited):
    def accuracy(*numbers):
        exec(SCRIPT.format(*numbers, [1, 0]), notebook := {"__name__": "__main__"})
        return notebook["result"].summary.accuracy.iloc[0]

    assert accuracy(0, 0, 0, 0) != accuracy(*np.eye(4, dtype=int)[edited])


@pytest.mark.slow
def test_a_script_extends_its_sweep_in_a_new_process():
    run = functools.partial(subprocess.run, capture_output=True, text=True, check=True)
    for values in ([0], [0, 1]):
        Path("script.py").write_text(SCRIPT.format(0, 0, 0, 0, values))
        done = run([sys.executable, "script.py"])
    assert "Reusing 2 finished jobs; 2 are left" in done.stderr


LAB = """
import numpy as np, scaffold
TOKEN = 0

def constant(schedule, settings, subject):
    return scaffold.Record([np.eye(2)[[TOKEN] * len(p.items)] for p in schedule.awake])
"""


def test_workers_never_run_another_version_of_a_module(tmp_path, monkeypatch, caplog):
    Path("own_lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)
    lab = importlib.import_module("own_lab")
    lab.TOKEN = 1
    result = scaffold.run(Constant, learners=[lab.constant], subjects=2, workers=2)
    assert result.summary.accuracy.max() == 0
    assert "done in this process" in caplog.text


ALIAS = """
import numpy as np, scaffold
from scipy.stats import norm
type Count = int

class Own(scaffold.Learner):
    token: Count = scaffold.setting(0, "An alias")

    def learn(self, schedule, settings, subject):
        scores = norm.pdf(np.arange(3) - self.token)
        return scaffold.Record([np.tile(scores, (len(p.items), 1)) for p in schedule.awake])

scaffold.sweep("nrt", {"own.token": "log:1:2:3"}, learners=[Own], subjects=1, workers=2)
"""


@pytest.mark.slow
def test_a_script_with_an_alias_and_a_distribution_resumes_on_workers():
    Path("script.py").write_text(ALIAS)
    for _ in range(2):
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert "Reusing 4 finished jobs; 0 are left" in done.stderr


def test_overwrite_discards_unfinished_jobs(caplog):
    store(0)
    scaffold.sweep(Constant, GAIN, **READING)
    Path("study/run.nc").unlink()
    scaffold.sweep(Constant, GAIN, overwrite=True, **READING)
    assert "Reusing" not in caplog.text


def test_a_sweep_is_not_replaced_by_one_whose_jobs_now_fail():
    def sweep(limit):
        def fragile(schedule, settings, subject):
            assert subject.number < limit
            return Record([np.zeros((30, 2))])

        return scaffold.sweep(Constant, {"task.criterion": [1]}, learners=[fragile], **QUICK)

    whole = sweep(2).summary
    with pytest.raises(InputError, match="left as it was"):
        sweep(1)
    assert scaffold.load("study").summary.equals(whole)
