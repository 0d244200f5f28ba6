"""Answer the system calls that are safe only for some paths or addresses, which seccomp cannot read.

The broker copies a call's arguments, checks the copy, and does the work itself. A command that changes them
after the check therefore gains nothing. See seccomp_unotify(2). Only the standard library is imported.
"""
# ruff: noqa: PTH101, PTH108, PTH115, PTH118, PTH123 (pathlib is slow to import)

import ctypes
import errno
import fcntl
import os
import re
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from socket import socket as Socket
from stat import S_ISSOCK

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_REQUEST = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_DESCRIPTOR = struct.Struct("QIIII")
_CONTINUE = _IN_PLACE = 1
_AT_CWD, _AT_NO_FOLLOW = -100, 0x100
_REPLACING = 0b11
"""RENAME_NOREPLACE and RENAME_EXCHANGE."""
_PATH_BYTES = 4096
_LOOPBACK = "127.0.0.1"
_MOST_PORTS = 64
_MOST_MEMORIES = 512
_IN_SHM = re.compile(rb"/dev/shm/([^./][^/]*)")
_LIBC = ctypes.CDLL(None, use_errno=True)


def _int(argument: int) -> int:
    return ctypes.c_int(argument).value


class Broker:
    """Serves one command. Each public method but `answer` is the system call of its name."""

    def __init__(
        self,
        listener: int,
        numbers: Mapping[str, int],
        writable: Sequence[str],
        shm: str | None,
        loopback: bool,
    ) -> None:
        """`shm` is a folder that stands in for /dev/shm. A command that has one gets Unix sockets too."""
        self._listener = listener
        self._shm = shm
        self._loopback = loopback
        self._moves_files = "renameat" in numbers
        self._socket_files: dict[bytes, int] = {}
        """By each name under which the command knows them."""
        self._calls = {number: call for call, number in numbers.items()}
        self._writable = tuple(f"{os.path.realpath(folder)}/" for folder in writable)
        self._servers: dict[int, Socket] = {}
        """By port. They stay open, so that no other program can take a port over."""
        self._memories: dict[int, int] = {}
        self._request = self._caller = 0

    def answer(self) -> None:
        """Answer one waiting call. A caller that has died in the meantime needs no answer."""
        with suppress(FileNotFoundError):
            request = bytearray(_REQUEST.size)
            fcntl.ioctl(self._listener, _RECEIVE, request)
            self._request, self._caller, _, number, _, _, *arguments = _REQUEST.unpack(request)
            try:
                value = getattr(self, self._calls[number])(*arguments)
                response = (0, 0, _CONTINUE) if value is None else (value, 0, 0)
            except OSError as error:
                response = (0, -(error.errno or errno.EINVAL), 0)
            except (OverflowError, ValueError):
                response = (0, -errno.EINVAL, 0)
            fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._request, *response))

    def _read(self, address: int, size: int) -> bytes:
        with open(f"/proc/{self._caller}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    def _path(self, address: int) -> bytes | None:
        return self._read(address, _PATH_BYTES).partition(b"\0")[0] if address else None

    def _give(self, descriptor: int, flags: int, in_place_of: int | None = None) -> int:
        """Put a copy of our descriptor into the caller, and return its number there."""
        place = (0, descriptor, 0) if in_place_of is None else (_IN_PLACE, descriptor, in_place_of)
        order = bytearray(_DESCRIPTOR.pack(self._request, *place, flags & os.O_CLOEXEC))
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, order))

    # A file's mode and times: only within the command's writable folders.

    @contextmanager
    def _own_file(self, start: int, name: bytes | None, flags: int = 0) -> Iterator[str]:
        """Find a file as the caller would, and give a path that no later rename can redirect."""
        caller = b"/proc/%d/" % self._caller
        path = caller + (b"cwd" if _int(start) == _AT_CWD else b"fd/%d" % _int(start))
        if name is not None:
            path = os.path.join(path, re.sub(rb"^/proc/self/", caller, name))
        held = os.open(path, os.O_PATH | (os.O_NOFOLLOW if flags & _AT_NO_FOLLOW else 0))
        try:
            if not f"{os.readlink(f'/proc/self/fd/{held}')}/".startswith(self._writable):
                raise OSError(errno.EROFS, "")
            yield f"/proc/self/fd/{held}"
        finally:
            os.close(held)

    def fchmodat(self, start: int, path_address: int, mode: int, *_: int) -> int:
        with self._own_file(start, self._path(path_address)) as path:
            os.chmod(path, mode & 0o7777)
        return 0

    def chmod(self, path_address: int, mode: int, *_: int) -> int:
        return self.fchmodat(_AT_CWD, path_address, mode)

    def fchmod(self, descriptor: int, mode: int, *_: int) -> int:
        return self.fchmodat(descriptor, 0, mode)

    def utimensat(self, start: int, path_address: int, times_address: int, flags: int, *_: int) -> int:
        times = self._read(times_address, 32).ljust(32) if times_address else None
        with self._own_file(start, self._path(path_address), flags) as path:
            if _LIBC.utimensat(_AT_CWD, path.encode(), times, 0):
                raise OSError(ctypes.get_errno(), "")
        return 0

    # Moves between the command's own folders, where Landlock is too old to allow them.

    @contextmanager
    def _own_entry(self, start: int, path_address: int) -> Iterator[bytes]:
        """Give a path to a name in one of the command's writable folders."""
        folder, name = os.path.split((self._path(path_address) or b"").rstrip(b"/"))
        with self._own_file(start, folder) as held:
            yield b"%s/%s" % (held.encode(), name)

    def renameat2(
        self, old_start: int, old_address: int, new_start: int, new_address: int, flags: int, *_: int
    ) -> int:
        with (
            self._own_entry(old_start, old_address) as source,
            self._own_entry(new_start, new_address) as target,
        ):
            if _LIBC.renameat2(_AT_CWD, source, _AT_CWD, target, flags & _REPLACING):
                raise OSError(ctypes.get_errno(), "")
        return 0

    def renameat(self, old_start: int, old_address: int, new_start: int, new_address: int, *_: int) -> int:
        return self.renameat2(old_start, old_address, new_start, new_address, 0)

    def rename(self, old_address: int, new_address: int, *_: int) -> int:
        return self.renameat2(_AT_CWD, old_address, _AT_CWD, new_address, 0)

    # /dev/shm, and the state of the caller's own children in /proc. Any other path goes on to the kernel,
    # where Landlock decides.

    def openat(self, _start: int, path_address: int, flags: int, mode: int, *_: int) -> int | None:
        name = self._peek(path_address)
        if shared := self._in_shm(name):
            opened = os.open(shared, _int(flags), mode & 0o777)
            try:
                return self._give(opened, flags)
            finally:
                os.close(opened)
        if re.fullmatch(rb"/proc/\d+/stat", name):
            with suppress(OSError), open(name, "rb", buffering=0) as stat:
                parent = os.pread(stat.fileno(), 4096, 0).rpartition(b")")[2].split()[1]
                if int(parent) == self._caller:
                    return self._give(stat.fileno(), flags)
        return None

    def link(self, old_address: int, new_address: int, *_: int) -> int | None:
        return self.linkat(_AT_CWD, old_address, _AT_CWD, new_address)

    def linkat(
        self, old_start: int, old_address: int, new_start: int, new_address: int, *_: int
    ) -> int | None:
        old, new = self._in_shm(self._peek(old_address)), self._in_shm(self._peek(new_address))
        if old and new:
            os.link(old, new)
            return 0
        if not self._moves_files:
            return None
        with (
            self._own_entry(old_start, old_address) as source,
            self._own_entry(new_start, new_address) as target,
        ):
            os.link(source, target, follow_symlinks=False)
        return 0

    def unlink(self, path_address: int, *_: int) -> int | None:
        shared = self._in_shm(self._peek(path_address))
        if not shared:
            return None
        os.unlink(shared)
        return 0

    def unlinkat(self, _start: int, path_address: int, *_: int) -> int | None:
        return self.unlink(path_address)

    def _in_shm(self, name: bytes) -> str | None:
        """Give the real path of a file of /dev/shm. Only we can write to that folder, so it holds no link."""
        match = _IN_SHM.fullmatch(name)
        return f"{self._shm}/{os.fsdecode(match[1])}" if match and self._shm else None

    def _peek(self, path_address: int) -> bytes:
        """Read the start of a path, or nothing if the caller's memory is closed to us."""
        with suppress(OSError, OverflowError):
            return os.pread(self._kept_memory(), 512, path_address).partition(b"\0")[0]
        return b""

    def _kept_memory(self) -> int:
        """The caller's memory. Once a process turns off core dumps, only an earlier descriptor reads it."""
        with suppress(PermissionError):
            fresh = os.open(f"/proc/{self._caller}/mem", os.O_RDONLY)
            if self._caller in self._memories:
                os.close(self._memories.pop(self._caller))
            elif len(self._memories) >= _MOST_MEMORIES:
                os.close(self._memories.pop(next(iter(self._memories))))
            self._memories[self._caller] = fresh
        return self._memories.get(self._caller, -1)

    # Sockets: TCP on the loopback, or Unix streams, between the command's own processes, and nothing else.

    def socket(self, family: int, kind: int, protocol: int, *_: int) -> int:
        """Make a socket. Gradle wants one for UDP too, and gets one that talks only to itself."""
        plain = kind & ~(socket.SOCK_CLOEXEC | socket.SOCK_NONBLOCK)
        is_unix = self._shm and (family, plain) == (socket.AF_UNIX, socket.SOCK_STREAM)
        if not (is_unix or self._loopback):
            raise OSError(errno.EACCES, "")
        if not is_unix and (family != socket.AF_INET or plain not in (socket.SOCK_STREAM, socket.SOCK_DGRAM)):
            raise OSError(errno.EAFNOSUPPORT, "")
        if protocol not in (0, socket.IPPROTO_TCP, socket.IPPROTO_UDP):
            raise OSError(errno.EPROTONOSUPPORT, "")
        with Socket(family, plain) as made:
            if plain == socket.SOCK_DGRAM:
                made.bind((_LOOPBACK, 0))
                made.connect(made.getsockname())
            made.setblocking(not kind & socket.SOCK_NONBLOCK)
            return self._give(made.fileno(), kind)

    def bind(self, descriptor: int, address: int, size: int, *_: int) -> int:
        """Listen on a socket file, or on a free port of the loopback whichever address was asked for."""
        if path := self._socket_path(address, size):
            return self._bind_file(descriptor, path)
        if self._address(address)[1] or len(self._servers) >= _MOST_PORTS:
            raise OSError(errno.EACCES, "")
        if os.getxattr(f"/proc/{self._caller}/fd/{_int(descriptor)}", "system.sockprotoname") == b"TCP\0":
            server = socket.create_server((_LOOPBACK, 0))
            self._servers[server.getsockname()[1]] = server
            self._replace(descriptor, server)
        return 0

    def connect(self, descriptor: int, address: int, size: int, *_: int) -> int:
        """Connect to a port or socket file that this command opened. Any other address is refused untried."""
        if path := self._socket_path(address, size):
            return self._connect_file(descriptor, path)
        host, port = self._address(address)
        if host != _LOOPBACK or port not in self._servers:
            raise OSError(errno.EACCES, "")
        if not self._servers[port].getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            raise OSError(errno.ECONNREFUSED, "")  # The command shut it down, which frees the port.
        with Socket() as client:
            client.connect((host, port))
            self._replace(descriptor, client)
        return 0

    def _socket_path(self, address: int, size: int) -> bytes | None:
        data = self._read(address, min(size, 110))
        is_unix = self._shm and int.from_bytes(data[:2], "little") == socket.AF_UNIX
        return data[2:].partition(b"\0")[0] if is_unix else None

    def _bind_file(self, descriptor: int, path: bytes) -> int:
        """Bind from within the folder that was checked. The socket's address is then its base name."""
        folder, name = os.path.split(path)
        with self._own_file(_AT_CWD, folder) as held, Socket(socket.AF_UNIX) as server:
            os.chdir(held)
            server.bind(name)
            server.listen(socket.SOMAXCONN)
            self._socket_files[path] = self._socket_files[name] = os.open(name, os.O_PATH | os.O_NOFOLLOW)
            self._replace(descriptor, server)
        return 0

    def _connect_file(self, descriptor: int, path: bytes) -> int:
        held = self._socket_files.get(path)
        # A link that was swapped in at once could lead to a socket of the host.
        if held is None or not S_ISSOCK(os.fstat(held).st_mode):
            raise OSError(errno.EACCES, "")
        with Socket(socket.AF_UNIX) as client:
            client.setblocking(False)  # A full queue must not stop the broker.
            client.connect(f"/proc/self/fd/{held}")
            self._replace(descriptor, client)
        return 0

    def _address(self, address: int) -> tuple[str, int]:
        if not self._loopback:
            raise OSError(errno.EACCES, "")
        data = self._read(address, 8).ljust(8)
        if int.from_bytes(data[:2], "little") != socket.AF_INET:
            raise OSError(errno.EAFNOSUPPORT, "")
        return socket.inet_ntoa(data[4:]), int.from_bytes(data[2:4], "big")

    def _replace(self, descriptor: int, ours: Socket) -> None:
        with open(f"/proc/{self._caller}/fdinfo/{_int(descriptor)}") as info:
            flags = int(info.read().split()[3], 8)
        if ours.family == socket.AF_INET:
            ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ours.setblocking(not flags & os.O_NONBLOCK)
        self._give(ours.fileno(), flags, _int(descriptor))
