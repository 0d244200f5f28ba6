"""What this folder froze: a small real run of each protocol, and changes that give it other summaries.

A case edits a copy of a run folder, and the summaries are derived afterwards. Its base is a protocol's real
run, or a released golden run under the new name, such as `ipo-v2-from-ipo-answers`.
"""

import base64
import json
import os
import shutil
from itertools import cycle
from pathlib import Path

from msgspec import convert

from benchseal.format.files import FolderFiles
from benchseal.format.provenance import Machine, Process
from benchseal.format.records import encode, encode_line, sha256
from benchseal.format.run_folder import (
    FORMAT,
    RUN,
    Closed,
    RunManifest,
    process_id,
    process_path,
    unit_folder,
)
from benchseal.protocols import protocol_named
from benchseal.protocols.ipo.grading import grade
from benchseal.protocols.ipo.records import KINDS
from benchseal.protocols.rlvr.baselines import guesses
from benchseal.protocols.rlvr.curriculum import Curriculum
from benchseal.protocols.rlvr.grading import in_form
from benchseal.protocols.rlvr.records import Answer, Evaluation, RlvrSpec
from benchseal.protocols.rlvr.schedule import schedule
from benchseal.verifier.summaries import recompute, unplanned_outcome
from tests.cli import benchseal, sets
from tests.course.small_run import RULES, TRAIN, write_course
from tests.forgery import edit_json, edit_result
from tests.goldens import PROBLEMS, stored_runs, with_public_data, write_files
from tests.imported.files import KEY, aider_folder, inspect_log, swe_bench_run, write
from tests.ipo.cases import formed, mbpp_row, write_rows
from tests.ipo.small_run import small_run as small_ipo
from tests.mnist.small_run import small_run as small_mnist
from tests.model_double import ModelDouble
from tests.rlvr.small_run import trained_at_test_time
from tests.selfcheck.small_run import small_run as small_selfcheck

START = 1_790_000_000_000
HASH = sha256(b"made up")
MACHINE = Machine("1" * 16, "Another made-up CPU", 8, 16384, "x86_64", "Linux", "6.1", ())
PROCESS = encode(Process(START, MACHINE, "3.12.0", {}, "1.1.0", HASH, None))


def held_out_ipo(run):
    """Problem 12 is in the test split."""
    tripled = mbpp_row(12, "def f(x):\n    return 3 * x\n", ["assert f(2) == 6"])
    problems = write_rows(run.parent / "problems.jsonl", [mbpp_row(1), tripled])
    replies = cycle([formed("6"), formed("2"), "6"])
    with ModelDouble(lambda _: next(replies)) as double:
        chosen = (f"ipo.problems={problems}", "ipo.ids=1,12", "ipo.split=test", "sandbox=bubblewrap")
        small_ipo(run, *chosen, *double.settings)


def course_with_a_ceiling(run):
    rules = RULES.replace('metrics = "loss"', "metrics.loss = { ceiling = 0.5 }")
    course = write_course(run.parent / "course", f"{rules}seeds = [1, 2]", one=TRAIN)
    benchseal("run", "course", "--out", run, *sets(f"course.dir={course}", "course.device=cpu"))


SMALL_RUNS = {
    "ipo-v2": held_out_ipo,
    "course-v2": course_with_a_ceiling,
    "mnist-real-v2": lambda run: small_mnist(run, "mnist.lessons=lenet"),
    "selfcheck-v2": lambda run: small_selfcheck(run, "sandbox=landlock"),
}
"""Where `tests/NAME/small_run.py` as it stands writes an older version, or too little or too much."""


def runner_of(protocol, files):
    runners = json.loads(files[RUN])["runners"]
    return next(one for one in runners if json.loads(files[f"{one}/summary.json"])["protocol"] == protocol)


def payload_of(replay):
    return base64.b64decode(json.loads(replay.read_bytes())["dsseEnvelope"]["payload"])


