"""SWE-bench: the summary `MODEL.RUN.json`, and a `report.json` for each instance that was tested."""

from collections.abc import Iterator
from typing import Any

from benchseal.errors import BadEvidence
from benchseal.format.records import Count
from benchseal.protocols.imported.originals import (
    NotJson,
    Originals,
    Shape,
    excerpt,
    read_json,
    shaped,
    unknown_shape,
)
from benchseal.protocols.imported.results import (
    NO_SAMPLES,
    SAMPLES_MISSING,
    Gap,
    Number,
    Results,
    Sample,
    Task,
    Text,
    as_text,
    judge,
)

REPORT = "report.json"
FOR_DISPLAY = {"patch.diff": "Output: the patch"}
"""Files beside a report on which no number rests."""
SCHEMA_VERSION = 2


class _Summary(Shape, frozen=True):
    total_instances: Count
    resolved_instances: Count
    submitted_instances: Count | None = None
    completed_instances: Count | None = None
    unresolved_instances: Count | None = None
    completed_ids: tuple[str, ...] = ()
    incomplete_ids: tuple[str, ...] = ()
    empty_patch_ids: tuple[str, ...] = ()
    error_ids: tuple[str, ...] = ()
    resolved_ids: tuple[str, ...] = ()


class _IdLists(Shape, frozen=True):
    """The `results.json` of an entry in SWE-bench/experiments."""

    resolved: tuple[str, ...]


class _Tests(Shape, frozen=True):
    success: tuple[str, ...]
    failure: tuple[str, ...]


class _Status(Shape, frozen=True, rename="upper"):
    fail_to_pass: _Tests
    pass_to_pass: _Tests


class _Report(Shape, frozen=True):
    resolved: bool
    tests_status: _Status | None = None

    @property
    def passed(self) -> bool:
        status = self.tests_status
        return status is not None and not status.fail_to_pass.failure and not status.pass_to_pass.failure


def _reports(originals: Originals) -> Iterator[tuple[str, _Report]]:
    files: dict[str, str] = {}
    for name in sorted(originals.names):
        if not name.endswith(f"/{REPORT}"):
            continue
        try:
            value = read_json(originals, name)
        except NotJson:
            continue  # SWE-bench too counts an empty or broken report as an error.
        for instance, report in shaped(value, dict[str, _Report], name).items():
            if instance in files:
                raise BadEvidence(
                    f"{files[instance]} and {name} are reports on the same instance.",
                    "Import one run at a time, by its summary file MODEL.RUN.json.",
                )
            files[instance] = name
            yield instance, report


def _summary(originals: Originals) -> tuple[str, _Summary | _IdLists | None]:
    files = sorted(name for name in originals.names if "/" not in name)
    if not files:
        return "SWE-bench's reports", None
    if len(files) > 1:
        raise BadEvidence(f"{files[0]} and {files[1]} are summaries of two runs.", "Import one at a time.")
    value = shaped(read_json(originals, files[0]), dict[str, Any], files[0])
    if "total_instances" not in value:
        return files[0], shaped(value, _IdLists, files[0])
    version = value.get("schema_version", SCHEMA_VERSION)
    if version != SCHEMA_VERSION:
        cause = f"it is a SWE-bench summary of schema version {version!r:.20}, and {SCHEMA_VERSION} is known"
        raise unknown_shape(files[0], cause)
    return files[0], shaped(value, _Summary, files[0])


