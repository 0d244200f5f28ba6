from typing import get_args, get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal import verify
from benchseal.cli.verify import show_report
from benchseal.format.claims import Deviation
from benchseal.wording.deviations import EFFECTS, deviation_sentence
from tests.whole.test_golden import RUNS, SUMMARIES


@pytest.mark.parametrize(
    ("code", "expected", "actual", "sentence"),
    [
        (
            "context-unchecked",
            "the server states its context",
            "it does not",
            "The server did not report its context size, so it was not checked.",
        ),
        ("resumed", "1 sitting", "3 sittings", "The run was stopped and resumed: it took 3 sessions."),
        (
            "source-changed",
            "0",
            "2",
            "A lesson's source changed before the run was resumed: 2 of the training runs used changed code.",
        ),
        ("attempts", "2", "3", "attempts was 3; the protocol has 2."),
        ("epochs", "each lesson's own", "1", "epochs was set to 1; the protocol keeps each lesson's own."),
        ("unknown", "{0}", "{actual}", "unknown was {actual}; the protocol has {0}."),
        (
            "context-unchecked",
            "a",
            "something else",
            "context-unchecked was something else; the protocol has a.",
        ),
    ],
)
def test_a_deviation_reads_as_a_sentence(code, expected, actual, sentence):
    assert deviation_sentence(Deviation(code, "noted", expected, actual)) == sentence


def test_only_a_changed_setting_of_a_release_gets_the_fallback():
    stored = {Deviation(**one) for summary in SUMMARIES for one in summary["deviations"]}
    quoted = [one for one in stored if deviation_sentence(one).startswith(f"{one.code} was ")]
    # `planned` is a code that one golden run made up.
    assert {one.code for one in quoted if one.effect == "noted"} == {"planned"}
    assert not {"aider", "order", "prompts", "sandbox", "selfcheck"} & {one.code for one in quoted}


@given(st.sampled_from(["sandbox", "toolchain", "limits", "resumed", "new"]), st.text(), st.text())
def test_a_strangers_text_is_quoted_whole(code, expected, actual):
    assert f"?{actual}" in deviation_sentence(Deviation(code, "noted", expected, f"?{actual}"))


def test_each_effect_has_a_plain_word():
    assert set(EFFECTS) == set(get_args(get_type_hints(Deviation)["effect"]))


def test_the_short_form_in_stored_attestations_is_frozen():
    deviation = Deviation("resumed", "noted", "1 sitting", "2 sittings")
    assert str(deviation) == "resumed: 2 sittings (protocol: 1 sitting; noted)"


def test_verify_prints_the_sentence(tmp_path, capsys):
    for name, data in RUNS["v1-golden/anchors-resumed"].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    show_report(verify(tmp_path), details=True)
    printed = capsys.readouterr().out
    assert "it took 2 sessions. (resumed; no effect on the claim)" in printed
    assert "sitting" not in printed
