"""From the setting `sandbox` to a back end. `none` is never chosen for the user."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal_runners.api import Check, Download
from benchseal_runners.host.cache import scratch_folder
from benchseal_runners.host.conda import supported_platform
from benchseal_runners.host.disk import WRITABLE_CACHE, nearest_existing, require_writable
from benchseal_runners.sandbox.backend import Backend, Limits, UnfitEngine
from benchseal_runners.sandbox.bubblewrap import Bubblewrap
from benchseal_runners.sandbox.scratch import session_folder
from benchseal_runners.sandbox.session import Sandbox
from benchseal_runners.sandbox.unconfined import Unconfined
from benchseal_runners.settings import SandboxChoice

PROTOCOL_LIMITS = Limits()


def _docker() -> Backend:
    from benchseal_runners.sandbox.docker import Docker  # Its client is slow to import.

    return Docker()


def _landlock() -> Backend:
    from benchseal_runners.sandbox.landlock.backend import Landlock

    return Landlock()


def _first_available() -> Backend:
    refusals: list[CannotProceed] = []
    for make in (_docker, Bubblewrap, _landlock):
        try:
            backend = make()
        except CannotProceed as refusal:
            refusals.append(refusal)
            continue
        backend.passed_over = next((found for found in refusals if isinstance(found, UnfitEngine)), None)
        return backend
    last_resort = (
        "If this is a rented GPU container that is thrown away afterwards and holds no secret, "
        "set sandbox = none; the claim is then lower."
    )
    raise CannotProceed(
        "\n".join(["No sandbox is available.", *(refusal.cause for refusal in refusals)]),
        "\n".join([*filter(None, (refusal.next_step for refusal in refusals)), last_resort]),
    )


@cache
def _chosen(choice: SandboxChoice, *_found_through: str | None) -> Backend:
    """Chosen once, so that an engine which dies stops the run and is not replaced without a word."""
    supported_platform()
    backends = {
        "auto": _first_available,
        "docker": _docker,
        "bubblewrap": Bubblewrap,
        "landlock": _landlock,
        "none": Unconfined,
    }
    return backends[choice]()


def _backend(choice: SandboxChoice) -> Backend:
    return _chosen(choice, os.environ.get("DOCKER_HOST"), os.environ.get("PATH"))


def _described(choice: SandboxChoice) -> str:
    backend = _backend(choice)
    if backend.passed_over:
        return f"{backend.describe()}\nDocker is not used. {backend.passed_over}"
    return backend.describe()


def _task_folders() -> str:
    require_writable(scratch_folder(), WRITABLE_CACHE)
    if os.statvfs(nearest_existing(scratch_folder())).f_flag & os.ST_NOEXEC:
        raise CannotProceed(
            f"{scratch_folder()} is on a disk that is mounted noexec, so no toolchain or build can run.",
            "Set BENCHSEAL_CACHE to a folder on another disk.",
        )
    return f"{scratch_folder()} can be written"


def sandbox_checks(choice: SandboxChoice) -> list[Check]:
    return [Check("sandbox", lambda: _described(choice)), Check("task folders in the cache", _task_folders)]


def sandbox_downloads(choice: SandboxChoice) -> list[Download]:
    with suppress(CannotProceed):  # The checks report it.
        return _backend(choice).downloads()
    return []


def prepare_sandbox(choice: SandboxChoice) -> None:
    _backend(choice).prepare()


def sandbox_record(choice: SandboxChoice) -> SandboxRecord:
    return _backend(choice).record(PROTOCOL_LIMITS)


@contextmanager
def open_sandbox(choice: SandboxChoice, limits: Limits = PROTOCOL_LIMITS) -> Iterator[Sandbox]:
    """Open the sandbox that the setting chooses.

    Leaving the context kills whatever still runs, and removes every task folder.
    """
    backend = _backend(choice)
    backend.prepare()
    with ExitStack() as stack:
        # The one in the cache also tells `benchseal cache` that the cache is in use.
        scratch = stack.enter_context(session_folder())
        if backend.scratch_parent:
            scratch = stack.enter_context(session_folder(backend.scratch_parent, "benchseal-"))
        sandbox = stack.enter_context(closing(Sandbox(backend, limits, scratch)))
        backend.sweep()
        yield sandbox
