"""The model's main results, and what keeps them honest."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaffold
from scaffold import Probe, Schedule, Sleep, Wake
from scaffold.builtin import LEARNERS

from helpers import learn

CONTROLS = ["wake", "uncompressed", "shuffled"]


@pytest.fixture(scope="module")
def nrt():
    return scaffold.run("nrt", conditions=["sleep", *CONTROLS], engine="fast", workers=1)


def test_sleep_gives_insight(nrt):
    trials = nrt.dataset.trials_to_criterion.sel(learner="spiking", phase="retest")
    assert trials.sel(condition="sleep").count() >= 21
    assert trials.sel(condition="sleep").fillna(np.inf).median() <= 35
    assert (trials.sel(condition=CONTROLS).count("subject") <= 2).all()


@pytest.mark.parametrize("lag", [1, 3, 5])
def test_sleep_completes_mirrors_that_it_never_replayed(nrt, lag):
    completion = nrt.dataset[f"completion_lag_{lag}"].sel(condition="sleep").median("subject")
    assert completion.sel(phase="training") <= 0.05
    assert completion.sel(phase="retest") >= 0.95


def test_conditions_differ_only_from_the_night_on(nrt):
    asleep, *others = (nrt.trials("spiking", name, "training") for name in ["sleep", *CONTROLS])
    assert all(asleep.equals(other) for other in others)


def test_sleep_adds_the_direction_rule():
    result = scaffold.run("srtt", subjects=1, engine="fast", workers=1)
    asleep, awake = result.summary.query("phase == 'retest'").itertuples()
    assert asleep.accuracy_position_2 >= 0.95
    assert awake.accuracy_position_2 <= 0.6
    for row in (asleep, awake):
        assert min(row.accuracy_position_0, row.accuracy_position_3) >= 0.98


def test_a_subject_is_the_same_in_any_cohort_and_on_any_workers(nrt):
    few = scaffold.run("nrt", subjects=3, engine="fast", workers=4).summary
    among_many = nrt.summary.query("subject < 3 and condition in ['sleep', 'wake']")
    pd.testing.assert_frame_equal(few, among_many.reset_index(drop=True))


def scores(learner, phases, cue=None, changes=None):
    chosen = {"sleep.replays": 500, "hippocampus.context": 1, "replay.span": 3}
    return learn(learner, Schedule("abcde", phases, cue), chosen | (changes or {})).scores


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("cue", [None, 3])
def test_later_tokens_change_no_earlier_prediction(learner, cue):
    rng = np.random.default_rng(0)
    before, after = rng.integers(3, size=(2, 200, 4) if cue else (2, 200))
    changed = after.copy()
    changed[101:] = rng.integers(5, size=changed[101:].shape)
    changed.reshape(200, -1)[100, -1] = 4  # the answer to trial 100 itself
    one, other = (scores(learner, [Wake(before), Sleep(), Wake(x)], cue) for x in (after, changed))
    np.testing.assert_array_equal(one[0], other[0])
    np.testing.assert_array_equal(one[1][:101], other[1][:101])
    assert not np.array_equal(one[1], other[1])


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("cue", [None, 3])
def test_probes_change_nothing(learner, cue):
    rng = np.random.default_rng(0)
    first, second = map(Wake, rng.integers(3, size=(2, 200, 4) if cue else (2, 200)))
    probe = Probe("test", rng.integers(5, size=(20, 4)))
    plain = scores(learner, [first, Sleep(), second], cue)
    probed = scores(learner, [first, probe, Sleep(), replace(probe), second], cue)
    np.testing.assert_array_equal(plain[1], probed[3])


def test_a_learner_gets_no_labels():
    def peeker(schedule, settings, subject):
        assert not any(phase.labels for phase in schedule.awake)
        shapes = [(len(phase.items), len(schedule.tokens)) for phase in schedule.awake]
        return scaffold.Record([np.zeros(shape) for shape in shapes])

    summary = scaffold.run("srtt", learners=[peeker], subjects=1, workers=1).summary
    assert summary.surprise.to_numpy() == pytest.approx(np.log2(7))


def last_night(settings, condition="sleep"):
    """The spikes of remembered cells in a night of 400 events without noise."""
    quiet = {"replay.failure": 0, "sleep.replays": 400, "record.events": 400}
    result = scaffold.run(
        "mirror", conditions=[condition], subjects=1, engine="fast", settings=quiet | settings
    )
    return result.spikes(condition).query("during == 'sleep' and not intrusion")


def test_reverse_replay_plays_the_last_item_first():
    spikes = last_night({"sleep.reverse": 0.25}).groupby("event")
    assert (spikes.slot.first() == 5).mean() == pytest.approx(0.25, abs=0.06)


def test_fragments_are_adjacent_items():
    slots = last_night({"sleep.fragment": 3, "stdp.a_plus": 0}).groupby("event").slot
    assert (slots.nunique() == 3).all()
    assert (slots.max() - slots.min() == 2).all()
    assert set(slots.min()) == {0, 1, 2, 3}


def test_cued_memories_replay_more_often():
    def odds(bias):
        spikes = last_night({"sleep.cued": "4", "sleep.cue_bias": bias, "task.training": 2000})
        share = (spikes.groupby("event")["item"].first() == "4").mean()
        return share / (1 - share)

    assert odds(5) / odds(1) == pytest.approx(5, rel=0.3)


def test_shuffling_keeps_each_slots_items_and_breaks_the_mirror():
    intact, shuffled = (
        last_night({}, name).groupby(["event", "slot"])["item"].first().unstack()
        for name in ("sleep", "shuffled")
    )
    assert (intact[0] == intact[5]).all()
    assert (shuffled[0] == shuffled[5]).mean() < 0.5
    assert all(sorted(intact[slot]) == sorted(shuffled[slot]) for slot in intact)


def test_shuffled_weights_are_the_learnt_ones_elsewhere():
    conditions = ["sleep", "shuffled-weights"]
    result = scaffold.run("mirror", conditions=conditions, subjects=1, engine="fast")
    learnt, shuffled = (result.weights(name, by="cell").values for name in conditions)
    np.testing.assert_array_equal(np.sort(learnt, None), np.sort(shuffled, None))
    assert abs(np.corrcoef(learnt.ravel(), shuffled.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize("cue", [None, 3])
@pytest.mark.parametrize(
    "change", [{"hippocampus.weight_sd": 0.15}, {"sleep.shuffle_weights": True}]
)
def test_cells_for_what_comes_later_change_nothing_earlier(cue, change):
    rng, change = (
        np.random.default_rng(0),
        change | {"stdp.a_plus": 0.05, "readout.review_rate": 0.1},
    )
    first, second = rng.integers(3, size=(2, 200, 4) if cue else (2, 200))
    plain = scores("spiking", [Wake(first), Sleep(), Wake(second)], cue, change)
    probe = Probe("new", rng.integers(5, size=(20, 4)))
    probed = scores("spiking", [Wake(first), probe, Sleep(), Wake(second)], cue, change)
    np.testing.assert_array_equal(plain, probed[::2])
    second = second.copy()
    second.reshape(200, -1)[100:, -1] = 4  # from the answer to trial 100 on
    changed = scores("spiking", [Wake(first), Sleep(), Wake(second)], cue, change)
    np.testing.assert_array_equal(plain[1][:101], changed[1][:101])


def test_the_decision_moves_to_the_completed_item(nrt):
    times = nrt.trial_table(phase="retest").groupby("condition").decision_ms.median()
    assert times["wake"] < 75 <= times["sleep"] < 87.5  # the seventh slot


def test_with_no_decision_window_sleep_still_helps_a_slow_readout():
    settings = {"readout.window": "whole", "readout.rate": 0.02, "task.retest": 600}
    result = scaffold.run("mirror", subjects=7, engine="fast", workers=1, settings=settings)
    trials = result.dataset.trials_to_criterion.sel(phase="retest").fillna(np.inf).median("subject")
    assert trials.sel(condition="wake") >= 3 * trials.sel(condition="sleep")


@pytest.mark.parametrize("cue", [None, 3])
@given(trial=st.integers(0, 39))
@settings(max_examples=8)
def test_review_cannot_leak_an_answer(cue, trial):
    items = np.random.default_rng(0).integers(3, size=(40, 4) if cue else 40)
    other = items.copy()
    other.reshape(40, -1)[trial, -1] += 1
    review = {"readout.review_rate": 0.5, "readout.window": "whole"}
    one, two = (scores("spiking", [Wake(each)], cue, review)[0] for each in (items, other))
    np.testing.assert_array_equal(one[: trial + 1], two[: trial + 1])
    assert not np.array_equal(one, scores("spiking", [Wake(items)], cue)[0])


def test_the_changelogs_two_settings_give_the_first_releases_predictions():
    folder = Path(__file__).parents[1] / "format-1/run"
    then = scaffold.load(folder)
    old_readout = {"readout.weight_mean": 0, "readout.review_rate": 0}
    now = scaffold.run(then.protocol, model=folder / "settings.toml", settings=old_readout)
    pd.testing.assert_frame_equal(now.trial_table(), then.trial_table())


def test_logic_on_numbers_is_read_as_brian2_reads_it():
    def weights(rule, k):
        settings = {"brian2.potentiation": rule, "brian2.constants.k": k, "sleep.replays": 50}
        return scaffold.run("nrt", subjects=1, engine="fast", settings=settings).weights()

    assert weights("w += a_plus * int(not k)", 2).equals(weights("w += a_plus * k", 0))
    for rule in ("w += int(k and lag < 10 * ms)", "w += k * int(lag == 2 * ms)"):
        with pytest.raises(scaffold.InputError):
            weights(rule, 2)
