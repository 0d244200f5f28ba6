"""The protocol's back end: a fresh container for each command, from an image that is built here."""

import io
import os
import select
import shlex
import shutil
import tarfile
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import docker
import requests
from docker.errors import APIError, DockerException
from docker.types import LogConfig, Ulimit
from docker.types import Mount as Bind

from benchseal.errors import CannotProceed
from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal.protocols.shared.testbed import Limit, SandboxRecord
from benchseal_runners.host.cache import scratch_folder
from benchseal_runners.host.conda import Environment
from benchseal_runners.sandbox import root
from benchseal_runners.sandbox.backend import (
    Backend,
    Command,
    Limits,
    Running,
    UnfitEngine,
    in_background,
    sandbox_user,
)

START_SECONDS = 120
SELINUX_MODE = Path("/sys/fs/selinux/enforce")

_PIPES = "/run/benchseal"
_KERNEL_SUPPORT: dict[Limit, str] = {"cpus": "CpuCfsQuota", "memory": "MemoryLimit", "processes": "PidsLimit"}

# Process 1 of the container, which no signal from within can stop. It ends, and with it the container, when
# the command does or when `life` loses its writer: however benchseal dies, the kernel sees to that.
# Opening each pipe both ways first keeps the real opening from waiting for a benchseal that is gone.
_INIT = """
exec 9<>{0}/in 3<{0}/in 9<>{0}/out 4>{0}/out 9<>{0}/{1} 5>{0}/{1} 9<>{0}/life 6<{0}/life 9>&-
printf . >&4 || exit
"$@" <&3 >&4 2>&5 3<&- 4>&- 5>&- 6<&- &
exec 3<&- 4>&- 5>&-
while kill -0 $!; do read -t 0.05 -u 6; (($? > 128)) || exit 137; done
wait $!
"""


@contextmanager
def _engine(doing: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, requests.RequestException) as error:
        raise CannotProceed(
            f"The Docker engine failed while {doing}: {error}",
            "See that `docker info` works. No task is counted as failed for this.",
        ) from None


def _selinux_bars_the_cache() -> bool:
    """A bind mount keeps the host's label, and an enforcing policy lets a container use only its own type."""
    with suppress(OSError):
        if SELINUX_MODE.read_text().strip() == "0":
            return False
    with suppress(OSError):
        return b":container_file_t:" not in os.getxattr(cache_folder(), "security.selinux")
    return True


def _refuse_an_unfit_engine(info: Mapping[str, Any]) -> None:
    security_options = set(info.get("SecurityOptions") or ())
    if info.get("OperatingSystem") == "Docker Desktop":
        raise UnfitEngine(
            "Docker Desktop runs its containers in a virtual machine, which cannot use a task's pipes.",
            "Set sandbox = bubblewrap, or point DOCKER_HOST at a Docker Engine on this kernel.",
        )
    if {"name=rootless", "name=userns"} & security_options:
        raise UnfitEngine(
            "The Docker engine is rootless or remaps users, so a container cannot write your task folder.",
            "Set sandbox = bubblewrap, or point DOCKER_HOST at an engine that does neither.",
        )
    if "name=selinux" in security_options and _selinux_bars_the_cache():
        cache = shlex.quote(str(cache_folder()))
        raise UnfitEngine(
            f"The Docker engine enforces SELinux, which keeps its containers out of {cache_folder()}.",
            f"Label the cache for containers: `mkdir -p {cache} && chcon -R -t container_file_t {cache}`. "
            "Or set sandbox = bubblewrap.",
        )


