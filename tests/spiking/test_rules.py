"""Plasticity rules: how they are read, which engine gets them, and what is refused."""

import subprocess
import sys

import numpy as np
import pytest

import scaffold
from scaffold import InputError
from scaffold.spiking.code import Code
from scaffold.spiking.engines import tabulating
from scaffold.spiking.engines.fast import FastEngine
from scaffold.spiking.engines.importing import b2
from scaffold.spiking.plan import make_plan
from scaffold.spiking.plasticity import rules
from scaffold.spiking.plasticity.synapses import at_rest, gated

from helpers import settings_for

PAIR = Code("ab", np.arange(1, 3), context=0, slots=2, assembly=1)
QUICK = {"subjects": 1, "conditions": ["sleep"], "workers": 1}
SOFT = "w += a_plus * exp(-lag / tau_plus) * (1 - w / w_max)"


def after_one_pair(chosen, weight):
    """The weights forwards and backwards between two cells that spike 12.5 ms apart."""
    exact = {"hippocampus.assembly": 1, "replay.jitter_ms": 0, "replay.failure": 0}
    settings = settings_for("nrt", exact | chosen)
    rules.check(settings.brian2)
    engine = FastEngine(PAIR, settings)
    engine.weights = weight * PAIR.lateral()
    engine.play(make_plan(np.zeros((1, 2)), settings, np.random.default_rng(0), asleep=True))
    return engine.weights[0, 2], engine.weights[2, 0]


@pytest.mark.parametrize(
    "rule",
    [
        "w *= 1 + a_plus * exp(-(lag / tau_plus)**2)",
        "w = clip(w + 0.5, -1, 0.25)",
        "w += sign(w) * sqrt(abs(w)) * cos(2 * pi * 8 * Hz * lag) / assembly",
        "w += int(-2.5 * lag / (10 * ms)) + floor(w * 70) + 7 // 2 + (-7) % 3 + 1 / 2",
        "w += int(w > 0 and lag > 5 * ms) + int(w > 1 or not asleep)",
        "size = tanh(w); w += size; w /= 3; w -= size * dt / second",
        "w = 0.3",
        "w += 1e-3",
    ],
)
def test_a_rule_means_what_it_does_to_brian2(rule, monkeypatch):
    monkeypatch.setitem(b2.prefs, "codegen.target", "numpy")
    known = {"lag": 12.5 * b2.ms, "tau_plus": 40 * b2.ms, "a_plus": 0.005, "assembly": 1}
    group = b2.NeuronGroup(1, "w : 1", dt=0.5 * b2.ms, namespace=known | {"asleep": True})
    group.w = 0.11
    group.run_regularly(rule)
    b2.Network(group).run(0.5 * b2.ms)
    forwards, backwards = after_one_pair({"brian2.potentiation": rule}, 0.11)
    assert (forwards, backwards) == (pytest.approx(group.w[0], rel=1e-10), 0.11)


def test_symmetric_stdp_changes_both_directions_alike(caplog):
    rule = "w += a_plus * exp(-abs(lag) / tau_plus)"
    both = after_one_pair({"brian2.potentiation": rule, "brian2.post_before_pre": rule}, 0)
    assert both == pytest.approx([0.005 * np.exp(-12.5 / 40)] * 2)
    scaffold.prepare("nrt", settings={"brian2.potentiation": rule})
    assert "brian2.post_before_pre" in caplog.text


def test_a_lag_on_an_edge_is_just_beyond_it():
    for relation, expected in (("<", 0), (">=", 1)):
        rule = f"w += int(lag {relation} 12.5 * ms)"
        assert after_one_pair({"brian2.potentiation": rule}, 0)[0] == expected


def test_a_sweep_of_a_rules_constants_compiles_nothing():
    choices = QUICK | {"settings": {"brian2.potentiation": SOFT, "sleep.replays": 900}}
    scaffold.sweep("nrt", {"brian2.constants.w_max": [1]}, out=False, **choices)
    compiled = tabulating._compiled.cache_info().misses
    result = scaffold.sweep("nrt", {"brian2.constants.w_max": [0.02, 0.05]}, out=False, **choices)
    assert (result.engine, tabulating._compiled.cache_info().misses) == ("fast", compiled)
    assert result.weights(at=0.02).max() <= 0.02 < result.weights(at=0.05).max() <= 0.05


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("key", "text", "reason"),
    [
        ("potentiation", "w += a_plus * v_post", "brian2.potentiation uses v_post"),
        ("depression", "w -= a_minus * rand()", "brian2.depression uses rand()"),
        ("post_before_pre", "I_lat_post = 0", "brian2.post_before_pre sets I_lat_post"),
        ("threshold", "v > 2", "brian2.threshold changed"),
    ],
)
def test_auto_says_why_it_takes_brian2(caplog, key, text, reason):
    assert scaffold.prepare("nrt", settings={f"brian2.{key}": text}).engine == "brian2"
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"potentiation": "w += exp(-lag / 20)"}, "have units"),
        ({"potentiation": "w += lag"}, "have units"),
        ({"potentiation": "w += exp(1, 2)"}, "Brian2 rejects"),
        ({"potentiation": "w += w if lag else"}, "made of statements"),
        ({"constants.a_plus": 1}, "is taken"),
        ({"potentiation": "w += ms", "constants.ms": 1}, "Brian2 rejects"),
        ({"potentiation": "w += a_plus * w**0.5"}, "NaN or infinity"),
        ({"potentiation": "w *= 1e10"}, "NaN or infinity"),
        ({"potentiation": "w += 1 / zero", "constants.zero": 0}, "NaN or infinity"),
        ({"refractory": "2*ms"}, "refractory period is not supported"),
        ({"equations": "dv/dt = -v / ms : 1 (unless refractory)"}, "period is not supported"),
        ({"delay": "1*ms"}, "delay is not supported"),
    ],
)
def test_a_faulty_model_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        scaffold.run("nrt", settings={f"brian2.{k}": v for k, v in settings.items()}, **QUICK)


def test_a_rule_may_not_change_a_cell():
    model = settings_for("nrt", {"brian2.depression": "v = 0"}).brian2
    with pytest.raises(InputError, match="but not v"):
        gated(model, "depression", {"v"})


def test_a_variable_that_does_not_rest_at_zero_needs_a_word():
    chosen = {"brian2.synapse": "w : 1\ndx/dt = (1 - x) / (200 * ms) : 1 (event-driven)"}
    with pytest.raises(InputError, match=r"brian2\.synapse_rest"):
        at_rest(settings_for("nrt", chosen).brian2)
    assert at_rest(settings_for("nrt", chosen | {"brian2.synapse_rest": "x = 1"}).brian2) == "x = 1"


def test_the_default_model_on_the_fast_engine_spares_the_import_of_brian2():
    code = "import scaffold, sys; scaffold.run('nrt', subjects=1, engine='fast', workers=1)\n"
    assert not subprocess.call([sys.executable, "-c", code + "sys.exit('brian2' in sys.modules)"])
