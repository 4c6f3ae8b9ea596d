"""Downscaling, plasticity at wake and cueing, and what is recorded of the cells."""

from dataclasses import replace

import numpy as np
import pytest

import scaffold
from scaffold import InputError, Probe, Schedule, Sleep, Wake, plots
from scaffold.spiking import figures
from scaffold.spiking.readout.base import decision_window
from scaffold.tasks.mirror import NumberReduction

from helpers import learn, settings_for

QUICK = {"subjects": 1, "conditions": ["sleep"], "workers": 1, "engine": "fast"}
STREAM = {"task.training": 300, "task.retest": 50, "replay.span": 3, "sleep.replays": 900}
NOISELESS = {"replay.jitter_ms": 0, "replay.failure": 0}


def run(settings, protocol="nrt", **choices):
    return scaffold.run(protocol, settings=settings, **QUICK | choices)


def test_downscaling_takes_its_share_in_equal_steps():
    chosen = {"stdp.a_plus": 0, "stdp.a_minus": 0, "sleep.downscaling": 0.6}
    weights = run(chosen | {"sleep.downscaling_steps": 4}).weights(snapshot=slice(None))
    assert weights.replays.values.tolist() == [0, 78, 312, 1250, 5000]
    for snapshot, left in zip(weights, (1, 1, 1, 0.4**0.25, 0.4), strict=True):
        np.testing.assert_allclose(snapshot, left * weights[0], rtol=1e-6)


def test_wake_plasticity_learns_the_answer_and_its_weights_are_saved():
    result = run({"wake.plasticity": 1}, conditions=["wake"])
    weights = result.weights("wake", snapshot=slice(None))
    assert weights.after.values.tolist() == ["", "training", "retest"]
    mirrored = weights.sel(pre="1:4", post="6:4")
    assert mirrored[0] < mirrored[1] < mirrored[2]
    assert [ax.get_title() for ax in plots.night(result, "wake").axes][1] == "After training"


@pytest.mark.parametrize("cue", [None, 3])
def test_with_wake_plasticity_probes_leave_no_trace_and_the_future_changes_nothing(cue):
    items = np.random.default_rng(0).integers(3, size=(5, 60) if cue is None else (5, 60, 4))
    first, last, runs = Wake(items[0]), Wake(items[1]), list(items[2:]) if cue is None else items[2]
    chosen = {"wake.plasticity": 1, "stdp.a_plus": 0.3, "replay.span": 3, "sleep.replays": 50}

    def scores(*phases):
        return learn("spiking", Schedule("abc", phases, cue), chosen).scores

    plain, probed = scores(first, Sleep(), last), scores(first, Probe("p", runs), Sleep(), last)
    np.testing.assert_array_equal(plain[1], probed[2])
    np.testing.assert_array_equal(scores(Wake(items[0][:40]))[0], plain[0][:40])
    other = scores(first, Probe("p", [runs[0][::-1], *runs[1:]]))
    own = 60 if cue is None else 1
    np.testing.assert_array_equal(other[1][own:], probed[1][own:])


def test_each_night_draws_its_own_replays():
    result = run({"task.chain": "100 sleep sleep 1", "sleep.replays": 500})
    counts = result.view().replay_counts().pivot(index="trial", columns="night", values="replays")
    assert abs(counts[1].corr(counts[2])) < 0.4  # four standard errors


@pytest.mark.parametrize(("noise", "different"), [({}, 5), (NOISELESS, 1)])
def test_each_phase_has_noise_of_its_own(noise, different):
    items = np.random.default_rng(0).integers(3, size=(20, 4))
    items[0, :3] = 0, 1, 2  # so that every kind is met at once
    phases = [Wake(items), Wake(items), *(Probe(name, items) for name in "ppq")]
    record = learn("spiking", Schedule("abc", phases, 3), noise | {"readout.rate": 0})
    assert len({scores.tobytes() for scores in record.scores}) == different


def test_each_sequence_of_a_probe_learns_as_if_it_were_the_first():
    day, sequence = np.random.default_rng(0).integers(3, size=(2, 40))
    schedule = Schedule("abc", [Wake(day), Probe("p", [sequence, sequence])])
    chosen = NOISELESS | {"replay.span": 3, "readout.rate_trials": 5}
    first, second = np.split(learn("spiking", schedule, chosen).scores[1], 2)
    np.testing.assert_array_equal(first, second)


