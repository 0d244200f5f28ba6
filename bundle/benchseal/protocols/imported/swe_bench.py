"""SWE-bench: the summary `MODEL.RUN.json`, and a `report.json` for each instance that was tested."""

import glob
import re
from collections.abc import Iterator, Mapping
from typing import Any

from benchseal.errors import BadEvidence
from benchseal.format.records import Count
from benchseal.protocols.imported.format import FileKind, Format, Grade, Transcript, alone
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
    Reason,
    Results,
    Sample,
    Task,
    as_text,
    judge,
)

REPORT = "report.json"
PATCH = "patch.diff"
SCHEMA_VERSION = 2


class Summary(Shape, frozen=True):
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


def _summary(originals: Originals) -> tuple[str, Summary | _IdLists | None]:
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
    return files[0], shaped(value, Summary, files[0])


class Run:
    """A summary, and whether each instance that has a report passed."""

    def __init__(self, summary: Summary, passed: dict[str, bool]) -> None:
        self.summary = summary
        self._untested = {*summary.incomplete_ids, *summary.empty_patch_ids, *summary.error_ids}
        instances = {*self._untested, *summary.completed_ids}
        self._lists_all = len(instances) >= summary.total_instances
        if self._lists_all:
            # Runs with the same id share a folder, so it can hold reports on other instances.
            passed = {instance: value for instance, value in passed.items() if instance in instances}
        self.passed = passed
        self._gap = None
        if instances - self._untested - passed.keys():
            self._gap = SAMPLES_MISSING if passed else NO_SAMPLES

    def completed(self) -> int:
        """A broken report counts as completed, and as an error too."""
        broken = set(self.summary.completed_ids).intersection(self.summary.error_ids)
        return len(broken | self.passed.keys())

    def doubt(self) -> Reason | None:
        """Without the lists of ids, only their number shows that these are the summary's reports."""
        is_known = self._lists_all or self.summary.completed_instances == len(self.passed)
        return None if is_known else "no-ids"

    def not_tried(self) -> set[str]:
        return set(self.summary.incomplete_ids) - self.passed.keys()

    def is_subset(self) -> bool:
        submitted = self.summary.submitted_instances
        return bool(self.not_tried()) or (submitted is not None and submitted < self.summary.total_instances)

    def numbers(self) -> list[Number]:
        summary, gap = self.summary, self._gap
        resolved = sum(self.passed.values())
        counts = {
            "resolved_instances": (summary.resolved_instances, resolved),
            "unresolved_instances": (summary.unresolved_instances, len(self.passed) - resolved),
            "completed_instances": (summary.completed_instances, self.completed()),
        }
        numbers = [
            judge(
                name,
                stated,
                None if gap is NO_SAMPLES else recomputed,
                gap=gap,
                doubt=self.doubt(),
                samples=len(self.passed),
                score="resolved" if name == "resolved_instances" else None,
            )
            for name, (stated, recomputed) in counts.items()
            if stated is not None
        ]
        for name in ("submitted_instances", "total_instances"):
            if getattr(summary, name) is not None:
                numbers.append(
                    judge(name, getattr(summary, name), None, gap=Gap("declared", "not-recomputable"))
                )
        if gap is not NO_SAMPLES:
            rate = resolved / max(summary.total_instances, 1)
            numbers.insert(1, judge("resolved_rate", None, rate, gap=gap, samples=summary.total_instances))
        return numbers

    def task(self) -> Task:
        """An error or an empty patch is unresolved. An instance that was never tried has no score."""
        planned = self.summary.total_instances
        if self._gap is NO_SAMPLES:
            return _task({}, planned, complete=False)
        verdicts = dict.fromkeys(self._untested, False) | self.passed | dict.fromkeys(self.not_tried())
        return _task(verdicts, planned, complete=self._gap is None)


def _sample(id: str, passed: bool | None) -> Sample:
    if passed is None:
        return Sample(as_text(id), None, {}, "not-tried")
    return Sample(as_text(id), None, {"resolved": float(passed)})


def _task(verdicts: Mapping[str, bool | None], planned: int | None, *, complete: bool) -> Task:
    samples = [_sample(id, verdicts[id]) for id in sorted(verdicts)]
    has_scores = any(sample.scores for sample in samples)
    return Task("", samples, ("resolved",) if has_scores else (), planned, complete)


