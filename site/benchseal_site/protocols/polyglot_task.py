"""One Polyglot task: each attempt's conversation, changes and test log."""

from collections.abc import Iterator, Mapping

from benchseal.format.run_folder import Entry
from benchseal.protocols.polyglot.quoting import as_quoted
from benchseal.protocols.polyglot.records import Attempt, Edit, PolyglotEvidence, TaskRun
from benchseal.protocols.polyglot.summary import TaskResult
from benchseal_site.html.excerpts import diff, excerpt, patch
from benchseal_site.html.markup import (
    Content,
    aside,
    bullets,
    chip,
    clip,
    code,
    first_of,
    folded,
    joined,
    link,
    notice,
    paragraph,
    tag,
)
from benchseal_site.html.tables import Cell, state, verdict
from benchseal_site.pages.conversation import Conversation
from benchseal_site.pages.section import SuiteSection
from benchseal_site.pages.testbed import test_facts

MAX_FILES = 20


def audit_state(result: TaskResult) -> Cell | None:
    """Only a pass is audited."""
    if not result.final_pass:
        return None
    return verdict(True) if result.audited_pass else state("unearned", "warn")


def task_page(section: SuiteSection[PolyglotEvidence], entry: Entry[TaskRun], result: TaskResult) -> None:
    run, conversation = entry.result, Conversation(section, entry)
    parts: list[Content] = []
    before: dict[str, str] = {}
    asked = 0
    for number, attempt in enumerate(run.attempts, 1):
        parts += (
            tag("h2", f"Attempt {number} ", verdict(attempt.test.passed).shown, id=f"attempt-{number}"),
            notice("warn", "In Aider:", bullets(mishaps))
            if (mishaps := list(_mishaps(attempt.edit)))
            else None,
            tag("h3", "Conversation"),
            conversation.show(attempt.exchanges, asked),
            None if conversation.available else section.attachment(entry, f"chat-{number}.md"),
            tag("h3", "Changes"),
            _changes(section, entry, number, attempt, before, conversation),
            tag("h3", "Test log", id=f"log-{number}"),
            test_facts(attempt.test),
            section.attachment(entry, f"test-{number}.log"),
        )
        _remember_log(section, entry, number, conversation)
        before = before | attempt.edit.files
        asked += len(attempt.exchanges)
    numbers = range(1, len(run.attempts) + 1)
    section.unit_page(
        entry,
        (
            ("Final ", verdict(result.final_pass).shown),
            (" First attempt ", verdict(result.first_pass).shown),
            (" Audited ", verdict(result.audited_pass).shown) if result.final_pass else None,
            (" ", chip(result.cause, "plain")) if result.cause else None,
            (" ", chip("identical to the reference", "warn")) if result.identical else None,
        ),
        notice("warn", "It passed, but failed the audit:", bullets(list(map(str, result.findings))))
        if result.findings
        else None,
        paragraph(joined((link(f"#attempt-{n}", f"Attempt {n}") for n in numbers), " · "))
        if len(numbers) > 1
        else None,
        parts,
        searched=f"{verdict(result.final_pass).value} {result.cause or ''}",
        repeats=[f"chat-{number}.md" for number in numbers],
    )


def _remember_log(
    section: SuiteSection[PolyglotEvidence], entry: Entry[TaskRun], number: int, conversation: Conversation
) -> None:
    """The next attempt's request quotes this one's test log."""
    if found := section.fetch(entry, f"test-{number}.log"):
        name = entry.id.rpartition("/")[2]
        conversation.remember(
            as_quoted(found[0].decode(errors="replace"), name, f"/work/{name}"),
            link(f"#log-{number}", f"the test log of attempt {number}"),
            ", without its timings and with shorter paths",
        )


def _mishaps(edit: Edit) -> Iterator[str]:
    if edit.crash:
        yield f"It crashed: {clip(edit.crash, 1000)}"
    if edit.over_limit:
        yield "A request was over the limit for input, and was not sent."
    if edit.malformed:
        yield f"{edit.malformed:,} replies were malformed."
    if edit.refused:
        yield f"Edits outside the task were refused: {clip(', '.join(edit.refused), 1000)}"


def _changes(
    section: SuiteSection[PolyglotEvidence],
    entry: Entry[TaskRun],
    number: int,
    attempt: Attempt,
    before: Mapping[str, str],
    conversation: Conversation,
) -> Content:
    """The record holds whole files, on which a score rests. Only the attached diff knows the stubs."""
    files, own_file = list(attempt.edit.files.items()), section.raw.text
    if not files:
        return aside("No file was changed.")
    more = first_of(MAX_FILES, len(files), "files. The raw record has all")
    if attached := section.attachment(entry, f"changes-{number}.diff", patch):
        whole = [
            aside("As tested: ", code(path), ", exactly as in the reply above.")
            if conversation.gave(text)
            else folded(("As tested: ", code(path)), excerpt(text, own_file))
            for path, text in files[:MAX_FILES]
        ]
        return attached, whole, more
    return [
        (
            paragraph(code(path)),
            diff(before[path], text, own_file) if path in before else excerpt(text, own_file),
        )
        for path, text in files[:MAX_FILES]
    ], more
