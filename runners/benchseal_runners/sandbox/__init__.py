"""One way to run code that nobody has read, whichever back end confines it."""

from benchseal_runners.sandbox.backend import Command, Limits, Mount
from benchseal_runners.sandbox.choice import (
    open_sandbox,
    prepare_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_environments,
    sandbox_record,
)
from benchseal_runners.sandbox.folder import TaskFolder
from benchseal_runners.sandbox.session import Finished, Sandbox, SandboxProcess
from benchseal_runners.sandbox.space import QUOTA

__all__ = [
    "QUOTA",
    "Command",
    "Finished",
    "Limits",
    "Mount",
    "Sandbox",
    "SandboxProcess",
    "TaskFolder",
    "open_sandbox",
    "prepare_sandbox",
    "sandbox_checks",
    "sandbox_downloads",
    "sandbox_environments",
    "sandbox_record",
]
