"""IPO against servers that move the thinking, or refuse tasks."""

import json
import shutil
from itertools import cycle

import pytest

from benchseal import verify
from benchseal_runners.ipo import compute_score, reward
from tests.cli import benchseal, sets
from tests.first_version import as_version_1
from tests.forgery import PUBLIC, edit_json, edit_result, rederive, sign
from tests.ipo.cases import rows_of, summary_of
from tests.ipo.small_run import small_run
from tests.model_double import FILTERED, THINKING_FORMS, Fault, ModelDouble, thinking_reply
from tests.runs import shared_run


def right_answer(body):
    rows = rows_of(shared_run("ipo"), "tasks.jsonl")
    [row] = [row for row in rows if row["prompt"][0]["content"] == body["messages"][0]["content"]]
    return f"<answer>{row['extra_info']['answer']}</answer>"


def totals(run, name):
    return sum(kind.get(name, 0) for kind in summary_of(run)["accuracy"].values())


@pytest.fixture(scope="module")
def thought(tmp_path_factory):
    """Six right answers, with the thinking in each form in turn."""
    forms = cycle(THINKING_FORMS)
    with ModelDouble(lambda body: thinking_reply(next(forms), "So.", right_answer(body))) as double:
        return small_run(tmp_path_factory.mktemp("thought") / "run", *double.settings)


def test_right_answers_are_right_wherever_the_thinking_stands(thought):
    assert (summary_of(thought)["protocol"], totals(thought, "correct")) == ("ipo-v3", 6)
    assert not verify(thought).warnings


@pytest.mark.parametrize("form", THINKING_FORMS)
@pytest.mark.parametrize(("value", "earned"), [("4", 1), ("5", -0.5)])
def test_both_rewards_take_every_form(form, value, earned):
    message = thinking_reply(form, "So.", f"<answer>{value}</answer>")["choices"][0]["message"]
    columns = {"data_source": ["ipo/deduction"], "reward_model": [{"ground_truth": "4"}]}
    assert reward([""], [[message]], **columns) == [earned]
    if form in ("inline", "closing tag"):
        assert compute_score("ipo/deduction", message["content"], "4") == earned


def test_version_1_has_no_mark_of_split_thinking(thought, tmp_path):
    run = shutil.copytree(thought, tmp_path / "run")
    edit_json(run / "ipo/plan.json", lambda plan: plan.update(protocol="ipo-v1"))
    assert "version 1 of the protocol lacks" in str(verify(run).problems)


@pytest.fixture
def misread(thought, tmp_path):
    """The same replies as version 1 recorded them: only the two with both tags inline were graded."""

    def record_content_only(answer, form):
        del answer["exchanges"][0]["thinking_characters"]
        if form != "inline":
            start = "<think>" if form == "closing tag" else "<think>So.</think>"
            answer.update(completion=answer["completion"].removeprefix(start), grade="malformed", returned=[])

    run = shutil.copytree(thought, tmp_path / "run")
    for place, form in zip(range(1, 7), cycle(THINKING_FORMS)):
        edit_result(
            run, "ipo", f"answer:{place}", lambda answer, form=form: record_content_only(answer, form)
        )
    return run


def test_an_old_bundle_keeps_its_numbers_and_is_called_understated(misread, tmp_path):
    bundle = sign(as_version_1(misread, "ipo"), tmp_path / "old.zip")
    said = "The score is understated, by up to 4 answers"
    text = benchseal("verify", bundle, "--key", PUBLIC).stdout
    assert (said in text, "2/6 answers correct (understated)" in text) == (True, True)
    [warning] = json.loads(benchseal("verify", bundle, "--key", PUBLIC, "--json").stdout)["warnings"]
    assert (warning["code"], warning["message"].startswith(said)) == ("understated", True)
    assert "understated" not in (misread / "ipo/summary.json").read_text()

    benchseal("site", bundle, "--key", PUBLIC, "-o", site := tmp_path / "site")
    [run] = site.glob("runs/*")
    assert all(said in (run / page).read_text() for page in ("index.html", "ipo/index.html"))
    assert all("understated" in page.read_text() for page in (site / "index.html", run / "badge-ipo.svg"))
    pages = [page.read_text() for page in run.glob("ipo/answer-*.html")]
    assert [page.count('bs-role">reasoning<') for page in pages] == [1] * 6


def test_so_is_a_resumed_run_and_a_withheld_transcript_hides_only_the_fields(misread, tmp_path):
    rederive(misread)
    assert "by up to 4 answers" in verify(misread).runners["ipo"].meaning.understated
    transcripts = [str(path.relative_to(misread)) for path in misread.glob("ipo/units/*/exchanges.jsonl")]
    report = verify(sign(misread, tmp_path / "bare.zip", withhold=transcripts), keys=PUBLIC)
    assert "by up to 1 answer," in report.runners["ipo"].meaning.understated


def test_refused_tasks_are_counted_apart_and_stay_in_the_denominator(tmp_path):
    with ModelDouble(lambda body: f"<think></think>{right_answer(body)}") as double:
        double.queue(FILTERED, Fault(403), Fault(403))
        run = small_run(tmp_path / "run", *double.settings)
    assert [totals(run, name) for name in ("asked", "correct", "malformed", "refused")] == [6, 4, 0, 2]
    summary = summary_of(run)
    assert summary["refusals"] == {"content-filter": ["answer:1"], "endpoint-refusal": ["answer:2"]}
    assert (summary["use"]["requests"], summary["model_use"]["requests"]) == (7, 9)
    assert "4/6 answers correct, 2 refused" in verify(run).runners["ipo"].meaning.headline

    def refuse(answer):
        answer.update(completion="", returned=[], grade="content-filter")

    edit_result(run, "ipo", "answer:3", refuse)
    assert "is graded content-filter" in str(verify(run).problems)
    for unit in ("answer:3", "answer:4"):
        edit_result(run, "ipo", unit, refuse)
        edit_result(run, "ipo", unit, lambda answer: answer["exchanges"][0].update(outcome="content-filter"))
    rederive(run)
    assert (summary_of(run)["status"], summary_of(run)["claim"]) == ("failed", "none")


def test_a_run_in_which_most_tasks_are_refused_stops_unscored(tmp_path):
    with ModelDouble(lambda _: Fault(400)) as double:
        chosen = sets("ipo.problems=samples", "ipo.ids=1", "ipo.answers=3", "jobs=1", *double.settings)
        for more in ((), ("--resume",)):
            stopped = benchseal("run", "ipo", "--out", tmp_path, *chosen, *more, expect=2)
            assert "refused 2 of the 3 tasks, so there is no score" in stopped.stderr
    assert (summary_of(tmp_path)["status"], summary_of(tmp_path)["claim"]) == ("incomplete", "none")
