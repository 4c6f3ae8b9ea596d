"""No result and no file of the user's is lost, and no outdated job is reused."""

import errno
import importlib
import shutil
import sys
from functools import partial, update_wrapper
from pathlib import Path

import h5py
import numpy as np
import pytest

import scaffold
from scaffold import InputError, plots
from scaffold.running.assemble import assemble
from scaffold.running.job import Outcome
from scaffold.running.journal import Journal

QUICK = {"learners": ["counts"], "subjects": 2, "workers": 1}
ORDER = {"counts.order": [1, 2]}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def copying(place):
    class Copy(scaffold.Task):
        def schedule(self, rng):
            episodes = rng.integers(3, size=(50, 3))
            episodes[:, 2] = episodes[:, place]
            return scaffold.Schedule("abc", [scaffold.Wake(episodes)], cue=2)

    return Copy


def test_two_tasks_get_two_folders():
    class Other(copying(0)):
        pass

    results = [scaffold.sweep(task, ORDER, **QUICK) for task in (copying(0), copying(1), Other)]
    assert len({result.folder for result in results}) == 3
    assert [result.protocol for result in results] == ["copy", "copy", "other"]
    with pytest.raises(InputError, match="another run or sweep"):
        scaffold.sweep(Other, ORDER, out=results[0].folder, **QUICK)


def test_a_folder_is_known_by_its_own_learners_settings():
    choices = {"learners": ["rnn"], "conditions": ["wake"], "subjects": 1, "out": "out"}
    short = {"task.training": 100, "rnn.window": 1}
    scaffold.sweep("srtt", {"rnn.units": [2]}, settings=short, **choices)
    with pytest.raises(InputError, match=r"other settings \(task.retest"):
        scaffold.sweep(
            "srtt", {"rnn.units": [2]}, settings=short | {"task.retest": 4000}, **choices
        )


@pytest.mark.parametrize("name", ["summary.csv", "statistics.csv", "settings.toml", "run.nc"])
def test_the_users_own_files_are_never_replaced(name):
    result = scaffold.sweep("nrt", ORDER, out=False, **QUICK)
    (mine := Path("out", name)).parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(InputError, match=f"{name}, which you wrote"):
        result.save("out")
    with pytest.raises(InputError, match=f"{name}, which you wrote"):
        scaffold.sweep("nrt", ORDER, out="out", overwrite=True, **QUICK)
    assert [(path, path.read_text()) for path in Path("out").iterdir()] == [(mine, "mine")]


def test_a_run_removes_only_what_we_made_from_the_result_before():
    sweep, run = scaffold.sweep("nrt", ORDER, out="out", **QUICK), scaffold.run("nrt", **QUICK)
    accuracy, reached = plots.save_figures(sweep, "out/figures")
    accuracy.write_text("retouched")
    plots.save_figures(sweep, "out/figures")
    with pytest.raises(InputError, match=r"another result.*overwrite=True"):
        run.save("out")
    sweep.save("out")  # the same result, whose figures still hold
    assert reached.exists()
    run.save("out", overwrite=True)
    assert not reached.exists() and not Path("out/statistics.csv").exists()
    assert accuracy.read_text() == "retouched"
    Path("out/statistics.csv").write_text("mine")
    run.save("out")
    assert Path("out/statistics.csv").read_text() == "mine"
    Path("out/statistics.csv").unlink()
    with pytest.raises(InputError, match="another run"):  # though the sweep's journal is there
        scaffold.sweep("nrt", ORDER, out="out", **QUICK)


def test_a_folder_of_the_first_release_is_replaced_only_when_asked():
    shutil.copytree(Path(__file__).parents[1] / "format-1/sweep", "out")
    with pytest.raises(InputError, match=r"release 0\.1\.0"):
        scaffold.sweep("nrt", ORDER, out="out", **QUICK)
    assert scaffold.sweep("nrt", ORDER, out="out", overwrite=True, **QUICK).axes == list(ORDER)