def test_a_stream_goes_on_from_one_wake_phase_to_the_next():
    stream = np.random.default_rng(0).integers(3, size=40)
    chosen = NOISELESS | {"replay.span": 3, "readout.rate": 0}
    whole, halves = (
        learn("spiking", Schedule("abc", list(map(Wake, np.split(stream, parts)))), chosen).scores
        for parts in (1, 2)
    )
    np.testing.assert_array_equal(whole[0], np.concatenate(halves))


@pytest.mark.parametrize(
    ("window", "opens"),
    [("from-last-item", [4, 16.5, 29]), ("after-cue", [14.5, 27, 39.5]), ("whole", [0, 0, 0])],
)
def test_the_decision_window_for_cues_of_one_to_three_items(window, opens):
    chosen = {"readout.window": window, "replay.drive_ms": 4, "readout.open_ms": 2}
    by_cue, closes = decision_window(settings_for("mirror", chosen), slots=4)
    assert (by_cue[1:].tolist(), closes) == (opens, 3 * 12.5 + 25)


def test_voltages_reach_threshold_at_each_spike_that_was_not_forced():
    exact = {"replay.jitter_ms": 0, "wake.plasticity": 0.5, "sleep.replays": 1500}
    result = run(exact | {"record.voltages": list(range(84))})
    assert result.summary.equals(run(exact).summary)
    spikes, samples = result.spikes(), result.view().membrane()
    assert set(zip(samples.during, samples.event, strict=True)) == set(
        zip(spikes.during, spikes.event, strict=True)
    )
    at_spikes = spikes.merge(samples)
    cues = np.select(
        [at_spikes.during == "sleep", at_spikes.during.str.contains("held")], [7, 4], 6
    )
    forced = (at_spikes.time_ms == 12.5 * at_spikes.slot + 5) & (at_spikes.slot < cues)
    assert len(at_spikes) == len(spikes) and (~forced).sum() > 100 and spikes.intrusion.any()
    assert (at_spikes.voltage[~forced] >= 1).all()
    plastic = samples[~samples.during.str.contains("held")]  # a probe's intrusions do nothing
    crossings = plastic.query("voltage >= 1").groupby(["during", "event", "cell"]).time_ms.min()
    noted = spikes.groupby(["during", "event", "cell"]).time_ms.min()
    assert (noted[crossings.index] <= crossings).all()


def test_voltages_are_saved_and_drawn(tmp_path):
    chosen = {"record.voltages": [80, 3], "sleep.compression": 40, "record.subjects": 2}
    run(chosen, subjects=2, out=tmp_path)
    result = scaffold.load(tmp_path)
    drawn = figures.membrane(result, "sleep", subject=1).axes[0].lines[0].get_ydata()
    kept = result.view().membrane(subject=1).query("during == 'sleep' and event == 4999")
    np.testing.assert_array_equal(drawn, kept.query("cell == 3").voltage)
    assert "membrane" in plots.standard_figures(result)
    with pytest.raises(InputError, match=r"record\.events"):
        figures.membrane(result, "sleep", event=3)
    with pytest.raises(InputError, match=r"record\.voltages must be below 84"):
        run({"record.voltages": [84]})


class Scented(NumberReduction):
    def schedule(self, rng):
        schedule = super().schedule(rng)
        first, *rest = schedule.phases
        odours = np.resize(["rose", "mint", ""], len(first.items))
        return replace(schedule, phases=[replace(first, cue_labels=odours), *rest])


def test_cued_labels_replay_more_often():
    chosen = {"sleep.cued_label": "rose", "sleep.cue_bias": 4, "task.chain": "90 sleep 30 sleep 1"}
    counts = run(chosen, Scented).view().replay_counts()
    assert counts.groupby("night").replays.agg(["sum", "size"]).values.tolist() == [
        [5000, 90],
        [5000, 120],
    ]
    assert counts.cued.equals((counts.trial % 3 == 0) & (counts.phase == "training"))
    plain, cued = counts.query("night == 1").groupby("cued").replays.mean()
    assert cued / plain == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(("protocol", "settings"), [("nrt", {}), ("srtt", STREAM)])
def test_the_counts_are_those_of_the_events_that_were_played(protocol, settings):
    result = run(
        settings | {"sleep.replays": 300, "record.events": 300, "replay.failure": 0}, protocol
    )
    spikes = result.spikes().query("during == 'sleep' and not intrusion and slot == slot.max()")
    played = spikes.groupby("event")["item"].first().str[-1].value_counts()
    counts = result.view().replay_counts().merge(result.trial_table(), on=["phase", "trial"])
    assert counts.groupby("target").replays.sum().to_dict() == played.to_dict()


