"""Any rule that the fast engine accepts gives the same weights on Brian2, and the right ones."""

from fractions import Fraction
from math import floor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaffold
from scaffold.spiking.code import Code
from scaffold.spiking.engines.fast import FastEngine
from scaffold.spiking.engines.standalone import Brian2Engine
from scaffold.spiking.plan import make_plan
from scaffold.spiking.plasticity import rules

from helpers import settings_for

CODE = Code("ab", np.arange(1, 3), context=0, slots=4, assembly=3)
TIMES = ["lag", "tau_plus", "dt", "(0.1 * ms)", "(5 * ms)", "(0.0125 * second)", "(300 * us)"]
NUMBERS = ["w", "a_plus", "assembly", "k", "pi", "2", "3", "(-7)", "10", "0.1", "0.3", "0"]
# Each is finite for any operand, since one NaN would spoil all the expressions of a build.
ONE = ["-{}", "abs({})", "sign({})", "floor({})", "ceil({})", "int({})", "tanh({})", "sin({})"]
ONE += ["cos({})", "arctan({})", "sqrt(abs({}))", "log1p(abs({}))", "exp(-abs({}))", "({})**2"]
ONE += ["(1 + abs({}))**-3", "log10(1 + abs({}))", "arcsin(clip({}, -0.5, 0.5))"]
TWO = ["{} + {}", "{} - {}", "{} * {}", "{} / (1 + abs({}))", "{} // (0.1 + abs({}))"]
TWO += ["{} % (0.1 + abs({}))", "{} % -(1 + abs({}))", "clip(1, {}, {})", "clip({}, {}, 1)"]
OF_TIMES = ["{} / {}", "{} // {}", "({} % {}) / ms", "int({} / {})", "{} * Hz * {} / ms"]
KNOWN = [
    "10**-3",
    "(lag > 5 * ms) + (lag > 20 * ms)",
    "clip(1, 0, lag / (20 * ms))",
    "clip(lag / (20 * ms), 2, 1)",
    "(tau_plus % (0.1 * ms)) / ms",
    "assembly**-1 + asleep + asleep",
    "int(1e10 * w) / 1e10",
    "-(lag > 5 * ms) * (0 * ms < lag)",
]


def number(rng, depth):
    """A random expression without a unit."""
    kind = rng.choice(["one", "two", "times", "truth"]) if depth else "leaf"
    if kind == "one":
        return f"({rng.choice(ONE).format(number(rng, depth - 1))})"
    if kind == "two":
        return f"({rng.choice(TWO).format(number(rng, depth - 1), number(rng, depth - 1))})"
    if kind == "times":
        return f"({rng.choice(OF_TIMES).format(rng.choice(TIMES), rng.choice(TIMES))})"
    return truth(rng, depth) if kind == "truth" else rng.choice(NUMBERS)


def truth(rng, depth):
    kind = rng.choice(["numbers", "times", "and", "or", "not", "asleep"][: 6 if depth else 2])
    if kind == "numbers":
        sides = number(rng, max(depth - 1, 0)), number(rng, max(depth - 1, 0))
        return f" {rng.choice(['<', '<=', '>', '>=', '==', '!='])} ".join(sides).join("()")
    if kind == "times":
        return f"({rng.choice(TIMES)} {rng.choice(['<', '<=', '>', '>='])} {rng.choice(TIMES)})"
    if kind == "not":
        return f"(not {truth(rng, depth - 1)})"
    if kind == "asleep":
        return "asleep"
    return f"({truth(rng, depth - 1)} {kind} {truth(rng, depth - 1)})"


def change(engine, chosen):
    chosen = settings_for("nrt", {"hippocampus.assembly": 3, "replay.jitter_ms": 3} | chosen)
    rng = np.random.default_rng(0)
    start = rng.normal(0, 0.02, (CODE.cells, CODE.cells)) * CODE.lateral()
    hippocampus = engine(CODE, chosen)
    hippocampus.weights = start
    hippocampus.play(make_plan(np.zeros((1, 4), int), chosen, rng, asleep=True))
    return hippocampus.weights - start


def assert_same(expressions):
    """One build has them all, and constants switch each on in turn."""
    rule = "w += " + " + ".join(f"c{n} * ({each})" for n, each in enumerate(expressions))
    for on, expression in enumerate(expressions):
        chosen = {f"brian2.constants.c{n}": 1e-3 * (n == on) for n in range(len(expressions))}
        chosen |= {"brian2.potentiation": rule, "brian2.constants.k": 1.5}
        assert not rules.why_brian2(settings_for("nrt", chosen).brian2)
        fast, brian2 = change(FastEngine, chosen), change(Brian2Engine, chosen)
        np.testing.assert_allclose(fast, brian2, rtol=1e-9, atol=1e-12, err_msg=expression)


