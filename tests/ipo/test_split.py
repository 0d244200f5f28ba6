"""Evaluating on held-out problems, and comparing two models there."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal import verify
from benchseal.format.run_folder import unit_folder
from benchseal.protocols.ipo.tasks import split_of
from tests.analysis.conftest import compared
from tests.cli import benchseal, sets
from tests.first_version import as_version_1
from tests.forgery import PUBLIC, edit_json, rederive, sign
from tests.ipo.cases import formed, mbpp_row, rows_of, summary_of, write_rows
from tests.model_double import ModelDouble

FACTORS = {1: 5, 12: 3}
"""Problem 12 is held out."""


def problems_file(path, name=lambda number: number):
    rows = [
        mbpp_row(name(number), f"def f(x):\n    return {factor} * x\n", [f"assert f(4) == {4 * factor}"])
        for number, factor in FACTORS.items()
    ]
    return write_rows(path, rows)


def run_ipo(run, problems, *settings, options=(), expect=0):
    chosen = sets(f"ipo.problems={problems}", "sandbox=bubblewrap", "jobs=1", *settings)
    return benchseal("run", "ipo", "--out", run, *chosen, *options, expect=expect)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Six tasks are asked: deduction, abduction and induction, twice."""
    folder = tmp_path_factory.mktemp("split")
    problems = problems_file(folder / "problems.jsonl")

    def ask(name, split, *replies):
        """None stands for the right answer."""
        left = iter(replies)
        with ModelDouble(lambda body: next(left, None) or right[body["messages"][0]["content"]]) as double:
            declared = (*double.settings, "model.test_double=false")
            run_ipo(folder / name, problems, "ipo.answers=6", f"ipo.split={split}", *declared)

    right = {}
    ask("all", "all", *["no"] * 6)
    for row in rows_of(folder / "all", "tasks.jsonl"):
        right[row["prompt"][0]["content"]] = formed(row["extra_info"]["answer"])
    ask("base", "test", "no", "no", None, formed("None"), formed("None"), None)
    ask("tuned", "test", None, formed("None"), "no", None, formed("None"), None)
    return folder


def asked_problems(run):
    records = (run / unit_folder("ipo", f"answer:{place}") / "record.json" for place in range(1, 7))
    return {json.loads(path.read_bytes())["result"]["task"].partition("_")[0] for path in records}


def test_only_held_out_tasks_are_asked_and_the_claim_stays(runs, tmp_path):
    assert (asked_problems(runs / "all"), asked_problems(runs / "base")) == ({"1", "12"}, {"12"})
    whole, held_out = summary_of(runs / "all"), summary_of(runs / "base")
    assert (held_out["claim"], held_out["deviations"]) == ("executed", whole["deviations"])
    assert (held_out["split"], "split" in whole) == ("test", False)
    assert rows_of(runs / "base", "tasks.jsonl") == rows_of(runs / "all", "tasks.jsonl")
    bundle = sign(runs / "base", tmp_path / "base.zip")
    assert "2/6 answers correct on the test split" in benchseal("verify", bundle, "--key", PUBLIC).stdout


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("all", lambda plan: plan["spec"].update(split="test"), "the seeded sample has"),
        ("base", lambda plan: plan["spec"].update(split="train"), "the seeded sample has"),
        ("base", lambda plan: plan.update(protocol="ipo-v1"), "has ipo.split"),
    ],
)
def test_a_false_split_is_caught(runs, tmp_path, name, change, words):
    run = shutil.copytree(runs / name, tmp_path / "run")
    edit_json(run / "ipo/plan.json", change)
    assert any(words in str(problem) for problem in verify(run).problems)


def test_a_split_without_problems_is_refused_before_anything_runs(tmp_path):
    model = ("model.name=none", "model.base_url=http://127.0.0.1:1/v1")
    done = run_ipo(tmp_path / "run", "samples", "ipo.split=test", *model, expect=2)
    assert "no chosen problem of samples is in that split" in done.stderr
    assert not (tmp_path / "run").exists()


def test_compare_gives_each_kind_and_tells_malformed_from_wrong(runs):
    kinds = compared(runs / "base", runs / "tuned")["runners"]["ipo"]["ipo"]["kinds"]
    assert kinds["deduction"] == {
        "shared": 2,
        "before": {"correct": 0, "wrong": 1, "malformed": 1, "refused": 0},
        "after": {"correct": 2, "wrong": 0, "malformed": 0, "refused": 0},
        "gained": 2,
        "gained_from_malformed": 1,
        "lost": 0,
        "lost_to_malformed": 0,
        "p_value": 0.5,
    }
    text = " ".join(benchseal("compare", runs / "base", runs / "tuned").stdout.split())
    assert "ipo, answers: 2/6 (33.3%) before; 3/6 (50.0%) after." in text
    assert "abduction 2 0 to 0 1 to 2 1 to 0 0 0 1 induction 2 2 to 1 0 to 0 0 to 1 0 1 1" in text
    assert "malformed before, not wrong: 1 of 2" in text
    assert "malformed now, not wrong: 1 of 1" in text


def test_the_site_tells_malformed_from_wrong_too(runs, tmp_path):
    bundles = [sign(runs / name, tmp_path / f"{name}.zip") for name in ("base", "tuned")]
    benchseal("site", *bundles, "--key", PUBLIC, "-o", tmp_path / "site")
    pages = [page.read_text() for page in (tmp_path / "site/compare").iterdir()]
    assert sum('"grades":{"' in page and '"malformed"' in page for page in pages) == 2


def test_runs_on_different_splits_are_unlike_work(runs):
    found = compared(runs / "all", runs / "base", "--fail-on-regression", expect=2)
    assert found["headline"].startswith("Not judged: the runs differ in split")
    assert found["not_judged"][0]["detail"] == 'was "all", is "test"'
    ranked = json.loads(benchseal("rank", runs / "all", runs / "base", runs / "tuned", "--json").stdout)
    sizes = {table["title"]: sum(len(row["runs"]) for row in table["rows"]) for table in ranked["tables"]}
    assert sizes == {"IPO answers": 1, "IPO answers on the test split": 2}


@given(st.integers(0, 10**6))
def test_a_numbered_problem_stays_in_the_split_that_version_1_gave_it(number):
    assert split_of(str(number)) == split_of(f"Mbpp/{number}")


def test_a_run_of_version_1_resumes_under_the_ids_that_it_gave(tmp_path):
    run, problems, samples = tmp_path / "run", tmp_path / "problems.jsonl", tmp_path / "samples.jsonl"

    def write(name):
        problems_file(problems, name)
        write_rows(samples, [{"task_id": name(number), "solution": "f = abs"} for number in (1, 12, 99)])

    write("Mbpp/{}".format)
    run_ipo(run, problems, f"ipo.programs={samples}")
    shutil.rmtree(as_version_1(run, "ipo") / unit_folder("ipo", "Mbpp/12"))
    rederive(run)
    write(int)
    run_ipo(run, problems, f"ipo.programs={samples}", options=["--resume"])
    assert summary_of(run)["status"] == "complete"
    assert (run / unit_folder("ipo", "Mbpp/12")).is_dir()
