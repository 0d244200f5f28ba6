"""The messages that Aider is given, as upstream's harness words them, and what is read from a test's log."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from benchseal.protocols.polyglot.deviations import PROMPTS
from benchseal.protocols.polyglot.quoting import as_quoted
from benchseal_runners.exercism.aider.environment import upstream_prompts
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages import Tested
from benchseal_runners.polyglot.settings import PolyglotSettings
from benchseal_runners.sandbox import TaskFolder

_MISSING = {
    "cpp": r"fatal error: .*: No such file or directory",
    "go": r"no required module provides package|package \S+ is not in (std|GOROOT)|module lookup disabled",
    "java": r"error: package \S+ does not exist|Could not resolve all",
    "javascript": r"Cannot find module",
    "python": r"ModuleNotFoundError: No module named",
    "rust": r"(unlinked|undeclared|missing|can't find) crate|no matching package named",
}


def chosen_prompts(settings: PolyglotSettings) -> dict[str, str]:
    own = {name: text for name in PROMPTS if (text := getattr(settings, name)) is not None}
    known = own if len(own) == len(PROMPTS) else upstream_prompts() | own
    return {name: known[name] for name in PROMPTS}


def _filled(prompt: str, task: Task) -> str:
    return prompt.replace("{file_list}", " ".join(PurePosixPath(path).name for path in task.solution))


def first_message(prompts: Mapping[str, str], task: Task) -> str:
    return task.instructions + _filled(prompts["instructions_addendum"], task)


def next_message(prompts: Mapping[str, str], task: Task, folder: TaskFolder, tested: Tested) -> str:
    """Build the message after failed tests: all their output, without timings and local paths."""
    output = "Tests timed out!" if tested.run.exit_code is None else tested.log
    quoted = as_quoted(output, task.name, str(folder.path), folder.inside)
    return quoted + _filled(prompts["test_failures"], task)


def is_missing_dependency(task: Task, tested: Tested) -> bool:
    return not tested.run.passed and bool(re.search(_MISSING[task.language], tested.log))


def lines_starting(tested: Tested, word: str) -> int:
    return sum(line.startswith(word) for line in tested.log.splitlines())
