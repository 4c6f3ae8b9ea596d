"""Settings: their order of precedence, their files, and what bad ones are told."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaffold
from scaffold import InputError
from scaffold.builtin import PROTOCOLS
from scaffold.core.settings.files import named_models, read_model
from scaffold.core.settings.section import without

from helpers import settings_for


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run nrt --set sleep.compresion=40", ["'sleep.compresion'", "mean 'sleep.compression'"]),
        ("run nrt --set sleep.compression=-1", ["sleep.compression = '-1'", "at least 0.1"]),
        ("run nrt --set stdp.a_plus=nan", ["stdp.a_plus", "finite", "at most 100"]),
        ("run nrt --set stdp.a_plus=inf", ["stdp.a_plus", "finite"]),
        ("run nrt --set sleep.replays", ["KEY=VALUE"]),
        ("run nrt --set run.learners=[]", ["run.learners", "at least 1"]),
        ("run nrt --set sleep.compression=4000 --set dt_ms=0.5", ["two slots", "auto"]),
        ("run nrt --set stdp.a_plus=normal(1)", ["stdp.a_plus", "normal(mean, sd)"]),
        ("run nrt --subjects 0", ["run.subjects", "at least 1"]),
        ("run nrt --subjects 1000000", ["run.subjects", "at most 100000"]),
        ("run nrt --set sleep.replays=1e9", ["sleep.replays", "at most 1e+08"]),
        ("run srtt --set task.training=6e6", ["task.training", "at most 5e+06"]),
        ("run nrt --condition slep", ["mean 'sleep'"]),
        ("run nrt --learner rnm", ["mean 'rnn'"]),
        ("run nrt --model missing.toml", ["missing.toml", "No such file"]),
        ("run nrt --engine fast --set brian2.threshold=v>2", ["brian2.threshold", "brian2 engine"]),
        ("run nrr", ["mean 'nrt'"]),
        ("run sequence", ["--file"]),
        ("sweep nrt", ["--vary"]),
        ("sweep nrt --vary sleep.compression=", ["sleep.compression", "empty list"]),
        (
            "sweep nrt --vary sleep.compression=80,4000 --set dt_ms=0.5",
            ["sleep.compression = 4000"],
        ),
        ("sweep nrt --vary sleep.compression=log:0:9:3", ["log:FIRST:LAST:COUNT"]),
        ("sweep nrt --vary sleep.compression=20,80 --condition uncompressed", ["fixes it"]),
        ("sweep nrt --vary dt_ms=lin:0.1:1:1000 --vary stdp.a_plus=lin:0:1:1000", ["100,000"]),
        ("sweep nrt --vary rnn.window=1,5", ["rnn.window", "--learner"]),
        ("sweep nrt --dry-run", ["--vary"]),
        ("run nrt --set conditions.nap.sleep.replayz=5", ["mean 'sleep.replays'"]),
        ("run nrt --set task.chain=wake", ["task.chain has 'wake'"]),
        ("run mirror --set task.alphabet=choice(3,4)", ["same tokens"]),
        ("plot nowhere", ["no run.nc"]),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, tmp_path, arguments, said):
    status, _, error = command(*arguments.split())
    assert status == 2
    assert [words for words in said if words not in error] == []
    assert not list(tmp_path.iterdir())


def test_too_many_cells_are_refused_in_seconds():
    settings = {"task.communities": 7, "task.members": 7, "hippocampus.context": 5}
    start = time.process_time()
    with pytest.raises(InputError, match=r"cells.* GB.*Lower hippocampus.context"):
        scaffold.run("srtt", settings=settings | {"hippocampus.assembly": 20})
    assert time.process_time() - start < 20  # building that network would take hours


def test_what_does_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("scaffold.core.machine.memory_limit", lambda: 500_000_000)
    with pytest.raises(InputError, match=r"there is 0.5 GB. Lower hippocampus.*2,592 cells"):
        scaffold.run("srtt")


def test_precedence(tmp_path):
    model = tmp_path / "model.toml"
    model.write_text("[sleep]\nreplays = 1\nreverse = 0.1\nfragment = 1\ncompression = 10")
    given = {"sleep.replays": 2, "sleep.reverse": 0.2, "sleep.fragment": 2}
    vary = {"sleep.replays": [3], "sleep.reverse": [0.3]}
    experiment = scaffold.prepare("srtt", vary, model=model, settings=given, subjects=1)
    asleep, awake = (entry.job.settings for entry in experiment.entries)
    assert (asleep.dt_ms, asleep.hippocampus.context) == ("auto", 2)
    night = asleep.sleep
    assert (night.compression, night.fragment, night.reverse, night.replays) == (10, 2, 0.3, 3)
    assert awake.sleep.replays == 0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff[sleep]\r\ncompression = 40\r\nreplays = 2000\r\n",
        "sleep.compression = 40.0\nsleep.replays = 2_000",
        '"sleep.compression" = "40"\n"sleep.replays" = 2e3  # mine',
        "sleep = { compression = 40, replays = 2000.0 }",
    ],
)
def test_a_model_file_however_it_is_saved(tmp_path, text):
    (path := tmp_path / "Model.TOML").write_bytes(text.encode())
    night = settings_for("nrt", read_model(path)).sleep
    assert (night.compression, night.replays) == (40, 2000)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_printed_settings_are_the_defaults(command, tmp_path, protocol):
    _, printed, _ = command("settings", protocol)
    (path := tmp_path / "all.toml").write_text(printed, encoding="utf-8")
    assert "paper's" in printed
    for learner in ("spiking", "rnn"):
        assert settings_for(
            protocol, without(read_model(path), "provenance."), learner
        ) == settings_for(protocol, {}, learner)


@pytest.mark.parametrize("name", named_models())
def test_named_models_change_something(name):
    assert settings_for("srtt", read_model(name)) != settings_for("srtt")


def test_a_drawn_setting_differs_by_subject_and_not_by_condition():
    settings = {"stdp.a_plus": "lognormal(0.005, 0.3)", "sleep.replays": 10}
    drawn = scaffold.run("mirror", settings=settings, workers=1).dataset["stdp.a_plus"]
    assert (drawn == drawn.sel(condition="wake")).all()
    assert len(set(drawn.values.ravel())) == 22
    assert drawn.median() == pytest.approx(0.005, rel=0.25)


KEYS = st.sampled_from([*settings_for("mirror").by_key, "", "task", "a.b", "brian2.constants.x"])
VALUES = st.one_of(
    st.text("0123456789.,:-+e []()\"'é", max_size=8),
    st.floats().map(str),
    st.integers(-2, 70).map(str),
    st.sampled_from(
        ["true", "lin:1:9:3", "log:1:1e400:2", "uniform(1, 9)", "choice()", "\0", "1,2"]
    ),
)


@given(st.dictionaries(KEYS, VALUES, max_size=2), st.dictionaries(KEYS, VALUES, max_size=1))
def test_any_setting_gives_jobs_or_a_clear_error(settings, vary):
    try:
        experiment = scaffold.prepare("mirror", vary, settings=settings, subjects=1)
    except InputError as error:
        assert len(str(error)) > 15
    else:
        assert experiment.entries


def test_brian2_times_become_milliseconds():
    from brian2 import ms, mV, second

    given = {"stdp.tau_plus_ms": 40 * ms, "task.interval_ms": 0.5 * second}
    experiment = scaffold.prepare("nrt", {"readout.tau_ms": [10, 20] * ms}, settings=given)
    values = experiment.entries[-1].job.settings.by_key
    assert [values[key] for key in (*given, "readout.tau_ms")] == [40, 500, 20]
    assert scaffold.Tempotron([1.0], tau_ms=10 * ms).tau_ms == 10
    for key, value in {
        "readout.tau_ms": 4 * mV,
        "stdp.a_plus": 4 * ms,
        "brian2.constants.x": 4 * ms,
    }.items():
        with pytest.raises(InputError, match="wrong unit"):
            scaffold.prepare("nrt", settings={key: value})


def test_other_libraries_units_are_never_dropped():
    quantities = pytest.importorskip("quantities")
    with pytest.raises(InputError, match="wrong unit"):
        scaffold.prepare("nrt", settings={"stdp.tau_plus_ms": 0.04 * quantities.s})


@pytest.mark.parametrize("name", ["short nap", "sömn", 'a "b"'])
def test_a_condition_with_any_name_and_its_own_file_round_trips(tmp_path, caplog, name):
    short, long = tmp_path / "short.txt", tmp_path / "long.txt"
    short.write_text("ABC" * 100)
    long.write_text("ABCB" * 600)
    settings = {"task.file": short, f"conditions.{name}.task.file": long}
    choices = {"learners": ["counts"], "conditions": ["wake", name], "subjects": 1}
    first = scaffold.run("sequence", settings=settings, out=tmp_path / "run", **choices)
    assert first.summary.trials_to_criterion.iloc[-1] == 200  # a default that follows the file
    assert scaffold.run("sequence", model=tmp_path / "run/settings.toml").summary.equals(
        first.summary
    )
    assert "has changed" not in caplog.text
    long.write_text("ABC" * 600)
    saved = (tmp_path / "run/settings.toml").read_text("utf-8")
    (tmp_path / "old.toml").write_text(saved.replace(scaffold.__version__, "0.1.5"), "utf-8")
    scaffold.prepare("sequence", model=tmp_path / "old.toml")
    assert "long.txt has changed" in caplog.text
    assert "saved by release 0.1.5" in caplog.text


@pytest.mark.parametrize("key", ["record.subjects=13", "record.events=1000000"])
def test_recordings_that_would_not_fit_are_refused(command, monkeypatch, key):
    monkeypatch.setattr("scaffold.core.machine.memory_limit", lambda: 3e9)
    status, _, error = command("run", "srtt", "--set", key)
    assert (status, "record.*" in error) == (2, True)
