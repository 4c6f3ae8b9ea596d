"""The code of the lateral synapses in the Brian2 network: where the user's rules apply."""

from typing import NamedTuple

from scaffold.core.errors import InputError
from scaffold.spiking.engines.importing import b2
from scaffold.spiking.plasticity import rules
from scaffold.spiking.plasticity.expressions import in_floats
from scaffold.spiking.settings import Brian2


class Pairing(NamedTuple):
    """The pair of spikes that sets off a plasticity rule."""

    earlier: str  # the side that spikes first
    later: str  # the side whose spike then runs the rule
    condition: str  # what else must hold, in Brian2's language


PAIRINGS = {
    "potentiation": Pairing(earlier="pre", later="post", condition="remembered_post"),
    "depression": Pairing(earlier="pre", later="post", condition="True"),
    "post_before_pre": Pairing(earlier="post", later="pre", condition="remembered_post"),
}


def users_code(code: str) -> str:
    """Return the user's statements as Brian2 is given them."""
    return in_floats(rules.statements(code))


def state_variables(equations: str) -> list[str]:
    """Return the variables in these equations that can change."""
    parsed = b2.Equations(equations)
    names = parsed.diff_eq_names | parsed.parameter_names
    return sorted(name for name in names if not {"constant", "shared"} & set(parsed[name].flags))


def traces(model: Brian2) -> list[str]:
    """Return a synapse's variables, other than its weight, that have a differential equation."""
    return sorted(b2.Equations(model.synapse).diff_eq_names - {"w"})


def at_rest(model: Brian2) -> str:
    """Return the code that brings a synapse to rest between events, which are far apart in life."""
    if model.synapse_rest != "auto":
        return users_code(model.synapse_rest)
    trace_names = traces(model)
    _check_rest_is_zero(model.synapse, trace_names)
    # A product, so that the zero has the trace's own unit.
    return "\n".join(f"{name} = 0 * {name}" for name in trace_names)


def gated(model: Brian2, key: str, cell_variables: set[str]) -> str:
    """Return a rule's code, made to apply only in a plastic event and after the other cell's spike.

    A trace notes a spike whatever the other cell has done, unless it is made from `lag`.
    Brian2's statements have no `if`, so the rule always runs and is undone where it does not apply.
    """
    earlier, later, condition = PAIRINGS[key]
    statements = rules.for_brian2(model, key)
    variables = state_variables(model.synapse)
    _refuse_changes_to_cells(statements, key, cell_variables)
    spike_traces = set(traces(model)) - _made_from_lag(statements)

    stretch = rules.stretch(getattr(model, key))
    lines = [
        f"lag = (step_{later} - fired_at_{earlier}) * dt * {stretch}",
        f"plastic_spike = rule_strength > 0 and {condition}",
        f"plastic_pair = plastic_spike and fired_at_{earlier} >= 0",
    ]
    lines += [f"old_{name} = {name}" for name in variables]
    lines += statements
    for name in variables:
        gate = "plastic_spike" if name in spike_traces else "plastic_pair"
        new_value = "(rule_strength * w + (1 - rule_strength) * old_w)" if name == "w" else name
        lines.append(f"{name} = int({gate}) * {new_value} + int(not {gate}) * old_{name}")
    return "\n".join(lines)


def _check_rest_is_zero(equations: str, trace_names: list[str]) -> None:
    """Refuse a trace that would still be changing if all traces were 0."""
    for name, expression in b2.Equations(equations).get_substituted_expressions():
        slope = b2.parsing.sympytools.str_to_sympy(expression.code)
        zeros = {symbol: 0 for symbol in slope.free_symbols if symbol.name in trace_names}
        if name in trace_names and slope.subs(zeros) != 0:
            raise InputError(
                f"{name} does not come to rest at 0. Say in brian2.synapse_rest what the synapse's "
                f"variables are when an event begins, as in {name} = 1."
            )


def _refuse_changes_to_cells(statements: list[str], key: str, cell_variables: set[str]) -> None:
    """Refuse a rule that sets a variable of the cell on either side of the synapse."""
    for statement in statements:
        name = rules.target(statement)
        if name.endswith(("_pre", "_post")) or name in cell_variables:
            raise InputError(f"brian2.{key} may change the synapse's variables, but not {name}.")


def _made_from_lag(statements: list[str]) -> set[str]:
    """Return `lag` and the variables that these statements work out from it, even indirectly."""
    names = {"lag"}
    for statement in statements:
        if names & rules.words(statement):
            names.add(rules.target(statement))
    return names
