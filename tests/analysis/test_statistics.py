import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar as their_mcnemar
from statsmodels.stats.proportion import proportion_confint

from benchseal.analysis.statistics import clustered, mcnemar, mean_interval, tango
from benchseal.format.text import percent
from benchseal.protocols.shared.rates import wilson

counts = st.integers(0, 300)


def ends(interval):
    return pytest.approx((interval.low, interval.high), abs=1e-8)


def test_known_figures():
    assert wilson(135, 225).as_percent() == "53.5-66.2%"
    assert round(mcnemar(20, 8), 4) == 0.0357
    assert tango(20, 8, 225).as_points() == "+0.77 to +10.29 points"
    assert round(mean_interval([-1, 0, 1]).high, 2) == 2.48


def test_five_flips_are_not_significant_although_tango_excludes_zero():
    assert mcnemar(5, 0) == 0.0625
    assert tango(5, 0, 225).low > 0
    assert mcnemar(0, 6) < 0.05


def test_too_little_to_go_on_gives_no_narrow_interval():
    assert ends(wilson(0, 0)) == (0, 1)
    assert mean_interval([0.9]) is None
    assert mean_interval([0.9, float("nan")]) is None
    assert clustered([]) is None
    assert clustered([[1, 0, -1]]) is None
    assert clustered([[0, 0], [0]]) is None


@given(counts, st.integers(1, 300))
def test_wilson_agrees_with_statsmodels(one, other):
    for passed in (one, other):
        assert ends(wilson(passed, one + other)) == proportion_confint(passed, one + other, method="wilson")


@given(counts, counts)
def test_mcnemar_agrees_with_statsmodels(gained, lost):
    assert mcnemar(gained, lost) == pytest.approx(their_mcnemar([[0, gained], [lost, 0]], exact=True).pvalue)


def test_mcnemar_takes_more_flips_than_a_float_can_count():
    assert mcnemar(5100, 4900) == pytest.approx(stats.binomtest(4900, 10000).pvalue)


@given(counts, counts, st.integers(1, 300))
def test_tangos_ends_are_where_a_numerical_score_test_rejects(gained, lost, same):
    total = gained + lost + same
    interval = tango(gained, lost, total)
    for change, sign in ((interval.low, 1), (interval.high, -1)):

        def misfit(losing, change=change):
            shares = [losing + change, losing, 1 - 2 * losing - change]
            return -np.dot([gained, lost, same], np.log(shares))

        bounds = (max(0, -change), (1 - change) / 2)
        losing = optimize.minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-12}).x
        z = (gained - lost - total * change) / np.sqrt(total * (2 * losing + change * (1 - change)))
        assert z == pytest.approx(sign * stats.norm.ppf(0.975), abs=1e-3)


def test_tango_when_every_task_flips():
    assert tango(4, 0, 4).high == 1
    assert ends(tango(0, 4, 4)) == (-1, -tango(4, 0, 4).low)
    assert -1 < tango(4, 0, 4).low < 1


@given(st.lists(st.lists(st.integers(-1, 1), min_size=1, max_size=6), min_size=2, max_size=100))
def test_the_clustered_interval_agrees_with_statsmodels(groups):
    groups = [[1], [-1], *groups]
    values = [value for group in groups for value in group]
    labels = [number for number, group in enumerate(groups) for _ in group]
    fit = sm.OLS(values, np.ones(len(values))).fit(
        cov_type="cluster", cov_kwds={"groups": labels}, use_t=True
    )
    assert ends(clustered(groups)) == tuple(np.clip(fit.conf_int()[0], -1, 1))


@given(st.lists(st.floats(0, 1), min_size=0, max_size=12))
def test_the_mean_interval_agrees_with_scipy(more):
    values = [0.25, 0.75, *more]
    theirs = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    assert ends(mean_interval(values)) == theirs


@pytest.mark.parametrize(
    ("passed", "total", "shown"),
    [(224, 225, "99.6%"), (9999, 10000, "99.9%"), (1, 10000, "0.1%"), (3, 3, "100.0%"), (0, 3, "0.0%")],
)
def test_only_all_is_100_percent_and_only_none_is_0(passed, total, shown):
    assert percent(passed, total) == shown
