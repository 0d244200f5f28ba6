"""What is particular to Landlock: its sockets, its users, its paths and older kernels."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import landlockpy
import msgspec
import pyseccomp
import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import sandbox_deviations
from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.exercism.languages import laid_out, reference_files, run_tests
from benchseal_runners.host.cache import relocated_folder
from benchseal_runners.sandbox import Command, Limits, Mount, Sandbox, open_sandbox
from benchseal_runners.sandbox.backend import give_to
from benchseal_runners.sandbox.landlock.backend import Landlock
from benchseal_runners.sandbox.python import INTERPRETER, PYTHON, python_command
from benchseal_runners.sandbox.relocation import LINKS_DESCRIPTOR, relocated
from benchseal_runners.sandbox.scratch import session_folder
from tests.sandbox.conftest import script, shell
from tests.sandboxes import require

TRY_EACH = """
import ctypes, json, os, subprocess
from socket import *
def call(number, *arguments):
    if ctypes.CDLL(None).syscall(number, *arguments) < 0:
        raise OSError
def works(code):
    try:
        exec(code, globals())
    except OSError:
        return False
    return True
print(json.dumps([name for name, code in json.load(open("attempts")).items() if works(code)]))
"""
OWN_CONNECTION = """
server = create_server(("127.0.0.1", 0))
create_connection(server.getsockname()).sendall(b"hello")
assert server.accept()[0].recv(5) == b"hello"
"""
OWN_SOCKET_FILE = """
server, client = socket(AF_UNIX), socket(AF_UNIX)
server.bind("own"); server.listen(); client.connect("own"); client.sendall(b"hello")
assert server.accept()[0].recv(5) == b"hello"
"""


@pytest.fixture(scope="module")
def landlock():
    with open_sandbox(require("landlock")) as opened:
        yield opened


def number(call):
    return pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, call)


def working(sandbox, attempts, mounts=(), **options):
    """Give the names of the attempts, each some Python, that raise no OSError in the sandbox."""
    with sandbox.folder("task") as folder:
        folder.write("attempts", json.dumps(attempts).encode())
        command = python_command(folder, [INTERPRETER, "-c", TRY_EACH])
        done = sandbox.run(replace(command, mounts=[*command.mounts, *mounts], **options))
    assert done.exit_code == 0, done.text
    return set(json.loads(done.text))


def test_a_command_reaches_no_socket_of_the_host_and_its_own_only_on_request(landlock, open_to_all):
    with ExitStack() as stack:

        def listening(family, kind, address):
            made = stack.enter_context(socket.socket(family, kind))
            made.bind(address)
            if kind == socket.SOCK_STREAM:
                made.listen()
            return made.getsockname()

        tcp, udp = (listening(socket.AF_INET, kind, ("127.0.0.1", 0)) for kind in (1, 2))
        stream, datagram = (listening(socket.AF_UNIX, kind, str(open_to_all / str(kind))) for kind in (1, 2))
        abstract = listening(socket.AF_UNIX, socket.SOCK_STREAM, "")
        for path in open_to_all.iterdir():
            path.chmod(0o777)
        attempts = {
            "pair": "socketpair()",
            "own": OWN_CONNECTION,
            "tcp": f"create_connection({tcp})",
            "udp": f"socket(type=SOCK_DGRAM).sendto(b'x', {udp})",
            "udp message": f"socket(type=SOCK_DGRAM).sendmsg([b'x'], [], 0, {udp})",
            "udp connected": f"socket(type=SOCK_DGRAM).connect({udp})",
            "unix": f"socket(AF_UNIX).connect({stream!r})",
            "abstract": f"socket(AF_UNIX).connect({abstract!r})",
            "pair to a name": f"socketpair(type=SOCK_DGRAM)[0].sendto(b'x', {datagram!r})",
        }
        with open_sandbox("none") as unconfined:
            assert working(unconfined, attempts) == set(attempts)
        attempts["fast open"] = f"socket().sendto(b'x', {socket.MSG_FASTOPEN:d}, {tcp})"
        assert working(landlock, attempts) == {"pair"}
        assert working(landlock, attempts, loopback=True) == {"pair", "own"}
        by_a_link = f"os.symlink({stream!r}, 'link'); socket(AF_UNIX).connect('link')"
        attempts |= {"by a link": by_a_link, "a file outside": f"socket(AF_UNIX).bind('{open_to_all}/new')"}
        attempts |= {"own file": OWN_SOCKET_FILE, "own name": "socket(AF_UNIX).bind(b'\\0own')"}
        assert working(landlock, attempts, local_ipc=True) == {"pair", "own file"}


def test_dev_shm_is_the_commands_own(landlock):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as hosts:
        Path(hosts.name).chmod(0o666)
        own = f"{hosts.name}-own"
        attempts = {
            "an earlier command's": f"open('{own}')",
            "own": f"open('{own}', 'w').close(); open('{own}').close()",
            "the host's": f"open('{hosts.name}')",
            "remove the host's": f"os.unlink('{hosts.name}')",
            "a link to the host's": f"os.symlink('{hosts.name}', '{own}-link')",
            "upwards": "open('/dev/shm/../escaped', 'w')",
        }
        assert [working(landlock, attempts, local_ipc=True) for _ in range(2)] == [{"own"}] * 2
        assert not Path(own).exists()


def test_a_port_is_opened_on_the_loopback_whichever_address_is_asked_for(landlock):
    bound = "s = socket(type={}); s.bind(('', 0)); assert s.getsockname()[0] == '127.0.0.1'"
    attempts = {kind: bound.format(kind) for kind in ("SOCK_STREAM", "SOCK_DGRAM")}
    assert working(landlock, attempts | {"ipv6": "socket(AF_INET6)"}, loopback=True) == set(attempts)


def test_calls_that_reach_past_landlock_are_refused(landlock):
    with subprocess.Popen(["bash", "-c", "read"], stdin=subprocess.PIPE) as other:
        attempts = {
            "io_uring": f"call({number('io_uring_setup')}, 1, ctypes.create_string_buffer(120))",
            "a namespace": f"call({number('unshare')}, 0x10000000)",
            "inotify": f"call({number('inotify_init1')}, 0)",
            "more cores": "os.sched_setaffinity(0, range(1024))",
            "another's limits": f"call({number('prlimit64')}, {other.pid}, 0, None, None)",
            "another's state": f"open('/proc/{other.pid}/stat')",
            "a child's state": "open('/proc/%d/stat' % subprocess.Popen(['sleep', '60']).pid).read()",
        }
        assert working(landlock, attempts) == {"a child's state"}


def test_each_running_command_has_a_user_of_its_own_and_cannot_read_anothers_folder(landlock):
    with landlock.folder("first") as folder:
        folder.write("answer", b"the first task's")
        with landlock.start(Command(["bash", "-c", "id -u; read"], folder)) as first:
            second = script(landlock, f"id -u; cat {folder.path}/answer").text
            is_apart = first.stdout.readline().decode() != second.splitlines(True)[0]
    assert "Permission denied" in second
    assert is_apart == ("own-user" in landlock.record.enforced) == (os.geteuid() == 0)


@pytest.mark.parametrize("backend", ["landlock", "none"])
def test_output_shows_the_paths_of_a_mount(backend, open_to_all):
    text = r'pwd; echo "$TMPDIR/a."; printf "\e[01m\e[K%s\n" /cache/b; realpath --relative-to . /cache'
    with open_sandbox(require(backend)) as sandbox:
        shown = shell(sandbox, text, mounts=[Mount(open_to_all, "/cache")]).text
    assert shown.split() == ["/work/task", "/tmp/a.", "\x1b[01m\x1b[K/cache/b", "../../cache"]


@pytest.mark.parametrize("abi", [1, 2, 5])
def test_an_older_kernel_is_recorded_and_keeps_files_closed(landlock, abi, monkeypatch, open_to_all):
    """The kernel is asked to handle only the rights of that ABI, so it enforces what an older one would."""
    monkeypatch.setattr(landlockpy, "abi_version", lambda: abi)
    (kept := open_to_all / "kept").write_text("kept")
    kept.chmod(0o666)
    attempts = {
        "read": f"open('{kept}').read()",
        "truncate": f"os.truncate('{kept}', 0)",
        "truncate on opening": f"os.open('{kept}', os.O_RDONLY | os.O_TRUNC)",
        "open for neither": f"os.open('{kept}', 3 | os.O_TRUNC)",
        "socket": "socket()",
        "move within": "os.makedirs('a/b'); open('a/f', 'w'); os.link('a/f', 'g'); os.rename('a/b/', 'c')",
        "move in": f"os.rename('{kept}', 'taken')",
        "link in": f"os.link('{kept}', 'taken')",
        "link through a link": f"os.symlink('{kept}', 's'); os.link('s', 'a/t'); open('a/t', 'w')",
        "move out": f"open('h', 'w'); os.rename('h', '{kept}')",
        "signal": f"os.kill({os.getpid()}, 0)",
    }
    with (
        session_folder(Landlock.scratch_parent, "benchseal-") as scratch,
        closing(Sandbox(Landlock(), Limits(), scratch)) as old,
    ):
        found = working(old, attempts, [Mount(open_to_all, "/cache")])
    assert found - {"signal"} == {"read", "move within"}
    assert ("signal" in found) == ("signals" not in old.record.enforced)
    assert (old.record.landlock.abi, kept.read_text()) == (abi, "kept")
    missing = next(one.actual for one in sandbox_deviations(old.record) if one.code == "limits")
    assert ("signals" in missing) == (os.geteuid() != 0)


def test_rust_compiles_under_the_first_version_of_landlock(landlock, monkeypatch):
    monkeypatch.setattr(landlockpy, "abi_version", lambda: 1)
    task = load_corpus("samples").select()["rust/bus-fare"]
    with (
        session_folder(Landlock.scratch_parent, "benchseal-") as scratch,
        closing(Sandbox(Landlock(), Limits(), scratch)) as old,
        laid_out(old, task, reference_files(task)) as folder,
    ):
        tested = run_tests(old, task, folder)
    assert tested.run.passed and "warning" not in tested.log, tested.log


def test_a_record_with_files_or_network_open_lowers_the_claim(landlock):
    def effect(without):
        enforced = tuple(limit for limit in landlock.record.enforced if limit != without)
        return next(sandbox_deviations(msgspec.structs.replace(landlock.record, enforced=enforced))).effect

    assert [effect(limit) for limit in ("signals", "files", "network")] == ["noted", "lowering", "lowering"]


def test_an_old_c_library_is_named(monkeypatch):
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.31"))
    with pytest.raises(CannotProceed, match=r"glibc 2\.34 or later"):
        Landlock()


def test_the_limits_hold_for_another_user_too(landlock, open_to_all):
    """Run this folder's Landlock tests again as a user without an account.

    That user may read the checkout and the interpreter wherever they lie, which the sandbox must not pass on.
    """
    if os.geteuid():
        pytest.skip("needs root, to become another user")
    user, cache = 65533, open_to_all / "cache"
    cache.mkdir()
    relocated(PYTHON.install(), PYTHON.inside)
    (cache / "toolchains").symlink_to(PYTHON.folder.parent)
    (cache / "relocated").symlink_to(relocated_folder())
    give_to(user, cache)
    caps = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
    chosen = [
        "-k",
        "landlock and not another_user and not rust",
        f"--basetemp={cache}/tmp",
        "-pno:cacheprovider",
    ]
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("limits", "endings", "landlock")]
    step_down = [shutil.which("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups", *caps]
    done = subprocess.run(
        [*step_down, sys.executable, "-m", "pytest", "-n0", "-q", *chosen, *files],
        env=os.environ | {"BENCHSEAL_CACHE": str(cache), "HOME": str(cache), "CI": "true"},
        cwd=cache,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("groups", ["set +m", "set -m"], ids=["in its group", "in another"])
def test_a_child_that_outlives_its_command_sees_no_call_fail(landlock, groups):
    asks_the_broker = "while chmod 600 file; do : >running; done"
    for _ in range(5):
        child = f"({groups}; bash -c '{asks_the_broker}' &)"
        text = f": >file; {child}; until [ -e running ]; do :; done; echo ended"
        assert script(landlock, text).text == "ended\n"


def test_a_command_inherits_no_descriptor_but_its_streams_and_links(landlock):
    """With the broker's channel, it could answer its own calls."""
    attempts = {str(number): f"os.fstat({number})" for number in range(1024)}
    assert working(landlock, attempts) == {"0", "1", "2", str(LINKS_DESCRIPTOR)}
