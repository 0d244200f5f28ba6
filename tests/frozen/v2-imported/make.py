"""Golden runs of `imported-v1` on logs for which `imported-v2` has other rules.

`python -m tests.frozen.v2-imported.make BENCHSEAL` wrote them, with the `benchseal` of commit 4229a5e. They
never change.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import stdev

from tests.imported.files import aider_folder, inspect_log, swe_bench_run, write

STAMP = "2025-03-04T05-06-07.123456"


def inspect(folder, values, stated, version, change=lambda log, score: None):
    log = inspect_log(values, stated)
    log["eval"]["packages"] = {"inspect_ai": version}
    change(log, log["results"]["scores"][0])
    write(folder / "quiz.json", log)


def as_vitals(log, score):
    score["metrics"]["accuracy"]["params"] = {"1": "numeric_scores"}
    log["eval"]["dataset"] = {"sample_ids": [1, 2]}
    for sample in log["samples"]:
        sample["id"] = f"tree {sample['id']}"


def lm_eval(folder, tasks, groups=(), **more):
    """`tasks` has each one's configuration, stated numbers, rows and `effective`."""
    for name, (_, _, rows, _) in tasks.items():
        lines = (f'{{"doc_id": {number}, {fields}}}\n' for number, fields in rows)
        write(folder / f"samples_{name}_{STAMP}.jsonl", "".join(lines))
    stated = {
        "results": dict(groups) | {name: task[1] for name, task in tasks.items()},
        "configs": {name: task[0] for name, task in tasks.items()},
        "n-samples": {
            name: {"original": len(dict(task[2])), "effective": task[3]} for name, task in tasks.items()
        },
    }
    write(folder / f"results_{STAMP}.json", stated | more)


def mean_of(*values, metric="acc", listed="acc"):
    config = {"metric_list": [{"metric": listed, "aggregation": "mean"}]} if listed else {}
    scored = [value for value in values if value is not None]
    rows = [(n, '"doc": 0' if value is None else f'"{metric}": {value}') for n, value in enumerate(values)]
    stated = {
        f"{metric},none": sum(scored) / len(scored),
        f"{metric}_stderr,none": stdev(scored) / len(scored) ** 0.5,
    }
    return config, stated, rows, len(scored)


def lm_eval_tasks(folder):
    filters = {"filter_list": [{"name": "strict"}, {"name": "loose"}], "metric_list": [{"metric": "acc"}]}
    tasks = {
        "coding": mean_of(1, 1, 0, metric="pass@1", listed="def pass_at_k(): ..."),
        "unlisted": mean_of(1, 0, metric="exact_match", listed=None),
        "partly": mean_of(None, 1, 0),
        "filtered": (filters, {"acc,strict": 0, "acc,loose": 1}, [(0, '"acc": 0'), (0, '"acc": 1')], 1),
    }
    lm_eval(folder, tasks)


def lm_eval_groups(folder):
    tasks = {"a": mean_of(1, 0, 0), "b": mean_of(1, 1, 1, 0), "c": mean_of(1, 0)}
    # As 0.4.3 pools it: over the subgroup's error and that of `c`.
    inner = (2 * 3 / 9 + 3 * 4 / 16) / 5 / 7
    whole = {"acc,none": 0.5, "acc_stderr,none": ((6 * 7 * inner + 2 / 4) / 7 / 9) ** 0.5}
    groups = {"inner": {"acc_stderr,none": inner**0.5}, "whole": whole}
    lm_eval(folder, tasks, groups, group_subtasks={"inner": ["a", "b"], "whole": ["inner", "c"]})


def aider(folder):
    aider_folder(folder, {"go/one": [True], "rust/one": [False]})
    write(folder / "stats.txt", "- dirname: run\n  test_cases: 1\n  pass_rate_1: 100.0\n")


def swe_bench(folder):
    counts = {"total_instances": 5, "completed_instances": 2}
    swe_bench_run(
        folder, {"one": [], "two": ["b"]}, incomplete_ids=["later"], error_ids=["error", "two"], **counts
    )
    write(next(folder.rglob("two/report.json")), "")


LOGS = {
    "error": lambda folder: inspect(
        folder, "ICC", 1.0, "0.3.200", lambda log, _: log["samples"][0].update(error={})
    ),
    "labels": lambda folder: inspect(folder, ["pass", "fail"], 0.5, "0.3.298"),
    "own-key": lambda folder: inspect(
        folder, "CI", 50, "0.3.298", lambda _, score: score["metrics"]["accuracy"].update(group="report")
    ),
    "threshold": lambda folder: inspect(
        folder, "CP", 1.0, "0.3.298", lambda _, score: score.update(reducer="at_least_1")
    ),
    "newer": lambda folder: inspect(folder, "CI", 1.0, "0.3.299"),
    "vitals": lambda folder: inspect(folder, "CI", 50, "0.3.63", as_vitals),
    "lm-eval-tasks": lm_eval_tasks,
    "lm-eval-groups": lm_eval_groups,
    "aider": aider,
    "swe-bench": swe_bench,
    "swe-bench-no-ids": lambda folder: swe_bench_run(
        folder, {"one": []}, completed_ids=[], resolved_instances=2
    ),
    "table": lambda folder: write(folder / "katas.csv", "id,correct\nreverse,1\nsum,0\nsort,1\n"),
}

if __name__ == "__main__":
    archive = Path(__file__).with_name("runs.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "x:xz") as packed:
        for name, write_logs in LOGS.items():
            logs, run = Path(scratch, "logs", name), Path(scratch, name)
            write_logs(logs)
            assert subprocess.run([sys.argv[1], "import", logs, "--out", run]).returncode in (0, 1)
            for path in sorted(filter(Path.is_file, run.rglob("*"))):
                member = tarfile.TarInfo(path.relative_to(scratch).as_posix())
                member.size = path.stat().st_size
                with path.open("rb") as file:
                    packed.addfile(member, file)
