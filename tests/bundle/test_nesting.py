import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import BadEvidence
from benchseal.format.records import MAX_NESTING, decode


def nested(depth, text):
    value = text
    for level in range(depth):
        value = [text, value, text] if level % 2 else {text: value}
    return value


@given(st.text('[]{}"\\a\n', max_size=12))
def test_the_limit_counts_containers_whatever_the_strings_hold(text):
    deepest = nested(MAX_NESTING, text)
    assert decode(json.dumps(deepest).encode(), object) == deepest
    with pytest.raises(BadEvidence, match="nested deeper"):
        decode(json.dumps([text, deepest]).encode(), object)
