"""What the syntax tree tells of a program and its tests. Nothing here runs either."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from benchseal_runners.ipo.confined.programs import ProgramError, compiled

WATCH = "__watch__"
"""The name by which rewritten tests reach their `Watch`."""
WATCHED = "__watched__"
"""And the function under test."""

_WRAPPERS = ("float", "frozenset", "int", "list", "round", "set", "sorted", "tuple")
"""They keep enough of a value for the other side of a comparison to stand for it."""


def _parsed(source: str, file: str = "<program>") -> ast.Module:
    tree: ast.Module = compiled(source, file, ast.PyCF_ONLY_AST)
    return tree


def statements(tests: Sequence[str]) -> list[ast.stmt]:
    """A test that is not Python becomes one assert that says so."""
    found: list[ast.stmt] = []
    for test in tests:
        try:
            found += _parsed(test, "<test>").body
        except ProgramError as fault:
            found += _parsed(f"assert {WATCH}.refuse{fault.args!r}").body
    return found


def asserts(tests: Sequence[ast.stmt]) -> list[ast.Assert]:
    """In the order in which they are written."""
    return [
        node
        for statement in tests
        for node in sorted(
            (node for node in ast.walk(statement) if isinstance(node, ast.Assert)),
            key=lambda node: (node.lineno, node.col_offset),
        )
    ]


def _callee(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def tested_function(reference: str, tests: Sequence[ast.stmt]) -> str:
    """The name that most tests call, outermost first: one of the reference's functions, if there is one."""
    try:
        body = _parsed(reference).body
    except ProgramError:
        body = []
    defined = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    classes = {node.name for node in body if isinstance(node, ast.ClassDef)}
    called = [[name for node in ast.walk(test) if (name := _callee(node))] for test in tests]
    others = {name for names in called for name in names} - classes - set(vars(builtins))
    for likely in (defined, others):
        votes = Counter(next((name for name in names if name in likely), "") for names in called)
        del votes[""]
        if votes:
            return votes.most_common(1)[0][0]
    return ""


def shown(program: str) -> str:
    """Without the comments, docstrings and examples of its use that would give an answer away."""
    try:
        tree = _parsed(program)
    except ProgramError:
        return program
    tree.body = [node for node in tree.body if not _is_example(node)]
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list) and block:
                setattr(node, field, [line for line in block if not _is_remark(line)] or [ast.Pass()])
    return ast.unparse(tree)


def _is_remark(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_example(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
    return isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and _callee(node.value) == "print")


def _names(node: ast.AST) -> Iterator[ast.Name]:
    return (name for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load))


def rewrite(tests: list[ast.stmt], name: str, has_check: bool) -> list[ast.stmt]:
    """Tests in which each call of the function is watched, and no assert's failure stops the next."""
    checks = [
        node for node in tests if has_check and isinstance(node, ast.FunctionDef) and node.name == "check"
    ]
    candidate = {argument.arg for node in checks for argument in node.args.args[:1]}
    every = asserts(tests)
    # In `candidate(x) == f(x)`, `f` is the reference, as an oracle.
    oracles = {
        use for node in every if any(use.id in candidate for use in _names(node)) for use in _names(node)
    }
    for statement in tests:
        for use in _names(statement):
            if use.id == name and use not in oracles:
                use.id = WATCHED
    rewriter = _Asserts(every, {WATCHED, *candidate})
    last = _parsed(f"check({WATCHED})").body if has_check else []
    return [*(ast.fix_missing_locations(rewriter.visit(statement)) for statement in tests), *last]


class _Asserts(ast.NodeTransformer):
    def __init__(self, every: list[ast.Assert], watched: set[str]) -> None:
        self.numbers = {node: number for number, node in enumerate(every)}
        self.watched = watched

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        """The message is dropped, and with it the `2` of `assert f() == 1,2`."""
        uses_names = any(_names(node.test))
        frame: Any = _parsed(
            f"with {WATCH}:\n if {WATCH}.begin({self.numbers[node]}, {uses_names}): {WATCH}.judge()"
        ).body[0]
        frame.body[0].body[0].value.args.append(self._with_expectation(node.test))
        return frame  # type: ignore[no-any-return]

    def _with_expectation(self, test: ast.expr) -> ast.expr:
        """Have the test tell the value that it expects of the call, if its form shows one."""
        match test:
            case ast.Call() if _callee(test) in self.watched:
                return ast.BoolOp(ast.And(), [_told(ast.Constant(True)), test])
            case ast.UnaryOp(ast.Not(), operand) if _callee(operand) in self.watched:
                return ast.BoolOp(ast.Or(), [_told(ast.Constant(False)), test])
            case ast.Compare(left, [ast.Eq() | ast.Is()], [right]):
                test.left, test.comparators[0] = self._sides(left, right)
            case ast.Compare(ast.Call(_, [ast.BinOp(left, ast.Sub(), right) as gap]), [ast.Lt() | ast.LtE()]):
                gap.left, gap.right = self._sides(left, right)
            case ast.Call(ast.Name("isclose") | ast.Attribute(_, "isclose"), [left, right]):
                test.args = list(self._sides(left, right))
        return test

    def _sides(self, left: ast.expr, right: ast.expr) -> tuple[ast.expr, ast.expr]:
        if self._is_the_call(left):
            return left, _expected(right, left)
        return (_expected(left, right) if self._is_the_call(right) else left), right

    def _is_the_call(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Call) and _callee(node) in _WRAPPERS and node.args:
            node = node.args[0]
        return _callee(node) in self.watched


def _expected(side: ast.expr, call: ast.expr) -> ast.expr:
    """`set(f(x)) == set((4, 5))` expects `(4, 5)`."""
    if isinstance(side, ast.Call) and side.args and _callee(side) == _callee(call) in _WRAPPERS:
        side.args[0] = _told(side.args[0])
        return side
    return _told(side)


def _told(value: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(WATCH, ast.Load()), "expect", ast.Load()), [value], [])
