"""The fast engine against Brian2, and both against calculations by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaffold
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.engines.fast import FastEngine
from scaffold.spiking.engines.standalone import Brian2Engine
from scaffold.spiking.plan import BLOCK, NEVER, make_plan, timing
from scaffold.spiking.replay.night import downscaling

from helpers import settings_for

ENGINES = [FastEngine, pytest.param(Brian2Engine, marks=pytest.mark.compiled)]
OWN_BUILD = [pytest.mark.compiled, pytest.mark.slow]

# Each shape is one C++ build. Everything else is free to vary.
NRT = Code("149", np.arange(1, 4), context=0, slots=7, assembly=4)
WIDE = Code(
    "abcdefghijkl", np.arange(1, 13), context=0, slots=4, assembly=6
)  # more than one vector
# Its constants make it a soft bound, a power law, a window with an edge, a hard bound, and so on.
ANY_RULE = {
    "brian2.potentiation": """
        room = clip(1 - w / w_max, 0, inf)  # a comment
        w += a_plus * exp(-lag / tau_plus) * room**mu * int(lag < edge * ms or not asleep)
    """,
    "brian2.depression": """
        w -= a_minus * exp(-lag / tau_minus) * (1 + k * abs(w)); w = clip(w, w_min, w_max)
    """,
    "brian2.post_before_pre": "w += back * a_plus * exp(-abs(lag) / tau_plus)",
    "record.voltages": [0],
}
CONSTANTS = {
    "w_max": (0.3, 0.02, 1e6),
    "mu": (1, 0, 1.4),
    "edge": (1e6, 12.5, 3.7, 25),
    "k": (0, 5),
    "w_min": (-1e6, 0, -0.05),
    "back": (1, 0, -2),
}
SHAPES = {"episodes": (NRT, 0.5, {}), "stream": (WIDE, 0.1, {}), "rules": (WIDE, 0.1, ANY_RULE)}


def assert_same(code, settings, weights, plans, watched):
    fast, brian2 = FastEngine(code, settings), Brian2Engine(code, settings)
    fast.weights = brian2.weights = weights
    for plan, intrusions in plans:
        if settings.record.voltages and intrusions:
            ours, theirs = (engine.fork().voltages(plan[:3], watched) for engine in (fast, brian2))
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
        ours, theirs = fast.play(plan, intrusions), brian2.play(plan, intrusions)
        np.testing.assert_array_equal(ours, theirs)
        for factor in downscaling(settings).values() if plan.asleep else ():
            fast.scale(factor), brian2.scale(factor)
        np.testing.assert_allclose(fast.weights, brian2.weights, rtol=1e-11, atol=1e-12)
    np.testing.assert_allclose(fast.assembly_weights, brian2.assembly_weights, atol=1e-11)


@pytest.mark.compiled
@pytest.mark.parametrize("shape", ["episodes", pytest.param("stream", marks=OWN_BUILD), "rules"])
@given(seed=st.integers(0, 2**32), data=st.data())
def test_same_spikes_and_weights_on_random_settings(shape, seed, data):
    code, dt, rules = SHAPES[shape]
    rng = np.random.default_rng(seed)

    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def one_of(*options):
        return data.draw(st.sampled_from(options))

    drawn = {f"brian2.constants.{n}": one_of(*x) for n, x in CONSTANTS.items()} if rules else {}
    settings = settings_for(
        "mirror",
        {
            **rules,
            **drawn,
            "wake.plasticity": one_of(0, 1, 0.3),
            "sleep.downscaling": one_of(0, 0.2, 0.9),
            "sleep.downscaling_steps": 2,
            "dt_ms": dt,
            "hippocampus.assembly": code.assembly,
            "hippocampus.tau_membrane_ms": between(1, 20),
            "hippocampus.tau_lateral_ms": between(2, 300),
            "hippocampus.tau_pace_ms": between(0.3, 15),
            "hippocampus.pace_peak": one_of(0.6, 0, 0.3, 0.95),
            "stdp.a_plus": between(0.002, 0.3),
            "stdp.a_minus": between(0.002, 0.5),
            "stdp.tau_plus_ms": between(5, 200),
            "stdp.tau_minus_ms": between(5, 200),
            "replay.failure": one_of(0.05, 0, 0.5, 1),
            "replay.jitter_ms": one_of(0.5, 0, 6),
            "replay.earliest_ms": one_of(1, 0),
            "replay.tail_ms": one_of(11, 6, 40),
            "sleep.compression": one_of(80, 3, 30, 70, 83.3, 320, 640, 1000 / dt),
            "wake.compression": between(10, 1000 / dt),
        },
    )
    sd, mean = one_of(0.005, 0.05, 0.15, 1), one_of(0.02, 0, 0.1, -0.02)
    weights = rng.normal(mean, sd, (code.cells, code.cells)) * code.lateral()
    plans = []
    for asleep, intrusions in ((True, True), (True, False), (False, False), (False, True)):
        kinds = rng.integers(len(code.keys), size=(12, code.slots))
        kinds[rng.random(kinds.shape) < one_of(0, 0.3)] = FREE
        if not asleep:
            kinds[:, rng.integers(1, code.slots) :] = FREE
        forwards = np.tile(np.arange(code.slots), (12, 1))
        onsets = {
            "even": None,
            "some backwards": np.where(rng.random((12, 1)) < 0.5, forwards[:, ::-1], forwards),
            "uneven": rng.exponential(size=kinds.shape).cumsum(axis=1),
            "any order, with ties": rng.integers(code.slots, size=kinds.shape),
        }[one_of("even", "some backwards", "uneven", "any order, with ties")]
        plan = make_plan(kinds, settings, rng, asleep, onsets)
        absent = rng.random((12, len(code.keys))) < one_of(0, 0.4)
        absent[np.arange(12)[:, None], kinds] = False
        plans.append((replace(plan, absent=absent), intrusions))
    assert_same(code, settings, weights, plans, rng.integers(code.cells, size=9))


def assert_same_run(protocol, **choices):
    fast, brian2 = (
        scaffold.run(protocol, engine=engine, workers=1, **choices) for engine in ("fast", "brian2")
    )
    assert fast.summary.equals(brian2.summary)
    for _, condition in fast.groups:
        assert fast.spikes(condition).equals(brian2.spikes(condition))
        np.testing.assert_allclose(fast.weights(condition), brian2.weights(condition), atol=1e-7)
    return fast


@pytest.mark.compiled
def test_same_run_over_two_nights_in_every_condition():
    chain = {"task.chain": "training sleep 40 sleep 40", "sleep.replays": 1500}
    conditions = ["sleep", "wake", "shuffled", "no-depression", "shuffled-weights"]
    settings = chain | {"record.cells": list(range(84))}
    result = assert_same_run("nrt", subjects=1, conditions=conditions, settings=settings)
    assert result.spikes().query("during == 'sleep-2'").event.nunique() == 1500


@pytest.mark.compiled
@pytest.mark.slow
def test_same_run_on_a_short_srtt_night():
    short = {"task.training": 600, "task.retest": 100, "sleep.replays": 400, "record.events": 400}
    settings = short | {"stdp.a_plus": 0.1, "record.snapshots": 1}
    result = assert_same_run("srtt", subjects=1, conditions=["sleep"], settings=settings)
    assert result.weights(by="cell").shape == (2592, 2592)
    assert result.spikes().query("during == 'sleep'").intrusion.sum() > 100


@pytest.mark.compiled
def test_same_run_and_voltages_with_a_rule_downscaling_and_wake_plasticity():
    wide = {"task.alphabet": 12, "task.length": 4, "hippocampus.assembly": 6, "dt_ms": 0.1}
    short = {"task.training": 30, "task.retest": 10, "sleep.replays": 150, "stdp.a_plus": 0.3}
    options = {"sleep.downscaling": 0.3, "sleep.downscaling_steps": 4, "wake.plasticity": 0.5}
    constants = {f"brian2.constants.{name}": values[0] for name, values in CONSTANTS.items()}
    settings = wide | short | options | ANY_RULE | constants | {"record.voltages": [200, 7, 280]}
    choices = {"subjects": 1, "conditions": ["sleep"], "settings": settings, "workers": 1}
    fast, brian2 = (scaffold.run("mirror", engine=e, **choices) for e in ("fast", "brian2"))
    assert fast.summary.equals(brian2.summary)
    assert fast.spikes().equals(brian2.spikes())
    pd.testing.assert_frame_equal(fast.view().membrane(), brian2.view().membrane(), atol=1e-9)


def scripted(engine, drives, weights=(), plastic=True, events=1, **chosen):
    """Drive kind 0 of some slots, as {cell: steps into its slot}. Other slots are free."""
    settings = settings_for("nrt", {"dt_ms": 0.5} | chosen)
    kinds = np.full((events, NRT.slots), FREE)
    kinds[:, [cell // 12 for cell in drives]] = 0
    plan = make_plan(kinds, settings, np.random.default_rng(0), plastic)
    plan.drive[:] = NEVER
    for cell, delay in drives.items():
        plan.drive[:, cell // 12, cell % 4] = delay
    hippocampus, start = engine(NRT, settings), np.zeros((NRT.cells, NRT.cells))
    for pair, weight in dict(weights).items():
        start[pair] = weight
    hippocampus.weights = start
    return hippocampus.play(plan, intrusions=True), hippocampus.weights - start


def first_step_at_threshold(weight, input_step, tau=80.0):
    """By hand. The step that is k after an input shows the voltage at time k dt."""
    time = np.arange(1, 200) * 0.5
    if tau == 5:
        voltage = weight * time / 5 * np.exp(-time / 5)
    else:
        voltage = weight * tau / (tau - 5) * (np.exp(-time / tau) - np.exp(-time / 5))
    return input_step + 1 + np.argmax(voltage >= 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_stdp_window(engine):
    # Slot 1 starts at step 25. Cell 0 fires at step 20, and cells 1 and 12 both at step 40.
    _, change = scripted(engine, {0: 20, 1: 40, 12: 15})
    assert change[0, 12] == pytest.approx(0.005 / 4 * np.exp(-10 / 40), rel=1e-12)
    assert change[12, 0] == change[1, 12] == change[12, 1] == 0
    assert np.count_nonzero(change) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_an_intrusion_depresses_and_is_not_transmitted(engine):
    wrong, free = 6 * 12 + 4, 5 * 12
    spikes, change = scripted(engine, {0: 10, 72: 10}, {(0, wrong): 2, (wrong, free): 50})
    step = first_step_at_threshold(2, 10)
    found = list(zip(spikes.step, spikes.cell, spikes.intrusion, strict=True))
    assert found == [(10, 0, False), (step, wrong, True), (160, 72, False)]
    assert change[0, wrong] == pytest.approx(-0.05 / 4 * np.exp(-(step - 10) * 0.5 / 40))


@pytest.mark.parametrize("engine", ENGINES)
def test_input_in_the_step_of_a_spike_neither_causes_nor_prevents_it(engine):
    step = first_step_at_threshold(1.3, 10)
    assert step > 25

    def free_spike(weight, input_step):
        drives, weights = {0: 10, 12: input_step - 25}, {(0, 72): 1.3, (12, 72): weight}
        spikes, _ = scripted(engine, drives, weights, plastic=False)
        return spikes.step[spikes.cell == 72].tolist()

    assert free_spike(-100, step) == free_spike(100, step) == [step]
    assert free_spike(-100, step - 1) == []


@pytest.mark.parametrize("engine", [FastEngine, pytest.param(Brian2Engine, marks=OWN_BUILD)])
def test_equal_time_constants_give_the_alpha_function(engine):
    equal = {"hippocampus.tau_lateral_ms": 5, "hippocampus.tau_pace_ms": 5}
    spikes, _ = scripted(engine, {0: 10}, {(0, 72): 2.9}, plastic=False, **equal)
    assert spikes.step[spikes.cell == 72].tolist() == [first_step_at_threshold(2.9, 10, tau=5)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cue_gives_the_same_spikes_after_hours(engine):
    slow = {"wake.compression": 1, "hippocampus.tau_lateral_ms": 5000}
    spikes, _ = scripted(engine, {0: 10}, {(0, 24): 0.7}, plastic=False, events=BLOCK // 3, **slow)
    steps = spikes.step.reshape(BLOCK // 3, 2)  # 2.3 hours
    assert (steps == steps[0]).all()
    assert 4000 < steps[0, 1] < 4010


@pytest.mark.parametrize("compression", [30, 70, 83.3])
def test_rounding_of_slots_never_adds_up(compression):
    onsets, _, _ = timing(settings_for("nrt", {"sleep.compression": compression}), 60, asleep=True)
    assert abs(onsets * 0.5 - np.arange(60) * 1000 / compression).max() <= 0.25 + 1e-9


@pytest.mark.compiled
def test_the_users_brian2_is_left_alone():
    import brian2 as b2

    group = b2.NeuronGroup(1, "dx/dt = 1/ms : 1", method="euler")
    network, device, target = b2.Network(group), b2.get_device(), b2.prefs.codegen.target
    b2.prefs.codegen.target = "numpy"
    try:
        before = dict(b2.prefs)
        network.run(1 * b2.ms)
        first, _ = scripted(Brian2Engine, {0: 10})
        scripted(Brian2Engine, {0: 3, 12: 4}, {(0, 24): 9})
        np.testing.assert_array_equal(scripted(Brian2Engine, {0: 10})[0], first)
        assert b2.get_device() is device
        assert dict(b2.prefs) == before
        network.run(1 * b2.ms)
        assert group.x[0] == pytest.approx(2)
    finally:
        b2.prefs.codegen.target = target


TRACES = {
    "brian2.synapse": """
        w : 1
        dx/dt = -x / (40 * ms) : 1 (event-driven)
        dy/dt = -y / (40 * ms) : 1 (event-driven)
    """,
    "brian2.transmission": "I_lat_post += w; x += 1; w -= int(asleep) * back * y; w += creep",
    "brian2.potentiation": "y += 1; w += a_plus * x",
    "brian2.depression": "w -= a_minus * x",
    "brian2.constants.back": 0,
    "brian2.constants.creep": 0,
}


@pytest.mark.compiled
@pytest.mark.slow
def test_traces_rest_between_events_and_give_the_rules_that_they_stand_for():
    drives, weights = {0: 10, 12: 10, 72: 10}, {(0, 76): 2}
    for back in (0, 0.00125):
        traced = TRACES | {"brian2.constants.back": back}
        plain = {"brian2.post_before_pre": f"w -= {back} * exp(-lag / (40 * ms))"}
        _, change = scripted(Brian2Engine, drives, weights, events=3, **traced)
        _, expected = scripted(FastEngine, drives, weights, events=3, **plain)
        np.testing.assert_allclose(change, expected, atol=1e-14)
        assert change[0, 12] == pytest.approx(3 * 0.005 / 4 * np.exp(-12.5 / 40))
        assert change[12, 0] == pytest.approx(-3 * back * np.exp(-12.5 / 40))


@pytest.mark.compiled
@pytest.mark.slow
def test_weights_that_transmission_changes_awake_are_saved():
    settings = TRACES | {"brian2.constants.creep": 1e-4, "task.held_out": 0, "task.retest": 9}
    result = scaffold.run("nrt", subjects=1, conditions=["wake"], workers=1, settings=settings)
    weights = result.weights("wake", snapshot=slice(None))
    assert weights.after.values.tolist() == ["", "training", "retest"]
    assert (np.diff(weights.sum(["pre", "post"])) > 0).all()


def test_the_fast_engine_refuses_a_changed_model():
    with pytest.raises(scaffold.InputError, match=r"brian2\.threshold"):
        scaffold.run("nrt", engine="fast", settings={"brian2.threshold": "v >= 2"})


NOISY = {
    "brian2.transmission": "I_lat_post += w * int(rand() < 0.8)",
    "brian2.method": "euler",
    "brian2.equations": """
        dv/dt = (-v + I_lat + I_pace) / tau_membrane + 0.1 * xi / sqrt(tau_membrane) : 1
        dI_lat/dt = -I_lat / tau_lateral : 1
        dI_pace/dt = -I_pace / tau_pace : 1
    """,
    "sleep.replays": 200,
    "task.retest": 20,
}


@pytest.mark.compiled
@pytest.mark.slow
def test_noise_in_a_changed_model_is_seeded_and_paired():
    first, again = (
        scaffold.run("nrt", subjects=1, workers=1, settings=NOISY | {"record.snapshots": count})
        for count in (1, 3)  # which cuts the night into other plans
    )
    assert first.summary.equals(again.summary)
    np.testing.assert_array_equal(first.weights(), again.weights())
    assert first.trials(None, "sleep", "training").equals(first.trials(None, "wake", "training"))


@pytest.mark.compiled
def test_no_preference_of_the_users_changes_a_result(monkeypatch):
    import brian2 as b2

    monkeypatch.setattr("scaffold.spiking.engines.standalone._builds", {})
    order = ["start", "synapses", "groups", "thresholds", "resets", "end"]
    monkeypatch.setitem(b2.prefs, "core.network.default_schedule", order)
    monkeypatch.setitem(b2.prefs, "core.default_float_dtype", np.float32)
    assert_same_run("nrt", subjects=1, conditions=["sleep"], settings={"sleep.replays": 900})
    assert b2.prefs["core.network.default_schedule"] == order


@pytest.mark.compiled
def test_same_run_with_silent_guesses_and_review():
    short = {"task.training": 40, "task.retest": 40, "sleep.replays": 900}
    assert_same_run("nrt-human", subjects=1, conditions=["sleep"], settings=short)


def test_the_default_step_is_fine_enough_for_the_shortest_slots():
    def completion(dt_ms):
        settings = {"sleep.compression": 640, "dt_ms": dt_ms, "task.retest": 1}
        choices = {"conditions": ["sleep"], "subjects": 12, "engine": "fast", "workers": 1}
        return (
            scaffold.run("mirror", settings=settings, **choices)
            .summary.completion_lag_1[1::2]
            .mean()
        )

    step = timing(settings_for("mirror", {"sleep.compression": 640}), 6, asleep=True).dt_ms
    fine = completion(step / 5)
    assert abs(completion("auto") - fine) < 0.05 < 0.25 < completion(0.5) - fine
    assert timing(settings_for("mirror", {"sleep.compression": 160}), 6, asleep=True).dt_ms == 0.5
