"""Load a program, call its function within a budget of steps, and name what goes wrong."""

import re
import sys
from collections.abc import Callable
from opcode import opmap
from types import CodeType, FrameType, ModuleType
from typing import Any

from benchseal.protocols.ipo.values import NAMES, NotData, write

PLAIN_MODULES = (
    *("bisect", "cmath", "collections", "copy", "functools", "heapq"),
    *("itertools", "math", "operator", "re", "string", "typing"),
)
"""They keep no state that a value could show, and are imported before any fork."""

_STATEFUL = {*sys.stdlib_module_names, "delattr", "eval", "exec", "getattr", "globals", "setattr", "vars"}
_STATEFUL -= {*PLAIN_MODULES}
_ATTRIBUTE_WRITES = {opmap["STORE_ATTR"], opmap["DELETE_ATTR"]}
_FILE = "<program>"
_NUMBERS_A_STEP = 100
_ADDRESS = re.compile("0x[0-9a-f]{6,}")


class ProgramError(BaseException):
    """Its arguments are a `Reason` and a detail. No `except Exception` of a test catches it."""


def fault_of(error: BaseException) -> list[str]:
    """The reason and a detail that is the same in every run."""
    if isinstance(error, ProgramError):
        return list(error.args)
    if isinstance(error, MemoryError):
        error.__traceback__ = None  # It holds on to all that filled the memory.
        return ["memory", "MemoryError"]
    detail = _ADDRESS.sub("0x...", f"{type(error).__name__}: {error}"[:200])
    return [
        "exit" if isinstance(error, SystemExit) else "exception",
        detail.encode(errors="replace").decode(),
    ]


def compiled(source: Any, file: str = _FILE, flags: int = 0) -> Any:
    try:
        return compile(source, file, "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ProgramError("syntax-error", fault_of(error)[1]) from None


def load(code: CodeType, name: str, **given: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The function, and the program's globals."""
    module = sys.modules["program"] = ModuleType("program")
    vars(module).update(given)
    exec(code, vars(module))
    if not callable(function := vars(module).get(name)):
        raise ProgramError("no-function", f"the program defines no function {name}")
    return function, vars(module)


def written(value: object) -> str:
    try:
        return write(value)
    except NotData as error:
        raise ProgramError("unwritable-output", str(error)) from None


def evaluated(text: str, **names: object) -> Any:
    """For text that was read as data outside. Python builds it just as for someone who types it."""
    return eval(text, {"__builtins__": NAMES, **names})


class _Steps:
    """Counts a call's steps. `exceeded` hears of the first that is too many."""

    left = 0
    exceeded: Callable[[], None]

    @classmethod
    def take(cls, steps: int) -> None:
        if sys.gettrace():
            cls.left -= steps
            if cls.left < 0:
                sys.settrace(None)
                cls.exceeded()


def _trace(frame: FrameType, event: str, _: object) -> Any:
    if event == "call":
        return _trace if frame.f_code.co_filename == _FILE else None
    if event == "line":
        _Steps.left -= 1
        if _Steps.left < 0:
            _Steps.take(0)
    return _trace


class _LikeRange(type):
    """`sum(range(n))` is one line however long it takes, so a range costs steps of its own."""

    def __call__(cls, *bounds: int) -> range:
        made = range(*bounds)
        _Steps.take(max(0, (made.stop - made.start) // made.step) // _NUMBERS_A_STEP)
        return made

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, range)


_COUNTED = {"range": _LikeRange("range", (), {})}


def call(code: CodeType, name: str, arguments: str, steps: int, exceeded: Callable[[], None]) -> str:
    """A step is a line of the program, a turn of a loop, or 100 numbers of a range. 0 steps counts none."""
    positional, named = evaluated(f"f({arguments}\n)", f=lambda *given, **by_name: (given, by_name))
    function, names = load(code, name, **(_COUNTED if steps else {}))
    _Steps.left, _Steps.exceeded = steps, exceeded
    sys.settrace(_trace if steps else None)
    try:
        value = function(*positional, **named)
    finally:
        sys.settrace(None)
    text = written(value)
    names.clear()
    return text


def is_stateless(code: CodeType) -> bool:
    """Whether a program has no way to keep state but its own globals, so that loading it anew resets it."""
    return (
        _ATTRIBUTE_WRITES.isdisjoint(code.co_code[::2])
        and not any(name.startswith("__") or name.partition(".")[0] in _STATEFUL for name in code.co_names)
        and all(is_stateless(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )
