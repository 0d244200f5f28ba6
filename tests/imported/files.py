"""Small files in each harness's shape, and the way from a path to its results."""

import json
import zipfile
from collections import Counter

from benchseal.protocols.imported import formats
from benchseal_runners.imported.columns import choose_columns
from benchseal_runners.imported.finding import find

KEY = "planted-0123456789abcdef"


def opened(*paths, id=None, scores=()):
    format, files = find(paths)
    return format, files, choose_columns(files, id, scores)[0] if format == "table" else None


def read(*paths, **options):
    return formats.read(*opened(*paths, **options))


def texts(*paths):
    return {(text.sample, text.title): text.text for text in formats.texts(*opened(*paths))}


def by_name(results):
    return {number.name: number for number in results.numbers}


def verdicts(results):
    return Counter(number.verdict for number in results.numbers)


def scores(results, name):
    return {one.id: one.scores.get(name) for task in results.tasks for one in task.samples}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def inspect_log(values, accuracy, *, model="mock/model", task="quiz", created="2025-03-04T05:06:07+00:00"):
    metrics = {"accuracy": {"name": "accuracy", "value": accuracy}}
    return {
        "version": 2,
        "status": "success",
        "eval": {"task": task, "model": model, "created": created},
        "results": {
            "total_samples": len(values),
            "scores": [{"name": "match", "scorer": "match", "metrics": metrics}],
        },
        "samples": [
            {
                "id": id,
                "epoch": 1,
                "input": f"Question {id}?",
                "target": "yes",
                "output": {"completion": f"Reply {id}."},
                "scores": {"match": {"value": value}},
            }
            for id, value in enumerate(values, 1)
        ],
    }


def write_eval(path, log):
    header = {key: value for key, value in log.items() if key != "samples"}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for sample in log["samples"]:
            packed.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        packed.writestr("header.json", json.dumps(header))
    return path


def aider_folder(folder, outcomes):
    """`outcomes` has each exercise's list of tries, or None for a crash."""
    for exercise, tries in outcomes.items():
        language, name = exercise.split("/")
        record = {"model": "m", "tests_outcomes": tries, "cost": 0.25, "duration": 10}
        home = folder / language / "exercises" / "practice" / name
        write(home / ".aider.results.json", record if tries else {"exception": "Traceback: boom"})
        write(home / ".aider.chat.history.md", f"Chat on {name}")
        write(home / ".docs" / "instructions.md", f"Solve {name}")
        write(home / "solution.py", "")
    return folder


def swe_bench_run(folder, failures, **summary):
    """`failures` has each tested instance's failed tests. One more has an empty patch, and one an error."""
    for instance, failed in failures.items():
        status = {"FAIL_TO_PASS": {"success": ["a"], "failure": []}}
        status["PASS_TO_PASS"] = {"success": [], "failure": failed}
        home = folder / "logs" / "run_evaluation" / "run.1" / "org__model-3.5" / instance
        write(home / "report.json", {instance: {"resolved": not failed, "tests_status": status}})
        write(home / "patch.diff", f"patch for {instance}")
    stated = {
        "total_instances": len(failures) + 2,
        "submitted_instances": len(failures) + 2,
        "resolved_instances": sum(not failed for failed in failures.values()),
        "completed_ids": list(failures),
        "empty_patch_ids": ["empty"],
        "error_ids": ["error"],
        "schema_version": 2,
    }
    return write(folder / "org__model-3.5.run.1.json", stated | summary)
