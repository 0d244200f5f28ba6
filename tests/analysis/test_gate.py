"""`--fail-on-regression` is green only for what was compared and held."""

import json
import shutil
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from benchseal.analysis.history import history
from benchseal.analysis.results import Result, Source, Task
from benchseal.analysis.scores import Score
from benchseal.analysis.two_runs import compare
from benchseal.analysis.views import results_of, view_of
from benchseal.analysis.views.anchors import AnchorsView
from benchseal.analysis.wording import headline
from benchseal.format.records import digest
from benchseal.protocols import anchors
from benchseal.protocols.ipo.records import extractions
from benchseal.verifier.checks import open_evidence
from tests.analysis.conftest import compared
from tests.anchors.small_run import write_task
from tests.cli import benchseal, sets
from tests.course.small_run import write_course
from tests.forgery import PUBLIC, edit_json, edit_result, rederive, sign
from tests.runs import copied_run, shared_run

GATE = "--fail-on-regression"


def gaps(found, key="not_judged"):
    return [(gap["name"], gap["cause"]) for gap in found[key]]


def opened(run):
    with open_evidence(run) as found:
        return results_of(found)


def with_evidence(run, runner, change):
    """The results that a run would have with other records, which need not verify."""
    with open_evidence(run) as found:
        view = view_of(found.run.runners[runner])
        outline = Result(Source("changed"), runner, runner, runner, "complete", "executed")
        return replace(view, evidence=change(view.evidence)).results(outline)


def test_a_deleted_task_is_named_until_it_is_accepted(harness):
    before = harness.round("a b c d")
    shutil.rmtree(harness.tree / "anchors/a")
    after = harness.round("b c d")
    lines = benchseal("compare", before, after, GATE, expect=2).stdout.strip().splitlines()
    assert lines[0] == "Not judged: a is missing"
    found = compared(before, after, GATE, "--accept", "a", "--accept", "typo")
    assert (found["verdict"], gaps(found, "accepted")) == ("held", [("a", "missing")])
    assert "--accept typo names no change" in found["warnings"][-1]


def test_a_weakened_check_is_named(harness):
    (harness.tree / "shared.sh").write_text("test -s found\n")
    write_task(harness.tree / "anchors", "e", "grep -w e prompt >found", "sh shared.sh")
    before = harness.round("a b e", "anchors.tasks=a,b,e")
    (harness.tree / "anchors/a/task.toml").write_text("command = 'true'\ncheck = 'true'\n")
    (harness.tree / "shared.sh").write_text("true\n")
    found = compared(before, harness.round("b", "anchors.tasks=a,b,e"), GATE, expect=2)
    assert gaps(found) == [("a", "redefined"), ("e", "redefined")]


def test_an_edit_behind_a_linked_task_redefines_it(harness, tmp_path):
    task = write_task(tmp_path / "elsewhere", "e", check='sh "$BENCHSEAL_TASK/check.sh"')
    (task / "check.sh").write_text("test -s prompt\n")
    (harness.tree / "anchors/e").symlink_to(task)
    before = harness.round("a", "anchors.tasks=e")
    (task / "check.sh").write_text("true\n")
    assert gaps(compared(before, harness.round("a", "anchors.tasks=e"), GATE, expect=2)) == [
        ("e", "redefined")
    ]


def test_a_question_from_another_triple_is_redefined():
    def other_programs(evidence):
        units = dict(evidence.units)
        for unit, found in extractions(evidence).items():
            program = f"{found.program}\nx = 1"
            other = structs.replace(found, program=program, shown_program=program)
            units[unit] = structs.replace(units[unit], result=other)
        return replace(evidence, units=units)

    bundle = Path(__file__).parents[1] / "frozen/v1/bundle.zip"
    after = with_evidence(bundle, "ipo", other_programs)
    redefined = {gap.name for gap in compare(opened(bundle), after).not_judged if gap.cause == "redefined"}
    assert redefined == after[1].tasks.keys() != set()


def test_the_comment_has_the_verdict_then_the_log_and_the_diff(harness):
    write_task(harness.tree / "anchors", "e", "cat prompt >answer", "grep e answer || { echo no e; false; }")
    before, after = (harness.round(prompt, "anchors.tasks=e") for prompt in ("e", "x"))
    text = benchseal("compare", before, after, GATE, "--markdown", "--accept", "e", expect=1).stdout
    assert text.startswith("### Regression in anchors: lost e\n")
    assert 0 < text.index("```\nno e\n```") < text.index("+++ b/answer") < text.index("What differs")


def test_an_outage_is_no_regression_and_can_be_resumed(harness):
    down = harness.tree.parent / "down"
    command = f"test ! -e {down} || exit 75; touch done"
    write_task(harness.tree / "anchors", "e", command, "test -e done", "outage_exit_code = 75")
    before = harness.round("", "anchors.tasks=e")
    down.touch()
    chosen = sets("anchors.dir=anchors", "anchors.tasks=e")
    line = ("run", "anchors", "--out", after := harness.tree.parent / "after", *chosen)
    benchseal(*line, cwd=harness.tree, expect=2)
    found = compared(before, after, GATE, "--accept", "*", expect=2)
    assert gaps(found) == [("anchors", "unfinished")]
    assert "e exited with 75" in found["not_judged"][0]["detail"]
    down.unlink()
    benchseal(*line, "--resume", cwd=harness.tree)
    assert compared(before, after, GATE)["verdict"] == "held"