def read(originals: Originals, counting: type[Run] = Run) -> list[Results]:
    source, summary = _summary(originals)
    passed = {}
    flagged = 0
    for instance, report in _reports(originals):
        passed[instance] = report.passed
        flagged += report.resolved
    resolved = sum(passed.values())
    if isinstance(summary, Summary):
        run = counting(summary, passed)
        task, numbers, is_subset = run.task(), run.numbers(), run.is_subset()
    else:
        # Errors and empty patches leave no report, so nothing here says what a rate should divide by.
        stated = len(set(summary.resolved)) if summary else None
        gap = None if passed else NO_SAMPLES
        if summary and passed and not set(summary.resolved) <= set(passed):
            gap = SAMPLES_MISSING
        count = resolved if passed else None
        numbers = [judge("resolved_instances", stated, count, gap=gap, samples=len(passed), score="resolved")]
        task, is_subset = _task(passed, None, complete=gap is None), True
    if flagged != resolved:
        numbers.append(
            judge("reports_marked_resolved", flagged, resolved, samples=len(passed), score="resolved")
        )
    folders = {name.split("/")[-3] for name in originals.names if name.count("/") >= 2}
    model = folders.pop() if len(folders) == 1 else None
    if model is None and isinstance(summary, Summary):
        model = source.removesuffix(".json").rpartition(".")[0]
    model = model.replace("__", "/") if model else None
    return [Results(source, [task], numbers, model=model, is_subset=is_subset)]


def _grades(report: _Report) -> Iterator[Grade]:
    status = report.tests_status
    if status is None:
        yield Grade("the tests", False, explanation="None ran.")
        return
    for kind, tests in (("FAIL_TO_PASS", status.fail_to_pass), ("PASS_TO_PASS", status.pass_to_pass)):
        outcome = f"{len(tests.success)} passed, {len(tests.failure)} failed"
        explanation = as_text("\n".join((outcome, *tests.failure)))
        yield Grade(f"the {kind} tests", not tests.failure, explanation=explanation)


def transcripts(originals: Originals) -> Iterator[Transcript]:
    _, summary = _summary(originals)
    causes: dict[str, str] = {}
    if isinstance(summary, Summary):
        causes |= dict.fromkeys(summary.incomplete_ids, "No prediction was submitted.")
        causes |= dict.fromkeys(summary.empty_patch_ids, "The patch was empty.")
        causes |= dict.fromkeys(summary.error_ids, "Its evaluation ended with an error.")
    grades = {instance: list(_grades(report)) for instance, report in _reports(originals)}
    patches = {name.split("/")[-2]: name for name in originals.names if name.endswith(f"/{PATCH}")}
    for instance in sorted({*causes, *grades}):
        patch = patches.get(instance)
        yield Transcript(
            "",
            as_text(instance),
            grades=grades.get(instance, ()),
            error=causes.get(instance, ""),
            texts=[("The model's patch", excerpt(originals, patch))] if patch else [],
        )


def _logs(summary: str) -> Iterator[str]:
    """Where SWE-bench writes the reports of `MODEL.RUN.json`. Both names can hold dots."""
    name = summary.removesuffix(".json")
    for dot in re.finditer(r"\.", name):
        folder = glob.escape(f"logs/run_evaluation/{name[dot.end() :]}/{name[: dot.start()]}")
        yield from (f"{folder}/*/{file}" for file in (REPORT, PATCH))


_IN_LOGS = r"run_evaluation/[^/]+/(?P<name>[^/]+/[^/]+/{})"
_ELSEWHERE = r"(?P<name>[^/]+/{})"
FORMAT = Format(
    "SWE-bench",
    (
        FileKind(_IN_LOGS.format(REPORT)),
        FileKind(_ELSEWHERE.format(REPORT), text=rb'"resolved"|\A\s*\Z'),
        FileKind(r"(?P<name>[^/]+)", keys=("total_instances",), brings=_logs),
        FileKind(r"(?P<name>[^/]+)", keys=("resolved", "no_generation"), brings=alone),
        FileKind(r"(?P<name>[^/]+)", keys=("resolved", "no_logs"), brings=alone),
        *(FileKind(place.format(PATCH), is_beside=True) for place in (_IN_LOGS, _ELSEWHERE)),
    ),
    read,
    transcripts,
    for_display=(PATCH,),
)
