"""Rewriting Brian2's code, whose syntax is Python's, so that its arithmetic means what it says.

Brian2 keeps integers and truth values apart from floats: to it, `10**-3` is 0, and a sum of two
comparisons is at most 1. And wherever a value lies exactly on a step, as in `floor(0.3 / 0.1)`,
rounding decides the side, differently on each engine.
"""

import ast
import re
from collections.abc import Collection

from scaffold.core.errors import InputError

# Functions without steps, which need no rewriting.
SMOOTH = "abs arccos arcsin arctan clip cos cosh exp expm1 log log10 log1p sin sinh sqrt tan tanh"
# Within this share of a step, a value counts as on it. It is far above any rounding error, and
# below the share by which `rules.stretch` moves a lag off an edge.
SLACK = 1e-13

# Templates for `_fill`. Each gives a float, and treats a value within SLACK of a step as on it.
STEP_FUNCTIONS = {
    "floor": "floor({x} * (1.0 + SLACK * sign({x})))",
    "ceil": "ceil({x} * (1.0 - SLACK * sign({x})))",
    "int": "sign({x}) * floor(abs({x}) * (1.0 + SLACK))",
    "sign": "1.0 * sign({x})",
}
COMPARISONS = {
    ast.Lt: "1.0 * ({x} < {y} * (1.0 - SLACK * sign({y})))",
    ast.GtE: "1.0 * ({x} >= {y} * (1.0 - SLACK * sign({y})))",
    ast.Gt: "1.0 * ({x} > {y} * (1.0 + SLACK * sign({y})))",
    ast.LtE: "1.0 * ({x} <= {y} * (1.0 + SLACK * sign({y})))",
    ast.Eq: "1.0 * (abs({x} - {y}) <= SLACK * abs({y}))",
    ast.NotEq: "1.0 * (abs({x} - {y}) > SLACK * abs({y}))",
}
NOT_FLOATS = ("assembly", "asleep")  # to Brian2, an integer and a truth value


class NeedsBrian2(Exception):
    """A rule does something that the fast engine cannot. The message says what."""


def as_one_expression(statements: list[str], known: Collection[str]) -> str:
    """Return the weight after a rule, as an expression in floats that both engines then run.

    `known` has the names that the rule may read without having set them.
    """
    reader = _RuleReader(known)
    for statement in statements:
        reader.read(statement)
    # A variable that is set and never read is no temporary, so this expression would lose it.
    unread = reader.values.keys() - reader.used - {"w"}
    if unread:
        raise NeedsBrian2(f"sets {min(unread)}")
    return ast.unparse(reader.values.get("w", ast.Name("w")))


def in_floats(statements: list[str]) -> str:
    """Return statements as one piece of code, with floats where integers would give wrong answers.

    This is for the code that only Brian2 runs.
    """
    code = "\n".join(statements)
    try:
        tree = _FloatArithmetic().visit(ast.parse(code))
    except SyntaxError:  # which Brian2 will report
        return code
    # A variable keeps the type of its first value, so one that changes has to begin as a float.
    targets = [re.split(r"\W", statement)[0] for statement in statements]
    for name, statement in zip(targets, tree.body, strict=True):
        if targets.count(name) > 1 and isinstance(statement, ast.Assign | ast.AugAssign):
            statement.value = _as_float(_truth_as_integer(statement.value))
    return ast.unparse(tree)


def with_float_powers(equations: str) -> str:
    """Return equations in which a whole number that is raised to a power is a float."""
    # Digits before **, unless they end a name, a decimal fraction or an exponent such as 1e-3.
    return re.sub(r"(?<![\w.])(?<!\d[eE][-+])(\d+)(?=\s*\*\*)", r"\1.0", equations)


