"""Fits of a learner whose measures are known functions of its settings."""

import os
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.stats import power_divergence

import scaffold
from scaffold import InputError
from scaffold.core.settings.ranges import Range
from scaffold.fitting.report import ranges_table
from scaffold.fitting.targets import GroupResults, read_targets

from helpers import start, wait_for_a_job

RANGES = {"formula.a": "log:1:100", "formula.b": "log:1:100"}
HEADER = "condition,phase,measure,value,n,se\n"
COMMAND = "fit nrt --learner counts --range counts.memory=lin:0.1:1 --subjects 3 --no-figures"


class Formula(scaffold.Learner):
    a: float = scaffold.setting(1.0, "One factor", gt=0)
    b: float = scaffold.setting(1.0, "Another", gt=0)
    k: int = scaffold.setting(1, "A whole number")
    noise: float = scaffold.setting(0.0, "SD between subjects")

    def learn(self, schedule, settings, subject):
        a = self.a + self.noise * subject.rng("noise").normal()
        values = {"one": a, "product": self.a * self.b, "whole": self.k, "square": a**2}
        columns = [{name: np.full(20, value) for name, value in values.items()}]
        return scaffold.Record([np.zeros((20, 2))], True, columns)

    def check(self, schedule, settings):
        if self.a > 90 * self.b:
            raise InputError("a is too large for b")


class Reporting(scaffold.Task):
    def schedule(self, rng):
        return scaffold.Schedule("ab", [scaffold.Wake(np.zeros((20, 2), int))], cue=1)

    def measure(self, trials, probes):
        own = {name: trials[name][0] for name in ("one", "product", "whole", "square")}
        return super().measure(trials, probes) | own


def fit(ranges, values, error=0.05, **choices):
    rows = [("wake", "training", name, value, error * value) for name, value in values.items()]
    target = pd.DataFrame(rows, columns=["condition", "phase", "measure", "value", "se"])
    usual = {"learners": [Formula], "subjects": 1, "workers": 1, "out": False}
    return scaffold.fit(Reporting, ranges, target=target, **usual | choices)


def test_two_settings_are_recovered_with_the_range_that_the_errors_allow():
    found = fit(RANGES, {"one": 7, "product": 210})
    assert found.best == pytest.approx({"formula.a": 7, "formula.b": 30}, rel=0.05)
    assert list(found.ranges.verdict) == ["pinned down"] * 2
    a = found.ranges.iloc[0]
    assert (a.low, a.high) == pytest.approx((7 - 1.96 * 0.35, 7 + 1.96 * 0.35), abs=0.25)
    assert len(found.points) <= 200


def test_a_trade_off_is_named():
    found = fit(RANGES, {"product": 100})
    assert "formula.a trades off with formula.b" in str(found)
    assert found.ranges.high[0] > 10 * found.ranges.low[0]


def test_a_setting_that_the_data_ignore_and_one_beyond_its_range():
    found = fit({"formula.b": "log:1:100", "formula.k": "lin:1:6"}, {"whole": 9}, budget=60)
    assert found.best["formula.k"] == 6
    assert list(found.ranges.verdict) == ["not pinned down", "at an end of its range"]
    assert "misses the targets" in str(found)


def test_a_centre_and_a_spread(tmp_path):
    drawn = {"settings": {"formula.a": "lognormal(1, 1)"}, "subjects": 5}
    hidden = drawn | {"settings": {"formula.a": "lognormal(4, 0.5)"}}
    means = scaffold.run(Reporting, learners=[Formula], **hidden).summary[["one", "square"]].mean()
    ranges = {"formula.a.centre": "log:1:10", "formula.a.spread": "lin:0:1"}
    found = fit(ranges, dict(means), 0.01, out=tmp_path, **drawn)
    assert list(found.best.values()) == pytest.approx([4, 0.5], rel=0.1)
    assert tomllib.loads((tmp_path / "best.toml").read_text()) == {
        "formula": {"a": "lognormal({}, {})".format(*found.best.values())},
        "run": {"learners": ["formula"], "subjects": 5},
    }


