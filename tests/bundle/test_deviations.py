from typing import get_args, get_type_hints

import pytest

from benchseal import verify
from benchseal.cli.verify import show_report
from benchseal.format.claims import Deviation
from benchseal.protocols import all_protocols
from benchseal.protocols.shared.released import RELEASED
from benchseal.wording.deviations import EFFECTS, deviation_sentence
from tests.site.reading import golden_run
from tests.whole.test_golden import RUNS, SUMMARIES


@pytest.mark.parametrize(
    ("deviation", "sentence"),
    [
        (Deviation("resumed", "noted", "1", "3"), "The run was stopped and resumed: it took 3 sessions."),
        (Deviation("selfcheck", "lowering", "", "uncovered", "go/a"), "The self-check does not cover go/a."),
        (Deviation("attempts", "lowering", "2", "3"), "attempts was 3; the protocol has 2."),
        (Deviation("unknown", "noted", "{0}", "{actual}"), "unknown was {actual}; the protocol has {0}."),
    ],
)
def test_a_deviation_reads_as_a_sentence(deviation, sentence):
    assert deviation_sentence(deviation) == sentence


def test_a_released_run_keeps_its_signed_phrases_and_is_shown_by_its_values(tmp_path):
    runner = verify(golden_run("anchors-resumed", tmp_path)).runners["anchors"]
    signed = {one["code"]: one["actual"] for one in runner.summary["deviations"]}
    values = {one.code: one.actual for one in runner.deviations}
    assert (signed["resumed"], values["resumed"]) == ("2 sittings", "2")


def test_only_released_protocols_store_phrases():
    assert {protocol.name for protocol in all_protocols()} >= RELEASED.protocols
    assert {summary["protocol"] for summary in SUMMARIES} >= RELEASED.protocols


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
