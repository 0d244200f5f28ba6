"""A sweep's runs: their order, their names and folders, and the checks before the first one starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.run_folder import RUN
from benchseal_runners.api import Runner
from benchseal_runners.engine.pipeline import chosen_runners, is_finished, with_prerequisites
from benchseal_runners.engine.readiness import Diagnosis, all_checks, diagnose, say_downloads
from benchseal_runners.engine.run_writer import has_results
from benchseal_runners.registry import kinds
from benchseal_runners.settings import Settings

RUNS = "runs"
BUNDLES = "bundles"


@dataclass(frozen=True)
class SweepRun:
    """One repeat of one configuration."""

    configuration: str
    repeat: int
    settings: Settings
    out: Path
    """The sweep's folder."""

    @property
    def name(self) -> str:
        return (
            f"{self.configuration} #{self.repeat}" if self.settings.sweep.repeats > 1 else self.configuration
        )

    @property
    def folder(self) -> Path:
        """It has the number even without repeats, so that a resumed sweep can add some."""
        return self.out / RUNS / f"{self.configuration}-{self.repeat}"

    @property
    def bundle(self) -> Path:
        return self.out / BUNDLES / f"{self.folder.name}.zip"

    def runners(self, names: Sequence[str]) -> list[Runner]:
        """Make these runners for this run. No names means those that a sweep runs by default."""
        usual = [name for name, kind in kinds().items() if kind.in_sweep]
        return chosen_runners(self.settings.named(self.name), names or usual)


def sweep_runs(configurations: Mapping[str, Settings], out: Path) -> list[SweepRun]:
    """List every run. All configurations go once before any goes again, so a short night has them all."""
    runs = [
        SweepRun(name, repeat, _for_repeat(settings, repeat), out)
        for name, settings in configurations.items()
        for repeat in range(1, settings.sweep.repeats + 1)
    ]
    return sorted(runs, key=lambda run: run.repeat)


def _for_repeat(settings: Settings, repeat: int) -> Settings:
    return replace(
        settings, runners={name: table.for_repeat(repeat) for name, table in settings.runners.items()}
    )


def refuse_to_overwrite(out: Path, runs: Sequence[SweepRun], *, resume: bool) -> None:
    """Raise `CannotProceed` if the sweep would replace anything but its own derived files."""
    if not any(out.glob(f"{RUNS}/*/{RUN}")):
        for name in (RUN, BUNDLES, "bundle.zip", "signer.pub", "site"):
            if (out / name).exists():
                raise CannotProceed(
                    f"{out / name} exists, and is no part of a sweep.", "Choose another --out."
                )
    if not resume and any(has_results(run.folder, name) for run in runs for name in kinds()):
        raise CannotProceed(
            f"{out} already holds results, which are never overwritten.",
            "Add --resume to continue the sweep, or choose another --out.",
        )


def _has_work(run: SweepRun, runner: Runner) -> bool:
    try:
        return not is_finished(run.folder, runner)
    except BenchsealError:
        return False  # A damaged run fails in its turn, and the others go on.


def check_all(runs: Sequence[SweepRun], names: Sequence[str]) -> None:
    """Check each configuration that has work left, and raise one `CannotProceed` with all that is missing."""
    missing: dict[Diagnosis, list[str]] = {}
    checked: dict[str, list[Runner]] = {}
    for run in runs:
        if run.configuration in checked:
            continue
        asked = [runner for runner in run.runners(names) if _has_work(run, runner)]
        if not asked:
            continue
        left_out = {runner: why for runner in asked if (why := runner.left_out())}
        active = with_prerequisites([runner for runner in asked if runner not in left_out])
        found = [Diagnosis(runner.name, False, why.cause, why.next_step) for runner, why in left_out.items()]
        found += diagnose(all_checks(active, run.out))
        for diagnosis in found:
            if not diagnosis.ok:
                missing.setdefault(diagnosis, []).append(run.configuration)
        checked[run.configuration] = active
    if missing:
        lines = (f"In {', '.join(where)}:\n{diagnosis}" for diagnosis, where in missing.items())
        raise CannotProceed("\n".join(["Nothing was run, because of this:", *lines]))
    say_downloads([runner for active in checked.values() for runner in active])