def test_a_key_is_refused_for_what_is_not_sealed(tmp_path):
    bundle = sign(shared_run("anchors"), tmp_path / "b.zip")
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path / "bag")
    (data,) = tmp_path.glob("bag/**/data")
    for command in ("compare", "history"):
        assert "is not sealed" in benchseal(command, bundle, data, "--key", PUBLIC, expect=2).stderr


def test_generated_digits_are_not_judged_against_real_ones():
    def real_digits(evidence):
        spec = structs.replace(evidence.plan.spec, dataset="mnist")
        return replace(evidence, plan=structs.replace(evidence.plan, spec=spec))

    found = compare(with_evidence(shared_run("mnist"), "mnist", real_digits), opened(shared_run("mnist")))
    assert [(gap.name, gap.cause) for gap in found.not_judged] == [("dataset", "unlike")]


def test_an_item_with_another_input_is_redefined(tmp_path):
    after = copied_run("items", tmp_path / "run")
    edit_json(after / "katas/plan.json", lambda plan: plan["inputs"].update(is_leap="0" * 64))
    assert gaps(compared(shared_run("items"), after, GATE, expect=2)) == [("is_leap", "redefined")]


@pytest.mark.parametrize("changed", ["a", "ab"])
def test_an_imported_sample_with_another_input_is_redefined(tmp_path, changed):
    for side, marked in (("before", ""), ("after", changed)):
        rows = (f"{name},question {name}{'?' * (name in marked)},1\n" for name in "ab")
        (tmp_path / f"{side}.csv").write_text("id,input,correct\n" + "".join(rows))
        benchseal("import", tmp_path / f"{side}.csv", "--out", tmp_path / side)
    found = compared(tmp_path / "before", tmp_path / "after", GATE, expect=2)
    assert [cause for _, cause in gaps(found)] == ["redefined"] * len(changed)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("---", "---", "Not judged: too few tasks to tell"),
        ("+++", "+--", "Not judged: too few tasks to tell"),
        ("++++++", "+-----", "Not judged: too few tasks to tell"),
        ("++++++", "------", "Regression in katas: passed fell from 6 to 0"),
        ("+--", "++-", "Nothing got worse, but there are too few tasks to tell the runs apart"),
        ("+" * 200, "+" * 197 + "---", "No regression found"),
    ],
)
def test_a_drop_that_is_not_significant_is_green_only_if_it_must_be_small(before, after, expected):
    def with_verdicts(marks):
        score = Score("passed", {str(n): mark == "+" for n, mark in enumerate(marks)})
        tasks = {task: Task(task) for task in score.values}
        return [Result(Source("run"), *["katas"] * 3, "complete", "executed", scores=[score], tasks=tasks)]

    assert headline(compare(with_verdicts(before), with_verdicts(after))) == expected


REPORTING = "import sys\nprint('accuracy:', open('value').read())\n"


@pytest.fixture(scope="module")
def course_run(tmp_path_factory):
    """A real run in which one lesson, with one seed, reaches an accuracy of 0.85."""
    folder = tmp_path_factory.mktemp("course")
    course = write_course(folder / "c", 'metrics.accuracy.printed = "accuracy:"', one=REPORTING)
    (course / "value").write_text("0.85")
    benchseal("run", "course", "--out", folder / "run", *sets(f"course.dir={course}", "course.device=cpu"))
    return folder / "run"


def course_side(run, folder, value, *, exit_code=0, **rule):
    copy = shutil.copytree(run, folder)
    edit_json(
        copy / "course/plan.json",
        lambda plan: plan["spec"]["lessons"]["one/train.py"]["metric_rules"]["accuracy"].update(rule),
    )
    edit_result(
        copy,
        "course",
        "one/train.py/41",
        lambda result: result["attempts"][0].update(epochs=[{"accuracy": value}], exit_code=exit_code),
    )
    rederive(copy)
    return opened(copy)


@pytest.mark.parametrize(
    ("value", "rule", "verdict"),
    [
        (0.6, {}, "not-judged"),
        (0.6, {"tolerance": 0.05}, "regression"),
        (0.8, {"tolerance": 0.05}, "held"),
        (0.9, {}, "held"),
        (0.9, {"direction": "lower", "tolerance": 0}, "regression"),
        (0.84, {"floor": 0.85}, "regression"),
    ],
)
def test_a_courses_accuracy_with_one_seed(course_run, tmp_path, value, rule, verdict):
    before = course_side(course_run, tmp_path / "before", 0.85, **rule)
    assert compare(before, course_side(course_run, tmp_path / "after", value, **rule)).verdict == verdict


