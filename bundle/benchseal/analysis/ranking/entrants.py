"""Read from a run all that a ranking needs, so that the ranking itself opens no file."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from benchseal.analysis.ranking.records import Authorship, RankedRun, Unranked
from benchseal.analysis.sides import run_name, trust_of
from benchseal.analysis.speed import Speed, speed_of_units
from benchseal.analysis.view import AnyView, Benchmark
from benchseal.analysis.views import view_of
from benchseal.format.claims import Claim
from benchseal.format.records import digest, plain
from benchseal.format.text import one_line
from benchseal.protocols.shared.model import ServerUse
from benchseal.verifier.results import Verification
from benchseal.wording import meaning_of


@dataclass(frozen=True)
class Entrant:
    """One run's complete result on one benchmark."""

    run: RankedRun
    runner: str
    benchmark: Benchmark
    work_sha256: str
    """Equal for like work, and only for that."""
    records_sha256: str
    """Equal for copies of one result, such as a run folder and its bundle."""
    settings: Mapping[str, object]
    """All that could cause a difference from like work, by a dotted name that starts with its factor."""
    model: str | None
    authorship: Authorship | None
    claim: Claim
    speed: Speed
    peak_memory_mib: int | None
    peak_gpu_memory_mib: int | None
    concurrency: int
    understated: bool


def entrants_of(found: Verification, checked: Collection[str] = ()) -> list[Entrant | Unranked]:
    """Read each result of a run, or why it has none. Call it while the evidence is open.

    `checked` names the runners whose replies were checked against the model's weights. A problem in the
    evidence is an error.
    """
    run = found.sound_run()
    signers = [signer.fingerprint for signer in found.signers if signer.trusted or not found.trusted]
    source = RankedRun(
        path=one_line(str(found.path)),
        name=run_name(run),
        trust=trust_of(found),
        signers=tuple(sorted(signers)),
        manifest_sha256=found.manifest_sha256,
    )
    results: list[Entrant | Unranked] = []
    for runner, outcome in run.runners.items():
        view = view_of(outcome)
        summary = outcome.summary
        if view is None or summary.status != "complete":
            reason = f"{summary.status}: {summary.reason or meaning_of(outcome).headline}"
            results.append(Unranked(source, runner, reason))
            continue
        benchmarks = [benchmark for benchmark in view.benchmarks() if benchmark.scores[0].values]
        if not benchmarks:
            results.append(Unranked(source, runner, "no task has a score"))
        authorship: Authorship = "checked" if runner in checked else "declared"
        understated = bool(meaning_of(outcome).understated)
        results += (_entrant(source, view, benchmark, authorship, understated) for benchmark in benchmarks)
    return results


def _entrant(
    source: RankedRun, view: AnyView, benchmark: Benchmark, authorship: Authorship, understated: bool
) -> Entrant:
    evidence = view.evidence
    model = None if benchmark.is_check else view.model_name
    kinds = [(score.name, score.is_verdict, score.lower_is_better) for score in benchmark.scores]
    servers = [note.result for note in evidence.notes if isinstance(note.result, ServerUse)]
    layers = {name: layer.sha256 for name, layer in evidence.plan.layers.items()}
    setup = {"layers": layers, **view.setup(view)}
    del setup["inputs"]
    return Entrant(
        run=source,
        runner=evidence.runner,
        benchmark=benchmark,
        work_sha256=digest([benchmark.suite, kinds, benchmark.work, view.terms(view)]),
        records_sha256=digest([evidence.plan, [evidence.units[unit] for unit in benchmark.units]]),
        settings=dict(_flattened(plain(setup))),
        model=model,
        authorship=authorship if model else None,
        claim=view.summary.claim,
        speed=speed_of_units(evidence, benchmark.units),
        peak_memory_mib=max(filter(None, (one.peak_memory_mib for one in servers)), default=None),
        peak_gpu_memory_mib=max(filter(None, (one.peak_gpu_memory_mib for one in servers)), default=None),
        concurrency=view.concurrency,
        understated=understated,
    )


def _flattened(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value
