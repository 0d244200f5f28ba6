"""Compile filters of system calls with libseccomp. A confined Python only loads the bytes."""

import tempfile
from importlib import import_module
from typing import Any

from benchseal.errors import CannotProceed


def libseccomp() -> Any:
    """Import the binding, which loads the system's library."""
    try:
        return import_module("pyseccomp")
    except RuntimeError:
        raise CannotProceed(
            "The library libseccomp is not installed, and the sandbox needs it to filter system calls.",
            "Install it: `apt install libseccomp2`, or `dnf install libseccomp`.",
        ) from None


def exported(program: Any) -> bytes:
    """Give a `SyscallFilter` in the form that the kernel loads."""
    with tempfile.TemporaryFile() as file:
        program.export_bpf(file)
        file.seek(0)
        return file.read()