def test_the_scores_are_those_of_runs_with_best_toml(tmp_path):
    choices = {"settings": {"formula.noise": "1"}, "subjects": 3, "budget": 20, "out": tmp_path}
    found = fit({"formula.a": "log:1:1000"}, {"one": 7}, **choices)
    for seed, column in enumerate(["model", "new_seed_model"]):
        run = scaffold.run(Reporting, learners=[Formula], model=tmp_path / "best.toml", seed=seed)
        assert found.scores[column].item() == pytest.approx(run.summary.one.mean())
    assert found.scores.model.item() != found.scores.new_seed_model.item()
    assert "too large for b" in found.points.query("`formula.a` > 90").error.iloc[0]
    assert str(saved := scaffold.Fit.read(tmp_path)) == str(found)
    assert len(scaffold.plots.save_figures(saved, tmp_path / "figures")) == 2


def test_a_share_is_scored_by_its_likelihood_without_early_solvers():
    target = {"condition": "sleep", "phase": "retest", "measure": "insight", "value": 13 / 22}
    objective = GroupResults(read_targets(pd.DataFrame([target | {"n": 22}])), 6)
    rows = pd.DataFrame({"insight": [1, 1, 1, 0, 0, 0], "early_solver": [1, 1, 0, 0, 0, 0]})
    rows = rows.assign(condition="sleep", phase="retest", trials_to_criterion=np.nan)
    known = power_divergence([13, 9], [5.5, 16.5], lambda_="log-likelihood").statistic
    assert objective.score(rows).loss == pytest.approx(known)
    assert "solved it in training" in objective.score(rows[:3]).error


