"""Compare two runs, or two sets of repeats, on the tasks that they share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from benchseal.analysis import factors, gate
from benchseal.analysis.kinds import kind_changes
from benchseal.analysis.likeness import Gap, changed_settings, likeness, without_copies
from benchseal.analysis.pace import pace_of, speedup
from benchseal.analysis.results import Result, pooled
from benchseal.analysis.scores import Paired, Score, paired
from benchseal.errors import CannotProceed
from benchseal.format.records import plain
from benchseal.format.text import some


@dataclass(frozen=True)
class Pairing:
    """Two results of one suite."""

    before: Result
    after: Result
    shared: Sequence[str]
    """The tasks that both have, without those that were redefined and not accepted."""
    scores: Sequence[Paired]
    is_like: bool
    """Whether their terms are equal, or the user accepted what differs."""

    @property
    def regressions(self) -> list[str]:
        return list(filter(None, map(gate.regression, self.scores))) if self.is_like else []

    @property
    def main(self) -> Paired:
        return next((pair for pair in self.scores if pair.before.leads), self.scores[0])

    def identical(self) -> dict[str, bool]:
        """Say for each shared task whether it made the same, where both results record that."""
        both = ((task, self.before.tasks[task].output, self.after.tasks[task].output) for task in self.shared)
        return {task: old == new for task, old, new in both if old and new}

    def combined(self) -> list[Score]:
        """Give the scores of `before`, with `after` as a control run that stands in for some tasks."""
        scores = []
        for pair in self.scores:
            whole, control = self.before.by_key[pair.before.key], pair.after
            kept = whole.over(whole.values.keys() - control.values.keys())
            values, unanswered = {**kept.values, **control.values}, {**kept.unanswered, **control.unanswered}
            scores.append(replace(control, values=values, unanswered=unanswered, repeats=()))
        return [score for score in scores if not score.is_part]


@dataclass(frozen=True)
class Comparison:
    before: Sequence[Result]
    after: Sequence[Result]
    pairings: Sequence[Pairing]
    not_judged: Sequence[Gap]
    accepted: Sequence[Gap]
    changes: Sequence[factors.Change]
    labels: tuple[str, str]
    """The two runs, named by what differs between them."""
    layer_files: Sequence[factors.LayerFile]
    warnings: Sequence[str]
    is_combined: bool

    @property
    def verdict(self) -> Literal["regression", "not-judged", "held"]:
        if any(pairing.regressions for pairing in self.pairings):
            return "regression"
        return "not-judged" if self.not_judged or not self.pairings else "held"


def _counterparts(before: Sequence[Result], after: Sequence[Result]) -> list[tuple[Result, Result]]:
    """Pair the results of one suite that have a score in common, under one runner's name if possible."""
    holders = defaultdict(list)
    for result in after:
        for key in result.by_key if result.tasks else ():
            holders[result.suite, key].append(result)
    pairs = {}
    for old in (result for result in before if result.tasks):
        for candidates in filter(None, (holders[old.suite, key] for key in old.by_key)):
            new = next((result for result in candidates if result.runner == old.runner), candidates[0])
            pairs[id(old), id(new)] = old, new
    return list(pairs.values())


def side_of(runs: Sequence[Sequence[Result]]) -> Sequence[Result]:
    """Pool the runs of one side. They must repeat each other, apart from their names and signers."""
    first, *others = runs
    repeats = {id(result): [result] for result in first}
    for run in others:
        pairs = _counterparts(first, run)
        names = [gap.name for pair in pairs for gap in likeness(*pair)]
        names += (name for pair in pairs for name, _, _ in changed_settings(*pair))
        names += (gap.name for result in (*first, *run) for gap in gate.unfinished(result, ""))
        if names or not len(pairs) == len(first) == len(run):
            raise CannotProceed(
                f"{run[0].source.path} is no finished repeat of {first[0].source.path}: "
                f"they differ in {some(list(dict.fromkeys(names))) or 'their suites'}.",
                "Give each side only runs of the same work and settings.",
            )
        for old, new in pairs:
            repeats[id(old)].append(new)
    return [pooled(without_copies(results)) for results in repeats.values()]


