from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaffold
from scaffold.core.schedule import Sleep
from scaffold.plots import structure as plots
from scaffold.tasks import paradigms, saffran
from scaffold.tasks.alroumi import AlRoumi, column
from scaffold.tasks.barascud import Barascud, first_run
from scaffold.tasks.paradigms import COMPLEXITY, PATTERNS, Stretch
from scaffold.tasks.saffran import Kind, Saffran

from helpers import settings_for

RNGS = st.integers(0, 2**32).map(np.random.default_rng)
TASKS = [Saffran(), Barascud(), AlRoumi()]
quick = settings(deadline=None, derandomize=True, max_examples=25)


def draw(task, seed=0):
    schedule = task.schedule(np.random.default_rng(seed))
    return dict(zip(schedule.names, schedule.awake, strict=True))


def regular_stretches(phase):
    """Each trial's regular items."""
    items = np.hstack(phase.items)
    regular = phase.labels["stretch"] == Stretch.REGULAR
    starts = np.flatnonzero(phase.labels["element"] == 0)[1:]
    return [x[r] for x, r in zip(np.split(items, starts), np.split(regular, starts), strict=True)]


def observe(protocol, subjects=3):
    return scaffold.run(protocol, learners=["ngram"], conditions=["wake"], subjects=subjects)


@quick
@given(RNGS, st.integers(3, 6), st.integers(1, 45))
def test_words_come_equally_often_and_never_twice_running(rng, words, repeats):
    order = paradigms.word_order(rng, words, repeats)
    assert np.bincount(order).tolist() == [repeats] * words
    assert np.diff(order).all()


def test_a_saffran_trial_counts_each_words_repeats():
    trial = paradigms.saffran_trial(np.random.default_rng(0), repeats=4)
    for word in paradigms.NON_WORD_LANGUAGE:
        starts = np.flatnonzero((trial.tokens == word[:2]) & (trial.position == 0))
        assert ["".join(trial.tokens[start : start + 3]) for start in starts] == [word] * 4
        assert trial.repeat[starts].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("length", "repeats"), [(5, 7), (10, 3), (20, 3)])
def test_a_barascud_trial_is_orhans(length, repeats):
    rng = np.random.default_rng(0)
    cycle = paradigms.draw_cycle(rng, length).tolist()
    trial = paradigms.barascud_trial(rng, cycle)
    opening, regular, closing = (trial.tokens[trial.stretch == each].tolist() for each in Stretch)
    assert sorted(opening) == sorted(paradigms.TONES)
    assert regular == cycle * repeats
    assert sorted(closing) == sorted(set(cycle))


def test_an_alroumi_trial_is_orhans():
    for name, pattern in PATTERNS.items():
        trial = paradigms.alroumi_trial(np.random.default_rng(0), name)
        assert np.bincount(trial.stretch).tolist() == [16, 48, 16]
        assert "".join(trial.tokens[16:64]) == pattern * 3
        assert set(trial.tokens[:16]) <= set(paradigms.TONES)
        assert set(trial.tokens[64:]) == {"A", "B"}


def test_saffrans_test_items_have_their_transition_probabilities():
    phases = draw(Saffran(training=500))
    counts = np.zeros((12, 12))
    np.add.at(counts, (phases["training"].items[:-1], phases["training"].items[1:]), 1)
    transition = counts / counts.sum(axis=1, keepdims=True)
    test = phases["retest.words"]
    expected = {Kind.WORD: [1, 1], Kind.PART_WORD: [1 / 3, 1], Kind.NON_WORD: [0, 0]}
    for item, kind in zip(test.items, test.labels["kind"][::3], strict=True):
        assert transition[item[:-1], item[1:]] == pytest.approx(expected[kind], rel=0.2)
    assert set(paradigms.PART_WORDS) <= set(saffran.part_words())
    for run in regular_stretches(phases["retest.new"]):
        words = run.reshape(-1, 3)
        assert not transition[words[:, :2], words[:, 1:]].any()


