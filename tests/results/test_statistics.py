"""Statistics and calibration, against calculations by hand."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

import scaffold
from scaffold import InputError, Probe, Schedule, Sleep, Wake, statistics
from scaffold.core.calibration import calibrated_surprise, even_belief
from scaffold.core.scoring import mark
from scaffold.statistics.intervals import paired_interval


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


@pytest.mark.parametrize("subjects", [4, 8, 22])
def test_an_interval_covers_a_normal_mean_as_often_as_it_says(subjects):
    samples = np.random.default_rng(0).normal(size=(4000, subjects))
    low, high = np.transpose([statistics.interval(sample) for sample in samples])
    assert 0.935 < np.mean((low < 0) & (high > 0)) < 0.965
    assert (low[0], high[0]) == pytest.approx(
        scipy.stats.ttest_1samp(samples[0], 0).confidence_interval()
    )


@pytest.mark.parametrize("subjects", [1, 4, 22])
def test_an_interval_covers_any_share(subjects):
    counts, truth = np.arange(subjects + 1), np.linspace(0, 1, 201)[:, None]
    low, high = np.transpose([statistics.interval(np.arange(subjects) < k) for k in counts])
    chance = scipy.stats.binom.pmf(counts, subjects, truth)
    assert (chance * ((low <= truth) & (truth <= high))).sum(axis=1).min() >= 0.95


@given(st.lists(st.none() | st.integers(1, 300), min_size=1, max_size=9), st.integers(0, 50))
def test_the_median_is_the_ordinary_one_whatever_follows_the_criterion(reached, longer):
    rows = summary(np.array(reached, float))
    rows.loc[rows.trials_to_criterion.notna() & (rows.subject % 2 == 0), "trials"] += longer
    assert statistics.median_trials(rows) == np.median(rows.trials_to_criterion.fillna(np.inf))


def swept():
    """Two values of a setting, and another that is drawn for each subject."""
    parts = [
        summary([20] * 3, np.array([0.2, 0.5, 0.6]) * rate, name).assign(
            **{"readout.rate": rate, "stdp.a_plus": [1, 2, 2]}
        )
        for rate in (1, 0.5)
        for name in ("sleep", "wake")
    ]
    return pd.concat(parts)


@given(st.permutations(list(swept())))
def test_groups_are_found_by_name_in_any_order_of_columns(columns):
    rows = swept()[columns]
    rows.attrs["drawn"] = ["stdp.a_plus"]  # as a result's summary says
    assert statistics.cells(rows) == ["readout.rate", "learner", "condition", "phase"]
    assert statistics.paired_effect(rows).subjects.tolist() == [3, 3]
    alone = statistics.means(rows.query("condition == 'wake' and `readout.rate` == 0.5"))
    assert alone.iloc[0].equals(statistics.means(rows).iloc[-1])


def test_stacked_summaries_are_kept_apart_or_refused():
    for function in (statistics.means, statistics.paired_effect, statistics.criterion):
        with pytest.raises(InputError, match="stacked"):
            function(pd.concat([swept(), swept()]))
    named = pd.concat([swept().assign(run="a"), swept().assign(run="b")])
    assert statistics.paired_effect(named).subjects.tolist() == [3] * 4
    with pytest.raises(InputError, match="several groups"):
        statistics.kaplan_meier(swept())


def test_the_last_phase_is_found_in_sorted_rows():
    rows = pd.concat([summary(), summary().assign(phase="training")])
    assert statistics.last_phase(rows).phase.tolist() == ["retest"]


def test_a_test_between_subjects_says_if_they_are_the_same(caplog):
    statistics.log_rank(statistics.independent_groups(swept()))
    assert not caplog.text
    statistics.log_rank(swept())
    assert "have the same subjects" in caplog.text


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


def surprise_of_always_a(*phases):
    """By phase, for a learner whose scores always favour the first of two tokens."""
    schedule = Schedule("ab", phases)
    scores = [np.tile([1.0, 0], (len(schedule.targets(phase)), 1)) for phase in schedule.awake]
    return [trials["surprise"] for trials in mark(schedule, scaffold.Record(scores)).values()]


def test_calibration_goes_on_from_one_wake_phase_to_the_next():
    day = np.array([0, 0, 0, 1] * 5)
    (unbroken,) = surprise_of_always_a(Wake(np.tile(day, 2)))
    days = surprise_of_always_a(Wake(day), Sleep(), Wake(day))
    np.testing.assert_array_equal(np.concatenate(days), unbroken)


def test_each_run_of_a_probe_starts_from_the_days_calibration_and_leaves_no_trace():
    day, run = Wake(np.zeros(20, int)), np.array([1, 0, 1, 1])
    _, unprobed = surprise_of_always_a(day, Wake(run))
    _, probe, probed = surprise_of_always_a(day, Probe("p", [run, run]), Wake(run))
    np.testing.assert_array_equal([*np.split(probe, 2), probed], [unprobed] * 3)


def test_a_share_of_none_or_all_has_a_binomial_interval():
    bound = 1 - 0.025 ** (1 / 22)  # the share at which 0 of 22 has a chance of 2.5%
    both = pd.concat([summary([20] * 22), summary([np.nan] * 22, condition="wake")])
    limits = statistics.means(both, "reached")[["low", "high"]].to_numpy()
    assert limits == pytest.approx(np.array([[1 - bound, 1], [0, bound]]), abs=1e-6)
    none = statistics.paired_effect(both.assign(trials_to_criterion=np.nan), "reached")
    assert (none.low.item(), none.high.item()) == pytest.approx((-bound, bound), abs=1e-6)


def test_early_solvers_are_left_out_of_the_retest():
    rows = summary([20, 90, np.nan]).assign(early_solver=[1, 0, 0], insight=[1, 1, 0])
    assert statistics.means(rows, "insight")["mean"].item() == 0.5
    assert statistics.overview(rows)["with insight"].item() == "1/2"
    assert statistics.means(rows, "early_solver")["mean"].item() == pytest.approx(1 / 3)


def test_equal_accuracies_are_not_taken_for_shares():
    both = pd.concat([summary([20] * 3, [0.2, 0.4, 0.9], name) for name in ("sleep", "wake")])
    assert statistics.paired_effect(both)[["low", "high"]].to_numpy().tolist() == [[0, 0]]
    ceiling = pd.concat([summary([20] * 3, 1.0), summary([20] * 3, 0.4, "wake")])
    assert statistics.means(ceiling).low.tolist() == [1, 0.4]


def shares(*groups):
    parts = zip(groups, ("sleep", "wake"), strict=True)
    return pd.concat(summary([20] * k + [np.nan] * (n - k), condition=c) for (k, n), c in parts)


def test_fishers_tea_tasting():
    found = statistics.fisher(shares((3, 4), (1, 4))).iloc[0]
    assert found.p == pytest.approx(34 / 70)
    # As R's fisher.test prints them.
    assert (found.odds_ratio, found.low) == pytest.approx((6.408309, 0.2117329), rel=1e-3)
    with pytest.raises(InputError, match="not always 0 or 1"):
        statistics.fisher(shares((3, 4), (1, 4)), "accuracy")


def test_unpaired_shares_match_newcombes_example():
    found = statistics.unpaired_effect(shares((56, 70), (48, 80)), "reached").iloc[0]
    assert (found["mean"], found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_unpaired_means_are_welchs():
    # With no variance in one group, t is 2 / sqrt(1 / 3) on 2 degrees of freedom.
    both = pd.concat([summary([20] * 3, [2, 3, 4]), summary([20] * 5, 1, "wake")])
    found = statistics.unpaired_effect(both).iloc[0]
    assert (found.high, found.p) == pytest.approx((2 + 4.302653 / 3**0.5, 1 - (12 / 14) ** 0.5))


def test_log_rank():
    # At trials 10, 20 and 30, the first group has 2 of 4, 1 of 3 and 1 of 2 of those still trying.
    both = pd.concat([summary([10, 30]), summary([20, np.nan], condition="wake")])
    z = (2 - (1 / 2 + 1 / 3 + 1 / 2)) / (1 / 4 + 2 / 9 + 1 / 4) ** 0.5
    assert statistics.log_rank(both).z.item() == pytest.approx(z)
    assert statistics.log_rank(shares((0, 3), (0, 3))).p.isna().all()


def test_independent_groups_share_no_subject():
    rows = statistics.independent_groups(shares((3, 4), (1, 4)))
    assert rows.groupby("condition").subject.agg(list).tolist() == [[0, 2], [1, 3]]


def test_curves_show_median_trials_and_chance():
    choices = {"learners": ["counts"], "conditions": ["wake"], "subjects": 3, "out": False}
    result = scaffold.sweep("mirror", {"counts.order": [1, 5]}, **choices)
    last = result.summary.query("phase == 'retest' and `counts.order` == 5")
    line = scaffold.plots.curves(result, "median_trials").axes[0].lines[0]
    assert list(line.get_ydata()) == [np.inf, last.trials_to_criterion.median()]
    assert scaffold.plots.curves(result).axes[0].lines[-1].get_ydata()[0] == 1 / 3


@pytest.mark.parametrize(("gain", "loss"), [(0.25, 0.25), (0.45, 0.45), (0.46, 0.09)])
def test_the_interval_of_paired_shares_covers_the_truth(gain, loss):
    kinds, covered = np.array([[1.0, 0], [0, 1], [0, 0]]), 0
    for counts in ((g, lost, 30 - g - lost) for g in range(31) for lost in range(31 - g)):
        low, high = paired_interval(kinds.repeat(counts, axis=0), "reached")
        chance = scipy.stats.multinomial.pmf(counts, 30, [gain, loss, 1 - gain - loss])
        covered += chance * (low <= gain - loss <= high)
    assert 0.95 <= covered < 0.995


def test_groups_of_different_subjects_are_not_pooled():
    drawn = {"counts.memory": "choice(0.5,0.9)"}
    choices = {"learners": ["counts"], "conditions": ["wake"], "subjects": 6, "out": False}
    rows = scaffold.sweep("mirror", {"counts.order": [1, 5]}, settings=drawn, **choices).summary
    rows = rows.query("phase == 'retest' and (`counts.order` == 1) == (subject < 3)")
    from_file = pd.read_csv(io.StringIO(rows.to_csv(index=False)))
    named = rows.assign(run=np.where(rows.subject < 3, "a", "b")).drop(columns="counts.order")
    for table in (rows, rows[rows.columns[::-1]], from_file, named):
        assert statistics.means(table).subjects.tolist() == [3, 3]
