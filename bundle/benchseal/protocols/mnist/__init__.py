"""`mnist-real-v1` and `-v2`: seven lessons with three seeds each.

It keeps three questions apart: whether the code runs, whether it used real data, and whether it reached a
paper's benchmark. No run answers the last.
"""

import dataclasses
from collections.abc import Sequence

from benchseal.format.claims import Deviation
from benchseal.format.evidence import Protocol, conclude
from benchseal.format.run_folder import Entry
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import (
    MnistEvidence,
    correct_predictions,
    earned,
    passed,
    unmet_by_run,
    unmet_by_unit,
)
from benchseal.protocols.mnist.contradictions import check
from benchseal.protocols.mnist.older import check_v1
from benchseal.protocols.mnist.records import LessonResult, LessonRun, MnistSpec, MnistSummary, UnmetCondition


def _result(
    evidence: MnistEvidence, entry: Entry[LessonRun], unmet: Sequence[UnmetCondition]
) -> LessonResult:
    run = entry.result
    return LessonResult(
        lesson=run.lesson,
        seed=run.seed,
        passed=passed(unmet),
        metrics=run.epochs[-1].metrics if run.epochs else {},
        weights_sha256=run.weights_sha256,
        correct=correct_predictions(evidence, run.predictions) if run.predictions else None,
        tested=len(run.predictions) if run.predictions else None,
        duration_ms=entry.duration_ms,
        peak_cuda_bytes=run.peak_cuda_bytes,
    )


def summarise(evidence: MnistEvidence) -> MnistSummary:
    spec = evidence.plan.spec
    by_unit = {unit: list(unmet_by_unit(evidence, entry)) for unit, entry in evidence.units.items()}
    unmet = (*unmet_by_run(evidence), *(item for some in by_unit.values() for item in some))
    results = tuple(_result(evidence, entry, by_unit[unit]) for unit, entry in evidence.units.items())
    deviations = [
        Deviation(name.replace("_", "-"), "lowering", "", str(value))
        for name, value in spec.overrides.items()
    ]
    if changed := sum(entry.result.source_sha256 is not None for entry in evidence.units.values()):
        deviations.append(Deviation("source-changed", "noted", "0", str(changed)))
    configs = [entry.result.config for entry in evidence.units.values() if entry.result.config]
    if reduced := sum(config.precision == "reduced" for config in configs):
        deviations.append(Deviation("reduced-precision", "noted", "0", str(reduced)))
    return MnistSummary(
        **conclude(evidence, earned(unmet, "real-data"), failed=not passed(unmet), deviations=deviations),
        runs=len(evidence.plan.units),
        passed=sum(result.passed for result in results),
        dataset=spec.dataset,
        device=spec.device,
        results=results,
        lacks=unmet,
    )


PROTOCOL: Protocol[MnistSpec, LessonRun, None, MnistSummary] = Protocol(
    name=pins.NAME,
    runner="mnist",
    spec=MnistSpec,
    result=LessonRun,
    note=None,
    summary=MnistSummary,
    check=check,
    summarise=summarise,
    best_claim="real-data",
    replayed_units=lambda evidence: evidence.units,
)
PROTOCOLS = (dataclasses.replace(PROTOCOL, name=pins.V1, check=check_v1), PROTOCOL)
