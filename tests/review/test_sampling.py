from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from benchseal_runners.review.sampling import default_size, draw, most_false


def test_the_bound_for_twenty_of_213():
    assert most_false(213, 20, 0) == 28


@given(st.data(), st.integers(1, 300))
def test_the_bound_is_the_hypergeometric_one(data, population):
    drawn = data.draw(st.integers(1, population))
    unconfirmed = data.draw(st.integers(0, drawn))
    bound = most_false(population, drawn, unconfirmed)
    assert hypergeom.cdf(unconfirmed, population, bound, drawn) > 0.05 - 1e-9
    assert bound == population or hypergeom.cdf(unconfirmed, population, bound + 1, drawn) < 0.05 + 1e-9


@given(st.integers(1, 10**5))
def test_the_default_sample_is_the_smallest_that_reaches_its_aim(population):
    size, aim = default_size(population), population * 15 // 100
    assert most_false(population, size, 0) <= aim < most_false(population, size - 1, 0)


def test_a_sample_follows_from_its_seed_and_favours_no_task():
    units = [str(number) for number in range(10)]
    samples = [draw(units, 3, str(seed)) for seed in range(1000)]
    assert samples[0] == draw(units, 3, "0")
    assert all(250 < sum(unit in sample for sample in samples) < 350 for unit in units)