def unplanned(protocol, runner):
    """Give the runs of a runner that was only announced, and of one that could not start."""
    stopped = Closed(START, process_id(PROCESS), "stopped", "No sandbox works here.")
    runs = {}
    for name, journal in {"planned": (), "unstarted": (stopped,)}.items():
        runs[name] = dict(unplanned_outcome(runner, protocol_named(protocol), journal).derived)
        runs[name][RUN] = encode(RunManifest(FORMAT, START, (runner,)))
    runs["unstarted"] |= {
        process_path(stopped.process): PROCESS,
        f"{runner}/journal.jsonl": encode_line(stopped),
    }
    return runs


def detach(folder, file):
    """Remove an attachment from a unit or note."""

    def forget(record):
        listed = record["attachments"].items()
        record["attachments"] = {name: one for name, one in listed if one["file"] != file}

    edit_json(folder / "record.json", forget)
    (folder / file).unlink()


def edit_spec(folder, change):
    edit_json(folder / "plan.json", lambda plan: change(plan["spec"]))


def each_exchange(folder, change):
    """`change` alters every request of a runner's units and notes in place."""

    def visit(value):
        if isinstance(value, dict) and "request_sha256" in value and "parameters" in value:
            change(value)
        elif isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                visit(inner)

    for record in sorted(folder.glob("*/*/record.json")):
        edit_json(record, visit)


def one_after_another(run):
    """The released IPO goldens start every request at the same time, which `ipo-v2` refuses."""
    starts = iter(range(START, 2 * START, 1000))
    each_exchange(run / "ipo", lambda exchange: exchange.update(started=next(starts)))


def add_note(folder, note):
    first = json.loads(min(folder.glob("notes/*/record.json")).read_bytes())
    number = f"{len(list(folder.glob('notes/*'))) + 1:04}"
    write(
        folder / "notes" / number / "record.json",
        encode(first | {"id": number, "attachments": {}, "result": note}),
    )


def as_it_is(folder):
    pass


def stopped(folder):
    """Without its last unit."""
    for unit in json.loads((folder / "plan.json").read_bytes())["units"][-1:]:
        shutil.rmtree(folder.parent / unit_folder(folder.name, unit))


def other_limits(folder):
    def change(spec):
        if spec.get("sandbox"):
            spec["sandbox"].update(cpus=8, memory_mib=1024, processes=64)
        for toolchain in (*spec.get("toolchains", ()), spec.get("python")):
            if isinstance(toolchain, dict):
                toolchain["versions"]["python"] = "3.13.1"

    edit_spec(folder, change)


def troubled_endpoint(folder):
    """Two tasks at once, a further field that no request carried, and two kinds of note."""
    if not any(folder.glob("notes/*")):
        return

    def at_once(record):
        if record["result"]["note"] == "model-ready":
            record["result"]["concurrency"] = 2

    for record in folder.glob("notes/*/record.json"):
        edit_json(record, at_once)
    edit_spec(folder, lambda spec: spec.get("model") and spec["model"].update(extra_body={"top_k": 20}))
    failed = {"when": "after", "command": "./stop", "exit_code": 3, "duration_ms": 10}
    add_note(folder, {"note": "model-command", **failed})
    add_note(folder, {"note": "model-abandoned", "unit": "one", "reason": "no answer", "exchanges": []})


def refused_field(folder):
    """The server refused the further field in the first unit that asked it anything."""
    troubled_endpoint(folder)
    for path in sorted(folder.glob("units/*/record.json")):
        record = json.loads(path.read_bytes())
        if exchanges := record["result"].get("exchanges"):
            refusal = {"outcome": "refused-parameter", "status": 400, "refused_parameter": "top_k"}
            exchanges.insert(0, exchanges[0] | refusal | {"duration_ms": 0, "usage": None})
            path.write_bytes(encode(record))
            return


