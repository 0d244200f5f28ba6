"""Which results are like work, which repeat each other, and what else differs between two."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, get_args

from benchseal.analysis.results import Result, Trust, pooled
from benchseal.format.records import ABSENT, Record, brief, digest

SAME_BENCHMARK = "If they are one benchmark, import each with the same --task NAME"

_REPEAT_NUMBER = re.compile(r" ?#\d+\Z")


class Gap(Record, frozen=True):
    """Work that two results do not share. The last three causes are the gate's own."""

    runner: str
    name: str
    """Of the task, score, setting or runner, as `--accept` takes it."""
    cause: Literal["unlike", "redefined", "missing", "new", "setting", "unfinished", "too-few"]
    detail: str


def likeness(before: Result, after: Result) -> list[Gap]:
    """Find the gaps between two results. With none they are like work: the same tasks, scored alike.

    A term or a part of a task that only one of them records is not compared.
    """
    runner = before.runner
    if before.suite != after.suite:
        return [Gap(runner, runner, "unlike", f"was {before.suite}, is {after.suite}")]
    gaps = [
        Gap(runner, name, "unlike", f"was {brief(before.terms[name])}, is {brief(after.terms[name])}")
        for name in _differing(before.terms, after.terms)
    ]
    if share_only_ids(before, after):
        detail = f"was {before.benchmark}, is {after.benchmark}, and only their ids match. {SAME_BENCHMARK}"
        gaps.append(Gap(runner, "benchmark", "unlike", detail))
    if before.main.key not in after.by_key:
        gaps.append(Gap(runner, before.main.name, "missing", "AFTER has no such score"))
    if after.main.key not in before.by_key:
        gaps.append(Gap(runner, after.main.name, "new", "BEFORE has no such score"))
    for name, task in before.tasks.items():
        other = after.tasks.get(name)
        if other is None:
            gaps.append(Gap(runner, name, "missing", "AFTER has no result for it"))
        elif task.content != other.content and (parts := _differing(task.content, other.content)):
            gaps.append(Gap(runner, name, "redefined", f"changed: {', '.join(sorted(parts))}"))
    new = (name for name in after.tasks if name not in before.tasks)
    return gaps + [Gap(runner, name, "new", "BEFORE has no result for it") for name in new]


def share_only_ids(before: Result, after: Result) -> bool:
    """Say whether two benchmarks of different names have tasks in common, by nothing but their ids."""
    if None in (before.benchmark, after.benchmark) or before.benchmark == after.benchmark:
        return False
    shared = before.tasks.keys() & after.tasks.keys()
    return any(not (before.tasks[name].content and after.tasks[name].content) for name in shared)


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name, value in old.items() if new.get(name, value) != value]


def like_work(results: Iterable[Result]) -> list[list[Result]]:
    """Group results so that any two of a group are like work. Each group keeps their order."""
    given = list(results)
    samples = {result.work_sha256: result for result in given}
    rivals: dict[tuple[str, frozenset[str]], list[list[Result]]] = defaultdict(list)
    group_of = {}
    for work, sample in sorted(samples.items()):
        known = rivals[sample.suite, frozenset(sample.tasks)]
        alike = next((group for group in known if not any(likeness(other, sample) for other in group)), [])
        if not alike:
            known.append(alike)
        alike.append(sample)
        group_of[work] = alike[0].work_sha256
    groups = defaultdict(list)
    for result in given:
        groups[group_of[result.work_sha256]].append(result)
    return list(groups.values())


def without_copies(results: Iterable[Result]) -> list[Result]:
    """Keep the best-attested copy of each result, so that a run given twice is no repeat."""
    kept: dict[tuple[str, str], Result] = {}
    for result in results:
        key = result.work_sha256, result.records_sha256
        copies = kept.get(key, result), result
        kept[key] = min(copies, key=lambda copy: get_args(Trust).index(copy.source.trust))
    return list(kept.values())


def pooled_repeats(like: Sequence[Result]) -> list[Result]:
    """Pool the results of like work that repeat each other: the same configuration, name and signers.

    A name tells apart what no record does, and a stranger's run is never averaged into yours.
    """
    groups = defaultdict(list)
    for result in without_copies(like):
        source = result.source
        groups[digest(configuration(result)), configuration_name(source.name), source.signers].append(result)
    return [pooled(repeats) for repeats in groups.values()]


def configuration(result: Result) -> dict[str, object]:
    """Give all that could cause a difference from like work."""
    return {**result.settings, **result.task_settings}


def configuration_name(run_name: str | None) -> str | None:
    """Give a run's name without the number of a repeat: `q8` for `q8 #2`."""
    return run_name and (_REPEAT_NUMBER.sub("", run_name) or run_name)


def changed_settings(before: Result, after: Result) -> Iterator[tuple[str, object, object]]:
    """Give each setting that differs, with both values."""
    for name in {**before.settings, **after.settings}:
        was, now = before.settings.get(name, ABSENT), after.settings.get(name, ABSENT)
        if was != now:
            yield name, was, now
    for name in _differing(before.task_settings, after.task_settings):
        yield name, before.task_settings[name], after.task_settings[name]
