"""The back end for machines without a Docker engine: namespaces and resource limits, no control groups."""

import json
import os
import platform
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import Limit, SandboxRecord
from benchseal_runners.host.conda import Environment
from benchseal_runners.host.quotas import cores
from benchseal_runners.sandbox import root
from benchseal_runners.sandbox.backend import NOBODY, Backend, Command, Cores, Limits, Running, in_background

FROM_CONDA = Environment(Path(__file__).with_name("bubblewrap.lock.json"))

_NAMESPACES = ("--unshare-all", "--unshare-user")
_ADVICE = (
    "bubblewrap needs user namespaces, which Ubuntu 24.04 restricts: "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` allows them."
)

# Process 1 of the sandbox: when it ends, the kernel kills the rest. If benchseal died during the set-up,
# nobody reads the first byte, and the command never starts. The shell's own remarks stay out of the log.
_INIT = 'ulimit {limits} && printf . || exit; exec 9>&2 2>/dev/null; "$@" 2>&9 9>&-; exit $?'


# --die-with-parent fires when the thread that started bubblewrap ends. This one lasts as long as benchseal.
@cache
def _parent(pid: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no thread."""
    return ThreadPoolExecutor(1, "bubblewrap")


def _refusal(program: str | Path) -> str | None:
    trial = [*_NAMESPACES, "--ro-bind", "/", "/", "--proc", "/proc", "--size", "4096", "--tmpfs", "/dev"]
    done = subprocess.run([program, *trial, "true"], capture_output=True, text=True, errors="replace")
    return f"exit {done.returncode}, {done.stderr.strip()}" if done.returncode else None


def _counts_processes_apart() -> bool:
    """Before Linux 5.14 the limit counted all of the user's processes, outside the sandbox too."""
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (5, 14)


class Bubblewrap(Backend):
    def __init__(self) -> None:
        self._cores = Cores()
        self._system = shutil.which("bwrap")
        refusal = _refusal(self._system) if self._system else None
        if refusal and "--size" in refusal:
            self._system = refusal = None  # It is too old to cap /tmp.
        if not self._system and FROM_CONDA.installed:
            refusal = _refusal(self._program)
        if refusal:
            raise CannotProceed(f"bubblewrap cannot make a sandbox here ({refusal}).", _ADVICE)

    @property
    def _program(self) -> str:
        return self._system or str(FROM_CONDA.folder / "bin" / "bwrap")

    def describe(self) -> str:
        return "bubblewrap, the system's" if self._system else "bubblewrap, from conda-forge"

    def environments(self) -> list[Environment]:
        return [root.PACKAGES] if self._system else [root.PACKAGES, FROM_CONDA]

    def prepare(self) -> None:
        root.build_root()

    def record(self, limits: Limits) -> SandboxRecord:
        enforced: list[Limit] = ["network", "user", "gpu", "read-only", "cpu-affinity", "memory-per-process"]
        if _counts_processes_apart():
            enforced.append("processes")
        return SandboxRecord(
            backend="bubblewrap",
            image_sha256=root.root_sha256(),
            image=root.root_contents(),
            cpus=min(limits.cpus, cores()),
            memory_mib=limits.memory_mib,
            processes=limits.processes,
            enforced=tuple(enforced),
        )

    def launch(self, command: Command, limits: Limits, scratch: Path, *, merged: bool) -> Running:
        with ExitStack() as ours:
            with ExitStack() as theirs:
                info, info_end = os.pipe()
                hold_end, hold = os.pipe()
                for stack, descriptor in ((ours, info), (ours, hold), (theirs, info_end), (theirs, hold_end)):
                    stack.callback(os.close, descriptor)
                waiting = "--block-fd" if os.geteuid() else "--userns-block-fd"
                line = [self._program, "--info-fd", str(info_end), waiting, str(hold_end)]
                process = (
                    _parent(os.getpid())
                    .submit(
                        subprocess.Popen,
                        [*line, *_arguments(command, limits)],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.STDOUT if merged else subprocess.PIPE,
                        env={},
                        pass_fds=(info_end, hold_end),
                        start_new_session=True,
                    )
                    .result()
                )
            assert process.stdin and process.stdout
            cpus = self._cores.take(limits.cpus)
            # If any of this fails, bubblewrap has ended or is about to, and says why.
            with suppress(OSError, ValueError), open(info, "rb", closefd=False) as told:
                first = json.load(told)["child-pid"]
                if not os.geteuid():
                    _keep_all_ids(first)
                os.sched_setaffinity(first, cpus)
                # A host or container that runs out of memory ends this first, and not the run.
                with suppress(OSError):
                    Path(f"/proc/{first}/oom_score_adj").write_text("1000")
                os.write(hold, b".")

        if (said := os.read(process.stdout.fileno(), 1)) != b".":
            said += b"".join(filter(None, process.communicate()))
            self._cores.give_back(cpus)
            raise CannotProceed(
                f"bubblewrap could not start a sandbox: {said.decode(errors='replace').strip()}"
            )

        def wait() -> int:
            code = process.wait()
            self._cores.give_back(cpus)
            if code < 0:
                raise CannotProceed(f"bubblewrap was ended from outside, by signal {-code}.")
            return code

        def kill() -> None:
            with suppress(ProcessLookupError):
                if process.returncode is None:
                    os.kill(first, signal.SIGKILL)

        return Running(process.stdin, process.stdout, process.stderr, in_background(wait), kill)


def _keep_all_ids(pid: int) -> None:
    """bubblewrap's own map would leave the command as the host's root under another number."""
    for name in ("uid_map", "gid_map"):
        ranges = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
        Path(f"/proc/{pid}", name).write_text("".join(f"{low} {low} {count}\n" for low, _, count in ranges))


def _arguments(command: Command, limits: Limits) -> list[str]:
    line = [*_NAMESPACES, "--die-with-parent", "--as-pid-1", "--hostname", root.HOSTNAME, "--cap-drop", "ALL"]
    for name in ("usr", "etc"):
        line += ["--ro-bind", str(root.root_folder() / name), f"/{name}"]
    for name, target in root.LINKS.items():
        line += ["--symlink", target, f"/{name}"]
    line += ["--proc", "/proc", "--dev", "/dev"]
    for place, mib in (("/tmp", limits.tmp_mib), ("/dev/shm", 64)):
        line += ["--perms", "1777", "--size", str(mib * 2**20), "--tmpfs", place]
    for mount in command.every_mount:
        for parent in reversed(Path(mount.inside).parents[:-1]):
            line += ["--dir", str(parent)]
        line += ["--bind" if mount.writable else "--ro-bind", str(mount.host), mount.inside]
    line += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", command.folder.inside]
    step_down = []
    if not os.geteuid():
        line += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SYS_CHROOT"]
        step_down = ["/usr/bin/chroot", f"--userspec={NOBODY}:{NOBODY}", "--groups=", "--skip-chdir", "/"]
    ulimit = f"-c 0 -d {command.data_mib(limits) * 1024}"
    if _counts_processes_apart():
        ulimit += f" -u {limits.processes + command.threads}"
    return [
        *line,
        "/usr/bin/bash",
        "--norc",
        "-c",
        _INIT.format(limits=ulimit),
        "init",
        *step_down,
        *command.line,
    ]
