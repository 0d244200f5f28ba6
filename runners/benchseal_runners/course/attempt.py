"""Run one script once, and find what it wrote. A file that an earlier run left behind never counts."""

import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.text import some
from benchseal.protocols.course import Artifact, Attempt, Software
from benchseal.protocols.mnist.records import Metrics
from benchseal_runners.course.attached import Attached, attached
from benchseal_runners.course.cells import Row
from benchseal_runners.course.launch import Launch
from benchseal_runners.course.metrics import last_rows, read_metrics, recorded
from benchseal_runners.course.own_rows import (
    MetricsFile,
    in_number_order,
    without_earlier,
    without_last_value,
)
from benchseal_runners.course.printed import PrintedMetrics
from benchseal_runners.course.software import software_on
from benchseal_runners.host.children import Children, Ended

LAUNCHER = Path(__file__).with_name("launcher")
REMARK = "benchseal: "
"""Begins each line that is added to a script's log."""


class _LauncherReport(msgspec.Struct):
    """What the launcher says of one process."""

    python: str | None = None
    torch: str | None = None
    gpu: str | None = None
    peak_cuda_bytes: int | None = None
    path: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Ran:
    ended: Ended
    reports: list[_LauncherReport]
    uses: dict[Path, str]
    """For the earlier metrics files that it touched, whether it first `kept` or `discarded` their rows."""


@dataclass(frozen=True)
class Tried:
    attempt: Attempt
    log: str
    remarks: list[str]
    """What benchseal has to say of its metrics."""
    attached: Attached


def artifact(path: Path) -> Artifact:
    return Artifact(file_sha256(path), path.stat().st_size)