FOR_ANY_RUN = (stopped, other_limits, troubled_endpoint, refused_field, as_it_is)
"""Tried on each protocol's real run, with its runner's folder. One that adds nothing is not stored."""

CASES = {}


def case(base):
    """Store the run `base` as this function changes it, under the function's name."""

    def register(change):
        CASES[change.__name__.replace("_", "-")] = base, change
        return change

    return register


@case("polyglot-v2-from-polyglot-subset")
def polyglot_selfcheck_elsewhere(run):
    (run / process_path(process_id(PROCESS))).write_bytes(PROCESS)
    for record in run.glob("selfcheck/units/*/record.json"):
        edit_json(record, lambda found: found.update(process=process_id(PROCESS)))


def filter_request(exchange):
    exchange.update(outcome="content-filter", status=400, usage=None, finish_reason=None)


@case("polyglot-v2")
def polyglot_refused_task(run):
    edit_result(run, "polyglot", "python/bus-fare", lambda task: refuse_attempt(task["attempts"][-1]))


def refuse_attempt(attempt):
    attempt["edit"].update(files={})
    filter_request(attempt["exchanges"][-1])


@case("ipo-v2")
def ipo_refused_answer_on_the_test_split(run):
    def refuse(answer):
        answer.update(grade="content-filter", completion="", returned=[])
        filter_request(answer["exchanges"][-1])

    edit_result(run, "ipo", "answer:2", refuse)


@case("mnist-real-v2-from-mnist-generated-digits")
def mnist_changed_source_and_reduced_precision(run):
    def change(result):
        result["config"]["precision"] = "reduced"
        result["source_sha256"] = result["config"]["source_sha256"] = sha256(b"changed")

    edit_result(run, "mnist", "vae/43", change)
    detach(run / unit_folder("mnist", "vae/43"), "config.json")


@case("course-v2")
def course_over_its_ceiling(run):
    def change(result):
        result["attempts"][0]["epochs"][-1]["loss"] = 0.75

    edit_result(run, "course", "one/train.py/2", change)


def rlvr_on(run, ipo_golden):
    """Rest the run on a released IPO golden, whose few tasks are all held out."""
    files = stored_runs()[f"v1-golden/{ipo_golden}"]
    write_files(run, with_public_data(files, lambda: Path(os.environ["BENCHSEAL_DATA"])))
    (run / RUN).write_bytes(encode(RunManifest(FORMAT, START, ("ipo", "rlvr"))))
    edit_spec(run / "rlvr", lambda spec: spec.update(tasks="ipo", kinds=KINDS, held_out_percent=90))
    spec = convert(json.loads((run / "rlvr/plan.json").read_bytes())["spec"], RlvrSpec)
    curriculum = Curriculum(spec, recompute(FolderFiles(run), sealed=False).runners["ipo"].evidence)
    edit_json(run / "rlvr/plan.json", lambda plan: plan["inputs"].update(curriculum.hashes()))
    if PROBLEMS not in files:
        (run / PROBLEMS).unlink()

    def graded(task, completion):
        returned = []
        return {"grade": grade(task.truth, completion, returned.append), "returned": [None] * len(returned)}

    baselines = {}
    for guess in guesses(curriculum.held_out):
        if returned := graded(guess.task, guess.completion)["returned"]:
            baselines.setdefault(guess.key, {})[guess.task.id] = returned
    answers = [
        {"task": task.id, "reply": f"{task.answer}</answer>", **graded(task, in_form(task.answer))}
        for task in curriculum.held_out
    ]
    changed = {
        "baselines": {"returned": baselines},
        "warm-start": {"examples": []},
        "steps": {"weights": None, "steps": []},
        "evaluation": {"weights": None, "answers": answers},
    }
    for path in run.glob("rlvr/units/*/record.json"):
        edit_json(path, lambda record: record["result"].update(changed[record["result"]["stage"]]))
        for attachment in set(path.parent.iterdir()) - {path}:
            detach(path.parent, attachment.name)


