"""The stimuli, against the facts published about them."""

from itertools import product

import numpy as np
import pytest

from scaffold.core.schedule import Sleep, Wake
from scaffold.tasks.mirror import Mirror, NumberReduction, reduce_digits
from scaffold.tasks.srtt import Srtt, SrttTransfer


def draw(task):
    return task.schedule(np.random.default_rng(0))


def test_wagners_example():
    digits = np.array([["149".index(digit) for digit in "11449494"]])
    assert "".join("149"[response] for response in reduce_digits(digits)[0]) == "1914419"


def test_counts_of_mirrored_strings():
    responses = NumberReduction().episodes()
    assert len(responses) == 243
    assert len(np.unique(responses, axis=0)) == 81
    assert len(np.unique(responses[:, 1:], axis=0)) == 27


@pytest.mark.parametrize("task", [NumberReduction(), Mirror(), Mirror(alphabet=5, length=8)])
def test_held_out_mirrors_are_never_trained_on(task):
    training, probe, retest, _ = draw(task.model_copy(update={"retest": 20_000})).awake
    trained, held, retested = (
        {tuple(episode[-task.half :]) for episode in phase.items}
        for phase in (training, probe, retest)
    )
    assert len(held) == 6
    assert not held & trained
    assert len(retested) == len(task.tokens) ** task.half
    halves = retest.items[:, -2 * task.half :]
    np.testing.assert_array_equal(halves, halves[:, ::-1])


def test_any_chain_of_phases():
    schedule = draw(Mirror(chain="10 sleep sleep 20 retest sleep 5", held_out=0))
    lengths = [len(p.items) if isinstance(p, Wake) else p for p in schedule.phases]
    assert lengths == [10, Sleep(), Sleep(), 20, 300, Sleep(), 5]
    assert schedule.names == ["training", "retest", "retest-2", "retest-3"]


@pytest.mark.parametrize(("rule", "communities", "members"), [("xor", 2, 3), ("both-same", 3, 4)])
def test_every_visit_follows_the_direction_rule(rule, communities, members):
    task = Srtt(rule=rule, communities=communities, members=members)
    visits = np.concatenate([phase.items for phase in draw(task).awake]).reshape(-1, members + 1)
    assert (visits[:, 0] == communities * members).all()
    rings = visits[:, 1] // members
    for n in range(2, len(visits)):
        same = sum(rings[n - 2 : n] == rings[n])
        step = 1 if (same == 1 if rule == "xor" else same < 2) else -1
        assert (visits[n, 1:] // members == rings[n]).all()
        assert (np.diff(visits[n, 1:]) % members == step % members).all()


def test_published_ceilings():
    ceilings = [Srtt().ceiling(environment) for environment in ("all", "source", "novel")]
    assert ceilings == pytest.approx([0.7917, 0.8125, 0.875], abs=1e-4)


def test_transfer_changes_the_entries_only_in_the_last_phase():
    schedule = draw(SrttTransfer())
    entries = [
        "".join(sorted({schedule.tokens[item] for item in p.items[p.labels["position"] == 1]}))
        for p in schedule.awake
    ]
    assert entries == ["ABDE", "ABDE", "CF"]


def test_learners_that_read_further_read_the_same_stream():
    short, long = (
        np.concatenate([phase.items for phase in draw(task).awake])
        for task in (Srtt(), Srtt(training=40_000, retest=200_000))
    )
    np.testing.assert_array_equal(short, long[: len(short)])


@pytest.mark.parametrize(("before", "errors"), list(product([0, 7], [0, 1, 2])))
def test_criterion_is_19_of_20(before, errors):
    correct = np.array([False] * before + [True] * 10 + [False] * errors + [True] * (10 - errors))
    trials = {"correct": correct, "surprise": np.zeros(len(correct))}
    expected = {0: before + 20 - bool(before), 1: before + 20, 2: np.nan}[errors]
    np.testing.assert_equal(Mirror().measure(trials, {})["trials_to_criterion"], expected)
