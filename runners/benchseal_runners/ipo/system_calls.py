"""The system calls of a job: it may read and compute. Files, processes, threads and sockets are refused."""

import errno
import os
from functools import cache

from benchseal_runners.host.seccomp import exported, libseccomp

_ALLOWED = """
    write read close stat fstat lstat lseek pread64 newfstatat getdents64 getcwd readlink readlinkat
    mmap mprotect munmap brk mremap futex
    rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall
    select pselect6 clock_nanosleep clock_gettime gettimeofday
    getpid uname getrandom exit_group
"""
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


@cache
def job_filter() -> bytes:
    """Compile the filter that each job loads. Any other call fails with EPERM."""
    seccomp = libseccomp()
    refuse = seccomp.ERRNO(errno.EPERM)
    program = seccomp.SyscallFilter(refuse)
    program.set_attr(seccomp.Attr.ACT_BADARCH, refuse)
    # As a binary tree. The kernel tries every call on a filter that it loads, and does so for each job.
    program.set_attr(seccomp.Attr.CTL_OPTIMIZE, 2)
    for call in _ALLOWED.split():
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, call) >= 0:  # aarch64 lacks the oldest calls.
            program.add_rule(seccomp.ALLOW, call)
    program.add_rule(seccomp.ALLOW, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, _WRITING, 0))
    return exported(program)


def check_filter() -> str:
    job_filter()
    return "libseccomp is installed"