def test_a_wider_tolerance_hides_nothing_and_a_crash_is_a_regression(course_run, tmp_path):
    before = course_side(course_run, tmp_path / "before", 0.85, tolerance=0.01)
    found = compare(before, course_side(course_run, tmp_path / "wider", 0.6, tolerance=0.5))
    assert [(gap.name, gap.cause) for gap in found.not_judged] == [("one/train.py/41", "redefined")]
    crashed = course_side(course_run, tmp_path / "crashed", 0.85, exit_code=1, tolerance=0.01)
    assert compare(before, crashed).verdict == "regression"


@pytest.fixture(scope="module")
def made():
    """Make a side of anchors from `{task: (check, verdict of each repeat)}`, by the protocol's own rules."""
    with open_evidence(shared_run("anchors")) as found:
        evidence = found.run.runners["anchors"].evidence
    entry = next(iter(evidence.units.values()))

    def make(tasks, repeats=2, stop_after=None, created=0):
        spec = anchors.AnchorsSpec(
            {name: anchors.AnchorTask("agent", check, 1) for name, (check, _) in tasks.items()}, repeats
        )
        units = {}
        for trial in anchors.trial_ids(spec)[:stop_after]:
            name, _, repeat = trial.rpartition("/")
            step = anchors.Step(int(not tasks[name][1][int(repeat) - 1]), 0)
            result = structs.replace(entry.result, check=step)
            units[trial] = structs.replace(entry, id=trial, result=result, attachments={})
        inputs = {name: digest(check) for name, (check, _) in tasks.items()}
        plan = structs.replace(evidence.plan, spec=spec, units=anchors.trial_ids(spec), inputs=inputs)
        own = replace(evidence, plan=plan, units=units)
        outline = Result(Source("run", created=created), *["anchors"] * 3, "complete", "executed")
        view = AnchorsView(own, anchors.summarise(own))
        return view.results(outline) if units else [replace(outline, unfinished="before its first result")]

    return make


NAMES = st.sampled_from("abcde")
TASKS = st.dictionaries(NAMES, st.tuples(st.just("check"), st.tuples(st.booleans(), st.booleans())))
EDITS = st.lists(st.tuples(st.sampled_from(["delete", "rename", "weaken", "swap"]), NAMES, NAMES), max_size=4)


@settings(max_examples=300)
@given(TASKS, st.data(), EDITS, st.sampled_from([1, 2]), st.none() | st.integers(0, 9))
def test_no_deletion_renaming_or_weakening_turns_a_failing_gate_green(
    made, tasks, data, edits, repeats, stop
):
    victim = data.draw(NAMES)
    tasks[victim] = ("check", data.draw(st.sampled_from([(False, False), (True, False), (False, True)])))
    # Each task has a check of its own, so that one task under another's name is another task.
    tasks = {name: (f"check {name}", verdicts) for name, (_, verdicts) in tasks.items()}
    before = made(tasks | {victim: (f"check {victim}", (True, True))})
    assert compare(before, made(tasks)).verdict == "regression"

    for edit, one, other in edits:
        if one not in tasks:
            continue
        if edit == "delete":
            del tasks[one]
        elif edit == "rename":
            tasks[other] = tasks.pop(one)
        elif edit == "weaken":
            tasks[one] = ("true", (True, True))
        elif other in tasks:
            tasks[one], tasks[other] = tasks[other], tasks[one]
    assert compare(before, made(tasks, repeats, stop)).verdict != "held"


def anchors_round(made, marks, created):
    tasks = {name: ("check", (mark == "+",)) for name, mark in zip("abc", marks, strict=True) if mark != " "}
    return made(tasks, 1, created=created)


def test_a_new_task_must_pass_and_some_task_must(made):
    before = anchors_round(made, "+  ", 0)
    assert compare(before, anchors_round(made, "++ ", 1)).verdict == "held"
    assert headline(compare(before, anchors_round(made, "+- ", 1))) == "Not judged: b is new"
    nothing = anchors_round(made, "---", 0)
    assert headline(compare(nothing, nothing)) == "Not judged: too few tasks to tell"


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from(["+  ", " - ", "+ -", "++ ", "  +"])), max_size=5)
)
def test_a_partial_run_never_shrinks_a_history(made, partial):
    rounds = ["+++", "++-"]
    for place, marks in partial:
        rounds.insert(place, marks)
    (suite,) = history([anchors_round(made, marks, n) for n, marks in enumerate(rounds)]).suites
    assert (suite.tasks, [passed for passed in suite.passed if passed is not None]) == (3, [3, 2])
    assert round(suite.fall_points, 1) == 33.3


def test_history_shows_the_fall_past_a_partial_run_and_counts_a_run_once(harness):
    whole = "anchors.tasks=a,b,c"
    rounds = [
        harness.round("a b c", whole),
        harness.round("a b", "anchors.tasks=a"),
        harness.round("a b", whole),
    ]
    with tempfile.TemporaryDirectory() as folder:
        rounds.append(sign(rounds[0], Path(folder) / "again.zip"))
        text = benchseal("history", *rounds).stdout
        found = json.loads(benchseal("history", *rounds, "--json").stdout)
    assert found["suites"][0]["passed"] == [3, None, 2]
    assert "partial: 1/1" in text
    assert "from 3/3 (100.0%) to 2/3 (66.7%)" in text
    assert "again.zip is the same run as" in text