@pytest.mark.compiled
def test_the_engines_agree_on_known_traps_and_a_few_generated_expressions():
    rng = np.random.default_rng(0)
    assert_same([*KNOWN, *(number(rng, 2) for _ in range(8))])


@pytest.mark.slow
@pytest.mark.compiled
@settings(max_examples=max(settings().max_examples // 30, 2))
@given(st.integers(0, 2**32))
def test_the_engines_agree_on_generated_expressions(seed):
    rng = np.random.default_rng(seed)
    assert_same([number(rng, rng.integers(1, 4)) for _ in range(25)])


@given(st.integers(-60, 60), st.integers(1, 9), st.sampled_from([10, 100]))
def test_a_value_on_a_step_is_taken_exactly(top, bottom, scale):
    x, y = Fraction(top, scale), Fraction(bottom, scale)
    exact = {"{} // {}": x // y, "{} % {}": x % y, "floor({} / {})": floor(x / y)}
    exact |= {"int({} / {})": int(x / y), "{} >= 3 * {}": x >= 3 * y, "{} == 3 * {}": x == 3 * y}
    for form, value in exact.items():
        text = form.format(f"({top / scale})", bottom / scale)
        found = eval(rules.new_weight(f"w = {text}", ()), dict(rules.FUNCTIONS))
        assert found == pytest.approx(float(value), abs=1e-12), text


def test_the_whole_part_of_a_time_is_refused():
    with pytest.raises(scaffold.InputError, match="floor"):
        scaffold.prepare("nrt", settings={"brian2.potentiation": "w += floor(lag) / ms"})


@pytest.mark.slow
@pytest.mark.compiled
def test_code_that_only_brian2_runs_is_in_floats_too():
    rule = "w += 10**-3 * ((lag > 5 * ms) + (lag > 20 * ms)) * clip(1, 0, lag / (20 * ms))"
    only_brian2 = {"brian2.potentiation": f"half = rand() < 2; half *= 0.5; {rule} * 2 * half"}
    found = change(Brian2Engine, only_brian2 | {"brian2.threshold": "v >= 1000 * 10**-3"})
    expected = change(FastEngine, {"brian2.potentiation": rule})
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert expected.max() == pytest.approx(0.002)


@pytest.mark.slow
@pytest.mark.compiled
def test_every_crossing_of_the_threshold_resets_the_cell():
    chosen = {"brian2.threshold": "v >= 0.8", "brian2.reset": "v = 0", "sleep.replays": 1000}
    chosen["record.voltages"] = list(range(72))
    result = scaffold.run("mirror", settings=chosen, subjects=1, conditions=["sleep"], workers=1)
    voltages = result.view().membrane()
    after = voltages.groupby(["during", "event", "cell"]).voltage.shift(-1)
    assert result.spikes().intrusion.any()
    assert after[voltages.voltage >= 0.8].max() < 0.4
    assert "threshold = 0.8" in scaffold.plots.membrane(result, "sleep").axes[0].get_ylabel()


def test_equations_with_no_exact_solution_name_the_method():
    cell = "dv/dt = (exp(v) + I_lat + I_pace) / tau_membrane : 1\nI_lat : 1\nI_pace : 1"
    with pytest.raises(scaffold.InputError, match=r"brian2\.method|compiler"):
        scaffold.run("nrt", settings={"brian2.equations": cell}, subjects=1, workers=1)


@pytest.mark.slow
@pytest.mark.compiled
def test_a_cell_that_stays_above_threshold_is_reset_once():
    equations = settings_for("nrt").brian2.equations + "resets : 1"
    chosen = {"brian2.equations": equations, "brian2.reset": "resets += 1"}
    chosen["brian2.threshold"] = "v > -1"  # always true
    settings = settings_for("nrt", {"hippocampus.assembly": 3} | chosen)
    engine = Brian2Engine(CODE, settings)
    engine.weights = 2.0 * CODE.lateral()
    plan = make_plan(np.zeros((1, 4), int), settings, np.random.default_rng(0), asleep=True)
    crossings = np.bincount(engine.play(plan, intrusions=True).cell, minlength=CODE.cells)
    assert set(crossings) == {1, 2}  # a remembered cell intrudes, then spikes when its slot begins
    assert engine._state["cells", "resets"].tolist() == crossings.tolist()
