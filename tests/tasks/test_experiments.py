"""A lab's own experiment: participants, sessions, breaks and reaction times."""

import numpy as np
import pandas as pd
import pytest

import scaffold
from scaffold import InputError, Schedule, Sleep, Wake, plots
from scaffold.builtin import LEARNERS

from helpers import learn

COLUMNS = {
    "task.column": "key",
    "task.participant": "who",
    "task.session": "day",
    "task.block": "block",
}
TIMES = {"task.rt": "rt", "task.correct": "correct"}
QUICK = {"sleep.replays": 200, "hippocampus.context": 0, "replay.span": 2}


@pytest.fixture
def log(tmp_path):
    """Three people, who are quicker at whichever key last followed the same key."""
    rng, rows = np.random.default_rng(0), []
    for who, days in {"007": 2, "=Ann": 1, "p3": 3}.items():
        followed, key = {}, "a"
        for trial in range(300 * days):
            last, key = key, rng.choice(list("abcd"))
            rt = 400 * np.exp(rng.normal(0, 0.1) - 0.2 * (followed.get(last) == key))
            followed[last] = key
            rows.append((who, trial // 300, trial // 50, key, round(rt), 1, "-1.50"))
    rows[5] = (*rows[5][:3], "", *rows[5][4:])
    table = pd.DataFrame(rows, columns=["who", "day", "block", "key", "rt", "correct", "condition"])
    table.to_csv(tmp_path / "log.csv", index=False)
    return {"task.file": tmp_path / "log.csv"} | COLUMNS


def test_each_participant_sleeps_between_their_own_sessions(log, caplog, tmp_path):
    learners = ["spiking", "counts"]
    result = scaffold.run(
        "sequence", learners=learners, settings=log | TIMES | QUICK, engine="fast"
    )
    days = result.summary.query("learner == 'counts' and condition == 'sleep'").groupby(
        "participant"
    )
    assert days.trials.agg(list).to_dict() == {"007": [299, 300], "=Ann": [300], "p3": [300] * 3}
    assert "after trial 300, 600 for p3" in caplog.text
    assert "no night for =Ann" in caplog.text
    drawn = {path.stem for path in plots.save_figures(result, tmp_path)}
    assert {"added-variance", "times", "errors", "overview"} <= drawn


def test_predictions_stand_beside_the_users_own_text(log, tmp_path):
    scaffold.run("sequence", learners=["counts"], settings=log, out=tmp_path / "out")
    scaffold.load(tmp_path / "out").save(tmp_path / "again")
    table = pd.read_csv(tmp_path / "again/predictions.csv", dtype=str, keep_default_na=False)
    assert table.condition.value_counts().to_dict() == {"sleep": 1800, "wake": 1800}
    assert set(table.who) == {"007", "'=Ann", "p3"}
    assert set(table.condition_in_file) == {"-1.50"}
    assert table.loc[5, ["predicted", "probability", "surprise"]].tolist() == [""] * 3
    firsts = table.groupby(["who", "condition"]).head(1)
    assert firsts[["probability", "surprise"]].astype(float).values.tolist() == [[0.25, 2]] * 6


def test_a_sweep_finds_the_learner_that_made_the_times(log, tmp_path):
    vary = {"counts.order": [0, 1, 2], "counts.memory": [0.1, 1]}
    choices = {"learners": ["counts"], "conditions": ["wake"], "settings": log | TIMES}
    scaffold.sweep("sequence", vary, out=tmp_path / "out", workers=2, **choices)
    table = pd.read_csv(tmp_path / "out/comparison.csv")
    assert list(table) == [*vary, "participant", "learner", "condition", "baseline_r2", "added_r2"]
    best = table.loc[table.groupby("participant").added_r2.idxmax()]
    assert best[list(vary)].values.tolist() == [[1, 0.1]] * 3


def test_no_night_is_made_up_and_no_participant_either(log):
    one_day = {key: value for key, value in log.items() if key != "task.session"}
    result = scaffold.run("sequence", learners=["counts"], settings=one_day)
    assert result.summary[["condition", "phase"]].drop_duplicates().values.tolist() == [
        ["wake", "training"]
    ]
    with pytest.raises(InputError, match="there are 3"):
        scaffold.prepare("sequence", settings=log, subjects=4)


def test_a_second_file_is_read_too(command, tmp_path):
    for name in "ab":
        (tmp_path / f"sub-{name}.txt").write_text(f"x y {name} " * 20)
    files = ["--file", "sub-a.txt", "--file", "sub-b.txt", "--participant", "sub"]
    assert (
        command("run", "sequence", *files, "--learner", "counts", "--no-figures", "--out", "o")[0]
        == 0
    )
    assert (
        command("run", "sequence", "--model", "o/settings.toml", "--no-figures", "--out", "p")[0]
        == 0
    )
    assert scaffold.load("p").summary.participant.tolist() == ["a", "b"]


FROZEN = {
    "spiking": {
        "readout.rate": 0,
        "hippocampus.context": 2,
        "replay.jitter_ms": 0,
        "replay.failure": 0,
    },
    "rnn": {"rnn.rate": 0, "rnn.start": "final"},
    "chunked-rnn": {"chunked.rate": 0, "chunked.rate_after_sleep": 0},
}


@pytest.mark.parametrize("learner", FROZEN)
def test_nothing_is_kept_in_mind_across_a_break(learner):
    first, one, other, last = np.random.default_rng(0).integers(3, size=(4, 40))

    def after(block):
        day = Wake(np.concatenate([block, last]), breaks=[40])
        schedule = Schedule("abc", [Wake(first, breaks=[0, 20]), Sleep(), day])
        return learn(learner, schedule, FROZEN[learner] | {"sleep.replays": 50}).scores[1][40:]

    np.testing.assert_array_equal(after(one), after(other))


@pytest.mark.parametrize("learner", LEARNERS)
def test_what_follows_a_break_cannot_be_learnt_from_what_came_before(learner):
    # Each bout is two tokens, and begins with the one on which the last ended.
    ends = np.random.default_rng(0).integers(3, size=1501)
    stream = np.column_stack([ends[:-1], ends[1:]]).ravel()
    chosen = {"sleep.replays": 3000, "rnn.replay": True, "rnn.rate": 0.01, "chunked.rate": 0.01}

    def accuracy(breaks):
        days = [Wake(stream[:2000], breaks=breaks(2000)), Wake(stream[2000:], breaks=breaks(1000))]
        scores = learn(learner, Schedule("abc", [days[0], Sleep(), days[1]]), chosen).scores[1]
        return (scores.argmax(axis=1) == stream[2000:])[::2].mean()

    assert accuracy(lambda length: range(0, length, 2)) < 0.42 < 0.6 < accuracy(lambda _: ())


def test_a_first_participant_with_no_night_does_not_speak_for_all(log, caplog):
    settings = log | TIMES | QUICK | {"task.where": ["who!=007"]}
    result = scaffold.sweep(
        "sequence", {"stdp.a_plus": [0.005, 0.05]}, settings=settings, out=False
    )
    assert "does nothing in sleep" not in caplog.text
    line = plots.curves(result, "added_r2").axes[0].lines[0]
    means = result.comparison.query("condition == 'sleep'").groupby("stdp.a_plus").added_r2.mean()
    np.testing.assert_allclose(line.get_ydata(), means)


def test_a_table_gives_what_its_file_gives(log, tmp_path, caplog):
    table = pd.read_csv(log["task.file"], dtype={"who": str})
    choices = {"learners": ["counts"], "workers": 1}
    from_file = scaffold.run("sequence", settings=log | TIMES, **choices)
    choices |= {"settings": COLUMNS | TIMES}
    result = scaffold.run("sequence", data=table.set_index("who"), out=tmp_path / "a", **choices)
    assert result.summary.equals(from_file.summary)
    assert result.predictions.surprise.equals(from_file.predictions.surprise)

    choices |= {"out": False, "conditions": ["sleep"]}
    swept = scaffold.sweep("sequence", {"counts.memory": [0.5, 0.95]}, data=table, **choices)
    usual = from_file.comparison.query("condition == 'sleep'").added_r2
    assert swept.comparison.added_r2[3:].tolist() == usual.tolist()
    ranges = {"counts.memory": "lin:0.1:1"}
    assert scaffold.fit("sequence", ranges, data=table, budget=20, **choices).about["inputs"][
        "data"
    ]

    table.loc[0, "rt"] += 1
    scaffold.prepare("sequence", model=tmp_path / "a/settings.toml", data=table)
    assert "data has changed since these settings were saved" in caplog.text


@pytest.mark.parametrize(
    ("protocol", "data", "settings", "message"),
    [
        ("nrt", pd.DataFrame({"key": [1]}), {}, "for the sequence protocol"),
        ("sequence", "log.csv", COLUMNS, "not str"),
        ("sequence", pd.DataFrame({"key": []}), COLUMNS, "at least one row"),
        ("sequence", pd.DataFrame({"key": [1]}), {}, "task.column must"),
        ("sequence", pd.DataFrame({"key": [1]}), COLUMNS | {"task.file": "a"}, "either data= or"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(protocol, data, settings, message):
    with pytest.raises(InputError, match=message):
        scaffold.prepare(protocol, data=data, settings=settings)


def test_reaction_times_get_the_model_that_suits_them(log):
    def values(settings, **choices):
        return scaffold.settings("sequence", settings=settings, **choices).value.drop(list(TIMES))

    assert values(log | TIMES).equals(values(log, model="spiking-people"))
    assert values(log | TIMES, model="spiking-sequence").equals(values(log))


def test_a_participant_without_a_score_is_named(log, caplog):
    table = pd.read_csv(log["task.file"], dtype={"who": str}).iloc[:650]
    result = scaffold.run("sequence", data=table, settings=COLUMNS | TIMES, learners=["counts"])
    assert "Participant =Ann gets no added_r2: there are 48 usable times" in caplog.text
    assert set(result.comparison.participant[result.comparison.added_r2.isna()]) == {"=Ann"}
