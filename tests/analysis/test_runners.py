"""What `compare` says of each of the four pipelines."""

import json
import re

import pytest

from benchseal import verify
from benchseal.analysis import gate
from benchseal.analysis.blocks import TextTable
from benchseal.analysis.results import Result, Source, Task
from benchseal.analysis.scores import Score, paired
from benchseal.analysis.two_runs import compare
from benchseal.analysis.views.mnist import ACCURACY
from benchseal.analysis.wording import comparison_blocks
from benchseal.cli.reading import read_runs
from benchseal.format.run_folder import unit_folder
from benchseal_runners.exercism.corpus import load_corpus
from tests.analysis.conftest import compared
from tests.cli import benchseal, sets
from tests.forgery import edit_json, rederive
from tests.goldens import FROZEN
from tests.model_double import ModelDouble
from tests.polyglot.replies import References
from tests.polyglot.small_run import SMALL
from tests.runs import SMALL_RUNS, copied_run, shared_run


@pytest.mark.parametrize(("name", "runner"), SMALL_RUNS.items())
def test_a_run_does_not_differ_from_itself(name, runner):
    run = shared_run(name)
    # RLVR's tiny model gets no answer right, so the gate cannot show that none was lost.
    code, gaps = (2, {"too-few"}) if name == "rlvr" else (0, set())
    found = compared(run, run, "--fail-on-regression", expect=code)
    assert (found["changes"], found["warnings"]) == ([], [])
    assert {gap["cause"] for gap in found["not_judged"]} == gaps
    assert [found["runners"][runner][key] for key in ("gained", "lost", "p_value")] == [[], [], 1]
    assert "counts once" in benchseal("history", run, run).stdout


def test_history_tells_a_course_from_the_built_in_lessons():
    header = benchseal("history", shared_run("course"), shared_run("mnist")).stdout.splitlines()[0]
    assert {"course", "mnist", f"mnist {ACCURACY}"} < set(re.split("  +", header))


def test_a_control_run_stands_in_for_part_of_a_whole_one(tmp_path):
    whole, control = shared_run("polyglot"), tmp_path / "control"
    with ModelDouble(References(load_corpus("samples").select().values(), {}), context=32768) as double:
        chosen = sets(
            *SMALL, *double.settings, "polyglot.tasks=python/bus-fare", "polyglot.header_language=c"
        )
        benchseal("run", "polyglot", "--out", control, *chosen)
    found = compared(whole, control, "--combine")
    assert {"factor": "protocol", "details": ['rules.header_language: was "cpp", is "c"']} in found["changes"]
    assert {"inputs", "model", "machine"}.isdisjoint(change["factor"] for change in found["changes"])
    polyglot = found["runners"]["polyglot"]
    combined = polyglot["combined"]
    assert polyglot["gained"] == ["python/bus-fare"]
    assert (combined["kept"], combined["replaced"], combined["passed"]["final passes"]) == (1, 1, 2)
    assert (combined["whole"], combined["control"]) == (str(whole), str(control))
    assert 0 < combined["control_wall_ms"] != combined["whole_wall_ms"] > 0
    assert (
        "Combined score, which no single run had" in benchseal("compare", whole, control, "--combine").stdout
    )


def test_mnist_by_seed_and_by_weights():
    found = compared(
        shared_run("mnist"), shared_run("mnist", "mnist.lessons=lenet", "mnist.max_train_batches=2")
    )
    assert "protocol" in [change["factor"] for change in found["changes"]]
    assert ("max-train-batches", "setting") in [(gap["name"], gap["cause"]) for gap in found["not_judged"]]
    mnist = found["runners"]["mnist"]
    assert mnist["identical"] == {"weights": {"lenet/41": False}}
    (accuracy,) = (score for score in mnist["other_scores"] if score["score"] == f"lenet/{ACCURACY}")
    assert (accuracy["lost"], accuracy["passed_before"] > accuracy["passed_after"]) == (["lenet/41"], True)


def test_a_training_run_is_ranked_by_its_metric_and_its_finished_runs_are_no_rate():
    (table,) = json.loads(benchseal("rank", shared_run("mnist"), "--json").stdout)["tables"]
    accuracy, runs, *parts = table["rows"][0]["scores"]
    results = verify(shared_run("mnist")).runners["mnist"].summary["results"]
    rates = [run["correct"] / run["tested"] for run in results if run["tested"]]
    assert (accuracy["name"], accuracy["mean"]) == (ACCURACY, pytest.approx(sum(rates) / len(rates)))
    assert (runs["name"], runs["interval"]) == ("runs", None)
    assert f"lenet/{ACCURACY}" in [part["name"] for part in parts]
    assert "%" not in benchseal("history", shared_run("mnist")).stdout


