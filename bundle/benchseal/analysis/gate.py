"""The rule of `--fail-on-regression`, for every protocol: green only for what was compared and held.

Whatever could hide a regression is a `Gap`, and is not judged. A view supplies the facts, and no policy.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from benchseal.analysis.records import Details, Gap, Paired
from benchseal.analysis.view import AnyView, Score
from benchseal.format.records import ABSENT, brief, differences, plain


def is_named(name: str, pattern: str) -> bool:
    """Say whether a pattern of `--accept` is this name, a glob of it, or a folder above it."""
    return name == pattern or name.startswith(f"{pattern.rstrip('/')}/") or fnmatchcase(name, pattern)


def is_accepted(gap: Gap, patterns: Collection[str]) -> bool:
    """Say whether the user accepted this change. Unfinished work is no change, and is never accepted."""
    return gap.cause != "unfinished" and any(is_named(gap.name, pattern) for pattern in patterns)


def gating(view: AnyView) -> list[Score]:
    """Give the scores in which a drop is a regression."""
    return [score for score in view.scores() if score.gates]


def unlike_work(before: AnyView, after: AnyView) -> Iterator[Gap]:
    """Find what makes all of a suite's tasks other work, and each task that kept only its name."""
    runner = before.evidence.runner
    old_terms, new_terms = before.terms(after), after.terms(before)
    for name in {**old_terms, **new_terms}:
        was, now = old_terms.get(name, ABSENT), new_terms.get(name, ABSENT)
        if was != now:
            yield Gap(runner, name, "unlike", f"was {brief(was)}, is {brief(now)}")
    old, new = before.definitions(after), after.definitions(before)
    for task, definition in old.items():
        if task in new and definition != new[task]:
            places = sorted(place for place, _, _ in differences(plain(definition), plain(new[task])))
            yield Gap(runner, task, "redefined", f"changed: {', '.join(places) or 'its input'}")


def changed_settings(before: AnyView, after: AnyView) -> Iterator[Gap]:
    """Find the deviations by which the user changed the work in one run only, such as more tries."""
    old, new = (
        {one.code: one.actual for one in view.summary.deviations if one.effect == "lowering"}
        for view in (before, after)
    )
    for code in {**old, **new}:
        if old.get(code) != new.get(code):
            was, now = (side.get(code, "the protocol's") for side in (old, new))
            yield Gap(before.evidence.runner, code, "setting", f"was {was}, is {now}")


def too_little(view: AnyView, scores: Sequence[Paired], details: Details | None) -> Iterator[Gap]:
    """Find the scores that were compared, but on too little to show that they held."""
    runner = view.evidence.runner
    for score in scores:
        if score.is_verdict and not score.passed_before and not score.passed_after:
            yield Gap(
                runner, score.score, "too-few", f"0 of {score.shared} in both runs, so none could be lost"
            )
    for name, detail in view.doubts(scores, details):
        yield Gap(runner, name, "too-few", detail)


def unfinished(view: AnyView, runner: str, side: str) -> Iterator[Gap]:
    """Name a run that stopped early, with the reason that it recorded. `side` is BEFORE or AFTER."""
    evidence = view.evidence
    if not evidence.finished:
        done = f"{side} stopped after {len(evidence.units):,} of {evidence.planned:,} units"
        reason = view.summary.reason
        yield Gap(runner, runner, "unfinished", f"{done}: {reason}" if reason else done)


def missing_work(before: AnyView, after: AnyView) -> Iterator[Gap]:
    """Find the scores, and the tasks, that only the earlier run has."""
    runner = before.evidence.runner
    later = {score.kind: score for score in after.scores_beside(before) if score.gates}
    reported: set[str] = set()
    for score in before.scores_beside(after):
        if not score.gates:
            continue
        other = later.get(score.kind)
        if other is None:
            if score.values:
                yield Gap(runner, score.name, "missing", "AFTER has no such score")
            continue
        # The tasks that an unfinished run lacks are named once, as that.
        if not after.evidence.finished:
            continue
        for task in score.values:
            if task not in other.values and task not in reported:
                reported.add(task)
                yield Gap(runner, task, "missing", "AFTER has no result for it")


def new_work(before: AnyView | None, after: AnyView) -> Iterator[Gap]:
    """Find the tasks without an earlier result. One that passes cannot have regressed, and is left out."""
    runner = (before or after).evidence.runner
    known = {task for score in (before.scores() if before else ()) for task in score.values}
    verdicts: dict[str, list[bool]] = {}
    for score in gating(after):
        for task, value in score.values.items():
            if task not in known:
                own = verdicts.setdefault(task, [])
                if score.is_verdict:
                    own.append(bool(value))
    doubtful = [task for task, own in verdicts.items() if not (own and all(own))]
    if doubtful and before is None:
        yield Gap(runner, runner, "new", "BEFORE has no results of it, and not all of its tasks pass")
        return
    for task in doubtful:
        detail = (
            "it fails, and BEFORE has no result for it" if verdicts[task] else "BEFORE has no result for it"
        )
        yield Gap(runner, task, "new", detail)


def unused(patterns: Sequence[str], accepted: Iterable[Gap]) -> list[str]:
    """List the patterns of `--accept` that accepted nothing."""
    names = {gap.name for gap in accepted}
    return [pattern for pattern in patterns if not any(is_named(name, pattern) for name in names)]
