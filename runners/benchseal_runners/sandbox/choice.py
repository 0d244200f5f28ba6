"""From the setting `sandbox` to a back end. `none` is never chosen for the user."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cache

from benchseal.console import say
from benchseal.errors import CannotProceed, MachineFault
from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal_runners.api import Check, Download
from benchseal_runners.host.cache import scratch_folder
from benchseal_runners.host.conda import Environment
from benchseal_runners.host.disk import WRITABLE_CACHE, nearest_existing, require_writable
from benchseal_runners.host.platforms import supported_platform
from benchseal_runners.sandbox import root
from benchseal_runners.sandbox.backend import Backend, Command, Limits, UnfitEngine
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


_BACKENDS: dict[SandboxChoice, tuple[Callable[[], Backend], ...]] = {
    "auto": (_docker, Bubblewrap, _landlock),
    "docker": (_docker,),
    "bubblewrap": (Bubblewrap,),
    "landlock": (_landlock,),
    "none": (Unconfined,),
}
_LAST_RESORT = (
    "If this is a rented GPU container that is thrown away afterwards and holds no secret, "
    "set sandbox = none; the claim is then lower."
)


class _Search:
    """Goes through the back ends that a setting allows, and keeps the first in which a command has run.

    After that it never moves on, so an engine that dies stops the run and is not replaced without a word.
    """

    def __init__(self, choice: SandboxChoice) -> None:
        supported_platform()
        self._choice = choice
        self._left = list(_BACKENDS[choice])
        self._refusals: list[CannotProceed] = []
        self._backend: Backend | None = None
        self._lock = threading.Lock()
        self.has_run = False
        self.passed_over: list[CannotProceed] = []
        """The refusals of back ends that seemed to be there."""

    def backend(self, *, fetching: bool) -> Backend:
        """Give the first back end that works. Unless `fetching`, one that needs a download is not tried."""
        with self._lock:
            while True:
                backend = self._candidate()
                if self.has_run:
                    return backend
                _task_folders()  # No back end is to blame for these.
                missing = [environment for environment in backend.environments() if not environment.installed]
                if missing and not fetching:
                    return backend
                # A download that fails says nothing against this back end, and must not choose another.
                for environment in missing:
                    environment.install()
                self._try(backend)

    def _candidate(self) -> Backend:
        while self._backend is None:
            if not self._left:
                raise self._none_works()
            try:
                self._backend = self._left.pop(0)()
            except UnfitEngine as refusal:
                self._pass_over(refusal)
            except CannotProceed as refusal:
                self._refusals.append(refusal)
        return self._backend

    def _try(self, backend: Backend) -> None:
        try:
            _run_a_command(backend)
        except MachineFault:
            raise
        except CannotProceed as refusal:
            self._pass_over(refusal)
        else:
            self.has_run = True

    def _pass_over(self, refusal: CannotProceed) -> None:
        self._backend = None
        self._refusals.append(refusal)
        self.passed_over.append(refusal)
        if self._left:
            say(f"Trying the next sandbox. {refusal.cause}")

    def _none_works(self) -> CannotProceed:
        if self._choice != "auto":
            return self._refusals[0]
        return CannotProceed(
            "\n".join(["No sandbox is available.", *(refusal.cause for refusal in self._refusals)]),
            "\n".join([*filter(None, (refusal.next_step for refusal in self._refusals)), _LAST_RESORT]),
        )


def _run_a_command(backend: Backend) -> None:
    """Run a shell that must read and write a task's folder."""
    with _opened(backend, PROTOCOL_LIMITS) as sandbox, sandbox.folder("trial") as folder:
        folder.write("given", b"trial")
        done = sandbox.run(Command(["bash", "-c", "cp given copied"], folder))
        if folder.read("copied") != b"trial":
            said = done.text.strip() or f"exit {done.exit_code}"
            raise CannotProceed(f"A command under {sandbox.record} could not use its folder: {said}")


@cache
def _search_for(choice: SandboxChoice, *_found_through: str | None) -> _Search:
    return _Search(choice)


def _search(choice: SandboxChoice) -> _Search:
    return _search_for(choice, os.environ.get("DOCKER_HOST"), os.environ.get("PATH"))


def _described(choice: SandboxChoice) -> str:
    search = _search(choice)
    lines = [search.backend(fetching=False).describe()]
    if not search.has_run:
        lines.append("It is tried once it is fetched.")
    return "\n".join([*lines, *(f"Not used: {refusal}" for refusal in search.passed_over)])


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
    with suppress(CannotProceed, OSError):  # The checks report it.
        environments = _search(choice).backend(fetching=False).environments()
        return [download for environment in environments for download in environment.downloads()]
    return []


def sandbox_environments(choice: SandboxChoice) -> list[Environment]:
    """List those that the code under test sees."""
    return [] if choice == "none" else [root.PACKAGES]


def prepare_sandbox(choice: SandboxChoice) -> None:
    _search(choice).backend(fetching=True).prepare()


def sandbox_record(choice: SandboxChoice) -> SandboxRecord:
    return _search(choice).backend(fetching=True).record(PROTOCOL_LIMITS)


def open_sandbox(choice: SandboxChoice, limits: Limits = PROTOCOL_LIMITS) -> AbstractContextManager[Sandbox]:
    """Open the sandbox that the setting chooses.

    Leaving the context kills whatever still runs, and removes every task folder.
    """
    return _opened(_search(choice).backend(fetching=True), limits)


@contextmanager
def _opened(backend: Backend, limits: Limits) -> Iterator[Sandbox]:
    backend.prepare()
    with ExitStack() as stack:
        # The one in the cache also tells `benchseal cache` that the cache is in use.
        scratch = stack.enter_context(session_folder())
        if backend.scratch_parent:
            scratch = stack.enter_context(session_folder(backend.scratch_parent, "benchseal-"))
        sandbox = stack.enter_context(closing(Sandbox(backend, limits, scratch)))
        backend.sweep()
        yield sandbox
