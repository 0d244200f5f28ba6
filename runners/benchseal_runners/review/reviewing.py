"""Run a verified bundle's links in the order of their cost, and stop at the first that refutes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.format.atomic import write_atomically
from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.records import Record, decode, encode
from benchseal.format.replay import CONVERSATION, Finding, ReplayOutcome
from benchseal.protocols.shared.model import exchanges_in
from benchseal.protocols.shared.model_use import api_ms
from benchseal.verifier.results import Verification
from benchseal.verifier.standing import CONFIRMED_PERCENT, LinkName, answered_units
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.authorship.checking import Options, check_authorship, passed_units
from benchseal_runners.engine.replay import replay, stopped_units
from benchseal_runners.review.plausibility import Oddity, oddities
from benchseal_runners.review.sampling import draw, most_false
from benchseal_runners.settings import Settings

Verdict = Literal["holds", "refuted", "inconclusive"]
OutcomeT = TypeVar("OutcomeT", ReplayOutcome, AuthorshipOutcome)
_Judged = tuple[bool | None, str]
"""Whether a link holds for one unit, or None if that is unknown; and why."""


class Sample(Record, frozen=True):
    runner: str
    of: Literal["passes", "tasks"]
    """Tasks, if none passed."""
    population: int
    units: tuple[str, ...]
    links: tuple[LinkName, ...]
    """Those that apply."""


class LinkResult(Record, frozen=True):
    runner: str
    link: LinkName
    verdict: Verdict
    confirmed: int
    detail: str = ""
    """The first refutation or, failing that, why a task could not be checked."""


class Bound(Record, frozen=True):
    """What one runner's sample shows, over all its links."""

    runner: str
    confirmed: int
    most_false: int


class Review(Record, frozen=True):
    verdict: Verdict
    manifest_sha256: str | None
    seed: str
    is_trusted: bool = False
    """Whether a key that the reviewer gave has sealed the bundle."""
    problems: tuple[str, ...] = ()
    """What `verify` found wrong."""
    oddities: tuple[Oddity, ...] = ()
    samples: tuple[Sample, ...] = ()
    links: tuple[LinkResult, ...] = ()
    bounds: tuple[Bound, ...] = ()
    replay: ReplayOutcome | None = None
    authorship: AuthorshipOutcome | None = None


def sample_of(name: str, outcome: RunnerOutcome, size: int | None, seed: str) -> Sample:
    """Draw from the tasks that earned the score: a model's, if the runner has one."""
    protocol, evidence = outcome.protocol, outcome.evidence
    assert evidence
    units = list(protocol.replayed_units(evidence) if protocol.replayed_units else evidence.units)
    links: list[LinkName] = ["grades"]
    if outcome.model:
        answered = set(map(protocol.replayed_with, answered_units(outcome)))
        units = [unit for unit in units if unit in answered]
        links += ["authorship"] if protocol.answered_in_process else ["conversations", "authorship"]
    passed = passed_units(outcome)
    passes = [unit for unit in units if unit in passed]
    population = passes or units
    drawn = draw(population, size, f"{seed} {name}")
    return Sample(name, "passes" if passes else "tasks", len(population), drawn, tuple(links))


def samples_of(verification: Verification, size: int | None, seed: str) -> tuple[Sample, ...]:
    """A runner on which another rests, as Polyglot does on the self-check, earned no score of its own."""
    outcomes = {
        name: outcome for name, outcome in verification.sound_run().runners.items() if outcome.evidence
    }
    supporting = {name for outcome in outcomes.values() for name in outcome.protocol.rests_on}
    scored = [name for name, outcome in outcomes.items() if outcome.model or name not in supporting]
    return tuple(sample_of(name, outcomes[name], size, seed) for name in scored)