def _pairing(old: Result, new: Result, gaps: Sequence[Gap]) -> Pairing:
    """Pair the scores. `gaps` are those that were not accepted."""
    redefined = {gap.name for gap in gaps if gap.cause == "redefined"}
    shared = dict.fromkeys(task for task in old.tasks if task in new.tasks and task not in redefined)
    scores = [
        paired(score.over(shared), new.by_key[score.key]) for score in old.scores if score.key in new.by_key
    ]
    with_values = [scores[0], *(pair for pair in scores[1:] if pair.changes)]
    return Pairing(old, new, list(shared), with_values, not any(gap.cause == "unlike" for gap in gaps))


def _alone(run: Sequence[Result], matched: Sequence[Result]) -> Iterator[tuple[Result, bool]]:
    """Give each result that has no counterpart, and whether its whole runner has none."""
    ids, runners = set(map(id, matched)), {result.runner for result in matched}
    return (
        (result, result.runner not in runners) for result in run if result.tasks and id(result) not in ids
    )


def _unpaired(
    before: Sequence[Result], after: Sequence[Result], pairs: factors.Pairs, *, is_control: bool
) -> Iterator[Gap]:
    """Find the results that are unfinished, or that only one side has."""
    for side, label in ((before, "BEFORE"), (after, "AFTER")):
        yield from (gap for result in side for gap in gate.unfinished(result, label))
    stopped_before, stopped_after = ({r.runner for r in side if r.unfinished} for side in (before, after))
    for old, is_whole_runner in _alone(before, [old for old, _ in pairs]):
        if old.runner not in stopped_after and (is_whole_runner or not is_control):
            name = old.runner if is_whole_runner else old.main.name
            yield Gap(old.runner, name, "missing", "AFTER has no results of it")
    for new, is_whole_runner in _alone(after, [new for _, new in pairs]):
        if new.runner not in stopped_before and not all(gate.passes(new, task) for task in new.tasks):
            name = new.runner if is_whole_runner else new.main.name
            yield Gap(new.runner, name, "new", "BEFORE has no results of it, and not all of its tasks pass")


def _check_control(whole: Result, control: Result) -> None:
    if whole.unfinished or control.unfinished:
        raise CannotProceed(f"{whole.runner} is not finished in both runs, so they cannot be combined.")
    if extra := [task for task in control.tasks if task not in whole.tasks]:
        raise CannotProceed(
            f"{control.source.label} is not a subset of {whole.source.label}, which lacks {extra[0]}.",
            "Give the whole run first, and the control run second.",
        )


def _warnings(
    before: Sequence[Result], after: Sequence[Result], pairings: Sequence[Pairing]
) -> Iterator[str]:
    compared = {id(result) for pairing in pairings for result in (pairing.before, pairing.after)}
    for result in (*before, *after):
        if result.tasks and id(result) not in compared:
            yield f"{result.title} in {result.source.label} is not compared: the other run lacks its tasks."
        if result.tasks and result.unfinished:
            yield f"{result.runner} is not finished in {result.source.label}."
        yield from result.warnings


def compare(
    before: Sequence[Result], after: Sequence[Result], *, combine: bool = False, accept: Sequence[str] = ()
) -> Comparison:
    """Compare each suite that both sides have.

    With `combine`, `after` is a control run that stands in for part of `before`. `accept` names the changes
    that were made on purpose.
    """
    pairs = _counterparts(before, after)
    gaps = list(_unpaired(before, after, pairs, is_control=combine))
    pairings = []
    for old, new in pairs:
        own = list(gate.unshared(old, new, likeness(old, new), is_control=combine))
        gaps += own
        if old.tasks.keys().isdisjoint(new.tasks):
            continue
        if combine:
            _check_control(old, new)
        remaining = [gap for gap in own if not gate.is_accepted(gap, accept)]
        pairings.append(_pairing(old, new, remaining))
        if pairings[-1].is_like:
            doubts = ((pair.after.name, gate.doubt(pair)) for pair in pairings[-1].scores)
            gaps += (Gap(old.runner, name, "too-few", doubt) for name, doubt in doubts if doubt)
    # Unlike work explains the missing and new tasks, of which there can be hundreds.
    gaps = sorted(dict.fromkeys(gaps), key=lambda gap: gap.cause != "unlike")
    accepted = [gap for gap in gaps if gate.is_accepted(gap, accept)]

    compared = [(pairing.before, pairing.after) for pairing in pairings]
    changes = factors.changes(compared)
    warnings = list(dict.fromkeys(_warnings(before, after, pairings)))
    if len(changes) > 1:
        named = ", ".join(change.factor for change in changes)
        warnings.insert(
            0, f"More than one thing changed ({named}), so the cause of any difference is unknown."
        )
    unused = (pattern for pattern in accept if not any(gate.is_named(gap.name, pattern) for gap in accepted))
    return Comparison(
        before=before,
        after=after,
        pairings=pairings,
        not_judged=[gap for gap in gaps if not gate.is_accepted(gap, accept)],
        accepted=accepted,
        changes=changes,
        labels=factors.labels(compared),
        layer_files=factors.layer_files(compared),
        warnings=[*warnings, *(f"--accept {pattern} names no change." for pattern in unused)],
        is_combined=combine,
    )


