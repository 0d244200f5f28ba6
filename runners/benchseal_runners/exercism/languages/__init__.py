"""Lay out a task and run its tests in a sandbox, with pinned toolchains and upstream's commands."""

from benchseal_runners.exercism.languages.installing import language_downloads, prepare_languages, toolchains
from benchseal_runners.exercism.languages.table import language_named
from benchseal_runners.exercism.languages.testing import (
    Tested,
    check_task,
    laid_out,
    reference_files,
    run_tests,
)

__all__ = [
    "Tested",
    "check_task",
    "laid_out",
    "language_downloads",
    "language_named",
    "prepare_languages",
    "reference_files",
    "run_tests",
    "toolchains",
]
