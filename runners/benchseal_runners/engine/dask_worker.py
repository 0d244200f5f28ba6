"""What runs on a Dask worker: the same work as here, once the worker has shown that it would do it alike."""

import dataclasses
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.format.run_folder import RunnerName
from benchseal_runners.api import StageContext
from benchseal_runners.engine.packing import Packed, Packer
from benchseal_runners.engine.plans import plan_differences, plan_record
from benchseal_runners.host.provenance import code_sha256
from benchseal_runners.registry import runner_named
from benchseal_runners.settings import Settings

_MAY_DIFFER = ("layers", "spec.model", "spec.device", "spec.sandbox.cpus")
"""A worker needs neither the user's harness nor the model, and takes the device from the plan."""

_SESSIONS: "weakref.WeakSet[Session]" = weakref.WeakSet()


@dataclass(frozen=True)
class Assignment:
    token: str
    code_sha256: str
    open: Callable[[int], AbstractContextManager[Callable[[str], Any]]]
    """Given the worker's number of jobs, it gives the function that does a unit, or refuses the worker."""


def no_notes(*_: object) -> None:
    raise CannotProceed("A Dask worker cannot write notes.")


@contextmanager
def open_stage(
    name: RunnerName, settings: Settings, ctx: StageContext, jobs: int
) -> Iterator[Callable[[str], Packed]]:
    """Open a runner's stage on this worker, if it would make the same plan."""
    packer, runner = Packer(settings), runner_named(name, settings)
    runner.skip_model()
    runner.prepare()
    runner.continue_from(ctx.plan)
    own = packer.encode_plan(plan_record(runner, runner.plan({}), {}))
    if lines := plan_differences(runner, packer.encode_plan(ctx.plan), own, ignoring=_MAY_DIFFER):
        raise CannotProceed("\n".join(["Its inputs or toolchains are not those of the plan:", *lines]))
    with tempfile.TemporaryDirectory(prefix="benchseal-worker-") as work:
        stage = dataclasses.replace(ctx.stage, jobs=jobs)
        with packer.performing(runner, dataclasses.replace(ctx, stage=stage, work=Path(work))) as perform:
            yield perform


class Session:
    """An open assignment. Dask holds it as a task's result, and so lets it close when the client is gone."""

    def __init__(self, assignment: Assignment, jobs: int) -> None:
        if code_sha256() != assignment.code_sha256:
            raise CannotProceed(
                "It runs a different build of benchseal.", "Install the same build, and restart it."
            )
        self.token = assignment.token
        stack = ExitStack()
        self.close = weakref.finalize(self, stack.close)
        self._do = stack.enter_context(assignment.open(jobs))
        _SESSIONS.add(self)

    def perform(self, unit: str) -> Any:
        return self._do(unit)


def close_sessions(token: str) -> None:
    """Kills the units that are still running."""
    for session in list(_SESSIONS):
        if session.token == token:
            session.close()
