import pytest

from benchseal import verify
from benchseal.errors import CannotProceed
from benchseal_runners.config.loading import load_settings
from benchseal_runners.engine.readiness import diagnose
from benchseal_runners.registry import runner_named
from tests.ipo.small_run import small_run
from tests.model.bench import QUESTION, Bench
from tests.model_double import ModelDouble

FIELDS = {"top_k": 20, "chat_template_kwargs": {"enable_thinking": False}}


@pytest.mark.parametrize(
    "settings",
    [
        ["model.extra_body.top_k=20", "model.extra_body.chat_template_kwargs.enable_thinking=false"],
        ["model.extra_body={top_k = 20, chat_template_kwargs = {enable_thinking = false}}"],
        ['model.extra_body={"top_k": 20, "chat_template_kwargs": {"enable_thinking": false}}'],
    ],
)
def test_it_is_read_as_keys_as_toml_or_as_json(settings):
    assert load_settings(assignments=settings).model.extra_body == FIELDS


def test_a_concurrent_run_sends_it_with_every_request_and_records_both(tmp_path):
    with ModelDouble(refuses=["top_p"]) as double:
        own = ("model.extra_body.top_k=20", "model.extra_body.top_p=0.5", "model.concurrency=3")
        run = small_run(tmp_path / "run", *double.settings, *own, "sandbox=bubblewrap")
    assert [body["top_k"] for body in double.requests] == [20] * 6
    found = {deviation.code: deviation.actual for deviation in verify(run).runners["ipo"].deviations}
    assert found["extra-body"] == '{"top_k":20,"top_p":0.5}'
    assert found["parameter-refused"] == "absent"
    assert found["concurrency"] == "3"


def missing(runner, *settings):
    chosen = load_settings(assignments=["model.name=m", "model.command=serve {port}", *settings])
    checks = [check for check in runner_named(runner, chosen).checks() if check.subject == "model"]
    return " ".join(found.detail for found in diagnose(checks) if not found.ok)


@pytest.mark.parametrize("runner", ["polyglot", "ipo"])
@pytest.mark.parametrize(
    "field", ["temperature", "max_tokens", "n_predict", "messages", "model", "stream", "n"]
)
def test_a_field_of_the_protocol_is_refused_before_anything_runs(runner, field):
    assert f"model.extra_body.{field} would override" in missing(runner, f"model.extra_body.{field}=1")


def test_a_field_is_free_where_the_protocol_does_not_send_it():
    field = "model.extra_body.reasoning_effort=low"
    assert missing("polyglot", field)
    assert not missing("polyglot", field, 'polyglot.reasoning_effort=""')
    assert not missing("ipo", field)


@pytest.mark.parametrize("value", ["nan", "2027-01-01", "[inf]"])
def test_a_value_that_json_lacks_is_refused(value):
    assert "cannot be sent as JSON" in missing("ipo", f"model.extra_body.x={value}")


def test_a_field_that_a_runner_sends_is_never_overridden(tmp_path):
    with (
        ModelDouble() as double,
        pytest.raises(CannotProceed, match="top_k would override"),
        Bench(tmp_path).calls(*double.settings, "model.extra_body.top_k=20") as calls,
    ):
        calls.chat(QUESTION, "answer", top_k=1)
    assert not double.requests
