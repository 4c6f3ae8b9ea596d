"""Reading the plasticity rules. They are written in Brian2's language, whose syntax is Python's.

Brian2 itself takes a second to import, so it is asked only to check a rule that has been changed.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.settings.shared import Settings
from scaffold.spiking.plasticity.expressions import (
    SMOOTH,
    NeedsBrian2,
    as_one_expression,
    in_floats,
)
from scaffold.spiking.settings import Brian2, Hippocampus, Stdp

RULES = ("potentiation", "depression", "post_before_pre")  # their keys under `brian2.`
LARGEST = 1e30  # a weight beyond this has run away

# The names that a rule may read, apart from the user's constants.
TIMES = ("lag", "dt", "tau_plus", "tau_minus", "tau_membrane", "tau_lateral", "tau_pace")
UNITLESS = ("w", "a_plus", "a_minus", "assembly", "asleep")
# The fast engine counts in milliseconds.
NUMBERS = {"ms": 1.0, "second": 1e3, "us": 1e-3, "Hz": 1e-3, "pi": np.pi, "e": np.e, "inf": np.inf}
FUNCTIONS = {name: getattr(np, name) for name in (*SMOOTH.split(), "floor", "ceil", "sign")}
# As Brian2 has it, where the bounds are the wrong way round too.
FUNCTIONS["clip"] = lambda x, low, high: np.where(x < low, low, np.minimum(x, high))


def parameters(cell: Hippocampus, stdp: Stdp) -> dict[str, float]:
    """Return the settings by the names that equations and rules have for them. Times are in ms."""
    return {
        "tau_membrane": cell.tau_membrane_ms,
        "tau_lateral": cell.tau_lateral_ms,
        "tau_pace": cell.tau_pace_ms,
        "tau_plus": stdp.tau_plus_ms,
        "tau_minus": stdp.tau_minus_ms,
        "a_plus": stdp.a_plus / cell.assembly,
        "a_minus": stdp.a_minus / cell.assembly,
    }


def statements(code: str) -> list[str]:
    """Split code into its statements, and drop its comments."""
    without_comments = re.sub("#.*", "", code)
    lines = [line.strip() for line in re.split(r"[;\n]", without_comments)]
    return [line for line in lines if line]


def words(code: str) -> set[str]:
    """Return the names and keywords that occur in code, outside its comments."""
    return set(re.findall(r"\b[^\W\d]\w*", _on_one_line(code)))


def target(statement: str) -> str:
    """Return the name of the variable that a statement sets."""
    return re.split(r"\W", statement)[0]


def learns_outside_the_rules(model: Brian2) -> bool:
    """Tell whether `w` can change outside the plasticity rules, and so at wake too."""
    return _sets_weight(f"{model.transmission}\n{model.synapse_rest}\n{model.synapse}")


def plastic_awake(settings: Settings) -> bool:
    """Tell whether wake replay can change the lateral weights."""
    return settings.wake.plasticity > 0 or learns_outside_the_rules(settings.brian2)


def stretch(rule: str) -> float:
    """Return the factor that `lag` is multiplied by: a hair above 1 if the rule has steps in it.

    Lags are whole time steps, so they fall exactly on the edge of a window such as `lag < 10*ms`.
    Rounding would decide the side, and differently on each engine.
    """
    stepwise = r"[<>%]|//|[=!]=|\b(int|floor|ceil|sign|timestep)\b"
    if re.search(stepwise, _on_one_line(rule)):
        return 1 + 1e-12
    return 1.0


def why_brian2(model: Brian2) -> str:
    """Return the reason why the fast engine cannot run this model, or "" if it can."""
    unsupported = [f"brian2.{key}" for key in model.changed if key not in (*RULES, "constants")]
    if unsupported:
        return f"{' and '.join(unsupported)} changed"
    for key in RULES:
        try:
            new_weight(getattr(model, key), tuple(model.constants))
        except NeedsBrian2 as reason:
            return f"brian2.{key} {reason}"
    return ""


@lru_cache(maxsize=256)
def new_weight(rule: str, constants: Collection[str]) -> str:
    """Return the weight after a rule, as one Python expression in `w`, `lag` and constants."""
    return as_one_expression(statements(rule), {*TIMES, *UNITLESS, *NUMBERS, *constants})


def for_brian2(model: Brian2, key: str) -> list[str]:
    """Return a rule's statements as Brian2 is given them.

    If the fast engine can read the rule, they are the very expression that it runs.
    """
    rule = getattr(model, key)
    if statements(rule) and "synapse" not in model.changed:
        with suppress(NeedsBrian2):
            expression = new_weight(rule, tuple(model.constants))
            # In two steps, or Brian2 would have SymPy rearrange it.
            return [f"w_by_rule = {expression}", "w = w_by_rule"]
    return statements(in_floats(statements(rule)))


def check(model: Brian2) -> None:
    """Refuse a rule for the fast engine that Brian2 would reject, above all for its units."""
    if not model.changed:
        return
    for key in RULES:
        objection = _brian2_objection(getattr(model, key), tuple(model.constants))
        if objection:
            raise InputError(f"Brian2 rejects brian2.{key}: {objection}")


def refuse_exact_lags(model: Brian2) -> None:
    """Refuse a rule that tests `lag` for equality, as in `lag == 2*ms` or `lag / ms != 2`."""
    if not model.changed:
        return
    tests_equality = r"\blag\s*(/\s*\w+\s*)?[=!]=|[=!]=\s*lag\b"
    for key in RULES:
        if re.search(tests_equality, _on_one_line(getattr(model, key))):
            raise InputError(
                f"brian2.{key} tests lag for equality, which rounding would decide. Give a "
                "window, as in abs(lag - 2 * ms) < 0.25 * ms."
            )


def ran_away(name: str) -> InputError:
    """Return the error for a variable that has become NaN or infinite."""
    return InputError(
        f"The brian2.* settings drive {name} to NaN or infinity. Look for a division by zero, "
        "growth without a bound or a brian2.reset, or a power or logarithm of a negative weight."
    )


def _on_one_line(code: str) -> str:
    """Join the statements with spaces, so that a search passes over comments."""
    return " ".join(statements(code))


@lru_cache(maxsize=256)
def _sets_weight(code: str) -> bool:
    """Tell whether code assigns to `w`, or gives it a differential equation."""
    return any(re.match(r"w\s*[-+*/%]*=|dw\s*/\s*dt\b", line) for line in statements(code))


@lru_cache(maxsize=256)
def _brian2_objection(rule: str, constants: Collection[str]) -> str:
    """Return what Brian2 finds wrong with a rule or the names of its constants, if anything."""
    from scaffold.spiking.engines.importing import b2, check_units_statements, variables

    known = {name: variables.Variable(name, b2.second.dim) for name in TIMES}
    for name in (*UNITLESS, *constants):
        known[name] = variables.Variable(name, dtype=float)
    known["asleep"] = variables.Variable("asleep", dtype=bool)
    for name in NUMBERS:
        known[name] = variables.Variable(name, b2.get_dimensions(getattr(b2, name)))

    # The whole part of a time would depend on its unit, so these too must get plain numbers.
    unitless_function = b2.DEFAULT_FUNCTIONS["exp"]
    functions = b2.DEFAULT_FUNCTIONS | {"floor": unitless_function, "ceil": unitless_function}
    try:
        for name in constants:
            b2.Equations.check_identifier(name)
            if name in (*TIMES, *UNITLESS):
                return f"the name of brian2.constants.{name} is taken."
        check_units_statements("\n".join(statements(rule)), known | functions)
    except Exception as error:  # Brian2 has no common class for a faulty model
        return f"{error} (lag and the time constants have units, as in lag / (20 * ms).)"
    return ""
