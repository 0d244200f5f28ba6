"""Small files in each harness's shape, and the way from a path to its results."""

import json
import zipfile
from collections import Counter

from benchseal.protocols.imported.formats import FORMATS, joined
from benchseal_runners.imported.columns import choose_columns
from benchseal_runners.imported.finding import search

KEY = "planted-0123456789abcdef"


def opened(*paths, id=None, scores=()):
    format, files = search(paths).one_evaluation()
    return format, files, *([choose_columns(files, id, scores)[0]] if format == "table" else [])


def read(*paths, **options):
    format, *arguments = opened(*paths, **options)
    return joined(FORMATS[format].read(*arguments))


def transcripts(*paths):
    """Each sample's last attempt."""
    format, *arguments = opened(*paths)
    return {transcript.sample: transcript for transcript in FORMATS[format].transcripts(*arguments)}


def said(transcript):
    return [(message["role"], message["content"]) for message in transcript.messages]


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


def harbor_trial(task, reward, agent="terminus-2", model="tiny", **fields):
    return {
        "task_name": task,
        "task_checksum": f"checksum of {task}",
        "source": "terminal-bench",
        "agent_info": {"name": agent, "version": "2.0", "model_info": {"name": model, "provider": "acme"}},
        "agent_result": {"n_input_tokens": 1000, "n_output_tokens": 100, "cost_usd": 0.25},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "started_at": "2026-01-02T03:04:05Z",
        "finished_at": "2026-01-02T03:05:05Z",
        **fields,
    }


def harbor_job(folder, rewards, stated, **job):
    """`rewards` has each task's list of attempts, with None for one that got no reward."""
    for task, attempts in rewards.items():
        for number, reward in enumerate(attempts):
            write(folder / f"{task}__{number}" / "result.json", harbor_trial(task, reward))
    write(folder / "config.json", {"n_attempts": len(attempts), "datasets": [{"name": "terminal-bench"}]})
    fields = {
        "started_at": "2026-01-02T03:04:05",
        "finished_at": "2026-01-02T04:04:05",
        "n_total_trials": sum(map(len, rewards.values())),
        "stats": {"evals": {"terminus-2__tiny__terminal-bench": stated}},
    }
    return write(folder / "result.json", fields | job)


def evalplus_file(path, statuses, **fields):
    """`statuses` has each task's solutions, each as its base status and its plus status."""
    tasks = {
        id: [{"solution": f"# {id}", "base_status": base, "plus_status": plus} for base, plus in solutions]
        for id, solutions in statuses.items()
    }
    return write(path, {"date": "2026-01-02 03:04", "hash": "0" * 32, "eval": tasks, **fields})
