from statistics import fmean, pstdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal_runners.rlvr.advantages import training_values

GROUPS = st.lists(
    st.tuples(
        st.sampled_from(["deduction", "induction"]),
        st.lists(st.sampled_from([1.0, -0.5, -1.0]), min_size=4, max_size=4),
    ),
    min_size=1,
    max_size=6,
)


def test_grpo_leaves_the_rewards_to_trl():
    assert training_values("grpo", ["deduction", "induction"], [[1, -1], [-0.5, -1]]) == [1, -1, -0.5, -1]


@given(GROUPS)
def test_reinforce_centres_each_group_and_scales_each_kind_by_itself(rows):
    kinds, groups = zip(*rows, strict=True)
    values = training_values("reinforce++", kinds, groups)
    by_group = [values[first : first + 4] for first in range(0, len(values), 4)]
    assert list(map(fmean, by_group)) == pytest.approx([0] * len(groups), abs=1e-9)
    for kind in set(kinds):
        own = [place for place, one in enumerate(kinds) if one == kind]
        spread = pstdev(value for place in own for value in by_group[place])
        assert spread == pytest.approx(float(any(len(set(groups[place])) > 1 for place in own)), abs=0.01)
