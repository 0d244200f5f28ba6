"""The jobs that a fork does. Each reports a line of JSON for each event, so that a kill loses none."""

import json
import os
from collections.abc import Callable
from typing import Any

from benchseal_runners.ipo.confined import programs, syntax, watching

Tell = Callable[[dict[str, Any]], None]


def run(request: bytes, report: int) -> None:
    """The first line says that the job began: without it the fault is the machine's, not the program's."""

    def tell(event: dict[str, Any]) -> None:
        os.write(report, json.dumps(event).encode() + b"\n")

    job = json.loads(request)
    os.write(report, b"\n")
    try:
        _JOBS[job.pop("job")](tell, **job)
    except BaseException as error:
        tell({"fault": programs.fault_of(error)})
    os._exit(0)


def _calls(tell: Tell, program: str, name: str, inputs: list[str], steps: int, enforce_steps: bool) -> None:
    """A `value` or a `fault` for the first input, and for the others too if no call can affect the next."""
    within = True

    def exceeded() -> None:
        nonlocal within
        within = False
        if enforce_steps:
            tell({"fault": ["steps", f"more than {steps:,} steps"]})
            os._exit(0)

    code = programs.compiled(program)
    for arguments in inputs if programs.is_stateless(code) else inputs[:1]:
        within = True
        try:
            tell({"value": programs.call(code, name, arguments, steps, exceeded), "within_steps": within})
        except BaseException as error:
            tell({"fault": programs.fault_of(error)})


def _survey(tell: Tell, reference: str, program: str, tests: list[str], name: str | None) -> None:
    statements = syntax.statements(tests)
    tell(
        {
            "name": name or syntax.tested_function(reference, statements),
            "asserts": len(syntax.asserts(statements)),
            "shown": syntax.shown(program),
        }
    )


_JOBS: dict[str, Callable[..., None]] = {"calls": _calls, "survey": _survey, "tests": watching.run_tests}
