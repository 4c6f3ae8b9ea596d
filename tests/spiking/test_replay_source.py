"""Replay sources of a user's own, and events that each have their own onsets."""

import numpy as np
import pytest

import scaffold
from scaffold import InputError, Replays
from scaffold.spiking.code import Code
from scaffold.spiking.engines.fast import FastEngine
from scaffold.spiking.engines.standalone import Brian2Engine
from scaffold.spiking.plan import make_plan

from helpers import settings_for

EXACT = {"replay.jitter_ms": 0, "replay.failure": 0}
SHORT = {"task.training": 30, "task.retest": 5, "sleep.replays": 40, "record.events": 40}
CODE = Code("149", np.arange(1, 4), context=0, slots=7, assembly=4)


def run_with(give, settings=(), engine="fast", protocol="nrt"):
    """Run one subject whose source returns `give(experience, events, rng)`."""

    class Own(scaffold.ReplaySource):
        def replay(self, experience, events, rng):
            return give(experience, events, rng)

    class Sourced(scaffold.Spiking):
        source = Own

    choices = {"subjects": 1, "conditions": ["sleep"], "workers": 1, "engine": engine}
    return scaffold.run(protocol, learners=[Sourced], settings=SHORT | dict(settings), **choices)


def first_memory(events, **more):
    return Replays(np.zeros(len(events), int), **more)


def spike_times(result):
    """When each slot spiked, as (event, slot), in a night too short to learn anything."""
    spikes = result.spikes().query("during == 'sleep'")
    return spikes.groupby(["event", "slot"]).time_ms.mean().unstack().to_numpy()


def test_the_source_is_asked_for_each_event_once_and_its_choices_are_counted():
    def in_order(experience, events, rng):
        return Replays(np.array(events) % len(experience))

    result = run_with(in_order, {"sleep.replays": 5000})
    assert result.view().replay_counts().replays.tolist() == [167] * 20 + [166] * 10


def test_a_source_sees_only_the_days_before_the_night():
    def newest(experience, events, rng):
        return Replays(np.full(len(events), len(experience.kinds) - 1))

    counts = run_with(newest, {"task.chain": "30 sleep 7 sleep 9"}).view().replay_counts()
    replayed = counts.query("replays > 0")[["night", "phase", "trial"]].to_numpy().tolist()
    assert replayed == [[1, "training", 29], [2, "retest", 6]]


