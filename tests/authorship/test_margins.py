"""A margin never exceeds the rounding that lets a sampler draw the token."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal_runners.authorship.margins import Sampler


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


def drawable(logits, min_p, top_p):
    chances = softmax(logits)
    order = np.argsort(-chances)
    ahead = np.cumsum(chances[order]) - chances[order]
    return [token for token in order[ahead < top_p] if chances[token] >= min_p * chances.max()]


@given(
    st.lists(st.tuples(st.floats(-8, 8), st.floats(0, 1)), min_size=2, max_size=12),
    st.floats(0, 1),
    st.sampled_from([0.2, 0.7, 1, 1.5]),
    st.sampled_from([0, 0.05, 0.3]),
    st.sampled_from([0.5, 0.95, 1]),
    st.booleans(),
    st.integers(1, 12),
)
def test_what_a_server_with_other_rounding_can_draw_has_no_larger_margin(
    rows, rounding, temperature, min_p, top_p, cuts_first, listed
):
    logits, errors = np.array(rows).T
    theirs = (logits + rounding * errors) / (1 if cuts_first else temperature)
    logprobs = np.log(softmax(logits))
    for token in drawable(theirs, min_p, top_p):
        known = {best: logprobs[best] for best in (*np.argsort(-logprobs)[:listed], token)}
        assert Sampler.at(temperature, min_p, top_p).margin(known, token) <= rounding + 1e-6


def test_a_token_behind_a_nearly_full_nucleus_is_near_and_one_behind_a_sure_token_is_far():
    nucleus = Sampler.at(0.7, min_p=0, top_p=0.95)
    assert nucleus.margin(dict(enumerate(np.log([0.951, 0.049]))), 1) == pytest.approx(0.021, abs=0.001)
    assert nucleus.margin(dict(enumerate(np.log([0.999, 0.001]))), 1) == pytest.approx(3.962, abs=0.001)
