"""Run one script once, and find what it wrote. A file that an earlier run left behind never counts."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchseal.analysis.blocks import some
from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.protocols.course import Artifact, Attempt, CourseLesson
from benchseal.protocols.mnist.records import Metrics
from benchseal_runners.course.cells import Row
from benchseal_runners.course.metrics import last_rows, new_rows, read_metrics, recorded
from benchseal_runners.course.printed import PrintedMetrics
from benchseal_runners.course.templates import fill, fill_glob, matching
from benchseal_runners.host.children import Children, Ended

LAUNCHER = Path(__file__).with_name("launcher")
REMARK = "benchseal: "
"""Begins each line that is added to a script's log."""

Stamp = tuple[int, int, int]


class _LauncherReport(msgspec.Struct):
    """What the launcher says of one process."""

    python: str | None = None
    torch: str | None = None
    gpu: str | None = None
    peak_cuda_bytes: int | None = None


@dataclass(frozen=True)
class Launch:
    """One lesson with one seed."""

    lesson: CourseLesson
    folder: Path
    """Where it starts. Its globs start there too."""
    values: Mapping[str, str]

    @property
    def command(self) -> list[str]:
        return [fill(word, self.values) for word in self.lesson.command]

    @property
    def outputs(self) -> tuple[str, ...]:
        return *self.lesson.artifacts, *filter(None, [self.lesson.metrics_file])

    @property
    def labels(self) -> dict[str, str]:
        """For each metric that it prints, the text that the value follows."""
        return {name: rule.printed for name, rule in self.lesson.metric_rules.items() if rule.printed}

    @property
    def in_file(self) -> list[str]:
        """The other required metrics."""
        return [name for name in self.lesson.metrics if name not in self.labels]

    def files(self, template: str | None) -> list[Path]:
        return matching(self.folder, fill_glob(template, self.values)) if template else []

    def shown(self, path: Path) -> str:
        out = Path(self.values["out"])
        return (
            f"{{out}}/{path.relative_to(out)}"
            if path.is_relative_to(out)
            else os.path.relpath(path, self.folder)
        )


def stamp(path: Path) -> Stamp:
    """Give a file's inode, size and time. Any write changes them, even one of the same bytes."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def attempt(launch: Launch, children: Children, environment: Mapping[str, str]) -> tuple[Attempt, str]:
    """Run a script once, and return what it wrote with its log."""
    before = {path: stamp(path) for template in launch.outputs for path in launch.files(template)}
    old_rows = {}
    for path in launch.files(launch.lesson.metrics_file):
        with suppress(CannotProceed):
            old_rows[path] = read_metrics(path, launch.in_file)
    printed = PrintedMetrics(launch.labels)
    ended, report = _run(launch, children, environment, printed.feed)

    def written(template: str | None) -> list[Path]:
        return [path for path in launch.files(template) if before.get(path) != stamp(path)]

    artifacts = {
        template: {
            launch.shown(path): Artifact(file_sha256(path), path.stat().st_size) for path in written(template)
        }
        for template in launch.lesson.artifacts
    }
    rows, remarks = _file_rows(launch, written(launch.lesson.metrics_file), old_rows)
    printed_rows, printed_remarks = recorded(printed.rows(), launch.labels, "its output")
    remarks += printed_remarks
    done = Attempt(
        ended.exit_code, last_rows(rows + printed_rows), artifacts, **msgspec.structs.asdict(report)
    )
    return done, ended.log + "".join(f"\n{REMARK}{remark}\n" for remark in remarks)


def _file_rows(
    launch: Launch, files: Iterable[Path], old: Mapping[Path, list[Row]]
) -> tuple[list[Metrics], list[str]]:
    """Read the metrics files. If one cannot be read, no other's earlier values stand in for it."""
    rows: list[Metrics] = []
    remarks: list[str] = []
    for path in files:
        try:
            added = new_rows(old.get(path, []), read_metrics(path, launch.in_file))
        except CannotProceed as error:
            return [], [error.cause]
        numbers, own_remarks = recorded(added, launch.in_file, launch.shown(path))
        # A metric that is to be printed comes from the output alone.
        rows += ({name: row[name] for name in row if name not in launch.labels} for row in numbers)
        remarks += own_remarks
    found = dict.fromkeys(name for row in rows for name in row)
    absent = [name for name in launch.in_file if name not in found]
    if absent and found:
        remarks.append(f"its metrics file has no {', '.join(absent)}, but it has {some(list(found))}")
    return rows, remarks


def _run(
    launch: Launch, children: Children, environment: Mapping[str, str], watch: Callable[[bytes], None]
) -> tuple[Ended, _LauncherReport]:
    search_path = os.pathsep.join(filter(None, [str(LAUNCHER), environment.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory(prefix="benchseal-launcher-") as folder:
        added = {"PYTHONPATH": search_path, "BENCHSEAL_REPORTS": folder, "PWD": str(launch.folder)}
        try:
            ended = children.run(
                launch.command,
                timeout=launch.lesson.timeout,
                cwd=launch.folder,
                env={**environment, **added},
                watch=watch,
            )
        except (FileNotFoundError, PermissionError) as error:
            # One lesson's mistake must not hold up hundreds of others. A shell would answer the same.
            ended = Ended(127, f"benchseal: {launch.command[0]} cannot be started: {error.strerror}\n")
        reports = [_LauncherReport()]
        for path in Path(folder).iterdir():
            # A process that was killed may have left half a report.
            with suppress(msgspec.DecodeError):
                reports.append(msgspec.json.decode(path.read_bytes(), type=_LauncherReport))
    return ended, max(reports, key=lambda one: (one.peak_cuda_bytes or 0, one.torch or "", one.python or ""))
