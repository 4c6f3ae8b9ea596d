"""Rewriting Brian2's code, whose syntax is Python's, so that its arithmetic means what it says.

Brian2 keeps integers and truth values apart from floats: to it, `10**-3` is 0, and a sum of two
comparisons is at most 1. And wherever a value lies exactly on a step, as in `floor(0.3 / 0.1)`,
rounding decides the side, differently on each engine.
"""

import ast
import re
from collections.abc import Collection

from scaffold.core.errors import InputError

SMOOTH = "abs arccos arcsin arctan clip cos cosh exp expm1 log log10 log1p sin sinh sqrt tan tanh"
# Within this share of a step, a value counts as on it. It is far above any rounding error, and
# below the share by which `rules.stretch` moves a lag off an edge.
SLACK = 1e-13
ONE_ARGUMENT = {
    "floor": "floor({0} * (1.0 + SLACK * sign({0})))",
    "ceil": "ceil({0} * (1.0 - SLACK * sign({0})))",
    "int": "sign({0}) * floor(abs({0}) * (1.0 + SLACK))",
    "sign": "1.0 * sign({0})",
}
BELOW, ABOVE = "{1} * (1.0 - SLACK * sign({1}))", "{1} * (1.0 + SLACK * sign({1}))"
RELATIONS = {
    ast.Lt: f"1.0 * ({{0}} < {BELOW})",
    ast.GtE: f"1.0 * ({{0}} >= {BELOW})",
    ast.Gt: f"1.0 * ({{0}} > {ABOVE})",
    ast.LtE: f"1.0 * ({{0}} <= {ABOVE})",
    ast.Eq: "1.0 * (abs({0} - {1}) <= SLACK * abs({1}))",
    ast.NotEq: "1.0 * (abs({0} - {1}) > SLACK * abs({1}))",
}
WHOLE = ("assembly", "asleep")  # the names that are no floats to Brian2


class NeedsBrian2(Exception):
    """The message says what a rule does that the fast engine cannot."""


def as_one_expression(statements: list[str], known: Collection[str]) -> str:
    """Return the weight after a rule, as an expression in floats that both engines then run."""
    reader = _RuleReader(known)
    for statement in statements:
        reader.read(statement)
    unread = reader.values.keys() - reader.used - {"w"}
    if unread:
        raise NeedsBrian2(f"sets {min(unread)}")
    return ast.unparse(reader.values.get("w", ast.Name("w")))


def in_floats(statements: list[str]) -> str:
    """Return any other statements, with floats where whole numbers would give a wrong answer."""
    code = "\n".join(statements)
    try:
        tree = _Floats().visit(ast.parse(code))
    except SyntaxError:  # which Brian2 will report
        return code
    # A variable keeps the type of its first value, so one that changes has to begin as a float.
    targets = [re.split(r"\W", statement)[0] for statement in statements]
    for name, statement in zip(targets, tree.body, strict=True):
        if targets.count(name) > 1 and isinstance(statement, ast.Assign | ast.AugAssign):
            template = "1.0 * int({0})" if _is_truth(statement.value) else "1.0 * {0}"
            statement.value = _filled(template, statement.value)
    return ast.unparse(tree)


def with_float_powers(equations: str) -> str:
    """Return equations in which a whole number that is raised to a power is a float."""
    return re.sub(r"(?<![\w.])(?<!\d[eE][-+])(\d+)(?=\s*\*\*)", r"\1.0", equations)


class _Floats(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        node.left, node.right = (
            _filled("int({0})", side) if _is_truth(side) else side
            for side in (node.left, node.right)
        )
        may_be_truth = isinstance(node.left, ast.Name)
        if isinstance(node.op, ast.Pow) or (
            isinstance(node.op, ast.Add | ast.Sub) and may_be_truth
        ):
            node.left = _filled("1.0 * {0}", node.left)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if ast.unparse(node.func) == "clip" and node.args:
            node.args[0] = _filled("1.0 * {0}", node.args[0])
        return node


class _RuleReader:
    """Puts each variable's value in its place, and turns logic into arithmetic on floats."""

    def __init__(self, known: Collection[str]) -> None:
        self.known = set(known)
        self.values: dict[str, ast.expr] = {}
        self.used: set[str] = set()

    def read(self, statement: str) -> None:
        """Note the value that a statement gives its variable."""
        try:
            node = ast.parse(statement).body[0]
        except SyntaxError:
            node = ast.Pass()
        match node:
            case ast.Assign([ast.Name(name)], value):
                pass
            case ast.AugAssign(ast.Name(name), sign, change):
                value = ast.BinOp(ast.Name(name), sign, change)
            case _:
                raise InputError(f"A rule is made of statements like w += 0.1, not {statement!r}.")
        if name != "w" and name in self.known | self.values.keys():
            raise NeedsBrian2(f"changes {name}")
        self.values[name] = self._rewritten(value)

    def _rewritten(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name(name) if name in self.known or name in self.values:
                self.used.add(name)
                return _filled("1.0 * {0}", node) if name in WHOLE else self.values.get(name, node)
            case ast.Constant(int() | float() as number):
                return ast.Constant(float(number))
            case ast.Call(ast.Name("int"), [argument], []) if _is_truth(argument):
                return self._rewritten(argument)
            case ast.Call(ast.Name(name), [argument], []) if name in ONE_ARGUMENT:
                return _filled(ONE_ARGUMENT[name], self._rewritten(argument))
            case ast.Call(ast.Name(name) as function, arguments, []) if name in SMOOTH.split():
                return ast.Call(function, [self._rewritten(each) for each in arguments], [])
            case ast.Compare(left, [relation], [right]) if type(relation) in RELATIONS:
                sides = self._rewritten(left), self._rewritten(right)
                return _filled(RELATIONS[type(relation)], *sides)
            case ast.BoolOp(joint, operands) if all(map(_is_truth, operands)):
                truths = " + ".join(f"{{{place}}}" for place in range(len(operands)))
                needed = len(operands) if isinstance(joint, ast.And) else 1
                return _filled(f"1.0 * ({truths} >= {needed})", *map(self._rewritten, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return _filled("1.0 * ({0} == 0)", self._rewritten(operand))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return ast.UnaryOp(sign, self._rewritten(operand))
            case ast.BinOp(left, ast.FloorDiv() | ast.Mod() as operator, right):
                sides = self._rewritten(left), self._rewritten(right)
                return _whole_division(*sides, remainder=isinstance(operator, ast.Mod))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), right):
                return ast.BinOp(self._rewritten(left), node.op, self._rewritten(right))
        raise NeedsBrian2(f"uses {ast.unparse(node)}")


def _whole_division(left: ast.expr, right: ast.expr, remainder: bool) -> ast.expr:
    ratio = _filled("{0} / {1}", left, right)
    whole = _filled(ONE_ARGUMENT["floor"], ratio)
    if not remainder:
        return whole
    # A remainder that is only rounding error is exactly 0, so that `x % y == 0` holds.
    return _filled("{2} * ({0} - {1}) * ({0} - {1} > SLACK * abs({0}))", ratio, whole, right)


def _filled(template: str, *parts: ast.expr) -> ast.expr:
    """Parse a template, with these expressions in its numbered places."""
    texts = [f"({ast.unparse(part)})" for part in parts]
    return ast.parse(template.replace("SLACK", repr(SLACK)).format(*texts), mode="eval").body


def _is_truth(node: ast.expr) -> bool:
    """Tell whether an expression is sure to be 0 or 1."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Name("asleep"):
            return True
    return False
