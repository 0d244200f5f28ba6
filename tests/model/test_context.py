import json
import re

import pytest

from benchseal_runners.config.loading import load_settings
from benchseal_runners.engine.readiness import diagnose
from benchseal_runners.registry import runner_named
from tests.model_double import ModelDouble


def context_check(*settings):
    runner = runner_named("polyglot", load_settings(assignments=settings))
    assert runner.rules
    [found] = diagnose(check for check in runner.checks() if check.subject == "model's context")
    return found


@pytest.mark.parametrize(
    ("context", "advised"),
    [
        (16384, ["polyglot.context_tokens=16384"]),
        (8192, ["polyglot.context_tokens=8192", "polyglot.output_tokens=2048"]),
    ],
)
def test_doctor_finds_a_small_context_and_its_advice_works(context, advised):
    with ModelDouble(context=context) as double:
        found = context_check(*double.settings)
        assert (found.ok, re.findall(r"--set (\S+)", found.fix)) == (False, advised)
        assert context_check(*double.settings, *advised).ok
        assert not double.warm_ups


def test_doctor_reads_the_context_of_weights_to_serve(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 8192}))
    assert "Serve a model with a larger context" in context_check(f"model.serve={tmp_path}").fix


def test_a_server_that_is_not_started_yet_is_checked_later():
    found = context_check("model.name=m", "model.command=serve {port}")
    assert (found.ok, "checked once" in found.detail) == (True, True)
