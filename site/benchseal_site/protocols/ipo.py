"""IPO: the funnel from asserts to tasks, the rejections, and the triples and tasks to browse."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from benchseal.protocols.ipo.records import (
    PROGRAM_UNIT,
    TASKS,
    TRIPLES,
    Answer,
    Extraction,
    IpoEvidence,
    IpoSummary,
    Reason,
    answers,
    extractions,
    program_passed,
    triple_id,
)
from benchseal.protocols.ipo.summary import task_use
from benchseal.protocols.ipo.tasks import IpoTask, make_tasks
from benchseal.protocols.shared.model import REFUSALS
from benchseal.wording.ipo import source_title
from benchseal_site.build.staging import Place
from benchseal_site.html.charts import counts
from benchseal_site.html.markup import (
    Content,
    aside,
    bullets,
    facts,
    folded,
    heading,
    paragraph,
    side_by_side,
    tile,
)
from benchseal_site.html.tables import Cell, Row, linked, rate, table, verdict
from benchseal_site.pages.conversation import model_facts
from benchseal_site.pages.section import NOT_RUN, SuiteSection, rows_where
from benchseal_site.pages.testbed import setup
from benchseal_site.protocols import result_tiles
from benchseal_site.protocols.ipo_units import answer_page, grade, problem_page, program_page, shortcut, value

IpoSection = SuiteSection[IpoEvidence]

_COLUMNS = (
    "Problem",
    "Function",
    "Reference",
    "Program",
    "Asserts",
    "Triples",
    "Rejected",
    "Tasks",
    "Record",
)


def body(section: IpoSection, summary: IpoSummary) -> Content:
    evidence = section.evidence
    spec, found = evidence.plan.spec, extractions(evidence)
    tasks = make_tasks(spec, found)
    own: dict[str, list[IpoTask]] = defaultdict(list)
    for task in tasks:
        own[task.problem].append(task)
    for unit, entry in evidence.units.items():
        if unit.startswith(PROGRAM_UNIT) and unit not in found:
            program_page(section, entry)
    is_reference = spec.programs == "reference"
    passed = {name: program_passed(one, is_reference=is_reference) for name, one in found.items()}
    rows: list[Row] = []
    for name, one in found.items():
        problem_page(section, evidence.units[name], one, own[name], passed=passed[name])
        tallies = (one.asserts, len(one.triples), len(one.rejections), len(own[name]))
        rows.append(
            (
                section.unit(name),
                one.function_name,
                verdict(one.reference_passed),
                verdict(passed[name]),
                *tallies,
                section.record(evidence.units[name]),
            )
        )
    rows += [(name, None, NOT_RUN) for name in spec.problems if name not in found]

    triples_page, tasks_page = _triples_page(section, found), _tasks_page(section, tasks)
    rejections_page = _rejections_page(section, found)
    funnel = {
        "asserts": linked(summary.asserts, rows_where("problems")),
        "asserts that gave triples": linked(summary.asserts_extracted, rows_where("problems")),
        "triples, with other inputs": linked(summary.triples, triples_page),
        "correct triples": linked(summary.valid, triples_page + rows_where("triples", Output="correct")),
        "tasks": linked(len(tasks), tasks_page),
        "tasks that are not trivial": linked(
            sum(not task.trivial for task in tasks), tasks_page + rows_where("tasks", Trivial="no")
        ),
    }

    def reasons(name: str, title: str, unit: str, tally: Mapping[Reason, int]) -> Content:
        ordered = sorted(tally.items(), key=lambda pair: -pair[1])
        cells = {
            reason: linked(n, rejections_page + rows_where("rejections", Reason=reason))
            for reason, n in ordered
        }
        return section.chart(name, counts(title, "Reason", unit, cells)) if cells else None

    use = task_use(evidence)
    kinds = {
        kind: linked(n, tasks_page + rows_where("tasks", Kind=kind)) for kind, n in summary.tasks.items()
    }
    return (
        result_tiles(
            section,
            summary,
            "problems",
            "Program",
            tile(
                "Triples",
                summary.triples,
                f"{summary.synthetic_triples:,} from synthetic inputs",
                triples_page,
            ),
            tile("Tasks", len(tasks), f"{sum(summary.trivial_tasks.values()):,} of them trivial", tasks_page),
            tile(
                "Rejections",
                sum(len(one.rejections) for one in found.values()),
                "calls that gave no triple",
                rejections_page,
            ),
        ),
        side_by_side(
            section.chart("funnel", counts("From asserts to tasks", "Stage", "count", funnel)),
            section.chart("kinds", counts("Tasks by kind", "Kind", "tasks", kinds)),
            reasons("rejected-asserts", "Asserts that gave no triple", "asserts", summary.rejections),
            reasons("dropped-inputs", "Other inputs that gave no triple", "inputs", summary.dropped_inputs),
        ),
        _answers(section, summary, {task.id: task for task in tasks}),
        section.listing("Problems", "problems", _COLUMNS, rows, ("Reference", "Program")),
        folded(f"{len(spec.skipped):,} rows of the file were skipped", bullets(map(str, spec.skipped)))
        if spec.skipped
        else None,
        [heading("Model use", "model"), facts(*model_facts(spec.model, use, summary.model_use))]
        if spec.model and use and summary.model_use
        else None,
        setup(
            spec.sandbox,
            [spec.python],
            ("Problems", source_title(spec)),
            ("Programs", spec.programs),
            ("Seed", str(spec.seed)),
        ),
    )


def _browsing_page(
    section: IpoSection,
    name: str,
    introduction: Content,
    columns: tuple[str, ...],
    rows: Sequence[Row],
    *choose: str,
) -> str:
    place = Place(name.capitalize(), f"{section.folder}/{name}.html")
    listing = section.listing(f"All {len(rows):,}", name, (*columns, "Record"), rows, choose)
    return section.staging.page(
        place, paragraph(introduction), aside(section.context), listing, trail=section.trail
    ).path


def _raw(section: IpoSection, name: str) -> Content:
    return section.raw_link(f"{section.evidence.runner}/{name}", name)


def _triples_page(section: IpoSection, found: Mapping[str, Extraction]) -> str:
    rows = [
        (
            linked(triple_id(name, number), f"{section.unit_address(name)}#triples"),
            value(f"{one.function_name}({triple.input})"),
            value(triple.actual_output),
            "correct" if triple.is_correct else "wrong",
            triple.origin,
            section.record(section.evidence.units[name]),
        )
        for name, one in found.items()
        for number, triple in enumerate(one.triples)
    ]
    about = (
        "Each is a program, an input and the output that it gave. They are also in ",
        _raw(section, TRIPLES),
        ".",
    )
    return _browsing_page(
        section,
        "triples",
        about,
        ("Triple", "Call", "Returned", "Output", "Origin"),
        rows,
        "Output",
        "Origin",
    )


def _tasks_page(section: IpoSection, tasks: Sequence[IpoTask]) -> str:
    rows = [
        (
            linked(task.id, f"{section.unit_address(task.problem)}#tasks"),
            task.kind,
            task.split,
            shortcut(task),
            value(task.answer),
            section.record(section.evidence.units[task.problem]),
        )
        for task in tasks
    ]
    about = (
        "A task is trivial if a constant or a copy would solve it. The prompts are in ",
        _raw(section, TASKS),
        ".",
    )
    return _browsing_page(
        section,
        "tasks",
        about,
        ("Task", "Kind", "Split", "Trivial", "An answer"),
        rows,
        "Kind",
        "Split",
        "Trivial",
    )


def _rejections_page(section: IpoSection, found: Mapping[str, Extraction]) -> str:
    rows = [
        (
            section.unit(name),
            item.reason,
            item.origin,
            value(item.input),
            value(item.detail),
            section.record(section.evidence.units[name]),
        )
        for name, one in found.items()
        for item in one.rejections
    ]
    about = "Every call that gave no triple. One assert can make several calls."
    return _browsing_page(
        section,
        "rejections",
        about,
        ("Problem", "Reason", "Origin", "Input", "Detail"),
        rows,
        "Reason",
        "Origin",
    )


def _answers(section: IpoSection, summary: IpoSummary, tasks: Mapping[str, IpoTask]) -> Content:
    rows: list[Row] = []
    for unit, entry in section.evidence.units.items():
        if isinstance(answer := entry.result, Answer) and answer.task is not None:
            answer_page(section, entry, answer, tasks[answer.task])
            rows.append(
                (section.unit(unit), answer.task, answer.kind, grade(answer.grade), section.record(entry))
            )
    if not rows:
        return None
    refused = Counter(answer.kind for answer in answers(section.evidence) if answer.grade in REFUSALS)
    scores: list[tuple[str, int, Cell, int, int, int, str]] = [
        (
            kind,
            one.asked,
            linked(one.correct, rows_where("answers", Kind=kind, Grade="correct")),
            one.malformed,
            refused[kind],
            one.timeouts or 0,
            rate(one.correct, one.asked),
        )
        for kind, one in summary.accuracy.items()
    ]
    return (
        heading("The model's accuracy", "accuracy"),
        table(("Kind", "Asked", "Correct", "Malformed", "Refused", "Timed out", "Rate"), scores),
        section.listing(
            "Answers", "answers", ("Answer", "Task", "Kind", "Grade", "Record"), rows, ("Kind", "Grade")
        ),
    )