@pytest.mark.parametrize(
    ("task", "label", "message"),
    [("nrt", "rose", "gives none"), (Scented, "rosa", "Did you mean 'rose'")],
)
def test_a_label_that_no_memory_has_is_refused(task, label, message):
    with pytest.raises(InputError, match=message):
        run({"sleep.cued_label": label, "sleep.cue_bias": 4}, task)
    with pytest.raises(InputError, match="2 values for 3 trials"):
        Schedule("ab", [Wake(np.array([0, 1, 0]), cue_labels=["x", "y"])])


@pytest.mark.parametrize(
    ("vary", "settings", "condition", "acts"),
    [
        ({"sleep.downscaling": [0, 0.5]}, {}, "wake", False),
        ({"sleep.downscaling_steps": [5, 50]}, {}, "sleep", False),
        ({"sleep.downscaling_steps": [5, 50]}, {"sleep.downscaling": 0.5}, "sleep", True),
        ({"sleep.cued_label": ["rose", "mint"]}, {}, "sleep", False),
        ({"sleep.cued_label": ["rose", "mint"]}, {"sleep.cue_bias": 3}, "sleep", True),
        ({"stdp.a_plus": [0.1, 0.2]}, {}, "wake", False),
        ({"stdp.a_plus": [0.1, 0.2]}, {"wake.plasticity": 1}, "wake", True),
        ({"wake.plasticity": [0, 1]}, {"stdp.a_plus": 0, "stdp.a_minus": 0}, "wake", False),
        ({"brian2.constants.b": [0, 1]}, {"brian2.post_before_pre": "w += b"}, "wake", False),
        ({"brian2.constants.b": [0, 1]}, {"brian2.post_before_pre": "w += b"}, "sleep", True),
    ],
)
def test_a_sweep_is_refused_just_where_it_would_be_flat(vary, settings, condition, acts):
    try:
        scaffold.prepare(Scented, vary, settings=settings, conditions=[condition], subjects=1)
    except InputError as error:
        assert not acts and "means nothing" in str(error)
    else:
        assert acts


@pytest.fixture(scope="module")
def stream():
    return run(STREAM | {"hippocampus.context": 1}, "srtt", subjects=2)


def test_grouped_weights_are_means_over_connected_pairs(stream):
    pairs = stream.weights().to_dataframe().query("pre_slot != post_slot")
    pairs = pairs.assign(lag=pairs.post_slot - pairs.pre_slot)
    from_hub = pairs[pairs.pre_item.str.endswith("G") & pairs.post_item.str.endswith("A")]
    by_lag, by_item = stream.weights(by="lag"), stream.weights(by="item")
    for lag in (1, -2):
        expected = from_hub[from_hub.lag == lag].weight.mean()
        assert by_lag.sel(lag=lag, pre="G", post="A") == pytest.approx(expected, rel=1e-5)
    expected = from_hub.query("pre_slot == 0 and post_slot == 1").weight.mean()
    assert by_item.sel(pre="0:G", post="1:A") == pytest.approx(expected, rel=1e-5)
    own = stream.weights(by=lambda slot, items: {"G": "hub", "A": "a"}.get(items[-1]))
    assert own.sel(pre="hub", post="a") == pytest.approx(from_hub.weight.mean(), rel=1e-5)
    assert stream.weights(subject=None, by="lag", snapshot=slice(None)).shape == (3, 6, 7, 7)
    with pytest.raises(InputError, match="None for every"):
        stream.weights(by=lambda slot, items: None)


def test_a_block_is_labelled_if_there_is_room(stream):
    def labels(matrix):
        return [text.get_text() for text in plots.weights(matrix).axes[0].get_xticklabels(True)]

    matrix = stream.weights()
    block = matrix.sel(pre=matrix.pre_slot == 0, post=matrix.post_slot == 1)
    assert labels(block) == block.post_item.values.tolist()
    assert labels(stream.weights(by="lag")) == stream.tokens
    assert labels(stream.weights(by=lambda slot, items: (slot, "x" * 40)))[0] == "0 xxxx…xxxxxxx"
    assert labels(stream.weights(by="cell")[::3, ::3].drop_vars(["pre_item", "post_item"])) == []
    assert "weights-by-lag" in plots.standard_figures(stream)
