"""The self-check by language, with its passing stubs, skipped tests and lint audit."""

from benchseal.format.run_folder import Entry
from benchseal.protocols.selfcheck import SelfcheckEvidence, SelfcheckSummary, TaskCheck
from benchseal.protocols.shared.corpus import language_of
from benchseal_site.html.markup import (
    Content,
    facts,
    heading,
    joined,
    muted,
    paragraph,
    tag,
    tile,
)
from benchseal_site.html.tables import Cell, Row, linked, seconds, state, table, verdict
from benchseal_site.pages.section import NOT_RUN, SuiteSection, rows_where
from benchseal_site.pages.testbed import setup, test_facts
from benchseal_site.protocols import result_tiles

SelfcheckSection = SuiteSection[SelfcheckEvidence]

_COLUMNS = ("Task", "Language", "Reference", "Stub", "Tests run", "Skipped", "Seconds", "Record")
_LANGUAGE_COLUMNS = ("Language", "Tasks", "References passed", "Stubs that pass", "Tests run", "Seconds")


def _stub(check: TaskCheck) -> Cell:
    """A stub is the negative control, so passing is what stands out."""
    return state("passes", "warn") if check.stub.passed else Cell("fails", muted("fails, as it should"))


def body(section: SelfcheckSection, summary: SelfcheckSummary) -> Content:
    spec = section.evidence.plan.spec
    rows: list[Row] = []
    for task, entry in section.evidence.units.items():
        _task_page(section, entry)
        run = entry.result.reference
        outcome = (verdict(run.passed), _stub(entry.result), run.tests.ran, len(run.tests.skipped))
        rows.append(
            (section.unit(task), language_of(task), *outcome, seconds(run.duration_ms), section.record(entry))
        )
    rows += [(task, language_of(task), NOT_RUN) for task in section.unfinished()]
    languages = [
        (
            one.language,
            linked(one.tasks, rows_where("tasks", Language=one.language)),
            linked(one.reference_passed, rows_where("tasks", Language=one.language, Reference="passed")),
            linked(
                sum(language_of(task) == one.language for task in summary.stub_passed),
                rows_where("tasks", Language=one.language, Stub="passes"),
            ),
            one.tests_ran,
            seconds(one.reference_ms),
        )
        for one in summary.languages
    ]

    skipping = joined((section.unit(task).shown, f" ({count:,})") for task, count in summary.skipped_tests)
    return (
        result_tiles(
            section,
            summary,
            "tasks",
            "Reference",
            tile(
                "Stubs that pass",
                len(summary.stub_passed),
                "with no work done",
                rows_where("tasks", Stub="passes"),
            ),
            tile(
                "Tests run",
                sum(one.tests_ran for one in summary.languages),
                "against the references",
                rows_where("tasks"),
            ),
            tile(
                "Tests skipped",
                sum(count for _, count in summary.skipped_tests),
                "by the references",
                "#findings",
            ),
        ),
        section.listing("By language", "languages", _LANGUAGE_COLUMNS, languages),
        heading("Findings", "findings"),
        facts(
            ("References that fail", section.units(summary.reference_failed) or "none"),
            ("Stubs that pass untouched", section.units(summary.stub_passed) or "none"),
            ("Tasks that run no test", section.units(summary.no_tests) or "none"),
            ("Tasks with skipped tests", skipping or "none"),
        ),
        heading("Lint audit", "lint", "Aider's linter, and C++ headers read as C" if summary.lint else None),
        _lint(section, summary),
        section.listing("Tasks", "tasks", _COLUMNS, rows, ("Language", "Reference", "Stub")),
        setup(spec.sandbox, spec.toolchains, ("Corpus", str(spec.corpus))),
    )


def _lint(section: SelfcheckSection, summary: SelfcheckSummary) -> Content:
    if (audit := summary.lint) is None:
        return paragraph(NOT_RUN.shown, " The audit was off.")

    def flagged(header_as: str | None, total: int) -> Content:
        files = [
            (section.unit(task).shown, " ", muted(lint.file))
            for task, entry in section.evidence.units.items()
            for lint in entry.result.lint
            if lint.flagged and lint.header_as == header_as
        ]
        listed = (": ", joined(files)) if files else None
        return (tag("strong", f"{len(files):,} of {total:,} flagged"), listed) if total else None

    linter = section.evidence.plan.spec.linter
    as_c, as_cpp = len(audit.headers_flagged_as_c), len(audit.headers_flagged_as_cpp)
    fixed = (
        f"Aider lints C++ headers as C, which flags {as_c:,} of the {audit.headers:,} correct ones here; "
        f"benchseal has it read them as C++, which flags {as_cpp or 'none'}."
    )
    return (
        paragraph(tag("strong", fixed)) if audit.headers else None,
        paragraph(
            f"The linter of Aider {linter} read the official solutions. "
            "What it flags in correct code, it would ask a model to fix."
        ),
        facts(
            ("Headers, read as C", flagged("c", audit.headers)),
            ("Headers, read as C++", flagged("cpp", audit.headers)),
            ("Other files" if audit.headers else "Files", flagged(None, audit.files - audit.headers)),
        ),
    )


def _task_page(section: SelfcheckSection, entry: Entry[TaskCheck]) -> None:
    check = entry.result
    lint = [
        (one.file, one.header_as, state("flagged", "warn") if one.flagged else "clean") for one in check.lint
    ]
    section.unit_page(
        entry,
        ("Reference ", verdict(check.reference.passed).shown, " Stub ", _stub(check).shown),
        heading("The reference", "reference"),
        test_facts(check.reference),
        section.attachment(entry, "reference.log"),
        [heading("Its first try, beside other tasks", "first-try"), test_facts(check.first_try)]
        if check.first_try
        else None,
        section.attachment(entry, "first-try.log"),
        heading("The untouched stub", "stub"),
        test_facts(check.stub),
        section.attachment(entry, "stub.log"),
        [heading("Lint", "lint"), table(("File", "Read as", "Outcome"), lint)] if lint else None,
        section.attachment(entry, "lint.log"),
        searched=f"reference {verdict(check.reference.passed).value}, stub {_stub(check).value}",
    )
