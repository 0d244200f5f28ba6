import json
import shutil
import uuid

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.format.files import FolderFiles
from benchseal.verifier.summaries import recompute
from benchseal_runners.exercism import languages
from benchseal_runners.exercism.corpus.sources import SAMPLES_FOLDER
from benchseal_runners.selfcheck.earlier import covering
from benchseal_runners.selfcheck.runner import longest_first
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, edit_result, rederive, sign
from tests.runs import copied_run, shared_run
from tests.sandboxes import require

PRACTICE = "python/exercises/practice"


def summary_of(run):
    return json.loads((run / "selfcheck/summary.json").read_bytes())


def make_unseen(task):
    """The cache keeps passing self-checks between test sessions, so a fixed change would be carried."""
    (task / "mark").write_text(uuid.uuid4().hex)


@pytest.fixture
def corpus(tmp_path):
    """Tasks that no earlier self-check has seen."""
    shutil.copytree(SAMPLES_FOLDER / "python", tmp_path / "corpus/python")
    for task in (tmp_path / "corpus" / PRACTICE).iterdir():
        make_unseen(task)
    return tmp_path / "corpus"


def check(corpus, name, *settings, expect=0):
    chosen = sets(f"polyglot.corpus={corpus}", "selfcheck.lint=false", "sandbox=bubblewrap", *settings)
    return benchseal("run", "selfcheck", "--out", corpus.parent / name, *chosen, expect=expect).stderr


def test_samples_pass_as_smoke():
    summary = summary_of(shared_run("selfcheck"))
    assert [summary[key] for key in ("claim", "tasks", "reference_passed", "stub_passed")] == [
        "smoke",
        2,
        2,
        [],
    ]
    assert summary["lint"]["others_flagged"] == []


def test_a_header_is_flagged_as_c_but_not_as_cpp():
    run = shared_run("selfcheck", "selfcheck.languages=cpp", "selfcheck.tasks=cpp/shelf-label")
    lint = summary_of(run)["lint"]
    assert lint["headers_flagged_as_c"] == ["cpp/shelf-label/shelf_label.h"]
    assert not lint["headers_flagged_as_cpp"]


def test_a_passing_stub_and_skipped_tests_are_findings(corpus):
    tests = "import pytest\n@pytest.mark.skip\ndef test_later(): pass\n"
    (corpus / PRACTICE / "bus-fare/bus_fare_test.py").write_text(tests)
    check(corpus, "run")
    summary = summary_of(corpus.parent / "run")
    assert summary["stub_passed"] == summary["no_tests"] == ["python/bus-fare"]
    assert (summary["skipped_tests"], summary["claim"]) == ([["python/bus-fare", 1]], "executed")


def test_a_failing_reference_is_named_with_its_log_and_is_never_carried(corpus):
    (corpus / PRACTICE / "bus-fare/.meta/example.py").write_text("raise OSError('no luck')")
    said = check(corpus, "run", expect=1)
    log = said.partition("python/bus-fare: the reference failed with exit 2; see ")[2].split()[0]
    assert "no luck" in (corpus.parent / "run" / log).read_text()
    assert "carried" not in check(corpus, "again", expect=1)


@pytest.fixture
def crowded(monkeypatch):
    """The first tests of bus-fare's reference fail, as if the machine had been too busy for them."""
    spoilt = []

    def run_tests(sandbox, task, folder):
        if task.name == "bus-fare" and not spoilt:
            spoilt.append(task)
            folder.write("bus_fare.py", b"raise TimeoutError('too busy')")
        return languages.run_tests(sandbox, task, folder)

    monkeypatch.setattr("benchseal_runners.selfcheck.runner.run_tests", run_tests)
    monkeypatch.setattr("benchseal_runners.selfcheck.replay.run_tests", run_tests)


