"""Each anchor task's verdict, and the logs and changes of each trial."""

from benchseal.format.run_folder import Entry
from benchseal.protocols.anchors import AnchorsEvidence, AnchorsSummary, Step, TaskResult, Trial, task_of
from benchseal_site.html.excerpts import excerpt, patch
from benchseal_site.html.markup import Content, code, facts, heading, tile, tiles
from benchseal_site.html.tables import Cell, Row, duration, exit_code, linked, seconds, state, verdict
from benchseal_site.pages.section import NOT_RUN, SuiteSection, failures_tile, rows_where
from benchseal_site.protocols import Pages, share

AnchorsSection = SuiteSection[AnchorsEvidence]


def _body(section: AnchorsSection, summary: AnchorsSummary) -> Content:
    trials: list[Row] = []
    for unit, entry in section.evidence.units.items():
        _trial_page(section, entry)
        trial = entry.result
        exits = (exit_code(step.exit_code) for step in (trial.command, trial.check))
        trials.append(
            (
                section.unit(unit),
                task_of(unit),
                verdict(trial.passed),
                *exits,
                seconds(entry.duration_ms),
                section.record(entry),
            )
        )
    trials += [(unit, task_of(unit), NOT_RUN) for unit in section.unfinished()]
    tasks = [
        (
            linked(one.task, rows_where("trials", Task=one.task)),
            _outcome(summary, one),
            one.passes,
            one.trials,
            seconds(one.duration_ms),
        )
        for one in summary.results
    ]
    columns = ("Trial", "Task", "Verdict", "Command's exit code", "Check's exit code", "Seconds", "Record")
    repeated = summary.repeats > 1
    passed = rows_where("tasks" if repeated else "trials", Verdict="passed")
    return (
        tiles(
            tile("Tasks passed", share(summary.passed, summary.tasks), "in every repeat", passed),
            failures_tile(
                sum(_outcome(summary, one).value == "failed" for one in summary.results),
                "tasks" if repeated else "trials",
                "Verdict",
            ),
            tile(
                "Flaky",
                len(summary.flaky),
                f"in {summary.repeats} repeats",
                rows_where("tasks", Verdict="flaky"),
            )
            if repeated
            else None,
            tile(
                "Time",
                duration(sum(one.duration_ms for one in summary.results)),
                "all trials added up",
                rows_where("trials"),
            ),
        ),
        section.listing(
            "Tasks", "tasks", ("Task", "Verdict", "Passes", "Trials", "Seconds"), tasks, ("Verdict",)
        )
        if repeated
        else None,
        section.listing("Trials", "trials", columns, trials, ("Task", "Verdict")),
    )


def _outcome(summary: AnchorsSummary, result: TaskResult) -> Cell:
    if result.task in summary.flaky:
        return state("flaky", "warn")
    if result.passes == result.trials < summary.repeats:
        return state("unfinished", "absent")
    return verdict(result.passed)


def _trial_page(section: AnchorsSection, entry: Entry[Trial]) -> None:
    task, trial = section.evidence.plan.spec.tasks[task_of(entry.id)], entry.result

    def step(name: str, command: str, done: Step) -> Content:
        return (
            heading(name.capitalize(), name),
            excerpt(command, section.plan_address),
            facts(("Exit code", exit_code(done.exit_code)), ("Time", duration(done.duration_ms))),
            section.attachment(entry, f"{name}.log"),
        )

    section.unit_page(
        entry,
        verdict(trial.passed).shown,
        step("command", task.command, trial.command),
        heading("What it changed", "changes"),
        section.attachment(entry, "changes.diff", patch),
        facts(("Diff SHA-256", code(trial.diff_sha256))),
        step("check", task.check, trial.check),
        searched=str(verdict(trial.passed).value),
    )


PAGES = Pages(
    _body,
    lambda page, task: page + rows_where("trials", Task=task),
)
