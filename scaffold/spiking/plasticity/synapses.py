"""The code of the lateral synapses in the Brian2 network: where the user's rules apply."""

from scaffold.core.errors import InputError
from scaffold.spiking.engines.importing import b2
from scaffold.spiking.plasticity import rules
from scaffold.spiking.plasticity.expressions import in_floats
from scaffold.spiking.settings import Brian2

# For each rule: the side that spikes first, the side that then sets it off, and who is paired.
PAIRS = {
    "potentiation": ("pre", "post", "remembered_post"),
    "depression": ("pre", "post", "True"),
    "post_before_pre": ("post", "pre", "remembered_post"),
}


def users_code(code: str) -> str:
    """Return the user's statements as Brian2 is given them."""
    return in_floats(rules.statements(code))


def state_variables(equations: str) -> list[str]:
    """The variables in these equations that can change."""
    parsed = b2.Equations(equations)
    names = parsed.diff_eq_names | parsed.parameter_names
    return sorted(name for name in names if not {"constant", "shared"} & set(parsed[name].flags))


def traces(model: Brian2) -> list[str]:
    """The variables of a synapse, other than its weight, that have a differential equation."""
    return sorted(b2.Equations(model.synapse).diff_eq_names - {"w"})


def at_rest(model: Brian2) -> str:
    """What happens to a synapse between events, which are far apart in life."""
    if model.synapse_rest != "auto":
        return users_code(model.synapse_rest)
    equations, names = b2.Equations(model.synapse), traces(model)
    for name, slope in equations.get_substituted_expressions():
        slope = b2.parsing.sympytools.str_to_sympy(slope.code)
        zeros = {symbol: 0 for symbol in slope.free_symbols if symbol.name in names}
        if name in names and slope.subs(zeros) != 0:
            raise InputError(
                f"{name} does not come to rest at 0. Say in brian2.synapse_rest what the synapse's "
                f"variables are when an event begins, as in {name} = 1."
            )
    return "\n".join(f"{name} = 0 * {name}" for name in names)


def gated(model: Brian2, key: str, cell_variables: set[str]) -> str:
    """A rule that applies only in a plastic event, and where the other cell has already spiked.

    A trace notes a spike whatever the other cell has done, unless it is made from `lag`.
    Brian2's statements have no `if`, so the rule always runs and is undone where it does not apply.
    """
    rule, (earlier, later, paired) = getattr(model, key), PAIRS[key]
    statements, variables, from_lag = (
        rules.for_brian2(model, key),
        state_variables(model.synapse),
        {"lag"},
    )
    for statement in statements:
        name = rules.target(statement)
        if name.endswith(("_pre", "_post")) or name in cell_variables:
            raise InputError(f"brian2.{key} may change the synapse's variables, but not {name}.")
        if from_lag & rules.words(statement):
            from_lag.add(name)
    always = set(traces(model)) - from_lag

    def kept(name: str) -> str:
        gate = "plastic_spike" if name in always else "plastic_pair"
        new = "(rule_strength * w + (1 - rule_strength) * old_w)" if name == "w" else name
        return f"{name} = int({gate}) * {new} + int(not {gate}) * old_{name}"

    return "\n".join(
        [
            f"lag = (step_{later} - fired_at_{earlier}) * dt * {rules.stretch(rule)}",
            f"plastic_spike = rule_strength > 0 and {paired}",
            f"plastic_pair = plastic_spike and fired_at_{earlier} >= 0",
            *(f"old_{name} = {name}" for name in variables),
            *statements,
            *map(kept, variables),
        ]
    )
