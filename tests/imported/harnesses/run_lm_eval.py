"""Write fresh lm-eval results into the folder given, one subfolder a case. Needs lm-eval."""

import json
import os
import re
import sys
from pathlib import Path

OUT, KEY = Path(sys.argv[1]), sys.argv[2]
os.environ |= {"HF_HOME": str(OUT / "hf"), "HF_HUB_OFFLINE": "1", "DISABLE_MULTIPROC": "1"}

from lm_eval import simple_evaluate  # noqa: E402
from lm_eval.loggers import EvaluationTracker  # noqa: E402
from lm_eval.tasks import TaskManager  # noqa: E402

TASKS = OUT / "tasks"
TASKS.mkdir(parents=True)


def define(name, **config):
    text = re.sub(r'"(!function [\w.]+)"', r"\1 ", json.dumps(config))
    (TASKS / f"{name}.yaml").write_text(text)


def task(name, count, output_type, metrics, **config):
    # The dummy model writes "lol", and draws its likelihoods from the seed.
    words = ["lol", "LOL", "l", "lol", "no"]
    rows = [{"text": f"Question {n} of {name}?", "label": n % 2, "word": words[n % 5]} for n in range(count)]
    (TASKS / f"{name}.json").write_text(json.dumps(rows))
    data = {"data_files": {"test": str(TASKS / f"{name}.json")}}
    shared = {"dataset_path": "json", "dataset_kwargs": data, "test_split": "test", "doc_to_text": "{{text}}"}
    define(name, task=name, output_type=output_type, metric_list=metrics, **shared, **config)


def named(*metrics):
    return [{"metric": metric} for metric in metrics]


CHOICE = {"doc_to_choice": ["no", "yes"], "doc_to_target": "label"}
task("small", 7, "multiple_choice", named("acc", "acc_norm", "f1", "mcc", "brier_score"), **CHOICE)
task("large", 20, "multiple_choice", named("acc"), **CHOICE)
task("other", 11, "multiple_choice", named("acc"), **CHOICE)
task("last_word", 5, "loglikelihood", named("perplexity", "acc"), doc_to_target="word")
ROLLING = named("word_perplexity", "byte_perplexity", "bits_per_byte")
task("rolling", 5, "loglikelihood_rolling", ROLLING, doc_to_target="text")
FILTERS = [
    {"name": "whole", "filter": [{"function": "take_first"}]},
    {"name": "upper", "filter": [{"function": "uppercase"}, {"function": "take_first"}]},
]
task("write", 10, "generate_until", named("exact_match", "bleu"), doc_to_target="word", filter_list=FILTERS)
for group, members, weighted in (
    ("by_size", ["small", "large"], True),
    ("by_task", ["by_size", "other"], False),
):
    average = [{"metric": "acc", "weight_by_size": weighted}]
    define(group, group=group, task=members, aggregate_metric_list=average)

(TASKS / "own.py").write_text("""
def pass_at_k(references, predictions):
    return {"pass@1": float(references == predictions)}

def some(doc, results):
    return {} if doc["word"] == "no" else {"acc": float(doc["word"] == results[0])}

def best(values):
    return max(values)
""")
WRITE = {"doc_to_target": "word"}
AS_HUMANEVAL = {"metric": "!function own.pass_at_k", "aggregation": "mean", "higher_is_better": True}
task("coding", 10, "generate_until", [AS_HUMANEVAL], **WRITE)
task("unlisted", 10, "generate_until", None, **WRITE)
task("partly", 10, "generate_until", named("acc"), process_results="!function own.some", **WRITE)
task(
    "own_rule",
    10,
    "generate_until",
    [{"metric": "exact_match", "aggregation": "!function own.best"}],
    **WRITE,
)

MANAGER = TaskManager(include_path=str(TASKS), include_defaults=False)


def run(case, tasks, model_args="", **options):
    tracker = EvaluationTracker(output_path=str(OUT / case))
    results = simple_evaluate(
        "dummy",
        model_args,
        tasks,
        task_manager=MANAGER,
        evaluation_tracker=tracker,
        bootstrap_iters=10,
        **options,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results=results, samples=samples)
    for name, rows in samples.items():
        tracker.save_results_samples(task_name=name, samples=rows)


run("all", ["by_task", "last_word", "rolling", "write"])
run("own", ["coding", "unlisted", "partly", "own_rule"])
run("seed-1", ["large"], random_seed=1)
run("seed-2", ["large"], random_seed=2)
run("limit", ["large"], limit=5)
run("key", ["large"], f"model=tiny,api_key={KEY},base_url=https://me:{KEY[::-1]}@localhost/v1")
