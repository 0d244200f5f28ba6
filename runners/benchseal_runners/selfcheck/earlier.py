"""Passing self-checks of this machine, kept in the cache so that a later run can carry them."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from benchseal.errors import BenchsealError
from benchseal.format.files import FolderFiles
from benchseal.format.run_folder import PLAN, RUN, Carried, Plan, process_path
from benchseal.locations import cache_folder
from benchseal.protocols.selfcheck import PROTOCOLS, SelfcheckEvidence, SelfcheckSpec
from benchseal.verifier.summaries import recompute
from benchseal_runners.host.provenance import this_machine


def _machine_cache() -> Path:
    """One for each machine, since several may share a cache."""
    return cache_folder() / "selfchecks" / this_machine().id


def _was_made_here(evidence: SelfcheckEvidence) -> bool:
    """Say whether this machine did every task, and no Dask worker elsewhere."""
    return {evidence.processes[unit.process].machine for unit in evidence.units.values()} == {this_machine()}


def remember(run: Path, evidence: SelfcheckEvidence) -> None:
    """Keep a passing self-check. One that failed withdraws those that it contradicts."""
    if any(isinstance(event, Carried) for event in evidence.journal) or not _was_made_here(evidence):
        return
    spec = evidence.plan.spec
    failed = [task for task, entry in evidence.units.items() if not entry.result.reference.passed]
    _machine_cache().mkdir(parents=True, exist_ok=True)
    with FileLock(_machine_cache() / "lock"):
        for folder, kept in list(_kept()):
            if any(_same_conditions(kept, spec, task) for task in failed):
                shutil.rmtree(folder)
        if failed:
            return
        # The newest earlier copy stays, since another run may be carrying it at this moment.
        earlier = [folder for folder, kept in _kept() if kept == spec]
        for folder in earlier[1:]:
            shutil.rmtree(folder)
        folder = _machine_cache() / uuid.uuid4().hex[:12]
        shutil.copytree(run / "selfcheck", folder / "selfcheck")
        (folder / "processes").mkdir()
        for name in (*map(process_path, evidence.processes), RUN):
            shutil.copy(run / name, folder / name)


def _kept() -> Iterator[tuple[Path, SelfcheckSpec]]:
    """The newest first."""
    plans = []
    for path in _machine_cache().glob(f"*/selfcheck/{PLAN}"):
        with suppress(OSError, msgspec.DecodeError):
            plan = msgspec.json.decode(path.read_bytes(), type=Plan[SelfcheckSpec])
            if any(plan.protocol == protocol.name for protocol in PROTOCOLS):
                plans.append((path.stat().st_mtime, path.parents[1], plan.spec))
    return (found[1:] for found in sorted(plans, key=lambda found: found[0], reverse=True))


def _same_conditions(kept: SelfcheckSpec, spec: SelfcheckSpec, task: str) -> bool:
    toolchain = next(found for found in spec.toolchains if task.startswith(f"{found.language}/"))
    return (
        kept.corpus.tasks.get(task) == spec.corpus.tasks[task]
        and kept.sandbox == spec.sandbox
        and toolchain in kept.toolchains
    )


def _load_if_passing(folder: Path) -> SelfcheckEvidence | None:
    """A copy that was damaged or cut short is passed over."""
    with suppress(BenchsealError, OSError):
        found = recompute(FolderFiles(folder), sealed=False, only=("selfcheck",)).runners.get("selfcheck")
        if found and found.summary.status == "complete":
            return found.evidence
    return None


def _covers(kept: SelfcheckSpec, spec: SelfcheckSpec) -> bool:
    return spec.linter in (None, kept.linter) and all(
        _same_conditions(kept, spec, task) for task in spec.corpus.tasks
    )


def covering_in(runs: Iterable[Path], spec: SelfcheckSpec) -> SelfcheckEvidence | None:
    """Find the first passing self-check of these tasks or more in some run folders."""
    for run in runs:
        evidence = _load_if_passing(run)
        if evidence and _covers(evidence.plan.spec, spec):
            return evidence
    return None


def covering(spec: SelfcheckSpec) -> SelfcheckEvidence | None:
    """Find the newest passing self-check of these tasks or more, on this machine as it is now."""
    for folder, kept in _kept():
        if _covers(kept, spec) and (evidence := _load_if_passing(folder)) and _was_made_here(evidence):
            return evidence
    return None


def known_milliseconds() -> dict[str, int]:
    """What each task took in this machine's widest passing self-check."""
    widest = max(_kept(), key=lambda found: len(found[1].corpus.tasks), default=None)
    evidence = _load_if_passing(widest[0]) if widest else None
    return {task: entry.duration_ms for task, entry in evidence.units.items()} if evidence else {}
