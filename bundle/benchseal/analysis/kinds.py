"""For tasks that have kinds and grades: how the grades of each kind moved between two results."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from benchseal.analysis.blocks import Block, TextTable
from benchseal.analysis.results import Result
from benchseal.analysis.scores import paired
from benchseal.format.records import Record

_GRADES = ("correct", "wrong", "malformed", "refused")


class KindChange(Record, frozen=True):
    """The answers of one kind, to the tasks that both runs were asked."""

    shared: int
    before: dict[str, int]
    """How many got each grade."""
    after: dict[str, int]
    gained: int
    gained_from_malformed: int
    lost: int
    lost_to_malformed: int
    p_value: float
    """For this kind alone."""


def kind_changes(before: Result, after: Result, shared: Iterable[str]) -> dict[str, KindChange]:
    """Compare the main score on each kind of the shared tasks."""
    by_kind = defaultdict(set)
    for task in shared:
        if kind := before.tasks[task].kind:
            by_kind[kind].add(task)
    changes = {}
    for kind, tasks in by_kind.items():
        pair = paired(before.main.over(tasks), after.main)
        old, new = (
            {**dict.fromkeys(_GRADES, 0), **Counter(str(side.tasks[task].grade) for task in sorted(tasks))}
            for side in (before, after)
        )
        changes[kind] = KindChange(
            shared=len(tasks),
            before=old,
            after=new,
            gained=len(pair.gained),
            gained_from_malformed=sum(before.tasks[task].grade == "malformed" for task in pair.gained),
            lost=len(pair.lost),
            lost_to_malformed=sum(after.tasks[task].grade == "malformed" for task in pair.lost),
            p_value=pair.p_value,
        )
    return changes


def kind_blocks(score: str, kinds: Mapping[str, KindChange]) -> Iterator[Block]:
    """Give a row for each kind, and say how much of the change is only one of format."""
    changes = kinds.values()
    seen = (
        grade for change in changes for side in (change.before, change.after) for grade in side if side[grade]
    )
    grades = list(dict.fromkeys([*_GRADES[:3], *seen]))
    rows = [
        (
            kind,
            str(change.shared),
            *(f"{change.before.get(grade, 0)} to {change.after.get(grade, 0)}" for grade in grades),
            *(str(change.gained), str(change.lost), f"{change.p_value:.3g}"),
        )
        for kind, change in kinds.items()
    ]
    if rows:
        yield TextTable((score, "tasks", *grades, "gained", "lost", "p"), rows)
    if from_malformed := sum(change.gained_from_malformed for change in changes):
        gained = sum(change.gained for change in changes)
        yield f"Gained {score} that were malformed before, not wrong: {from_malformed} of {gained}."
    if to_malformed := sum(change.lost_to_malformed for change in changes):
        lost = sum(change.lost for change in changes)
        yield f"Lost {score} that are malformed now, not wrong: {to_malformed} of {lost}."
