"""Group results into tables of like work and rows of repeats, order them, and test their differences.

Every function here is pure. The order of the runs decides only the order of each row's repeats, and of rows
that nothing else tells apart.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from msgspec.structs import asdict

from benchseal.analysis.likeness import (
    configuration,
    configuration_name,
    like_work,
    pooled_repeats,
    share_only_ids,
)
from benchseal.analysis.pace import pace_of, speedup
from benchseal.analysis.ranking.records import Difference, Leaderboard, Ranking, Row, Unranked
from benchseal.analysis.results import Result
from benchseal.analysis.scores import Score, paired
from benchseal.analysis.statistics import holm, mcnemar
from benchseal.format.claims import CLAIMS
from benchseal.protocols.shared.rates import ALPHA
from benchseal.wording.standing import sentence


def why_unranked(result: Result) -> str | None:
    """Say why a result has no place, or give None if it has one."""
    if not result.standing.counts:
        return sentence(result.standing)
    if result.status != "complete":
        return f"{result.status}: {result.reason}"
    return None if result.main.values else "no task has a score"


def rank(results: Iterable[Result]) -> Ranking:
    """Rank results, with one table for each set of like work: the strongest claims and most tasks first.

    Checks of the machine, such as a self-check, get tables only if there is nothing else.
    """
    ranked, unranked = [], []
    for result in results:
        if reason := why_unranked(result):
            unranked.append(Unranked(result.source, result.runner, result.standing.level, reason))
        else:
            ranked.append(result)
    ranked = [result for result in ranked if not result.is_check] or ranked
    groups = like_work(ranked)
    tables = sorted(map(_table, groups), key=_table_order)
    return Ranking(tuple(tables), tuple(dict.fromkeys(unranked)), tuple(_same_ids(groups)))


def _same_ids(groups: Iterable[Sequence[Result]]) -> Iterator[tuple[str, ...]]:
    by_ids = defaultdict(list)
    for first, *_ in groups:
        if first.benchmark is not None:
            by_ids[frozenset(first.tasks)].append(first)
    for rivals in by_ids.values():
        apart = (result for result in rivals if any(share_only_ids(result, other) for other in rivals))
        if names := sorted({str(result.benchmark) for result in apart}):
            yield tuple(names)


def _table_order(table: Leaderboard) -> tuple[str, int, int, str]:
    strongest = max(CLAIMS.index(row.claim) for row in table.rows)
    return table.suite, -strongest, -table.tasks, table.work_sha256


def representative(like: Sequence[Result]) -> Result:
    """Choose the result whose hash, title and main score stand for a group of like work."""
    return min(like, key=lambda result: (result.work_sha256, result.title))


def _merit(score: Score) -> float:
    """Sign a mean so that more is better, to so few digits that rounding errors break no tie.

    A task without a verdict is not passed, so that leaving tasks out never earns a place.
    """
    mean = score.total / score.size if score.is_verdict else score.mean if score.values else None
    if mean is None:
        return float("-inf")
    return float(f"{-mean if score.lower_is_better else mean:.12g}")


def _table(like: Sequence[Result]) -> Leaderboard:
    work = representative(like)
    key = work.main.key
    results = pooled_repeats(like)
    results.sort(key=lambda own: (-_merit(own.by_key[key]), own.source.name or "", own.model or ""))
    scores = [result.by_key[key] for result in results]
    merits = list(map(_merit, scores))
    differences = _differences(scores)
    beats: list[list[int]] = [[] for _ in results]
    for difference in (difference for difference in differences if difference.significant):
        beats[difference.upper].append(difference.lower)
    settings = list(map(configuration, results))
    names = dict.fromkeys(name for own in settings for name in own)
    varying = [name for name in names if any(own.get(name) != settings[0].get(name) for own in settings)]
    rows = []
    for result, score, merit, own, beaten in zip(results, scores, merits, settings, beats, strict=True):
        differs = {name: own.get(name) for name in varying}
        rows.append(_row(result, results[0], score, merits.index(merit) + 1, differs, beaten))
    tasks = max(len(score.values) for score in scores)
    are_verdicts = all(score.is_verdict for score in scores)
    best_possible = mcnemar(tasks, 0) * len(differences) if are_verdicts else float(tasks < 2)
    return Leaderboard(
        suite=work.suite,
        title=work.title,
        about=work.about,
        work_sha256=work.work_sha256,
        tasks=work.size,
        rows=tuple(rows),
        differences=differences,
        too_few_tasks=bool(differences) and best_possible >= ALPHA,
    )


def _differences(scores: Sequence[Score]) -> tuple[Difference, ...]:
    """Test each pair of rows as `compare` does, and then allow for the number of pairs."""
    tested = []
    for upper, lower in combinations(range(len(scores)), 2):
        pair = paired(scores[lower], scores[upper])
        # Where some tasks have no value, the upper row can be the worse one on those that both have.
        leads = pair.improvement(pair.change) > 0
        tested.append((upper, lower, len(pair.gained), len(pair.lost), pair.p_value, leads))
    adjusted = holm([p_value for *_, p_value, _ in tested])
    return tuple(
        Difference(upper, lower, won, lost, p_value, corrected, significant=leads and corrected < ALPHA)
        for (upper, lower, won, lost, p_value, leads), corrected in zip(tested, adjusted, strict=True)
    )


def _row(
    result: Result, first: Result, main: Score, place: int, differs: dict[str, object], beats: Sequence[int]
) -> Row:
    others = (score for score in result.scores if score is not main and score.values)
    return Row(
        **asdict(pace_of(result)),
        place=place,
        name=configuration_name(result.source.name) if result.repeats else result.source.name,
        runs=tuple(run.source for run in result.runs),
        runner=result.runner,
        model=result.model,
        authorship=result.authorship,
        standing=result.standing.level,
        differs=differs,
        scores=tuple(score.tally() for score in (main, *others)),
        beats=tuple(beats),
        speedup=None if result is first else speedup(first, result),
        claim=result.claim,
        understated=bool(result.understated),
        stated_differs=tuple(filter(None, (run.stated_differs for run in result.runs))),
    )