def test_a_reference_that_fails_in_a_crowd_is_tried_alone_and_both_tries_are_kept(corpus, crowded):
    run = corpus.parent / "run"
    chosen = sets(f"polyglot.corpus={corpus}", "selfcheck.lint=false", "jobs=2")
    assert invoke(["run", "selfcheck", "--out", str(run), *chosen]) == 0
    summary = summary_of(run)
    assert (summary["reference_passed"], summary["claim"]) == (2, "executed")
    [noted] = [one for one in summary["deviations"] if one["code"] == "second-try"]
    assert noted["actual"].startswith("python/bus-fare failed")
    [log] = run.glob("selfcheck/units/*/first-try.log")
    assert "too busy" in log.read_text()

    benchseal("site", sign(run, corpus.parent / "b.zip"), "-o", corpus.parent / "site")
    [page] = corpus.parent.glob("site/runs/*/selfcheck/python-bus-fare-*.html")
    assert "too busy" in page.read_text()

    edit_result(run, "selfcheck", "python/bus-fare", lambda it: it["first_try"].update(exit_code=0))
    assert "after a first that passed" in str(verify(run).problems)


def test_a_replay_that_disagrees_in_a_crowd_is_done_alone(crowded, capsys):
    assert invoke(["replay", str(shared_run("selfcheck")), "--jobs", "2", "--json"]) == 0
    details = {one["unit"]: one["detail"] for one in json.loads(capsys.readouterr().out)["findings"]}
    assert [unit for unit, detail in details.items() if "second try" in detail] == ["python/bus-fare"]


def test_a_pass_is_carried_only_for_the_same_tasks_and_sandbox(corpus):
    one = "selfcheck.tasks=python/bus-fare"
    assert "carried" not in check(corpus, "first", one)
    assert "carried" not in check(corpus, "more")
    assert "carried" in check(corpus, "fewer", "selfcheck.tasks=python/shelf-label")
    assert "carried" in benchseal("verify", corpus.parent / "fewer", "--details", expect=3).stdout
    assert "carried" not in check(corpus, "fresh", one, "selfcheck.fresh=true")
    assert "carried" not in check(corpus, "elsewhere", one, f"sandbox={require('docker')}")
    make_unseen(corpus / PRACTICE / "bus-fare")
    assert "carried" not in check(corpus, "changed", one)
    assert "carried" in check(corpus, "unchanged", one)


def test_a_fresh_pass_leaves_the_copy_that_another_run_is_carrying(corpus):
    settings = ("selfcheck.tasks=python/bus-fare", "selfcheck.fresh=true")
    check(corpus, "first", *settings)
    first = recompute(FolderFiles(corpus.parent / "first"), sealed=False).runners["selfcheck"].evidence
    carried = covering(first.plan.spec)
    record = carried.record_path(carried.units["python/bus-fare"])
    check(corpus, "second", *settings)
    assert carried.files.read(record) == first.files.read(record)
    assert covering(first.plan.spec).files.read(record) == (corpus.parent / "second" / record).read_bytes()


def test_the_longest_task_starts_first():
    tasks = ["python/a", "java/b", "go/c"]
    assert longest_first(tasks, {"go/c": 60_000}) == ("go/c", "java/b", "python/a")


def test_replay_catches_a_failure_that_was_forged_into_a_pass(corpus, tmp_path):
    (corpus / PRACTICE / "bus-fare/.meta/example.py").write_text("")
    check(corpus, "run", expect=1)
    edit_result(
        tmp_path / "run", "selfcheck", "python/bus-fare", lambda it: it["reference"].update(exit_code=0)
    )
    rederive(tmp_path / "run")
    forged = sign(tmp_path / "run", tmp_path / "b.zip")
    assert verify(forged, keys=PUBLIC, require=["executed"])
    said = benchseal("replay", forged, "--key", PUBLIC, *sets(f"polyglot.corpus={corpus}"), expect=1).stdout
    assert "the reference passed in the bundle, but failed here" in said


def test_replay_catches_tests_that_never_ran(tmp_path):
    run = copied_run("selfcheck", tmp_path / "run")
    edit_result(
        run, "selfcheck", "python/bus-fare", lambda it: it["reference"]["tests"]["passed"].append("z")
    )
    rederive(run)
    said = benchseal("replay", sign(run, tmp_path / "b.zip"), "--key", PUBLIC, expect=1).stdout
    assert "tests run and 0 skipped in the bundle" in said
