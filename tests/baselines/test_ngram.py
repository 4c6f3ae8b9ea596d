from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaffold.baselines.ngram import Ngram
from scaffold.core.schedule import Probe, Schedule, Sleep, Wake
from scaffold.tasks.mirror import NumberReduction
from scaffold.tasks.srtt import Srtt

from helpers import learn


def probabilities(schedule, **ngram):
    record = learn("ngram", schedule, {"ngram": ngram})
    assert record.log_probabilities
    return [np.exp(scores) for scores in record.scores]


def tokens(count):
    return [str(token) for token in range(count)]


class PlainObserver:
    """The same model with no tree: it keeps every observation and recounts them each time."""

    def __init__(self, size, ngram):
        self.size, self.ngram = size, ngram
        self.seen = []  # (past, item)
        self.forgotten = 0  # observations that have left short-term memory
        self.beliefs = defaultdict(lambda: 0.5)
        self.short_term = ngram.memory_switch

    def copy_with_nothing_in_mind(self):
        copy = deepcopy(self)
        copy.forgotten, copy.short_term = len(self.seen), self.ngram.memory_switch
        return copy

    def estimate(self, context, weights):
        shorter = self.estimate(context[1:], weights) if context else np.ones(self.size) / self.size
        counts = self.ngram.smoothing * shorter
        for (past, item), weight in zip(self.seen, weights, strict=True):
            if len(past) >= len(context) and past[len(past) - len(context) :] == context:
                counts[item] += weight
        return counts / counts.sum()

    def trial(self, past, item):
        past = tuple(past)[max(len(past) - self.ngram.order, 0) :]
        ages = len(self.seen) - np.arange(len(self.seen))
        fading = np.exp(-ages / self.ngram.memory) * (np.arange(len(ages)) >= self.forgotten)
        lasting = np.ones(len(ages))

        def mix(belief, one, other, switch):
            mixed = belief * one + (1 - belief) * other
            after = belief * (one[item] + self.ngram.lapse) / (mixed[item] + self.ngram.lapse)
            return after * (1 - switch) + (1 - after) * switch, mixed

        answer = self.estimate(past, lasting)
        for context in (past[start:] for start in range(1, len(past) + 1)):
            own = self.estimate(context, lasting)
            self.beliefs[context], answer = mix(
                self.beliefs[context], own, answer, self.ngram.order_switch
            )
        self.short_term, answer = mix(
            self.short_term, self.estimate(past, fading), answer, self.ngram.memory_switch
        )
        self.seen.append((past, item))
        return answer


SETTINGS = st.builds(
    Ngram,
    order=st.integers(0, 5),
    smoothing=st.floats(0.1, 5),
    memory=st.floats(1, 100),
    order_switch=st.floats(1e-4, 0.5),
    memory_switch=st.floats(1e-4, 0.5),
    lapse=st.floats(0, 0.1),
)
RUN = st.lists(st.integers(0, 2), min_size=1, max_size=15)
EPISODES = st.lists(st.lists(st.integers(0, 2), min_size=4, max_size=4), min_size=1, max_size=12)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(SETTINGS, RUN, st.lists(RUN, min_size=1, max_size=3), RUN)
def test_streams_match_the_plain_observer(ngram, first, probed, second):
    phases = [Wake(np.array(first)), Probe("p", list(map(np.array, probed))), Sleep()]
    schedule = Schedule(tokens(3), [*phases, Wake(np.array(second))])
    plain, stream = PlainObserver(3, ngram), first + second
    expected = [plain.trial(stream[:t], stream[t]) for t in range(len(first))]
    for run in probed:
        copy = plain.copy_with_nothing_in_mind()
        expected += [copy.trial(run[:t], run[t]) for t in range(len(run))]
    expected += [plain.trial(stream[:t], stream[t]) for t in range(len(first), len(stream))]
    found = np.concatenate(probabilities(schedule, **ngram.model_dump()))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(SETTINGS, EPISODES, EPISODES, st.integers(1, 3), st.integers(1, 3))
