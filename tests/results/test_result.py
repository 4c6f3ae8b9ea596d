"""The output folder: what is in it, that it opens again, and that nothing overwrites it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import scaffold
from scaffold import InputError, plots

FORMAT_1 = Path(__file__).parents[1] / "format-1"
QUICK = ["--subjects", 2, "--engine", "fast", "--no-figures", "--set", "sleep.replays=500"]


def test_a_run_says_where_it_is_and_opens_without_us(command, tmp_path):
    status, printed, _ = command("run", "nrt", *QUICK)
    (folder,) = tmp_path.glob("results/runs/*")
    assert status == 0
    assert f"Engine: fast. Saved in results/runs/{folder.name}" in printed
    assert {path.name for path in folder.iterdir()} == {
        ".scaffold-files",
        "run.nc",
        "settings.toml",
        "summary.csv",
    }
    header = (folder / "summary.csv").read_text().splitlines()[0]
    assert header.startswith("learner,condition,subject,phase,accuracy,trials_to_criterion,")
    with xr.open_dataset(folder / "run.nc") as dataset:
        assert dataset.accuracy.dims == ("learner", "condition", "subject", "phase")
        assert (dataset.format_version, dataset.seed, dataset.engine) == (1, 0, "fast")
        assert "brian2" in json.loads(dataset.versions)
    command("run", "nrt", *QUICK)
    assert len(list(tmp_path.glob("results/runs/*"))) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        "run nrt --seed 5 --set stdp.a_plus=uniform(0.004,0.006) --condition shuffled",
        "run saffran --learner spiking --learner rnn --learner ngram",
        "run srtt --learner ngram --learner chunked-rnn --set task.retest=500 --condition sleep",
        "sweep mirror --vary sleep.compression+wake.compression=40,80",
    ],
)
def test_saved_settings_repeat_the_run(command, tmp_path, arguments):
    command(*arguments.split(), *QUICK, "--out", "first")
    command(*arguments.split()[:2], "--model", "first/settings.toml", "--no-figures", "--out", "2")
    assert (tmp_path / "first/summary.csv").read_text() == (tmp_path / "2/summary.csv").read_text()


def test_nothing_is_overwritten_unasked(command, tmp_path):
    command("run", "nrt", *QUICK, "--out", "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    before = (tmp_path / "out/run.nc").read_bytes()
    status, _, error = command("run", "mirror", *QUICK, "--out", "out")
    assert (status, "--overwrite" in error) == (2, True)
    assert (tmp_path / "out/run.nc").read_bytes() == before
    command("run", "mirror", *QUICK, "--out", "out", "--overwrite")
    assert scaffold.load(tmp_path / "out").protocol == "mirror"
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_a_failed_run_leaves_its_folder_free(command):
    arguments = ["run", "nrt", *QUICK, "--learner", "rnn", "--set", "rnn.clip=0", "--out", "out"]
    assert command(*arguments, "--set", "rnn.rate=10")[0] == 2
    assert command(*arguments)[0] == 0


def test_saved_settings_pin_no_learners_defaults_on_another(tmp_path):
    result = scaffold.run("srtt", learners=["ngram"], subjects=1, out=tmp_path)
    assert result.settings["task.training"] == 20_000
    again = scaffold.prepare("srtt", model=tmp_path / "settings.toml", learners=["rnn"])
    assert again.entries[0].job.settings.task.training == 40_000


@pytest.mark.parametrize(
    ("arguments", "notice"),
    [
        ("--model rnn-dey", "No chosen learner reads rnn.units"),
        ("--set task.criterion_trials=100", "cannot be reached in training"),
        ("--set conditions.nap.sleep.replays=5", "add --condition nap"),
    ],
)
def test_settings_that_do_nothing_get_a_notice(command, arguments, notice):
    assert notice in command("run", "nrt", *QUICK, *arguments.split())[2]


def test_a_control_is_left_out_for_a_baseline_with_a_notice(command, tmp_path):
    learners = ["--learner", "spiking", "--learner", "ngram"]
    conditions = ["--condition", "sleep", "--condition", "shuffled"]
    _, _, error = command("run", "nrt", *QUICK, *learners, *conditions, "--out", "out")
    assert "ngram is left out of shuffled" in error
    assert ("ngram", "shuffled") not in scaffold.load(tmp_path / "out").groups


@pytest.mark.parametrize("name", ["run", "sweep"])
def test_format_1_opens_whole(name, tmp_path):
    result = scaffold.load(FORMAT_1 / name)
    result.save(tmp_path)
    saved, read = (pd.read_csv(folder / "summary.csv") for folder in (FORMAT_1 / name, tmp_path))
    pd.testing.assert_frame_equal(saved, read)
    with xr.open_datatree(FORMAT_1 / name / "run.nc") as tree:
        assert tree.identical(result.tree)
    assert len(plots.save_figures(result, tmp_path)) >= 3
    if name == "sweep":
        assert result.weights(at=80.0).shape == (8, 8)
        return
    assert result.weights(by="cell").shape == (16, 16)
    assert set(result.spikes().during) == {"training", "sleep", "retest"}
    assert result.trials("ngram", "wake", "retest").correct.shape == (2, 20)


def test_a_newer_format_is_named(tmp_path):
    path = shutil.copy(FORMAT_1 / "run/run.nc", tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        scaffold.load(tmp_path)


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_damaged_file_is_named(tmp_path, kept):
    content = (FORMAT_1 / "run/run.nc").read_bytes()
    (tmp_path / "run.nc").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match="damaged"):
        scaffold.load(tmp_path)


def test_a_flipped_bit_never_passes_for_a_result(tmp_path):
    accuracy = scaffold.load(FORMAT_1 / "run").dataset.accuracy.values
    content = bytearray((FORMAT_1 / "run/run.nc").read_bytes())
    content[content.index(accuracy.tobytes()) + 6] ^= 1
    (tmp_path / "run.nc").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        scaffold.load(tmp_path)


@pytest.fixture(scope="module")
def recorded():
    settings = {"sleep.replays": 5000, "record.cells": [0, 83], "record.subjects": 2}
    return scaffold.run("nrt", subjects=2, engine="fast", settings=settings)


def test_weights_by_assembly_are_the_means_of_those_by_cell(recorded):
    cells = recorded.weights(subject=1, by="cell", snapshot=2)
    means = cells.values.reshape(21, 4, 21, 4).mean(axis=(1, 3))
    np.testing.assert_allclose(recorded.weights(subject=1, snapshot=2), means, atol=1e-7)
    assert (cells.pre[5], cells.pre_slot[12], cells.post_item[8]) == ("0:4#1", 1, "9")


def test_a_later_run_starts_from_the_saved_weights(recorded, tmp_path):
    recorded.save(tmp_path)
    settings = {"hippocampus.start_from": tmp_path, "task.chain": "50", "record.subjects": 2}
    later = scaffold.run("nrt", subjects=2, engine="fast", settings=settings)
    for subject in range(2):
        start, end = (run.weights("sleep", subject, by="cell") for run in (later, recorded))
        np.testing.assert_array_equal(start, end)
    assert (later.summary.trials_to_criterion == 20).all()  # the readout came along too
    with pytest.raises(InputError, match="other tokens, slots"):
        scaffold.run("mirror", subjects=1, engine="fast", settings=settings)
    with pytest.raises(InputError, match=r"record\.subjects"):
        scaffold.run("nrt", subjects=3, engine="fast", settings=settings)


def test_neo_trains_span_what_was_recorded(recorded):
    pytest.importorskip("neo")
    block = scaffold.to_neo(recorded)
    names = ["training", "training.held-out", "sleep", "retest", "retest.held-out"]
    assert [segment.name for segment in block.segments] == names
    trains, spikes = block.segments[2].spiketrains, recorded.spikes().query("during == 'sleep'")
    event_ms = 6 * 12.5 + 11
    assert [float(t.t_start) / event_ms for t in trains[:2]] == [0, 4995]
    assert {float(train.t_stop) for train in trains} == {5000 * event_ms}
    assert sum(map(len, trains)) == (~spikes.intrusion).sum()
    last = spikes.query("cell == 83 and not intrusion")
    np.testing.assert_allclose(trains[83].magnitude, last.event * event_ms + last.time_ms)
    assert block.segments[2].epochs[0].labels[-1] == "4999"  # NWB drops epochs without labels
    assert trains[83].annotations == {"cell": 83, "slot": 6, "item": "9"}
    assert trains[83].name == "sleep, cell 83, slot 6, item 9"  # all that NWB keeps


def test_weights_that_were_not_kept_are_an_error(recorded):
    sweep = scaffold.load(FORMAT_1 / "sweep")
    for which in ({"snapshot": 0}, {"by": "cell"}, {"subject": 1}):
        with pytest.raises(InputError, match="only the final weights"):
            sweep.weights(at=80.0, **which)
    for ask in (lambda: recorded.weights(at=80), lambda: plots.along_sweep(recorded)):
        with pytest.raises(InputError, match="This is a run"):
            ask()


def test_starting_from_another_context_is_refused(tmp_path):
    choices = {"subjects": 1, "conditions": ["sleep"], "engine": "fast"}
    saved = scaffold.run("mirror", settings={"hippocampus.context": 1}, out=tmp_path, **choices)
    later = {"hippocampus.start_from": tmp_path, "task.chain": "1", "task.held_out": 0}
    for context in (0, 2):
        with pytest.raises(InputError, match=r"has hippocampus\.context = 1"):
            scaffold.run("mirror", settings=later | {"hippocampus.context": context}, **choices)
    continued = scaffold.run("mirror", settings=later | {"hippocampus.context": 1}, **choices)
    np.testing.assert_array_equal(continued.weights(by="cell"), saved.weights(by="cell"))


def test_trials_need_no_obvious_argument_and_come_as_a_tidy_table(tmp_path):
    (tmp_path / "keys.txt").write_text("1 2 3 4 " * 30)
    choices = {"learners": ["counts"], "conditions": ["wake"], "subjects": 2}
    result = scaffold.run("sequence", settings={"task.file": tmp_path / "keys.txt"}, **choices)
    assert result.trials(phase="retest").equals(result.trials("counts", "wake", "retest"))
    with pytest.raises(InputError, match="which phase: training, retest"):
        result.trials()
    table = result.trial_table().query("subject == 1")
    assert table.target.tolist() == ["1", "2", "3", "4"] * 30
    assert (table.correct == (table.predicted == table.target)).all()


def test_subjects_may_have_different_phases(tmp_path):
    chains = {"task.chain": "choice(100,50 sleep 50)", "sleep.replays": 100}
    result = scaffold.run("nrt", subjects=5, settings=chains, out=tmp_path)
    assert result.summary.groupby("subject").phase.nunique().nunique() == 2
    assert (
        len(result.trial_table(condition="sleep").query("phase in ['training', 'retest']")) == 500
    )
    assert plots.save_figures(scaffold.load(tmp_path), tmp_path)


def test_a_later_subject_alone_is_that_subject_of_the_cohort(tmp_path):
    settings = {"sleep.replays": 300, "stdp.a_plus": "lognormal(0.005, 0.3)", "record.subjects": 3}
    cohort = scaffold.run("mirror", subjects=3, engine="fast", settings=settings)
    settings |= {"run.first_subject": 2, "record.subjects": 1}
    scaffold.run("mirror", subjects=1, engine="fast", settings=settings, out=tmp_path)
    alone = scaffold.load(tmp_path)
    assert alone.summary.equals(cohort.summary.query("subject == 2").reset_index(drop=True))
    assert alone.spikes().equals(cohort.spikes(subject=2))
    assert tmp_path / "overview.png" in plots.save_figures(alone, tmp_path)


def test_the_time_steps_that_were_used_are_recorded(tmp_path):
    choices = {"subjects": 1, "conditions": ["sleep"], "settings": {"sleep.replays": 5}}
    scaffold.sweep("mirror", {"sleep.compression": [80, 320]}, out=tmp_path, **choices)
    steps = scaffold.load(tmp_path).time_steps[["sleep.compression", "sleep_dt_ms", "wake_dt_ms"]]
    assert steps.to_numpy().tolist() == [[80, 0.5, 0.5], [320, 0.03125, 0.5]]


def test_no_phase_before_the_night_is_a_retest():
    chain = {"task.chain": "40 50 sleep 60 70 sleep 80"}
    summary = scaffold.run("mirror", learners=["counts"], subjects=1, settings=chain).summary
    names = ["training", "training-2", "retest", "retest-2", "retest-3"]
    assert dict(zip(summary.phase, summary.trials, strict=True)) == dict(
        zip(names, range(40, 90, 10), strict=True)
    )


def test_a_value_is_the_papers_only_if_it_is():
    def whose(protocol, **choices):
        return scaffold.settings(protocol, **choices).source["sleep.compression"]

    own = whose("nrt", settings={"sleep.compression": 33})
    assert (whose("nrt"), own, whose("saffran")) == ("paper's", "yours", "ours")