class _FloatArithmetic(ast.NodeTransformer):
    """Converts the operands that Brian2 would wrongly treat as integers or truth values."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        node.left = _truth_as_integer(node.left)
        node.right = _truth_as_integer(node.right)
        is_power = isinstance(node.op, ast.Pow)
        # Nothing here says whether a variable holds a truth value.
        may_add_truths = isinstance(node.op, ast.Add | ast.Sub) and isinstance(node.left, ast.Name)
        if is_power or may_add_truths:
            node.left = _as_float(node.left)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if ast.unparse(node.func) == "clip" and node.args:
            node.args[0] = _as_float(node.args[0])
        return node


class _RuleReader:
    """Puts each variable's value in its place, and turns logic into arithmetic on floats."""

    def __init__(self, known: Collection[str]) -> None:
        self.known = set(known)
        self.values: dict[str, ast.expr] = {}  # of the variables that the rule has set so far
        self.used: set[str] = set()  # the names that it has read so far

    def read(self, statement: str) -> None:
        """Note the value that a statement gives its variable."""
        name, value = _parse_assignment(statement)
        if name != "w" and self._is_defined(name):
            raise NeedsBrian2(f"changes {name}")
        self.values[name] = self._rewrite(value)

    def _is_defined(self, name: str) -> bool:
        return name in self.known or name in self.values

    def _rewrite(self, node: ast.expr) -> ast.expr:
        """Return an expression in floats and known names alone, or raise `NeedsBrian2`."""
        match node:
            # Names and numbers
            case ast.Name(name) if self._is_defined(name):
                self.used.add(name)
                if name in NOT_FLOATS:
                    return _as_float(node)
                return self.values.get(name, node)
            case ast.Constant(int() | float() as number):
                return ast.Constant(float(number))

            # Functions
            case ast.Call(ast.Name("int"), [argument], []) if _is_truth(argument):
                return self._rewrite(argument)
            case ast.Call(ast.Name(name), [argument], []) if name in STEP_FUNCTIONS:
                return _fill(STEP_FUNCTIONS[name], x=self._rewrite(argument))
            case ast.Call(ast.Name(name) as function, arguments, []) if name in SMOOTH.split():
                return ast.Call(function, [self._rewrite(argument) for argument in arguments], [])

            # Logic
            case ast.Compare(left, [relation], [right]) if type(relation) in COMPARISONS:
                template = COMPARISONS[type(relation)]
                return _fill(template, x=self._rewrite(left), y=self._rewrite(right))
            case ast.BoolOp(connective, operands) if all(map(_is_truth, operands)):
                needed = len(operands) if isinstance(connective, ast.And) else 1
                return _at_least(needed, [self._rewrite(operand) for operand in operands])
            case ast.UnaryOp(ast.Not(), operand):
                return _fill("1.0 * ({x} == 0)", x=self._rewrite(operand))

            # Arithmetic
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return ast.UnaryOp(sign, self._rewrite(operand))
            case ast.BinOp(left, ast.FloorDiv(), right):
                return _floor_division(self._rewrite(left), self._rewrite(right))
            case ast.BinOp(left, ast.Mod(), right):
                return _remainder(self._rewrite(left), self._rewrite(right))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), right):
                return ast.BinOp(self._rewrite(left), node.op, self._rewrite(right))
        raise NeedsBrian2(f"uses {ast.unparse(node)}")


def _parse_assignment(statement: str) -> tuple[str, ast.expr]:
    """Return the variable that a statement sets, and its new value: `w + x` for `w += x`."""
    try:
        node = ast.parse(statement).body[0]
    except SyntaxError:
        node = None
    match node:
        case ast.Assign([ast.Name(name)], value):
            return name, value
        case ast.AugAssign(ast.Name(name), operator, change):
            return name, ast.BinOp(ast.Name(name), operator, change)
    raise InputError(f"A rule is made of statements like w += 0.1, not {statement!r}.")


def _at_least(needed: int, truths: list[ast.expr]) -> ast.expr:
    """Return an expression that is 1.0 if this many of the truth values hold, and otherwise 0.0."""
    total = " + ".join(f"({ast.unparse(truth)})" for truth in truths)
    return ast.parse(f"1.0 * ({total} >= {needed})", mode="eval").body


def _floor_division(dividend: ast.expr, divisor: ast.expr) -> ast.expr:
    ratio = _fill("{x} / {y}", x=dividend, y=divisor)
    return _fill(STEP_FUNCTIONS["floor"], x=ratio)


def _remainder(dividend: ast.expr, divisor: ast.expr) -> ast.expr:
    # A remainder that is only rounding error is exactly 0, so that `x % y == 0` holds.
    return _fill(
        "{divisor} * ({ratio} - {whole}) * ({ratio} - {whole} > SLACK * abs({ratio}))",
        divisor=divisor,
        ratio=_fill("{x} / {y}", x=dividend, y=divisor),
        whole=_floor_division(dividend, divisor),
    )


def _as_float(node: ast.expr) -> ast.expr:
    return _fill("1.0 * {x}", x=node)


def _truth_as_integer(node: ast.expr) -> ast.expr:
    """Wrap a truth value in `int`, and leave any other expression as it is."""
    return _fill("int({x})", x=node) if _is_truth(node) else node


def _fill(template: str, **parts: ast.expr) -> ast.expr:
    """Parse a template, with these expressions in its named places and a number for SLACK."""
    texts = {name: f"({ast.unparse(part)})" for name, part in parts.items()}
    source = template.replace("SLACK", repr(SLACK)).format(**texts)
    return ast.parse(source, mode="eval").body


def _is_truth(node: ast.expr) -> bool:
    """Tell whether an expression is sure to be 0 or 1."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Name("asleep"):
            return True
    return False
