"""Ctrl-C at any moment leaves either no result or the right one."""

import os
import random
import re
import signal
import time

import pytest

import scaffold
from scaffold.running.job import Outcome

from helpers import indifferent, start, wait_for

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
# Each keeps a worker busy for a second or two.
SUBJECTS = {"fast": 40, "brian2": 2}


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["fast", pytest.param("brian2", marks=pytest.mark.compiled)])
@pytest.mark.parametrize("workers", [1, 2])
def test_interrupts_at_random_moments(command, tmp_path, engine, workers):
    arguments = f"run nrt --engine {engine} --subjects {SUBJECTS[engine]} --condition sleep"
    arguments += " --no-figures --out out"
    choices = {"subjects": SUBJECTS[engine], "conditions": ["sleep"], "workers": 1}
    scaffold.run("nrt", engine=engine, out="unbroken", **choices)
    rng, statuses = random.Random(f"{engine} {workers}"), []
    for _ in range(int(os.environ.get("INTERRUPTS", 2))):
        if (tmp_path / "out/run.nc").exists():
            break
        (lock := tmp_path / "out/scaffold-jobs/lock").unlink(missing_ok=True)
        run = start("scaffold", f"{arguments} --workers {workers}", start_new_session=True)
        wait_for(lock.exists)
        time.sleep(rng.uniform(0, 1.5) if statuses else 0.05)
        os.killpg(run.pid, signal.SIGINT)
        statuses.append(run.wait())
    assert statuses[0] in (130, -signal.SIGINT)  # a shell reports both as 130
    assert command(*arguments.split(), "--workers", 1)[0] == 0
    assert scaffold.load("out").tree.equals(scaffold.load("unbroken").tree)


@pytest.mark.compiled
def test_a_brian2_night_that_is_cut_short_is_no_result(monkeypatch):
    from scaffold.spiking.network import Network

    inputs = Network.inputs
    monkeypatch.setattr(Network, "inputs", lambda self, plan, s: inputs(self, plan[:9], s))
    with pytest.raises(OSError, match="stopped before the end"):
        scaffold.run("nrt", engine="brian2", subjects=1, workers=1)


def test_an_interrupt_that_a_library_swallows_still_stops_the_sweep(tmp_path, monkeypatch):
    def swallow(job):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return Outcome({"retest": {"accuracy": 9}})

    monkeypatch.setattr("scaffold.running.job.run_job", swallow)
    with pytest.raises(KeyboardInterrupt):
        scaffold.sweep("nrt", {"task.cue": [6]}, subjects=1, workers=1, out=tmp_path)
    assert not list(tmp_path.rglob("*.jsonl")) + list(tmp_path.glob("run.nc"))


def test_a_slow_learners_finished_jobs_are_kept(tmp_path, caplog):
    def slow(schedule, settings, subject):
        time.sleep(0.15)
        if subject.number == 4 and not (tmp_path / "stopped").exists():
            (tmp_path / "stopped").touch()
            raise KeyboardInterrupt
        return indifferent(schedule)

    choices = {"learners": [slow], "conditions": ["wake"], "subjects": 5, "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        scaffold.sweep("nrt", {"task.cue": [6]}, out=tmp_path / "out", **choices)
    scaffold.sweep("nrt", {"task.cue": [6]}, out=tmp_path / "out", **choices)
    assert re.search("Reusing [34] finished jobs", caplog.text)
