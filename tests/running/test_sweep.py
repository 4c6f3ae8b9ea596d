"""Sweeps: the same result however they are run, stopped and resumed."""

import json
import os
import signal

import numpy as np
import pandas as pd
import psutil
import pytest

import scaffold
from scaffold import InputError
from scaffold.tasks.mirror import Mirror

from helpers import start, wait_for, wait_for_a_job

VARY = {"sleep.compression": "log:20:160:8"}
COMMAND = "sweep nrt --vary sleep.compression=log:20:160:8 --subjects 16 --no-figures"
SMALL = {"subjects": 2, "workers": 1, "settings": {"sleep.replays": 500}}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    scaffold.sweep("nrt", VARY, subjects=16, workers=1, out=folder)
    return (folder / "summary.csv").read_text()


def running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_two_workers_give_what_one_does(unbroken, tmp_path):
    scaffold.sweep("nrt", VARY, subjects=16, workers=2, out=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == unbroken


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("blow", [pytest.param("ctrl-c", marks=pytest.mark.slow), "kill"])
def test_the_same_command_resumes(unbroken, command, tmp_path, blow):
    sweep = start("scaffold", f"{COMMAND} --workers 2 --out out", start_new_session=True)
    wait_for_a_job(tmp_path / "out")
    children = psutil.Process(sweep.pid).children()
    if blow == "ctrl-c":
        os.killpg(sweep.pid, signal.SIGINT)
    else:
        sweep.kill()
    assert sweep.wait() != 0
    wait_for(lambda: not any(map(running, children)))
    assert not (tmp_path / "out/summary.csv").exists()

    status, _, error = command(*COMMAND.split(), "--workers", 1, "--out", "out")
    assert status == 0
    assert "Reusing" in error
    assert (tmp_path / "out/summary.csv").read_text() == unbroken


def test_a_killed_worker_costs_no_job_but_one_that_always_kills_it(tmp_path):
    def deadly(schedule, settings, subject):
        if subject.number == 1 or not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return scaffold.Record([np.zeros((len(phase.items), 3)) for phase in schedule.awake])

    choices = {"learners": [deadly], "conditions": ["sleep"], "subjects": 4, "workers": 2}
    result = scaffold.sweep("nrt", {"task.cue": [6]}, out=False, **choices)
    assert set(result.summary.subject) == {0, 2, 3}
    assert "killed" in result.failures.error.item()


@pytest.mark.slow
def test_dask_gives_the_same_though_a_worker_dies(unbroken, command, tmp_path):
    pytest.importorskip("distributed")
    (elsewhere := tmp_path / "workers").mkdir()
    common = f"--host 127.0.0.1 --no-dashboard --scheduler-file {tmp_path / 'scheduler.json'}"
    common += " --dashboard-address 127.0.0.1:0"
    cluster = [start("dask", f"scheduler --port 0 {common}", cwd=elsewhere)]
    try:
        wait_for(lambda: "}" in "".join(path.read_text() for path in tmp_path.glob("*.json")))
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        for _ in range(2):
            cluster.append(start("dask", f"worker --no-nanny --nthreads 1 {common}", cwd=elsewhere))
        cluster.append(sweep := start("scaffold", f"{COMMAND} --scheduler {address} --out out"))
        wait_for_a_job(tmp_path / "out")
        cluster[1].kill()
        assert sweep.poll() is None
        assert sweep.wait(120) == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert (tmp_path / "out/summary.csv").read_text() == unbroken
    assert not list(elsewhere.iterdir())


def test_more_values_and_subjects_reuse_what_is_there(tmp_path, caplog):
    scaffold.sweep("nrt", {"sleep.compression": [80]}, out=tmp_path, **SMALL)
    larger = SMALL | {"subjects": 3}
    extended = scaffold.sweep("nrt", {"sleep.compression": "40,80"}, out=tmp_path, **larger)
    assert "Reusing 4 finished jobs; 8 are left" in caplog.text
    fresh = scaffold.sweep("nrt", {"sleep.compression": [40, 80]}, out=False, **larger)
    pd.testing.assert_frame_equal(extended.summary, fresh.summary)


def test_changed_settings_never_mix_with_old_results(tmp_path):
    vary, changed = {"sleep.compression": [80]}, SMALL | {"settings": {"sleep.replays": 5000}}
    scaffold.sweep("nrt", vary, out=tmp_path, **SMALL)
    with pytest.raises(InputError, match=r"other settings \(sleep.replays"):
        scaffold.sweep("nrt", vary, out=tmp_path, **changed)
    replaced = scaffold.sweep("nrt", vary, out=tmp_path, overwrite=True, **changed)
    fresh = scaffold.sweep("nrt", vary, out=False, **changed)
    pd.testing.assert_frame_equal(replaced.summary, fresh.summary)


def test_the_same_settings_spelt_otherwise_extend_a_sweep(tmp_path, caplog):
    scaffold.sweep("nrt", {"sleep.compression": [80]}, out=tmp_path, **SMALL)
    scaffold.sweep("nrt", model=tmp_path / "settings.toml", seed=0, subjects=3, out=tmp_path)
    assert "Reusing 4 finished jobs; 2 are left" in caplog.text


def test_a_sweep_never_replaces_a_wider_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (scaffold.sweep("nrt", {"task.cue": [cue]}, **SMALL) for cue in (5, 6))
    assert first.folder != second.folder
    with pytest.raises(InputError, match=r"more of task\.cue"):
        scaffold.sweep("nrt", {"task.cue": [6]}, out=first.folder, **SMALL)


SCRIPT = """
import numpy as np, scaffold
PLACES = {{"copied": {}}}

def answers(phase, shift):
    return phase.items[:, PLACES["copied"] + shift + {}]

def make(shift):
    def copy(schedule, settings, subject):
        return scaffold.Record([np.eye(3)[answers(phase, shift)] for phase in schedule.awake])
    return copy

class Own(scaffold.Task):
    def schedule(self, rng):
        episodes = rng.integers(3, size=(50, 4))
        episodes[:, 3] = episodes[:, {}]
        return scaffold.Schedule("abc", [scaffold.Wake(episodes)], cue=3)

result = scaffold.sweep(Own, {{"task.criterion": [1]}}, learners=[make({})], subjects=1, workers=1)
"""


@pytest.mark.parametrize("edited", range(4), ids=["data", "helper", "task", "closure"])
def test_an_edit_to_the_users_code_is_noticed(edited, tmp_path, monkeypatch, caplog):
    def accuracy(*numbers):
        exec(SCRIPT.format(*numbers), notebook := {"__name__": "__main__"})
        return notebook["result"].summary.accuracy.mean()

    monkeypatch.chdir(tmp_path)
    assert accuracy(0, 0, 0, 0) == accuracy(0, 0, 0, 0) == 1
    assert "Reusing 2 finished jobs" in caplog.text
    assert accuracy(*np.eye(4, dtype=int)[edited]) < 0.7


def test_each_grid_point_shows_its_own_last_phase(command):
    arguments = ["--vary", "task.chain=30 sleep 30,30 sleep 30 sleep 30", "--subjects", 1]
    printed = command("sweep", "mirror", *arguments, "--no-figures")[1]
    assert (printed.count("retest "), printed.count("retest-2")) == (2, 2)


def test_a_point_that_fails_is_reported_and_the_others_finish(command, tmp_path):
    status, _, error = command(
        *["sweep", "mirror", "--learner", "rnn", "--vary", "rnn.rate=0.001,10"],
        *["--set", "rnn.clip=0", "--subjects", 2, "--out", "out"],
    )
    assert status == 1
    assert "rnn.rate = 10.0" in error
    assert "diverged" in error
    result = scaffold.load(tmp_path / "out")
    assert set(result.summary["rnn.rate"]) == {0.001}
    assert len(result.failures) == 4


def test_a_full_disk_loses_no_finished_work(command, tmp_path, monkeypatch):
    arguments = [
        "sweep",
        "nrt",
        "--vary",
        "sleep.compression=40,80",
        "--subjects",
        "2",
        "--no-figures",
        "--out",
        "out",
    ]

    def full(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.write_bytes", full)
        status, _, error = command(*arguments)
    assert (status, "No space left" in error) == (1, True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["scaffold-jobs"]
    with pytest.raises(InputError, match="unfinished"):
        scaffold.load(tmp_path / "out")
    assert "8 finished jobs; 0 are left" in command(*arguments)[2]


def test_a_dry_run_estimates_and_writes_nothing(command, tmp_path):
    status, printed, _ = command(*COMMAND.split(), "--dry-run")
    assert status == 0
    assert all(words in printed for words in ("8 grid points", "256 jobs", "Time", "Disk"))
    assert not list(tmp_path.iterdir())


def test_a_grid_point_is_the_run_with_those_settings():
    vary = {"sleep.compression+wake.compression": [40, 80], "task.cue": "lin:4:5:2"}
    sweep = scaffold.sweep(Mirror, vary, out=False, **SMALL)
    assert dict(sweep.dataset.sizes) == {
        **dict.fromkeys(vary, 2),
        "learner": 1,
        "condition": 2,
        "subject": 2,
        "phase": 2,
    }
    point = {"sleep.compression": 40, "wake.compression": 40, "task.cue": 5}
    run = scaffold.run("mirror", engine="fast", subjects=2, settings=SMALL["settings"] | point)
    rows = sweep.summary[(sweep.summary[list(point)] == pd.Series(point)).all(axis=1)]
    pd.testing.assert_frame_equal(rows[run.summary.columns].reset_index(drop=True), run.summary)


@pytest.mark.compiled
@pytest.mark.slow
def test_a_sweep_of_a_changed_model_compiles_once(monkeypatch):
    from scaffold.spiking.engines import standalone

    monkeypatch.setattr(standalone, "_builds", {})
    settings = {"brian2.potentiation": "w += gain * a_plus * exp(-lag / tau_plus)"}
    vary = {"brian2.constants.gain": [0, 1], "sleep.compression": [40, 80]}
    choices = SMALL | {"settings": SMALL["settings"] | settings, "conditions": ["sleep"]}
    result = scaffold.sweep("nrt", vary, engine="brian2", out=False, **choices)
    assert (result.engine, len(standalone._builds)) == ("brian2", 1)
    assert result.weights(at=0).max() < 0.01 < result.weights(at=1).max()
