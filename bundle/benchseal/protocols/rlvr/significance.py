"""The paired test behind the verdict. It is exact, and uses integers only."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

from benchseal.protocols.rlvr.records import Difference, Verdict

LEVEL = Fraction(1, 20)


def sign_flip_p(changes: Iterable[int]) -> Fraction:
    """Give the two-sided p of a sum of changes, if each were as likely to have the other sign.

    With one change for each problem, a problem's tasks move together, and do not count as independent.
    For changes of 1 and -1 it is McNemar's exact test.
    """
    moved = [change for change in changes if change]
    ways = [1]  # ways[n] counts the choices of signs whose positive changes sum to n.
    for size in map(abs, moved):
        ways = [one + other for one, other in zip([*ways, *[0] * size], [*[0] * size, *ways], strict=True)]
    total, seen = len(ways) - 1, abs(sum(moved))
    as_far = sum(count for positive, count in enumerate(ways) if abs(2 * positive - total) >= seen)
    return Fraction(as_far, 2 ** len(moved))


def difference(
    before: Mapping[str, bool], after: Mapping[str, bool], problem_of: Mapping[str, str]
) -> Difference:
    """Compare two evaluations of the same tasks, clustered by problem."""
    changes = {task: after[task] - before[task] for task in after}
    by_problem: Counter[str] = Counter()
    for task, change in changes.items():
        by_problem[problem_of[task]] += change
    p = sign_flip_p(by_problem.values())
    flips = Counter(changes.values())
    return Difference(flips[1], flips[-1], math.ceil(p * 10**6), p < LEVEL)


def verdict(against_start: Difference, against_control: Difference) -> Verdict:
    """Judge the last round. Shuffled rewards can wreck a model, so beating the control alone is no gain."""
    if all(one.significant and one.gained > one.lost for one in (against_start, against_control)):
        return "improved"
    if against_start.significant and against_start.lost > against_start.gained:
        return "worse"
    return "no effect shown"