def test_the_triples_that_differ(tmp_path):
    after = copied_run("ipo", tmp_path / "run")
    unit = next(after.glob("ipo/units/*/record.json"))

    def change(record):
        record["result"]["triples"][0].update(actual_output="'other'", expected_output="'other'")
        changed.append(record["id"])
        assert unit.parent == after / unit_folder("ipo", record["id"])

    changed = []
    edit_json(unit, change)
    rederive(after)
    found = compared(shared_run("ipo"), after)["runners"]["ipo"]["identical"]
    assert [problem for problem, is_same in found["triples"].items() if not is_same] == changed


def flipped(gained, lost, name="final passes", rule="significant-drop"):
    before = {f"go/{n}": n < lost for n in range(225)}
    after = {f"go/{n}": lost <= n < lost + gained for n in range(225)}
    return paired(Score(name, before, gate=rule), Score(name, after, gate=rule))


def report(*pairs):
    tasks = {task: Task(task, cluster=task.partition("/")[2]) for task in pairs[0].changes}
    sides = ([pair.before for pair in pairs], [pair.after for pair in pairs])
    runs = ([Result(Source("a"), *"ppp", "complete", "smoke", scores=own, tasks=tasks)] for own in sides)
    return list(comparison_blocks(compare(*runs)))


def test_the_figures_of_20_gained_and_8_lost():
    found = flipped(20, 8)
    assert (round(found.p_value, 4), found.interval.as_points()) == (0.0357, "+0.77 to +10.29 points")


def test_scores_that_flip_on_the_same_tasks_name_them_once():
    blocks = report(flipped(1, 1), flipped(1, 1, "first passes"), flipped(0, 1, "audited passes"))
    lines = [block for block in blocks if str(block).startswith(("Gained", "Lost"))]
    assert lines == ["Gained (final passes, first passes): go/1", "Lost: go/0"]


@pytest.mark.parametrize(("flips", "last"), [((20, 8), "clustered by exercise"), ((0, 0), "change, 95%")])
def test_the_clustered_interval_has_a_column_only_where_there_is_one(flips, last):
    *_, table = (block for block in report(flipped(*flips)) if isinstance(block, TextTable))
    assert table.header[-1] == last


def test_an_exercise_that_flips_in_every_language_counts_once():
    before = {f"{language}/{n}": False for language in "abcdef" for n in range(30)}
    found = paired(Score("", before), Score("", {task: task.endswith(("/0", "/1")) for task in before}))
    assert found.clustered({task: task.partition("/")[2] for task in before}).low < 0 < found.interval.low


@pytest.mark.parametrize(
    ("score", "regressed"),
    [
        (flipped(0, 5), False),
        (flipped(0, 6), True),
        (flipped(20, 8), False),
        (flipped(20, 1, rule="any-loss"), True),
        (flipped(0, 20, rule=None), False),
    ],
)
def test_what_counts_as_a_regression(score, regressed):
    assert bool(gate.regression(score)) == regressed


def test_first_passes_do_not_gate_and_an_exercise_is_a_cluster():
    ((*_, polyglot),) = read_runs([shared_run("polyglot")])
    assert [score.name for score in polyglot.scores if not score.gate] == ["first passes"]
    assert polyglot.clusters["python/bus-fare"] == "bus-fare"


def test_a_course_compares_with_itself_under_either_runner(tmp_path):
    v1 = FROZEN / "v1"
    chosen = sets(f"course.dir={v1 / 'project/course'}", "course.device=cpu")
    benchseal("run", "course", "--out", tmp_path / "run", *chosen)
    found = compared(v1 / "course.zip", tmp_path / "run", "--fail-on-regression")
    assert found["runners"]["mnist"]["shared"] == 2


@pytest.mark.parametrize(
    ("steps", "regressed"), [([-0.1, -0.11, -0.12], True), ([-0.1, 0, 0.01], False), ([-0.5], False)]
)
def test_a_fall_in_accuracy_must_hold_over_the_seeds(steps, regressed):
    before, after = (
        Score(ACCURACY, dict(enumerate(values)), is_verdict=False, gate="worse-mean")
        for values in ([0.9] * len(steps), [0.9 + step for step in steps])
    )
    assert bool(gate.regression(paired(before, after))) == regressed
