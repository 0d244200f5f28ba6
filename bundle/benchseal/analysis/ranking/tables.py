"""Group results into tables of like work and rows of repeats, order them, and test their differences.

Every function here is pure. The order of the runs decides only the order of each row's repeats, and of rows
that nothing else tells apart.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import fsum
from statistics import fmean
from typing import get_args

from benchseal.analysis.ranking.entrants import Entrant
from benchseal.analysis.ranking.records import (
    Difference,
    Leaderboard,
    Ranking,
    Row,
    RowScore,
    Trust,
    Unranked,
)
from benchseal.analysis.speed import Speed
from benchseal.analysis.statistics import mcnemar, mean_interval, paired_t
from benchseal.analysis.view import Score
from benchseal.format.claims import CLAIMS
from benchseal.format.records import digest
from benchseal.protocols.shared.rates import ALPHA, wilson

Repeats = Sequence[Entrant]

_REPEAT_NUMBER = re.compile(r" ?#\d+\Z")


def rank(results: Iterable[Entrant | Unranked], *, with_checks: bool = False) -> Ranking:
    """Rank results, with one table for each set of like work: the strongest claims and most tasks first.

    Checks of the machine, such as a self-check, get tables only `with_checks`, or if there is nothing else.
    """
    every = list(results)
    entrants = _without_copies(result for result in every if isinstance(result, Entrant))
    unranked = tuple(dict.fromkeys(result for result in every if isinstance(result, Unranked)))
    if not with_checks:
        entrants = [entrant for entrant in entrants if not entrant.benchmark.is_check] or entrants
    tables = [_table(group) for group in like_work(entrants)]
    tables.sort(key=_table_order)
    return Ranking(tuple(tables), unranked)


def like_work(entrants: Iterable[Entrant]) -> list[list[Entrant]]:
    """Group the results that may be compared: the same tasks, by content, scored in the same way."""
    groups = defaultdict(list)
    for entrant in entrants:
        groups[entrant.work_sha256].append(entrant)
    return list(groups.values())


def repeats(entrants: Iterable[Entrant]) -> list[list[Entrant]]:
    """Group the results of like work that repeat each other: the same settings, name and signers.

    A name tells apart what no record does, and a stranger's run is never averaged into yours.
    """
    groups = defaultdict(list)
    for entrant in entrants:
        name = configuration_name(entrant.run.name)
        groups[digest(entrant.settings), name, entrant.run.signers, entrant.concurrency].append(entrant)
    return list(groups.values())


def configuration_name(run_name: str | None) -> str | None:
    """Give a run's name without the number of a repeat: `q8` for `q8 #2`."""
    return run_name and (_REPEAT_NUMBER.sub("", run_name) or run_name)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values, so that the chance of any false finding among them all stays at the level."""
    adjusted = [1.0] * len(p_values)
    floor = 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - done) * p_values[index]))
        adjusted[index] = floor
    return adjusted


def _without_copies(entrants: Iterable[Entrant]) -> list[Entrant]:
    """Keep the best-attested copy of each result, so that a run given twice is no repeat."""
    kept: dict[tuple[str, str], Entrant] = {}
    for entrant in entrants:
        key = entrant.work_sha256, entrant.records_sha256
        kept[key] = min(kept.get(key, entrant), entrant, key=lambda one: get_args(Trust).index(one.run.trust))
    return list(kept.values())


def _table_order(table: Leaderboard) -> tuple[str, int, int, str]:
    strongest = max(CLAIMS.index(row.claim) for row in table.rows)
    return table.suite, -strongest, -table.tasks, table.work_sha256


def _task_means(scores: Sequence[Score]) -> dict[str, float]:
    values = defaultdict(list)
    for score in scores:
        for task, value in score.values.items():
            values[task].append(value)
    return {task: fmean(own) for task, own in values.items()}


def _main_values(runs: Repeats) -> dict[str, float]:
    """Give each task's mean of the main score over the repeats, signed so that more is better."""
    scores = [run.benchmark.scores[0] for run in runs]
    sign = -1 if scores[0].lower_is_better else 1
    return {task: sign * mean for task, mean in _task_means(scores).items()}


def _merit(runs: Repeats) -> float:
    """Give the mean of `_main_values`, to so few digits that rounding errors break no tie."""
    return float(f"{fmean(_main_values(runs).values()):.12g}")