class Docker(Backend):
    def __init__(self) -> None:
        if not (os.environ.get("DOCKER_HOST") or "unix://").startswith("unix://"):
            raise CannotProceed(
                "DOCKER_HOST names an engine on no local socket, which cannot mount a task's folder.",
                "Unset DOCKER_HOST, or set sandbox = bubblewrap.",
            )
        try:
            with closing(docker.from_env(timeout=10)) as trial:
                self._info = trial.info()
                self._api = docker.from_env(version=trial.api.api_version, timeout=START_SECONDS).api
        except (DockerException, requests.RequestException) as error:
            raise CannotProceed(
                f"No Docker engine answers ({error}).",
                "Install Docker Engine (`apt install docker.io`), start it, and join the group `docker`.",
            ) from None
        _refuse_an_unfit_engine(self._info)

    @property
    def _image(self) -> str:
        return f"benchseal:{root.root_folder().name}"

    def describe(self) -> str:
        return f"Docker {self._info['ServerVersion']}"

    def _has_image(self) -> bool:
        with _engine("listing images"):
            return bool(self._api.images(self._image, quiet=True))

    def environments(self) -> list[Environment]:
        return [] if self._has_image() else [root.PACKAGES]

    def prepare(self) -> None:
        if not self._has_image():
            with _engine("importing the image"):
                repository, tag = self._image.split(":")
                self._api.import_image_from_data(_archive(root.build_root()), repository, tag)
                self._api.inspect_image(self._image)

    def record(self, limits: Limits) -> SandboxRecord:
        supported = [limit for limit, feature in _KERNEL_SUPPORT.items() if self._info.get(feature)]
        return SandboxRecord(
            backend="docker",
            image_sha256=root.root_sha256(),
            image=root.root_contents(),
            cpus=min(limits.cpus, self._info["NCPU"]),
            memory_mib=limits.memory_mib,
            processes=limits.processes,
            enforced=("network", "user", "gpu", "read-only", *supported),
        )

    def sweep(self) -> None:
        """A container that was made but never started has no process 1 to end it."""
        with _engine("listing containers"):
            ours = {"label": f"benchseal.cache={digest(str(scratch_folder()))}"}
            for found in self._api.containers(all=True, filters=ours):
                if not (scratch_folder() / found["Labels"]["benchseal.session"]).exists():
                    self._discard(found["Id"])

    def _discard(self, container: str) -> None:
        with suppress(DockerException, requests.RequestException):
            self._api.remove_container(container, force=True)

    def launch(self, command: Command, limits: Limits, scratch: Path, *, merged: bool) -> Running:
        container = f"benchseal-{uuid.uuid4().hex}"
        pipes = Path(tempfile.mkdtemp(dir=scratch))
        with ExitStack() as always, ExitStack() as on_failure, _engine("starting a container"):
            always.callback(shutil.rmtree, pipes)
            pipes.chmod(0o755)
            ends = {"in": "wb", "life": "wb", "out": "rb"} | ({} if merged else {"err": "rb"})
            files = {
                name: on_failure.enter_context(_pipe(pipes / name, mode, always))
                for name, mode in ends.items()
            }
            on_failure.callback(self._discard, container)
            began = int(time.time())
            self._api.create_container(
                self._image,
                [
                    "/usr/bin/bash",
                    "-c",
                    _INIT.format(_PIPES, "out" if merged else "err"),
                    "init",
                    *command.line,
                ],
                name=container,
                hostname=root.HOSTNAME,
                user="{}:{}".format(*sandbox_user()),
                working_dir=command.folder.inside,
                labels={"benchseal.cache": digest(str(scratch.parent)), "benchseal.session": scratch.name},
                host_config=self._confinement(command, limits, pipes),
                use_config_proxy=False,
            )
            # Asked before the start, because the container removes itself, and its exit code with it.
            address = f"{self._api.base_url}/v{self._api.api_version}/containers/{container}/wait"
            answer = self._api.post(address, params={"condition": "removed"}, stream=True, timeout=None)
            answer.raise_for_status()
            ended = in_background(lambda: self._wait(container, began, answer, files["life"]))
            self._api.start(container)
            _await_first_byte(files["out"], ended)
            on_failure.pop_all()

        def kill() -> None:
            if not ended.done():
                files["life"].close()
                with _engine("ending a container"), suppress(APIError):
                    self._api.kill(container)

        return Running(files["in"], files["out"], files.get("err"), ended, kill)

    def _confinement(self, command: Command, limits: Limits, pipes: Path) -> Any:
        record = self.record(limits)
        binds = [
            Bind(mount.inside, str(mount.host), "bind", read_only=not mount.writable)
            for mount in command.every_mount
        ]
        return self._api.create_host_config(
            auto_remove=True,
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            nano_cpus=record.cpus * 10**9 if "cpus" in record.enforced else None,
            mem_limit=limits.memory_mib * 2**20,
            memswap_limit=limits.memory_mib * 2**20,
            oom_score_adj=1000,
            pids_limit=limits.processes + command.threads,
            ulimits=[Ulimit(name="core", soft=0, hard=0)],
            tmpfs={"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={limits.tmp_mib}m"},
            mounts=[*binds, Bind(_PIPES, str(pipes), "bind", read_only=True)],
            log_config=LogConfig(type="none"),
        )

    def _wait(self, container: str, began: int, answer: requests.Response, life: IO[bytes]) -> int:
        with life, answer, _engine("a container ran"):
            code = int(answer.json()["StatusCode"])
            # The memory limit gives 137 too, which is the task's doing. `docker kill` or a shutdown is not.
            if code == 137 and not life.closed:
                kills = {"container": container, "event": "kill"}
                until: Any = f"{time.time():.6f}"
                if list(self._api.events(since=began, until=until, filters=kills)):
                    raise DockerException("it was stopped from outside")
            return code


def _pipe(path: Path, mode: str, until_started: ExitStack) -> IO[bytes]:
    """Our end of a named pipe. Both ends are held until the container has its own, so neither side waits."""
    os.mkfifo(path)
    path.chmod(0o666)
    until_started.enter_context(path.open("r+b", buffering=0))
    return path.open(mode)


def _await_first_byte(output: IO[bytes], ended: Future[int]) -> None:
    deadline = time.monotonic() + START_SECONDS
    readable = select.poll()
    readable.register(output, select.POLLIN)
    while not ended.done() and not readable.poll(200) and time.monotonic() < deadline:
        pass
    if not readable.poll(0):
        cause = f"it ended with exit {ended.result()}" if ended.done() else "it does not answer"
        raise CannotProceed(
            f"A container did not reach benchseal through {scratch_folder()}: {cause}.",
            "The engine must share this machine's kernel and see that folder. "
            "Or set sandbox = bubblewrap; a run that has results then needs a new --out.",
        )
    os.read(output.fileno(), 1)


def _archive(folder: Path) -> bytes:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(folder, ".", filter=owned_by_root)
    return buffer.getvalue()
