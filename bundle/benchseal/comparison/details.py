"""What verdicts leave out: a lesson's metrics and weights, and IPO's triples and answers."""

from collections import defaultdict

from benchseal.comparison.records import IpoChanges, MetricChange, SeedChange, Training
from benchseal.comparison.sides import Results
from benchseal.protocols.ipo.records import answers, extractions, triple_id
from benchseal.protocols.mnist.records import LessonResult, unit_id
from benchseal.statistics import seed_interval

ACCURACY = "recomputed accuracy"


def _metrics(run: LessonResult) -> dict[str, float | None]:
    counted = {ACCURACY: run.correct / run.tested} if run.correct is not None and run.tested else {}
    return {**counted, **run.metrics}


def training_changes(before: Results, after: Results) -> Training:
    old, new = ({(run.lesson, run.seed): run for run in side.summary.results} for side in (before, after))
    seeds: dict[tuple[str, str], list[SeedChange]] = defaultdict(list)
    identical = {}
    for lesson, seed in (key for key in old if key in new):
        one, other = old[lesson, seed], new[lesson, seed]
        was, now = _metrics(one), _metrics(other)
        for metric in was | now:
            seeds[lesson, metric].append(SeedChange(seed, was.get(metric), now.get(metric)))
        if one.weights_sha256 and other.weights_sha256:
            identical[unit_id(lesson, seed)] = one.weights_sha256 == other.weights_sha256
    metrics = []
    for (lesson, metric), values in seeds.items():
        steps = [one.after - one.before for one in values if one.before is not None and one.after is not None]
        metrics.append(MetricChange(lesson, metric, tuple(values), seed_interval(steps)))
    return Training(tuple(metrics), identical)


def ipo_changes(before: Results, after: Results) -> IpoChanges:
    old, new = extractions(before.evidence), extractions(after.evidence)
    triples = []
    for problem in (problem for problem in old if problem in new):
        one, other = old[problem], new[problem]
        for number in range(max(len(one.triples), len(other.triples))):
            at = slice(number, number + 1)
            if (one.program, one.triples[at]) != (other.program, other.triples[at]):
                triples.append(triple_id(problem, number))
    was, now = ({str(one.task): one.completion for one in answers(side.evidence)} for side in (before, after))
    return IpoChanges(tuple(triples), tuple(task for task in was if now.get(task, was[task]) != was[task]))
