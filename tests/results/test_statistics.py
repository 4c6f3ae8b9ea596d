"""Statistics and calibration, against calculations by hand."""

import numpy as np
import pandas as pd
import pytest

from scaffold import statistics
from scaffold.core.calibration import calibrated_surprise, even_belief


def summary(reached=(np.nan,), accuracy=0.5, condition="sleep", trials=300):
    labels = {"learner": "spiking", "condition": condition, "subject": range(len(reached))}
    measures = {"accuracy": accuracy, "trials_to_criterion": reached, "trials": trials}
    return pd.DataFrame(labels | {"phase": "retest"} | measures)


@pytest.mark.parametrize(
    ("reached", "median"),
    [([20, 30, np.nan], "30"), ([20, np.nan, np.nan], "not reached"), ([np.nan], "not reached")],
)
def test_subjects_that_never_learn_stay_in_the_median(reached, median):
    assert statistics.overview(summary(reached))["median trials"].item() == median


def test_kaplan_meier():
    rows = summary([10, np.nan, 30, np.nan], trials=[50, 20, 50, 50])
    trials, share = statistics.kaplan_meier(rows)
    assert dict(zip(trials, share, strict=True)) == {10: 0.25, 20: 0.25, 30: 0.625, 50: 0.625}
    assert statistics.median_trials(rows) == 30


def test_the_interval_nears_the_normal_one():
    sample = np.random.default_rng(0).normal(size=400)
    expected = sample.mean() + np.array([-1.96, 1.96]) * sample.std() / 20
    assert statistics.interval(sample) == pytest.approx(expected, abs=0.01)


def test_the_effect_is_paired_by_subject():
    wake = np.array([0.1, 0.7, 0.4])
    both = [summary([20] * 3, wake + 0.2), summary([20] * 3, wake, "wake")[::-1]]
    effect = statistics.paired_effect(pd.concat(both))
    assert effect[["mean", "low", "high"]].to_numpy() == pytest.approx(0.2)


@pytest.mark.parametrize(("right", "bits"), [(0.5, 1), (0.88, 0.53), (1, 0)])
def test_calibrated_surprise_nears_the_entropy(right, bits):
    targets = (np.random.default_rng(0).random(20_000) > right).astype(np.int16)
    scores = np.tile(np.float32([1, 0]), (len(targets), 1))
    surprise = calibrated_surprise(scores, targets, even_belief())
    assert surprise.mean() == pytest.approx(bits, abs=0.02)


def test_calibration_uses_the_past_alone():
    rng = np.random.default_rng(0)
    scores, targets = rng.random((50, 3), np.float32), rng.integers(3, size=50, dtype=np.int16)
    chances = []
    for targets[20] in range(3):
        chances.append(2.0 ** -calibrated_surprise(scores, targets, even_belief())[20])
    assert sum(chances) == pytest.approx(1)


def test_a_share_of_none_or_all_has_a_binomial_interval():
    # Wilson's bound for 0 of n is z² / (n + z²).
    bound = 1.959964**2 / (22 + 1.959964**2)
    both = pd.concat([summary([20] * 22), summary([np.nan] * 22, condition="wake")])
    limits = statistics.means(both, "reached")[["low", "high"]].to_numpy()
    assert limits == pytest.approx(np.array([[1 - bound, 1], [0, bound]]), abs=1e-6)
    none = statistics.paired_effect(both.assign(trials_to_criterion=np.nan), "reached")
    assert (none.low.item(), none.high.item()) == pytest.approx((-bound, bound), abs=1e-6)


def test_early_solvers_are_left_out_of_the_retest():
    rows = summary([20, 90, np.nan]).assign(early_solver=[1, 0, 0], insight=[1, 1, 0])
    assert statistics.means(rows, "insight")["mean"].item() == 0.5
    assert statistics.overview(rows)["with insight"].item() == "1/2"
