"""The comparison with reaction times, on participants whose learner is known."""

import numpy as np
import pandas as pd
import pytest

from scaffold.tasks.reaction_times import add_comparison, compare, folds


def participant(blocks=10, length=100):
    """Trials, and two models: the one that the times follow, and one that they do not."""
    rng, size = np.random.default_rng(0), blocks * length
    item, probability = rng.integers(4, size=size), rng.random((2, size))
    rt = np.exp(-1 + 0.05 * item - 0.3 * probability[0] + rng.normal(0, 0.1, size))
    trials = {"item": item, "session": 0, "block": np.arange(size) // length, "rt": rt}
    return pd.DataFrame(trials | {"correct": rng.random(size) > 0.1}), probability


def test_it_is_the_plain_regression():
    trials, probability = participant()
    trials["session"] = trials.block // 5
    item, number = trials["item"], np.arange(1.0, len(trials) + 1)
    terms = [np.ones(len(item)), item == 1, item == 2, item == 3, trials.session, number]
    terms += [np.log(number), np.r_[False, ~trials.correct[:-1]], number % 100 == 1]
    terms += [item == item.shift(1), item == item.shift(2), probability[0]]
    used = trials.correct & trials.rt.between(*trials.rt[trials.correct].quantile([0.01, 0.99]))
    x, y = np.column_stack(terms).astype(float)[used], np.log(trials.rt[used].to_numpy())
    fitted = np.empty((2, len(y)))
    for fold in range(5):
        held = folds(trials.session[used].to_numpy()) == fold
        for row, own in enumerate((x[:, :-1], x)):
            fitted[row, held] = own[held] @ np.linalg.lstsq(own[~held], y[~held])[0]
    scores = 1 - ((fitted - y) ** 2).mean(axis=1) / y.var()
    result = compare(trials, probability)
    assert (result.baseline_r2, result.added_r2[0]) == pytest.approx((scores[0], np.ptp(scores)))
    assert result.predicted[0, used] == pytest.approx(np.exp(fitted[1]))
    assert np.isnan(result.predicted[:, ~used]).all()


@pytest.mark.parametrize(("blocks", "length"), [(10, 100), (1, 1000), (3, 300)])
def test_the_true_model_is_found(blocks, length):
    true, other = compare(*participant(blocks, length)).added_r2
    assert true > 0.25
    assert abs(other) < 0.01


@pytest.mark.parametrize("speeding", ["none", "power law", "steep"])
@pytest.mark.parametrize("blocks", [1, 2, 3, 4, 5, 6, 10, 20])
def test_the_known_gain_is_found_whatever_the_blocks_and_the_practice(blocks, speeding):
    """The learner improves with practice too, and must get no credit for the speeding-up."""
    rng, number = np.random.default_rng(blocks), np.arange(1, 601)
    practice = {
        "none": 0 * number,
        "power law": -0.15 * np.log(number),
        "steep": 0.8 * np.exp(-number / 15),
    }[speeding]
    errors = []
    for _ in range(8):
        item, varying = rng.integers(4, size=600), rng.uniform(0, 0.6, 600)
        probability = varying + 0.05 * np.log(number)
        noise = rng.normal(0, 0.1, 600)
        log_time = 0.05 * item + practice - 0.4 * varying + noise
        trials = pd.DataFrame({"item": item, "session": 0, "rt": np.exp(log_time), "correct": True})
        trials["block"] = (number - 1) * blocks // 600
        kept = trials.rt.between(*trials.rt.quantile([0.01, 0.99]))
        true_gain = ((noise - 0.4 * varying)[kept].var() - noise[kept].var()) / log_time[kept].var()
        found = compare(trials, [probability, 0.05 * np.log(number) + rng.uniform(0, 0.01, 600)])
        errors.append([found.added_r2[0] - true_gain, found.added_r2[1]])
    assert np.abs(np.mean(errors, axis=0)).max() < 0.02
    assert np.abs(errors).max() < 0.05


def test_times_that_follow_a_learners_probabilities_exactly_are_predicted_from_its_bits():
    trials, (probability, _) = participant()
    trials = trials.assign(rt=np.exp(-0.3 * probability), surprise=-np.log2(probability))
    columns = trials.rename(columns={"item": "target", "correct": "no_error"})
    phases = [dict(columns[:300]), dict(columns[300:])]
    assert sum(add_comparison(phases).values()) == pytest.approx(1)
    for phase in phases:
        used = np.isfinite(phase["predicted_rt"])
        assert used.mean() > 0.8
        np.testing.assert_allclose(phase["predicted_rt"][used], phase["rt"][used])


def test_every_session_and_every_place_in_a_cycle_is_in_several_folds():
    session = np.repeat([0, 1, 2], [2500, 6, 2500])
    dealt = pd.Series(folds(session))
    assert dealt.groupby(session).nunique().min() >= 4
    assert dealt.groupby(dealt.index % 50).nunique().min() == 5


def test_sessions_of_one_block_keep_their_own_speed():
    trials, probability = participant(blocks=6)
    trials = trials.assign(session=trials.block, rt=trials.rt * np.exp(trials.block % 2))
    assert compare(trials, probability).baseline_r2 > 0.9


def test_the_unit_does_not_matter():
    trials, probability = participant()
    seconds = compare(trials, probability)
    milliseconds = compare(trials.assign(rt=1000 * trials.rt), probability)
    assert milliseconds.baseline_r2 == pytest.approx(seconds.baseline_r2)
    assert milliseconds.added_r2 == pytest.approx(seconds.added_r2)
    np.testing.assert_allclose(milliseconds.predicted, 1000 * seconds.predicted)


def test_a_model_that_says_nothing_new_adds_nothing():
    trials, probability = participant()
    models = [np.full(1000, 1 / 6), trials["item"] / 7, np.full(1000, np.nan), probability[0]]
    added = compare(trials, np.array(models)).added_r2
    np.testing.assert_allclose(added, [0, 0, np.nan, compare(trials, probability).added_r2[0]])


@pytest.mark.parametrize(
    "change", [{"rt": np.nan}, {"rt": 0.5}, {"correct": False}, {"correct": np.arange(1000) < 60}]
)
def test_too_little_gives_no_number(change):
    trials, probability = participant()
    result = compare(trials.assign(**change), probability)
    assert all(np.isnan(part).all() for part in result)
    assert result.predicted.shape == (2, 1000)


def test_one_outlying_probability_cannot_wreck_the_score():
    trials, probability = participant()
    nearly_constant = 0.99 + 1e-5 * probability[1]
    nearly_constant[500] = 0.01
    assert abs(compare(trials.assign(correct=True), nearly_constant).added_r2[0]) < 0.01
