"""The system calls that a command may make. Any other fails with ENOSYS, as on a kernel that lacks it.

Left out, among others: io_uring, ptrace, namespaces, keyrings, System V and POSIX IPC, inotify, extended
attributes, and every call that changes another process.
"""

import errno
import os
import socket
import termios
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import pyseccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NOTIFY, Arg

from benchseal_runners.host.seccomp import exported

_FREE = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee
    copy_file_range close close_range dup dup2 dup3 fcntl flock fsync fdatasync sync_file_range ftruncate
    fallocate fadvise64 readahead pipe pipe2 memfd_create creat
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents
    getdents64 getcwd chdir fchdir umask mkdir mkdirat rmdir rename renameat renameat2 link linkat symlink
    symlinkat unlink unlinkat mknod mknodat
    brk mmap munmap mremap mprotect madvise mincore msync membarrier pkey_alloc pkey_free pkey_mprotect
    fork vfork execve execveat exit exit_group wait4 waitid pidfd_open pidfd_send_signal kill tkill tgkill
    setsid setpgid getsid getpgid getpgrp getpid getppid gettid prctl arch_prctl set_tid_address
    set_robust_list rseq futex sched_yield sched_getaffinity sched_getparam sched_getscheduler
    sched_get_priority_max sched_get_priority_min getpriority getcpu getrlimit setrlimit getrusage times
    getuid geteuid getgid getegid getresuid getresgid getgroups setresuid setresgid uname sysinfo getrandom
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack signalfd4
    restart_syscall pause alarm getitimer setitimer timer_create timer_settime timer_gettime timer_delete
    timerfd_create timerfd_settime timerfd_gettime time gettimeofday clock_gettime clock_getres
    nanosleep clock_nanosleep
    select pselect6 poll ppoll epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd eventfd2
    recvfrom recvmsg shutdown getsockname getpeername getsockopt
    landlock_create_ruleset landlock_add_rule landlock_restrict_self
"""
_METADATA = ("chmod", "fchmod", "fchmodat", "utimensat")
"""Landlock does not cover these."""
_SHARED_MEMORY = ("openat", "link", "linkat", "unlink", "unlinkat")
"""By these, glibc keeps semaphores and shared memory in /dev/shm."""
_MOVES = ("rename", "renameat", "renameat2", "link", "linkat")
"""Landlock's first version denies these between any two folders, and no compiler for Rust works without."""
_SOCKETS = ("socket", "bind", "connect")
_IOCTLS = ("TCGETS", "TIOCGWINSZ", "TIOCGPGRP", "FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX")
_LIST_INTERFACES = (0x8912, 0x8913, 0x8919, 0x891B, 0x8933)
"""SIOCGIFCONF, -FLAGS, -BRDADDR, -NETMASK and -INDEX, by which a JVM finds the loopback."""
_NEW_NAMESPACES = 0x7E020000
_NEW_LISTENER = 8
_MOVING_ABI, _TRUNCATION_ABI = 2, 3
_SOCKET_TYPE = 0xF


class Filters(NamedTuple):
    """Two compiled filters, in hex. A call must pass both."""

    asking: str
    """Hands some calls to the broker."""
    allowing: str
    numbers: dict[str, int]
    """Of the calls that the launcher makes or answers."""


Rule = tuple[int, str, *tuple[Arg, ...]]


def _number(call: str) -> int:
    return int(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, call))


def _compiled(default: int, rules: Iterator[Rule]) -> str:
    program = pyseccomp.SyscallFilter(default)
    for action, call, *conditions in rules:
        if _number(call) >= 0:  # A call that is newer than this libseccomp stays refused.
            program.add_rule(action, call, *conditions)
    return exported(program).hex()


def _asked(loopback: bool, local_ipc: bool, watches_children: bool, abi: int) -> set[str]:
    calls = set(_METADATA)
    if loopback or local_ipc:
        calls.update(_SOCKETS)
    if local_ipc:
        calls.update(_SHARED_MEMORY)
    if abi < _MOVING_ABI:
        calls.update(_MOVES)
    if watches_children:
        calls.add("openat")
    return calls


def _files(guards_truncation: bool) -> Iterator[Rule]:
    """Landlock checks no opening for neither reading nor writing, and before ABI 3 no truncation."""
    for call, flags in (("open", 1), ("openat", 2)):
        yield ALLOW, call, Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)
        yield ALLOW, call, Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_WRONLY)
        yield ALLOW, call, Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_RDWR)
    if guards_truncation:
        yield ALLOW, "truncate"
    yield from ((ERRNO(errno.EPERM), call) for call in ("chown", "fchown", "lchown", "fchownat"))
    yield from ((ALLOW, "ioctl", Arg(1, EQ, getattr(termios, request))) for request in _IOCTLS)


def _sockets(loopback: bool, local_ipc: bool) -> Iterator[Rule]:
    """A pair of datagram sockets is left out, since either could send to a socket of the host."""
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        yield ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, _SOCKET_TYPE, kind)
    yield ALLOW, "sendto", Arg(4, EQ, 0)
    if loopback or local_ipc:
        yield from ((ALLOW, call) for call in (*_SOCKETS, "accept", "accept4"))
        yield ERRNO(0), "listen"  # The broker has done that.
    else:
        yield ERRNO(errno.EACCES), "socket"
    if loopback:
        yield from ((ALLOW, "ioctl", Arg(1, EQ, request)) for request in _LIST_INTERFACES)
        yield ERRNO(0), "setsockopt"  # The broker sets the options.
    else:
        yield from ((ALLOW, call) for call in ("sendmsg", "setsockopt"))


def _allowed(loopback: bool, local_ipc: bool, guards_truncation: bool) -> Iterator[Rule]:
    yield from ((ALLOW, call) for call in (*_FREE.split(), *_METADATA))
    yield ALLOW, "clone", Arg(0, MASKED_EQ, _NEW_NAMESPACES, 0)
    yield ALLOW, "prlimit64", Arg(0, EQ, 0)
    # A listener of the command's own could answer in the broker's place.
    yield ALLOW, "seccomp", Arg(1, MASKED_EQ, _NEW_LISTENER, 0)
    yield from _files(guards_truncation)
    yield from _sockets(loopback, local_ipc)


@cache
def filters(*, loopback: bool, local_ipc: bool, watches_children: bool, abi: int) -> Filters:
    asked = sorted(_asked(loopback, local_ipc, watches_children, abi))
    return Filters(
        _compiled(ALLOW, ((NOTIFY, call) for call in asked)),
        _compiled(ERRNO(errno.ENOSYS), _allowed(loopback, local_ipc, abi >= _TRUNCATION_ABI)),
        {call: _number(call) for call in (*asked, "seccomp")},
    )