def test_an_interrupted_larger_sweep_leaves_the_first_in_force(monkeypatch, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    first = scaffold.sweep("nrt", ORDER, out="out", **QUICK)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("scaffold.running.execution.assemble", interrupt)
        scaffold.sweep("nrt", {"counts.order": [1, 2, 3]}, out="out", **QUICK)
    assert scaffold.sweep("nrt", ORDER, out="out", **QUICK).summary.equals(first.summary)
    assert "8 finished jobs; 0 are left" in caplog.text


@pytest.mark.parametrize("damage", ["digit", "cut", "number", "archive"])
def test_a_damaged_job_is_done_again(tmp_path, damage):
    journal, file = Journal(tmp_path), tmp_path / "jobs.jsonl"
    outcome = Outcome({"retest": {"accuracy": 0.4}}, {"group": {"x": (("n",), np.ones(99))}})
    journal.add({"a": outcome})
    text = file.read_text()
    changed = {"digit": text.replace("0.4", "9.4"), "cut": text[:-9], "number": "5"}
    file.write_text(changed.get(damage, text))
    if damage == "archive":
        (tmp_path / "a.npz").write_bytes(b"")
    journal.add({"b": outcome})
    assert set(journal.read({"a", "b"})) == {"b"}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    plots.save_figures(scaffold.run("nrt", out="~/x", **QUICK), "~/x/figures")
    scaffold.load("~/x").save("~/y")
    assert scaffold.prepare("nrt", model="~/y/settings.toml").entries
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


SCRIPT = """
import scaffold
{top}

class Own(scaffold.Task):
    _place: int = {private}

    def schedule(self, rng):
        {inside}
        episodes = rng.integers(3, size=(200, 3))
        episodes[:, 2] = episodes[:, {place}]
        return scaffold.Schedule("abc", [scaffold.Wake(episodes)], cue=2)

result = scaffold.sweep(
    Own, {{"counts.order": [1]}}, learners=["counts"], subjects=1, workers={workers}, out="out"
)
"""
EDITS = {
    "private attribute": {"place": "self._place"},
    "helper": {"top": "import lab_helper", "place": "lab_helper.place()"},
    "helper on workers": {"top": "import lab_helper", "place": "lab_helper.place()", "workers": 2},
    "late import": {"inside": "from lab_helper import place", "place": "place()"},
    "data file": {"top": "from pathlib import Path", "place": "int(Path('place').read_text())"},
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_noticed_without_overwrite(edit, caplog):
    def write(place):
        Path("lab_helper.py").write_text("def place():\n    import lab_deep\n    return lab_deep.X")
        Path("lab_deep.py").write_text(f"X = {place}")
        Path("place").write_text(str(place))

    def accuracy(place):
        for module in ("lab_helper", "lab_deep"):
            sys.modules.pop(module, None)
        importlib.invalidate_caches()
        parts = {"top": "", "inside": "", "private": 0, "workers": 1} | EDITS[edit]
        parts["private"] = place if edit == "private attribute" else 0
        exec(SCRIPT.format(**parts), script := {"__name__": "__main__"})
        return script["result"].summary.accuracy.mean()

    write(1)
    assert accuracy(1) == accuracy(1) == 1
    assert "Reusing 2 finished jobs" in caplog.text
    shutil.rmtree("__pycache__", ignore_errors=True)
    write(0)
    assert accuracy(0) < 0.7


def test_an_edit_to_the_package_is_noticed(monkeypatch, caplog):
    scaffold.sweep("nrt", ORDER, out="out", **QUICK)
    for module in ("users_code", "job"):
        monkeypatch.setattr(f"scaffold.running.{module}.package_hash", lambda: "edited")
    scaffold.sweep("nrt", ORDER, out="out", **QUICK)
    assert "done again" in caplog.text
    assert "Reusing" not in caplog.text


def test_a_run_is_not_replaced_when_its_data_file_changes():
    class FromFile(scaffold.Task):
        def schedule(self, rng):
            return scaffold.Schedule("ab", [scaffold.Wake(np.loadtxt("own.txt", int))])

    Path("own.txt").write_text("0 1 " * 20)
    scaffold.run(FromFile, out="out", **QUICK)
    Path("own.txt").write_text("0 0 1 " * 20)
    with pytest.raises(InputError, match="other code or data"):
        scaffold.run(FromFile, out="out", **QUICK)


def test_a_partial_functions_arguments_count():
    def copy(schedule, settings, subject, place):
        return scaffold.Record([np.eye(3)[phase.items[:, place]] for phase in schedule.awake])

    def accuracy(place):
        learner = update_wrapper(partial(copy, place=place), copy)
        return scaffold.sweep(
            "nrt", {"task.cue": [6]}, learners=[learner], out="out"
        ).summary.accuracy

    assert accuracy(1).min() == 1 > accuracy(2).mean()


def test_the_users_files_among_the_jobs_stay():
    (jobs := Path("out/scaffold-jobs")).mkdir(parents=True)
    for name in ("notes.txt", "weights.npz"):
        (jobs / name).write_text("mine")
    scaffold.run("nrt", out="out", overwrite=True, **QUICK)
    assert sorted(path.name for path in jobs.iterdir()) == ["notes.txt", "weights.npz"]


def test_a_result_that_the_user_annotated_is_not_replaced():
    scaffold.run("nrt", out="out", **QUICK)
    with h5py.File("out/run.nc", "r+") as file:
        file.attrs["note"] = "mine"
    with pytest.raises(InputError, match="changed after it was saved"):
        scaffold.run("nrt", out="out", **QUICK)


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
def test_without_locks_a_run_is_saved_and_replaces_no_other(monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def meanwhile(*arguments):
        monkeypatch.setattr("scaffold.running.execution.assemble", assemble)
        scaffold.run("mirror", out="other", **QUICK)
        return assemble(*arguments)

    monkeypatch.setattr("fcntl.flock", no_locks)
    assert scaffold.run("nrt", out="out", **QUICK).summary.equals(scaffold.load("out").summary)
    monkeypatch.setattr("scaffold.running.execution.assemble", meanwhile)
    with pytest.raises(InputError, match="another result"):
        scaffold.run("nrt", out="other", **QUICK)
    assert scaffold.load("other").protocol == "mirror"
