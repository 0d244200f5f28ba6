"""Find out, before anything runs, whether this machine has what the runners need."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.locations import cache_folder
from benchseal_runners.api import Check, Download, Runner
from benchseal_runners.host.disk import WRITABLE_CACHE, has_room, nearest_existing, require_writable
from benchseal_runners.settings import Settings

SPARE_MEGABYTES = 500
"""For the run itself and the builds of its tasks. It is more than one task's quota, as is the next."""
SPARE_FILES = 25_000


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    ok: bool
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        text = f"{self.subject}: {self.detail}\n{self.fix}".rstrip()
        return ("ok       " if self.ok else "MISSING  ") + text.replace("\n", "\n         ")


def diagnose(checks: Iterable[Check]) -> list[Diagnosis]:
    """Run the checks. One that several runners share, by its subject, runs once."""
    found: dict[str, Diagnosis] = {}
    for check in checks:
        if check.subject in found:
            continue
        try:
            found[check.subject] = Diagnosis(check.subject, True, check.probe())
        except Exception as error:
            if (known := explain(error)) is None:
                raise
            found[check.subject] = Diagnosis(check.subject, False, known.cause, known.next_step)
    return list(found.values())


def pending_downloads(runners: Sequence[Runner]) -> list[Download]:
    return list(dict.fromkeys(download for runner in runners for download in runner.downloads()))


def _free_disk(folder: Path, megabytes: int, otherwise: str) -> str:
    free = shutil.disk_usage(nearest_existing(folder)).free // 10**6
    if free < megabytes:
        raise CannotProceed(
            f"{folder} has {free:,} MB free, and about {megabytes:,} MB are needed.",
            f"Free some space there, or {otherwise}.",
        )
    if not has_room(folder, 0, SPARE_FILES):
        raise CannotProceed(
            f"{folder} has fewer than the {SPARE_FILES:,} free inodes that are needed.",
            f"Delete some files there, or {otherwise}.",
        )
    return f"{free / 1000:.0f} GB free at {folder}"


def disk_checks(runners: Sequence[Runner], out: Path) -> list[Check]:
    def cache_disk() -> str:
        downloads = pending_downloads(runners)
        if downloads or any(runner.settings.layers for runner in runners):
            require_writable(cache_folder(), WRITABLE_CACHE)
        needed = SPARE_MEGABYTES + sum(download.disk_megabytes for download in downloads)
        return _free_disk(cache_folder(), needed, "set BENCHSEAL_CACHE to a folder on another disk")

    return [
        Check("disk for the cache", cache_disk),
        Check(
            "disk for the run", partial(_free_disk, out, SPARE_MEGABYTES, "work in a folder on another disk")
        ),
    ]


def _cluster(settings: Settings) -> str:
    from benchseal_runners.engine.dask_client import describe_cluster

    return describe_cluster(settings)


def _run_folder(out: Path) -> str:
    require_writable(out, "Make it writable, or choose another --out.")
    return f"{out} can be written"


def all_checks(runners: Sequence[Runner], out: Path) -> list[Check]:
    checks = [check for runner in runners for check in runner.checks()]
    if runners and (settings := runners[0].settings).dask.scheduler:
        checks.append(Check("Dask", partial(_cluster, settings)))
    return [*checks, *disk_checks(runners, out), Check("run folder", partial(_run_folder, out))]


def require_ready(checks: Iterable[Check]) -> None:
    if missing := [diagnosis for diagnosis in diagnose(checks) if not diagnosis.ok]:
        raise CannotProceed("\n".join(["Nothing was run, because of this:", *map(str, missing)]))


def say_downloads(runners: Sequence[Runner]) -> None:
    if downloads := pending_downloads(runners):
        say(f"To download, about {sum(item.megabytes for item in downloads):,} MB, into {cache_folder()}:")
        for item in downloads:
            say(f"  {item.megabytes:>6,} MB  {item.what}")
