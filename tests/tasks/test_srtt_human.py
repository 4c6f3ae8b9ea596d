import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaffold
from scaffold.plots.srtt_human import FIGURES
from scaffold.tasks.srtt_human import BLOCK, Catch, SrttHuman

SEEDS = st.integers(0, 2**32)
TASKS = st.builds(SrttHuman, communities=st.integers(2, 4), members=st.integers(3, 8))
quick = settings(deadline=None, derandomize=True, max_examples=20)


def draw(task, seed=0):
    return task.schedule(np.random.default_rng(seed))


def test_the_phases_are_the_papers():
    schedule = draw(SrttHuman())
    assert schedule.names == ["training", "training.generation", "retest.generation", "retest"]
    training, _, _, retest = schedule.awake
    assert training.labels["catch_block"][::BLOCK].tolist() == [False] * 10 + [True] * 3
    assert retest.labels["catch_block"][::BLOCK].tolist() == [False, True]
    assert (len(training.items), len(retest.items)) == (2613, 402)
    for phase, entries in ((training, "ABDE"), (retest, "ABCDEF")):
        entered = phase.items[phase.labels["position"] == 1]
        assert {schedule.tokens[item] for item in entered} == set(entries)


@quick
@given(TASKS, SEEDS)
def test_catches_break_one_rule_each_and_nothing_else_is_altered(task, seed):
    training, _, _, retest = draw(task, seed).awake
    items = np.concatenate([training.items, retest.items])
    catch, position, block, catch_block = (
        np.concatenate([training.labels[name], retest.labels[name]])
        for name in ("catch", "position", "block", "catch_block")
    )
    lawful = task.visits(items[position == 1]).ravel()
    known = min(len(lawful), len(items))  # the stream may end on a hub
    np.testing.assert_array_equal(*(x[:known][catch[:known] == 0] for x in (items, lawful)))

    for time in np.flatnonzero(catch == Catch.HUB):
        assert position[time] == 0
        assert items[time] not in (task.hub, items[time - 1], items[time + 1])
    for time in np.flatnonzero(catch == Catch.COMMUNITY):
        assert position[time] >= 2
        assert items[time] // task.members not in (lawful[time] // task.members, task.communities)
    for time in np.flatnonzero((catch == Catch.DIRECTION) & (position == 2)):
        rest = slice(time, time + task.members - 1)
        np.testing.assert_array_equal(items[rest], lawful[rest][::-1])

    assert not catch[~catch_block].any()
    for number in np.unique(block[catch_block]):
        counts = np.bincount(catch[block == number])[1:]
        assert counts.tolist() == [3, 3, 3 * (task.members - 1)]


@quick
@given(TASKS, SEEDS)
def test_generation_cues(task, seed):
    _, first, second, _ = draw(task, seed).awake
    for probe, novel in ((first, 0), (second, 7)):
        labels, lengths = probe.labels, [len(run) for run in probe.items]
        assert set(lengths) == {11, 12, 13, 14, 15}
        assert sum(lengths) == (task.members + 1) * (24 + 4 * 60 + 46)  # alike for all subjects
        np.testing.assert_array_equal(np.flatnonzero(labels["asked"]), np.cumsum(lengths) - 1)
        for position in range(task.members + 1):
            asked = labels["asked"] & (labels["position"] == position)
            assert (asked.sum(), labels["novel"][asked].sum()) == (24, novel)
        items = np.concatenate(probe.items)
        np.testing.assert_array_equal(items == task.hub, labels["position"] == 0)
        entry = labels["position"] == 1
        np.testing.assert_array_equal(
            np.isin(items[entry], task.entries("novel")), labels["novel"][entry]
        )


def test_a_cue_settles_the_direction():
    probe = draw(SrttHuman()).awake[2]
    asked = probe.labels["position"][probe.labels["asked"]]
    for run in (run for run, position in zip(probe.items, asked, strict=True) if position == 2):
        here, last, before_last = run[[-2, -4, -8]] // 3
        clockwise = (here == last) != (here == before_last)
        assert (run[-1] - run[-2]) % 3 == (1 if clockwise else 2)


def test_measures_of_a_made_up_learner():
    task = SrttHuman()
    _, _, probe, retest = draw(task).awake
    labels = dict(retest.labels)
    # Position and block add to surprise, and neither must leak into the cost of a catch.
    surprise = labels["position"] + 10.0 * labels["catch"] + 100.0 * labels["catch_block"]
    trials = labels | {"correct": np.ones(402, bool), "surprise": surprise}
    test = dict(probe.labels)
    test["correct"] = test["asked"] & ~test["novel"] & (test["position"] != 2)
    measures = task.measure(trials, {"generation": test})
    costs = [measures[f"catch_cost_{kind}"] for kind in ("hub", "community", "direction")]
    assert costs == pytest.approx([10, 20, 30])
    by_position = [measures[f"generation_position_{position}"] for position in range(4)]
    assert by_position == pytest.approx([17 / 24, 17 / 24, 0, 17 / 24])
    assert measures["generation_familiar"] == pytest.approx(2 / 3)
    assert measures["generation_novel"] == 0


def test_the_ideal_observer_is_slowed_by_catches_and_every_figure_draws():
    task = {"task.training_blocks": 40}
    result = scaffold.run(
        "srtt-human", learners=["ngram"], conditions=["wake"], subjects=1, settings=task
    )
    training = result.summary.query("phase == 'training'").iloc[0]
    assert (training.filter(like="catch_cost") > 1).all()
    assert (training[[f"generation_position_{position}" for position in (0, 2, 3)]] == 1).all()
    for plot in FIGURES["srtt-human"].values():
        assert all(ax.has_data() for ax in plot(result).axes)