def test_content_of_its_own_is_what_spikes():
    def invented(experience, events, rng):
        kinds = np.tile([2, 2, -1, 0, 1, -1, 2], (len(events), 1))
        return Replays(np.full(len(events), -1), kinds)

    result = run_with(invented)
    spikes = result.spikes().query("during == 'sleep'")
    assert set(spikes.cell // 4) == {2, 3 + 2, 9 + 0, 12 + 1, 18 + 2}
    assert result.view().replay_counts().replays.sum() == 0


@pytest.mark.parametrize("compression", [80, 20])
@pytest.mark.parametrize("reverse", [0, 1])
def test_onsets_are_compressed_and_mirrored(compression, reverse):
    onsets = np.array([0, 1, 3, 4, 8, 9, 10]) * np.arange(1, 41)[:, None]
    settings = EXACT | {"sleep.compression": compression, "sleep.reverse": reverse}
    result = run_with(lambda _, events, rng: first_memory(events, onsets=onsets), settings)
    played = onsets[:, -1:] - onsets if reverse else onsets
    np.testing.assert_allclose(spike_times(result), played * 1000 / compression + 5)
    lengths = onsets[:, -1] * 1000 / compression + 11
    (night,) = (segment for segment in scaffold.to_neo(result).segments if segment.name == "sleep")
    np.testing.assert_allclose(night.epochs[0].durations.magnitude, lengths)
    assert float(night.spiketrains[0].t_stop) == lengths.sum()
    last_spike = max(train.max() for train in night.spiketrains if len(train))
    assert float(last_spike) == lengths.sum() - 11 + 5
    assert scaffold.plots.raster(result, "sleep", 3).axes[0].get_xlim() == (0, lengths[3])


@pytest.mark.parametrize(
    "engine", [FastEngine, pytest.param(Brian2Engine, marks=pytest.mark.compiled)]
)
def test_each_event_potentiates_by_its_own_lag(engine):
    settings = settings_for("nrt", EXACT)
    gaps = np.array([1, 4, 0.2, 9])
    onsets = np.zeros((4, 7))
    onsets[:, 1] = gaps
    kinds = np.tile([0, 0, -1, -1, -1, -1, -1], (4, 1))
    hippocampus = engine(CODE, settings)
    hippocampus.weights = np.zeros((CODE.cells, CODE.cells))
    hippocampus.play(make_plan(kinds, settings, np.random.default_rng(0), True, onsets))
    expected = (0.005 / 4 * np.exp(-gaps * 12.5 / 40)).sum()
    assert hippocampus.weights[0, 12] == pytest.approx(expected, rel=1e-12)
    assert hippocampus.weights[12, 0] == 0


@pytest.mark.compiled
def test_both_engines_give_the_same_run_with_uneven_events():
    def uneven(experience, events, rng):
        memory = rng.integers(len(experience.kinds), size=len(events))
        return Replays(memory, onsets=rng.uniform(0.5, 2, (len(events), 7)).cumsum(axis=1))

    settings = {"stdp.a_plus": 0.5, "sleep.reverse": 0.2}
    fast, brian2 = (run_with(uneven, settings, engine) for engine in ("fast", "brian2"))
    assert fast.spikes().intrusion.any()
    assert fast.spikes().equals(brian2.spikes())
    np.testing.assert_allclose(fast.weights(), brian2.weights(), atol=1e-7)


def test_recorded_voltages_are_as_long_as_their_own_event():
    onsets = np.arange(7) * np.arange(1, 41)[:, None]
    settings = {"record.voltages": [0], "record.events": 2}
    result = run_with(lambda _, events, rng: first_memory(events, onsets=onsets), settings)
    segments = result.view().details("sleep", "membrane")
    assert segments.samples[segments.during == "sleep"].values.tolist() == [
        (6 * stretch * 12.5 + 11) / 0.5 for stretch in (39, 40)
    ]


def overwrite(experience, events, rng):
    experience.kinds[:] = 0


FAULTY = {
    "must return scaffold.Replays": lambda _, events, rng: np.zeros(len(events), int),
    r"shape \(3,\), where \(40,\)": lambda _, events, rng: Replays([0, 1, 2]),
    "memory as integers from 0 to 29": lambda _, events, rng: Replays(np.full(len(events), -1)),
    "memory as integers": lambda _, events, rng: Replays(rng.random(len(events))),
    "kinds as integers from -1 to 2": lambda _, e, rng: first_memory(e, kinds=np.full((40, 7), 3)),
    "onsets as numbers": lambda _, e, rng: first_memory(e, onsets=np.full((40, 7), np.nan)),
}


@pytest.mark.parametrize("message", FAULTY)
def test_what_cannot_be_played_is_refused(message):
    with pytest.raises(InputError, match=message):
        run_with(FAULTY[message])


@pytest.mark.parametrize("dt_ms", ["auto", 0.5])
def test_a_burst_needs_a_finer_time_step(dt_ms):
    def burst(experience, events, rng):
        return first_memory(events, onsets=np.tile([0, 1, 2, 3, 4, 4.2, 4.4], (len(events), 1)))

    with pytest.raises(InputError, match=r"set dt_ms to 0\.0078125"):
        run_with(burst, {"dt_ms": dt_ms})
    times = spike_times(run_with(burst, EXACT | {"dt_ms": 0.0078125}))
    np.testing.assert_allclose(times[0, 4:], [55, 57.5, 60])


def test_a_source_cannot_change_the_memories():
    with pytest.raises(Exception, match="read-only"):
        run_with(overwrite)


def test_a_kind_from_the_future_is_refused():
    def unmet(experience, events, rng):
        kind = min(set(range(100)) - set(experience.kinds.ravel().tolist()))
        return first_memory(events, kinds=np.full((len(events), 7), kind))

    with pytest.raises(InputError, match="not met yet"):
        run_with(unmet, {"task.training": 1, "task.retest": 50, "hippocampus.context": 1})


def test_cueing_that_a_source_would_ignore_is_refused():
    with pytest.raises(InputError, match="uses_cues"):
        run_with(overwrite, {"sleep.cued": "1", "sleep.cue_bias": 3})


def test_items_are_tokens_whatever_their_context():
    def check_items(experience, events, rng):
        assert (experience.items[:, 1] == experience.items[:, 6]).all()  # the task's hidden rule
        assert experience.items.max() == 2 < experience.kinds.max()
        return Replays(np.full(len(events), len(experience) - 1))

    result = run_with(check_items, {"hippocampus.context": 1})
    assert result.view().replay_counts().replays.iloc[29] == 40


def test_settings_are_the_learners_and_a_saved_run_asks_for_its_class(tmp_path):
    class Chosen(scaffold.ReplaySource):
        def replay(self, experience, events, rng):
            return Replays(np.full(len(events), self.settings.one_memory.row))

    class OneMemory(scaffold.Spiking):
        source = Chosen
        row: int = scaffold.setting(0, "The memory that is replayed")

    choices = {"learners": [OneMemory], "subjects": 1, "engine": "fast", "workers": 1}
    scaffold.run("nrt", settings=SHORT | {"one-memory.row": 4}, out=tmp_path / "run", **choices)
    view = scaffold.load(tmp_path / "run", learners=[OneMemory]).view()
    assert view.replay_counts().replays.idxmax() == 4
    assert "sleep" in [segment.name for segment in scaffold.to_neo(view).segments]
    with pytest.raises(InputError, match="needs its class"):
        scaffold.load(tmp_path / "run").view()

    Chosen.gain = scaffold.setting(1.0, "Misplaced")
    with pytest.raises(InputError, match="Declare the setting gain on the learner"):
        scaffold.run("nrt", settings=SHORT, **choices)
