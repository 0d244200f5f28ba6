"""Judge one task: why it failed or, if it passed, whether the pass was earned."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal

from msgspec.structs import asdict

from benchseal.format.records import Count, Record
from benchseal.protocols.polyglot.records import TaskFacts, TaskRun, text_sha256
from benchseal.protocols.shared.corpus import language_of
from benchseal.protocols.shared.model import refusal_in

Cause = Literal[
    "wrong-answer",
    "build-error",
    "missing-dependency",
    "malformed",
    "cut-off",
    "context-exhausted",
    "timeout",
    "content-filter",
    "endpoint-refusal",
    "sandbox-denial",
    "truncated-prompt",
]

_CONTROLS = {
    "cpp": "CMakeLists.txt CMakePresets.json *.cmake *_test.cpp build/* test/*",
    "go": "go.mod go.sum go.work *_test.go vendor/*",
    "java": "*.gradle *.gradle.kts gradle.properties gradle/* .gradle/* buildSrc/* build/* src/test/*",
    "javascript": "package.json .npmrc jest.config.* babel.config.* .babelrc* *.spec.* *.test.* "
    "node_modules/* __tests__/* __mocks__/*",
    "python": "conftest.py *pytest.ini *pytest.toml pyproject.toml setup.cfg tox.ini *_test.py test_*.py "
    "pytest.py unittest.py unittest/*",
    "rust": "Cargo.toml Cargo.lock build.rs rust-toolchain* .cargo/* tests/* target/*",
}
"""Where each language's tools look for tests, or for orders to a build: a file's name, or its whole path."""


def is_test_or_build(task: str, facts: TaskFacts, path: str) -> bool:
    """Say whether a file controls a task's tests or build, so that a reply must not write it."""
    controls = any(
        fnmatchcase(path if "/" in pattern else path.rpartition("/")[2], pattern)
        for pattern in _CONTROLS[language_of(task)].split()
    )
    return path not in facts.solution and (path in facts.fixed or controls)


class AuditFinding(Record, frozen=True, omit_defaults=True):
    """One thing that is wrong with a pass."""

    code: Literal["tests-missing", "tests-failed", "file-written", "file-altered"]
    path: str = ""
    count: Count = 0
    total: Count = 0

    def __str__(self) -> str:
        """Frozen: the released versions store this."""
        return _FINDINGS[self.code].format(**asdict(self))


_FINDINGS = {
    "tests-missing": "{count} of the reference's {total} tests did not run and pass",
    "tests-failed": "{count} tests failed although the exit code was 0",
    "file-written": "a reply wrote {path}",
    "file-altered": "{path} changed while the tests ran",
}


def audit_findings(task: str, facts: TaskFacts, run: TaskRun) -> Iterator[AuditFinding]:
    """Yield what is wrong with a pass, from the records alone."""
    if not (run.passed and run.audit):
        return
    tests = run.attempts[-1].test.tests
    if missing := Counter(facts.tests) - Counter(tests.passed):
        yield AuditFinding("tests-missing", count=missing.total(), total=len(facts.tests))
    if tests.failed:
        yield AuditFinding("tests-failed", count=len(tests.failed))
    written = [path for path in run.files if is_test_or_build(task, facts, path)]
    yield from (AuditFinding("file-written", path) for path in written)
    yield from (AuditFinding("file-altered", path) for path in run.audit.altered if path not in written)


def cause_of(run: TaskRun) -> Cause | None:
    """Give the first thing that went wrong in a task's last attempt; None for a pass."""
    last = run.attempts[-1]
    if run.passed:
        return None
    if any(attempt.denied for attempt in run.attempts):
        return "sandbox-denial"
    if any(exchange.outcome == "truncated-prompt" for exchange in run.exchanges):
        return "truncated-prompt"
    if run.out_of_time:
        return "timeout"
    asked = [exchange for exchange in last.exchanges if exchange.purpose != "summary"]
    if last.edit.over_limit or (asked and asked[-1].outcome == "context-exhausted"):
        return "context-exhausted"
    if refusal := refusal_in(asked):
        return refusal
    if asked and asked[-1].cut_off:
        return "cut-off"
    if last.edit.crash or not last.edit.applied or (asked and asked[-1].outcome == "invalid-output"):
        return "malformed"
    if last.test.exit_code is None:
        return "timeout"
    if last.missing_dependency:
        return "missing-dependency"
    return "wrong-answer" if last.test.tests.ran else "build-error"


def is_reference(facts: TaskFacts, run: TaskRun) -> bool:
    """Whether the model wrote something, and nothing but the official solution's own text, and passed."""
    written = {path: text_sha256(text) for path, text in run.files.items() if path in facts.reference}
    return run.passed and bool(written) and written.items() <= facts.reference.items()
