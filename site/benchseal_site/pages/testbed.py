"""Where code under test ran, and what its tests said."""

from collections.abc import Iterable

from benchseal.protocols.shared.testbed import SandboxRecord, TestRun, Toolchain
from benchseal_site.html.markup import (
    Content,
    aside,
    bullets,
    clip,
    facts,
    first_of,
    folded,
    heading,
    paragraph,
)
from benchseal_site.html.tables import duration, exit_code
from benchseal_site.pages.section import DECLARED

MAX_NAMES = 200


def test_facts(run: TestRun) -> Content:
    tests = run.tests
    counts = f"{len(tests.passed):,} passed, {len(tests.failed):,} failed, {len(tests.skipped):,} skipped"
    return (
        paragraph(f"Tests: {counts}, in {duration(run.duration_ms)}. Exit code {exit_code(run.exit_code)}."),
        (
            folded(
                f"{title} tests",
                bullets(clip(name, 300) for name in names[:MAX_NAMES]),
                first_of(MAX_NAMES, len(names), "tests. The raw record has all"),
            )
            for title, names in (("Failed", tests.failed), ("Skipped", tests.skipped))
            if names
        ),
    )


def setup(sandbox: SandboxRecord, toolchains: Iterable[Toolchain], *more: tuple[str, Content]) -> Content:
    versions = (
        (one.language, ", ".join(f"{tool} {version}" for tool, version in one.versions.items()))
        for one in toolchains
    )
    return (
        heading("Setup", "setup"),
        aside(DECLARED, " As the publisher's machine recorded it."),
        facts(
            *more, ("Sandbox", f"{sandbox}; enforced: {', '.join(sandbox.enforced) or 'nothing'}"), *versions
        ),
    )
