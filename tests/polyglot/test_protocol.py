"""What the verifier derives from a Polyglot run's records, and what it refuses."""

import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchseal.format.files import FolderFiles
from benchseal.format.records import digest
from benchseal.format.run_folder import RECORD, unit_folder
from benchseal.protocols.polyglot.audit import is_test_or_build
from benchseal.protocols.polyglot.deviations import deviations, earned, fixed_order, selfcheck_gap
from benchseal.protocols.polyglot.records import Rules, TaskFacts
from benchseal.protocols.polyglot.summary import summarise
from benchseal.protocols.shared.corpus import CorpusRecord, pinned_tasks
from benchseal.verifier.summaries import recompute
from tests.forgery import edit_json
from tests.runs import copied_run, shared_run

FAILED, PASSED = "python/bus-fare", "python/shelf-label"


@pytest.fixture(scope="module")
def evidence():
    return recompute(FolderFiles(shared_run("polyglot")), sealed=False).runners["polyglot"].evidence


def with_spec(evidence, **changes):
    spec = replace(evidence.plan.spec, **changes)
    return dataclasses.replace(evidence, plan=replace(evidence.plan, spec=spec))


def lowering(evidence):
    return [item.code for item in deviations(evidence) if item.effect == "lowering"]


def attempt(record, number=0):
    return record["result"]["attempts"][number]


def request(record, number=0):
    return attempt(record, number)["exchanges"][0]


FORGED = {
    "overlaps another": lambda r: request(r, 1).update(started=request(r)["started"], duration_ms=50),
    "outside the time": lambda r: request(r).update(started=r["started"] - 10**6),
    "longer than the whole task": lambda r: r.update(duration_ms=1),
    "longer than its edit": lambda r: attempt(r).update(lost_ms=10**7),
    "more attempts than": lambda r: attempt(r)["test"].update(exit_code=0),
    "abandoned with attempts": lambda r: r["result"]["attempts"].pop(),
    "before its limit": lambda r: r["result"].update(out_of_time=True),
    "without an audit": lambda r: attempt(r, 1)["test"].update(exit_code=0),
    "without a request": lambda r: attempt(r, 1).update(exchanges=[]),
    "without a reply": lambda r: request(r).update(outcome="timeout"),
    "after an endpoint error": lambda r: request(r, 1).update(outcome="refused", status=401),
    "unknown purpose": lambda r: request(r).update(purpose="hint"),
    "but its status is": lambda r: request(r).update(status=500),
}


def problems(run):
    return " ".join(map(str, recompute(FolderFiles(run), sealed=False).problems))


@pytest.mark.parametrize("said", FORGED)
def test_a_record_that_no_run_could_have_made_is_refused(tmp_path, said):
    run = copied_run("polyglot", tmp_path / "run")

    def forge(record):
        request(record).update(duration_ms=50)
        FORGED[said](record)

    edit_json(run / unit_folder("polyglot", FAILED) / RECORD, forge)
    assert said in problems(run)


FORGED_PLANS = {
    "each selected task once": lambda spec: spec["order"].remove(FAILED),
    "not selected": lambda spec: spec["preflight"].append("go/bus-fare"),
    "one toolchain": lambda spec: spec["toolchains"].clear(),
    "asks other tests": lambda spec: spec["tasks"][PASSED]["tests"].pop(),
    "its hash contradicts": lambda spec: spec["corpus"].update(kind="pinned"),
}


@pytest.mark.parametrize("said", FORGED_PLANS)
def test_a_plan_that_contradicts_itself_or_the_selfcheck_is_refused(tmp_path, said):
    run = copied_run("polyglot", tmp_path / "run")
    edit_json(run / "polyglot/plan.json", lambda plan: FORGED_PLANS[said](plan["spec"]))
    assert said in problems(run)


def test_a_sitting_cannot_drop_its_warm_up(tmp_path):
    run = copied_run("polyglot", tmp_path / "run")
    for path in run.glob("polyglot/notes/*/record.json"):
        if json.loads(path.read_bytes())["result"]["note"] == "model-ready":
            other = {"note": "installed", "install_ms": 0, "aider_start_ms": 0}
            edit_json(path, lambda record: record.update(result=other))  # noqa: B023
    assert "recorded no warm-up" in problems(run)


def test_a_task_that_is_left_out_leaves_no_claim(evidence):
    summary = summarise(dataclasses.replace(evidence, units={PASSED: evidence.units[PASSED]}))
    assert (summary.tasks, summary.final_pass, summary.status, summary.claim) == (2, 1, "incomplete", "none")