def test_reaction_times_recover_a_memory_on_participants_left_out(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for person in "abc":
        counts, before = np.zeros((3, 3)), 0
        for item in rng.integers(3, size=300):
            chance = (counts[before, item] + 1) / (counts[before].sum() + 3)
            counts[before] *= 0.6
            counts[before, item] += 1
            # The one who is left out would pull the fit elsewhere.
            slope = 0 if person == "c" else 1
            rows.append((person, item, np.exp(rng.normal(-slope * chance, 0.02))))
            before = item
    pd.DataFrame(rows, columns=["who", "item", "rt"]).to_csv(tmp_path / "log.csv", index=False)
    task = {"file": tmp_path / "log.csv", "column": "item", "participant": "who", "rt": "rt"}
    choices = {"learners": ["counts"], "settings": {"task": task, "counts.order": 1}, "workers": 1}
    found = scaffold.fit(
        "sequence", {"counts.memory": "lin:0.1:1"}, budget=24, out=False, **choices
    )
    assert found.best["counts.memory"] == pytest.approx(0.6, abs=0.06)
    assert list(found.scores.left_out) == [False, False, True]
    assert found.points.loss.min() == pytest.approx(-found.scores.added_r2[:2].mean())
    assert found.scores.added_r2[2] < 0.05


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_killed_fit_resumes_to_the_same_files(command, tmp_path):
    (tmp_path / "t.csv").write_text(f"{HEADER}wake,retest,surprise,1.5,,0.01\n")
    arguments = f"{COMMAND} --target t.csv --budget 40 --workers 1 --out"
    process = start("scaffold", f"{arguments} broken")
    wait_for_a_job(tmp_path / "broken")
    process.kill()
    process.wait()
    assert not (tmp_path / "broken/best.toml").exists()
    assert "Resuming" in command(*arguments.split(), "broken")[2]
    assert command(*arguments.split(), "whole")[0] == 0
    for name in ("best.toml", "points.csv"):
        assert (tmp_path / "broken" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_dask_gives_the_same():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    arguments = ({"formula.a": "log:1:50"}, {"one": 7})
    with distributed.LocalCluster(n_workers=1, **local) as cluster:
        there = fit(*arguments, budget=20, scheduler=cluster)
    assert there.points.equals(fit(*arguments, budget=20).points)


def test_nothing_in_a_folder_is_lost(tmp_path):
    ranges, choices = {"formula.a": "log:1:50"}, {"budget": 20, "out": tmp_path}
    fit(ranges, {"one": 7}, **choices)
    with pytest.raises(InputError, match="holds a fit with other"):
        fit(ranges, {"one": 8}, **choices)
    with pytest.raises(InputError, match="holds a fit"):
        scaffold.run(Reporting, learners=[Formula], out=tmp_path)
    (tmp_path / "best.toml").write_text("# mine")
    with pytest.raises(InputError, match=r"best\.toml, which you wrote or changed"):
        fit(ranges, {"one": 7}, overwrite=True, **choices)
    assert (tmp_path / "best.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    ("row", "more", "message"),
    [
        ("wake,retest,acuracy,0.5,,0.1", "", "Did you mean 'accuracy'"),
        ("wake,retest,,0.5,,0.1", "", "has no measure"),
        ("wake,test,accuracy,0.5,,0.1", "", "Did you mean 'retest'"),
        ("awake,retest,accuracy,0.5,,0.1", "", "Did you mean 'wake'"),
        ("wake,retest,accuracy,0.5,22,", "", "give se"),
        ("wake,retest,reached,59,22,", "", "from 0 to 1"),
        ("wake,retest,reached,59%,22,", "", "no plain number"),
        ("wake,retest,reached,0.5,22,0.1", "", "not both"),
        ("wake,retest,accuracy,0.5,,0", "", "above 0"),
        ("wake,retest,reached,0.5,22,", "--range counts.order=lin:3:3", "is empty"),
        ("wake,retest,reached,0.5,22,", "--range stdp.a_plus=lin:0:1", "means nothing"),
        ("wake,retest,reached,0.5,22,", "--condition sleep", "name the conditions"),
        ("wake,retest,reached,0.5,22,", "--learner ngram", "one learner"),
        ("wake,retest,reached,0.5,22,", "--budget 3", "give 20 to"),
    ],
)
def test_a_bad_fit_is_refused_before_any_work(command, tmp_path, row, more, message):
    (tmp_path / "t.csv").write_text(f"{HEADER}{row}\n")
    status, _, error = command(*COMMAND.split(), "--target", "t.csv", *more.split())
    assert (status, [path.name for path in tmp_path.iterdir()]) == (2, ["t.csv"])
    assert message in error


@pytest.mark.parametrize(
    ("rows", "extra", "message"),
    [
        ([("accuracy", 0.3, 0.05)], {"weight": 3}, "would not be used"),
        ([("accuracy", 0.3, 0.05)] * 2, {}, "count twice"),
        ([("accuracy", 59, 5)], {}, "as proportions"),
        ([("completion_lag_1", 0.59, 5)], {}, "as proportions"),
        ([("surprise", -1, 0.1)], {}, "cannot be -1"),
        ([("trials_to_criterion", 900, 10)], {}, "beyond the end"),
    ],
)
def test_a_target_that_cannot_be_meant_is_refused(rows, extra, message):
    target = pd.DataFrame(rows, columns=["measure", "value", "se"])
    target = target.assign(condition="sleep", phase="retest", **extra)
    with pytest.raises(InputError, match=message):
        ranges = {"counts.memory": "lin:0.5:1"}
        scaffold.fit("mirror", ranges, target=target, learners=["counts"], out=False)


@pytest.mark.parametrize(
    ("tried", "verdict"), [(51, "pinned down"), (60, "too few points to tell")]
)
def test_one_whole_number_is_pinned_down_only_by_its_neighbours(tried, verdict):
    points = pd.DataFrame({"n": [49, 50, tried], "loss": [9, 0, 9]}).eval("near_best = loss == 0")
    assert ranges_table(points, {"n": Range(0, 100, False, True)}).verdict.item() == verdict
