import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.sealing.redaction import Redactor
from benchseal_runners.model.sealed import first_mark, require_same
from benchseal_runners.model.tokens import MOST_TOKENS, token_fields, with_token_fields

SECRET = "sk-0123456789abcdef"


@settings(max_examples=100)
@given(
    st.lists(
        st.sampled_from([" a", "\n", " ~x", " ^~~~", f" {SECRET}", " /home/ada/f", " /home/ada ", " [0]"])
    )
)
def test_redaction_is_never_taken_for_a_forgery(parts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", "/home/ada")
        patch.setenv("MY_TOKEN", SECRET)
        original = "".join([f"key {SECRET}", *parts])
        sealed = Redactor().text(original)
    with pytest.raises(CannotProceed, match="was redacted"):
        require_same("it", sealed, original)


def test_a_mark_does_not_excuse_other_changes():
    with pytest.raises(BadEvidence, match="at character 5"):
        require_same("it", "use [MY_TOKEN] and sort first", f"use {SECRET} and go")


def test_ordinary_code_holds_no_mark():
    assert first_mark("Bank::~Bank() { a[MAX_SIZE] &= ~(1 << n); }\n   ^~~~ [ERROR]") is None


def test_only_known_servers_are_asked_for_tokens():
    assert token_fields(json.dumps({"timings": {"predicted_n": 1}}))["logprobs"]
    assert token_fields(json.dumps({"prompt_token_ids": None})) == {"return_token_ids": True}
    assert [token_fields(body) for body in ("{}", "[]", "<html>", '{"timings": 1}')] == [{}] * 4


@pytest.mark.parametrize(
    ("changed", "asked"),
    [
        ({}, True),
        ({"temperature": 1}, True),
        ({"max_tokens": MOST_TOKENS + 1}, False),
        ({"logprobs": False}, False),
    ],
)
def test_tokens_are_asked_for_only_where_they_help(changed, asked):
    request = {"temperature": 0, "max_tokens": 100} | changed
    assert with_token_fields(request, {"logprobs": True}) == request | ({"logprobs": True} if asked else {})
