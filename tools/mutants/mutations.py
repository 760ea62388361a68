"""The slips that `tools.mutants` makes, one at a time, in a syntax tree."""

import ast
import copy
from collections.abc import Iterator
from typing import Any

OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
TWINS = [
    ("sum", "mean"),
    ("min", "max"),
    ("amin", "amax"),
    ("argmin", "argmax"),
    ("any", "all"),
    ("sin", "cos"),
    ("tril", "triu"),
    ("train", "eval"),
    ("softmax", "log_softmax"),
]
SYMMETRIC = {"transpose", "min", "max", "minimum", "maximum"}
OTHER = dict(TWINS) | {second: first for first, second in TWINS}


def mutations(tree: ast.Module) -> Iterator[tuple[str, ast.Module]]:
    """Each change, in words, and the tree. The tree is reused: read it now."""
    for parent in list(_parts(tree)):
        for name, value in _fields(parent):
            slots = value if isinstance(value, list) else [value]
            for index, node in enumerate(slots):
                if not isinstance(node, ast.expr | ast.stmt):
                    continue
                # A bare name or number means little without its surroundings.
                small = isinstance(node, ast.Constant | ast.Name | ast.UnaryOp)
                shown = parent if small else node
                before = _line(shown)
                for slip in _slips(node):
                    _put(parent, name, index, slip)
                    after = _line(parent if small else slip)
                    yield f"{before} -> {after}", tree
                    _put(parent, name, index, node)


def _put(parent: ast.AST, name: str, index: int, node: ast.AST) -> None:
    if isinstance(getattr(parent, name), list):
        getattr(parent, name)[index] = node
    else:
        setattr(parent, name, node)


def _line(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0]


def _fields(node: ast.AST) -> list[tuple[str, Any]]:
    """All but the types, which change nothing."""
    skipped = ("annotation", "returns")
    return [(n, x) for n, x in ast.iter_fields(node) if n not in skipped]


def _parts(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.JoinedStr | ast.Raise):
        return
    yield node
    for _, value in _fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _parts(child)


def _with(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _slips(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(bool(truth)):
            yield ast.Constant(not truth)
        case ast.Constant(int(number)):  # another axis, or a shifted index
            yield from (ast.Constant(number + 1), ast.Constant(number - 1))
        case ast.Constant(float(number)):
            yield ast.Constant(2 * number or 1.0)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.BinOp(left, operator, right):
            yield left  # a scale, a mask or a term is dropped
            if isinstance(operator, ast.Add | ast.Mult | ast.BitAnd):
                yield right
            if isinstance(operator, ast.MatMult):
                yield from _slips_of_gradient(node, "left", "right")
        case ast.Compare(_, [operator], _):
            for other in OPERATORS[type(operator)]:
                yield _with(node, ops=[other()])
        case ast.BoolOp(_, values):
            yield from values
        case ast.IfExp(_, first, second):
            yield from (first, second)
        case ast.Attribute(value, "T" | "mT"):
            yield value
        case ast.Call():
            yield from _slips_of_call(node)
        case ast.If():
            yield from (
                _with(node, test=ast.Constant(x)) for x in (True, False)
            )
        case ast.Expr(ast.Call()) | ast.AugAssign() | ast.Break():
            yield ast.Pass()
        case ast.Assign([ast.Subscript()]):
            yield ast.Pass()
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        for other in OPERATORS.get(type(node.op), []):
            yield _with(node, op=other())


def _slips_of_gradient(node: ast.AST, *fields: str) -> Iterator[ast.AST]:
    for name in fields:
        method = ast.Attribute(getattr(node, name), "detach")
        yield _with(node, **{name: ast.Call(method, [], [])})


def _slips_of_call(call: ast.Call) -> Iterator[ast.AST]:
    function = call.func
    if isinstance(function, ast.Attribute):
        yield function.value  # a step is left out: masked_fill, detach, exp
        if function.attr in OTHER:
            yield _with(call, func=_with(function, attr=OTHER[function.attr]))
    if isinstance(function, ast.Name) and function.id in (
        "min",
        "max",
        "any",
        "all",
    ):
        yield _with(call, func=ast.Name(OTHER[function.id]))
    if len(call.args) == 1 and not isinstance(call.args[0], ast.Starred):
        yield call.args[0]  # sqrt, a norm or dropout is left out
    name = ast.unparse(function).split(".")[-1]
    if len(call.args) > 1 and name not in SYMMETRIC:
        first, second, *rest = call.args
        if ast.dump(first) != ast.dump(second):
            yield _with(call, args=[second, first, *rest])
    for keyword in call.keywords:
        others = [each for each in call.keywords if each is not keyword]
        yield _with(call, keywords=others)