@case("rlvr-v1")
def rlvr_on_real_data(run):
    rlvr_on(run, "ipo-real-data")


@case("rlvr-v1")
def rlvr_on_supplied_programs(run):
    rlvr_on(run, "ipo-own-programs")


@case("rlvr-v1")
def rlvr_improved(run):
    """Only the trained arm answers, and it gets every task right."""
    edit_spec(run / "rlvr", lambda spec: spec.update(eval_tasks=12))
    spec = convert(json.loads((run / "rlvr/plan.json").read_bytes())["spec"], RlvrSpec)
    curriculum = Curriculum(spec, None)
    edit_json(run / "rlvr/plan.json", lambda plan: plan["inputs"].update(curriculum.hashes()))
    for unit in (unit for unit in schedule(spec) if unit.kind is Evaluation):
        answers = [
            Answer(task.id, f"{task.answer}</answer>", (), "correct")
            if unit.arm == "trained"
            else Answer(task.id, "", (), "malformed")
            for task in curriculum.held_out
        ]
        edit_result(run, "rlvr", unit.id, lambda result, answers=answers: result.update(answers=answers))


@case("rlvr-v1")
def rlvr_at_test_time(run):
    shutil.rmtree(run)
    trained_at_test_time(run)


@case("items-v1")
def items_of_a_model(run):
    edit_spec(run / "katas", lambda spec: spec["model"].update(test_double=False))


def import_instead(run, *arguments, expect=0):
    shutil.rmtree(run)
    benchseal("import", *arguments, "--out", run, expect=expect, env=os.environ | {"SERVICE_TOKEN": KEY})


@case("imported-v1")
def imported_redacted_and_differing(run):
    log = inspect_log("CICC", 0.5, model="made-up-7b")
    log["samples"][0]["output"]["completion"] = f"My token is {KEY}."
    import_instead(run, write(run.parent / "quiz.json", log), "--redact", expect=1)


@case("imported-v1")
def imported_mock_model(run):
    import_instead(run, write(run.parent / "quiz.json", inspect_log("CI", 0.5, model="mockllm/model")))


@case("imported-v1")
def imported_lm_eval(run):
    """Two tasks, and a group that weighs them by size."""
    stamp, folder = "2025-03-04T05-06-07.123456", run.parent / "lm-eval"
    values = {"large": (1.0, 1.0, 1.0, 0.0), "small": (0.0, 1.0)}
    for task, own in values.items():
        rows = (
            {"doc_id": n, "doc": {"q": f"{task} {n}?"}, "filter": "none", "acc": v} for n, v in enumerate(own)
        )
        write(folder / f"samples_{task}_{stamp}.jsonl", b"".join(map(encode_line, rows)))
    results = {
        "large": {"acc,none": 0.75, "acc_stderr,none": 0.25},
        "small": {"acc,none": 0.5, "acc_stderr,none": 0.5},
        "both": {"acc,none": 4 / 6},
    }
    stated = {
        "results": results,
        "configs": {task: {"metric_list": [{"metric": "acc", "aggregation": "mean"}]} for task in values},
        "group_subtasks": {"both": list(values)},
        "n-samples": {task: {"original": len(own), "effective": len(own)} for task, own in values.items()},
        "model_name": "made-up-7b",
    }
    import_instead(run, write(folder / f"results_{stamp}.json", stated))


@case("imported-v1")
def imported_aider(run):
    outcomes = {"go/one": [True], "go/two": [False, True], "rust/one": [False, False], "rust/two": None}
    import_instead(run, aider_folder(run.parent / "aider", outcomes))


@case("imported-v1")
def imported_swe_bench(run):
    swe_bench_run(run.parent / "swe", {"one": [], "two": ["b"]})
    import_instead(run, run.parent / "swe")


@case("imported-v1")
def imported_table(run):
    import_instead(run, write(run.parent / "scores.csv", "id,correct,f1\n1,true,0.5\n2,false,0.25\n"))