def as_json(comparison: Comparison, headline: str) -> dict[str, object]:
    """Give what `--json` prints. Each runner's entry has its first score, and the rest in `other_scores`."""
    by_runner = defaultdict(list)
    for pairing in comparison.pairings:
        by_runner[pairing.before.runner].append(pairing)
    return {
        "verdict": comparison.verdict,
        "headline": headline,
        "labels": comparison.labels,
        "before": comparison.before[0].source,
        "after": comparison.after[0].source,
        "changes": comparison.changes,
        "changed_layers": list(dict.fromkeys(file.layer for file in comparison.layer_files)),
        "layer_files": comparison.layer_files,
        "warnings": comparison.warnings,
        "runners": {name: _runner_json(own, comparison.is_combined) for name, own in by_runner.items()},
        "not_judged": comparison.not_judged,
        "accepted": comparison.accepted,
    }


def _score_json(pairing: Pairing, pair: Paired) -> dict[str, object]:
    old, new = (result.by_key[pair.before.key].values for result in (pairing.before, pairing.after))
    return {
        "score": pair.before.name,
        "is_verdict": pair.is_verdict,
        "lower_is_better": pair.before.lower_is_better,
        "shared": len(pair.changes),
        "passed_before": pair.before.total,
        "passed_after": pair.after.total,
        "unanswered": {"before": pair.before.tally().unanswered, "after": pair.after.tally().unanswered},
        "gained": pair.gained,
        "lost": pair.lost,
        "only_before": [task for task in old if task not in new],
        "only_after": [task for task in new if task not in old],
        "p_value": pair.p_value,
        "significant": pair.is_significant,
        "interval": pair.interval,
        "clustered": pair.clustered(pairing.before.clusters),
    }


def _pace_json(pairing: Pairing) -> dict[str, object]:
    before, after, shared = pairing.before, pairing.after, pairing.shared
    old, new = (plain(pace_of(side, shared)) for side in (before, after))
    figures = {name: {"before": old[name], "after": new[name]} for name in old}
    return {
        **{name: None if old[name] is None and new[name] is None else both for name, both in figures.items()},
        "speedup": speedup(before, after, shared) if pairing.is_like else None,
        "model_speedup": speedup(before, after, shared, of_model=True) if pairing.is_like else None,
    }


def _runner_json(pairings: Sequence[Pairing], is_combined: bool) -> Mapping[str, object]:
    first = pairings[0]
    main, *others = (_score_json(pairing, pair) for pairing in pairings for pair in pairing.scores)
    identical = {pairing.before.outputs: pairing.identical() for pairing in pairings}
    document: dict[str, Any] = {
        **main,
        "other_scores": others,
        "claims": (first.before.claim, first.after.claim),
        "runs": {
            "before": [run.source.path for run in first.before.runs],
            "after": [run.source.path for run in first.after.runs],
        },
        **_pace_json(next((pairing for pairing in pairings if pairing.before.main.leads), first)),
        "regressions": [text for pairing in pairings for text in pairing.regressions],
        "identical": {outputs: tasks for outputs, tasks in identical.items() if tasks},
    }
    for pairing in pairings:
        if kinds := kind_changes(pairing.before, pairing.after, pairing.shared):
            document[first.before.runner] = {"kinds": kinds}
    if is_combined:
        document["combined"] = {
            "whole": first.before.source.label,
            "control": first.after.source.label,
            "kept": len(first.before.tasks) - len(first.shared),
            "replaced": len(first.shared),
            "passed": {score.name: score.total for pairing in pairings for score in pairing.combined()},
            "whole_wall_ms": first.before.wall_ms,
            "control_wall_ms": first.after.wall_ms,
        }
    return document
