"""The positive control: four one-line programs under many names, which a tiny model can learn to trace.

Held-out problems have new names and inputs, but the same four programs. A gain shows that training works,
and nothing about reasoning.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from benchseal.format.records import sha256
from benchseal.protocols.ipo.records import Extraction, Triple
from benchseal.protocols.ipo.values import write, write_arguments

_FUNCTIONS = ("f", "g", "h", "run", "calc", "step", "solve", "work", "task", "func", "apply", "make")
_PARAMETERS = (("x", "y"), ("a", "b"), ("p", "q"), ("u", "v"), ("s", "t"), ("m", "n"))
_CALLS = 3

Digits = list[int]
_PROGRAMS: dict[str, tuple[str, str, Callable[[Digits, int], list[Any]], Callable[..., object]]] = {
    "last": ("{0}", "{0}[-1]", lambda digits, call: [digits[: 2 + call]], lambda x: x[-1]),
    "length": ("{0}", "len({0})", lambda digits, call: [digits[: 2 + call]], len),
    "next": ("{0}", "{0} + 1", lambda digits, _: [10 * digits[0] + digits[1] - 1], lambda x: x + 1),
    "swap": ("{0}, {1}", "[{1}, {0}]", lambda digits, _: [*digits[:2]], lambda a, b: [b, a]),
}
"""By name: the parameters, the expression, the arguments from shuffled digits, and the same in Python."""


def _triples(problem: str, family: str) -> Iterator[Triple]:
    _, _, make_arguments, function = _PROGRAMS[family]
    for call in range(_CALLS):
        digits = sorted(range(1, 10), key=lambda digit: sha256(f"{problem}/{call}/{digit}".encode()))
        arguments = make_arguments(digits, call)
        output = write(function(*arguments))
        yield Triple("listed", None, write_arguments(arguments, {}), output, output, True, True, False)


def easy_problems() -> dict[str, Extraction]:
    """Give each problem's program and triples, as an IPO run would."""
    found = {}
    for family, (parameters, expression, _, _) in _PROGRAMS.items():
        for number, (name, letters) in enumerate(product(_FUNCTIONS, _PARAMETERS), 1):
            problem = f"Easy/{family}-{number}"
            program = f"def {name}({parameters}):\n    return {expression}".format(*letters)
            found[problem] = Extraction(name, program, program, 0, True, tuple(_triples(problem, family)), ())
    return found
