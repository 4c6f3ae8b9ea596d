"""What both recurrent learners promise, and the naive one's replay."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaffold.core.errors import InputError
from scaffold.core.schedule import Probe, Schedule, Sleep, Wake
from scaffold.core.seeds import Subject
from scaffold.tasks.mirror import Mirror
from scaffold.tasks.srtt import Srtt

from helpers import learn

SUBJECT = Subject(seed=1000, number=0)
MODELS = Path(__file__).parents[2] / "models"
VARIANTS = {
    "rnn": ("rnn", {}),
    "rnn-aligned": ("rnn", {"rnn": {"layers": 2, "units": 8, "start": "aligned"}}),
    "chunked": ("chunked-rnn", {}),
    "chunked-current": ("chunked-rnn", {"chunked": {"tag": "current", "window": 3, "retag": True}}),
} | {
    path.stem: (name, tomllib.loads(path.read_text()))
    for prefix, name in (("rnn", "rnn"), ("chunked", "chunked-rnn"))
    for path in sorted(MODELS.glob(f"{prefix}-*.toml"))
}
every_variant = pytest.mark.parametrize("variant", VARIANTS)
streams_and_episodes = pytest.mark.parametrize("cue", [None, 3])
quick = settings(max_examples=10, deadline=None, derandomize=True)


def scores(variant, phases, cue=None, tokens=4):
    name, changes = VARIANTS[variant]
    schedule = Schedule([str(token) for token in range(tokens)], phases, cue)
    return learn(name, schedule, changes | {"sleep.replays": 20}, SUBJECT).scores


def draw(rng, trials, cue, tokens=4):
    return rng.integers(tokens, size=trials if cue is None else (trials, 5))


def last_accuracy(task, trials, **changes):
    schedule = task.schedule(SUBJECT.rng("stimuli"))
    record = learn("rnn", schedule, changes, SUBJECT)
    return (record.scores[-1].argmax(axis=1) == schedule.targets(schedule.awake[-1]))[trials].mean()


@every_variant
@streams_and_episodes
@quick
@given(
    chain=st.lists(st.sampled_from(["wake", "sleep", "probe"]), max_size=6),
    trials=st.integers(1, 12),
    tokens=st.sampled_from([2, 5, 40]),
)
def test_any_chain_gives_log_probabilities_for_every_trial(variant, cue, chain, trials, tokens):
    items = draw(np.random.default_rng(0), trials, cue, tokens)
    probe = Probe("test", items, cue=2) if cue else Probe("test", [items[:1], items[1:]][:trials])
    phases = [{"wake": Wake(items), "sleep": Sleep(), "probe": probe}[word] for word in chain]
    given_scores = scores(variant, [*phases, probe], cue, tokens)
    assert len(given_scores) == 1 + len(chain) - chain.count("sleep")
    for phase in given_scores:
        assert (phase.shape, phase.dtype) == ((trials, tokens), np.float32)
        np.testing.assert_allclose(np.exp(phase).sum(axis=1), 1, rtol=1e-5)


@every_variant
@quick
@given(cut=st.integers(0, 150))
def test_later_tokens_do_not_change_earlier_predictions(variant, cut):
    stream = Srtt(training=3200).schedule(np.random.default_rng(0)).phases[0].items
    other = stream.copy()
    other[3000 + cut :] = np.roll(stream[3000 + cut :], -1)  # no token follows itself
    first, second = (
        np.concatenate(scores(variant, [Wake(s[:3000]), Sleep(), Wake(s[3000:])], tokens=7))
        for s in (stream, other)
    )
    # The prediction of the first changed token is included: it comes before the token is seen.
    np.testing.assert_array_equal(first[: 3001 + cut], second[: 3001 + cut])
    assert not np.array_equal(first[3001 + cut], second[3001 + cut])


@every_variant
def test_only_the_cue_of_an_episode_is_seen(variant):
    episodes = draw(np.random.default_rng(0), 50, cue=3)
    other = episodes.copy()
    other[-1, 3:] = (other[-1, 3:] + 1) % 4
    first, second = (
        scores(variant, [Wake(episodes), Sleep(), Wake(items)], cue=3)[-1]
        for items in (episodes, other)
    )
    np.testing.assert_array_equal(first, second)


@every_variant
@streams_and_episodes
def test_probes_leave_no_trace(variant, cue):
    rng = np.random.default_rng(0)
    day, next_day = Wake(draw(rng, 200, cue)), Wake(draw(rng, 50, cue))
    sequences = rng.integers(4, size=(3, 5))
    probe, reverse = Probe("test", sequences), Probe("test", sequences[::-1])
    plain = scores(variant, [day, Sleep(), next_day], cue)
    probed = scores(variant, [day, probe, Sleep(), probe, reverse, next_day], cue)
    np.testing.assert_array_equal(plain[-1], probed[-1])
    np.testing.assert_array_equal(probed[2].reshape(3, -1), probed[3].reshape(3, -1)[::-1])


def test_a_probe_has_no_recent_items_in_mind_but_learns_along_its_sequence():
    frozen = {"rnn.rate": 0, "rnn.start": "aligned"}
    cycle = np.resize([0, 1, 2], 600)
    schedule = Schedule("abc", [Wake(cycle), Probe("test", [cycle])])
    np.testing.assert_array_equal(*learn("rnn", schedule, frozen, SUBJECT).scores)
    (learnt,) = scores("rnn", [Probe("test", [cycle])])
    assert learnt[-1, cycle[-1]] > np.log(0.9)


@pytest.mark.parametrize("start", ["zero", "final", "aligned"])
def test_wake_phases_continue_one_stream(start):
    # Without momentum, restarting the optimiser changes nothing.
    chosen = {"rnn.start": start, "rnn.momentum": 0}
    stream = draw(np.random.default_rng(0), 60, None)
    whole = Schedule("abcd", [Wake(stream)])
    split = replace(
        whole, phases=[Wake(stream[:3]), Wake(stream[3:30]), Sleep(), Wake(stream[30:])]
    )
    first, second = (
        np.concatenate(learn("rnn", s, chosen, SUBJECT).scores) for s in (whole, split)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize(("name", "section"), [("rnn", "rnn"), ("chunked-rnn", "chunked")])
def test_divergence_is_an_error_that_names_the_setting(name, section):
    schedule = Srtt(training=2000).schedule(np.random.default_rng(0))
    reckless = {section: {"rate": 10, "clip": 0, "window": 30, "start": "final"}}
    with pytest.raises(InputError, match=rf"diverged.*{section}\.rate"):
        learn(name, schedule, reckless, SUBJECT)


@pytest.mark.parametrize(("window", "low", "high"), [(5, 0.4, 0.6), (8, 0.95, 1)])
def test_the_direction_rule_needs_a_long_window(window, low, high):
    task = Srtt(training=40_000, retest=40_000)
    assert low <= last_accuracy(task, slice(-1998, None, 4), rnn={"window": window}) <= high


@pytest.mark.parametrize(
    ("task", "trials", "replays"),
    [
        (Srtt(training=4000, retest=1000), slice(2, None, 4), 80_000),
        (Mirror(held_out=0, retest=100), slice(None), 5000),
    ],
)
def test_replay_teaches_what_the_day_did_not(task, trials, replays):
    def accuracy(replay, replays):
        return last_accuracy(task, trials, rnn={"replay": replay}, sleep={"replays": replays})

    assert accuracy(True, replays) >= 0.95
    assert accuracy(False, replays) == accuracy(True, 0) <= 0.65
