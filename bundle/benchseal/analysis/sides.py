"""A run as one side of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from benchseal.analysis.ranking.records import Trust
from benchseal.analysis.records import Source
from benchseal.analysis.view import AnyView
from benchseal.analysis.views import view_of
from benchseal.format.run_folder import RunnerName
from benchseal.format.text import one_line
from benchseal.verifier.results import Verification
from benchseal.verifier.summaries import Run
from benchseal.wording import meaning_of


@dataclass(frozen=True)
class Side:
    source: Source
    runners: Mapping[RunnerName, AnyView]
    """Those that finished at least one unit."""
    warnings: tuple[str, ...] = ()
    """What a reader must know of its scores."""
    stopped: Mapping[RunnerName, str] = field(default_factory=dict)
    """Why each runner that was started finished no unit."""

    def like(self, view: AnyView) -> AnyView | None:
        """Find this run's results of the same suite, under the same runner's name if there are any."""
        alike = [own for own in self.runners.values() if type(own) is type(view) and own.suite == view.suite]
        return min(alike, key=lambda own: own.evidence.runner != view.evidence.runner, default=None)


def run_name(run: Run) -> str | None:
    """Give the name that a run's publisher gave it, if any."""
    return run.manifest.name if run.manifest else None


def trust_of(found: Verification) -> Trust:
    """Say whether a key that the user gave has sealed this evidence, or another key, or none."""
    if found.trusted:
        return "verified"
    return "untrusted" if found.sealed else "unsealed"


def side_of(found: Verification, name: str | None = None) -> Side:
    """Make a side of checked evidence. A problem in it is an error: nothing is compared with it."""
    run = found.sound_run()
    assert run.manifest
    views = {runner: view_of(outcome) for runner, outcome in run.runners.items()}
    runners = {runner: view for runner, view in views.items() if view and view.evidence.units}
    latest = max(run.processes.values(), key=lambda process: process.started, default=None)
    source = Source(
        name=one_line(name or run_name(run) or str(found.path)),
        trust=trust_of(found),
        created=run.manifest.created,
        repository=latest.repository if latest else None,
    )
    warnings = tuple(
        f"{runner} in {source.name}: {text}"
        for runner, outcome in run.runners.items()
        for text in meaning_of(outcome).warnings()
    )
    warnings += tuple(
        f"{runner} in {source.name} ran {view.concurrency} tasks at once, so its times are not comparable."
        for runner, view in runners.items()
        if view.concurrency > 1
    )
    stopped = {
        runner: outcome.summary.reason or "no reason is on record"
        for runner, outcome in run.runners.items()
        if runner not in runners and outcome.summary.status != "planned"
    }
    return Side(source, runners, warnings, stopped)