@dataclass(frozen=True)
class Reviewer:
    verification: Verification
    settings: Settings
    weights: str | None
    server: str | None
    seed: str
    samples: tuple[Sample, ...]
    work: Path
    """Holds each finished link, for a resume."""

    @property
    def _units(self) -> Mapping[str, Sequence[str]]:
        return {sample.runner: sample.units for sample in self.samples}

    @property
    def _size(self) -> int:
        return max((len(sample.units) for sample in self.samples), default=0)

    def publishers_ms(self) -> tuple[int, int]:
        """Give how long the publisher's machine took over the sample's tests, and over its replies."""
        outcomes = self.verification.sound_run().runners
        entries = [
            evidence.units[unit]
            for sample in self.samples
            if (evidence := outcomes[sample.runner].evidence)
            for unit in sample.units
        ]
        replies = api_ms(exchanges_in(entries))
        return max(0, sum(entry.duration_ms for entry in entries) - replies), replies

    def oddities(self) -> tuple[Oddity, ...]:
        return tuple(
            oddity for outcome in self.verification.outcomes.values() for oddity in oddities(outcome)
        )

    def review(self) -> Review:
        replayed, no_replay = self._run("replay", ReplayOutcome, self._replay)
        authored, no_authorship = None, "not run, since the result was already refuted"
        if not (replayed and replayed.count("disagreed")):
            authored, no_authorship = self._run("authorship", AuthorshipOutcome, self._authorship)
        links, bounds = [], []
        for sample in self.samples:
            judged = {
                "grades": _replayed(sample, replayed, no_replay, _grade),
                "conversations": _replayed(sample, replayed, no_replay, _conversation),
                "authorship": self._authored(sample, authored, no_authorship),
            }
            links += [_link_result(sample, link, judged[link]) for link in sample.links]
            confirmed = sum(all(judged[link][unit][0] for link in sample.links) for unit in sample.units)
            drawn = len(sample.units)
            bounds.append(
                Bound(sample.runner, confirmed, most_false(sample.population, drawn, drawn - confirmed))
            )
        is_trusted = bool(self.verification.trusted)
        return Review(
            verdict=_verdict(links, is_trusted=is_trusted),
            manifest_sha256=self.verification.manifest_sha256,
            seed=self.seed,
            is_trusted=is_trusted,
            oddities=self.oddities(),
            samples=self.samples,
            links=tuple(links),
            bounds=tuple(bounds),
            replay=replayed,
            authorship=authored,
        )

    def _run(
        self, name: str, kind: type[OutcomeT], check: Callable[[], OutcomeT]
    ) -> tuple[OutcomeT | None, str]:
        """Give a link's outcome, or what it needs. Only one that judged every task is kept for a resume."""
        kept = self.work / f"{name}.json"
        if kept.exists():
            say(f"Keeping the finished {name}.")
            return decode(kept.read_bytes(), kind), ""
        try:
            outcome = check()
        except Exception as error:
            known = explain(error)
            if not isinstance(known, CannotProceed):
                raise
            return None, " ".join(str(known).split())
        if _is_settled(outcome):
            write_atomically(kept, encode(outcome))
        return outcome, ""

    def _replay(self) -> ReplayOutcome:
        units = self._units
        return replay(self.verification, self.settings, list(units), self._size, self.seed, units=units)

    def _authorship(self) -> AuthorshipOutcome:
        models = [outcome.model for outcome in self.verification.outcomes.values() if outcome.model]
        if models and not (self.weights or self.server):
            served = models[0].served
            example = f"{served.hub_id}@{served.revision}" if served else "FOLDER|ID|FILE.gguf"
            raise CannotProceed(f"it needs the model: give --weights {example}, or --server URL")
        options = Options(
            self.weights, self._size, self.seed, resume=True, server=self.server, units=self._units
        )
        return check_authorship(self.verification, options)

    def _authored(
        self, sample: Sample, outcome: AuthorshipOutcome | None, why_not: str
    ) -> dict[str, _Judged]:
        judged: dict[str, _Judged] = dict.fromkeys(sample.units, (None, why_not or "not reached"))
        protocol = self.verification.outcomes[sample.runner].protocol
        for finding in outcome.findings if outcome else ():
            if finding.runner == sample.runner:
                holds = {"consistent": True, "contradicted": False, "inconclusive": None}[finding.verdict]
                judged[protocol.replayed_with(finding.unit)] = holds, finding.detail
        return judged


def _is_settled(outcome: ReplayOutcome | AuthorshipOutcome) -> bool:
    if isinstance(outcome, AuthorshipOutcome):
        return outcome.verdict != "inconclusive"
    return not (outcome.count("not-replayed") or stopped_units(outcome))


_HOLDS = {"agreed": True, "disagreed": False, "not-replayed": None}


def _conversation(finding: Finding) -> _Judged:
    for link in finding.links:
        if link.name == CONVERSATION:
            return _HOLDS[link.verdict], link.detail
    return None, finding.detail


def _grade(finding: Finding) -> _Judged:
    """A task disagrees also if only its conversation does, which says nothing against its grade."""
    if _conversation(finding)[0] is False:
        return None, "its conversation disagrees"
    return _HOLDS[finding.verdict], finding.detail


def _replayed(
    sample: Sample, outcome: ReplayOutcome | None, why_not: str, judge: Callable[[Finding], _Judged]
) -> dict[str, _Judged]:
    findings = {
        task.unit: task for task in (outcome.findings if outcome else ()) if task.runner == sample.runner
    }
    # A runner that cannot be replayed at all has one finding, which says why.
    why_not = why_not or next((task.detail for task in findings.values()), "")
    return {unit: judge(findings[unit]) if unit in findings else (None, why_not) for unit in sample.units}


def _link_result(sample: Sample, link: LinkName, judged: Mapping[str, _Judged]) -> LinkResult:
    confirmed = sum(holds is True for holds, _ in judged.values())
    for unit, (holds, detail) in judged.items():
        if holds is False:
            return LinkResult(sample.runner, link, "refuted", confirmed, f"{unit}: {detail}")
    unchecked = next((detail for holds, detail in judged.values() if holds is None), "")
    if not judged:
        return LinkResult(sample.runner, link, "inconclusive", 0, "there is no task to check")
    is_covered = 100 * confirmed >= CONFIRMED_PERCENT * len(judged)
    return LinkResult(sample.runner, link, "holds" if is_covered else "inconclusive", confirmed, unchecked)


def _verdict(links: Sequence[LinkResult], *, is_trusted: bool) -> Verdict:
    verdicts = {link.verdict for link in links}
    if "refuted" in verdicts:
        return "refuted"
    return "holds" if is_trusted and verdicts == {"holds"} else "inconclusive"
