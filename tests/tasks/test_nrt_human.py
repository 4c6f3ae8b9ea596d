"""Wagner's experiment."""

import numpy as np
import pytest

import scaffold
from scaffold import plots, statistics
from scaffold.tasks.nrt_human import NrtHuman

from helpers import indifferent


def measures(**first_right):
    """Of 100 trials in which each guess is wrong until the given trial, and then right."""
    trial, target = np.arange(1, 101), np.zeros(100, int)
    guesses = {
        f"guess_{n}": np.where(trial >= first_right.get(f"after_{n}", 999), 0, -1)
        for n in (2, 3, 4)
    }
    rest = {"target": target, "correct": target == 0, "surprise": target}
    found = NrtHuman().measure(guesses | rest, {})
    return [found[name] for name in ("insight", "trials_to_criterion", "responses_needed")]


def test_insight_is_19_of_the_last_20_at_any_one_point():
    assert measures(after_4=31, after_3=61) == [1, 49, 3]
    assert measures(after_2=83) == pytest.approx([0, np.nan, 7], nan_ok=True)


@pytest.fixture(scope="module")
def result():
    conditions = ["sleep", "wake", "untrained"]
    return scaffold.run("nrt-human", conditions=conditions, subjects=40, engine="fast", workers=1)


def test_sleep_gives_insight_only_after_training(result, tmp_path):
    shares = statistics.means(result.summary, "insight").query("phase == 'retest'")
    sleep, wake, untrained = shares["mean"]
    assert sleep > max(wake, untrained) + 0.15
    assert result.phases(condition="untrained") == ["retest"]
    assert tmp_path / "insight.png" in plots.save_figures(result, tmp_path)


def test_early_solvers_are_those_with_insight_in_training(result):
    trained = result.dataset.sel(condition="sleep")
    early = trained.early_solver.sel(phase="retest")
    np.testing.assert_array_equal(early, trained.insight.sel(phase="training"))
    assert early.sum() > 0


def test_all_groups_get_the_same_retest(result):
    episodes = [
        result.trials(condition=name, phase="retest").episode for name in ("wake", "untrained")
    ]
    np.testing.assert_array_equal(*episodes)


def test_any_learner_can_run_it():
    def clueless(schedule, settings, subject):
        return indifferent(schedule)

    result = scaffold.run(
        "nrt-human", learners=["ngram", clueless], conditions=["wake"], subjects=2
    )
    needed = result.summary.groupby("learner").responses_needed.agg(set)
    assert needed.to_dict() == {"clueless": {7}, "ngram": {2}}
    assert set(result.trial_table("clueless").guess_2) == {""}
