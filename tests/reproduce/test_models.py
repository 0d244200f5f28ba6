import pytest

from benchseal_runners.exercism.corpus import load_corpus
from tests.cli import benchseal, sets
from tests.forgery import sign
from tests.model_double import ModelDouble
from tests.once import built_once
from tests.polyglot.replies import References
from tests.polyglot.small_run import WRONG, small_run
from tests.reproduce.commands import reproduce, verdicts
from tests.runs import shared_run

ANSWER = "<think>A guess.</think><answer>0</answer>"


def test_polyglot_is_asked_of_the_readers_endpoint_and_two_tasks_show_no_closeness(tmp_path):
    bundle = sign(shared_run("polyglot"), tmp_path / "original.zip")
    tasks = load_corpus("samples").select().values()
    with ModelDouble(References(tasks, WRONG), context=32768) as same:
        runners = reproduce(bundle, tmp_path / "same", *same.settings)
    assert verdicts(runners) == {"selfcheck": "identical", "polyglot": "identical"}
    with ModelDouble(References(tasks), context=32768) as better:
        only = ("--runner", "polyglot")
        runners = reproduce(bundle, tmp_path / "better", *better.settings, options=only, expect=2)
    assert verdicts(runners) == {"polyglot": "not judged"}
    assert runners["polyglot"]["changed_tasks"] == ["python/bus-fare"]


@pytest.fixture
def answered():
    def build(folder):
        (folder / "model.gguf").write_text("these weights")
        with ModelDouble(lambda _body: ANSWER) as double:
            own = (f"model.files={folder / 'model.gguf'}", "model.extra_body.top_k=5", *double.settings)
            chosen = sets("ipo.problems=samples", "ipo.ids=1", "ipo.answers=3", "sandbox=bubblewrap", *own)
            benchseal("run", "ipo", "--out", folder / "run", *chosen)
        sign(folder / "run", folder / "original.zip")

    return built_once(build, "a run of hashed weights") / "original.zip"


def test_further_request_fields_are_sent_only_with_yes(answered, tmp_path):
    with ModelDouble(lambda _body: ANSWER) as double:
        assert "--yes" in reproduce(answered, tmp_path, *double.settings, expect=2)["ipo"]["cause"]
        assert not double.requests and not double.warm_ups
        assert verdicts(reproduce(answered, tmp_path, *double.settings, options=["--yes"])) == {
            "ipo": "identical"
        }
    assert [request["top_k"] for request in double.requests] == [5] * 3


def test_other_weights_under_the_same_name_are_not_even_asked(answered, tmp_path):
    (tmp_path / "model.gguf").write_text("other weights")
    with ModelDouble(lambda _body: ANSWER) as double:
        own = (*double.settings, f"model.files={tmp_path / 'model.gguf'}")
        judgement = reproduce(answered, tmp_path / "out", *own, options=["--yes"], expect=2)["ipo"]
    assert judgement["verdict"] == "not judged" and "other hashes" in judgement["cause"]
    assert not double.requests


def test_other_replies_that_fail_alike_are_no_reproduction(answered, tmp_path):
    with ModelDouble(lambda _body: "no idea") as double:
        runners = reproduce(answered, tmp_path, *double.settings, options=["--yes"], expect=2)
    assert verdicts(runners) == {"ipo": "not judged"}


def test_the_rest_go_on_without_a_model_and_the_report_names_no_address(tmp_path):
    bundle = sign(shared_run("polyglot"), tmp_path / "original.zip")
    with ModelDouble() as gone:
        pass
    runners = reproduce(bundle, tmp_path / "out", *gone.settings, expect=2)
    assert verdicts(runners) == {"selfcheck": "identical", "polyglot": "not judged"}
    assert gone.base_url in runners["polyglot"]["cause"]
    assert str(gone.port) not in (tmp_path / "out/REPRODUCTION.md").read_text().partition("Evidence")[0]


def test_a_publishers_own_prompt_is_in_the_bundle(tmp_path):
    own = ["polyglot.test_failures=Mend {file_list}."]
    run = small_run(tmp_path / "run", "polyglot.tasks=python/shelf-label", *own)
    bundle = sign(run, tmp_path / "original.zip")
    with ModelDouble(References(load_corpus("samples").select().values()), context=32768) as double:
        only = ("--runner", "polyglot")
        runners = reproduce(bundle, tmp_path / "out", *double.settings, options=only, expect=2)
        assert "--yes" in runners["polyglot"]["cause"]
        runners = reproduce(bundle, tmp_path / "out", *double.settings, options=(*only, "--yes"))
    assert verdicts(runners) == {"polyglot": "identical"}