def _table(entrants: Sequence[Entrant]) -> Leaderboard:
    groups = repeats(entrants)
    groups.sort(key=lambda runs: (-_merit(runs), runs[0].run.name or "", runs[0].model or ""))
    merits = [_merit(runs) for runs in groups]
    benchmark = groups[0][0].benchmark
    is_verdict = benchmark.scores[0].is_verdict
    values = [_main_values(runs) for runs in groups]
    differences = _differences(values, is_verdict)
    varying = _varying([runs[0].settings for runs in groups])
    rows = []
    for index, runs in enumerate(groups):
        beats = tuple(one.lower for one in differences if one.upper == index and one.significant)
        rows.append(_row(runs, merits.index(merits[index]) + 1, varying, beats))
    tasks = max(map(len, values))
    best_possible = mcnemar(tasks, 0) * len(differences) if is_verdict else float(tasks < 2)
    return Leaderboard(
        suite=benchmark.suite,
        title=benchmark.title,
        about=benchmark.about,
        work_sha256=groups[0][0].work_sha256,
        tasks=tasks,
        rows=tuple(rows),
        differences=differences,
        too_few_tasks=bool(differences) and best_possible >= ALPHA,
    )


def _varying(settings: Sequence[Mapping[str, object]]) -> list[str]:
    names = dict.fromkeys(name for one in settings for name in one)
    return [name for name in names if any(one.get(name) != settings[0].get(name) for one in settings)]


def _differences(values: Sequence[Mapping[str, float]], is_verdict: bool) -> tuple[Difference, ...]:
    """Test each pair of rows, task by task.

    Verdicts get the sign test, which for single runs is the exact McNemar test. Numbers get a paired t-test.
    """
    pairs = list(combinations(range(len(values)), 2))
    counts, p_values, leads = [], [], []
    for upper, lower in pairs:
        changes = [
            value - values[lower][task] for task, value in values[upper].items() if task in values[lower]
        ]
        won = sum(change > 0 for change in changes)
        lost = sum(change < 0 for change in changes)
        counts.append((won, lost))
        p_values.append(mcnemar(won, lost) if is_verdict else paired_t(changes))
        # With repeats, the row with the higher mean can be the one that loses on most tasks.
        leads.append(fsum(changes) > 1e-9 and won > lost if is_verdict else fsum(changes) > 0)
    return tuple(
        Difference(*pair, *count, p_value, adjusted, significant=lead and adjusted < ALPHA)
        for pair, count, p_value, adjusted, lead in zip(
            pairs, counts, p_values, holm(p_values), leads, strict=True
        )
    )


def _score(scores: Sequence[Score]) -> RowScore | None:
    means = _task_means(scores)
    if not means:
        return None
    first = scores[0]
    values = list(means.values())
    # A task's mean over repeats varies no more than one verdict does, so Wilson's interval still covers.
    interval = wilson(fsum(values), len(values)) if first.is_verdict else mean_interval(values)
    return RowScore(
        name=first.name,
        is_verdict=first.is_verdict,
        lower_is_better=first.lower_is_better,
        tasks=len(values),
        mean=fmean(values),
        interval=interval,
        repeats=tuple(fmean(score.values.values()) for score in scores if score.values),
        unstable=sum(len({score.values.get(task) for score in scores}) > 1 for task in means),
    )


def _mean(values: Sequence[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return round(fmean(known)) if len(known) == len(values) else None


def _row(runs: Repeats, place: int, varying: Sequence[str], beats: tuple[int, ...]) -> Row:
    first = runs[0]
    scores = (_score(same) for same in zip(*(run.benchmark.scores for run in runs), strict=True))
    is_declared = any(run.authorship == "declared" for run in runs)
    return Row(
        place=place,
        name=configuration_name(first.run.name) if len(runs) > 1 else first.run.name,
        runs=tuple(run.run for run in runs),
        runner=first.runner,
        model=first.model,
        authorship="declared" if is_declared else first.authorship,
        differs={name: first.settings.get(name) for name in varying},
        scores=tuple(score for score in scores if score),
        beats=beats,
        time_ms=_mean([run.benchmark.time_ms or None for run in runs]),
        cost_microusd=_mean([run.benchmark.cost_microusd for run in runs]),
        tokens_per_second=sum((run.speed for run in runs), Speed()).per_second(),
        peak_memory_mib=max(filter(None, (run.peak_memory_mib for run in runs)), default=None),
        peak_gpu_memory_mib=max(filter(None, (run.peak_gpu_memory_mib for run in runs)), default=None),
        concurrency=first.concurrency,
        claim=min((run.claim for run in runs), key=CLAIMS.index),
        understated=any(run.understated for run in runs),
        stated_differs=tuple(filter(None, (run.benchmark.stated_differs for run in runs))),
    )
