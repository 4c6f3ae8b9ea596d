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

RULES = ("potentiation", "depression", "post_before_pre")
LARGEST = 1e30  # a weight beyond this has run away
TIMES = ("lag", "dt", "tau_plus", "tau_minus", "tau_membrane", "tau_lateral", "tau_pace")
PLAIN = ("w", "a_plus", "a_minus", "assembly", "asleep")
# The fast engine counts in milliseconds.
NUMBERS = {"ms": 1.0, "second": 1e3, "us": 1e-3, "Hz": 1e-3, "pi": np.pi, "e": np.e, "inf": np.inf}
FUNCTIONS = {name: getattr(np, name) for name in (*SMOOTH.split(), "floor", "ceil", "sign")}
# As Brian2 has it, where the bounds are the wrong way round too.
FUNCTIONS["clip"] = lambda x, low, high: np.where(x < low, low, np.minimum(x, high))


def parameters(cell: Hippocampus, stdp: Stdp) -> dict[str, float]:
    """The settings by the names that equations and rules have for them. Times are in ms."""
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
    """One by one, without comments."""
    return [line.strip() for line in re.split(r"[;\n]", re.sub("#.*", "", code)) if line.strip()]


def words(code: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d]\w*", " ".join(statements(code))))


def target(statement: str) -> str:
    """The variable that it sets."""
    return re.split(r"\W", statement)[0]


def changes_weights_unasked(model: Brian2) -> bool:
    """Whether `w` can change outside the plasticity rules, and so at wake too."""
    return _sets_weight(f"{model.transmission}\n{model.synapse_rest}\n{model.synapse}")


def plastic_awake(settings: Settings) -> bool:
    return settings.wake.plasticity > 0 or changes_weights_unasked(settings.brian2)


def stretch(rule: str) -> float:
    """What `lag` is multiplied by.

    Lags are whole time steps, so they fall exactly on the edge of a window such as `lag < 10*ms`.
    Rounding would decide the side, and differently on each engine.
    """
    stepwise = r"[<>%]|//|[=!]=|\b(int|floor|ceil|sign|timestep)\b"
    return 1 + 1e-12 if re.search(stepwise, " ".join(statements(rule))) else 1.0


def why_brian2(model: Brian2) -> str:
    """Why the fast engine cannot run this model. Empty if it can."""
    others = [key for key in model.changed if key not in (*RULES, "constants")]
    if others:
        return f"{' and '.join(f'brian2.{key}' for key in others)} changed"
    for key in RULES:
        try:
            new_weight(getattr(model, key), tuple(model.constants))
        except NeedsBrian2 as reason:
            return f"brian2.{key} {reason}"
    return ""


@lru_cache(maxsize=256)
def new_weight(rule: str, constants: Collection[str]) -> str:
    """The weight after a rule, as one Python expression in `w`, `lag` and constants."""
    return as_one_expression(statements(rule), {*TIMES, *PLAIN, *NUMBERS, *constants})


def for_brian2(model: Brian2, key: str) -> list[str]:
    """Return a rule's statements. If the fast engine can read it, they are what that runs."""
    rule = getattr(model, key)
    if statements(rule) and "synapse" not in model.changed:
        with suppress(NeedsBrian2):
            # In two steps, or Brian2 would have SymPy rearrange it.
            return [f"w_by_rule = {new_weight(rule, tuple(model.constants))}", "w = w_by_rule"]
    return statements(in_floats(statements(rule)))


def check(model: Brian2) -> None:
    """Hold the rules of the fast engine to Brian2's standards, units above all."""
    for key in RULES if model.changed else ():
        if fault := _fault(getattr(model, key), tuple(model.constants)):
            raise InputError(f"Brian2 rejects brian2.{key}: {fault}")


def refuse_exact_lags(model: Brian2) -> None:
    for key in RULES if model.changed else ():
        if re.search(
            r"\blag\s*(/\s*\w+\s*)?[=!]=|[=!]=\s*lag\b", " ".join(statements(getattr(model, key)))
        ):
            raise InputError(
                f"brian2.{key} tests lag for equality, which rounding would decide. Give a "
                "window, as in abs(lag - 2 * ms) < 0.25 * ms."
            )


def ran_away(name: str) -> InputError:
    return InputError(
        f"The brian2.* settings drive {name} to NaN or infinity. Look for a division by zero, "
        "growth without a bound or a brian2.reset, or a power or logarithm of a negative weight."
    )


@lru_cache(maxsize=256)
def _sets_weight(code: str) -> bool:
    return any(re.match(r"w\s*[-+*/%]*=|dw\s*/\s*dt\b", line) for line in statements(code))


@lru_cache(maxsize=256)
def _fault(rule: str, constants: Collection[str]) -> str:
    from scaffold.spiking.engines.importing import b2, check_units_statements, variables

    known = {name: variables.Variable(name, b2.second.dim) for name in TIMES}
    known |= {name: variables.Variable(name, dtype=float) for name in (*PLAIN, *constants)}
    known["asleep"] = variables.Variable("asleep", dtype=bool)
    known |= {n: variables.Variable(n, b2.get_dimensions(getattr(b2, n))) for n in NUMBERS}
    try:
        for name in constants:
            b2.Equations.check_identifier(name)
            if name in (*TIMES, *PLAIN):
                return f"the name of brian2.constants.{name} is taken."
        # The whole part of a time would depend on its unit, so these too must get plain numbers.
        functions = b2.DEFAULT_FUNCTIONS | dict.fromkeys(
            ("floor", "ceil"), b2.DEFAULT_FUNCTIONS["exp"]
        )
        check_units_statements("\n".join(statements(rule)), known | functions)
    except Exception as error:  # Brian2 has no common class for a faulty model
        return f"{error} (lag and the time constants have units, as in lag / (20 * ms).)"
    return ""
