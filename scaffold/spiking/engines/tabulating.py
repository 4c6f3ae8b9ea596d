"""A plasticity rule as the fast engine's kernel takes it.

Every part of a rule that does not depend on the weight is worked out beforehand, for each lag.
What is left is compiled. It has no constants in it, so a sweep of them compiles nothing.
"""

import ast
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numba import cfunc, njit, types

from scaffold.core.lanes import DOUBLE_LANES
from scaffold.core.schedule import Array
from scaffold.spiking.engines.state import INNER, Rule
from scaffold.spiking.plasticity import rules
from scaffold.spiking.plasticity.rules import LARGEST

TINY = 1e-150  # zeroed, because subnormal numbers are slow


def tabulate(rule: str, values: Mapping[str, float], lags_ms: Array, share: float) -> Rule:
    """`values` has the constants by name. Only that `share` of each change is made."""
    if not share:
        return Rule(np.zeros(len(lags_ms)), 0)
    remainder, terms = _split(rules.new_weight(rule, tuple(values)))
    names = {name: np.float64(value) for name, value in {**rules.NUMBERS, **values}.items()}
    known = rules.FUNCTIONS | names | {"lag": lags_ms[1:] * rules.stretch(rule)}
    table = np.zeros((len(lags_ms), len(terms) + 1))
    with np.errstate(all="ignore"):
        for column, term in enumerate(terms):
            try:
                table[1:, column] = eval(term, known)
            except ArithmeticError, TypeError:  # from plain numbers, as in 1 / 0 or (-1)**0.5
                raise rules.ran_away("w") from None
    table[abs(table) < TINY] = 0
    sign = {"w": 0, "w + table[row + 0]": 1, "w - table[row + 0]": -1}.get(remainder)
    if sign is None:
        table[:, -1] = share
        return Rule(table.ravel(), _compiled(remainder, len(terms)).address)
    if not (abs(table) < LARGEST).all():
        raise rules.ran_away("w")
    return Rule(sign * share * table[:, 0], 0)


@cache
def _split(expression: str) -> tuple[str, list[Any]]:
    """The expression with `table[row + n]` for each largest term without `w`, and those terms."""
    terms: list[Any] = []

    class Splitter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            source = ast.unparse(node)
            if not isinstance(node, ast.expr) or source in rules.FUNCTIONS:
                return node
            if "w" in rules.words(source):
                return self.generic_visit(node)
            if isinstance(node, ast.Constant):  # so that w**2 can become a product
                return node
            terms.append(compile(source, "<rule>", "eval"))
            return ast.parse(f"table[row + {len(terms) - 1}]", mode="eval").body

    return ast.unparse(Splitter().visit(ast.parse(expression, mode="eval").body)), terms


@njit(**INNER)
def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@cache
def _compiled(remainder: str, terms: int) -> Any:
    """Code that changes four weights. It returns whether one ran away, and leaves that as it is."""
    function = eval(f"lambda w, table, row: {remainder}", rules.FUNCTIONS | {"clip": _clip})
    rule = njit(error_model="numpy", **INNER)(function)

    @cfunc(types.int32(*[types.CPointer(types.float64)] * 3), error_model="numpy")
    def change(weights: Array, lags: Array, table: Array) -> int:
        ran_away = 0
        for lane in range(DOUBLE_LANES):
            if lags[lane] > 0:
                row = int(lags[lane]) * (terms + 1)
                new, share = rule(weights[lane], table, row), table[row + terms]
                if abs(new) < LARGEST:
                    weights[lane] = share * new + (1 - share) * weights[lane]
                else:
                    ran_away = 1
        return ran_away

    return change
