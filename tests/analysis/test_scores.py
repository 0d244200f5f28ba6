"""Pooled repeats: their interval, and their paired test."""

import json
import random

import pytest

from benchseal.analysis.scores import Score, paired, pooled_score
from benchseal.protocols.shared.rates import wilson
from tests.cli import benchseal


def sampled(chance, rates, repeats):
    runs = [{str(task): chance.random() < rate for task, rate in enumerate(rates)} for _ in range(repeats)]
    return pooled_score([Score("s", values) for values in runs])


def test_repeats_that_always_agree_are_worth_one_run():
    before, after = (
        Score("s", dict(enumerate([True] * 9 + [False]))),
        Score("s", dict.fromkeys(range(10), False)),
    )
    pooled = pooled_score([before] * 5)
    assert pooled.tally().interval.low == pytest.approx(wilson(9, 10).low)
    assert paired(pooled, after).p_value == paired(before, after).p_value


@pytest.mark.parametrize("shape", [0.1, 1, 10])
def test_the_interval_of_sampled_repeats_covers_and_narrows_and_the_test_keeps_its_level(shape):
    chance, trials = random.Random(1), 400
    covered = false_alarms = narrower = 0
    for _ in range(trials):
        rates = [chance.betavariate(shape, shape) for _ in range(40)]
        score = sampled(chance, rates, 4)
        interval, single = score.tally().interval, wilson(score.total, 40)
        covered += interval.low <= 0.5 <= interval.high
        narrower += interval.high - interval.low < single.high - single.low
        false_alarms += paired(score, sampled(chance, rates, 2)).is_significant
    assert covered >= 0.92 * trials
    assert narrower >= 0.95 * trials
    assert false_alarms <= 0.08 * trials


def test_no_number_of_repeats_makes_five_tasks_significant():
    chance = random.Random(1)
    assert not paired(sampled(chance, [0.05] * 5, 50), sampled(chance, [0.95] * 5, 50)).is_significant


def test_compare_pools_each_side_and_refuses_what_is_no_repeat(harness):
    before = [harness.round("a b") for _ in range(2)]
    after = harness.round("a")
    done = benchseal("compare", *before, before[0], "vs", after, "--json", "--fail-on-regression", expect=1)
    anchors = json.loads(done.stdout)["runners"]["anchors"]
    assert (anchors["lost"], anchors["runs"]["before"]) == (["b"], list(map(str, before)))
    assert "layers.prompt" in benchseal("compare", before[0], after, "vs", after, expect=2).stderr
    assert " vs " in benchseal("compare", *before, after, expect=2).stderr