def _stamp(path: Path) -> tuple[int, int, int]:
    """Give a file's inode, size and time. Any write changes them, even of the same bytes; a move does not."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def attempt(
    launch: Launch, children: Children, environment: Mapping[str, str], watch: Callable[[bytes], None]
) -> Tried:
    """Run a script once. `watch` sees its output as it comes. One that is interrupted gets no verdict."""
    lesson = launch.lesson
    templates = (*launch.outputs, *lesson.attachments)
    before = {_stamp(path) for template in templates for path in launch.files(template)}
    earlier = {}
    for path in launch.files(lesson.metrics_file):
        with suppress(CannotProceed):
            earlier[path] = read_metrics(path, launch.in_file)
    printed = PrintedMetrics(launch.labels)

    def take(chunk: bytes) -> None:
        watch(chunk)
        printed.feed(chunk)

    ran = _run(launch, launch.command, children, environment, take, list(earlier))
    if ran.ended.was_interrupted:
        raise CannotProceed(f"{launch.values['script']} was interrupted. Its log and files are kept.")
    written = {
        path for template in templates for path in launch.files(template) if _stamp(path) not in before
    }
    artifacts = {
        template: {launch.shown(path): artifact(path) for path in launch.files(template) if path in written}
        for template in lesson.artifacts
    }
    rows, remarks = _file_rows(
        launch, written.intersection(launch.files(lesson.metrics_file)), earlier, ran.uses
    )
    printed_rows, printed_remarks = recorded(printed.rows(), launch.labels, "its output")
    remarks += printed_remarks
    if ran.ended.killed_daemons:
        remarks.append(
            f"a process that it started still ran {lesson.grace} s after it ended, and may have been writing;"
            " wait for it or stop it in the script, or raise grace"
        )
    main = max(
        [_LauncherReport(), *ran.reports],
        key=lambda report: (report.peak_cuda_bytes or 0, report.torch or "", len(report.modules)),
    )
    done = Attempt(
        exit_code=ran.ended.exit_code,
        epochs=last_rows(rows + printed_rows),
        artifacts=artifacts,
        python=main.python,
        torch=main.torch,
        gpu=main.gpu,
        peak_cuda_bytes=main.peak_cuda_bytes,
        software=_software(main, ran.reports) or _interpreters_software(launch, children, environment),
        killed_background=ran.ended.killed_daemons,
    )
    return Tried(done, ran.ended.log, remarks, attached(launch, written))


def _software(main: _LauncherReport, reports: Iterable[_LauncherReport]) -> Software | None:
    if not main.path:
        return None
    return software_on(main.path, {module for report in reports for module in report.modules})


def _interpreters_software(
    launch: Launch, children: Children, environment: Mapping[str, str]
) -> Software | None:
    """For a script that reported nothing, as under `python -I`. It may have imported any package."""
    if "{python}" not in "".join(launch.lesson.command):
        return None
    reports = _run(
        launch, [launch.values["python"], "-c", ""], children, environment, lambda _: None, ()
    ).reports
    software = _software(reports[0], reports) if reports else None
    return software and msgspec.structs.replace(software, imported=tuple(software.packages))


def _file_rows(
    launch: Launch, paths: Collection[Path], earlier: Mapping[Path, list[Row]], uses: Mapping[Path, str]
) -> tuple[list[Metrics], list[str]]:
    """Read the metrics files. If one cannot be read, no other's earlier values stand in for it."""
    files = []
    remarks: list[str] = []
    # Rows that the script read may be in any file that it wrote.
    kept = [row for path, use in uses.items() if use == "kept" for row in earlier[path]]
    for path in in_number_order(paths):
        try:
            rows = read_metrics(path, launch.in_file)
        except CannotProceed as error:
            return [], [error.cause]
        old = earlier.get(path, kept) if uses.get(path) != "discarded" else kept
        numbers, own_remarks = recorded(
            without_earlier(rows, old) if old else rows, launch.in_file, launch.shown(path)
        )
        # A metric that is to be printed comes from the output alone.
        numbers = [{name: row[name] for name in row if name not in launch.labels} for row in numbers]
        files.append(MetricsFile(launch.shown(path), path.stat().st_mtime_ns, numbers))
        remarks += own_remarks
    every = [dict(row) for file in files for row in file.rows]
    for metric, remark in without_last_value(files, launch.in_file):
        every.append({metric: None})
        remarks.append(remark)
    reported = dict.fromkeys(name for row in every for name in row)
    absent = [name for name in launch.in_file if name not in reported]
    if absent and reported:
        remarks.append(f"its metrics file has no {', '.join(absent)}, but it has {some(list(reported))}")
    return every, remarks


def _run(
    launch: Launch,
    command: Sequence[str],
    children: Children,
    environment: Mapping[str, str],
    watch: Callable[[bytes], None],
    earlier: Sequence[Path],
) -> _Ran:
    search_path = os.pathsep.join(filter(None, [str(LAUNCHER), environment.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory(prefix="benchseal-launcher-") as name:
        folder = Path(name)
        if earlier:
            numbers = {os.path.realpath(path): number for number, path in enumerate(earlier)}
            (folder / "earlier").write_text(json.dumps(numbers))
        added = {"PYTHONPATH": search_path, "BENCHSEAL_REPORTS": name, "PWD": str(launch.folder)}
        try:
            ended = children.run(
                command,
                timeout=launch.lesson.timeout,
                cwd=launch.folder,
                env={**environment, **added},
                watch=watch,
                grace_seconds=launch.lesson.grace,
            )
        except (FileNotFoundError, PermissionError) as error:
            # One lesson's mistake must not hold up hundreds of others. A shell would answer the same.
            ended = Ended(127, f"{REMARK}{command[0]} cannot be started: {error.strerror}\n")
        reports = []
        for path in folder.glob("*.json"):
            # A process that was killed may have left half a report.
            with suppress(msgspec.DecodeError):
                reports.append(msgspec.json.decode(path.read_bytes(), type=_LauncherReport))
        uses = {earlier[int(path.stem)]: str(path.readlink()) for path in folder.glob("*.use")}
    return _Ran(ended, reports, uses)