def _with_summary(summary: _Summary, passed: dict[str, bool]) -> tuple[Task, list[Number]]:
    untested = {*summary.incomplete_ids, *summary.empty_patch_ids, *summary.error_ids}
    instances = {*untested, *summary.completed_ids}
    if len(instances) >= summary.total_instances:
        # Runs with the same id share a folder, so it can hold reports on other instances.
        passed = {instance: value for instance, value in passed.items() if instance in instances}
    missing = instances - untested - set(passed)
    gap = None
    if missing:
        gap = SAMPLES_MISSING if passed else NO_SAMPLES
    resolved = sum(passed.values())
    counts = {
        "resolved_instances": (summary.resolved_instances, resolved),
        "unresolved_instances": (summary.unresolved_instances, len(passed) - resolved),
        "completed_instances": (summary.completed_instances, len(passed)),
    }
    numbers = [
        judge(
            name,
            stated,
            None if gap is NO_SAMPLES else recomputed,
            gap=gap,
            samples=len(passed),
            score="resolved" if name == "resolved_instances" else None,
        )
        for name, (stated, recomputed) in counts.items()
        if stated is not None
    ]
    for name in ("submitted_instances", "total_instances"):
        if getattr(summary, name) is not None:
            numbers.append(judge(name, getattr(summary, name), None, gap=Gap("declared", "not-recomputable")))
    if gap is NO_SAMPLES:
        return Task("", [], (), summary.total_instances, complete=False), numbers
    rate = resolved / max(summary.total_instances, 1)
    numbers.insert(1, judge("resolved_rate", None, rate, gap=gap, samples=summary.total_instances))
    verdicts = dict.fromkeys(untested, False) | passed
    return _task(verdicts, summary.total_instances, complete=gap is None), numbers


def _task(verdicts: dict[str, bool], planned: int | None, *, complete: bool) -> Task:
    samples = [Sample(as_text(id), None, {"resolved": float(verdicts[id])}) for id in sorted(verdicts)]
    return Task("", samples, ("resolved",) if samples else (), planned, complete)


def read(originals: Originals) -> list[Results]:
    source, summary = _summary(originals)
    passed = {}
    flagged = 0
    for instance, report in _reports(originals):
        passed[instance] = report.passed
        flagged += report.resolved
    resolved = sum(passed.values())
    if isinstance(summary, _Summary):
        task, numbers = _with_summary(summary, passed)
    else:
        # Errors and empty patches leave no report, so nothing here says what a rate should divide by.
        stated = len(set(summary.resolved)) if summary else None
        gap = None if passed else NO_SAMPLES
        if summary and passed and not set(summary.resolved) <= set(passed):
            gap = SAMPLES_MISSING
        count = resolved if passed else None
        numbers = [judge("resolved_instances", stated, count, gap=gap, samples=len(passed), score="resolved")]
        task = _task(passed, None, complete=gap is None)
    if flagged != resolved:
        numbers.append(
            judge("reports_marked_resolved", flagged, resolved, samples=len(passed), score="resolved")
        )
    folders = {name.split("/")[-3] for name in originals.names if name.count("/") >= 2}
    model = folders.pop() if len(folders) == 1 else None
    if model is None and isinstance(summary, _Summary):
        model = source.removesuffix(".json").rpartition(".")[0]
    model = model.replace("__", "/") if model else None
    return [Results(source, [task], numbers, model=model, is_subset=task.planned is None)]


def texts(originals: Originals) -> Iterator[Text]:
    _, summary = _summary(originals)
    if isinstance(summary, _Summary):
        untested = {
            "No prediction was submitted.": summary.incomplete_ids,
            "The patch was empty.": summary.empty_patch_ids,
            "Its evaluation ended with an error.": summary.error_ids,
        }
        for cause, instances in untested.items():
            yield from (Text("", as_text(instance), "The summary says", cause) for instance in instances)
    for name in sorted(originals.names):
        *folders, file = name.split("/")
        if folders and file in FOR_DISPLAY:
            yield Text("", folders[-1], FOR_DISPLAY[file], excerpt(originals, name))
    for instance, report in _reports(originals):
        if report.tests_status:
            status = report.tests_status
            for kind, tests in (("FAIL_TO_PASS", status.fail_to_pass), ("PASS_TO_PASS", status.pass_to_pass)):
                outcome = f"{len(tests.success)} passed, {len(tests.failure)} failed"
                yield Text(
                    "", as_text(instance), f"Tests: {kind}", as_text("\n".join((outcome, *tests.failure)))
                )
