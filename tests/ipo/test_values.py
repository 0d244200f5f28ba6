from collections import Counter, OrderedDict, defaultdict, deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.protocols.ipo.values import (
    NotData,
    read,
    read_arguments,
    same,
    same_text,
    write,
    write_arguments,
)

KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.floats(allow_nan=False)
VALUES = st.recursive(
    KEYS | st.floats() | st.complex_numbers(),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.lists(inner).map(deque)
        | st.sets(KEYS)
        | st.frozensets(KEYS)
        | st.dictionaries(KEYS, inner)
        | st.dictionaries(KEYS, inner).map(OrderedDict)
        | st.lists(KEYS).map(Counter)
    ),
    max_leaves=12,
)


@given(VALUES)
def test_a_value_reads_back_as_written(value):
    assert same(read(write(value)), value, tolerance=0)
    assert write(read(write(value))) == write(value)


@given(st.lists(VALUES, max_size=3), VALUES)
def test_arguments_read_back_as_written(positional, last):
    assert same(read_arguments(write_arguments(positional, {"key": last})), (positional, {"key": last}))


@given(st.text(alphabet="()[]{},:.'\"+-*j01 \nsetrange#\\"))
def test_any_text_is_a_value_or_no_data(text):
    try:
        read(text)
    except NotData:
        assert not same_text(text, text)
    else:
        assert same_text(text, text)


def test_values_are_written_as_python():
    assert write({"b", "a", "c"}) == "{'a', 'b', 'c'}"
    assert write([{10, 9}, set(), (1,), float("inf")]) == "[{9, 10}, set(), (1,), float('inf')]"
    assert write(defaultdict(list, {1: [2]})) == "defaultdict(list, {1: [2]})"


def _looped():
    inner = []
    inner.append(inner)
    return inner


@pytest.mark.parametrize(
    "make",
    [object, _looped, lambda: iter([]), lambda: 10**5000, lambda: "x" * 30_000, lambda: [[0] * 999] * 10**6],
)
def test_what_cannot_be_written_is_refused(make):
    with pytest.raises(NotData):
        write(make())


@pytest.mark.parametrize(
    "text",
    [
        "1 + 1",
        "f(1)",
        "x",
        "[*[1]]",
        "set(range(999999999999))",
        "().__class__",
        "[" * 5000,
        "\0",
        "",
        "1" * 5000,
    ],
    ids=range(10),
)
def test_what_is_no_literal_is_refused(text):
    with pytest.raises(NotData):
        read(text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1", "True"),
        ("1", "1.0"),
        ("[1]", "(1,)"),
        ("{1}", "{True}"),
        ("{1: 0}", "{True: 0}"),
        ("1e15", "1000000000000001.0"),
    ],
)
def test_other_types_and_other_whole_numbers_differ(one, other):
    assert not same_text(one, other)
