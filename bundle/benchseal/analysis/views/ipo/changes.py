"""What differs between two IPO runs: the triples, and the answers of each kind by their grade."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchseal.analysis.blocks import Block, TextTable, some
from benchseal.analysis.records import Details, Paired
from benchseal.analysis.statistics import mcnemar
from benchseal.format.records import Record
from benchseal.protocols.ipo.records import (
    KINDS,
    Answer,
    IpoEvidence,
    TaskKind,
    answers,
    extractions,
    triple_id,
)
from benchseal.protocols.shared.model import REFUSALS


class Grades(Record, frozen=True):
    correct: int = 0
    wrong: int = 0
    malformed: int = 0
    refused: int = 0


class KindChange(Record, frozen=True):
    """The answers of one kind, to the tasks that both runs were asked."""

    shared: int
    before: Grades
    after: Grades
    gained: int
    gained_from_malformed: int
    lost: int
    lost_to_malformed: int
    p_value: float
    """Of the exact McNemar test on correct answers, for this kind alone."""

    def cells(self) -> Iterator[str]:
        yield str(self.shared)
        for grade in Grades.__struct_fields__:
            was, now = getattr(self.before, grade), getattr(self.after, grade)
            yield f"{was} to {now}" if was or now or grade != "refused" else ""
        yield from (str(self.gained), str(self.lost), f"{self.p_value:.3g}")


class IpoChanges(Details, frozen=True):
    triples: tuple[str, ...]
    """The ids of those that differ, or that only one run has, in the problems that both finished."""
    answers: tuple[str, ...]
    kinds: dict[TaskKind, KindChange]

    def leading(self, scores: Sequence[Paired]) -> Paired:
        """Lead with the answers, if there are any: the programs are seldom the model's."""
        return scores[-1]

    def blocks(self, scores: Sequence[Paired]) -> Iterator[Block]:
        if self.kinds:
            header = ("answers", "tasks", *Grades.__struct_fields__, "gained", "lost", "p, exact McNemar")
            rows = [(kind, *change.cells()) for kind, change in self.kinds.items()]
            yield TextTable(header, rows).without_empty_columns()
        changes = self.kinds.values()
        if from_malformed := sum(one.gained_from_malformed for one in changes):
            gained = sum(one.gained for one in changes)
            yield f"Gained answers that were malformed before, not wrong: {from_malformed} of {gained}."
        if to_malformed := sum(one.lost_to_malformed for one in changes):
            lost = sum(one.lost for one in changes)
            yield f"Lost answers that are malformed now, not wrong: {to_malformed} of {lost}."
        yield f"Triples that differ: {some(self.triples) or 'none'}"
        if self.kinds:
            yield f"Answers that differ: {some(self.answers) or 'none'}"


def changes_between(before: IpoEvidence, after: IpoEvidence) -> IpoChanges:
    """Compare the problems that both runs finished, and the tasks that both were asked."""
    later = {answer.task: answer for answer in answers(after)}
    pairs = [(old, later[old.task]) for old in answers(before) if old.task in later]
    by_kind = {kind: [(old, new) for old, new in pairs if old.kind == kind] for kind in KINDS}
    return IpoChanges(
        triples=tuple(_differing_triples(before, after)),
        answers=tuple(str(old.task) for old, new in pairs if old.completion != new.completion),
        kinds={kind: _kind_change(own) for kind, own in by_kind.items() if own},
    )


def _differing_triples(before: IpoEvidence, after: IpoEvidence) -> Iterator[str]:
    old, new = extractions(before), extractions(after)
    for problem in (problem for problem in old if problem in new):
        one, other = old[problem], new[problem]
        for number in range(max(len(one.triples), len(other.triples))):
            at = slice(number, number + 1)
            if (one.program, one.triples[at]) != (other.program, other.triples[at]):
                yield triple_id(problem, number)


def _grade(answer: Answer) -> str:
    return "refused" if answer.grade in REFUSALS else str(answer.grade)


def _kind_change(pairs: Sequence[tuple[Answer, Answer]]) -> KindChange:
    grades = [(_grade(old), _grade(new)) for old, new in pairs]
    gained = [was for was, now in grades if was != "correct" and now == "correct"]
    lost = [now for was, now in grades if was == "correct" and now != "correct"]
    return KindChange(
        shared=len(grades),
        before=Grades(**Counter(was for was, _ in grades)),
        after=Grades(**Counter(now for _, now in grades)),
        gained=len(gained),
        gained_from_malformed=gained.count("malformed"),
        lost=len(lost),
        lost_to_malformed=lost.count("malformed"),
        p_value=mcnemar(len(gained), len(lost)),
    )