@pytest.mark.parametrize("rule", Rules.__struct_fields__)
def test_each_changed_rule_is_a_lowering_deviation(evidence, rule):
    changed = with_spec(evidence, rules=Rules(**{rule: not getattr(Rules(), rule)}))
    assert lowering(changed) == [rule.replace("_", "-")]


def test_so_are_other_prompts_order_aider_and_a_missing_selfcheck(evidence):
    spec = evidence.plan.spec
    assert lowering(evidence) == []
    assert lowering(with_spec(evidence, prompts={**spec.prompts, "test_failures": "0" * 64})) == ["prompts"]
    assert lowering(with_spec(evidence, order=spec.order[::-1])) == ["order"]
    assert lowering(with_spec(evidence, aider=replace(spec.aider, source_sha256="0" * 64))) == ["aider"]
    assert lowering(dataclasses.replace(evidence, earlier={})) == ["selfcheck"]


def test_a_selfcheck_vouches_only_for_its_own_tasks_sandbox_and_toolchains(evidence):
    spec, selfcheck = evidence.plan.spec, evidence.earlier["selfcheck"]

    def gap(tasks=spec.corpus.tasks, sandbox=spec.sandbox, toolchains=spec.toolchains):
        return selfcheck_gap(selfcheck, tasks, sandbox, toolchains)

    assert gap() is None
    assert gap(tasks={"go/bus-fare": "0" * 64}).subject == "go/bus-fare"
    assert gap(tasks={PASSED: "0" * 64}).actual == "uncovered"
    assert gap(sandbox=replace(spec.sandbox, backend="none")).actual == "other-sandbox"
    assert gap(toolchains=[replace(spec.toolchains[0], lock_sha256="0" * 64)]).actual == "other-toolchain"


def test_only_a_real_model_on_all_pinned_tasks_under_the_protocol_is_a_local_benchmark(evidence):
    pinned, noted = dict(pinned_tasks()), list(deviations(evidence))
    whole = CorpusRecord("pinned", digest(pinned), 225, pinned)
    spec = replace(
        evidence.plan.spec, corpus=whole, model=replace(evidence.plan.spec.model, test_double=False)
    )
    assert earned(spec, noted) == "local-benchmark"
    assert earned(spec, [replace(noted[0], effect="lowering")]) == "real-data"
    assert earned(replace(spec, model=evidence.plan.spec.model), noted) == "smoke"
    assert (
        earned(replace(spec, corpus=replace(whole, tasks=dict(list(pinned.items())[1:]))), noted) == "smoke"
    )
    own = {"python/mine": "0" * 64}
    assert earned(replace(spec, corpus=CorpusRecord("own", digest(own), 1, own)), noted) == "executed"


def test_the_median_and_p95_are_nearest_ranks(evidence):
    spec, entry = evidence.plan.spec, evidence.units[FAILED]
    took = {f"python/{n}": 1000 * n + entry.result.lost_ms for n in range(1, 22)}
    units = {task: replace(entry, id=task, duration_ms=ms) for task, ms in took.items()}
    many = with_spec(evidence, order=tuple(units), tasks=dict.fromkeys(units, spec.tasks[FAILED]))
    times = summarise(dataclasses.replace(many, units=units)).times
    assert (times.median_ms, times.p95_ms, times.wall_ms) == (11000, 20000, sum(took.values()))


def test_the_fixed_order_never_changes():
    assert digest(fixed_order(pinned_tasks()))[:16] == "669fa02695038bff"


@given(st.lists(st.sampled_from(sorted(pinned_tasks())), unique=True))
def test_a_subset_keeps_the_fixed_order(tasks):
    assert list(fixed_order(tasks)) == [task for task in fixed_order(pinned_tasks()) if task in tasks]


@pytest.mark.parametrize(
    ("language", "path", "controls"),
    [
        ("java", "src/main/java/Card.java", False),
        ("java", "src/test/java/CardTest.java", True),
        ("java", "src/main/java/gradle_notes.md", False),
        ("java", "settings.gradle.kts", True),
        ("go", "offered_test.go", False),
        ("go", "main_test.go", True),
        ("go", "support.go", True),
        ("rust", "build.rs", True),
        ("rust", "src/tests/mod.rs", False),
        ("rust", ".cargo/config.toml", True),
        ("cpp", "build/Makefile", True),
        ("javascript", "jest.config.mjs", True),
        ("python", "sub/conftest.py", True),
    ],
)
def test_which_files_are_tests_or_build_files(language, path, controls):
    facts = TaskFacts(("offered_test.go",), ("support.go",), {}, ())
    assert is_test_or_build(f"{language}/task", facts, path) is controls
