"""Run a problem's tests beside its reference, and report each assert with the calls that it judges."""

import ast
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from benchseal.protocols.ipo.values import NotData, write, write_arguments
from benchseal_runners.ipo.confined import programs, syntax

Event = dict[str, Any]


class Watch:
    """Reports an assert as `begin`, its calls and `passed`; a call as `input`, then its `value` or `fault`.

    With `outputs`, a call gives the value that another program returned for that input. The tests so judge
    that program's data, and never share a process with it.
    """

    def __init__(
        self,
        tell: Callable[[Event], None],
        function: Callable[..., Any],
        outputs: dict[str, str],
        *,
        done: int,
        fatal: list[int],
        most_calls: int,
    ) -> None:
        self._tell, self._function, self._outputs = tell, function, outputs
        self._done, self._fatal, self._room = done, fatal, most_calls
        self._begun = 0

    def call(self, /, *positional: object, **named: object) -> Any:
        if not self._room:
            raise programs.ProgramError("too-many-calls", "the tests make too many calls")
        self._room -= 1
        try:
            arguments = write_arguments(positional, named)
        except NotData as error:
            self._tell({"unwritable": str(error)})
            return self._function(*positional, **named)
        self._tell({"input": arguments})
        if arguments in self._outputs:
            return programs.evaluated(self._outputs[arguments])
        try:
            value = self._function(*positional, **named)
        except BaseException as error:
            self._tell({"raised": programs.fault_of(error)})
            raise
        try:
            self._tell({"value": write(value)})
        except NotData as error:
            self._tell({"raised": ["unwritable-output", str(error)]})
        return value

    def begin(self, number: int, uses_names: bool) -> bool:
        """An assert is skipped if an earlier process did it, or died of it."""
        self._begun += 1
        if self._begun <= self._done or number in self._fatal:
            self._tell({"skipped": True})
            return False
        self._tell({"begin": number, "uses_names": uses_names, "turn": self._begun})
        return True

    def expect(self, value: object) -> object:
        with suppress(NotData):
            self._tell({"expected": write(value)})
        return value

    def judge(self, verdict: object) -> None:
        self._tell({"passed": bool(verdict)})

    def refuse(self, reason: str, detail: str) -> None:
        raise programs.ProgramError(reason, detail)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is not None:
            self._tell({"passed": False, "fault": programs.fault_of(error)})
        # Without calls a loop around the assert may never end.
        return self._room > 0


def run_tests(
    tell: Callable[[Event], None],
    reference: str,
    name: str,
    tests: list[str],
    has_check: bool,
    outputs: dict[str, str],
    **resuming: Any,
) -> None:
    statements = syntax.rewrite(syntax.statements(tests), name, has_check)
    function, names = programs.load(programs.compiled(reference), name)
    watch = Watch(tell, function, outputs, **resuming)
    names.update({syntax.WATCH: watch, syntax.WATCHED: watch.call})
    for statement in statements:
        try:
            exec(programs.compiled(ast.Module([statement], []), "<test>"), names)
        except BaseException as error:
            tell({"fault": programs.fault_of(error)})
    tell({"finished": True})
