import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.analysis.scores import Score, paired
from benchseal.analysis.tolerances import EXACT, Tolerance, closeness

FIVE_POINTS = Tolerance(0.05)


def flipped(tasks, lost, gained):
    before = {str(task): task < tasks // 2 for task in range(tasks)}
    flips = {*range(lost), *range(tasks - gained, tasks)}
    after = {task: passed != (int(task) in flips) for task, passed in before.items()}
    return paired(Score("passes", before), Score("passes", after))


def seeds(before, after):
    return paired(*(Score("loss", dict(enumerate(values)), is_verdict=False) for values in (before, after)))


@pytest.mark.parametrize(
    ("tasks", "lost", "gained", "expected"),
    [
        (225, 4, 3, "within"),
        (225, 40, 2, "outside"),
        (225, 12, 0, "too few to tell"),
        (20, 0, 0, "too few to tell"),
    ],
)
def test_closeness_needs_the_whole_interval(tasks, lost, gained, expected):
    assert closeness(flipped(tasks, lost, gained), FIVE_POINTS) == expected


def test_a_check_tolerates_no_flip():
    assert [closeness(flipped(225, lost, lost), EXACT) for lost in (0, 1)] == ["within", "outside"]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([1.12, 1.1, 0.87], "within"),
        ([1.3, 2, 4], "outside"),
        ([1, 1, 2], "too few to tell"),
        ([1.01], "too few to tell"),
    ],
)
def test_three_seeds_that_agree_are_enough(after, expected):
    assert closeness(seeds([1.0] * len(after), after), Tolerance(0.25, is_relative=True)) == expected


@given(st.integers(2, 300), st.integers(0, 150), st.integers(0, 150))
def test_no_verdict_contradicts_the_change_that_was_seen(tasks, lost, gained):
    pair = flipped(tasks, min(lost, tasks // 2), min(gained, tasks // 2))
    ruled_out = "within" if abs(pair.change) > FIVE_POINTS.amount else "outside"
    assert closeness(pair, FIVE_POINTS) != ruled_out
