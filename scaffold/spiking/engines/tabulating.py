"""Turning a plasticity rule into the table and code that the fast engine's kernel takes.

Every part of a rule that does not depend on the weight is worked out beforehand, for each lag.
What is left is compiled. It has no constants in it, so a sweep of them compiles nothing.
"""

import ast
from collections.abc import Mapping
from functools import cache
from types import CodeType
from typing import Any

import numpy as np
from numba import cfunc, njit, types

from scaffold.core.lanes import DOUBLE_LANES
from scaffold.core.schedule import Array
from scaffold.spiking.engines.state import INNER, Rule
from scaffold.spiking.plasticity import rules
from scaffold.spiking.plasticity.rules import LARGEST

TINY = 1e-150  # zeroed, because subnormal numbers are slow
# What is left of a rule that only adds a term to the weight, and that term's sign.
ADDITIVE_SIGNS = {"w": 0, "w + table[row + 0]": 1, "w - table[row + 0]": -1}


def tabulate(rule: str, values: Mapping[str, float], lags_ms: Array, share: float) -> Rule:
    """Prepare a rule for the kernel.

    Args:
        rule: Its statements, in Brian2's language.
        values: The constants that it may read, by name.
        lags_ms: The lag of each number of time steps, from 0.
        share: The share of each change that is made.
    """
    if not share:
        return Rule(np.zeros(len(lags_ms)), function=0)
    remainder, terms = _split(rules.new_weight(rule, tuple(values)))
    table = _term_table(terms, values, lags_ms * rules.stretch(rule))

    if remainder in ADDITIVE_SIGNS:  # a look-up is all that it takes
        if not (abs(table) < LARGEST).all():
            raise rules.ran_away("w")
        return Rule(ADDITIVE_SIGNS[remainder] * share * table[:, 0], function=0)

    table[:, -1] = share
    return Rule(table.ravel(), function=_compiled(remainder, len(terms)).address)


def _term_table(terms: list[CodeType], values: Mapping[str, float], lags_ms: Array) -> Array:
    """Evaluate the terms, as (lag, term), with a spare last column. The row of lag 0 stays 0."""
    constants = {name: np.float64(value) for name, value in {**rules.NUMBERS, **values}.items()}
    namespace = rules.FUNCTIONS | constants | {"lag": lags_ms[1:]}
    table = np.zeros((len(lags_ms), len(terms) + 1))
    with np.errstate(all="ignore"):
        for column, term in enumerate(terms):
            try:
                table[1:, column] = eval(term, namespace)
            except ArithmeticError, TypeError:  # from plain numbers, as in 1 / 0 or (-1)**0.5
                raise rules.ran_away("w") from None
    table[abs(table) < TINY] = 0
    return table


@cache
def _split(expression: str) -> tuple[str, list[CodeType]]:
    """Take the largest terms without `w` out of an expression.

    Returns:
        The remainder, with `table[row + n]` in place of term n, and the terms.
    """
    extractor = _TermExtractor()
    remainder = extractor.visit(ast.parse(expression, mode="eval").body)
    return ast.unparse(remainder), extractor.terms


class _TermExtractor(ast.NodeTransformer):
    """Replaces each term that does not read `w` with a look-up, and collects those terms."""

    def __init__(self) -> None:
        self.terms: list[CodeType] = []

    def visit(self, node: ast.AST) -> Any:
        source = ast.unparse(node)
        if not isinstance(node, ast.expr) or source in rules.FUNCTIONS:
            return node  # an operator, or the name of a function
        if "w" in rules.words(source):
            return self.generic_visit(node)
        if isinstance(node, ast.Constant):  # so that w**2 can become a product
            return node
        column = len(self.terms)
        self.terms.append(compile(source, "<rule>", "eval"))
        return ast.parse(f"table[row + {column}]", mode="eval").body


@njit(**INNER)
def _clip(value: float, low: float, high: float) -> float:
    if value < low:
        return low
    return high if value > high else value


@cache
def _compiled(remainder: str, terms: int) -> Any:
    """Compile a C function that applies a rule's remainder to four weights.

    The function returns whether a weight would have run away, and leaves that weight as it is.
    Each row of its table has the `terms` for one lag, and then the share of the change to make.
    """
    function = eval(f"lambda w, table, row: {remainder}", rules.FUNCTIONS | {"clip": _clip})
    rule = njit(error_model="numpy", **INNER)(function)
    doubles = types.CPointer(types.float64)

    @cfunc(types.int32(doubles, doubles, doubles), error_model="numpy")
    def change(weights: Array, lags: Array, table: Array) -> int:
        ran_away = 0
        for lane in range(DOUBLE_LANES):
            if lags[lane] > 0:
                row = int(lags[lane]) * (terms + 1)
                new_weight = rule(weights[lane], table, row)
                share = table[row + terms]
                if abs(new_weight) < LARGEST:
                    weights[lane] = share * new_weight + (1 - share) * weights[lane]
                else:
                    ran_away = 1
        return ran_away

    return change
