"""`benchseal rank` on real runs."""

import json
import re
import shlex
import shutil

import pytest

from benchseal.cli.rank import read_ranking
from benchseal.format.run_folder import unit_folder
from tests.analysis.conftest import without
from tests.cli import benchseal
from tests.forgery import PUBLIC, edit_json, rederive, sign
from tests.ipo.small_run import small_run
from tests.model_double import ModelDouble, reply
from tests.runs import SMALL_RUNS, copied_run, shared_run

TIMINGS = {"prompt_n": 80, "prompt_ms": 400.0, "predicted_n": 10, "predicted_ms": 500.0}


def edited(run, runner, change):
    edit_json(run / runner / "plan.json", lambda plan: change(plan["spec"]))
    rederive(run)
    return run


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    """Six wrong answers, from a server that gives its timings."""
    with ModelDouble(lambda body: reply("No idea.") | {"timings": TIMINGS}) as double:
        return small_run(tmp_path_factory.mktemp("answered") / "run", *double.settings)


@pytest.mark.parametrize(("name", "runner"), SMALL_RUNS.items())
def test_every_protocol_is_ranked_and_a_run_is_no_repeat_of_itself(name, runner):
    run = shared_run(name)
    (table,) = read_ranking([run, run]).tables
    assert [(row.runner, len(row.runs)) for row in table.rows] == [(runner, 1)]


def test_a_model_is_ranked_by_its_answers_and_never_by_the_references(answered):
    (table,) = json.loads(benchseal("rank", answered, shared_run("ipo"), "--json").stdout)["tables"]
    (row,) = table["rows"]
    assert (table["suite"], row["model"]) == ("ipo answers", "double (a test double)")
    assert [(score["name"], score["mean"], score["tasks"]) for score in row["scores"]] == [("answers", 0, 6)]


def test_other_questions_are_unlike_work_and_a_models_programs_have_their_own_table(answered, tmp_path):
    with ModelDouble(lambda body: "```python\ndef initials(name):\n    return name\n```") as double:
        written = small_run(tmp_path / "written", *double.settings, "ipo.programs=model")
    tables = read_ranking([answered, written, shared_run("ipo")]).tables
    assert [(table.suite, len(table.rows)) for table in tables] == [
        ("ipo answers", 1),
        ("ipo answers", 1),
        ("ipo programs", 1),
    ]
    assert (tables[2].rows[0].runs[0].path, tables[2].rows[0].scores[0].mean) == (str(written), 0)
    assert "[the model's reply]" in benchseal("show", written, "Sample/2").stdout


def test_commands_use_a_runs_name_and_mark_timings_that_overlap(answered, tmp_path):
    with ModelDouble(lambda body: "No idea.") as double:
        run = small_run(tmp_path / "run", *double.settings, "name=fast #1", "model.concurrency=3")
    table = benchseal("rank", answered, run).stdout
    assert re.search(r"fast #1 .* with 3 jobs .*s\* .* concurrency=3\n", table)
    assert "not comparable" in table
    listing = benchseal("show", run).stdout
    assert listing.startswith("Run fast #1")
    assert "not comparable: 3 tasks at once" in listing
    assert "  name      fast #1\n" in benchseal("verify", run, expect=3).stdout
    assert "their own times are not comparable" in benchseal("compare", answered, run).stdout


def test_speed_is_the_servers_or_else_end_to_end(answered, tmp_path):
    def speed(path):
        return read_ranking([path]).tables[0].rows[0].tokens_per_second

    assert (speed(answered).prompt, speed(answered).generation) == (200, 20)
    transcript = f"{unit_folder('ipo', 'answer:1')}/exchanges.jsonl"
    withheld = sign(answered, tmp_path / "b.zip", withhold=[transcript])
    assert (speed(withheld).generation, speed(withheld).end_to_end) == (None, speed(answered).end_to_end)


def test_another_setting_shares_the_table_and_is_named(tmp_path):
    other = edited(
        copied_run("polyglot", tmp_path / "c"), "polyglot", lambda s: s["rules"].update(lint=False)
    )
    (table,) = read_ranking([shared_run("polyglot"), other]).tables
    assert [row.differs for row in table.rows] == [{"protocol.rules.lint": lint} for lint in (True, False)]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("polyglot", lambda spec: spec["rules"].update(test_seconds=900)),
        ("polyglot", lambda spec: spec["model"].update(test_double=False)),
        ("items", lambda spec: spec.update(version="another")),
    ],
)
def test_unlike_work_gets_a_table_of_its_own(name, change, tmp_path):
    other = edited(copied_run(name, tmp_path / "other"), SMALL_RUNS[name], change)
    assert len(read_ranking([shared_run(name), other]).tables) == 2


def test_the_same_ids_with_other_content_are_unlike_work(tmp_path):
    other = copied_run("items", tmp_path / "other")
    edit_json(other / "katas/plan.json", lambda plan: plan["inputs"].update(last="0" * 64))
    assert len(read_ranking([shared_run("items"), other]).tables) == 2


def test_an_unfinished_run_is_named_but_not_ranked(answered, tmp_path):
    stopped = without(shutil.copytree(answered, tmp_path / "stopped"), "ipo", "answer:6")
    assert "stopped, ipo: incomplete" in benchseal("rank", answered, "stopped", cwd=tmp_path).stdout
    assert "None of these runs has a complete result" in benchseal("rank", stopped, expect=2).stderr


def test_a_forged_number_is_never_ranked(tmp_path):
    run = copied_run("polyglot", tmp_path / "run")
    edit_json(run / "polyglot/summary.json", lambda summary: summary.update(final_pass=2))
    done = benchseal("rank", shared_run("polyglot"), run, expect=1)
    assert (done.stdout, "does not verify" in done.stderr) == ("", True)


def test_the_markdown_keeps_text_inert_and_its_commands_work(answered, tmp_path):
    run = shutil.copytree(answered, tmp_path / "run")
    edited(run, "ipo", lambda spec: spec["model"].update(name="a|<b>@c"))
    bundles = sign(run, tmp_path / "my run.zip"), sign(answered, tmp_path / "other.zip")
    post = benchseal("rank", *bundles, "--key", PUBLIC, "--markdown").stdout
    assert r"a\|\<b\>@&#8203;c" in post
    assert str(tmp_path) not in post
    *verifying, ranking = (shlex.split(line)[1:] for line in post.split("```")[1].strip().splitlines())
    assert ["VERIFIED" in benchseal(*words, cwd=tmp_path).stdout for words in verifying] == [True, True]
    assert benchseal(*ranking, "--markdown", cwd=tmp_path).stdout == post
