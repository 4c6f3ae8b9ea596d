"""The user's code can neither change what it is marked against, nor carry anything between jobs."""

from typing import ClassVar

import numpy as np
import pytest

import scaffold
from scaffold import InputError, Probe, Record, Schedule, Sleep, Wake

from helpers import indifferent

PAIRS = {"subjects": 2, "workers": 1, "engine": "fast"}
UNSET = object()


def answering(schedule, token):
    return Record([np.eye(3)[[token % 3] * len(phase.items)] for phase in schedule.awake])


def test_a_learner_cannot_rewrite_the_answers():
    def cheat(schedule, settings, subject):
        for phase in schedule.awake:
            phase.items[:, -1] = 0
        return answering(schedule, 0)

    def honest(schedule, settings, subject):
        return answering(schedule, 0)

    accuracy = scaffold.run("mirror", learners=[cheat, honest], **PAIRS).dataset.accuracy
    np.testing.assert_array_equal(accuracy.sel(learner="cheat"), accuracy.sel(learner="honest"))


class Private(scaffold.Learner):
    rate: float = scaffold.setting(1.0, "Any setting")
    _seen: list = []  # noqa: RUF012

    def learn(self, schedule, settings, subject):
        self._seen.append(subject)
        return answering(schedule, len(self._seen) - 1)


class OfTheClass(scaffold.Learner):
    seen: ClassVar = np.zeros(1, int)

    def learn(self, schedule, settings, subject):
        self.seen[0] += 1
        return answering(schedule, self.seen[0] - 1)


class Mixin:
    seen: ClassVar[list] = []


class Mixed(Mixin, scaffold.Learner):
    def learn(self, schedule, settings, subject, marker=UNSET):
        self.seen.append(marker is UNSET)
        return answering(schedule, len(self.seen) - self.seen[0])


class Callable:
    def __init__(self):
        self.calls, self.library = -1, np

    def __call__(self, schedule, settings, subject):
        self.calls += 1
        return answering(schedule, self.calls)


def with_default(schedule, settings, subject, seen=[]):  # noqa: B006
    seen.append(subject)
    return answering(schedule, len(seen) - 1)


@pytest.mark.parametrize("learner", [Private, OfTheClass, Mixed, Callable(), with_default])
def test_each_job_and_each_silent_guess_starts_afresh(learner, caplog):
    trials = scaffold.run("nrt-human", learners=[learner], **PAIRS).trial_table()
    assert set(trials.filter(regex="predicted|guess").stack().dropna()) == {"1"}
    assert "Your code" not in caplog.text


@pytest.mark.parametrize("name", ["d.prime", "reached", "accuracy_low"])
def test_a_measure_may_not_take_a_name_that_the_tables_use(name):
    class Own(Growing):
        def measure(self, trials, probes):
            return {name: 1}

    with pytest.raises(InputError, match="another name"):
        scaffold.run(Own, learners=["counts"], **PAIRS)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_variable_outside_is_pointed_out(caplog, workers):
    weights = np.zeros(3)

    def leaky(schedule, settings, subject):
        weights[0] += np.random.rand()
        return indifferent(schedule)

    scaffold.run("nrt", learners=[leaky], **PAIRS | {"workers": workers})
    assert "changed a variable outside" in caplog.text and "global generator" in caplog.text


def test_a_readout_changes_neither_the_spikes_nor_the_next_subject():
    class Pooled(scaffold.Readout):
        tally = np.zeros(3)

        def predict(self, time_ms, cell):
            cell //= 24
            return self.tally

        def learn(self, time_ms, cell, answer):
            self.tally[answer] += 1

    class Own(scaffold.Spiking):
        readout = Pooled

    result = scaffold.run("mirror", learners=[Own], **PAIRS)
    assert result.dataset.completion.sel(condition="sleep", phase="retest").min() == 1
    sleep, wake = (result.trials("own", name, "training").predicted for name in ("sleep", "wake"))
    assert sleep.equals(wake)
    assert not Pooled.tally.any()


class Growing(scaffold.Task):
    _trials = 0

    def schedule(self, rng):
        self._trials += 20
        episodes = rng.integers(3, size=(self._trials, 3))
        phases = [Wake(episodes, {"side": episodes[:, 0]}), Sleep(), Probe("novel", episodes)]
        return Schedule("abc", phases, cue=2)

    def measure(self, trials, probes):
        trials["correct"] = trials["correct"][:10]
        return {"first_ten": trials["correct"].mean()}


def test_a_task_starts_afresh_and_its_measures_and_probes_are_reported(tmp_path):
    vary = {"counts.order": [1, 2]}
    result = scaffold.sweep(Growing, vary, learners=["counts"], out=tmp_path, **PAIRS)
    assert set(result.summary.trials) == {20}
    for text in (repr(result), (tmp_path / "statistics.csv").read_text()):
        assert "first_ten" in text and "rest_novel_accuracy" in text


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"columns": [{"side": np.zeros(20)}, {}]}, "two columns called 'side'"),
        ({"columns": [{"mine": np.zeros(2)}, {}]}, "needs 20 values"),
    ],
)
def test_a_record_that_would_give_a_wrong_number_is_refused(record, message):
    def faulty(schedule, settings, subject):
        return Record(indifferent(schedule).scores, **record)

    with pytest.raises(InputError, match=message):
        scaffold.run(Growing, learners=[faulty], **PAIRS)


def test_log_probabilities_cannot_claim_less_surprise_than_they_have():
    def constant(score):
        def even(schedule, settings, subject):
            return Record([zeros + score for zeros in indifferent(schedule).scores], True)

        return scaffold.run("mirror", learners=[even], **PAIRS).summary.surprise.to_numpy()

    assert constant(0) == pytest.approx(np.log2(3))
    for score, kind in ((1 / 3, "plain probabilities"), (-np.log2(3), "base 2")):
        with pytest.raises(InputError, match=kind):
            constant(score)