def test_episodes_match_the_plain_observer(ngram, taught, probed, cue, probe_cue):
    wake = Wake(np.array(taught))
    schedule = Schedule(tokens(3), [wake, Probe("p", np.array(probed), cue=probe_cue), wake], cue)
    plain, for_probe = PlainObserver(3, ngram), PlainObserver(3, ngram)
    expected = [plain.trial(row[:cue], row[-1]) for row in taught]
    for row in taught:
        for_probe.trial(row[:probe_cue], row[-1])
    for row in probed:
        expected.append(for_probe.copy_with_nothing_in_mind().trial(row[:probe_cue], row[-1]))
    expected += [plain.trial(row[:cue], row[-1]) for row in taught]
    found = np.concatenate(probabilities(schedule, **ngram.model_dump()))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_order_zero_is_laplaces_rule():
    items = np.random.default_rng(0).integers(3, size=50)
    schedule = Schedule(tokens(3), [Wake(items)])
    (found,) = probabilities(schedule, order=0, smoothing=3, memory_switch=1e-9)
    counts = np.eye(3)[items].cumsum(axis=0) - np.eye(3)[items]
    np.testing.assert_allclose(found, (counts + 1) / (np.arange(50)[:, None] + 3), rtol=1e-6)


def test_an_answer_depends_only_on_earlier_items():
    items = np.random.default_rng(0).integers(4, size=200)
    changed = np.concatenate([items[:100], (items[100:] + 1) % 4])
    (one,), (other,) = (probabilities(Schedule(tokens(4), [Wake(x)])) for x in (items, changed))
    np.testing.assert_array_equal(one[:101], other[:101])
    assert (one[101] != other[101]).any()


def test_it_learns_the_direction_rule():
    schedule = Srtt().schedule(np.random.default_rng(0))
    retest = schedule.awake[-1]
    correct = probabilities(schedule)[-1].argmax(axis=1) == retest.items
    assert correct[retest.labels["position"] != 1].mean() > 0.99


def test_it_learns_the_mirrors_it_has_met_and_not_the_rule():
    schedule = NumberReduction(held_out=20).schedule(np.random.default_rng(0))
    retest = schedule.awake[2]
    correct = probabilities(schedule)[2].argmax(axis=1) == schedule.targets(retest)
    _, first_meetings = np.unique(retest.items[:, -3:], axis=0, return_index=True)
    assert correct[-50:].mean() >= 0.98
    assert correct[first_meetings][retest.labels["held_out"][first_meetings]].mean() < 0.6


@pytest.mark.parametrize(("size", "lag"), [(4, 3), (4, 5), (8, 2)])
def test_it_nears_the_ceiling_of_a_noisy_rule(size, lag):
    rng = np.random.default_rng(0)
    items = rng.integers(size, size=24_000)
    for time in np.flatnonzero(rng.random(len(items) - lag) < 0.7) + lag:
        items[time] = (items[time - lag] + 1) % size
    (found,) = probabilities(Schedule(tokens(size), [Wake(items)]))
    ceiling = ((np.roll(items, lag) + 1) % size == items)[-4000:].mean()
    assert (found.argmax(axis=1) == items)[-4000:].mean() > ceiling - 0.02


def test_five_hundred_tokens():
    items = np.tile(np.random.default_rng(0).permutation(500), 3)
    (found,) = probabilities(Schedule(tokens(500), [Wake(items)]))
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (found.argmax(axis=1) == items)[-500:].all()


def test_no_probability_vanishes_at_the_bounds_of_the_settings():
    schedule = Schedule(tokens(2), [Wake(np.array([0] * 20_000 + [1, 0]))])
    extreme = {"order": 24, "smoothing": 0.001, "order_switch": 1e-9, "memory_switch": 1e-9}
    assert (probabilities(schedule, **extreme)[0] > 0).all()