@pytest.mark.parametrize("task", [Barascud(), AlRoumi()], ids=lambda task: task.name)
def test_familiar_material_has_been_met_and_new_material_has_not(task):
    phases = draw(task)
    met = {tuple(x) for name in ("training", "retest") for x in regular_stretches(phases[name])}
    assert {tuple(x) for x in regular_stretches(phases["retest.familiar"])} <= met
    assert met.isdisjoint(tuple(x) for x in regular_stretches(phases["retest.new"]))


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_subjects_get_phases_of_the_same_lengths_around_one_night(task):
    schedules = [task.schedule(np.random.default_rng(seed)) for seed in range(3)]
    lengths = [[len(each.targets(phase)) for phase in each.awake] for each in schedules]
    assert all(one == other for one, other in pairwise(lengths))
    assert sum(isinstance(phase, Sleep) for phase in schedules[0].phases) == 1


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("slower", [1, 2])
def test_slots_last_as_long_as_lerners_at_the_paradigms_own_pace(task, slower):
    settings = settings_for(task.name, {"task.interval_ms": slower * task.interval_ms})
    for state in (settings.sleep, settings.wake):
        assert settings.task.interval_ms / state.compression == pytest.approx(slower * 12.5)


def test_first_run():
    correct = np.array([[1, 1, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], [1, 1, 0, 1, 1, 0]], bool)
    assert first_run(correct, 3).tolist() == [6, 3, np.inf]


def made_up(task, correct, surprise):
    """The measures of a learner whose answers are functions of the labels."""
    trials = {
        name.removeprefix("retest."): {
            **phase.labels,
            "correct": correct(phase.labels),
            "surprise": surprise(phase.labels),
        }
        for name, phase in draw(task).items()
    }
    return task.measure(trials["retest"], trials)


@pytest.mark.parametrize(("detected", "delay"), [(3, 13), (2, np.nan)])
def test_missed_cycles_are_counted_and_not_dropped(detected, delay):
    def correct(labels):
        number = (np.cumsum(labels["element"] == 0) - 1) // 3  # among those of its length
        return (labels["repeat"] >= 1) & (number < detected)

    measures = made_up(Barascud(tests=5), correct, lambda labels: 1.0 * labels["stretch"])
    assert measures["detected_new_10"] == detected / 5
    assert measures["delay_new_10"] == pytest.approx(delay, nan_ok=True)
    assert measures["false_alarms"] == 0
    assert measures["contrast_new"] == 1


def test_the_slope_is_over_the_rated_patterns():
    complexity = np.array([COMPLEXITY.get(name, 1000) for name in PATTERNS])

    def surprise(labels):
        return np.where(labels["stretch"] == Stretch.REGULAR, complexity[labels["variant"]] / 4, 9)

    measures = made_up(AlRoumi(), lambda labels: labels["last_repeat"], surprise)
    assert measures["surprise_new_slope"] == pytest.approx(0.25)
    assert measures["contrast_familiar_slope"] == pytest.approx(-0.25)
    assert measures["contrast_new_pairs_alt1"] == 9 - 12 / 4


def test_the_ideal_observer_finds_saffrans_transition_probabilities():
    summary = observe("saffran").summary
    assert (summary.surprise_word < 0.1).all()
    np.testing.assert_allclose(summary.surprise_part_word, np.log2(3) / 2, atol=0.1)
    assert (summary.surprise_non_word > np.log2(12)).all()


def test_the_ideal_observer_detects_a_new_cycle_within_six_more_tones():
    summary = observe("barascud").summary
    for length in (5, 10, 20):
        assert summary[f"delay_new_{length}"].between(length + 1, length + 6).all()
        assert (summary[f"detected_new_{length}"] == 1).all()


def test_the_ideal_observers_surprise_rises_with_complexity():
    summary = observe("alroumi").summary
    assert (summary[["surprise_new_slope", "surprise_familiar_slope"]] > 0).all(axis=None)
    surprise = [summary[column("surprise", "new", name)].mean() for name in COMPLEXITY]
    assert np.corrcoef(surprise, list(COMPLEXITY.values()))[0, 1] > 0.7


def test_after_sleep_the_spiking_model_prefers_words_to_part_words():
    result = scaffold.run("saffran", conditions=["sleep"], subjects=3, engine="fast")
    retest = result.summary.query("phase == 'retest'")
    assert (retest.surprise_word < retest.surprise_part_word).all()


@pytest.mark.parametrize("protocol", plots.FIGURES)
def test_figures_of_one_subject(protocol):
    result = observe(protocol, subjects=1)
    for figure in (plot(result) for plot in plots.FIGURES[protocol].values()):
        assert all(ax.has_data() for ax in figure.axes)
