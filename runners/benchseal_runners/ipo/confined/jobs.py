"""The jobs that a fork does. Each reports a line of JSON for each event, so that a kill loses none."""

import json
import marshal
import os
import sys
from collections.abc import Callable
from functools import partial
from json.encoder import encode_basestring_ascii
from typing import Any

from benchseal_runners.ipo.confined import programs, syntax, watching


def run(request: bytes, report: int) -> None:
    """The first line says that the job began: without it the fault is the machine's, not the program's."""
    job = marshal.loads(request)
    os.write(report, b"\n")
    try:
        _JOBS[job.pop("job")](report, **job)
    except BaseException as error:
        _tell(report, {"fault": programs.fault_of(error)})
    os._exit(0)


def warm_up() -> None:
    """Make two calls in a parent, so that what Python sets up on first use is not set up in every fork."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    _calls(nowhere, "def f(x):\n    return [x, str(x), 0.5]", "f", ["1", "range(2)"], 10, False)
    os.close(nowhere)
    del sys.modules["program"]


def _tell(report: int, event: dict[str, Any]) -> None:
    os.write(report, json.dumps(event).encode() + b"\n")


def _tell_value(report: int, value: str, within_steps: bool) -> None:
    """Report a call's value. `json.dumps` would make each fork copy more of its parent's pages."""
    within = "true" if within_steps else "false"
    os.write(report, f'{{"value":{encode_basestring_ascii(value)},"within_steps":{within}}}\n'.encode())


def _calls(report: int, program: str, name: str, inputs: list[str], steps: int, enforce_steps: bool) -> None:
    """A `value` or a `fault` for the first input, and for the others too if no call can affect the next.

    A later call that is slow is left for a process of its own, which an earlier value may make needless.
    """
    within, done = True, 0

    def exceeded() -> None:
        nonlocal within
        within = False
        if enforce_steps:
            _tell(report, {"fault": ["steps", f"more than {steps:,} steps"]})
        if enforce_steps or done:
            os._exit(0)

    code = programs.compiled(program)
    for arguments in inputs if len(inputs) > 1 and programs.is_stateless(code) else inputs[:1]:
        within = True
        try:
            _tell_value(report, programs.call(code, name, arguments, steps, exceeded), within)
        except BaseException as error:
            _tell(report, {"fault": programs.fault_of(error)})
        done += 1


def _survey(report: int, reference: str, program: str, tests: list[str], name: str | None) -> None:
    statements = syntax.statements(tests)
    _tell(
        report,
        {
            "name": name or syntax.tested_function(reference, statements),
            "asserts": len(syntax.asserts(statements)),
            "shown": syntax.shown(program),
        },
    )


def _tests(report: int, **job: Any) -> None:
    watching.run_tests(partial(_tell, report), **job)


_JOBS: dict[str, Callable[..., None]] = {"calls": _calls, "survey": _survey, "tests": _tests}
