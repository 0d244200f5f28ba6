"""What `compare` says of each of the four pipelines."""

import pytest

from benchseal.analysis import wording
from benchseal.analysis.sides import side_of
from benchseal.analysis.statistics import mean_interval
from benchseal.analysis.two_runs import paired
from benchseal.analysis.view import Score
from benchseal.analysis.views import view_type
from benchseal.analysis.views.mnist import ACCURACY, MetricChange, Training
from benchseal.format.run_folder import unit_folder
from benchseal.verifier.checks import open_evidence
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
    assert header.split() == ["round", "course", "mnist", "run"]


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
    training = found["runners"]["mnist"]["training"]
    assert training["identical_weights"] == {"lenet/41": False}
    (seed,) = next(change for change in training["metrics"] if change["metric"] == ACCURACY)["seeds"]
    assert seed["seed"] == 41
    assert seed["before"] > seed["after"]


def test_the_triples_that_differ(tmp_path):
    after = copied_run("ipo", tmp_path / "run")
    unit = next(after.glob("ipo/units/*/record.json"))

    def change(record):
        record["result"]["triples"][0].update(actual_output="'other'", expected_output="'other'")
        changed.append(f"{record['id']}_triple_0")
        assert unit.parent == after / unit_folder("ipo", record["id"])

    changed = []
    edit_json(unit, change)
    rederive(after)
    found = compared(shared_run("ipo"), after)["runners"]["ipo"]["ipo"]
    assert found == {"triples": changed, "answers": [], "kinds": {}}


def by_exercise(name, before, after):
    return paired(Score(name, before), Score(name, after), view_type("polyglot")(None, None).cluster_of)


def flipped(gained, lost, score="final passes"):
    before = {f"go/{n}": n < lost for n in range(225)}
    after = {f"go/{n}": lost <= n < lost + gained for n in range(225)}
    return by_exercise(score, before, after)


def test_the_figures_of_20_gained_and_8_lost():
    found = flipped(20, 8)
    assert (round(found.p_value, 4), found.interval.as_points()) == (0.0357, "+0.77 to +10.29 points")


def test_scores_that_flip_on_the_same_tasks_name_them_once():
    scores = [flipped(1, 1), flipped(1, 1, "first passes"), flipped(0, 1, "audited passes")]
    _, *lines = wording._scores(scores)
    assert lines == ["Gained (final passes, first passes): go/1", "Lost: go/0"]


def test_the_clustered_interval_has_a_column_only_where_there_is_one():
    table, *_ = wording._scores([score := flipped(20, 8)])
    assert (table.header[-1], table.rows[0][-1]) == ("clustered by exercise", score.clustered.as_points())
    (table,) = wording._scores([flipped(0, 0)])
    assert (table.header[-1], len(table.rows[0])) == ("change, 95%", len(table.header))


def test_an_exercise_that_flips_in_every_language_counts_once():
    before = {f"{language}/{n}": False for language in "abcdef" for n in range(30)}
    found = by_exercise("", before, {task: task.endswith(("/0", "/1")) for task in before})
    assert found.clustered.low < 0 < found.interval.low


@pytest.mark.parametrize(
    ("runner", "score", "regressed"),
    [
        ("polyglot", flipped(0, 5), False),
        ("polyglot", flipped(0, 6), True),
        ("polyglot", flipped(0, 6, "audited passes"), True),
        ("polyglot", flipped(20, 8), False),
        ("anchors", flipped(20, 1), True),
    ],
)
def test_what_counts_as_a_regression(runner, score, regressed):
    assert bool(list(view_type(runner)(None, None).regressions([score], None))) == regressed


def test_first_passes_do_not_gate():
    with open_evidence(shared_run("polyglot")) as found:
        scores = side_of(found).runners["polyglot"].scores()
    assert [score.name for score in scores if not score.gates] == ["first passes"]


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
    training = Training((MetricChange("mlp", ACCURACY, (), mean_interval(steps), "higher"),), {})
    assert bool(list(view_type("mnist")(None, None).regressions([], training))) == regressed
